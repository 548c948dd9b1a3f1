//! Judges effects. Reads policy files and nothing else.
#![forbid(unsafe_code)]

pub mod approvers;
mod ceiling;
mod cell;
pub mod checks;
mod ci_paths;
mod contact;
mod document;
mod drivers;
mod effect;
mod exec;
mod foreign;
mod forge;
pub mod guard;
mod hosts;
mod http;
mod mcp;
mod mcp_use;
mod patterns;
mod ports;
mod provenance;
mod remotes;
mod rule;
mod snapshots;
mod source;
mod task;
mod tools;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use ceiling::{Ceiling, Widening};
pub use cell::{CellSettings, Limits};
pub use ci_paths::is_ci;
pub use contact::RemoteUse;
pub use drivers::{DriverProgram, DriverPrograms};
pub use effect::{Effect, Kind};
pub use exec::{Backend, ExecRoute, ModuleLimits};
pub use forge::{Forge, ForgeKind};
pub use hosts::{Endpoint, Host, HostPattern};
pub use http::{BaseUrl, Http, RequestLine, has_dot_segment};
pub use mcp::{McpServer, ToolEntry, WorktreeUse};
pub use mcp_use::McpUse;
pub use patterns::operators_path;
pub use ports::{Published, parse_port};
pub use remotes::{Credential, Remotes, Signing, TokenSource};
pub use snapshots::SnapshotLimits;
pub use source::Source;
pub use task::TaskSettings;
pub use tools::{Confinement, Label, Network, Place};

use crate::base::{Digest, Hasher, Result};
use document::Document;
use patterns::Patterns;
use rule::Rule;

/// A repository's own policy, at the top of its worktree.
pub const REPOSITORY_FILE: &str = ".ztac-policy.toml";

const PROTECTED: [&str; 2] = ["refs/heads/main", "refs/heads/master"];
const EXPIRY_SECONDS: u32 = 24 * 60 * 60;
const RETENTION: Retention = Retention { bytes: 1 << 30, days: 30 };
const MAX_EXTENDS: usize = 8;

/// Ordered by strictness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Allow,
    Ask,
    Deny,
}

impl std::fmt::Display for Decision {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// How much of the state an approval is bound to. Ordered by strictness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Binding {
    Scoped,
    Full,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    pub decision: Decision,
    pub rule: String,
    pub reason: String,
}

/// How much undo data is kept for each repository.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Retention {
    pub bytes: u64,
    pub days: u32,
}

/// Proof that a policy allowed a plan. Only [`Policy::judge`] makes one.
pub struct Allowed(());

#[derive(Clone)]
pub struct Policy {
    pub source: Source,
    pub digest: Digest,
    pub binding: Binding,
    pub expiry_seconds: u32,
    pub retention: Retention,
    pub snapshots: SnapshotLimits,
    pub cell: CellSettings,
    pub task: TaskSettings,
    pub exec: exec::ExecSettings,
    pub remotes: Remotes,
    pub signing: Option<Signing>,
    pub credentials: Vec<Credential>,
    /// The folders of the file tools.
    pub roots: tools::Files,
    pub network: Network,
    pub labels: Vec<Label>,
    /// Other MCP servers, by name.
    pub servers: BTreeMap<String, McpServer>,
    /// The cells that the caller was started for. It is judged under their names too.
    pub ancestors: Vec<String>,
    /// Those of `network.allow` that the caller's cell was started with, and that no file names.
    pub added_hosts: Vec<HostPattern>,
    pub checks: Vec<checks::Check>,
    pub hooks: checks::Hooks,
    pub drivers: DriverPrograms,
    pub guard: guard::GuardSettings,
    pub approval: approvers::ApprovalSettings,
    pub publishes_proofs: bool,
    /// The operator's files that it was read from.
    pub files: Vec<PathBuf>,
    /// The system's, which it has been cut down to.
    pub ceiling: Option<Arc<Ceiling>>,
    /// No repository's file has a say.
    sealed: bool,
    default: Decision,
    protected: Vec<Patterns>,
    rules: Vec<Rule>,
    /// A repository's rules. They never stand in for the default, so they can only tighten.
    tightening: Vec<Rule>,
}

impl Policy {
    /// The operator's policy, within the system's ceiling.
    pub fn load(source: &Source) -> Result<Self> {
        match Ceiling::of_system()? {
            Some(ceiling) => ceiling.load_within(source),
            None => Self::read(source, &mut Document::parse),
        }
    }

