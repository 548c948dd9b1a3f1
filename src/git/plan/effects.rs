//! Derives a plan's effects from its changes. No verb declares them, so none can be left out.

use std::collections::{BTreeMap, BTreeSet};

use bstr::{BString, ByteSlice};

use super::losses::Losses;
use super::{Changes, FileChange, Id, Movement, Plan, Planner, linked, settings};
use crate::base::Result;
use crate::git::objects::Kind as ObjectKind;
use crate::git::pathspec::Pathspec;
use crate::git::repo::{Area, Target, get_or_try, refs};
use crate::git::{ObjectId, Repo, diff};
use crate::policy::{Effect, Kind};

const IN_PROGRESS: [&str; 7] =
    ["rebase-merge", "rebase-apply", "sequencer", "MERGE_", "SQUASH_MSG", "BISECT_", "COMMIT_EDITMSG"];

struct Analysis<'a> {
    /// The repository as it is, and as the plan leaves it.
    before: Repo,
    after: &'a Repo,
    fetched: &'a BTreeMap<BString, BString>,
    history: std::sync::OnceLock<Vec<ObjectId>>,
    losses: Losses,
    movements: Vec<Movement>,
    secrets: Vec<BString>,
    effects: Vec<Effect>,
}

pub fn derive(planner: &Planner, plan: &mut Plan) -> Result<Vec<Effect>> {
    let after = &planner.repo;
    let published = after.objects.spool.published();
    let mut effects = Vec::new();
    if plan.creates {
        // With no repository there is still the user's own config to change.
        let (outside, own): (Vec<_>, Vec<_>) =
            plan.changes.files.iter().partition(|file| file.config && file.area != Area::Git);
        effects.extend((!own.is_empty() || outside.is_empty()).then(|| Effect::new(Kind::Init)));
        // A new repository's own settings and refs are part of making it, unless they name a program or a remote.
        for file in own.into_iter().filter(|file| file.config) {
            effects.extend(settings::effects(after, file)?.into_iter().filter(|effect| effect.program));
        }
        let remotes: BTreeSet<&BString> = planner.fetched.values().collect();
        effects.extend(
            remotes.into_iter().map(|remote| Effect { remote: Some(remote.clone()), ..Effect::new(Kind::Fetch) }),
        );
        for file in outside {
            effects.extend(settings::effects(after, file)?);
        }
    } else {
        let mut before = plan.open(&after.call, &after.objects.spool, planner.old_index.as_ref())?;
        before.objects.checked = false;
        let mut analysis = Analysis {
            before,
            after,
            fetched: &planner.fetched,
            history: Default::default(),
            losses: Losses::new(planner),
            movements: Vec::new(),
            secrets: Vec::new(),
            effects: Vec::new(),
        };
        analysis.run(plan)?;
        plan.displaced = super::displaced::find(&analysis.before, after, &plan.changes)?;
        effects = analysis.effects;
        let committed = effects.iter().filter(|effect| effect.reference.is_some()).flat_map(|effect| &effect.paths);
        plan.review.committed = committed.cloned().map(Into::into).collect();
        plan.review.secrets = analysis.secrets.into_iter().map(Into::into).collect();
        plan.review.movements = analysis.movements;
        plan.review.lost_commits = analysis.losses.commits.into_iter().map(Id).collect();
        plan.review.lost_files = analysis.losses.files.into_iter().map(Into::into).collect();
    }
    let large = &plan.changes.lfs;
    for remote in large.iter().filter_map(|large| large.remote.as_deref()).collect::<BTreeSet<_>>() {
        let effect = Effect { remote: Some(remote.clone()), ..Effect::new(Kind::Fetch) };
        effects.extend((!effects.contains(&effect)).then_some(effect));
    }
    if effects.is_empty() {
        effects.push(Effect::new(if published.is_empty() && large.is_empty() && plan.changes.logs.is_empty() {
            Kind::Stage
        } else {
            Kind::Object
        }));
    }
    let size = published.iter().map(|(.., size)| *size).chain(large.iter().map(|large| large.pointer.size)).sum();
    Ok(effects.into_iter().map(|effect| Effect { size, displaces: plan.displaced.bytes, ..effect }).collect())
}

