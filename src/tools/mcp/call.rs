//! The tool that clears one call to another MCP server. The server's host then makes the call.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::MAX_MESSAGE_BYTES;
use super::budget::{Budget, Budgeter, add_labels};
use super::flow::{Flow, ServerFolders, Tracer, git_words};
use super::handles::Handles;
use crate::approval::Authorized;
use crate::audit::Event;
use crate::base::{Bytes, Digest, Error, Result, secrets, text};
use crate::broker::{Answer, Assessment, Disclosure, Executed, Execution, Intent, Job, Plan, Taint, Tool, Way};
use crate::policy::{Effect, Kind, McpUse, Place};
use crate::tools::spelling::spell_out;

/// The log has this much of each text among the arguments, and this much of them all.
const RECORDED_TEXT_CHARS: usize = 200;
const RECORDED_CHARS: usize = 2000;

pub struct CallTool;

/// All of it comes from the client.
#[derive(Clone, Serialize, Deserialize)]
pub struct ServerCall {
    pub server: String,
    pub tool: String,
    pub arguments: Map<String, Value>,
    /// The caller gets a handle in place of the result.
    pub as_handle: bool,
}

/// The call as it is to be made.
#[derive(Clone)]
pub struct Cleared {
    /// With its paths resolved and its handles filled in.
    pub arguments: Arc<Value>,
    pub budget: Budget,
    /// A handle among the arguments came from a host that is not trusted.
    pub untrusted: bool,
    /// The folder and the words of a Git command that stands in for it.
    pub git: Option<(PathBuf, Vec<String>)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CallPlan {
    shown: Disclosure,
    /// A stored request has none, since an approved call is planned anew when its caller comes back.
    #[serde(skip)]
    pub cleared: Option<Cleared>,
}

fn cut(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}… ({})", &text[..end], text::count(text.len(), "byte")),
        None => text.to_owned(),
    }
}

/// A secret is hidden before its text is cut, since half of one would not be recognised.
fn for_record(value: &Value) -> Value {
    match value {
        Value::String(text) => cut(&secrets::without_secrets(text).unwrap_or_default(), RECORDED_TEXT_CHARS).into(),
        Value::Array(items) => items.iter().map(for_record).collect(),
        Value::Object(fields) => fields.iter().map(|(name, inner)| (name.clone(), for_record(inner))).collect(),
        other => other.clone(),
    }
}

/// The call's own effect, and one for each path, so that rules about files bind it too.
fn effects_of(usage: McpUse, flow: &Flow, is_described: bool, top: &Path, spelled: &str) -> Result<Vec<Effect>> {
    let name = |path: &PathBuf| Bytes::of_path(path.strip_prefix(top).unwrap_or(path)).0;
    let effect = |kind| Effect { mcp: Some(usage.clone()), size: spelled.len() as u64, ..Effect::new(kind) };
    let sends = flow.acts || !flow.hosts.is_empty();
    let own = Effect {
        paths: flow.writes.iter().map(name).collect(),
        outside: flow.writes.iter().any(|path| !path.starts_with(top)),
        secret: sends && !secrets::matches(spelled.as_bytes())?.is_empty(),
        ..effect(Kind::McpCall)
    };
    let mut effects: Vec<Effect> =
        flow.hosts.iter().map(|host| Effect { host: Some(host.clone()), ..own.clone() }).collect();
    if effects.is_empty() {
        effects.push(own);
    }
    let reads = flow.reads.iter().chain(&flow.reads_below).filter(|_| is_described).map(|path| (Kind::FileRead, path));
    for (kind, path) in reads.chain(flow.writes.iter().map(|path| (Kind::FileWrite, path))) {
        effects.push(Effect { paths: vec![name(path)], outside: !path.starts_with(top), ..effect(kind) });
    }
    Ok(effects)
}

fn warnings(budget: &Budget, is_described: bool) -> Vec<String> {
    let mut lines = Vec::new();
    for (label, sink) in &budget.released {
        let sink = match sink {
            Place::Path(path) => format!("'{}'", path.display()),
            other => other.to_string(),
        };
        lines.push(format!("DECLASSIFIES: data labelled '{}' may reach {sink}, in this call only", label.label));
    }
    if !is_described {
        lines.push("the tool has no manifest, so it may use any folder and host of its server".into());
    }
    lines
}