    /// Allows everything, whatever the ceiling says.
    fn allowing_all() -> Result<Self> {
        Self::read(&Source::Named("allow-all".into()), &mut Document::parse)
    }

    /// `parse` is given the text and the name of each file, the extending one first.
    fn read(source: &Source, parse: &mut dyn FnMut(&[u8], &str) -> Result<Document>) -> Result<Self> {
        let (mut chain, mut files) = (Vec::new(), Vec::new());
        let mut next = Some(source.name());
        while let Some(at) = next {
            if chain.len() == MAX_EXTENDS {
                return Err(fatal!("policy '{source}' extends more than {MAX_EXTENDS} deep").hint("look for a cycle"));
            }
            let document = parse(&source::read(&at)?, &at.to_string())?;
            let base = at.path().parent().unwrap_or(Path::new("/"));
            next = document.extends.as_ref().map(|name| Source::named(Path::new(name), base).name());
            chain.push(document);
            if at.path().is_absolute() {
                files.push(at.path().to_owned());
            }
        }
        let mut policy = Self {
            source: source.clone(),
            digest: Digest::default(),
            binding: Binding::Full,
            expiry_seconds: EXPIRY_SECONDS,
            retention: RETENTION,
            snapshots: SnapshotLimits::default(),
            cell: CellSettings::default(),
            task: TaskSettings::default(),
            exec: Default::default(),
            remotes: Remotes::default(),
            credentials: Vec::new(),
            signing: None,
            roots: Default::default(),
            network: Network::default(),
            labels: Vec::new(),
            servers: BTreeMap::new(),
            ancestors: Vec::new(),
            added_hosts: Vec::new(),
            checks: Vec::new(),
            hooks: Default::default(),
            drivers: DriverPrograms::new(),
            guard: Default::default(),
            approval: Default::default(),
            publishes_proofs: false,
            files,
            ceiling: None,
            sealed: false,
            default: Decision::Ask,
            protected: vec![Patterns::new(PROTECTED.map(String::from).to_vec()).map_err(|why| fatal!("{why}"))?],
            rules: Vec::new(),
            tightening: Vec::new(),
        };
        for document in chain.into_iter().rev() {
            policy.absorb(&document);
            policy.default = document.default.unwrap_or(policy.default);
            policy.binding = document.binding.unwrap_or(policy.binding);
            policy.expiry_seconds = document.expiry_seconds.map_or(policy.expiry_seconds, u32::from);
            policy.retention.bytes = document.undo_bytes.unwrap_or(policy.retention.bytes);
            policy.retention.days = document.undo_days.unwrap_or(policy.retention.days);
            policy.snapshots = policy.snapshots.under(document.snapshots.unwrap_or_default());
            if let Some(protected) = document.protected {
                policy.protected = vec![protected];
            }
            policy.cell.extend(document.cell);
            policy.task.extend(document.task.unwrap_or_default());
            policy.exec.extend(document.exec.unwrap_or_default());
            policy.remotes = policy.remotes.under(document.remotes.unwrap_or_default());
            policy.signing = document.signing.or(policy.signing);
            policy.credentials.extend(document.credentials);
            policy.roots.extend(document.files.unwrap_or_default());
            policy.network.extend(document.network.unwrap_or_default());
            policy.labels.extend(document.labels);
            policy.servers.extend(document.servers.into_iter().map(|server| (server.name.clone(), server)));
            policy.checks.extend(document.checks);
            policy.hooks = document.hooks.unwrap_or(policy.hooks);
            for filter in document.filters {
                filter.add_to(&mut policy.drivers);
            }
            for driver in document.merge_drivers {
                driver.add_to(&mut policy.drivers);
            }
            policy.guard.extend(document.guard);
            policy.approval.extend(document.approval);
            policy.publishes_proofs = document.provenance.publish.unwrap_or(policy.publishes_proofs);
            policy.rules.extend(document.rules);
        }
        Ok(policy)
    }

    /// Allows everything, for changes that need nobody's leave: those that a cell could make with any program.
    pub fn unrestricted() -> Result<Self> {
        Ok(Self { sealed: true, ..Self::allowing_all()? })
    }

    fn absorb(&mut self, document: &Document) {
        let mut hasher = Hasher::new("ztac-git policy 1");
        hasher.field(self.digest.0).field(document.digest.0);
        self.digest = hasher.finish();
    }

    /// Whether a sandbox or a program that the broker starts may be given this variable of the operator's.
    pub fn passes_on(&self, variable: &str) -> bool {
        let servers = self.servers.values().map(|server| server.cell_settings(&self.cell));
        self.approval.notify().is_some()
            || servers.chain([self.cell.clone()]).any(|settings| settings.passes_variable(variable.as_bytes()))
    }

