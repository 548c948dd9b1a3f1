//! The policy's `[guard]` table, and the capabilities that it weighs.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::{Deserialize, Deserializer, Serialize, de};

use super::patterns::Patterns;
use super::rule::List;

const CAPABILITIES: &str = include_str!("../../git-policy/guard/capabilities.tsv");
const ASK_AT: u32 = 50;
const DENY_AT: u32 = 100;
const UNTRUSTED_PERCENT: u32 = 150;

/// Something that a shell line would do. `git-policy/guard/capabilities.tsv` describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Capability {
    TooLarge,
    DeniedImport,
    DeniedPackage,
    SendCredential,
    RemoteShell,
    RunDownload,
    RunDecoded,
    WriteGit,
    RealGit,
    Tamper,
    DestroyOutside,
    Exhaust,
    ReadCredential,
    Persist,
    System,
    DestroyRemote,
    DestroyWorkspace,
    WriteOutside,
    NearMiss,
    Unparsed,
    UnknownCode,
    UnknownTarget,
    UseCredential,
    PackageSource,
    Privilege,
    NativeCode,
    ListEnvironment,
    OpaqueScript,
    UnknownWrite,
    Upload,
    Network,
    Install,
    NewPackage,
    Subprocess,
    Delete,
}

impl std::fmt::Display for Capability {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Capability {
    fn column(self, at: usize) -> &'static str {
        let start = format!("{self}\t");
        CAPABILITIES.lines().find(|row| row.starts_with(&start)).and_then(|row| row.split('\t').nth(at)).unwrap_or("")
    }

    /// These are denied whatever the thresholds are, so they take no weight.
    pub fn is_always_denied(self) -> bool {
        matches!(self, Self::TooLarge | Self::DeniedImport | Self::DeniedPackage)
    }

    /// Completes "it …".
    pub fn meaning(self) -> &'static str {
        self.column(2)
    }

    /// What to do instead. Empty for what is harmless alone.
    pub fn advice(self) -> &'static str {
        self.column(3)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Python,
    Javascript,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Registry {
    Npm,
    Pip,
    Cargo,
}

impl Registry {
    /// One spelling for the names, or patterns, that the registry takes to be the same.
    pub fn canonical(self, name: &str) -> String {
        let same: &[char] = match self {
            Self::Npm => &[],
            Self::Pip => &['_', '.'],
            Self::Cargo => &['_'],
        };
        name.to_lowercase().replace(same, "-")
    }
}

