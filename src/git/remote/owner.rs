//! The settings that say how to reach a remote: `http.*`, `core.sshCommand` and their variables.
//!
//! They decide who sees the operator's credentials. So they come only from the broker's own environment and
//! from the owner's system and global config, never from a repository or a command line.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::PathBuf;

use bstr::{BStr, BString, ByteSlice};

use super::{Address, http, ssh};
use crate::base::Result;
use crate::git::config::{Config, Entry, Scope};
use crate::git::invocation::without_credentials;
use crate::git::repo::Location;
use crate::git::{Invocation, Repo};

/// The variables that say where the owner's config is.
const CONFIG_VARIABLES: [&str; 5] =
    ["HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"];

pub struct Owner<'a> {
    variables: BTreeMap<String, String>,
    /// The repository that `includeIf` conditions are about.
    location: Option<&'a Location>,
    config: OnceCell<Result<Config>>,
}

fn is_owners(entry: &Entry) -> bool {
    matches!(entry.scope, Scope::System | Scope::Global)
}

impl<'a> Owner<'a> {
    pub fn new(variables: BTreeMap<String, String>, location: Option<&'a Location>) -> Self {
        Self { variables, location, config: OnceCell::new() }
    }

    /// `None` if it is unset or empty.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn config(&self) -> Result<&Config> {
        let load = || {
            let env = self.variables.iter().filter(|(name, _)| CONFIG_VARIABLES.contains(&name.as_str()));
            let env = env.map(|(name, value)| (name.clone(), value.as_bytes().into())).collect();
            Config::load(&Invocation { cwd: b"/"[..].into(), env, ..Invocation::default() }, self.location)
        };
        self.config.get_or_init(load).as_ref().map_err(Clone::clone)
    }

    pub fn setting(&self, key: &str) -> Result<Option<&BStr>> {
        Ok(self.config()?.all(key).rfind(|entry| is_owners(entry)).map(Entry::text))
    }

    /// The entries of `section` that apply to `url`. The closest fit comes last.
    pub fn settings_for(&self, section: &str, url: &str) -> Result<Vec<&Entry>> {
        let mut entries = self.config()?.all_for_url(section.as_bytes(), url.as_bytes())?;
        entries.retain(|entry| is_owners(entry));
        Ok(entries)
    }

    pub fn path(&self, entry: &Entry) -> Result<PathBuf> {
        Ok(self.config()?.expand(entry.text()))
    }
}

/// A line for each setting that Git would use to reach `url`, and that the broker won't.
pub fn unheeded_settings(repo: &Repo, url: &[u8]) -> Vec<BString> {
    let not_owners = |entry: &Entry| {
        cat!(without_credentials(&entry.key), " was not used: only your global and system config may set it")
    };
    let mut lines = Vec::new();
    match Address::parse(url) {
        Ok(Address::Http(_)) => {
            for entry in repo.config.all_for_url(b"http", url).unwrap_or_default() {
                match http::Support::of(entry.parts().2) {
                    http::Support::NoBearing => {}
                    _ if !is_owners(entry) => lines.push(not_owners(entry)),
                    http::Support::Lacking => {
                        lines.push(cat!(without_credentials(&entry.key), " is not supported, and was not used"));
                    }
                    http::Support::Obeyed | http::Support::Refused => {}
                }
            }
        }
        Ok(Address::Ssh(_)) => {
            let entry = repo.config.entries.iter().rfind(|entry| entry.key == "core.sshcommand");
            if let Some(entry) = entry.filter(|entry| !is_owners(entry)) {
                lines.push(not_owners(entry));
            }
            let command = repo.call.filled("GIT_SSH_COMMAND").or(entry.map(Entry::text));
            let command = command.or(repo.call.filled("GIT_SSH"));
            if command.is_some_and(|command| ssh::CommandLine::parse(&command.to_str_lossy()).is_none()) {
                lines.push("the SSH command was not used: it is more than a plain call of `ssh`".into());
            }
        }
        _ => {}
    }
    lines
}