    /// Adds a repository's own file, which is refused if it tries to loosen anything.
    pub fn tighten(&mut self, text: &[u8]) -> Result {
        if self.sealed {
            return Ok(());
        }
        let document = Document::parse(text, REPOSITORY_FILE)?;
        if let Some(loosening) = document.loosening() {
            return Err(fatal!("{REPOSITORY_FILE}: {loosening}, but a repository's policy can only tighten")
                .hint("move it to the operator's policy"));
        }
        self.restrict(document);
        self.tightening.push(Rule::guarding(REPOSITORY_FILE)?);
        Ok(())
    }

    /// Takes over what `document` has that is stricter.
    fn restrict(&mut self, document: Document) {
        self.absorb(&document);
        self.default = self.default.max(document.default.unwrap_or(Decision::Allow));
        self.binding = self.binding.max(document.binding.unwrap_or(Binding::Scoped));
        self.expiry_seconds = self.expiry_seconds.min(document.expiry_seconds.map_or(u32::MAX, u32::from));
        if let Some(protected) = document.protected {
            self.protected.push(protected);
        }
        self.cell.tighten(document.cell);
        self.labels.extend(document.labels);
        self.guard.tighten(document.guard);
        self.approval.tighten(document.approval);
        self.tightening.extend(document.rules);
    }

    /// Whether the operator's policy protects this ref.
    pub fn protects(&self, name: &[u8]) -> bool {
        self.protected[0].matches(name)
    }

    /// Whether some rule tells one request to `endpoint` from another.
    pub fn reads_requests_to(&self, endpoint: &Endpoint) -> bool {
        self.rules.iter().chain(&self.tightening).any(|rule| rule.reads_requests_to(endpoint))
            || self.ceiling.as_ref().is_some_and(|ceiling| ceiling.reads_requests_to(endpoint))
    }

    pub fn mcp_server(&self, name: &str) -> Result<&McpServer> {
        self.servers.get(name).ok_or_else(|| {
            failed!("the policy lists no MCP server '{name}'")
                .hint("the operator can add an [[mcp]] table of that name")
        })
    }

    /// The names of the rules whose `server` matches none that is listed.
    pub fn rules_about_no_server(&self) -> impl Iterator<Item = &str> {
        let is_dead = |rule: &&Rule| {
            rule.server.as_ref().is_some_and(|wanted| !self.servers.keys().any(|name| wanted.matches(name.as_bytes())))
        };
        self.rules.iter().chain(&self.tightening).filter(is_dead).map(|rule| rule.name.as_str())
    }

    pub fn rule_count(&self) -> usize {
        self.rules.len() + self.tightening.len()
    }

    /// The operator's labels come first, so a repository's copy of one can't give its data another home.
    pub fn label_definition(&self, label: &Confinement) -> Option<&Label> {
        self.labels.iter().find(|known| known.confinement == *label)
    }

    /// Whether what is read from `place` gets `label`. `top` is the worktree.
    pub fn is_home(&self, label: &Confinement, place: &Place, top: &Path) -> bool {
        self.label_definition(label).is_some_and(|known| known.marks(place, top))
    }

    /// A cell writes its worktree with any program, so no label bars that.
    pub fn lets_reach(&self, label: &Confinement, sink: &Place, top: &Path) -> bool {
        label.permits(sink)
            || self.is_home(label, sink, top)
            || matches!(sink, Place::Path(path) if path.starts_with(top))
    }

    /// The verdict on one effect. Each of its paths is judged alone, and the strictest result stands.
    pub fn verdict(&self, cell: &str, effect: &Effect) -> Verdict {
        let inherited = self.ancestors.iter().map(|ancestor| self.verdict_as(ancestor, effect));
        let own = self.verdict_as(cell, effect);
        let systems = self.ceilings_by_name(cell).filter_map(|(ceiling, name)| ceiling.verdict(name, effect));
        inherited
            .chain(systems)
            .fold(own, |strictest, next| if next.decision > strictest.decision { next } else { strictest })
    }

    /// What changes nothing needs a grant to get this far, and then no rule. What could go round the approval of a push
    /// always needs a rule.
    fn default_for(&self, effect: &Effect) -> Decision {
        match effect.kind {
            Kind::ForgeOther => Decision::Deny,
            Kind::McpCall if effect.mcp.as_ref().is_some_and(|usage| usage.changes) => self.default,
            kind if kind.changes_anything() => self.default,
            _ => Decision::Allow,
        }
    }

