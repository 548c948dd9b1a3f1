//! What the operator has asked of a cell.

use std::time::Duration;

use super::agents::Profile;
use super::placeholders::Placeholders;
use super::registry::{self, Record};
use crate::base::{Bytes, Result};
use crate::git::Repo;
use crate::git::repo::Location;
use crate::policy::{Backend, HostPattern, Policy, Published, Widening};
use crate::sys::Home;

pub struct Launch {
    pub home: Home,
    pub name: String,
    pub policy: Policy,
    /// The repository that the owner is in.
    pub origin: Repo,
    pub isolated: bool,
    /// It is isolated too.
    pub task: bool,
    /// By default the policy's.
    pub backend: Option<Backend>,
    /// The agent whose program, variables and files it gets. Its hosts are among `hosts`.
    pub profile: Option<&'static Profile>,
    /// Whether the agent's keys stay outside the cell, whatever the policy says.
    pub hold_keys: bool,
    /// Allowed besides the policy's.
    pub hosts: Vec<HostPattern>,
    /// Ports besides the policy's.
    pub publish: Vec<Published>,
    pub forward: Vec<u16>,
    /// Hidden files to show, by their paths from the worktree's top.
    pub reveal: Vec<Bytes>,
    /// The running cell that it is started for.
    pub parent: Option<Record>,
    /// How long a connection through its proxy waits for a person.
    pub patience: Duration,
    pub command: Vec<Bytes>,
    /// Gives the owner a line before the command starts.
    pub tell: fn(&str),
}

/// Whether a cell's keys stay outside it. A cell for another gets no key that that one lacks.
pub fn holds_keys(is_asked_for: bool, policy: &Policy, parent: Option<&Record>) -> bool {
    is_asked_for || policy.cell.holds_keys() || parent.is_some_and(|parent| parent.holds_keys)
}

impl Launch {
    /// `policy` is the one in force.
    pub(super) fn holds_keys(&self, policy: &Policy) -> bool {
        holds_keys(self.hold_keys, policy, self.parent.as_ref())
    }

    /// The policy has been cut down to the system's ceiling already. This sees to what the command line adds.
    pub(super) fn check_within_ceiling(&self) -> Result {
        let mut widenings: Vec<Widening<'_>> = self.hosts.iter().map(Widening::Host).collect();
        widenings.extend(self.forward.iter().copied().map(Widening::Forward));
        widenings.extend(self.publish.iter().copied().map(Widening::Publish));
        widenings.extend(self.reveal.iter().map(Widening::Reveal));
        widenings.into_iter().try_for_each(|widening| self.policy.check_ceiling(widening))?;
        self.policy.overruled().iter().for_each(|line| (self.tell)(line));
        Ok(())
    }

    /// Removing one would take it from under any other cell in the worktree, so then they stay. `ending` names a
    /// cell that is still listed, and doesn't count.
    pub(super) fn remove_placeholders(&self, location: &Location, ending: Option<&str>) {
        let placeholders = Placeholders::of(&self.home, location.top());
        let shares = |(record, running): &(Record, bool)| {
            let is_here = !self.isolated && record.isolation.is_none() && record.origin == self.origin.location;
            *running && Some(record.name.as_str()) != ending && is_here
        };
        let is_last = |all: registry::Listing| all.damaged.is_empty() && !all.cells.iter().any(shares);
        if placeholders.exist() && registry::list(&self.home).is_ok_and(is_last) {
            placeholders.remove();
        }
    }
}
