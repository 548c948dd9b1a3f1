//! One rule, and how it matches an effect.

use std::collections::BTreeMap;

use bstr::BString;
use serde::de::{self, IntoDeserializer};
use serde::{Deserialize, Deserializer};

use super::patterns::Patterns;
use super::{Decision, Effect, Endpoint, HostPattern, Http, Kind, McpUse};
use crate::base::Result;

/// Every condition that is given must hold. A list holds if any of its items does.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    #[serde(default)]
    pub name: String,
    pub decision: Decision,
    pub reason: Option<String>,
    /// How many people must approve.
    pub approvers: Option<std::num::NonZeroU8>,
    kind: Option<List<Kind>>,
    #[serde(rename = "ref", default, deserialize_with = "full_refs")]
    reference: Option<Patterns>,
    #[serde(default, deserialize_with = "relative_paths")]
    path: Option<Patterns>,
    remote: Option<Patterns>,
    host: Option<List<HostPattern>>,
    #[serde(default, deserialize_with = "methods")]
    method: Option<Vec<String>>,
    #[serde(default, deserialize_with = "url_paths")]
    url_path: Option<Patterns>,
    outside: Option<bool>,
    cell: Option<Patterns>,
    #[serde(default, deserialize_with = "config_keys")]
    key: Option<Patterns>,
    protected: Option<bool>,
    rewrites: Option<bool>,
    discards: Option<bool>,
    program: Option<bool>,
    pub secret: Option<bool>,
    pub undoable: Option<bool>,
    pub protected_path: Option<bool>,
    pub other_cell: Option<bool>,
    larger_than: Option<u64>,
    pub server: Option<Patterns>,
    tool: Option<Patterns>,
    argument: Option<BTreeMap<String, Patterns>>,
    declassifies: Option<bool>,
}

impl Rule {
    /// Asks before the gateway rewrites or removes `path`.
    pub fn guarding(path: &str) -> Result<Self> {
        let rule = serde_json::json!({
            "name": "repository-policy", "decision": "ask", "kind": ["worktree", "file-write"], "path": path,
            "reason": "it changes the repository's policy",
        });
        Ok(serde_json::from_value(rule)?)
    }

    /// A rule that names no kind is about changes, unless it names a host or an MCP call, or denies a path.
    fn is_about(&self, effect: &Effect) -> bool {
        match (&self.kind, effect.kind) {
            _ if self.names_mcp() && effect.mcp.is_none() => false,
            _ if self.declassifies.is_some() && effect.mcp.is_none() && !effect.declassifies => false,
            (Some(kinds), kind) => kinds.0.contains(&kind),
            (None, Kind::McpPin) => false,
            (None, _) if self.names_mcp() || self.declassifies.is_some() => true,
            (None, Kind::McpCall) => effect.secret || effect.mcp.as_ref().is_some_and(|usage| usage.changes),
            (None, Kind::Network | Kind::ForgeRead) => self.host.is_some(),
            (None, Kind::ForgeOther) => self.decision == Decision::Deny,
            (None, Kind::FileRead) => self.path.is_some() && self.decision == Decision::Deny,
            (None, _) => true,
        }
    }

    /// The conditions that can be tested before there is a plan: the kind, the remote and the cell.
    pub fn may_match(&self, cell: &str, effect: &Effect) -> bool {
        self.is_about(effect)
            && names(&self.remote, effect.remote.as_ref())
            && self.cell.as_ref().is_none_or(|cells| cells.matches(cell.as_bytes()))
    }

    /// Whether it has no other condition than those.
    pub fn needs_no_plan(&self) -> bool {
        let flags = [
            self.outside,
            self.protected,
            self.rewrites,
            self.discards,
            self.program,
            self.secret,
            self.undoable,
            self.protected_path,
            self.other_cell,
        ];
        [&self.reference, &self.path, &self.key].iter().all(|patterns| patterns.is_none())
            && flags.iter().all(Option::is_none)
            && self.host.is_none()
            && !self.reads_requests()
            && self.larger_than.is_none()
    }

    pub fn names_kind_or_remote(&self) -> bool {
        self.kind.is_some() || self.remote.is_some()
    }

    /// Every condition but the path.
    pub fn matches(&self, cell: &str, effect: &Effect, protected: bool, undoable: bool) -> bool {
        let is = |wanted: Option<bool>, actual| wanted.is_none_or(|wanted| wanted == actual);
        let is_host = |pattern: &HostPattern| effect.host.as_ref().is_some_and(|host| pattern.matches(host));
        self.may_match(cell, effect)
            && self.host.as_ref().is_none_or(|hosts| hosts.0.iter().any(is_host))
            && self.matches_request(effect.http.as_ref())
            && effect.mcp.as_ref().is_none_or(|usage| self.matches_mcp(usage))
            && is(self.outside, effect.outside)
            && is(self.protected, protected)
            && is(self.rewrites, effect.rewrites)
            && is(self.discards, effect.discards)
            && is(self.program, effect.program)
            && is(self.secret, effect.secret)
            && is(self.undoable, undoable)
            && is(self.protected_path, effect.protected_path)
            && is(self.other_cell, effect.other_cell)
            && is(self.declassifies, effect.declassifies)
            && self.larger_than.is_none_or(|limit| effect.size > limit)
            && names(&self.reference, effect.reference.as_ref())
            && names(&self.key, effect.key.as_ref())
    }