    /// Whether the ref is protected, without and then with the repository's patterns. It is judged both
    /// ways, so that adding a pattern can't loosen.
    fn readings(&self, effect: &Effect) -> Vec<bool> {
        let protected_by = |lists: &[Patterns]| {
            effect.reference.as_ref().is_some_and(|name| lists.iter().any(|list| list.matches(name)))
        };
        let mut readings = vec![protected_by(&self.protected[..1]), protected_by(&self.protected)];
        readings.dedup();
        readings
    }

    fn verdict_as(&self, cell: &str, effect: &Effect) -> Verdict {
        let (default, readings) = (self.default_for(effect), self.readings(effect));
        let undoable = effect.displaces <= self.retention.bytes;
        let mut strictest: Option<(Decision, Option<&Rule>)> = None;
        for protected in &readings {
            let [rules, tightening] = [&self.rules, &self.tightening].map(|rules| {
                rules.iter().filter(|rule| rule.matches(cell, effect, *protected, undoable)).collect::<Vec<_>>()
            });
            let paths = effect.paths.iter().map(Some).chain(effect.paths.is_empty().then_some(None));
            for path in paths {
                let [own, added] = [&rules, &tightening].map(|rules| {
                    let matching = rules.iter().rev().filter(|rule| rule.matches_path(path));
                    matching.max_by_key(|rule| rule.decision).map(|rule| (rule.decision, Some(*rule)))
                });
                for found in [own.or(Some((default, None))), added].into_iter().flatten() {
                    if strictest.is_none_or(|(decision, _)| found.0 > decision) {
                        strictest = Some(found);
                    }
                }
            }
        }
        let (decision, rule) = strictest.unwrap_or((default, None));
        // These pass only under a rule that says so in as many words.
        let meant = |says: fn(&Rule) -> bool| {
            self.rules.iter().any(|rule| says(rule) && rule.matches(cell, effect, readings[0], undoable))
        };
        let ask =
            |rule: &str, reason: &str| Verdict { decision: Decision::Ask, rule: rule.into(), reason: reason.into() };
        if decision != Decision::Deny && effect.declassifies {
            return ask("declassify", "it sends labelled data where the label doesn't allow");
        }
        if decision != Decision::Deny && effect.mcp.as_ref().is_some_and(|usage| usage.redefines) {
            return ask("tool-changed", "the server's tools are not as they were pinned");
        }
        if decision == Decision::Allow && !undoable && !meant(|rule| rule.undoable == Some(false)) {
            return ask(
                "cannot-be-undone",
                "it is too large to save in the room that undo data has, so it could not be undone",
            );
        }
        if decision == Decision::Allow && effect.secret && !meant(|rule| rule.secret == Some(true)) {
            let holder =
                if effect.http.is_some() || effect.mcp.is_some() { "its text seems" } else { "its commits seem" };
            return ask("secret", &format!("{holder} to hold a secret"));
        }
        if decision == Decision::Allow && effect.may_repeat {
            return ask("may-repeat", "the same call got no answer before, and may have arrived");
        }
        if decision == Decision::Allow && effect.protected_path && !meant(|rule| rule.protected_path == Some(true)) {
            return ask("protected-path", "it changes what Git or an agent obeys outside the cell");
        }
        if decision == Decision::Allow && effect.other_cell && !meant(|rule| rule.other_cell == Some(true)) {
            return ask("other-cell", "it takes another cell's stash, or moves a branch that another cell switched to");
        }
        let described = || effect.describe().to_string();
        Verdict {
            decision,
            rule: rule.map_or("default", |rule| &rule.name).to_owned(),
            reason: rule.and_then(|rule| rule.reason.clone()).unwrap_or_else(described),
        }
    }

    /// The strictest verdict on a plan's effects, and the proof if that is to allow.
    pub fn judge(&self, cell: &str, effects: &[Effect]) -> (Verdict, Option<Allowed>) {
        let verdicts = effects.iter().rev().map(|effect| self.verdict(cell, effect));
        let verdict = verdicts.max_by_key(|verdict| verdict.decision).unwrap_or_else(|| Verdict {
            decision: self.ceiling.as_ref().map_or(self.default, |ceiling| self.default.max(ceiling.default())),
            rule: "default".into(),
            reason: "no rule applies".into(),
        });
        let allowed = (verdict.decision == Decision::Allow).then_some(Allowed(()));
        (verdict, allowed)
    }
}
