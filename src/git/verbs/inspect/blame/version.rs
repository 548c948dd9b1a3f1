//! A file as one commit has it, and how it is found in that commit's parents.

use std::rc::Rc;

use bstr::{BString, ByteSlice};
use gix_object::TreeRefIter;

use crate::base::Result;
use crate::git::diff::{self, Change, Detect};
use crate::git::objects::{Commit, Kind};
use crate::git::pathspec::Pathspec;
use crate::git::{Mode, ObjectId, Repo, worktree};

#[derive(Clone)]
pub struct Version {
    /// Null for what isn't committed.
    pub id: ObjectId,
    pub commit: Rc<Commit>,
    pub path: BString,
    pub mode: Mode,
    pub blob: ObjectId,
    /// The trees on the way to the file. Most commits share one of them with their parent.
    trees: Rc<[ObjectId]>,
}

impl Version {
    pub fn uncommitted(repo: &Repo, commit: Commit, path: &BString, text: &[u8]) -> Result<Self> {
        Ok(Self {
            id: repo.objects.null(),
            commit: commit.into(),
            path: path.clone(),
            mode: worktree::work_mode(repo, path)?.unwrap_or(Mode::File),
            blob: repo.objects.id_of(Kind::Blob, text)?,
            trees: Rc::default(),
        })
    }

    /// The file at `path` in a commit. `like` is the same path in another.
    pub fn find(repo: &Repo, id: ObjectId, path: &[u8], like: Option<&Self>) -> Result<Option<Self>> {
        let commit = Rc::new(repo.commit(id)?);
        let (mut trees, mut mode, mut at) = (Vec::new(), Mode::Tree, commit.tree);
        for (depth, name) in path.split_str("/").enumerate() {
            if mode != Mode::Tree {
                return Ok(None);
            }
            if let Some(like) = like.filter(|like| like.trees.get(depth) == Some(&at)) {
                trees.extend(&like.trees[depth..]);
                (mode, at) = (like.mode, like.blob);
                break;
            }
            trees.push(at);
            let data = repo.objects.read_as(Kind::Tree, at)?;
            let mut entries = TreeRefIter::from_bytes(&data, repo.objects.hash);
            let entry =
                entries.find(|entry| entry.as_ref().map_or(true, |entry| entry.filename == name)).transpose()?;
            let found =
                entry.and_then(|entry| Some((Mode::from_bits(entry.mode.value().into())?, entry.oid.to_owned())));
            let Some(found) = found else { return Ok(None) };
            (mode, at) = found;
        }
        Ok(mode.is_blob().then(|| Self { id, commit, path: path.into(), mode, blob: at, trees: trees.into() }))
    }

    /// Another file of `parent`, which is already known.
    pub fn of(parent: ObjectId, commit: Rc<Commit>, side: diff::Side) -> Self {
        Self { id: parent, commit, path: side.path, mode: side.mode, blob: side.id, trees: Rc::default() }
    }

    pub fn at_same_path(&self, repo: &Repo, parent: ObjectId) -> Result<Option<Self>> {
        Ok(Self::find(repo, parent, &self.path, Some(self))?.filter(|found| found.mode.same_type(self.mode)))
    }

    /// Everything that this commit changes in a parent's tree. For what isn't committed, that is what is staged.
    pub fn changes_from(&self, repo: &Repo, tree: ObjectId) -> Result<Vec<Change>> {
        if self.id.is_null() {
            return diff::Options::plumbing(repo)?.tree_to_index(repo, tree, &*repo.index()?, &Pathspec::default());
        }
        diff::trees(&repo.objects, tree, self.commit.tree, &Pathspec::default())
    }

    pub fn before_rename(&self, repo: &Repo, parent: ObjectId) -> Result<Option<Self>> {
        let commit = Rc::new(repo.commit(parent)?);
        let mut changes = self.changes_from(repo, commit.tree)?;
        changes.retain(|change| change.new.as_ref().map_or(change.old.is_some(), |new| new.path == self.path));
        let mut options = diff::Options::plumbing(repo)?;
        options.renames = Detect::Renames;
        let rename = options.refine(repo, changes)?.into_iter().find(|change| change.letter() == b'R');
        Ok(rename.and_then(|rename| rename.old).map(|old| Self::of(parent, commit, old)))
    }
}