    fn names_mcp(&self) -> bool {
        self.server.is_some() || self.tool.is_some() || self.argument.is_some()
    }

    /// A rule allows a list only if each item matches, and stops it if any does.
    fn matches_mcp(&self, usage: &McpUse) -> bool {
        let has_argument = |(name, wanted): (&String, &Patterns)| {
            let values = usage.values_of(name);
            let is_wanted = |value: &String| wanted.matches(value.as_bytes());
            values.iter().any(is_wanted) && (self.decision != Decision::Allow || values.iter().all(is_wanted))
        };
        names(&self.server, Some(&usage.server.as_str().into()))
            && names(&self.tool, usage.tool.as_deref().map(BString::from).as_ref())
            && self.argument.iter().flatten().all(has_argument)
    }

    fn reads_requests(&self) -> bool {
        self.method.is_some() || self.url_path.is_some()
    }

    pub fn reads_requests_to(&self, endpoint: &Endpoint) -> bool {
        self.reads_requests() && self.host.iter().flat_map(|hosts| &hosts.0).any(|host| host.matches(endpoint))
    }

    /// Such a rule would stop every tunnel, and with that all HTTPS through the proxy.
    pub fn lacks_host(&self) -> bool {
        let is_for_network = self.kind.as_ref().is_none_or(|kinds| kinds.0.contains(&Kind::Network));
        self.reads_requests() && self.host.is_none() && is_for_network
    }

    /// Where a request can be read in several ways, a rule allows it only if it matches each, and stops it if it matches any.
    fn matches_request(&self, http: Option<&Http>) -> bool {
        let allows = self.decision == Decision::Allow;
        let line = match http {
            _ if !self.reads_requests() => return true,
            None => return false,
            Some(Http::Tunnel) => return !allows,
            Some(Http::Request(line)) => line,
        };
        let holds = |readings: Vec<bool>| if allows { !readings.contains(&false) } else { readings.contains(&true) };
        let has_method = |wanted: &Vec<String>| holds(line.methods().map(|method| wanted.contains(method)).collect());
        let has_path = |wanted: &Patterns| holds(line.paths().map(|path| wanted.matches(path.as_bytes())).into());
        self.method.as_ref().is_none_or(has_method) && self.url_path.as_ref().is_none_or(has_path)
    }

    pub fn matches_path(&self, path: Option<&BString>) -> bool {
        names(&self.path, path)
    }
}

pub fn names(patterns: &Option<Patterns>, name: Option<&BString>) -> bool {
    patterns.as_ref().is_none_or(|patterns| name.is_some_and(|name| patterns.matches(name)))
}

impl<'de> Deserialize<'de> for Patterns {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(List::deserialize(deserializer)?.0).map_err(de::Error::custom)
    }
}

/// A short name such as `main` would match nothing, and the rule would be dead in silence.
pub fn full_refs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Patterns>, D::Error> {
    let patterns = List::<String>::deserialize(deserializer)?.0;
    let is_full = |pattern: &&String| ["refs/", "HEAD", "*"].iter().any(|start| pattern.starts_with(start));
    if let Some(short) = patterns.iter().find(|pattern| !is_full(pattern)) {
        return Err(de::Error::custom(format!("'{short}' is not a full ref name; write 'refs/heads/{short}'")));
    }
    Patterns::new(patterns).map(Some).map_err(de::Error::custom)
}

pub fn relative_paths<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Patterns>, D::Error> {
    Patterns::of_paths(list(deserializer)?, false).map(Some).map_err(de::Error::custom)
}

pub fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    List::deserialize(deserializer).map(|list| list.0)
}

fn config_keys<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Patterns>, D::Error> {
    Patterns::build(List::deserialize(deserializer)?.0, true).map(Some).map_err(de::Error::custom)
}

fn methods<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    const KNOWN: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
    let methods: Vec<String> = list::<_, String>(deserializer)?.iter().map(|name| name.to_ascii_uppercase()).collect();
    match methods.iter().find(|method| !KNOWN.contains(&method.as_str())) {
        Some(other) => Err(de::Error::custom(format!("'{other}' is not one of {}", KNOWN.join(", ")))),
        None => Ok(Some(methods)),
    }
}

/// A path is matched decoded, in any case, and with no `/` at its end. A pattern in another form would match nothing.
fn url_paths<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Patterns>, D::Error> {
    let mut patterns = Vec::new();
    for written in list::<_, String>(deserializer)? {
        if !written.starts_with(['/', '*']) || written.contains(['?', '#']) || written.contains("//") {
            return Err(de::Error::custom(format!("'{written}' is not a URL's path; write it as '/repos/*/merge'")));
        }
        let pattern = percent_encoding::percent_decode_str(&written).decode_utf8_lossy();
        patterns.push(pattern.strip_suffix('/').filter(|rest| !rest.is_empty()).unwrap_or(&pattern).to_owned());
    }
    Patterns::build(patterns, true).map(Some).map_err(de::Error::custom)
}

/// A list, or one string standing for a list of one.
#[derive(Clone)]
pub struct List<T>(pub Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor<T>(std::marker::PhantomData<T>);
        impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Visitor<T> {
            type Value = List<T>;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a string or a list of strings")
            }

            fn visit_str<E: de::Error>(self, one: &str) -> Result<List<T>, E> {
                Ok(List(vec![T::deserialize(one.into_deserializer())?]))
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<List<T>, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(List)
            }
        }
        deserializer.deserialize_any(Visitor(std::marker::PhantomData))
    }
}
