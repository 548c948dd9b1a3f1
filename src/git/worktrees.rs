//! A repository's worktrees, and the branches that they use.

use std::collections::HashMap;

use bstr::{BString, ByteSlice};

use super::repo::{Head, Location, real_path};
use super::{Invocation, Repo};
use crate::base::bytes::{as_path, of_path};
use crate::base::{Bytes, Result};

#[derive(Clone, Debug)]
pub struct Worktree {
    /// Its folder's name under `worktrees/`. The main worktree has none.
    pub name: Option<BString>,
    /// Absolute. It may no longer exist.
    pub path: Bytes,
    pub bare: bool,
    pub head: Head,
    /// The one that the command runs in.
    pub current: bool,
}

impl Worktree {
    /// The name by which any worktree reaches one of this one's own files or refs, such as `HEAD`.
    pub fn own(&self, file: &str) -> BString {
        match &self.name {
            Some(name) => cat!("worktrees/", name, "/", file),
            None => cat!("main-worktree/", file),
        }
    }
}

/// The main worktree, then the linked ones by path.
pub fn list(repo: &Repo) -> Result<Vec<Worktree>> {
    repo.note(|scope| scope.ref_prefixes.extend(["worktrees/".into(), "main-worktree/".into()]));
    let (common, here) = (&repo.location.common_dir, repo.location.linked_name());
    let bare = repo.config.bool_or("core.bare", here.is_none() && repo.location.work_dir.is_none())?;
    let mut places = Vec::new();
    for name in repo.git_folder("worktrees")? {
        let Some(pointer) = repo.git_file(cat!("worktrees/", name, "/gitdir"))? else { continue };
        let pointer = pointer.trim_ascii_end();
        let path = as_path(pointer.strip_suffix(b"/.git").unwrap_or(pointer));
        let beside = common.path().join("worktrees").join(as_path(&name));
        let path = if path.is_absolute() { path.to_owned() } else { real_path(&beside.join(path)) };
        places.extend((!pointer.is_empty()).then(|| (BString::from(of_path(&path)), Some(name))));
    }
    places.sort();
    places.insert(0, (common.strip_suffix(b"/.git").unwrap_or(common).into(), None));
    let describe = |(path, name): (BString, Option<BString>)| {
        let mut worktree = Worktree {
            bare: bare && name.is_none(),
            current: name.as_ref().map(|name| name.as_bstr()) == here,
            head: Head { branch: None, id: None },
            path: path.into(),
            name,
        };
        let head = worktree.own("HEAD");
        // One worktree's broken HEAD must not stop work in the others.
        if let Some((last, id)) = repo.follow_ref(&head).ok().filter(|_| !worktree.bare) {
            worktree.head = Head { branch: (last != head).then_some(last), id };
        }
        worktree
    };
    Ok(places.into_iter().map(describe).collect())
}

/// The full names of the branches that a rebase or bisection in `worktree` will come back to or move.
pub fn branches_in_progress(repo: &Repo, worktree: &Worktree) -> Result<Vec<BString>> {
    let mut branches = Vec::new();
    for file in ["rebase-merge/head-name", "rebase-apply/head-name", "rebase-merge/update-refs"] {
        let text = repo.git_file(worktree.own(file))?.unwrap_or_default();
        branches.extend(text.lines().filter(|line| line.starts_with(b"refs/")).map(BString::from));
    }
    let bisected = repo.git_file(worktree.own("BISECT_START"))?;
    branches.extend(bisected.map(|name| cat!("refs/heads/", name.trim_ascii())));
    Ok(branches)
}

/// Each branch that a worktree is on, or is rebasing or bisecting, by its full name.
pub fn branches_in_use(repo: &Repo, others_only: bool) -> Result<HashMap<BString, Worktree>> {
    let mut used = HashMap::new();
    for worktree in list(repo)?.into_iter().filter(|one| !(one.bare || one.current && others_only)) {
        for branch in branches_in_progress(repo, &worktree)?.into_iter().chain(worktree.head.branch.clone()) {
            used.entry(branch).or_insert_with(|| worktree.clone());
        }
    }
    Ok(used)
}

pub fn using(repo: &Repo, branch: &[u8], others_only: bool) -> Result<Option<Worktree>> {
    Ok(branches_in_use(repo, others_only)?.remove(branch.as_bstr()))
}

/// This repository as seen from `top`, if that folder says it is one of its linked worktrees.
pub fn linked_at(repo: &Repo, top: &Bytes) -> Result<Option<Repo>> {
    let found = Location::at_git_dir(&top.path().join(".git")).ok().flatten();
    let ours = |found: &Location| found.common_dir == repo.location.common_dir && found.linked_name().is_some();
    let call = Invocation { cwd: top.clone(), ..repo.call.clone() };
    found.filter(ours).map(|found| Repo::open(&call, Location { work_dir: Some(top.clone()), ..found })).transpose()
}
