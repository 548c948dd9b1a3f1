//! Whether a forge's commit makes exactly a proven change. The change is merged again here, and the trees are compared.
//!
//! A patch id would not do: it is blind to white space, and to where in a file the lines go.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use bstr::BString;

use crate::base::{Error, Result};
use crate::git::merge::{self, Labels, Options};
use crate::git::pathspec::Pathspec;
use crate::git::{ObjectId, Repo, diff, revision};
use crate::sys::split_path;

type Paths = Rc<BTreeSet<BString>>;

/// What some commits do together.
#[derive(Clone, Copy)]
pub struct Change {
    pub base: ObjectId,
    pub tip: ObjectId,
}

pub enum Likeness {
    Different,
    Exact,
    /// It is the same change, but this earlier commit had made it already, and that was undone since.
    Repeated(ObjectId),
}

pub struct Replayer {
    repo: Repo,
    options: Options,
    paths: RefCell<HashMap<[ObjectId; 2], Paths>>,
}

impl Replayer {
    pub fn new(repo: &Repo) -> Result<Self> {
        let mut repo = repo.twin();
        // The commits under test may be checked out, and their `merge` attributes must have no say in what is clean.
        repo.call.env.insert("GIT_ATTR_SOURCE".into(), repo.objects.empty_tree().to_string().into());
        Ok(Self { options: Options::from_config(&repo)?, repo, paths: RefCell::default() })
    }

    fn tree(&self, commit: ObjectId) -> Result<ObjectId> {
        Ok(self.repo.commit(commit)?.tree)
    }

    /// The names of the files that a change touches, without their folders, which the other side may have renamed.
    fn names(&self, Change { base, tip }: Change) -> Result<Paths> {
        if let Some(known) = self.paths.borrow().get(&[base, tip]) {
            return Ok(known.clone());
        }
        let changes = diff::trees(&self.repo.objects, self.tree(base)?, self.tree(tip)?, &Pathspec::default())?;
        let names = Rc::new(changes.iter().map(|change| split_path(change.path()).1.into()).collect());
        self.paths.borrow_mut().insert([base, tip], Rc::clone(&names));
        Ok(names)
    }

    /// A quick test, which spares nearly every merge.
    fn overlap(&self, one: Change, other: Change) -> Result<bool> {
        Ok(!self.names(one)?.is_disjoint(&*self.names(other)?))
    }

    /// The tree of `onto` with the change, unless that conflicts.
    fn replay(&self, change: Change, onto: ObjectId) -> Result<Option<ObjectId>> {
        let trees = [self.tree(change.base)?, self.tree(onto)?, self.tree(change.tip)?];
        let merged = merge::trees(&self.repo, trees, &Labels::new("base", "ours", "theirs"), &self.options)?;
        Ok(merged.clean.then_some(merged.tree))
    }

    fn has(&self, commit: ObjectId, change: Change) -> Result<bool> {
        Ok(self.replay(change, commit)? == Some(self.tree(commit)?))
    }

    /// The change that a commit makes, if it has one parent.
    pub fn change_of(&self, tip: ObjectId) -> Result<Option<Change>> {
        Ok(match self.repo.commit(tip)?.parents[..] {
            [base] => Some(Change { base, tip }),
            _ => None,
        })
    }

    /// Puts first the commits that `own` is likeliest to have been made from: those on the same files, and near in time.
    pub fn by_likelihood(&self, own: Change, commits: impl Iterator<Item = ObjectId>) -> Result<Vec<ObjectId>> {
        let time = |id| Ok::<_, Error>(self.repo.commit(id)?.committer.time.seconds);
        let (own_time, mut ranked) = (time(own.tip)?, Vec::new());
        for id in commits.filter(|id| *id != own.tip && self.repo.objects.has(*id)) {
            let overlaps = self.change_of(id)?.map_or(Ok(false), |change| self.overlap(own, change))?;
            ranked.push((!overlaps, time(id)?.abs_diff(own_time), id));
        }
        ranked.sort();
        Ok(ranked.into_iter().map(|(.., id)| id).collect())
    }

    /// `own` is the change of the commit under test.
    pub fn compare(&self, own: Change, proven: Change) -> Result<Likeness> {
        if !self.overlap(own, proven)? || self.replay(proven, own.base)? != Some(self.tree(own.tip)?) {
            return Ok(Likeness::Different);
        }
        // A proof from an unrelated repository says nothing about this one.
        if revision::merge_bases(&self.repo, own.base, &[proven.tip])?.is_empty() {
            return Ok(Likeness::Different);
        }
        for earlier in revision::range(&self.repo, &[own.base], &[proven.base])? {
            let Some(base) = self.repo.commit(earlier)?.parents.first().copied() else { continue };
            if self.overlap(Change { base, tip: earlier }, proven)?
                && self.has(earlier, proven)?
                && !self.has(base, proven)?
            {
                return Ok(Likeness::Repeated(earlier));
            }
        }
        Ok(Likeness::Exact)
    }

    /// Whether a commit is the clean merge of its two parents, and nothing more.
    pub fn is_plain_merge(&self, id: ObjectId) -> Result<bool> {
        let commit = self.repo.commit(id)?;
        let [ours, theirs] = commit.parents[..] else { return Ok(false) };
        let (bases, sides) =
            (revision::merge_bases(&self.repo, ours, &[theirs])?, [self.tree(ours)?, self.tree(theirs)?]);
        let merged = merge::over_bases(&self.repo, &bases, sides, [b"ours", b"theirs"], &self.options)?;
        Ok(merged.clean && merged.tree == commit.tree)
    }
}
