//! Puts the outcome of patches into a plan, or into an index in memory.

use std::collections::BTreeMap;

use bstr::{BString, ByteSlice};

use super::resolve::{File, Outcome, resolve};
use super::{Action, FilePatch, Options, Target};
use crate::base::Result;
use crate::git::index::{Entry, Index};
use crate::git::objects::Kind;
use crate::git::plan::check_path;
use crate::git::planner::Planner;
use crate::git::repo::Area;
use crate::git::{Mode, ObjectId, Repo, attributes};

/// Drafts `patches`, and says whether that left no conflict and no rejected hunk. If it fails with
/// status 1, they don't apply and nothing was drafted.
pub fn apply(planner: &mut Planner, patches: &[FilePatch], options: &Options) -> Result<bool> {
    let outcome = resolve(&planner.repo, &*planner.repo.index()?, patches, options)?;
    planner.err.extend(&outcome.notices);
    planner.err.extend(outcome.failures.iter().flat_map(|failure| failure.report().into_bytes()));
    let whole = outcome.failures.is_empty() && outcome.kept().all(|(_, file)| file.patched.rejected.is_empty());
    if options.target != Target::Index {
        write_files(planner, &outcome)?;
    }
    write_rejects(planner, &outcome)?;
    if options.target != Target::Worktree && whole {
        let mut index = Index::clone(&*planner.repo.index()?);
        outcome.stage(&planner.repo, &mut index)?;
        planner.set_index(index)?;
    } else if options.intent_to_add && whole {
        let empty = planner.repo.objects.write(Kind::Blob, b"")?;
        let added = outcome.kept().filter(|(_, file)| file.is_new && file.mode.is_blob()).map(|(path, file)| {
            let mut entry = Entry::new(path.clone(), file.mode, empty);
            entry.flags.intent_to_add = true;
            entry
        });
        planner.edit_index(|index| index.add(added))?;
    }
    if options.target != Target::Index {
        note_blobs(planner, &outcome)?;
    }
    let conflicts: Vec<_> = outcome.kept().filter(|(_, file)| file.patched.conflict.is_some()).collect();
    for (path, _) in &conflicts {
        put!(planner.err, "Applied patch to '", path, "' with conflicts.\nU ", path, "\n")?;
    }
    Ok(whole && conflicts.is_empty())
}

/// Applies `patches` to an index that need not be the repository's.
pub fn apply_to_index(repo: &Repo, index: &mut Index, patches: &[FilePatch], options: &Options) -> Result {
    let options = Options { target: Target::Index, reject: false, ..options.clone() };
    resolve(repo, index, patches, &options)?.stage(repo, index)
}

/// An index of just the files that `patches` were made from, going by their `index` lines.
pub fn preimages(repo: &Repo, patches: &[FilePatch]) -> Result<Index> {
    let (current, mut entries) = (repo.index()?, BTreeMap::new());
    for patch in patches.iter().filter(|patch| patch.action != Action::Create) {
        let (path, mode) = (&patch.old_path, patch.old_mode.unwrap_or(Mode::File));
        check_path(path, mode)?;
        let id = match patch.lines().next() {
            Some((_, line)) if mode == Mode::Submodule => submodule_commit(line),
            Some(_) => patch.base(repo),
            None => patch.base(repo).or(current.get(path).map(|entry| entry.id)),
        };
        let id = id.ok_or_else(|| failed!("sha1 information is lacking or useless ({path})"))?;
        entries.entry(path).or_insert(Entry::new(path.clone(), mode, id));
    }
    let mut index = Index::default();
    index.add(entries.into_values());
    Ok(index)
}

fn submodule_commit(line: &[u8]) -> Option<ObjectId> {
    let digits = line.strip_prefix(b"Subproject commit ")?.split(|byte| !byte.is_ascii_hexdigit()).next()?;
    ObjectId::from_hex(digits).ok()
}

impl Outcome {
    fn kept(&self) -> impl Iterator<Item = (&BString, &File)> {
        self.files.iter().filter_map(|(path, file)| Some((path, file.as_ref()?)))
    }

    fn stage(&self, repo: &Repo, index: &mut Index) -> Result {
        let mut edits: BTreeMap<BString, Vec<Entry>> =
            self.files.keys().map(|path| (path.clone(), Vec::new())).collect();
        for (path, file) in self.kept() {
            let versions = match &file.patched.conflict {
                Some(versions) => {
                    (1..).zip(versions).filter_map(|(stage, data)| Some((stage, data.as_ref()?))).collect()
                }
                None => vec![(0, &file.patched.data)],
            };
            for (stage, data) in versions {
                let id = match file.mode {
                    Mode::Submodule => submodule_commit(data).filter(|id| id.kind() == repo.objects.hash),
                    _ => Some(repo.objects.write(Kind::Blob, data)?),
                };
                let id = id.ok_or_else(|| fatal!("corrupt patch for submodule {path}"))?;
                edits.entry(path.clone()).or_default().push(Entry { stage, ..Entry::new(path.clone(), file.mode, id) });
            }
        }
        index.replace(edits);
        match self.kept().find(|(path, _)| index.has_below(path)) {
            Some((path, _)) => Err(fatal!("'{path}' appears as both a file and as a directory")),
            None => Ok(()),
        }
    }
}

fn write_files(planner: &mut Planner, outcome: &Outcome) -> Result {
    let attributes = attributes::of(&planner.repo)?;
    for (path, _) in outcome.files.iter().filter(|(_, file)| file.is_none()) {
        crate::git::checkout::remove_file(planner, path, true)?;
    }
    for (path, File { mode, patched, .. }) in outcome.kept() {
        match mode {
            Mode::Submodule | Mode::Tree => planner.make_folder(&Area::Work, path)?,
            Mode::Link if planner.repo.config.bool_or("core.symlinks", true)? => {
                planner.edit_file(path, *mode, &patched.data)?
            }
            Mode::Link => planner.edit_file(path, Mode::File, &patched.data)?,
            Mode::File | Mode::Executable => {
                let data = planner.file_for(&attributes, path, patched.data.clone(), (&Area::Work, path))?;
                planner.edit_file(path, *mode, &data)?;
            }
        }
    }
    Ok(())
}

/// Names the blob behind each file that holds a staged or stored one, so that the index gets the file's stat data.
fn note_blobs(planner: &mut Planner, outcome: &Outcome) -> Result {
    let index = planner.repo.index()?;
    for (path, file) in outcome.kept().filter(|(_, file)| file.mode.is_blob()) {
        let id = planner.repo.objects.id_of(Kind::Blob, &file.patched.data)?;
        let entry = index.get(path).filter(|entry| entry.mode == file.mode);
        if entry.is_some_and(|entry| entry.id == id || planner.repo.objects.is_stored(id)) {
            planner.repo.draft.checked_out.insert(path.clone(), id);
        }
    }
    Ok(())
}

fn write_rejects(planner: &mut Planner, outcome: &Outcome) -> Result {
    for (path, file) in outcome.kept().filter(|(_, file)| !file.patched.rejected.is_empty()) {
        let mut text = cat!("diff a/", path, " b/", path, "\t(rejected hunks)\n");
        for hunk in &file.patched.rejected {
            text.extend(hunk.iter().chain((!hunk.ends_with_str("\n")).then_some(&b'\n')));
        }
        planner.set_bytes(&Area::Work, &cat!(path, ".rej"), Mode::File, &text)?;
        let count = crate::base::text::count(file.patched.rejected.len(), "reject");
        put!(planner.err, "Applying patch ", path, " with ", count, ", kept in ", path, ".rej\n")?;
    }
    Ok(())
}