/// The commits that HEAD, branches, tags and remote-tracking refs are at.
pub fn history_tips(repo: &Repo) -> Result<Vec<ObjectId>> {
    let mut ids: BTreeSet<ObjectId> = repo.head()?.id.into_iter().collect();
    for start in ["refs/heads/", "refs/tags/", "refs/remotes/"] {
        ids.extend(repo.refs(start.as_bytes())?.into_values().filter_map(|target| target.id()));
    }
    ids.into_iter().filter_map(|id| repo.objects.peel(id, Some(ObjectKind::Commit)).transpose()).collect()
}

/// The paths that `commits` change, and those that differ between the two of `net`. `seen` is told each new blob.
pub(super) fn changed_paths(
    repo: &Repo,
    commits: &[ObjectId],
    net: Option<(Option<ObjectId>, Option<ObjectId>)>,
    mut seen: impl FnMut(Option<ObjectId>),
) -> Result<Vec<BString>> {
    let (mut pairs, mut paths) = (Vec::from_iter(net), BTreeSet::new());
    for id in commits {
        pairs.push((repo.commit(*id)?.parents.first().copied(), Some(*id)));
    }
    for (from, to) in pairs {
        for change in
            diff::trees(&repo.objects, repo.tree_or_empty(from)?, repo.tree_or_empty(to)?, &Pathspec::default())?
        {
            paths.insert(BString::from(change.path()));
            seen(change.new.map(|side| side.id));
        }
    }
    Ok(paths.into_iter().collect())
}

