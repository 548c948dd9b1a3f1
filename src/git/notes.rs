//! The notes of one ref: a tree in which each object's id names the blob of its note.

use std::collections::BTreeMap;

use bstr::{BStr, BString, ByteSlice};
use gix_glob::wildmatch;

use super::identity::{Role, Signature};
use super::index::{Entry, Index};
use super::message::Signing;
use super::objects::{Commit, Kind};
use super::planner::Planner;
use super::{Mode, ObjectId, Repo};
use crate::base::Result;
use crate::git::message::write_commit;

pub const USUAL_REF: &str = "refs/notes/commits";

pub struct NoteTree {
    pub name: BString,
    /// Each object's note.
    pub notes: BTreeMap<ObjectId, ObjectId>,
    /// Files of the tree that are no notes. They are kept as they are.
    others: Vec<Entry>,
    /// For the next commit, if it is not to be the caller.
    author: Option<Signature>,
}

/// The full name of a ref that was typed as `topic` or `notes/topic`.
pub fn full_name(typed: &[u8]) -> BString {
    if typed.starts_with(b"refs/notes/") {
        typed.into()
    } else {
        cat!(if typed.starts_with(b"notes/") { "refs/" } else { "refs/notes/" }, typed)
    }
}

/// The ref that is meant when none is named.
pub fn default_ref(repo: &Repo) -> &BStr {
    repo.call.var("GIT_NOTES_REF").or(repo.config.string("core.notesRef")).unwrap_or(USUAL_REF.into())
}

/// Adds a file for each of `notes`, whose ids share their first `depth` pairs of digits. As in Git, they go one
/// folder deeper once each possible next digit begins at least two of them.
fn spread(notes: &[(String, ObjectId)], depth: usize, files: &mut Vec<Entry>) {
    let at = 2 * depth;
    let by_digit = notes.chunk_by(|one, other| one.0[at..=at] == other.0[at..=at]);
    if by_digit.filter(|run| run.len() > 1).count() == 16 && notes.iter().all(|(id, _)| at + 2 < id.len()) {
        let folders = notes.chunk_by(|one, other| one.0[..at + 2] == other.0[..at + 2]);
        return folders.for_each(|folder| spread(folder, depth + 1, files));
    }
    for (id, blob) in notes {
        let (folders, name) = id.as_bytes().split_at(at);
        files.push(Entry::new(bstr::join("/", folders.chunks(2).chain([name])), Mode::File, *blob));
    }
}

impl NoteTree {
    /// It is empty if there is no such ref.
    pub fn load(repo: &Repo, name: &[u8]) -> Result<Self> {
        let mut tree = Self { name: name.into(), notes: BTreeMap::new(), others: Vec::new(), author: None };
        let Some(tip) = repo.ref_id(name)? else { return Ok(tree) };
        let top = repo.objects.peel(tip, Some(Kind::Tree))?;
        for file in
            repo.objects.flatten(top.ok_or_else(|| fatal!("Failed to read notes tree referenced by {}", tree.name))?)?
        {
            match ObjectId::from_hex(&file.name.replace("/", "")) {
                Ok(id) if file.mode.is_regular() => drop(tree.notes.insert(id, file.id)),
                _ => tree.others.push(Entry::new(file.name, file.mode, file.id)),
            }
        }
        Ok(tree)
    }

    pub fn text(&self, repo: &Repo, object: ObjectId) -> Result<Option<Vec<u8>>> {
        self.notes.get(&object).map(|blob| repo.objects.blob(*blob)).transpose()
    }

    /// Adds a commit to the ref.
    pub fn commit(&self, planner: &mut Planner, subject: &str) -> Result {
        let (repo, mut files, mut index) = (&planner.repo, self.others.clone(), Index::default());
        spread(&self.notes.iter().map(|(id, blob)| (id.to_string(), *blob)).collect::<Vec<_>>(), 0, &mut files);
        index.add(files);
        let commit = Commit::new(
            index.write_tree(&repo.objects)?,
            Vec::from_iter(repo.ref_id(&self.name)?),
            self.author.clone().map_or_else(|| repo.identity(Role::Author), Ok)?,
            repo.identity(Role::Committer)?,
            cat!(subject, "\n"),
        );
        let id = write_commit(planner, commit, Signing::Never)?;
        planner.update_ref(&self.name, id, &cat!("notes: ", subject))
    }
}

