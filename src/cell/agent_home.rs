//! Has the key holder give a cell its agent's files and variables, and keep those files afterwards. They may hold keys.

use serde::{Deserialize, Serialize};

use super::Profile;
use super::agents::state::{Given, State};
use super::held_keys::HeldKeys;
use crate::base::{Bytes, Context, Result};
use crate::gateway::held::Route;
use crate::key_holder::{self, Line};
use crate::policy::{Policy, Source, TokenSource};
use crate::sys::Home;
use crate::sys::process::OneThread;

type Variables = Vec<(Bytes, Bytes)>;

#[derive(Serialize, Deserialize)]
pub struct HomeJob {
    pub(super) state_folder: Bytes,
    pub(super) policy: Source,
    pub(super) holds_keys: bool,
    pub(super) agent: Option<State>,
    /// The cell's home, and where the cell sees it.
    pub(super) home: Bytes,
    pub(super) seen: Bytes,
    /// In the agent's settings, the first of these folders becomes the second.
    pub(super) gateways: [Bytes; 2],
    /// As the cell would get them, with no key held.
    pub(super) variables: Variables,
}

#[derive(Serialize, Deserialize)]
pub struct Furnished {
    pub routes: Vec<Route>,
    /// With placeholders and base URLs.
    pub variables: Variables,
    /// For the owner: what is inside all the same.
    pub notices: Vec<String>,
}

/// The cell's keys are held for as long as this is kept.
pub struct AgentHome(Line);

impl AgentHome {
    pub fn furnish(job: &HomeJob) -> Result<(Self, Furnished)> {
        let line = key_holder::open("home", job)?;
        line.outcome().map(|furnished| (Self(line), furnished))
    }

    /// Comes once the cell has ended. Keeps the agent's login and history for its next cell, and gives a line on what was lost.
    pub fn keep(self) -> Vec<String> {
        let kept = self.0.send(&()).and_then(|()| self.0.outcome());
        kept.unwrap_or_else(|why| vec![format!("the agent's state is not kept: {why}")])
    }
}

impl HomeJob {
    /// In the key holder.
    pub fn serve(self, line: &Line) -> Result {
        let (mut keys, given) = match self.furnish() {
            Ok(furnished) => furnished,
            Err(error) => return line.send(&Result::<()>::Err(error)),
        };
        let mut variables = self.variables.clone();
        let applied = keys.apply_to(&mut variables);
        line.send(&applied.map(|()| Furnished { routes: keys.routes(), variables, notices: keys.notices.clone() }))?;
        line.receive::<()>()?;
        line.send(&self.keep(&keys, &given))
    }

    fn furnish(&self) -> Result<(HeldKeys, Given)> {
        let (home, [owners, own]) = (self.home.path(), &self.gateways);
        let given = self.agent.as_ref().map(|agent| agent.furnish(home, self.seen.path(), (owners, own))).transpose();
        let hint = "if what earlier cells kept is at fault, remove `agents` from the state folder";
        let given = given.context(|| "cannot copy the agent's files").map_err(|error| error.hint(hint))?;
        let (state, policy) = (Home::at(self.state_folder.path().into()), Policy::load(&self.policy)?);
        let mut given = given.unwrap_or_default();
        let keys = HeldKeys::take(self.holds_keys, &state, &policy, self.agent.as_ref(), home, &mut given)?;
        Ok((keys, given))
    }

    fn keep(&self, keys: &HeldKeys, given: &Given) -> Result<Vec<String>> {
        let mut lost = Vec::new();
        if let Err(why) = keys.put_back_typed(self.home.path()) {
            lost.push(format!("the key that an earlier cell stored is not kept: {why}"));
        }
        if let Some(agent) = &self.agent {
            lost.extend(agent.keep(self.home.path(), given)?);
        }
        Ok(lost)
    }
}

/// Starts the key holder, and then wipes from this process the variables that only that one needs. It comes before
/// anything has copied the environment, and before any thread is started.
pub fn leave_tokens_to_key_holder(policy: &Policy, profile: Option<&Profile>, holds_keys: bool) -> Result {
    key_holder::start()?;
    let mut names = Vec::new();
    for credential in &policy.credentials {
        if let TokenSource::Variable(name) = &credential.source
            && (holds_keys || !profile.is_some_and(|profile| profile.passes_variable(name.as_bytes())))
        {
            names.push(name);
        }
    }
    for provider in profile.iter().filter(|_| holds_keys).flat_map(|profile| &profile.providers) {
        names.extend(provider.keys.values().flatten());
    }
    names.retain(|name| !policy.passes_on(name));
    if !names.is_empty() {
        let alone = OneThread::check()?;
        names.into_iter().for_each(|name| alone.wipe_variable(name));
    }
    Ok(())
}
