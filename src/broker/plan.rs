//! What the broker needs to know of a plan that has been assessed, whichever tool made it.

use std::any::Any;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::store::RepoStore;
use crate::audit::{Event, Outcome};
use crate::base::{Bytes, Digest, Result};
use crate::model::{Reply, Scope};
use crate::policy::checks::{Check, CheckResult};
use crate::policy::{Effect, Endpoint, Place, Policy};
use crate::sys::durable;

/// How a plan is carried out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    /// It changes this machine: under the lock and in confinement, by a journal, so that it can be undone.
    Reversible,
    /// It acts elsewhere: under the lock, between two records.
    External,
    /// It hands something over: once, after its record, with no lock held. The digest is of all that is handed over.
    Disclosure(Digest),
}

/// Where an external plan sends.
pub struct Sending {
    /// Without its login.
    pub url: Bytes,
    pub places: Vec<Place>,
    /// It passes options to the server, which could mean anything there.
    pub has_options: bool,
}

pub trait Plan: Any + Send + Sync {
    fn way(&self) -> Way;

    /// A line for each effect, for the person who approves it.
    fn effects(&self) -> &[Bytes];

    /// What else that person should know.
    fn notes(&self) -> &[Bytes];

    /// Says in a record what the plan changes or hands over.
    fn describe_in(&self, event: &mut Event);

    /// Whether a person who has seen this plan has seen all that `other` does.
    fn has_same_effects(&self, other: &dyn Plan) -> bool;

    /// What else a person is shown of it that its effects don't settle, such as what would be lost.
    fn review(&self) -> Result<Value> {
        Ok(Value::Null)
    }

    /// As a request stores it, and an approval signs it.
    fn to_json(&self) -> Result<Value>;

    fn duplicate(&self) -> Box<dyn Plan>;

    /// The answer, if all that the plan does is to refresh a cache. That is worth neither a refusal nor a person's time.
    fn idle_reply(&self) -> Option<Reply> {
        None
    }

    /// Adds a line to what the caller is told afterwards.
    fn add_notice(&mut self, _line: &str) {}

    /// The ids of the commits that it brings into history or pushes. An approval names each, for others to check.
    fn commits(&self) -> Vec<String> {
        Vec::new()
    }

    /// How much has to be saved so that it can be undone.
    fn undo_bytes(&self) -> u64 {
        0
    }

    fn sending(&self) -> Result<Option<Sending>> {
        Ok(None)
    }

    /// Whether its tool tracks the labels on its data. If not, the broker checks its hosts and marks the cell.
    fn has_own_budget(&self) -> bool {
        false
    }

    /// What of the state the plan reads or writes, for scoped binding. With none, all of it counts.
    fn scope(&self) -> Option<&Scope> {
        None
    }

    /// Each of the policy's checks that it calls for, with the id of a tree that the check is to run on.
    fn checks_due<'a>(&self, _policy: &'a Policy, _cell: &str, _: &[Effect]) -> Result<Vec<(&'a Check, String)>> {
        Ok(Vec::new())
    }

    /// The results that have been added.
    fn checks(&self) -> &[CheckResult] {
        &[]
    }

    fn add_check(&mut self, _result: CheckResult) {}

    /// Writes what is too large for [`Self::to_json`]. The broker hashes the file.
    fn save_attachment(&self, path: &Path) -> Result {
        durable::write(path, b"")
    }

    fn load_attachment(&mut self, _path: &Path) -> Result {
        Ok(())
    }

    /// Fails if another file of the store that it needs is damaged.
    fn verify_files(&self) -> Result {
        Ok(())
    }

    /// What a person's denial is remembered by, for a plan that is no disclosure.
    fn changes(&self) -> Result<Value> {
        self.to_json()
    }

    /// Whether [`Self::changes`] of an earlier plan gave the same as this one does.
    fn has_changes(&self, changes: &Value) -> bool {
        self.changes().is_ok_and(|own| own == *changes)
    }

    /// What [`super::Tool::compare`] needs in order to tell later whether a request's result still holds.
    fn state_left(&self, _store: &RepoStore, _outcome: Outcome) -> Result<Option<Value>> {
        Ok(None)
    }
}

/// What a person reads of a plan.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Lines {
    pub effects: Vec<Bytes>,
    pub notes: Vec<Bytes>,
}

/// A plan for one call to a server. It is plain data, and has the same effects as another only if it is equal.
pub trait CallToServer: Clone + PartialEq + Serialize + Send + Sync + 'static {
    fn way(&self) -> Way;

    fn lines(&self) -> &Lines;

    /// The server's address, and its host.
    fn server(&self) -> (String, Endpoint);
}

impl<P: CallToServer> Plan for P {
    fn way(&self) -> Way {
        CallToServer::way(self)
    }

    fn effects(&self) -> &[Bytes] {
        &self.lines().effects
    }

    fn notes(&self) -> &[Bytes] {
        &self.lines().notes
    }

    fn describe_in(&self, _: &mut Event) {}

    fn has_same_effects(&self, other: &dyn Plan) -> bool {
        other.downcast() == Some(self)
    }

    fn to_json(&self) -> Result<Value> {
        Ok(serde_json::to_value(self)?)
    }

    fn duplicate(&self) -> Box<dyn Plan> {
        Box::new(self.clone())
    }

    fn sending(&self) -> Result<Option<Sending>> {
        let (url, host) = self.server();
        Ok(Some(Sending { url: url.into(), places: vec![Place::Host(host)], has_options: false }))
    }
}

impl dyn Plan {
    pub fn downcast<P: Plan>(&self) -> Option<&P> {
        (self as &dyn Any).downcast_ref()
    }
}

impl Clone for Box<dyn Plan> {
    fn clone(&self) -> Self {
        self.duplicate()
    }
}
