//! A command as the broker has it: what its client said, and what only the broker can say.
//!
//! The planner parses the command's words itself, so the command that a person is shown is the one that was planned.
//! Whatever needs the caller's own rights comes back as a question; the client answers it and submits again.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Invocation;
use super::assess::{Basis, Trust};
use super::fence::Fence;
use super::index::Index;
use super::plan::ClientInput;
use super::remote::{Advertisement, Answer, Service};
use super::repo::Location;
use super::signer::Signer;
use crate::base::{Bytes, Digest, Error, Halt, Hasher, Result};
use crate::model::PullRequest;
use crate::policy::checks::Hook;
use crate::worker::Workers;

/// The verbs that Git doesn't have, and that `ztac` puts in commands of its own.
pub const LAND: &str = "ztac-land";
pub const LAND_REBASED: &str = "ztac-land-rebase";
pub const FETCH_PROMISED: &str = "ztac-promised";

/// The verbs that nearly always read the index.
const ON_INDEX: &str = "add am bisect checkout checkout-index cherry-pick clean commit merge mv read-tree rebase rerere \
    reset restore revert rm sparse-checkout stash switch update-index write-tree";
const READ_AHEAD_FROM_BYTES: u64 = 256 << 10;

/// What spares a planner work, and changes no plan.
#[derive(Default)]
pub struct Aids<'a> {
    /// A folder for memos, in which nobody else can write.
    pub cache: Option<&'a Path>,
    pub index: Option<Arc<Index>>,
    /// The skipped hooks that the caller has heard of already.
    pub hooks_told: Vec<String>,
}

/// All that a client may say. It has no field for a fence, a remote's answer or a check's result.
#[derive(Clone, Serialize, Deserialize)]
pub struct GitSubmission {
    pub call: SubmittedCall,
    pub answers: Vec<(ClientInput, Bytes)>,
}

/// The client's part of an [`Invocation`].
#[derive(Clone, Serialize, Deserialize)]
pub struct SubmittedCall {
    pub cwd: Bytes,
    env: BTreeMap<String, Bytes>,
    settings: Vec<(Bytes, Option<Bytes>)>,
    words: Vec<Bytes>,
    now: i64,
    terminal: bool,
}

/// What the broker knows about a command. None of it comes from the client.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GitContext {
    /// What remotes have said.
    #[serde(default)]
    pub remote: Vec<Answer>,
    /// How far the word of each of them counts, by its URL.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trust: Vec<(Bytes, Trust)>,
    /// The hooks that the caller is to run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hooks: Vec<Hook>,
    /// For a cell's `submodule update`, the repository that it works in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub submodule: Option<Location>,
    /// What people and logs are shown in place of the words, for a command that `ztac` has put together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// What a landing opens once its push has arrived.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pull_requests: Vec<PullRequest>,
    /// Stops its planning once its cell has ended.
    #[serde(skip)]
    pub halt: Halt,
    /// Why queries got no answer, each with the remote that it was for.
    #[serde(skip)]
    pub failures: Vec<(Option<Bytes>, Error)>,
    /// The operator's key, which is never stored or sent.
    #[serde(skip)]
    pub signer: Option<Signer>,
    /// Where a cell's command is planned.
    #[serde(skip)]
    pub workers: Option<Workers>,
}

/// A submission in its context, as a request stores the two.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Operation {
    pub call: Invocation,
    pub answers: Vec<(ClientInput, Bytes)>,
    #[serde(flatten)]
    pub context: GitContext,
}

impl GitSubmission {
    /// `fence` is that of the caller's cell, if it has one.
    pub fn within(self, fence: Option<Fence>, context: GitContext) -> Operation {
        let SubmittedCall { cwd, env, settings, words, now, terminal } = self.call;
        let fence = fence.map(Box::new);
        let call = Invocation { cwd, env, settings, words, now, terminal, fence, ..Invocation::default() };
        Operation { call, answers: self.answers, context }
    }
}

impl Operation {
    pub fn new(call: Invocation) -> Self {
        Self { call, answers: Vec::new(), context: GitContext::default() }
    }

    /// What of it a client can send.
    pub fn submission(&self) -> GitSubmission {
        let Invocation { cwd, env, settings, words, now, terminal, .. } = self.call.clone();
        GitSubmission {
            call: SubmittedCall { cwd, env, settings, words, now, terminal },
            answers: self.answers.clone(),
        }
    }

    /// The command for people and logs.
    pub fn command(&self) -> Vec<Bytes> {
        match &self.context.title {
            Some(title) => title.split(' ').map(Bytes::from).collect(),
            None => self.call.command(),
        }
    }

    pub fn is_landing(&self) -> bool {
        self.call.is(&[LAND]) || self.call.is(&[LAND_REBASED])
    }

    /// Whether planning is going to need the index, and that is large.
    pub fn is_index_worth_reading_ahead(&self, location: &Location) -> bool {
        let is_large = || location.index_path().metadata().is_ok_and(|meta| meta.len() > READ_AHEAD_FROM_BYTES);
        ON_INDEX.split(' ').any(|verb| self.call.is(&[verb])) && is_large()
    }

    /// The fetched packs and LFS objects that planning it again would need.
    pub fn packs(&self) -> Vec<std::path::PathBuf> {
        let pack = |answer: &Answer| match answer {
            Answer::Objects { pack, .. } => pack.as_ref().map(|pack| pack.path.path().to_owned()),
            Answer::Lfs { file, .. } => Some(file.path().to_owned()),
            Answer::Refs { .. } | Answer::Signature { .. } => None,
        };
        self.context.remote.iter().filter_map(pack).collect()
    }

    /// What the remote at `url` has said that its refs are, if it has been asked.
    pub fn advertisement(&self, url: &Bytes, service: Service) -> Option<&Advertisement> {
        self.context.remote.iter().find_map(|answer| match answer {
            Answer::Refs { url: asked, service: about, advertisement } if asked == url && *about == service => {
                Some(advertisement)
            }
            _ => None,
        })
    }

    /// The same for the same command given again, whenever and on whatever terminal.
    pub fn key(&self, cell: &str) -> Result<Digest> {
        let mut call = Invocation { now: 0, terminal: false, fence: None, ..self.call.clone() };
        call.env.retain(|name, _| name.starts_with("GIT_"));
        let mut hasher = Hasher::new("ztac-git operation 1");
        hasher.field(cell).field(serde_json::to_vec(&call)?);
        for pull in &self.context.pull_requests {
            hasher.field(serde_json::to_vec(pull)?);
        }
        // A retry must be known for one before a hook has run again.
        for (_, answer) in self.answers.iter().take_while(|(question, _)| !matches!(question, ClientInput::Hook(_))) {
            hasher.field(answer);
        }
        Ok(hasher.finish())
    }

    /// What a proposal for it in the repository at `location` is assessed on.
    pub fn basis<'a>(&'a self, location: &'a Location) -> Basis<'a> {
        Basis {
            examines_commits: true,
            call: &self.call,
            location,
            answers: &self.context.remote,
            trust: &self.context.trust,
            halt: &self.context.halt,
            index: None,
        }
    }
}
