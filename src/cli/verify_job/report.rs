//! What `ztac verify` found, for people and as JSON.

use std::io::Write;

use serde_json::{Value, json};

use crate::base::{Bytes, Result, text};
use crate::policy::checks::Status;
use crate::proof::{Action, Basis, Finding, Passage, Report, Step};

/// Of the rejected proofs. JSON has them all.
const MAX_LISTED: usize = 20;

fn who(step: &Step) -> String {
    format!("{} ({})", step.cell, step.mode)
}

/// Each once.
fn makers(finding: &Finding) -> Vec<String> {
    let mut names = Vec::new();
    for name in finding.makers.iter().map(|step| who(step)) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

fn describe(Passage { step, approvers, is_format_1, objections, .. }: &Passage) -> String {
    let done = match step.action {
        Action::Commit => "committed".to_owned(),
        Action::Landing => "landed".to_owned(),
        Action::Push => format!("pushed by {}", who(step)),
    };
    let mut parts = vec![done];
    let names: Vec<&str> = approvers.iter().map(|(name, _)| name.as_str()).collect();
    if !names.is_empty() {
        parts.push(format!("approved by {}{}", names.join(" and "), if *is_format_1 { " in format 1" } else { "" }));
    } else if let Some(grant) = &step.grant {
        parts.push(format!("allowed by a grant of {}", grant.approver));
    } else if objections.is_empty() {
        parts.push(format!("allowed by the rule '{}'", step.rule.as_deref().unwrap_or("default")));
    }
    parts.extend(objections.iter().map(|why| format!("but {why}")));
    for check in &step.checks {
        let how = if check.status == Status::Passed { "passed" } else { "FAILED" };
        parts.push(format!("the check '{}' {how}", check.name));
    }
    parts.join(", ")
}

/// Why a commit fails.
fn reasons(finding: &Finding) -> Vec<String> {
    let Basis::Unproven(objections) = &finding.basis else { return Vec::new() };
    let first =
        if finding.passages.is_empty() { "no proof that holds names it" } else { "it has no approval that counts" };
    [first.to_owned()].into_iter().chain(objections.iter().cloned()).collect()
}

fn lines(finding: &Finding) -> Vec<String> {
    let mut lines = reasons(finding);
    match &finding.basis {
        Basis::Signed(name) => lines.push(format!("signed by {name}")),
        Basis::Squash(commits) => {
            let tip = commits.last().map(ToString::to_string).unwrap_or_default();
            lines.push(format!("a squash of {}, up to {tip}", text::count(commits.len(), "commit")));
        }
        Basis::Rebase(original) => lines.push(format!("a rebase of {original}")),
        Basis::Merge => lines.push("the clean merge of its parents".into()),
        Basis::Approved | Basis::Unproven(_) => {}
    }
    match makers(finding).split_first() {
        Some((maker, [])) => lines.push(format!("made by {maker}")),
        Some((maker, others)) => lines.push(format!("made by {maker}, with work of {}", others.join(" and "))),
        None if finding.passages.is_empty() => {}
        None => lines.push("its maker is not on record".into()),
    }
    lines.extend(finding.passages.iter().map(describe));
    lines.dedup();
    lines
}

pub fn print(report: &Report, out: &mut dyn Write) -> Result {
    for finding in &report.findings {
        let mark = if finding.passes() { "ok    " } else { "FAILED" };
        writeln!(out, "{mark} {} {}", finding.commit, text::line(&finding.subject))?;
        for line in lines(finding) {
            writeln!(out, "         {}", text::line(line))?;
        }
    }
    for (name, why) in report.rejected.iter().take(MAX_LISTED) {
        writeln!(out, "Rejected the proof {}: {}", text::line(name), text::line(why))?;
    }
    if report.rejected.len() > MAX_LISTED {
        writeln!(out, "Rejected {} more, which --json lists.", report.rejected.len() - MAX_LISTED)?;
    }
    let commits = text::count(report.findings.len(), "commit");
    match report.findings.iter().filter(|finding| !finding.passes()).count() {
        0 => writeln!(out, "Verified {commits}.")?,
        failed => writeln!(out, "NOT verified: {failed} of {commits}.")?,
    }
    Ok(())
}

fn passage_as_json(Passage { proof, step, approvers, is_format_1, objections }: &Passage) -> Value {
    json!({
        "action": step.action, "request": step.request, "time": step.time, "cell": step.cell, "mode": step.mode,
        "policy": step.policy, "decision": step.decision, "rule": step.rule, "grant": step.grant, "checks": step.checks,
        "approvers": Vec::from_iter(approvers.iter().map(|(name, key)| json!({"name": name, "key": key}))),
        "format_1": is_format_1, "objections": objections, "proof": Bytes(proof.clone()),
    })
}

fn finding_as_json(finding: &Finding) -> Value {
    let (basis, originals, signer) = match &finding.basis {
        Basis::Approved => (Some("approved"), Vec::new(), None),
        Basis::Signed(name) => (Some("signed"), Vec::new(), Some(name)),
        Basis::Squash(commits) => (Some("squash"), commits.clone(), None),
        Basis::Rebase(original) => (Some("rebase"), vec![*original], None),
        Basis::Merge => (Some("merge"), Vec::new(), None),
        Basis::Unproven(_) => (None, Vec::new(), None),
    };
    let makers =
        finding.makers.iter().map(|step| json!({"cell": step.cell, "mode": step.mode, "request": step.request}));
    json!({
        "commit": finding.commit.to_string(), "subject": Bytes(finding.subject.clone()), "verified": finding.passes(),
        "basis": basis, "originals": Vec::from_iter(originals.iter().map(ToString::to_string)), "signer": signer,
        "makers": Vec::from_iter(makers), "steps": Vec::from_iter(finding.passages.iter().map(passage_as_json)),
        "reasons": reasons(finding),
    })
}

pub fn as_json(report: &Report) -> Value {
    let rejected = report.rejected.iter().map(|(name, why)| json!({"proof": Bytes(name.clone()), "reason": why}));
    json!({
        "verified": report.passes(), "commits": Vec::from_iter(report.findings.iter().map(finding_as_json)),
        "rejected": Vec::from_iter(rejected),
    })
}
