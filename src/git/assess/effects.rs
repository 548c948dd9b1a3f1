//! Derives a plan's effects from its changes and from what remotes said. No verb declares them, so none can be
//! left out. It only reads.

use std::collections::{BTreeSet, HashMap};

use bstr::{BString, ByteSlice};

use super::changed::Changed;
use super::history::{HISTORY_FOLDERS, Known};
use super::losses::Losses;
use super::{Basis, States, linked, protected, ref_effects, secrets, settings};
use crate::approval::MAX_COMMITS;
use crate::base::Result;
use crate::git::plan::{Changes, FileChange, Hints, Id, Movement, Plan};
use crate::git::remote::Answer;
use crate::git::repo::{Area, Target, refs};
use crate::git::{ObjectId, Repo, remotes};
use crate::policy::{Effect, Kind};

const IN_PROGRESS: [&str; 8] =
    ["rr-cache", "rebase-merge", "rebase-apply", "sequencer", "MERGE_", "SQUASH_MSG", "BISECT_", "COMMIT_EDITMSG"];

/// What has been found out so far about a plan for a repository that exists.
pub(super) struct Analysis<'a> {
    /// The repository as it is, and as the plan leaves it.
    pub before: &'a Repo,
    pub after: &'a Repo,
    pub changes: &'a Changes,
    /// For each tracking ref that follows the plan's push, what that sets on the remote.
    pub pushed_values: HashMap<&'a [u8], Vec<Option<Target>>>,
    pub known: Known<'a>,
    pub losses: Losses<'a>,
    pub movements: Vec<Movement>,
    /// The commits that are new to history, or that a remote's ref gains.
    pub admitted: Vec<ObjectId>,
    pub effects: Vec<Effect>,
    examines_commits: bool,
    secrets: Vec<BString>,
}

pub(super) fn derive(basis: &Basis<'_>, states: &States, hints: &Hints, plan: &mut Plan) -> Result<Vec<Effect>> {
    let after = &states.after;
    let mut effects =
        if plan.creates { of_new_repository(after, plan)? } else { of_repository(basis, states, hints, plan)? };
    let large = &plan.changes.lfs;
    let mut sources: BTreeSet<BString> = large.iter().filter_map(|large| large.remote.as_deref().cloned()).collect();
    for answer in basis.answers {
        if let Answer::Objects { url, .. } = answer {
            sources.insert(remotes::name_of(after, url));
        }
    }
    // Objects from a remote are a fetch, also where no tracking ref moves.
    for remote in sources.into_iter().map(Some) {
        if !effects.iter().any(|effect| effect.kind == Kind::Fetch && effect.remote == remote) {
            effects.push(Effect { remote, ..Effect::new(Kind::Fetch) });
        }
    }
    if !plan.changes.packing.is_idle() {
        effects.push(Effect::new(Kind::Object));
    }
    let published = after.objects.spool.published();
    if effects.is_empty() {
        let only_refreshes = published.is_empty() && large.is_empty() && plan.changes.logs.is_empty();
        effects.push(Effect::new(if only_refreshes { Kind::Stage } else { Kind::Object }));
    }
    let size = published.iter().map(|(.., size)| *size).chain(large.iter().map(|large| large.pointer.size)).sum();
    Ok(effects.into_iter().map(|effect| Effect { size, displaces: plan.displaced.bytes, ..effect }).collect())
}

fn of_new_repository(after: &Repo, plan: &Plan) -> Result<Vec<Effect>> {
    let mut effects = Vec::new();
    // With no repository there is still the user's own config to change.
    let (outside, own): (Vec<_>, Vec<_>) =
        plan.changes.files.iter().partition(|file| file.config && file.area != Area::Git);
    if !own.is_empty() || outside.is_empty() {
        effects.push(Effect::new(Kind::Init));
    }
    // A new repository's own settings and refs are part of making it, unless they name a program.
    for file in own.into_iter().filter(|file| file.config) {
        effects.extend(settings::effects(after, file)?.into_iter().filter(|effect| effect.program));
    }
    for file in outside {
        effects.extend(settings::effects(after, file)?);
    }
    Ok(effects)
}

