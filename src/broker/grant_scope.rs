//! What a plan asks of people: how many must approve, and what a grant for its like would cover. Touches nothing.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::call::AnyProposal;
use super::plan::Sending;
use crate::base::{Bytes, Result, text};
use crate::policy::{Decision, Effect, Kind, Policy, is_ci};

#[derive(Clone, Serialize, Deserialize)]
pub struct ApprovalRequirements {
    pub approvers: u8,
    /// One for each effect that asks.
    pub covers: Vec<GrantScope>,
    /// Why no grant can stand in for a person, if none can.
    pub no_grant: Option<String>,
}

/// What must be the very same for one effect to be like another.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Subject {
    kind: Kind,
    #[serde(rename = "ref", default, skip_serializing_if = "Option::is_none")]
    reference: Option<Bytes>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    remote: Option<Bytes>,
    /// A remote's name can be pointed elsewhere.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    url: Option<Bytes>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    key: Option<Bytes>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    host: Option<Bytes>,
    /// How a tool is used, such as `fetch GET`, since `connect` or a body lets far more out to the same host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tool: Option<Bytes>,
}

/// An effect that a person has seen, with what may differ in a later one left out.
#[derive(Clone, Serialize, Deserialize)]
pub struct GrantScope {
    #[serde(flatten)]
    subject: Subject,
    rewrites: bool,
    discards: bool,
    /// The paths that count only if they were seen: all of them, or with `other_paths` the CI files.
    paths: BTreeSet<Bytes>,
    other_paths: bool,
    /// The rules that asked.
    rules: BTreeSet<String>,
}

impl Default for ApprovalRequirements {
    fn default() -> Self {
        Self { approvers: 1, covers: Vec::new(), no_grant: Some("an earlier release made it".into()) }
    }
}

impl GrantScope {
    /// `usage` is how a tool other than Git is used, such as `fetch GET`.
    fn of(effect: &Effect, usage: Option<&[Bytes]>, sending: Option<&Sending>, rules: BTreeSet<&str>) -> Self {
        let body = if effect.host.is_some() && effect.size > 0 { " with a body" } else { "" };
        let own = |name: &Option<bstr::BString>| name.clone().map(Bytes);
        let push = sending.filter(|_| effect.kind == Kind::Push);
        let other_paths =
            effect.reference.is_some() || (matches!(effect.kind, Kind::Stage | Kind::Worktree) && !effect.discards);
        Self {
            subject: Subject {
                kind: effect.kind,
                reference: own(&effect.reference),
                remote: own(&effect.remote),
                url: push.map(|push| push.url.clone()),
                key: own(&effect.key),
                host: effect.host.as_ref().map(|host| host.to_string().into()),
                tool: usage.map(|words| cat!(bstr::join(" ", words), body).into()),
            },
            rewrites: effect.rewrites,
            discards: effect.discards,
            paths: effect.paths.iter().filter(|path| !other_paths || is_ci(path)).cloned().map(Bytes).collect(),
            other_paths,
            rules: rules.into_iter().map(Into::into).collect(),
        }
    }

    pub fn includes(&self, other: &Self) -> bool {
        self.subject == other.subject
            && self.rewrites >= other.rewrites
            && self.discards >= other.discards
            && self.other_paths >= other.other_paths
            && self.paths.is_superset(&other.paths)
            && self.rules.is_superset(&other.rules)
    }

    /// One line, safe for a terminal.
    pub fn describe(&self) -> String {
        let Subject { kind, reference, remote, url, key, host, tool } = &self.subject;
        let mut line = tool.as_ref().map_or(kind.to_string(), text::line);
        for name in [remote, url, reference, key, host].into_iter().flatten() {
            line += &format!(" {}", text::line(name));
        }
        let paths = self.paths.iter().map(text::line).collect::<Vec<_>>().join(", ");
        let notes = [
            (self.rewrites, ", also rewriting history".into()),
            (self.discards, ", also discarding work".into()),
            (
                !paths.is_empty(),
                if self.other_paths { format!(", also in {paths}") } else { format!(", only {paths}") },
            ),
        ];
        line + &notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect::<String>()
    }
}

/// What makes an effect one that a person has to see each time.
fn peril(effect: &Effect, sending: Option<&Sending>) -> Option<&'static str> {
    let is_push = effect.kind == Kind::Push;
    let perils = [
        (effect.secret, "it seems to hold a secret"),
        (effect.protected_path, "it changes a protected path"),
        (effect.other_cell, "it enters another cell's work"),
        (effect.may_repeat, "it may have been done already"),
        (effect.kind == Kind::ForgeOther, "the broker can't tell all that it does"),
        (effect.declassifies, "it declassifies data"),
        (effect.kind == Kind::McpPin, "it accepts a tool's definition"),
        (effect.program, "it names a program"),
        (is_push && (effect.rewrites || effect.discards), "it forces or deletes a remote's ref"),
        (is_push && sending.is_some_and(|sending| sending.has_options), "it has options for the server"),
        (effect.kind == Kind::Administer, "it writes in the Git folder, or outside the worktree"),
    ];
    perils.into_iter().find_map(|(applies, why)| applies.then_some(why))
}

impl ApprovalRequirements {
    pub(super) fn of(policy: &Policy, proposal: &AnyProposal, effects: &[Effect]) -> Result<Self> {
        let AnyProposal { cell, call, plan, verdict, .. } = proposal;
        let sending = plan.sending()?;
        let command = call.command();
        // The first word is the program, and the last is what the tool is used on.
        let usage = call.input.name().and(command.get(1..command.len().saturating_sub(1)));
        let mut approvers = 1;
        let mut covers = Vec::new();
        let mut in_peril = None;
        for effect in effects.iter().filter(|effect| policy.verdict(cell, effect).decision != Decision::Allow) {
            let asking = policy.asking(cell, effect);
            approvers = asking.approvers.max(approvers);
            in_peril = in_peril.or(peril(effect, sending.as_ref()));
            covers.push(GrantScope::of(effect, usage, sending.as_ref(), asking.rules));
        }
        let bars = [
            (policy.approval.max_grant_seconds() == 0, "the policy allows no grants"),
            (approvers > 1, "it needs more than one approver"),
            (!proposal.is_undoable(), "it could not be undone"),
            // Something other than the rules has had a say, such as a check that failed.
            (*verdict != policy.judge(cell, effects).0, verdict.reason.as_str()),
            (verdict.decision != Decision::Ask || covers.is_empty(), "no rule asks about it"),
        ];
        let no_grant = bars.into_iter().find_map(|(applies, why)| applies.then_some(why)).or(in_peril);
        Ok(Self {
            approvers,
            covers: if no_grant.is_some() { Vec::new() } else { covers },
            no_grant: no_grant.map(Into::into),
        })
    }
}