/// What becomes of a note when the rewritten commit has one already.
#[derive(Clone, Copy)]
enum Combine {
    Overwrite,
    Concatenate,
    SortLines,
    Ignore,
}

impl Combine {
    fn configured(repo: &Repo) -> Result<Self> {
        let name = repo.call.var("GIT_NOTES_REWRITE_MODE").or(repo.config.string("notes.rewriteMode"));
        match name.map_or(b"concatenate".to_vec(), |name| name.to_ascii_lowercase()).as_slice() {
            b"overwrite" => Ok(Self::Overwrite),
            b"concatenate" => Ok(Self::Concatenate),
            b"cat_sort_uniq" => Ok(Self::SortLines),
            b"ignore" => Ok(Self::Ignore),
            other => Err(fatal!("Bad notes.rewriteMode value: '{}'", other.as_bstr())
                .hint("it is overwrite, concatenate, cat_sort_uniq or ignore")),
        }
    }

    fn apply(self, old: Vec<u8>, new: Vec<u8>) -> Vec<u8> {
        match self {
            Self::Ignore => old,
            Self::Overwrite => new,
            Self::Concatenate if old.is_empty() || new.is_empty() || old == new => old.max(new),
            Self::Concatenate => cat!(old.strip_suffix(b"\n").unwrap_or(&old), "\n\n", new).into(),
            Self::SortLines => {
                let lines: std::collections::BTreeSet<&[u8]> = old.lines().chain(new.lines()).collect();
                bstr::concat(lines.into_iter().filter(|line| !line.is_empty()).map(|line| cat!(line, "\n")))
            }
        }
    }
}

/// Lets notes follow an amend or a rebase, which `command` names.
pub fn follow(planner: &mut Planner, command: &str, rewritten: &[(ObjectId, ObjectId)]) -> Result {
    let verb = if command == "amend" { "commit --amend" } else { "notes copy" };
    copy_rewritten(planner, command, rewritten, &format!("Notes added by 'git {verb}'"))
}

/// Copies notes from each old commit to its new one, as `notes.rewriteRef` and `notes.rewrite.COMMAND` ask.
pub fn copy_rewritten(
    planner: &mut Planner,
    command: &str,
    rewritten: &[(ObjectId, ObjectId)],
    subject: &str,
) -> Result {
    let repo = &planner.repo;
    let patterns: Vec<&[u8]> = match repo.call.var("GIT_NOTES_REWRITE_REF") {
        Some(list) => list.split_str(":").collect(),
        None => repo.config.all("notes.rewriteRef").map(|entry| entry.text().as_bytes()).collect(),
    };
    if patterns.is_empty() || !repo.config.bool_or(format!("notes.rewrite.{command}"), true)? {
        return Ok(());
    }
    let mut names: Vec<BString> = repo.refs(b"refs/notes/")?.into_keys().collect();
    names.retain(|name| {
        patterns.iter().any(|pattern| wildmatch(pattern.as_bstr(), name.as_bstr(), wildmatch::Mode::empty()))
    });
    let combine = Combine::configured(repo)?;
    for name in names {
        let repo = &planner.repo;
        let (mut tree, mut copied) = (NoteTree::load(repo, &name)?, false);
        for (old, new) in rewritten.iter().filter(|(old, new)| old != new) {
            let Some(mut text) = tree.text(repo, *old)? else { continue };
            if let Some(present) = tree.text(repo, *new)? {
                text = combine.apply(present, text);
            }
            tree.notes.insert(*new, repo.objects.write(Kind::Blob, &text)?);
            copied = true;
            if command == "amend" {
                // Git gives the notes the author of the commit that was amended.
                tree.author = Some(repo.commit(*new)?.author);
            }
        }
        if copied {
            tree.commit(planner, subject)?;
        }
    }
    Ok(())
}