impl Tool for CallTool {
    const NAME: Option<&'static str> = Some("mcp-call");
    const TAKES_SUBMISSIONS: bool = false;
    type Call = ServerCall;
    type Proposed = (Flow, Cleared);
    type Plan = CallPlan;

    fn command(&self, call: &ServerCall) -> Vec<Bytes> {
        let arguments = cut(&for_record(&Value::Object(call.arguments.clone())).to_string(), RECORDED_CHARS);
        ["ztac", "mcp", &call.server, &call.tool, &arguments].map(Bytes::from).into()
    }

    fn plan(&self, job: &Job<'_>, call: &ServerCall) -> Result<(Flow, Cleared)> {
        let (server, top) = (job.policy.mcp_server(&call.server)?, job.context.location.top());
        let (entry, folders) = (server.entry(&call.tool), &ServerFolders::of(server, top));
        let mut arguments = call.arguments.clone();
        let flow = Tracer { server, folders, context: job.context }.trace(entry, &mut arguments)?;
        let urls = entry.map_or(&[][..], |entry| &entry.urls);
        let passed = Handles::of(job.store, job.cell, job.context).fill_in(&mut arguments, urls)?;
        let git = match (&flow.git_in, entry) {
            (Some(_), _) if call.as_handle => {
                return Err(Error::usage("a Git command in the worktree gives no handle").hint("call the tool itself"));
            }
            (Some(folder), Some(entry)) => Some((folder.clone(), git_words(entry, &mut arguments)?)),
            _ => None,
        };
        let mut given = Taint::of(&job.store.home, job.cell).labels()?;
        add_labels(&mut given, passed.labels);
        let budgeter = Budgeter { policy: job.policy, server: &server.name, folders, top };
        let budget = budgeter.for_call(&call.tool, &flow, given, call.as_handle);
        Ok((flow, Cleared { arguments: Arc::new(arguments.into()), budget, untrusted: passed.untrusted, git }))
    }

    fn assess(
        &self,
        job: &Job<'_>,
        call: &ServerCall,
        (flow, cleared): Self::Proposed,
    ) -> Result<Assessment<CallPlan>> {
        let (top, sent) = (job.context.location.top(), cleared.arguments.to_string());
        if sent.len() > MAX_MESSAGE_BYTES {
            return Err(failed!("the arguments are larger than {} MiB", MAX_MESSAGE_BYTES >> 20).hint("send less"));
        }
        let is_described = job.policy.mcp_server(&call.server)?.entry(&call.tool).is_some();
        let usage = McpUse {
            server: call.server.clone(),
            tool: Some(call.tool.clone()),
            arguments: cleared.arguments.clone(),
            // Snapshots cover the worktree, and nothing covers a server's other writes.
            changes: flow.acts || flow.writes.iter().any(|path| !path.starts_with(top)),
            redefines: false,
        };
        let mut notes = warnings(&cleared.budget, is_described);
        let subject = Digest::of(json!([call.server, call.tool, call.as_handle, notes, sent]).to_string());
        let mut spelled = Vec::new();
        spell_out("arguments", &cleared.arguments, &mut spelled);
        let mut effects = effects_of(usage, &flow, is_described, top, &spelled.join("\n"))?;
        for effect in &mut effects {
            effect.declassifies = !cleared.budget.released.is_empty();
        }
        notes.extend(spelled);
        let mut shown = Disclosure::new(subject, notes.into_iter().map(Bytes::from).collect());
        shown.effects = effects.iter().map(|effect| effect.describe().into()).collect();
        Ok(Assessment::Ready(CallPlan { shown, cleared: Some(cleared) }, effects))
    }

    fn execute(&self, _: Execution<'_>, intent: Authorized<Intent<ServerCall, CallPlan>>) -> Result<Executed> {
        Ok(Executed::Done(Answer::Other(Box::new(intent))))
    }
}

impl Plan for CallPlan {
    fn way(&self) -> Way {
        self.shown.way()
    }

    fn effects(&self) -> &[Bytes] {
        self.shown.effects()
    }

    fn notes(&self) -> &[Bytes] {
        self.shown.notes()
    }

    fn describe_in(&self, _: &mut Event) {}

    fn has_same_effects(&self, other: &dyn Plan) -> bool {
        self.shown.has_same_effects(other)
    }

    fn to_json(&self) -> Result<Value> {
        Ok(serde_json::to_value(self)?)
    }

    fn duplicate(&self) -> Box<dyn Plan> {
        Box::new(self.clone())
    }

    fn has_own_budget(&self) -> bool {
        true
    }
}
