//! Git's rules for well-formed objects, and how much each broken one counts.

mod faults;

use std::collections::HashSet;

use bstr::ByteSlice;

use super::{ObjectId, Repo};
use crate::base::Result;
use faults::Fault;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Severity {
    Ignore,
    /// A warning even when checking is strict.
    Info,
    Warn,
    Error,
}

const INFO: &str = "badFilemode badTagName missingTaggerEntry gitmodulesParse gitignoreSymlink gitattributesSymlink \
    mailmapSymlink";
const WARN: &str = "emptyName fullPathname hasDot hasDotdot hasDotgit nullSha1 zeroPaddedFilemode nulInCommit \
    largePathname";

pub struct Examiner<'a> {
    repo: &'a Repo,
    /// What the settings begin with: `fsck`, `fetch.fsck` or `receive.fsck`.
    section: String,
    strict: bool,
    skipped: HashSet<ObjectId>,
}

/// A line for standard error.
pub struct Finding {
    pub is_error: bool,
    pub text: String,
}

impl<'a> Examiner<'a> {
    pub fn new(repo: &'a Repo, section: String, strict: bool) -> Result<Self> {
        let mut skipped = HashSet::new();
        for entry in repo.config.all(format!("{section}.skipList")) {
            let path = repo.location.top().join(repo.config.expand(entry.text()));
            let list = repo.call.read_file(&path)?;
            let list = list.ok_or_else(|| fatal!("could not open object name list: {}", entry.text()))?;
            let names = list.lines().filter_map(|line| line.split_str("#").next()).map(<[u8]>::trim_ascii);
            for name in names.filter(|name| !name.is_empty()) {
                skipped.insert(
                    ObjectId::from_hex(name).map_err(|_| fatal!("{} holds a line that is no id", entry.text()))?,
                );
            }
        }
        Ok(Self { repo, section, strict, skipped })
    }

    fn severity(&self, name: &str) -> Result<Severity> {
        let is_in = |list: &str| list.split_ascii_whitespace().any(|listed| listed == name);
        match self.repo.config.string(format!("{}.{name}", self.section)).map(|value| value.as_bytes()) {
            Some(b"ignore") => Ok(Severity::Ignore),
            Some(b"warn") => Ok(Severity::Warn),
            Some(b"error") => Ok(Severity::Error),
            Some(other) => Err(fatal!("Unknown fsck message type: '{}'", other.as_bstr())),
            None if is_in(INFO) => Ok(Severity::Info),
            None if is_in(WARN) && !self.strict => Ok(Severity::Warn),
            None => Ok(Severity::Error),
        }
    }

    pub fn examine(&self, id: ObjectId) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for Fault { kind, object, name, text } in faults::find(&self.repo.objects, id, self.strict)? {
            let severity = self.severity(name)?;
            if severity != Severity::Ignore && !self.skipped.contains(&object) {
                let is_error = severity == Severity::Error;
                let label = if is_error { "error" } else { "warning" };
                findings.push(Finding { is_error, text: format!("{label} in {kind} {object}: {name}: {text}\n") });
            }
        }
        Ok(findings)
    }
}

/// Checks the objects of a pack, if `transfer.fsckObjects` or the like asks. `side` is `fetch` or `receive`.
pub fn examine_incoming(repo: &Repo, side: &str, ids: &[ObjectId], warnings: &mut Vec<u8>) -> Result {
    let config = &repo.config;
    if config.bool(format!("{side}.fsckObjects"))?.or(config.bool("transfer.fsckObjects")?) != Some(true) {
        return Ok(());
    }
    let examiner = Examiner::new(repo, format!("{side}.fsck"), true)?;
    for id in ids {
        for finding in examiner.examine(*id)? {
            if finding.is_error {
                return Err(fatal!("fsck error in packed object\n{}", finding.text.trim_end())
                    .hint(format!("{side}.fsck.NAME=ignore lets that kind of fault pass")));
            }
            warnings.extend(finding.text.bytes());
        }
    }
    Ok(())
}
