//! The policy's `[[check]]` commands and its `[hooks]` table.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU32;

use bstr::BString;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::cell::whole_paths;
use super::patterns::Patterns;
use super::rule::{List, full_refs, names, relative_paths};
use super::{Decision, Effect, Kind, Verdict};
use crate::base::{Bytes, Digest, Hasher, text};

const SECONDS: u32 = 600;
/// The effects that can leave a ref at a commit. The first three count unless a check says otherwise.
const KINDS: [Kind; 5] = [Kind::Commit, Kind::MoveBranch, Kind::Push, Kind::CreateBranch, Kind::Tag];

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    #[serde(deserialize_with = "filled")]
    pub name: String,
    /// For `/bin/sh`.
    #[serde(deserialize_with = "filled")]
    pub command: String,
    #[serde(default)]
    pub failure: Failure,
    seconds: Option<NonZeroU32>,
    #[serde(default)]
    lend: Lend,
    /// Absolute, or starting with `~/`.
    #[serde(default, deserialize_with = "whole_paths")]
    pub read: Vec<String>,
    #[serde(default, deserialize_with = "variables")]
    pub env: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "kinds")]
    kind: Option<Vec<Kind>>,
    #[serde(rename = "ref", default, deserialize_with = "full_refs")]
    reference: Option<Patterns>,
    #[serde(default, deserialize_with = "relative_paths")]
    path: Option<Patterns>,
    remote: Option<Patterns>,
    cell: Option<Patterns>,
}

/// What a failure does to the plan.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Failure {
    #[default]
    Deny,
    Ask,
}

/// Folders of the worktree, as patterns and as they were written.
#[derive(Clone, Default)]
struct Lend(Option<Patterns>, Vec<String>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Passed,
    Failed,
    TimedOut,
}

/// What one check made of one tree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckResult {
    pub name: String,
    /// Of all in the check that can change its result.
    pub definition: Digest,
    pub tree: String,
    pub status: Status,
    pub exit: u8,
    /// Seconds since the epoch.
    pub ended: i64,
    pub seconds: u64,
    /// The worktree's folders that it could read.
    pub lent: Vec<Bytes>,
    /// Both streams. It says so where its middle was left out.
    pub output: Bytes,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Hooks {
    run: Option<List<Hook>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Hook {
    PreCommit,
    CommitMsg,
}

fn filled<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let text = String::deserialize(deserializer)?;
    if text.trim().is_empty() || text.contains('\0') {
        return Err(de::Error::custom("a check's name and command must be text, and not empty"));
    }
    Ok(text)
}

fn variables<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, String>, D::Error> {
    let all = BTreeMap::<String, String>::deserialize(deserializer)?;
    match all.iter().find(|(name, value)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')) {
        Some((name, _)) => Err(de::Error::custom(format!("'{name}' cannot be set as a variable"))),
        None => Ok(all),
    }
}

/// A check for an effect that has no tree would never run, in silence.
fn kinds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<Kind>>, D::Error> {
    let kinds = List::<Kind>::deserialize(deserializer)?.0;
    if kinds.is_empty() || !kinds.iter().all(|kind| KINDS.contains(kind)) {
        let all = KINDS.map(|kind| kind.to_string()).join(", ");
        return Err(de::Error::custom(format!("a check's kind is one or more of: {all}")));
    }
    Ok(Some(kinds))
}

impl<'de> Deserialize<'de> for Lend {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = List::<String>::deserialize(deserializer)?.0;
        let trimmed: Vec<String> =
            written.iter().map(|path| path.trim_start_matches("./").trim_end_matches('/').to_owned()).collect();
        let leaves = |path: &&String| path.split('/').any(|name| matches!(name, "" | "." | ".." | ".git" | "~"));
        if let Some(path) = trimmed.iter().find(leaves) {
            return Err(de::Error::custom(format!(
                "'{path}' is not a folder of the worktree; for one outside it, use `read`"
            )));
        }
        Ok(Self(Some(Patterns::new(trimmed).map_err(de::Error::custom)?), written))
    }
}

impl Check {
    /// `cells` are the caller and those that it was started for.
    pub fn applies(&self, cells: &[BString], effect: &Effect) -> bool {
        self.kind.as_deref().unwrap_or(&KINDS[..3]).contains(&effect.kind)
            && names(&self.reference, effect.reference.as_ref())
            && names(&self.remote, effect.remote.as_ref())
            && cells.iter().any(|cell| names(&self.cell, Some(cell)))
            && (self.path.is_none() || effect.paths.iter().any(|path| names(&self.path, Some(path))))
    }

    pub fn seconds(&self) -> u32 {
        self.seconds.map_or(SECONDS, u32::from)
    }

    /// The folders that it borrows from the worktree, if any.
    pub fn lend(&self) -> Option<&Patterns> {
        self.lend.0.as_ref()
    }

    pub fn definition(&self) -> Digest {
        let parts = serde_json::json!([self.name, self.command, self.seconds(), self.lend.1, self.read, self.env]);
        let mut hasher = Hasher::new("ztac-git check 1");
        hasher.field(parts.to_string());
        hasher.finish()
    }

    /// What `result` means for a plan, unless it passed.
    pub fn verdict(&self, result: &CheckResult) -> Option<Verdict> {
        (result.status != Status::Passed).then(|| Verdict {
            decision: if self.failure == Failure::Ask { Decision::Ask } else { Decision::Deny },
            rule: format!("check:{}", self.name),
            reason: result.to_string(),
        })
    }
}

/// One line, safe for a terminal.
impl fmt::Display for CheckResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let how = match self.status {
            Status::Passed => "passed".into(),
            Status::Failed => format!("FAILED with exit status {}", self.exit),
            Status::TimedOut => "FAILED by running out of time".into(),
        };
        write!(
            f,
            "the check '{}' {how} on tree {} ({} s)",
            text::line(&self.name),
            text::line(&self.tree),
            self.seconds
        )
    }
}

impl Hooks {
    /// The hooks that a cell's client runs.
    pub fn enabled(&self) -> Vec<Hook> {
        self.run.clone().map(|list| list.0).unwrap_or_default()
    }
}

impl Hook {
    pub fn name(self) -> &'static str {
        match self {
            Self::PreCommit => "pre-commit",
            Self::CommitMsg => "commit-msg",
        }
    }
}
