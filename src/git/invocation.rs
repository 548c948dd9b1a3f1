//! One call of `git`, with its global options and environment.
//!
//! Nothing else under `git/` reads the process's environment, folder or clock, so that a broker
//! can plan for a caller in another process, and plan the same thing again later.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use bstr::{BStr, BString, ByteSlice};
use serde::{Deserialize, Serialize};

use super::external::ExternalDrivers;
use super::fence::Fence;
use super::keys;
use crate::base::bytes::as_path;
use crate::base::{Bytes, Context, Result};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Invocation {
    /// Absolute, with `-C` applied.
    pub cwd: Bytes,
    pub env: BTreeMap<String, Bytes>,
    /// From `-c` and its equivalents in the environment. A bare key has no value.
    pub settings: Vec<(Bytes, Option<Bytes>)>,
    /// The verb and its arguments.
    pub words: Vec<Bytes>,
    /// Seconds since the epoch.
    pub now: i64,
    /// Whether standard output is a terminal.
    pub terminal: bool,
    /// It stands for a call of the file tool, in a journal. Release 0.1.0 stored each tool's calls like this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tool: bool,
    /// A cell's broker adds it. A submission has no such field.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fence: Option<Box<Fence>>,
    /// The folder for memos of what has been read. Without one, everything is read each time.
    #[serde(skip)]
    pub cache: Option<PathBuf>,
    /// The broker has listed all refs just before planning, and this spares listing them again.
    #[serde(skip)]
    pub listed_refs: Option<ListedRefs>,
    #[serde(skip)]
    pub drivers: ExternalDrivers,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedRefs {
    /// The shared Git folder that they are in.
    pub git_folder: Bytes,
    /// Each one's text, by its name.
    pub refs: Arc<BTreeMap<Bytes, Bytes>>,
}

impl ListedRefs {
    /// Those in `folder`, such as `refs/heads/`.
    pub fn below<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = (&'a Bytes, &'a Bytes)> {
        self.refs.range(Bytes::from(folder)..).take_while(|(name, _)| name.starts_with(folder.as_bytes()))
    }
}

impl Invocation {
    /// Whether its words begin with these.
    pub fn is(&self, verb: &[&str]) -> bool {
        self.words.len() >= verb.len() && verb.iter().zip(&self.words).all(|(name, word)| word.0 == *name)
    }

    /// Whether it may be planned in a submodule of the repository that it is given in.
    pub fn enters_submodules(&self) -> bool {
        ["add", "sync", "update", "ztac-branch", "ztac-fetch"].iter().any(|verb| self.is(&["submodule", verb]))
    }

    /// Whether it asks a remote for its refs only to print them.
    pub fn only_lists_refs(&self) -> bool {
        self.is(&["ls-remote"]) || self.is(&["remote", "show"])
    }

    pub fn var(&self, name: &str) -> Option<&BStr> {
        self.env.get(name).map(|value| value.as_bstr())
    }

    /// A variable that is set and not empty.
    pub fn filled(&self, name: &str) -> Option<&BStr> {
        self.var(name).filter(|value| !value.is_empty())
    }

    pub fn var_flag(&self, name: &str) -> Result<Option<bool>> {
        self.var(name).map(|value| keys::parse_bool(name, Some(value))).transpose()
    }

    /// A path as the caller means it.
    pub fn path(&self, path: &[u8]) -> PathBuf {
        let whole = self.cwd.path().join(as_path(path));
        match self.fence.as_ref().and_then(|fence| fence.cell.as_ref()) {
            Some(cell) => cell.on_host(&Bytes::of_path(&whole)).path().to_owned(),
            None => whole,
        }
    }

    /// For a read: a file named on the command line, or for `-`, standard input. A planner has its own.
    pub fn input(&self, name: &[u8]) -> Result<Vec<u8>> {
        if self.fence.is_some() {
            return Err(fatal!("a broker cannot read '{}' for a cell", name.as_bstr()));
        }
        if name != b"-" {
            return std::fs::read(self.path(name)).context(|| format!("could not read '{}'", name.as_bstr()));
        }
        let mut input = Vec::new();
        std::io::Read::read_to_end(&mut std::io::stdin(), &mut input).context(|| "could not read standard input")?;
        Ok(input)
    }

    pub fn time_zone(&self) -> jiff::tz::TimeZone {
        use jiff::tz::TimeZone;
        match self.var("TZ").map(|name| name.to_str_lossy()) {
            None => TimeZone::system(),
            Some(name) if matches!(name.as_ref(), "" | "UTC") => TimeZone::UTC,
            Some(name) => {
                TimeZone::get(name.trim_start_matches(':')).or_else(|_| TimeZone::posix(&name)).unwrap_or(TimeZone::UTC)
            }
        }
    }

    /// The command for people and logs, without the credentials that it may hold.
    pub fn command(&self) -> Vec<Bytes> {
        let mut command = vec![Bytes::from(if self.tool { "ztac" } else { "git" })];
        for (key, value) in &self.settings {
            let value = value.as_ref().map(|value| if keys::is_secret(key) { "=***".into() } else { cat!("=", value) });
            command.extend(["-c".into(), without_credentials(&cat!(key, value.unwrap_or_default())).into()]);
        }
        let configuring = self.words.first().is_some_and(|verb| verb.0 == "config");
        let mut after_secret_key = false;
        for word in &self.words {
            command.push(if after_secret_key { "***".into() } else { without_credentials(word).into() });
            after_secret_key |= configuring && keys::is_secret(word);
        }
        command
    }
}

/// Hides the user and password of each HTTP URL in `text`.
pub fn without_credentials(text: &[u8]) -> BString {
    let mut parts = text.split_str("://");
    let mut clean = BString::from(parts.next().unwrap_or_default());
    for part in parts {
        let authority = &part[..part.find_byteset(b"/ \n").unwrap_or(part.len())];
        clean = match authority.rfind_byte(b'@') {
            Some(at) if !clean.ends_with(b"ssh") => cat!(clean, "://***", &part[at..]),
            _ => cat!(clean, "://", part),
        };
    }
    clean
}
