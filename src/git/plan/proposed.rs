//! What a planner hands over, and what that becomes once it has been assessed.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Changes, ClientInput, Id, Plan, Reply};
use crate::audit::Made;
use crate::base::Bytes;
use crate::git::index::{Entry, Index};
use crate::git::objects::{HashKind, Incoming, Spool};
use crate::git::remote::RemoteRequest;
use crate::git::state::Scope;
use crate::policy::Effect;

/// All that a planner has a say in. It has no field for the repository, the effects, the losses or what undo saves.
#[derive(Serialize, Deserialize)]
pub struct Proposed {
    pub sha256: bool,
    /// The repository doesn't exist yet.
    pub creates: bool,
    pub changes: Changes,
    pub packs: Vec<Incoming>,
    pub refreshed: Vec<Entry>,
    pub reply: Reply,
    /// Lines for the person who reviews the request.
    pub notes: Vec<Bytes>,
    /// The skipped hooks that the reply names.
    pub hooks_told: Vec<String>,
    pub made: Vec<Made>,
    /// What the planner read. It can only add to what an approval is bound to.
    pub scope: Scope,
    pub hints: Hints,
}

impl Proposed {
    /// Plain changes to a repository that exists, with nothing to say.
    pub fn of(changes: Changes, hash: HashKind) -> Self {
        Self {
            sha256: hash == HashKind::Sha256,
            creates: false,
            changes,
            packs: Vec::new(),
            refreshed: Vec::new(),
            reply: Reply::default(),
            notes: Vec::new(),
            hooks_told: Vec::new(),
            made: Vec::new(),
            scope: Scope::default(),
            hints: Hints::default(),
        }
    }
}

/// A proposal with its objects.
pub type Draft = (Planned<Proposed>, Arc<Spool>);

/// Where to look for work that seems to be lost and is not. A hint counts only if the content bears it out.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Hints {
    /// Worktree files whose new content builds on the old.
    pub edited: BTreeSet<Bytes>,
    /// Stashes that are merged into the worktree.
    pub applied_stashes: Vec<Id>,
}

/// A plan with its objects and its effects.
pub struct Prepared {
    pub plan: Plan,
    pub spool: Arc<Spool>,
    pub effects: Vec<Effect>,
    /// The index that was planned on, which apply need not read again if it hasn't changed.
    pub index: Option<Arc<Index>>,
}

/// How one run of a planner ends. `P` is [`Proposed`] until that has been assessed.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Planned<P = Prepared> {
    Question(ClientInput),
    Query(RemoteRequest),
    /// There is nothing to change, or the command failed.
    Nothing(Reply),
    Ready(Box<P>),
}

impl Planned<Proposed> {
    /// Passes on anything but a proposal as it is.
    pub fn assessed_by<E>(self, assess: impl FnOnce(Proposed) -> Result<Planned, E>) -> Result<Planned, E> {
        Ok(match self {
            Self::Question(question) => Planned::Question(question),
            Self::Query(query) => Planned::Query(query),
            Self::Nothing(reply) => Planned::Nothing(reply),
            Self::Ready(proposed) => assess(*proposed)?,
        })
    }
}