impl Analysis<'_> {
    fn run(&mut self, plan: &Plan) -> Result {
        for change in plan.changes.refs.iter().filter(|change| change.name.0 != "HEAD") {
            self.reference(&change.name, matches!(change.new, Some(Target::Symbolic(_))))?;
        }
        // HEAD also moves when the ref behind it does, and that ref need not be a branch.
        let (old, new) = (self.before.head()?, self.after.head()?);
        let on_branch = new.branch.as_ref().is_some_and(|name| name.starts_with(b"refs/heads/"));
        if old != new && !(on_branch && old.branch == new.branch) {
            self.head(on_branch, old.branch.is_none())?;
        }
        for (mut effect, movement) in
            plan.changes.push.as_ref().map_or(Ok(Vec::new()), |push| super::outgoing::effects(self.after, push))?
        {
            effect.secret = self.scan(&movement.gained.iter().map(|id| id.0).collect::<Vec<_>>())?;
            self.effects.push(effect);
            self.movements.push(movement);
        }
        if !plan.changes.index.is_empty() {
            self.push(Kind::Stage, plan.changes.index.iter().map(|change| change.path.0.clone()));
        }
        let mut worktree = Vec::new();
        for file in &plan.changes.files {
            match &file.area {
                _ if file.config => self.effects.extend(settings::effects(self.after, file)?),
                Area::Work => worktree.push(file),
                Area::Git => self.git_file(file)?,
                Area::Folder(_) => {}
            }
        }
        self.losses.check_files(&self.before, self.after, &plan.changes, &worktree)?;
        let lost = self.losses.files.clone();
        let others = worktree.iter().map(|file| file.path.0.clone()).filter(|path| lost.binary_search(path).is_err());
        for (paths, discards) in [(others.collect(), false), (lost, true)] {
            self.effects.extend((!paths.is_empty()).then(|| Effect { paths, discards, ..Effect::new(Kind::Worktree) }));
        }
        self.other_folders(&plan.changes)
    }

    fn push(&mut self, kind: Kind, paths: impl IntoIterator<Item = BString>) {
        match self.effects.iter_mut().find(|effect| effect.kind == kind && effect.reference.is_none()) {
            Some(effect) => effect.paths.extend(paths),
            None => self.effects.push(Effect { paths: paths.into_iter().collect(), ..Effect::new(kind) }),
        }
    }

    fn commits(&self, name: &[u8]) -> Result<[Option<ObjectId>; 2]> {
        let commit =
            |repo: &Repo| repo.ref_id(name)?.map_or(Ok(None), |id| repo.objects.peel(id, Some(ObjectKind::Commit)));
        Ok([commit(&self.before)?, commit(self.after)?])
    }

    /// The commits up to `new` that were in no history before.
    fn fresh(&self, old: Option<ObjectId>, new: Option<ObjectId>) -> Result<Vec<ObjectId>> {
        let Some(new) = new.filter(|new| Some(*new) != old) else { return Ok(Vec::new()) };
        // Commits that this plan makes are in no history, which spares a look at every ref.
        if old.is_some() && !self.after.objects.is_stored(new) {
            let gained = self.after.range(&[new], old.as_slice())?;
            if gained.iter().all(|id| !self.after.objects.is_stored(*id)) {
                return Ok(gained);
            }
        }
        self.after.range(&[new], get_or_try(&self.history, || history_tips(&self.before))?)
    }

    fn reference(&mut self, name: &[u8], symbolic: bool) -> Result {
        // A file system that folds case would take refs/HEADS/main for the branch.
        let folded = name.to_ascii_lowercase();
        let under = |start: &str| folded.starts_with(start.as_bytes());
        let plain = if refs::is_pseudo(name) || under("refs/bisect/") || under("refs/rewritten/") {
            Some(Kind::Progress)
        } else if folded == b"refs/stash" {
            return self.stash();
        } else if under("refs/notes/") || under("refs/replace/") {
            Some(Kind::Overlay)
        } else if !under("refs/") {
            Some(Kind::Administer)
        } else {
            (!under("refs/heads/") && !under("refs/tags/") && !under("refs/remotes/")).then_some(Kind::PrivateRef)
        };
        // A tag that was there before is the owner's, wherever its new value is from.
        let follows = under("refs/remotes/") || (under("refs/tags/") && self.before.read_ref(name)?.is_none());
        if let Some(remote) = self.fetched.get(name.as_bstr()).filter(|_| follows) {
            self.effects.push(Effect {
                reference: Some(name.into()),
                remote: Some(remote.clone()),
                ..Effect::new(Kind::Fetch)
            });
            return Ok(());
        }
        if let Some(kind) = plain {
            self.effects.push(Effect { reference: Some(name.into()), ..Effect::new(kind) });
            return Ok(());
        }
        let [old, new] = self.commits(name)?;
        let fresh = self.fresh(old, new)?;
        let kind = match (old, new) {
            _ if !fresh.is_empty() => Kind::Commit,
            _ if under("refs/tags/") => Kind::Tag,
            _ if under("refs/remotes/") => Kind::Fetch,
            (None, Some(_)) if !symbolic => Kind::CreateBranch,
            (Some(_), None) => Kind::DeleteBranch,
            _ => Kind::MoveBranch,
        };
        self.movement(name, kind, [old, new], fresh)
    }

    fn head(&mut self, on_branch: bool, was_detached: bool) -> Result {
        let [old, new] = self.commits(b"HEAD")?;
        let fresh = if on_branch { Vec::new() } else { self.fresh(old, new)? };
        if !fresh.is_empty() {
            return self.movement(b"HEAD", Kind::Commit, [old, new], fresh);
        }
        let discards = was_detached && self.losses.check_commits(self.after, old.as_slice())?;
        self.effects.push(Effect { reference: Some("HEAD".into()), discards, ..Effect::new(Kind::Switch) });
        Ok(())
    }

    fn movement(&mut self, name: &[u8], kind: Kind, [old, new]: [Option<ObjectId>; 2], fresh: Vec<ObjectId>) -> Result {
        let repo = self.after;
        let mut effect = Effect { reference: Some(name.into()), ..Effect::new(kind) };
        // What a pull brings is on the remote already.
        effect.secret = self.fetched.is_empty() && self.scan(&fresh)?;
        let (gained, dropped) = match (old, new) {
            // HEAD takes nothing from a branch by leaving it.
            _ if name == b"HEAD" && self.before.head()?.branch.is_some() => (fresh, Vec::new()),
            (Some(old), Some(new)) => (repo.range(&[new], &[old])?, repo.range(&[old], &[new])?),
            _ => (fresh, Vec::new()),
        };
        effect.rewrites = !dropped.is_empty();
        if (effect.rewrites || new.is_none()) && kind != Kind::Fetch {
            // Commits that are rewritten live on as their successors.
            effect.discards = self.losses.check_commits(repo, old.as_slice())? && kind != Kind::Commit;
        }
        let net = effect.rewrites.then_some((old, new));
        effect.paths = changed_paths(repo, &gained, net, |blob| self.losses.keep(blob))?;
        self.effects.push(effect);
        let ids = |ids: Vec<ObjectId>| ids.into_iter().map(Id).collect();
        self.movements.push(Movement { name: name.into(), gained: ids(gained), dropped: ids(dropped) });
        Ok(())
    }

    /// Notes the secrets in `commits`, and says whether there are any.
    fn scan(&mut self, commits: &[ObjectId]) -> Result<bool> {
        let found = super::secrets::find(self.after, commits)?;
        let any = !found.is_empty();
        self.secrets.extend(found);
        Ok(any)
    }

    fn stash(&mut self) -> Result {
        if self.effects.iter().all(|effect| effect.kind != Kind::Stash) {
            let discards = self.losses.check_stashes(&self.before, self.after)?;
            self.effects.push(Effect { reference: Some("refs/stash".into()), discards, ..Effect::new(Kind::Stash) });
        }
        Ok(())
    }

    fn git_file(&mut self, file: &FileChange) -> Result {
        let own = self.after.location.linked_name().map(|name| cat!("worktrees/", name, "/")).unwrap_or_default();
        let name = file.path.strip_prefix(own.as_slice()).unwrap_or(&file.path);
        if name == b"logs/refs/stash" {
            return self.stash();
        }
        // The log of a ref that changes, or a folder above one, goes with that ref.
        if let Some(logged) = cat!(name, "/").strip_prefix(b"logs/") {
            let changed = &self.after.draft.refs;
            let below = changed.range(BString::from(logged)..).next().is_some_and(|(name, _)| name.starts_with(logged));
            if below || logged.strip_suffix(b"/").is_some_and(|name| changed.contains_key(name.as_bstr())) {
                return Ok(());
            }
        }
        if name == b"shallow" {
            self.push(Kind::Fetch, []);
            return Ok(());
        }
        let progress = refs::is_pseudo(name) || IN_PROGRESS.iter().any(|start| name.starts_with(start.as_bytes()));
        self.push(if progress { Kind::Progress } else { Kind::Administer }, []);
        Ok(())
    }

    /// Folders outside the worktree, such as a linked worktree that is made or removed.
    fn other_folders(&mut self, changes: &Changes) -> Result {
        let mut lost = Vec::new();
        for files in changes.files.chunk_by(|one, other| one.area == other.area) {
            if let Area::Folder(root) = &files[0].area
                && !files.iter().all(|file| file.config)
            {
                self.push(Kind::Administer, files.iter().map(|file| cat!(root, "/", file.path)));
                lost.extend(linked::lost_files(&self.before, changes, root, files)?);
            }
        }
        let mut detached = Vec::new();
        for file in changes.files.iter().filter(|file| file.area == Area::Git && file.new.is_none()) {
            if file.path.starts_with(b"worktrees/") && file.path.ends_with(b"/HEAD") {
                detached.extend(self.before.read_ref(&file.path).ok().flatten().and_then(|head| head.id()));
            }
        }
        detached.retain(|id| self.before.objects.has(*id));
        if (!detached.is_empty() && self.losses.check_commits(self.after, &detached)?) || !lost.is_empty() {
            self.effects.push(Effect { paths: lost.clone(), discards: true, ..Effect::new(Kind::Administer) });
            self.losses.files.extend(lost);
            self.losses.files.sort();
        }
        Ok(())
    }
}
