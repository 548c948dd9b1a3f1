//! Makes the commits of a stash.

use bstr::{BString, ByteSlice};

use super::Stash;
use crate::base::Result;
use crate::git::identity::{Role, Signature};
use crate::git::index::Index;
use crate::git::message::{Signing, write_commit};
use crate::git::objects::Commit;
use crate::git::pathspec::Pathspec;
use crate::git::planner::Planner;
use crate::git::pretty::format_commit;
use crate::git::worktree::{self, Found, FoundKind, Ignores, store_files, with_local_changes};
use crate::git::{Mode, ObjectId, Repo, checkout, diff, revision};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Untracked {
    #[default]
    Left,
    Taken,
    /// Ignored files too.
    AllTaken,
}

/// What goes into a stash. The whole index always does.
#[derive(Default)]
pub struct Choice {
    pub spec: Pathspec,
    pub untracked: Untracked,
    pub only_staged: bool,
    /// HEAD's tree with the hunks that were picked, in place of the worktree.
    pub picked: Option<ObjectId>,
    pub message: BString,
}

impl Choice {
    /// The untracked files, empty folders and repositories that are chosen.
    pub fn untracked(&self, repo: &Repo) -> Result<Vec<Found>> {
        let mut found = self.untracked_or_protected(repo)?;
        found.retain(|found| !repo.is_protected(&found.path));
        Ok(found)
    }

    /// The untracked files that would be chosen, were they not protected from the caller's cell.
    pub fn protected(&self, repo: &Repo) -> Result<Vec<Found>> {
        let mut found = if repo.call.fence.is_some() { self.untracked_or_protected(repo)? } else { Vec::new() };
        found.retain(|found| found.kind == FoundKind::File && repo.is_protected(&found.path));
        Ok(found)
    }

    fn untracked_or_protected(&self, repo: &Repo) -> Result<Vec<Found>> {
        let ignores = match self.untracked {
            Untracked::Left => return Ok(Vec::new()),
            Untracked::Taken => Ignores::standard(repo)?,
            Untracked::AllTaken => Ignores::none(repo)?,
        };
        let mut found = worktree::untracked(repo, &*repo.index()?, &self.spec, &ignores, false)?;
        found.retain(|found| !found.ignored);
        Ok(found)
    }
}

/// Whether there is anything to stash. What happens within a submodule doesn't count.
pub fn has_changes(repo: &Repo, choice: &Choice) -> Result<bool> {
    let (index, plumbing) = (repo.index()?, diff::Options::plumbing(repo)?);
    let counts = |change: &diff::Change| change.old.iter().chain(&change.new).any(|side| side.mode != Mode::Submodule);
    Ok(repo.head()?.id.is_none()
        || plumbing.tree_to_index(repo, repo.head_tree()?, &index, &choice.spec)?.iter().any(counts)
        || worktree::local_changes(repo, &index, &choice.spec)?
            .iter()
            .any(|local| local.is_change() && local.entry.mode.is_blob() && !repo.is_protected(&local.entry.path))
        || choice.untracked(repo)?.iter().any(|found| found.kind != FoundKind::Folder))
}

fn work_tree(repo: &Repo, base: ObjectId, staged: ObjectId, spec: &Pathspec) -> Result<ObjectId> {
    let mut index = with_local_changes(repo, spec)?;
    // The owner's edit of a protected file stays where it is.
    if repo.call.fence.is_some() {
        index.add(
            repo.index()?.entries().iter().filter(|entry| repo.is_protected(&entry.path)).cloned().collect::<Vec<_>>(),
        );
    }
    // A file whose removal is staged may still be there, and the reset that follows overwrites it.
    let removed = diff::trees(&repo.objects, base, staged, spec)?.into_iter().filter(|change| change.new.is_none());
    let removed: Vec<_> = removed.map(|change| (change.path().into(), None)).collect();
    index.add(store_files(repo, &removed)?);
    index.write_tree(&repo.objects)
}

/// A stash needs no identity to be set up.
fn identity(repo: &Repo, role: Role) -> Result<Signature> {
    let known = repo.partial_identity(role)?;
    let or = |value: BString, fallback: &str| if value.is_empty() { fallback.into() } else { value };
    Ok(Signature { name: or(known.name, "git stash"), email: or(known.email, "git@stash"), ..known })
}

fn commit(planner: &mut Planner, tree: ObjectId, parents: Vec<ObjectId>, message: BString) -> Result<ObjectId> {
    let (author, committer) = (identity(&planner.repo, Role::Author)?, identity(&planner.repo, Role::Committer)?);
    write_commit(planner, Commit::new(tree, parents, author, committer, message), Signing::Never)
}

/// Gives the stash and its message. No ref or file changes.
pub fn create(planner: &mut Planner, choice: &Choice) -> Result<(Stash, BString)> {
    if checkout::report_conflicts(planner)? {
        return Err(failed!("cannot stash a conflict").hint("resolve it, and `git add` the result"));
    }
    let (repo, head, index) = (&planner.repo, planner.repo.head()?, planner.repo.index()?);
    let id = head.id.ok_or_else(|| failed!("You do not have the initial commit yet"))?;
    if let Some(entry) = index.entries().iter().find(|entry| entry.flags.intent_to_add && !choice.only_staged) {
        return Err(failed!("cannot stash '{}', which is only intended to be added", entry.path).hint("`git add` it"));
    }
    let (base, staged) = (repo.head_tree()?, index.write_tree(&repo.objects)?);
    if choice.only_staged && base == staged {
        return Err(failed!("No staged changes"));
    }
    let work = match choice.picked {
        Some(tree) => tree,
        None if choice.only_staged => staged,
        None => work_tree(repo, base, staged, &choice.spec)?,
    };
    let branch = head.short_branch().unwrap_or(b"(no branch)".as_bstr());
    let place = cat!(branch, ": ", format_commit(repo, id, b"%h %s")?);
    let mut parents = vec![id, commit(planner, staged, vec![id], cat!("index on ", place, "\n"))?];
    if choice.untracked != Untracked::Left {
        let (repo, mut others) = (&planner.repo, Index::default());
        let files = choice.untracked(repo)?.into_iter().filter(|found| found.kind == FoundKind::File);
        others.add(store_files(repo, &files.map(|found| (found.path, None)).collect::<Vec<_>>())?);
        let tree = others.write_tree(&repo.objects)?;
        parents.push(commit(planner, tree, Vec::new(), cat!("untracked files on ", place, "\n"))?);
    }
    let message =
        if choice.message.is_empty() { cat!("WIP on ", place) } else { cat!("On ", branch, ": ", choice.message) };
    let id = commit(planner, work, parents, message.clone())?;
    Ok((Stash::read(&planner.repo, id)?, message))
}

/// Sets local changes aside, if there are any, in a stash that is on no list.
pub fn autostash(planner: &mut Planner) -> Result<Option<ObjectId>> {
    let choice = Choice { message: "autostash".into(), ..Choice::default() };
    if !has_changes(&planner.repo, &choice)? {
        return Ok(None);
    }
    let (stash, _) = create(planner, &choice).map_err(|why| fatal!("Cannot autostash: {why}"))?;
    put!(planner.out, "Created autostash: ", revision::abbreviate(&planner.repo, stash.id)?, "\n")?;
    checkout::force(planner, stash.base)?;
    Ok(Some(stash.id))
}
