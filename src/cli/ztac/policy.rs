use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::base::{Bytes, Result, text};
use crate::broker::policy_for;
use crate::cli::git::{answer, read_call};
use crate::cli::{advisory, notice, operator_source};
use crate::git::operation::Operation;
use crate::git::plan::Planned;
use crate::git::verbs::{self, Route};
use crate::git::{Invocation, Repo};
use crate::policy::{Binding, Ceiling, Decision, Policy, Source, Verdict};
use crate::sys::Home;
use crate::tools::git::contact::Clearance;
use crate::tools::remotes::Direct;
use crate::tools::repository::checks::due;

/// Check a policy, or see what it would decide
#[derive(clap::Subcommand)]
#[command(after_help = "Examples:\n  ztac policy check\n  ztac policy explain -- push origin main")]
pub enum Command {
    /// Read a policy, with this repository's own file, and report any mistake
    #[command(after_help = "Examples:\n  ztac policy check\n  ztac policy check --json team.toml")]
    Check {
        /// A preset or a file; by default the one in force
        policy: Option<PathBuf>,
        /// Try this file as the ceiling, in place of the system's
        #[arg(long, value_name = "FILE")]
        ceiling: Option<PathBuf>,
        /// Print a JSON object
        #[arg(long)]
        json: bool,
    },
    /// Plan a Git command without doing it, and show each effect with its rule
    #[command(
        after_help = "Examples:\n  ztac policy explain -- commit -am Fix\n  ztac policy explain --json -- push --force"
    )]
    Explain {
        /// Print a JSON object
        #[arg(long)]
        json: bool,
        /// Git's arguments, after `--`
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true, value_name = "GIT ARGS")]
        words: Vec<OsString>,
    },
}

pub fn run(command: Command, out: &mut dyn Write) -> Result<u8> {
    match command {
        Command::Check { policy, ceiling, json } => check(policy, ceiling, json, out),
        Command::Explain { json, words } => explain(words, json, out),
    }
}

fn check(choice: Option<PathBuf>, ceiling: Option<PathBuf>, json: bool, out: &mut dyn Write) -> Result<u8> {
    let home = Home::locate()?;
    let source = operator_source(&home, choice)?;
    let mut policy = match ceiling {
        Some(file) => Ceiling::read(&Source::named(&file, &std::env::current_dir()?))?.load_within(&source)?,
        None => Policy::load(&source)?,
    };
    let mut top = std::env::current_dir()?;
    if let Some(repo) = Repo::discover(&Invocation::from_process()?)? {
        policy = policy_for(&policy, &repo.location)?;
        top = repo.location.top().to_owned();
    }
    let warnings = crate::tools::mcp::lint(&home, &policy, &top)?;
    if let Some(key) = policy.cell.without_effect() {
        notice(&format!("ztac: {key}\n"));
    }
    let binding = if policy.binding == Binding::Full { "full" } else { "scoped" };
    let (rules, expiry, digest) = (policy.rule_count(), policy.expiry_seconds, policy.digest);
    let source = text::line(policy.source.to_string());
    let mut lines = format!(
        "The policy '{source}' is valid.\nrules    {rules}\nbinding  {binding}\nexpiry   {expiry} s\ndigest   {digest}"
    );
    let mut value = json!({"policy": policy.source.name(), "rules": rules, "binding": binding, "expiry_seconds": expiry, "digest": digest});
    lines.extend(warnings.iter().map(|warning| format!("\nwarning  {}", text::line(warning))));
    value["warnings"] = warnings.into();
    print(json, &policy, value, &lines, out)
}

