//! What some commits change, from one walk over their trees. It only reads.

use std::collections::{BTreeSet, HashMap};

use bstr::BString;

use crate::base::Result;
use crate::base::secrets::matches;
use crate::git::objects::expansion::{MAX_PATHS, too_many_paths};
use crate::git::objects::packed::has_older_bases;
use crate::git::pathspec::Pathspec;
use crate::git::{ObjectId, Repo, diff};
use crate::sys::split_path;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum FileKind {
    /// Such as `.env`.
    Environment,
    Regular,
    /// A link or a submodule.
    Other,
}

#[derive(Default)]
pub struct Changed {
    pub paths: BTreeSet<BString>,
    /// What files become, each with the oldest commit that does it.
    pub files: HashMap<(ObjectId, FileKind), ObjectId>,
    /// The commits whose message seems to hold a secret.
    pub telling_messages: Vec<ObjectId>,
}

pub fn is_env_file(path: &[u8]) -> bool {
    let name = split_path(path).1.to_ascii_lowercase();
    let is_example =
        ["example", "sample", "template", "dist", "defaults"].iter().any(|ending| name.ends_with(ending.as_bytes()));
    (name == b".env" || name.starts_with(b".env.")) && !is_example
}

impl Changed {
    /// Each commit is compared with its first parent. They are newest first.
    pub fn by(repo: &Repo, commits: &[ObjectId]) -> Result<Self> {
        let mut all = Self::default();
        for run in repo.share_out(commits, Self::by_run)? {
            let Self { mut paths, files, telling_messages } = run?;
            all.paths.append(&mut paths);
            all.files.extend(files);
            all.telling_messages.extend(telling_messages);
            all.check_size()?;
        }
        Ok(all)
    }

    fn by_run(repo: &Repo, commits: &[ObjectId]) -> Result<Self> {
        let mut changed = Self::default();
        let mut commits = commits.to_vec();
        let is_oldest_first = has_older_bases(&repo.objects, &commits);
        if is_oldest_first {
            commits.reverse();
        }
        for id in commits {
            let commit = repo.commit(id)?;
            if !matches(&commit.message)?.is_empty() {
                changed.telling_messages.push(id);
            }
            for file in changed.add_paths(repo, repo.tree_or_empty(commit.parents.first().copied())?, commit.tree)? {
                let oldest = changed.files.entry(file).or_insert(id);
                if !is_oldest_first {
                    *oldest = id;
                }
            }
        }
        Ok(changed)
    }

    /// Adds what differs between two trees, of which `commit` has the second.
    pub fn add(&mut self, repo: &Repo, old: ObjectId, new: ObjectId, commit: ObjectId) -> Result {
        let files = self.add_paths(repo, old, new)?;
        self.files.extend(files.into_iter().map(|file| (file, commit)));
        Ok(())
    }

    /// Adds the paths at which two trees differ, and gives what the second has there.
    fn add_paths(&mut self, repo: &Repo, old: ObjectId, new: ObjectId) -> Result<Vec<(ObjectId, FileKind)>> {
        let mut files = Vec::new();
        for change in diff::trees(&repo.objects, old, new, &Pathspec::default())? {
            self.paths.insert(change.path().into());
            let Some(new) = change.new else { continue };
            let kind = match new.mode.is_regular() {
                true if is_env_file(&new.path) => FileKind::Environment,
                true => FileKind::Regular,
                false => FileKind::Other,
            };
            files.push((new.id, kind));
        }
        self.check_size().map(|()| files)
    }

    fn check_size(&self) -> Result {
        if self.paths.len() as u64 > MAX_PATHS { Err(too_many_paths()) } else { Ok(()) }
    }
}