/// Also fills in the plan's review, and what undo has to save.
fn of_repository(basis: &Basis<'_>, states: &States, hints: &Hints, plan: &mut Plan) -> Result<Vec<Effect>> {
    let States { before, after } = states;
    let mut pushed_values = HashMap::<_, Vec<_>>::new();
    for update in plan.changes.push.iter().flat_map(|push| push.sending()) {
        if let Some(tracking) = &update.tracking {
            pushed_values.entry(tracking.as_slice()).or_default().push(update.new.map(|id| Target::Id(id.0)));
        }
    }
    let mut analysis = Analysis {
        pushed_values,
        before,
        after,
        changes: &plan.changes,
        known: Known::new(before, after, basis)?,
        losses: Losses::new(before, after, hints)?,
        movements: Vec::new(),
        admitted: Vec::new(),
        effects: Vec::new(),
        examines_commits: basis.examines_commits,
        secrets: Vec::new(),
    };
    ref_effects::find(&mut analysis)?;
    analysis.files()?;
    protected::find(&mut analysis, basis.answers)?;
    let Analysis { effects, movements, admitted, secrets, losses, .. } = analysis;
    if losses.relies_on_refs {
        // The person is told that some work lives on in another ref, so the approval is bound to those too.
        plan.scope.ref_prefixes.extend(HISTORY_FOLDERS.map(Into::into));
    }
    if losses.relies_on_stash {
        plan.scope.refs.insert("refs/stash".into());
    }
    plan.displaced = super::displaced::find(before, after, &plan.changes)?;
    let committed = effects.iter().filter(|effect| effect.reference.is_some()).flat_map(|effect| &effect.paths);
    plan.review.committed = committed.cloned().map(Into::into).collect();
    let protected = effects.iter().filter(|effect| effect.protected_path).flat_map(|effect| &effect.paths);
    plan.review.protected = protected.cloned().map(Into::into).collect();
    plan.review.stashes_taken = losses.stashes_taken.into_iter().map(Id).collect();
    plan.review.secrets = secrets.into_iter().map(Into::into).collect();
    plan.review.movements = movements;
    let mut seen = BTreeSet::new();
    plan.review.admitted = admitted.into_iter().filter(|id| seen.insert(*id)).take(MAX_COMMITS).map(Id).collect();
    plan.review.lost_commits = losses.commits.into_iter().map(Id).collect();
    plan.review.lost_files = losses.files.into_iter().map(Into::into).collect();
    Ok(effects)
}