/// Adds what there is to say of the ceiling.
fn print(json: bool, policy: &Policy, mut value: Value, lines: &str, out: &mut dyn Write) -> Result<u8> {
    let mut lines = lines.to_owned();
    if let Some(ceiling) = &policy.ceiling {
        value["ceiling"] = json!({"policy": ceiling.source().name(), "overruled": ceiling.overruled});
        lines += &format!("\nceiling  {}", text::line(ceiling.source().to_string()));
        for line in &ceiling.overruled {
            lines += &format!("\n  {}", text::line(line));
        }
    }
    writeln!(out, "{}", if json { text::json(value.to_string().as_bytes()) } else { lines })?;
    Ok(0)
}

fn explain(words: Vec<OsString>, json: bool, out: &mut dyn Write) -> Result<u8> {
    crate::cli::in_process::plan_here();
    let words = words.into_iter().enumerate().filter(|(at, word)| *at > 0 || word != "git");
    let mut operation = Operation::new(read_call(words.map(|(_, word)| word.into_vec().into()))?);
    let (verb, args) = verbs::parse(&operation.call.words)?;
    let caller = advisory()?;
    if matches!((verb.route)(&args), Route::Read(_) | Route::ReadAnywhere(_) | Route::Anywhere(_)) {
        let value = json!({"decision": "allow", "rule": null, "reason": "it only reads", "effects": [], "checks": []});
        return print(json, &caller.policy, value, "allow: it only reads, so no rule applies", out);
    }
    let packs = tempfile::tempdir()?;
    operation.context.signer = crate::tools::credentials::signer(&caller.policy);
    let prepared = loop {
        match operation.plan(&std::env::temp_dir(), Default::default())? {
            Planned::Ready(prepared) => break prepared,
            Planned::Question(question) => {
                operation.answers.push((question.clone(), answer(&operation.call, &question)?))
            }
            Planned::Query(query) => {
                let reach = Direct { policy: &caller.policy, cell: None };
                let clearance =
                    crate::tools::git::contact::consult(&caller, &mut operation, query, &reach, packs.path())?;
                if let Clearance::Barred(Verdict { decision, rule, reason }) = clearance {
                    let lines = format!("{decision}: rule '{}': {}", text::line(&rule), text::line(&reason));
                    let value =
                        json!({"decision": decision, "rule": rule, "reason": reason, "effects": [], "checks": []});
                    return print(json, &caller.policy, value, &lines, out);
                }
                if let Some((_, failure)) = operation.context.failures.pop() {
                    return Err(failure);
                }
            }
            Planned::Nothing(reply) => {
                notice(&reply.stderr.to_string());
                let reason = format!("it would change nothing, and exit with status {}", reply.status);
                let value = json!({"decision": null, "rule": null, "reason": reason, "effects": [], "checks": []});
                return print(json, &caller.policy, value, &format!("no effect: {reason}"), out);
            }
        }
    };
    let policy = policy_for(&caller.policy, &prepared.plan.location)?;
    let verdict = policy.judge(&caller.cell, &prepared.effects).0;
    let Verdict { decision, rule, reason } = verdict;
    let (mut lines, mut effects) =
        (format!("{decision}: rule '{}': {}", text::line(&rule), text::line(&reason)), Vec::new());
    for effect in &prepared.effects {
        let (Verdict { decision, rule, .. }, described) = (policy.verdict(&caller.cell, effect), effect.describe());
        lines += &format!("\n  {}: {decision} by rule '{}'", text::line(&described), text::line(&rule));
        effects.push(json!({"effect": Bytes(described), "kind": effect.kind, "decision": decision, "rule": rule}));
    }
    let mut checks = Vec::new();
    for (check, tree) in
        due(&policy, &caller.cell, &operation.call, &prepared.plan, &prepared.spool, &prepared.effects)?
            .iter()
            .filter(|_| decision != Decision::Deny)
    {
        lines += &format!("\n  check '{}' on tree {tree}: it would be run first", text::line(&check.name));
        checks.push(json!({"name": check.name, "tree": tree.to_string()}));
    }
    let value = json!({"decision": decision, "rule": rule, "reason": reason, "effects": effects, "checks": checks});
    print(json, &caller.policy, value, &lines, out)
}
