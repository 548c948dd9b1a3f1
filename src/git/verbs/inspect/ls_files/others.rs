//! The untracked paths that `ls-files` lists.

use std::collections::{BTreeSet, HashSet};

use bstr::{BString, ByteSlice};

use crate::base::bytes::{as_path, folders};
use crate::base::{Context, Result};
use crate::git::Repo;
use crate::git::args::Args;
use crate::git::index::Index;
use crate::git::pathspec::Pathspec;
use crate::git::worktree::{self, Found, FoundKind, Ignores, Spellings};

pub fn ignores(repo: &Repo, args: &Args) -> Result<Ignores> {
    let mut ignores = if args.flag("exclude-standard") { Ignores::standard(repo) } else { Ignores::none(repo) }?;
    if args.last_of(&["exclude-standard", "exclude-per-directory"]) == Some("exclude-per-directory") {
        ignores.per_folder = args.value("exclude-per-directory").map(Into::into);
    }
    for name in args.values("exclude-from") {
        let text = std::fs::read(repo.location.top().join(as_path(name)));
        ignores.add_file(&text.context(|| format!("cannot use {name} as an exclude file"))?, as_path(name))?;
    }
    args.values("exclude").into_iter().for_each(|pattern| ignores.add_pattern(pattern));
    Ok(ignores)
}

/// Sorted. A folder ends in a slash.
pub fn find(repo: &Repo, args: &Args, index: &Index, spec: &Pathspec, ignores: &Ignores) -> Result<Vec<BString>> {
    let (ignored, whole_folders) = (args.flag("ignored"), args.flag("directory"));
    let with_empty = args.toggle("empty-directory") != Some(false);
    let found = worktree::untracked(repo, index, spec, ignores, ignored && !(whole_folders && with_empty))?;
    if !whole_folders {
        let files = found.into_iter().filter(|one| one.ignored == ignored && one.kind != FoundKind::Folder);
        return Ok(files.map(|one| one.path).collect());
    }
    let counts = |one: &&Found| with_empty || one.kind != FoundKind::Folder;
    let spellings = Spellings::of(repo, index)?;
    let can_stand_in = |folder: &&[u8]| !spellings.holds_tracked(folder) && spec.matches(folder);
    let not_all_ignored: HashSet<&[u8]> =
        found.iter().filter(|one| ignored && !one.ignored).filter(counts).flat_map(|one| folders(&one.path)).collect();
    let mut listed = BTreeSet::new();
    for one in found.iter().filter(counts) {
        let mut above = folders(&one.path).filter(can_stand_in);
        let is_ignored = |folder: &[u8]| ignores.is_ignored(&folder[..folder.len() - 1], true);
        match (ignored, one.ignored) {
            (false, false) => _ = listed.insert(above.next().unwrap_or(&one.path)),
            // A folder that holds only ignored files is as good as empty.
            (false, true) => match above.next() {
                Some(folder) if with_empty && !is_ignored(folder)? => _ = listed.insert(folder),
                _ => {}
            },
            (true, false) => {}
            (true, true) if !with_empty => {
                let outermost = above.next().unwrap_or(&one.path);
                listed.extend(Some(outermost).filter(|path| !not_all_ignored.contains(path)));
            }
            // A folder that is ignored only for what it holds is listed together with that.
            (true, true) => {
                listed.extend(above.filter(|folder| !not_all_ignored.contains(folder)).chain([one.path.as_slice()]));
            }
        }
    }
    Ok(listed.into_iter().map(BString::from).collect())
}

/// Whether an untracked path would have to go for the index to be checked out.
pub fn is_in_the_way(index: &Index, path: &[u8]) -> bool {
    index.has_below(path) || path.find_iter("/").any(|slash| !index.stages(&path[..slash]).is_empty())
}