impl Analysis<'_> {
    /// What `commits` change.
    pub fn examine(&self, commits: &[ObjectId]) -> Result<Changed> {
        if self.examines_commits { Changed::by(self.after, commits) } else { Ok(Changed::default()) }
    }

    /// Notes the secrets in `commits`, and says whether there are any. `changed` is what they change.
    pub fn scan(&mut self, commits: &[ObjectId], changed: &Changed) -> Result<bool> {
        let found = secrets::find(self.after, commits, changed)?;
        let any = !found.is_empty();
        self.secrets.extend(found);
        Ok(any)
    }

    /// Adds to the one effect of this kind that is about no ref.
    fn add(&mut self, kind: Kind, paths: impl IntoIterator<Item = BString>) {
        match self
            .effects
            .iter_mut()
            .find(|effect| effect.kind == kind && effect.reference.is_none() && !effect.discards)
        {
            Some(effect) => effect.paths.extend(paths),
            None => self.effects.push(Effect { paths: paths.into_iter().collect(), ..Effect::new(kind) }),
        }
    }

    fn files(&mut self) -> Result {
        let changes = self.changes;
        if !changes.index.is_empty() {
            self.add(Kind::Stage, changes.index.iter().map(|change| change.path.0.clone()));
        }
        // An entry whose blob is missing makes `git fsck` fail, and can't be committed.
        let entries = changes.index.iter().flat_map(|change| &change.new);
        let mut blobs = entries.filter(|entry| entry.mode.is_blob() && !entry.flags.intent_to_add);
        if self.after.location.private_index.is_none() && blobs.any(|entry| !self.after.objects.has(entry.id)) {
            self.add(Kind::Administer, []);
        }
        let mut written = Vec::new();
        for file in &changes.files {
            match &file.area {
                _ if file.config => self.effects.extend(settings::effects(self.after, file)?),
                Area::Work => written.push(file),
                Area::Git => self.git_file(file)?,
                Area::Folder(_) => {}
            }
        }
        self.losses.check_files(changes, &written)?;
        let lost = &self.losses.files;
        let others: Vec<BString> =
            written.iter().map(|file| file.path.0.clone()).filter(|path| !lost.contains(path)).collect();
        if !others.is_empty() {
            self.effects.push(Effect { paths: others, ..Effect::new(Kind::Worktree) });
        }
        if !lost.is_empty() {
            let kind = if written.is_empty() { Kind::Stage } else { Kind::Worktree };
            self.effects.push(Effect { paths: lost.iter().cloned().collect(), discards: true, ..Effect::new(kind) });
        }
        self.other_folders()
    }

    fn git_file(&mut self, file: &FileChange) -> Result {
        let own = self.after.location.linked_name().map(|name| cat!("worktrees/", name, "/")).unwrap_or_default();
        let name = file.path.strip_prefix(own.as_slice()).unwrap_or(&file.path);
        // The stash list is judged with the stash.
        if name == ref_effects::STASH_LIST {
            return Ok(());
        }
        // The log of a ref that changes, or a folder above one, goes with that ref.
        if let Some(logged) = cat!(name, "/").strip_prefix(b"logs/") {
            let changed = &self.after.draft.refs;
            let below = changed.range(BString::from(logged)..).next().is_some_and(|(name, _)| name.starts_with(logged));
            if below || logged.strip_suffix(b"/").is_some_and(|name| changed.contains_key(name.as_bstr())) {
                return Ok(());
            }
        }
        if let Some(fence) = &self.after.call.fence
            && fence.is_in_made_record(self.after, file)?
        {
            self.add(Kind::Worktree, []);
            return Ok(());
        }
        if name == b"shallow" {
            return self.shallow_boundary();
        }
        let progress = refs::is_pseudo(name) || IN_PROGRESS.iter().any(|start| name.starts_with(start.as_bytes()));
        self.add(if progress { Kind::Progress } else { Kind::Administer }, []);
        Ok(())
    }

    /// A boundary hides the commits behind it, and taking it away brings them into history. So it is part of a
    /// fetch only if a real remote drew it.
    fn shallow_boundary(&mut self) -> Result {
        let by_remote = self.known.remotes_drew_boundary()?;
        let discards = self.losses.check_boundary(by_remote)?;
        let kind = if by_remote { Kind::Fetch } else { Kind::Administer };
        self.effects.push(Effect { discards, ..Effect::new(kind) });
        Ok(())
    }

    /// Folders outside the worktree, such as a linked worktree that is made or removed.
    fn other_folders(&mut self) -> Result {
        let (changes, mut lost) = (self.changes, Vec::new());
        for files in changes.files.chunk_by(|one, other| one.area == other.area) {
            if let Area::Folder(root) = &files[0].area
                && !files.iter().all(|file| file.config)
            {
                // In a cell's own worktree, these are files like any other.
                match self.after.call.fence.as_ref().and_then(|fence| fence.below_top(root.path())) {
                    Some(inside) => self.add(Kind::Worktree, files.iter().map(|file| cat!(inside, "/", file.path))),
                    None => self.add(Kind::Administer, files.iter().map(|file| cat!(root, "/", file.path))),
                }
                lost.extend(linked::lost_files(self.before, changes, root, files)?);
            }
        }
        let mut detached = Vec::new();
        for file in changes.files.iter().filter(|file| file.area == Area::Git && file.new.is_none()) {
            if file.path.starts_with(b"worktrees/") && file.path.ends_with(b"/HEAD") {
                detached.extend(self.before.read_ref(&file.path).ok().flatten().and_then(|head| head.id()));
            }
        }
        detached.retain(|id| self.before.objects.has(*id));
        if self.losses.check_commits(&detached, None)? || !lost.is_empty() {
            self.effects.push(Effect { paths: lost.clone(), discards: true, ..Effect::new(Kind::Administer) });
            self.losses.files.extend(lost);
        }
        Ok(())
    }
}
