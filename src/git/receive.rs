//! The other side of a push to a repository on this machine: what that accepts, and whether a draft does just that.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::BString;

use super::assess::untrusted::prescribed::{self, Prescription};
use super::assess::untrusted::unsound;
use super::assess::{self, Basis};
use super::jobs::{ReceiveJob, Refusals};
use super::objects::{Incoming, Spool};
use super::plan::{Changes, Draft, FileChange, Id, IndexChange, Planned, Proposed, RefChange};
use super::remote::lfs::Upload;
use super::remote::local::{advertisement, is_hidden, open};
use super::remote::push::{Push, Report, Sent, Update};
use super::remote::{Service, pack};
use super::repo::{Area, Content, Target};
use super::support::{self, Occasion};
use super::{Invocation, Mode, ObjectId, Repo, lfs, worktrees};
use crate::base::{Bytes, Result};

/// A worker, or in advisory mode this process.
pub trait Drafter {
    /// Checks and indexes a pack for `repo`. `None` if it is empty.
    fn index(&self, repo: &Repo, pack: &Path) -> Result<Option<Incoming>>;

    fn draft(&self, repo: &Repo, job: ReceiveJob) -> Result<(Refusals, Draft)>;
}

/// The updates that are not refused, each by the name of the ref that it leads to, and the pack that came with them.
struct Accepted {
    refs: BTreeSet<(BString, Option<ObjectId>)>,
    pack: Option<Incoming>,
    examines_commits: bool,
}

impl Prescription for Accepted {
    fn has_ref(&self, change: &RefChange) -> bool {
        let is_symbolic = matches!(change.new, Some(Target::Symbolic(_)));
        !is_symbolic && self.refs.contains(&(change.name.0.clone(), change.new.as_ref().and_then(Target::id)))
    }

    fn has_entries(&self, _: &IndexChange) -> Result<bool> {
        Ok(false)
    }

    fn has_file(&self, file: &FileChange, _: &Repo) -> Result<bool> {
        let is_stash_list = file.area == Area::Git && file.path.0 == "logs/refs/stash" && !file.config;
        let is_plain = file.new.is_none_or(|new| new == Content::new(Mode::File, new.id));
        Ok(is_stash_list && is_plain && self.refs.iter().any(|(name, _)| name == "refs/stash"))
    }

    fn has_pack(&self, pack: &Incoming) -> bool {
        self.pack.as_ref() == Some(pack)
    }

    fn examines_commits(&self) -> bool {
        self.examines_commits
    }
}

/// Why Git's receiving end would refuse this update.
fn objection(repo: &Repo, update: &Update, checked_out: bool) -> Result<Option<&'static str>> {
    let allows = |key| {
        let setting = repo.config.string(key).unwrap_or_default();
        ["ignore", "warn", "false"].iter().any(|value| setting.eq_ignore_ascii_case(value.as_bytes()))
    };
    let is_branch = update.name.starts_with(b"refs/heads/");
    Ok(match update.new {
        _ if is_hidden(repo, Service::Push, &update.name) => Some("deny updating a hidden ref"),
        _ if checked_out && !allows("receive.denyCurrentBranch") => Some("branch is currently checked out"),
        None if is_branch && repo.config.bool_or("receive.denyDeletes", false)? => Some("deletion prohibited"),
        None if repo.head()?.branch.as_ref() == Some(&update.name.0) && !allows("receive.denyDeleteCurrent") => {
            Some("deletion of the current branch prohibited")
        }
        Some(_) if is_branch && update.forced && repo.config.bool_or("receive.denyNonFastForwards", false)? => {
            Some("non-fast-forward")
        }
        _ => None,
    })
}

/// Plans the storing of a push's LFS objects in the repository at `path`.
pub fn receive_lfs(from: &Repo, upload: &Upload, path: &Path, folder: &Path) -> Result<(Invocation, Planned)> {
    let mut repo = open(path)?;
    repo.objects.spool = Arc::new(Spool::in_folder(folder));
    upload.copy(from, &repo)?;
    let (call, location) = (&repo.call, &repo.location);
    let changes = Changes { lfs: lfs::additions(&repo), ..Changes::default() };
    if changes.lfs.is_empty() {
        return Ok((call.clone(), Planned::Nothing(Default::default())));
    }
    let basis = Basis::local(call, location, &repo.objects.halt);
    Ok((call.clone(), assess::assess(&basis, Proposed::of(changes, repo.objects.hash), repo.objects.spool.clone())?))
}

/// The repository on this machine that a push goes to.
pub struct Destination {
    pub repo: Repo,
    /// Where the push's URL leads.
    pub path: PathBuf,
    /// A policy file of its own will judge the plan.
    pub has_rules: bool,
}

