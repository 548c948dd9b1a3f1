//! Puts a worktree and its repository back as a snapshot has them, by a plan that can be undone.
//!
//! For each file, index entry and ref it compares three values: the snapshot's, what the cell left, and what is there
//! now. Where the last two differ, someone has worked since.
//!
//! A worker drafts that, and can write only what the snapshot has.

mod drafting;
mod target;

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use bstr::BString;

use self::drafting::Findings;
pub use self::drafting::RollbackJob;
use self::target::Target;
use super::history::{History, Opened};
use super::stored::Snapshot;
use crate::base::{Bytes, Result, text};
use crate::broker::{Caller, LockedStore, RepoStore, alerts};
use crate::git::assess::untrusted::{prescribed, unsound};
use crate::git::jobs;
use crate::git::plan::{Draft, Planned, Prepared};
use crate::tools::repository::{operator, outside_changes};

pub struct RollbackChoice<'a> {
    pub target: &'a Snapshot,
    /// Pathspecs. Unless all of them exclude, only files and their index entries are put back.
    pub paths: &'a [OsString],
    /// The folder that they start from: empty, or ending in a slash.
    pub prefix: &'a [u8],
    pub dry_run: bool,
    /// Whether an agent obeys a file or folder of this name.
    pub is_obeyed: fn(&[u8]) -> bool,
}

pub struct Restored {
    /// A line for each thing that is put back.
    pub changes: Vec<BString>,
    /// A line for each that is left as it is, with the reason.
    pub left: Vec<BString>,
    /// The id and worktree of each repository's change. There is more than one only if a submodule is put back too.
    pub ids: Vec<(String, Bytes)>,
}

pub fn roll_back(caller: &Caller, history: &History, choice: &RollbackChoice<'_>) -> Result<Restored> {
    let mut stores: Vec<LockedStore> = Vec::new();
    for watched in &history.run.record.repositories {
        let store = RepoStore::of(&caller.home, &watched.location);
        if watched.location.git_dir.path().is_dir() && stores.iter().all(|locked| locked.store.id != store.id) {
            store.prepare(&watched.location)?;
            stores.push(if stores.is_empty() { store.open()? } else { store.open_beside_another()? });
        }
    }
    let opened = history.open()?;
    let words: Vec<Bytes> = choice.paths.iter().map(|path| path.as_bytes().into()).collect();
    let is_running = history.run.is_running();
    let job = RollbackJob {
        history: history.lent()?,
        target: choice.target.clone(),
        paths: words.clone(),
        prefix: choice.prefix.into(),
        is_running,
    };
    let (findings, drafts): (Findings, _) = history.in_worker(history.rights(&caller.policy)?, |line, drivers| {
        line.send_job("rollback", &job)?;
        jobs::drafts(line, drivers, &history.run.store.folder)
    })?;
    let Findings { changes, left, collisions, drafted } = findings;
    let plain = |lines: Vec<Bytes>| lines.into_iter().map(|line| line.0).collect();
    let mut restored = Restored { changes: plain(changes), left: plain(left), ids: Vec::new() };
    let mut plans = Vec::new();
    for (at, draft) in drafted.into_iter().zip(drafts) {
        let one = opened.iter().find(|one| one.at == at).ok_or_else(|| unsound("it is for another repository"))?;
        let target = Target::of(history, one, choice.target, is_running, choice.is_obeyed)?;
        if let Some(prepared) = assess(one, &target.ok_or_else(|| unsound("it is for another snapshot"))?, draft)? {
            check_undoable(caller, &prepared)?;
            plans.push((&one.repo, prepared));
        }
    }
    if !collisions.is_empty() {
        let lines: Vec<String> = collisions.iter().map(text::line).collect();
        return Err(failed!("the rollback would overwrite other work:\n  {}", lines.join("\n  ")).hint(format!(
            "nothing was changed; move that work aside, or leave a file out with `ztac rollback {0} -- ':!PATH'`\n\
             `ztac rollback {0} -- :/` puts back the files alone, and no ref",
            history.run.cell
        )));
    }
    if choice.dry_run {
        return Ok(restored);
    }
    let mut command: Vec<Bytes> =
        ["ztac", "rollback", &history.run.cell, "--to", &history.name_of(choice.target)].map(Into::into).into();
    if !words.is_empty() {
        command.push("--".into());
        command.extend(words);
    }
    note_target(history, choice.target, !plans.is_empty())?;
    for (repo, prepared) in plans {
        let id = RepoStore::of(&caller.home, &repo.location).id;
        let locked = stores.iter_mut().find(|locked| locked.store.id == id);
        let locked =
            locked.ok_or_else(|| fatal!("the repository '{}' has just been replaced", repo.location.git_dir))?;
        outside_changes::notice(locked, &repo.call, &repo.location, caller.mode)?;
        let act = operator::Act { rule: "rollback", command: command.clone(), undoes: None };
        let id = operator::apply(locked, caller, act, repo.call.clone(), prepared)?;
        restored.ids.push((id, Bytes::of_path(repo.location.top())));
    }
    alerts::dismiss_all_of(&history.run.store, &history.run.cell)?;
    Ok(restored)
}

/// A later rollback must not take this one's result for someone's work.
fn note_target(history: &History, target: &Snapshot, changes_anything: bool) -> Result {
    let mut run = history.run.clone();
    if !changes_anything || run.record.restored.contains(&target.number) {
        return Ok(());
    }
    run.record.restored.push(target.number);
    run.store_record()
}

fn check_undoable(caller: &Caller, prepared: &Prepared) -> Result {
    let (bytes, limit) = (prepared.plan.displaced.bytes, caller.policy.retention.bytes);
    if bytes > limit {
        return Err(failed!("the rollback would replace {bytes} bytes, and undo can save only {limit}")
            .hint("nothing was changed; name fewer paths, or raise undo_bytes in the policy"));
    }
    Ok(())
}

fn assess(Opened { repo, .. }: &Opened, target: &Target<'_>, draft: Draft) -> Result<Option<Prepared>> {
    match prescribed::assess(&repo.call, &repo.location, draft, target)? {
        Planned::Ready(prepared) => Ok(Some(*prepared)),
        Planned::Nothing(reply) if reply.status == 0 => Ok(None),
        Planned::Nothing(reply) => Err(reply.into()),
        Planned::Question(_) | Planned::Query(_) => {
            Err(failed!("this partial clone lacks an object that the rollback needs")
                .hint("nothing was changed; fetch with `git fetch --refetch --no-filter`, and try again"))
        }
    }
}
