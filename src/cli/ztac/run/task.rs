//! What `ztac run --task` does before and after the task's command.

use std::path::PathBuf;

use crate::base::{Bytes, Result, text};
use crate::broker;
use crate::cell::{self, Launch, Record, task};
use crate::cli::operator_policy;
use crate::git::pathspec::Pathspec;
use crate::git::{diff, remotes};
use crate::policy::Source;
use crate::sys::Home;

/// What `--policy` is for a task: `autonomous`, unless the operator has chosen one in any way.
pub fn policy(home: &Home, choice: Option<PathBuf>) -> Result<Option<PathBuf>> {
    match operator_policy(home, choice.clone())?.source {
        Source::Awaited { .. } => Ok(Some("autonomous".into())),
        Source::Named(_) => Ok(choice),
    }
}

/// Runs the policy's set-up command in the task, until it has once succeeded. It gets no agent's key or files.
pub fn set_up(launch: &mut Launch) -> Result {
    let Some(line) = launch.policy.task.setup.clone().filter(|_| launch.task) else { return Ok(()) };
    if Record::isolated(&launch.home, &launch.name).is_ok() && task::is_set_up(&launch.home, &launch.name, &line)? {
        return Ok(());
    }
    // Standard input and output are the command's, and the line is written for the worktree's top.
    let depth = launch.origin.prefix.iter().filter(|byte| **byte == b'/').count();
    let to_top = if depth == 0 { "" } else { "cd \"$(git rev-parse --show-toplevel)\" || exit; " };
    let script = format!("exec </dev/null >&2; {to_top}{line}");
    let command = std::mem::replace(&mut launch.command, ["/bin/sh", "-c", &script].map(Bytes::from).into());
    let profile = launch.profile.take();
    (launch.tell)(&format!("setting the task up: {line}"));
    let ending = cell::run(launch, None);
    (launch.command, launch.profile) = (command, profile);
    let ending = ending?;
    ending.notices.iter().for_each(|line| (launch.tell)(line));
    if ending.status != 0 {
        let name = &launch.name;
        return Err(failed!("the set-up command exited with {}, so the task's own was not started", ending.status)
            .hint(format!(
                "the task is kept, and `ztac run --task --name {name} …` tries again; `ztac discard {name}` drops it"
            )));
    }
    task::mark_set_up(&launch.home, &launch.name, &line)
}

/// What a task has to show.
struct Work {
    commits: usize,
    files: usize,
    /// Such as uncommitted files.
    loose: Vec<String>,
    requests: usize,
    can_push: bool,
}

impl Work {
    fn of(Launch { home, name, origin, .. }: &Launch) -> Result<Self> {
        let (_, isolation) = Record::isolated(home, name)?;
        let cell = isolation.open(&origin.call)?;
        let mut paths = std::collections::BTreeSet::new();
        if let Some(tip) = cell.head()?.id {
            for id in isolation.to_rebase(&cell, tip, origin.head()?.id)? {
                let commit = cell.commit(id)?;
                let before = cell.tree_or_empty(commit.parents.first().copied())?;
                let changes = diff::trees(&cell.objects, before, commit.tree, &Pathspec::default())?;
                paths.extend(changes.iter().map(|change| Bytes::from(change.path())));
            }
        }
        Ok(Self {
            commits: isolation.unlanded(origin)?,
            files: paths.len(),
            loose: isolation.loose_work(&origin.call)?,
            requests: broker::pending(home)?.0.iter().filter(|request| request.proposal.cell == *name).count(),
            can_push: !remotes::list(origin).is_empty(),
        })
    }
}

/// Says what the task has done, and which commands come next.
pub fn closing_message(launch: &Launch) -> String {
    let name = &launch.name;
    let work = match Work::of(launch) {
        Ok(work) => work,
        Err(why) => {
            return format!(
                "ztac: the task '{name}' is kept, but its work can't be counted: {}\n",
                text::line(why.to_string())
            );
        }
    };
    let mut has = work.loose.clone();
    if work.requests > 0 {
        has.push(text::count(work.requests, "waiting request"));
    }
    if work.commits > 0 {
        let files =
            if work.files > 0 { format!(", changing {}", text::count(work.files, "file")) } else { String::new() };
        has.insert(0, format!("{} to land{files}", text::count(work.commits, "commit")));
    }
    let resume = format!("ztac run --task --name {name} -- …");
    let steps = [
        (work.requests > 0, "ztac review".into(), "decides what it has asked for"),
        (work.commits > 0 || !work.loose.is_empty(), format!("ztac diff {name}"), "shows all that it changed"),
        (work.commits > 0, format!("ztac land --rebase {name}"), "puts its commits on your branch"),
        (
            work.commits > 0 && work.can_push,
            format!("ztac land --rebase --push {name}"),
            "pushes that too, in the same request",
        ),
        (true, resume, "resumes it"),
        (has.is_empty(), format!("ztac discard {name}"), "drops it"),
    ];
    let has = if has.is_empty() { "nothing to land".into() } else { has.join("; ") };
    let steps: Vec<_> = steps.into_iter().filter(|(is_due, ..)| *is_due).collect();
    let width = steps.iter().map(|(_, command, _)| command.chars().count()).max().unwrap_or(0);
    let lines: String = steps.iter().map(|(_, command, does)| format!("  {command:width$}  {does}\n")).collect();
    format!("ztac: the task '{name}' has {has}\n{lines}")
}