impl Destination {
    /// With no rule to judge them and no ref refused, the sender's examination of the commits serves for both ends.
    pub fn examines_commits(&self, refused: &BTreeMap<Bytes, Bytes>) -> bool {
        self.has_rules || !refused.is_empty()
    }
}

/// Plans the other side of a push. Its pack waits in `folder`.
pub fn receive(
    from: &Repo,
    push: &Push,
    to: &Destination,
    folder: &Path,
    drafter: &dyn Drafter,
) -> Result<(Sent, Invocation, Planned)> {
    let Destination { repo, path, .. } = to;
    support::check(repo, Occasion { names: &["receive"], ..Occasion::default() })
        .map_err(|error| error.hint("push to it over SSH, where its own Git follows that setting"))?;
    if let Some(hook) = crate::git::hooks::skipped_hooks(repo, &["receive"]).first() {
        return Err(fatal!("'{}' has a {hook} hook, and ztac-git starts no program for a repository", path.display())
            .hint("push to it over SSH, where its own Git runs the hook"));
    }
    let call = repo.call.clone();
    let due = match push.due(&advertisement(repo, Service::Push)?) {
        Ok(due) => due,
        Err(moved) => return Ok((Sent::Moved(moved), call, Planned::Nothing(Default::default()))),
    };
    let tips: Vec<ObjectId> = due.iter().filter_map(|update| Some(update.new?.0)).collect();
    let file = tempfile::NamedTempFile::new_in(folder)?;
    let mut out = BufWriter::new(file.as_file());
    pack::write(&from.objects, pack::contents(from, &tips, &push.known())?, &mut out)?;
    out.flush()?;
    let pack = drafter.index(repo, file.path())?;
    let is_atomic = push.atomic || push.is_one_proven_ref();
    let (refused, planned) = plan_updates(from, to, &due, pack, is_atomic, drafter)?;
    // The refs were compared before the pack was written. Apply checks only the values that planning found afterwards.
    let expected: BTreeMap<&Bytes, Option<Id>> = due.iter().map(|update| (&update.name, update.old)).collect();
    let is_overtaken = |change: &&RefChange| {
        let old = change.old.as_ref().and_then(Target::id).map(Id);
        expected.get(&change.name).is_some_and(|expected| *expected != old)
    };
    if let Planned::Ready(prepared) = &planned
        && let Some(change) = prepared.plan.changes.refs.iter().find(is_overtaken)
    {
        return Ok((Sent::Moved(vec![cat!("the remote: ", change.name)]), call, Planned::Nothing(Default::default())));
    }
    Ok((Sent::Report(Report { refused, messages: BString::default() }), call, planned))
}

/// Gives the refs that are refused too, each with the reason.
fn plan_updates(
    from: &Repo,
    to: &Destination,
    due: &[&Update],
    pack: Option<Incoming>,
    is_atomic: bool,
    drafter: &dyn Drafter,
) -> Result<(BTreeMap<Bytes, Bytes>, Planned)> {
    let (repo, mut refused) = (&to.repo, BTreeMap::new());
    let in_use = worktrees::branches_in_use(repo, false)?;
    for update in due {
        refused.extend(
            objection(repo, update, in_use.contains_key(&update.name.0))?
                .map(|why| (update.name.clone(), Bytes::from(why))),
        );
    }
    let updates = due.iter().map(|update| (Update::clone(update), refused.get(&update.name).cloned())).collect();
    let job = ReceiveJob {
        call: repo.call.clone(),
        location: repo.location.clone(),
        pack: pack.clone(),
        is_whole: from.shallow()?.is_empty(),
        updates,
        is_atomic,
    };
    let (refusals, draft) = drafter.draft(repo, job)?;
    refused.extend(refusals);
    let mut accepted = Accepted { refs: BTreeSet::new(), pack, examines_commits: to.examines_commits(&refused) };
    for update in due.iter().filter(|update| !refused.contains_key(&update.name)) {
        if is_atomic && !refused.is_empty() {
            return Err(unsound("it takes a part of an atomic push"));
        }
        let name = if update.new.is_some() { repo.follow_ref(&update.name)?.0 } else { update.name.0.clone() };
        accepted.refs.insert((name, update.new.map(|id| id.0)));
    }
    let planned = prescribed::assess(&repo.call, &repo.location, draft, &accepted)?;
    // The record is going to say that each of them has arrived.
    let changed: BTreeSet<&BString> = match &planned {
        Planned::Ready(prepared) => prepared.plan.changes.refs.iter().map(|change| &change.name.0).collect(),
        _ => BTreeSet::new(),
    };
    for (name, new) in accepted.refs.iter().filter(|(name, _)| !changed.contains(name)) {
        if repo.ref_id(name)? != *new {
            return Err(unsound(format!("it neither updates '{name}' nor refuses to")));
        }
    }
    Ok((refused, planned))
}