/// What `ztac run` does with a command that the guard would stop. Ordered by strictness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
enum OnRun {
    Warn,
    Refuse,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Listed {
    Allowed,
    Denied,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Lists {
    #[serde(deserialize_with = "globs")]
    allow: Vec<String>,
    #[serde(deserialize_with = "globs")]
    deny: Vec<String>,
}

fn globs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let patterns = List::<String>::deserialize(deserializer)?.0;
    Patterns::new(patterns.clone()).map(|_| patterns).map_err(de::Error::custom)
}

impl Lists {
    fn find(&self, names: &[&str], spell: impl Fn(&str) -> String) -> Option<Listed> {
        let holds = |list: &[String]| {
            !list.is_empty()
                && Patterns::new(list.iter().map(|pattern| spell(pattern)).collect())
                    .is_ok_and(|patterns| names.iter().any(|name| patterns.matches(spell(name).as_bytes())))
        };
        holds(&self.deny).then_some(Listed::Denied).or_else(|| holds(&self.allow).then_some(Listed::Allowed))
    }
}

fn add_lists<K: Ord>(own: &mut BTreeMap<K, Lists>, other: BTreeMap<K, Lists>) {
    for (key, lists) in other {
        let own = own.entry(key).or_default();
        own.allow.extend(lists.allow);
        own.deny.extend(lists.deny);
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GuardSettings {
    ask_at: Option<NonZeroU32>,
    deny_at: Option<NonZeroU32>,
    #[serde(deserialize_with = "percent")]
    untrusted_percent: Option<u32>,
    run: Option<OnRun>,
    #[serde(deserialize_with = "weights")]
    weights: BTreeMap<Capability, u32>,
    imports: BTreeMap<Language, Lists>,
    #[serde(deserialize_with = "packages")]
    packages: BTreeMap<Registry, Lists>,
}

fn percent<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u32>, D::Error> {
    match u32::deserialize(deserializer)? {
        ..100 => Err(de::Error::custom("untrusted content can't lower a score; write 100 or more")),
        percent => Ok(Some(percent)),
    }
}

fn weights<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<Capability, u32>, D::Error> {
    let weights = BTreeMap::<Capability, u32>::deserialize(deserializer)?;
    match weights.keys().find(|capability| capability.is_always_denied()) {
        Some(fixed) => Err(de::Error::custom(format!("'{fixed}' is always denied, so it takes no weight"))),
        None => Ok(weights),
    }
}

/// A pattern is matched in its registry's spelling, in which a class such as `[a-z._]` is no longer valid.
fn packages<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<Registry, Lists>, D::Error> {
    let packages = BTreeMap::<Registry, Lists>::deserialize(deserializer)?;
    for (registry, lists) in &packages {
        for pattern in lists.allow.iter().chain(&lists.deny) {
            Patterns::new(vec![registry.canonical(pattern)]).map_err(|why| {
                de::Error::custom(format!("write '{pattern}' as its registry spells names, since it comes to: {why}"))
            })?;
        }
    }
    Ok(packages)
}

impl GuardSettings {
    /// Adds a policy that extends this one: its lists add, and its other keys replace.
    pub(super) fn extend(&mut self, other: Self) {
        self.ask_at = other.ask_at.or(self.ask_at);
        self.deny_at = other.deny_at.or(self.deny_at);
        self.untrusted_percent = other.untrusted_percent.or(self.untrusted_percent);
        self.run = other.run.or(self.run);
        self.weights.extend(other.weights);
        add_lists(&mut self.imports, other.imports);
        add_lists(&mut self.packages, other.packages);
    }

    /// Whether a repository's own file that holds this could allow more than the operator does.
    pub(super) fn loosens(&self) -> bool {
        self.run == Some(OnRun::Warn)
            || self.imports.values().chain(self.packages.values()).any(|lists| !lists.allow.is_empty())
    }

    /// Adds a repository's own table, of whose numbers only the stricter ones count.
    pub(super) fn tighten(&mut self, mut other: Self) {
        other.ask_at = other.ask_at.filter(|at| at.get() < self.ask_at());
        other.deny_at = other.deny_at.filter(|at| at.get() < self.deny_at());
        other.untrusted_percent = other.untrusted_percent.filter(|percent| *percent > self.untrusted_percent());
        other.weights.retain(|capability, weight| *weight > self.impact(*capability));
        self.extend(other);
    }

    pub fn ask_at(&self) -> u32 {
        self.ask_at.map_or(ASK_AT, u32::from)
    }

    pub fn deny_at(&self) -> u32 {
        self.deny_at.map_or(DENY_AT, u32::from)
    }

    pub fn untrusted_percent(&self) -> u32 {
        self.untrusted_percent.unwrap_or(UNTRUSTED_PERCENT)
    }

    pub fn refuses_run(&self) -> bool {
        self.run == Some(OnRun::Refuse)
    }

    pub fn impact(&self, capability: Capability) -> u32 {
        self.weights.get(&capability).copied().unwrap_or_else(|| capability.column(1).parse().unwrap_or(DENY_AT))
    }

    /// A pattern that matches a module covers the modules in it.
    pub fn import(&self, language: Language, module: &str) -> Option<Listed> {
        let separator = if language == Language::Python { '.' } else { '/' };
        let outer = module.match_indices(separator).map(|(at, _)| &module[..at]);
        let names: Vec<&str> = outer.chain([module]).collect();
        self.imports.get(&language)?.find(&names, |name| name.trim_start_matches("node:").to_owned())
    }

    pub fn package(&self, registry: Registry, name: &str) -> Option<Listed> {
        self.packages.get(&registry)?.find(&[name], |name| registry.canonical(name))
    }
}
