//! What counts as history, and so which commits are new to it. It only reads.
//!
//! A commit is known if HEAD, a branch, a tag or a tracking ref leads to it, or if a real remote has it. What a
//! remote has is taken from its own answers to the broker, never from a verb.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::sync::OnceLock;

use bstr::BString;

use super::newcomers::Newcomers;
use super::{Basis, Trust};
use crate::base::Result;
use crate::git::objects::{Kind, Pack};
use crate::git::remote::Answer;
use crate::git::repo::get_or_try;
use crate::git::revision::{self, LazyHistory};
use crate::git::{ObjectId, Repo, remotes};

pub const HISTORY_FOLDERS: [&str; 3] = ["refs/heads/", "refs/tags/", "refs/remotes/"];

/// Whether `name` is in `folder`. A file system that folds case would take refs/HEADS/main for the branch.
pub fn is_under(name: &[u8], folder: &str) -> bool {
    name.get(..folder.len()).is_some_and(|start| start.eq_ignore_ascii_case(folder.as_bytes()))
}

/// Whether this is a branch, a tag or a tracking ref.
pub fn is_history(name: &[u8]) -> bool {
    HISTORY_FOLDERS.iter().any(|folder| is_under(name, folder))
}

/// The commits that HEAD, branches, tags and remote-tracking refs are at.
pub fn history_tips(repo: &Repo) -> Result<Vec<ObjectId>> {
    let mut ids: BTreeSet<ObjectId> = repo.head()?.id.into_iter().collect();
    for folder in HISTORY_FOLDERS {
        ids.extend(repo.ids_below(folder)?);
    }
    repo.objects.commits_among(ids)
}

/// What one real remote has told the broker during this command.
pub struct Witness {
    pub name: BString,
    /// The objects that it advertised or sent.
    values: HashSet<ObjectId>,
    /// Those that it advertised as tags.
    tags: HashSet<ObjectId>,
    /// The commits at which it said that a shallow history ends, or no longer does.
    ends: HashSet<ObjectId>,
    commits: OnceLock<Vec<ObjectId>>,
    history: LazyHistory,
}

impl Witness {
    fn commits(&self, repo: &Repo) -> Result<&[ObjectId]> {
        get_or_try(&self.commits, || repo.objects.commits_among(self.values.iter().copied())).map(Vec::as_slice)
    }
}

pub struct Known<'a> {
    before: &'a Repo,
    after: &'a Repo,
    witnesses: Vec<Witness>,
    newcomers: RefCell<Newcomers>,
}

impl<'a> Known<'a> {
    pub fn new(before: &'a Repo, after: &'a Repo, basis: &Basis<'_>) -> Result<Self> {
        let answers = basis.answers;
        let mut witnesses = Vec::new();
        for answer in answers {
            let Answer::Refs { url, advertisement, .. } = answer else { continue };
            let trust = basis.trust.iter().find(|(known, _)| known == url).map(|(_, trust)| *trust).unwrap_or_default();
            let counts = |name: &[u8]| trust == Trust::All || name == b"HEAD" || is_history(name);
            let refs = || advertisement.refs.iter().filter(|found| counts(&found.name));
            let mut values: HashSet<ObjectId> = refs().flat_map(|found| [found.id.0, found.target()]).collect();
            let tags = refs().filter(|found| found.name.starts_with(b"refs/tags/")).map(|found| found.id.0).collect();
            for other in answers.iter().filter(|_| trust == Trust::All) {
                if let Answer::Objects { url: from, wants, pack: Some(pack), .. } = other
                    && from == url
                {
                    // Asking for an object proves nothing about the remote if it was here already, or didn't come.
                    let pack = Pack::open(pack, after.objects.hash)?;
                    values.extend(
                        wants.iter().map(|id| id.0).filter(|id| pack.has(*id) && !before.objects.is_stored(*id)),
                    );
                }
            }
            if trust != Trust::Nothing {
                let boundaries = answers.iter().filter_map(|other| match other {
                    Answer::Objects { url: from, boundary, .. } if from == url => Some(boundary),
                    _ => None,
                });
                let ends = boundaries.flat_map(|boundary| boundary.shallow.iter().chain(&boundary.unshallow));
                let ends = ends.map(|id| id.0).collect();
                witnesses.push(Witness {
                    name: remotes::name_of(before, url),
                    values,
                    tags,
                    ends,
                    commits: OnceLock::new(),
                    history: LazyHistory::default(),
                });
            }
        }
        Ok(Self { before, after, witnesses, newcomers: RefCell::default() })
    }

    /// The real remotes that answered, with the one that `name` would be a tracking ref of first.
    pub fn witnesses_for(&self, name: &[u8]) -> impl Iterator<Item = &Witness> {
        let is_own = |witness: &&Witness| name.starts_with(&cat!("refs/remotes/", witness.name, "/"));
        let (own, others): (Vec<_>, Vec<_>) = self.witnesses.iter().partition(is_own);
        own.into_iter().chain(others)
    }

    /// Whether each end that the shallow history gains or loses is one that a real remote named.
    pub fn remotes_drew_boundary(&self) -> Result<bool> {
        let new_ends: HashSet<ObjectId> = super::displaced::shallow_ends(self.after)?.into_iter().collect();
        let is_named = |id: &ObjectId| self.witnesses.iter().any(|witness| witness.ends.contains(id));
        Ok(!self.witnesses.is_empty() && self.before.shallow()?.symmetric_difference(&new_ends).all(is_named))
    }

    /// A remote that has `value`, which the ref `name` is to get.
    pub fn remote_with(&self, name: &[u8], value: ObjectId) -> Result<Option<&Witness>> {
        if let Some(witness) = self.witnesses_for(name).find(|witness| witness.values.contains(&value)) {
            return Ok(Some(witness));
        }
        if self.after.objects.header(value)?.is_some_and(|(kind, _)| kind == Kind::Commit) {
            for witness in self.witnesses_for(name) {
                if witness.history.lacks(self.after, &[value], || Ok(witness.commits(self.after)?.into()))?.is_empty() {
                    return Ok(Some(witness));
                }
            }
        }
        Ok(None)
    }

    /// A remote that has a tag with this very value.
    pub fn remote_with_tag(&self, value: ObjectId) -> Option<&Witness> {
        self.witnesses.iter().find(|witness| witness.tags.contains(&value))
    }

    /// The commits up to `new` that aren't known, newest first. `old` is what the same ref led to before.
    pub fn fresh(&self, old: Option<ObjectId>, new: Option<ObjectId>) -> Result<Vec<ObjectId>> {
        let Some(new) = new.filter(|new| Some(*new) != old) else { return Ok(Vec::new()) };
        if self.witnesses.iter().any(|witness| witness.values.contains(&new)) {
            return Ok(Vec::new());
        }
        let objects = &self.after.objects;
        // Commits that this plan makes are in no history, which spares a look at every ref.
        if old.is_some() && self.witnesses.is_empty() && !objects.is_stored(new) {
            let gained = revision::range(self.after, &[new], old.as_slice())?;
            if gained.iter().all(|id| !objects.is_stored(*id)) {
                return Ok(gained);
            }
        }
        self.newcomers.borrow_mut().of(self.after, new, || {
            let mut tips = history_tips(self.before)?;
            for witness in &self.witnesses {
                tips.extend(witness.commits(self.after)?);
            }
            Ok(tips)
        })
    }
}
