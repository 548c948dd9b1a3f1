//! A policy's `[cell]` table: what a cell may reach beyond the usual, and how much it may use.

use std::num::{NonZeroU16, NonZeroU32};

use serde::{Deserialize, Deserializer, Serialize, de};

use super::exec::{Backend, backend_for_programs};
use super::patterns::Patterns;
use super::ports::Published;
use super::rule::{List, relative_paths};
use crate::base::Error;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CellSettings {
    /// Absolute, or starting with `~/`.
    #[serde(deserialize_with = "whole_paths")]
    pub read: Vec<String>,
    #[serde(deserialize_with = "whole_paths")]
    pub write: Vec<String>,
    /// Names of variables.
    #[serde(deserialize_with = "names")]
    env: Vec<Patterns>,
    /// Untracked paths of the worktree.
    #[serde(deserialize_with = "worktree_paths")]
    hide: Vec<Patterns>,
    #[serde(deserialize_with = "worktree_paths")]
    reveal: Vec<Patterns>,
    /// On macOS, where a cell has no loopback of its own, the ports of the host's that it may use.
    pub ports: Vec<NonZeroU16>,
    /// The cell's ports that the host's loopback leads to, and the host's that the cell's leads to.
    pub publish: Vec<Published>,
    pub forward: Vec<NonZeroU16>,
    /// Whether an agent's keys stay outside its cell.
    hold_keys: Option<bool>,
    /// A cell may start only what each of these lists has: the operator's, a ceiling's and a repository's.
    #[serde(deserialize_with = "one_list")]
    pub programs: Vec<Vec<String>>,
    #[serde(deserialize_with = "backend_for_programs")]
    backend: Option<Backend>,
    /// Whether a cell needs the eBPF layer.
    ebpf: Option<bool>,
    processes: Option<NonZeroU32>,
    memory_mb: Option<NonZeroU32>,
    open_files: Option<NonZeroU32>,
    seconds: Option<NonZeroU32>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Limits {
    /// Threads count too, where the kernel counts them.
    pub processes: u32,
    pub memory_bytes: Option<u64>,
    pub open_files: u32,
    pub seconds: Option<u32>,
}

const PROCESSES: u32 = 4096;
const OPEN_FILES: u32 = 65_536;

pub(super) fn whole_paths<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let paths = List::<String>::deserialize(deserializer)?.0;
    match paths.iter().find(|path| !path.starts_with('/') && !path.starts_with("~/")) {
        Some(path) => Err(de::Error::custom(format!("'{path}' must start with '/' or '~/'"))),
        None => Ok(paths),
    }
}

fn names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Patterns>, D::Error> {
    Ok(vec![Patterns::deserialize(deserializer)?])
}

fn one_list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Vec<String>>, D::Error> {
    Ok(vec![List::deserialize(deserializer)?.0])
}

pub(super) fn worktree_paths<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Patterns>, D::Error> {
    relative_paths(deserializer).map(Vec::from_iter)
}

pub(super) fn any_matches(lists: &[Patterns], name: &[u8]) -> bool {
    lists.iter().any(|list| list.matches(name))
}

impl CellSettings {
    /// Adds a policy that extends this one: its lists add, and its limits replace.
    pub(super) fn extend(&mut self, other: Self) {
        self.read.extend(other.read);
        self.write.extend(other.write);
        self.env.extend(other.env);
        self.hide.extend(other.hide);
        self.reveal.extend(other.reveal);
        self.ports.extend(other.ports);
        self.publish.extend(other.publish);
        self.forward.extend(other.forward);
        self.hold_keys = other.hold_keys.or(self.hold_keys);
        if !other.programs.is_empty() {
            self.programs = vec![[self.programs.concat(), other.programs.concat()].concat()];
        }
        self.backend = other.backend.or(self.backend);
        self.ebpf = other.ebpf.or(self.ebpf);
        self.processes = other.processes.or(self.processes);
        self.memory_mb = other.memory_mb.or(self.memory_mb);
        self.open_files = other.open_files.or(self.open_files);
        self.seconds = other.seconds.or(self.seconds);
    }

    /// These limits and hidden paths, with no grants but the given ones.
    pub(super) fn with_other_grants(&self, read: Vec<String>, write: Vec<String>, env: Option<Patterns>) -> Self {
        Self {
            read,
            write,
            env: Vec::from_iter(env),
            hide: self.hide.clone(),
            programs: self.programs.clone(),
            backend: self.backend,
            ebpf: self.ebpf,
            processes: self.processes,
            memory_mb: self.memory_mb,
            open_files: self.open_files,
            seconds: self.seconds,
            ..Self::default()
        }
    }

    pub(super) fn grants_anything(&self) -> bool {
        let ports = self.ports.len() + self.publish.len() + self.forward.len();
        self.read.len() + self.write.len() + self.env.len() + self.reveal.len() + ports > 0
            || self.hold_keys == Some(false)
            || self.ebpf == Some(false)
            || self.backend == Some(Backend::Native)
    }

    /// Names a key that is set, and does nothing on this system.
    pub fn without_effect(&self) -> Option<&'static str> {
        (cfg!(target_os = "linux") && !self.ports.is_empty()).then_some(
            "`ports` in the policy's [cell] table has no effect on Linux, where a cell has a loopback of its own; \
             `forward` reaches the host's",
        )
    }

    /// Adds a repository's own table, of whose limits only the lower ones count.
    pub(super) fn tighten(&mut self, other: Self) {
        let lower = |own: Option<NonZeroU32>, new: Option<NonZeroU32>| own.into_iter().chain(new).min();
        self.hide.extend(other.hide);
        self.hold_keys = self.hold_keys.max(other.hold_keys);
        self.programs.extend(other.programs);
        self.backend = other.backend.filter(|backend| *backend == Backend::Gvisor).or(self.backend);
        self.ebpf = self.ebpf.max(other.ebpf);
        self.processes = lower(self.processes.or(NonZeroU32::new(PROCESSES)), other.processes);
        self.memory_mb = lower(self.memory_mb, other.memory_mb);
        self.open_files = lower(self.open_files.or(NonZeroU32::new(OPEN_FILES)), other.open_files);
        self.seconds = lower(self.seconds, other.seconds);
    }

    pub fn holds_keys(&self) -> bool {
        self.hold_keys == Some(true)
    }

    pub fn needs_ebpf(&self) -> bool {
        self.ebpf == Some(true)
    }

    /// The back end to use, where a command line has asked for `wanted`.
    pub fn backend(&self, wanted: Option<Backend>) -> Result<Backend, Error> {
        if (self.backend, wanted) == (Some(Backend::Gvisor), Some(Backend::Native)) {
            return Err(Error::denied("the policy requires the back end gvisor")
                .hint("leave --backend out, or change `backend` in the policy's [cell] table"));
        }
        Ok(wanted.or(self.backend).unwrap_or_default())
    }

    pub fn passes_variable(&self, name: &[u8]) -> bool {
        any_matches(&self.env, name)
    }

    /// `usually` says whether the path is hidden when the policy doesn't mention it.
    pub fn hides(&self, path: &[u8], usually: bool) -> bool {
        any_matches(&self.hide, path) || (usually && !any_matches(&self.reveal, path))
    }

    pub fn limits(&self) -> Limits {
        Limits {
            processes: self.processes.map_or(PROCESSES, u32::from),
            memory_bytes: self.memory_mb.map(|megabytes| u64::from(megabytes.get()) << 20),
            open_files: self.open_files.map_or(OPEN_FILES, u32::from),
            seconds: self.seconds.map(u32::from),
        }
    }
}
