//! The files that `grep` searches.

use bstr::{BString, ByteSlice};

use crate::base::bytes::as_path;
use crate::base::{Bytes, Result};
use crate::git::index::Index;
use crate::git::objects::expansion::Expansion;
use crate::git::objects::tree::check_depth;
use crate::git::pathspec::Pathspec;
use crate::git::verbs::empty_repo;
use crate::git::verbs::inspect::checked_out_submodule;
use crate::git::worktree::{self, FoundKind, Ignores};
use crate::git::{Invocation, Mode, ObjectId, Repo};

pub struct File {
    /// From the top of the outermost worktree or tree.
    pub path: BString,
    /// `None` for what is in the worktree.
    pub blob: Option<ObjectId>,
}

/// Takes a run of files, with the repository that holds their blobs.
pub type Visit<'a> = &'a mut dyn FnMut(&Repo, &[File]) -> Result;

pub struct Selection {
    pub spec: Pathspec,
    /// How many folders deep to go below each path that was named.
    pub depth: Option<usize>,
    pub submodules: bool,
}

impl Selection {
    fn takes(&self, path: &[u8]) -> bool {
        let near = |depth: usize| {
            let within = |start: usize| path.get(start + 1..).unwrap_or_default().find_iter("/").count() <= depth;
            let mut items = self.spec.items.iter().filter(|item| !item.exclude && item.matches(path));
            (self.spec.is_empty() && within(0)) || items.any(|item| item.has_wildcard() || within(item.pattern.len()))
        };
        self.spec.matches(path) && self.depth.is_none_or(near)
    }

    /// The submodule at `path`, if it is to be searched. `base` is where `repo` itself lies.
    fn submodule(&self, repo: &Repo, base: &[u8], path: &[u8], mode: Mode) -> Result<Option<Repo>> {
        let wanted = self.submodules && mode == Mode::Submodule && self.spec.may_hold(&cat!(path, "/"));
        if wanted { checked_out_submodule(repo, &path[base.len()..], mode) } else { Ok(None) }
    }

    /// What the index lists, as it is staged or as it is in the worktree.
    pub fn tracked(&self, repo: &Repo, base: &[u8], cached: bool, visit: Visit) -> Result {
        let (index, mut files) = (repo.index()?, Vec::new());
        for entry in index.paths().filter_map(<[_]>::first).filter(|entry| cached || !entry.flags.skip_worktree) {
            let (path, staged) = (cat!(base, entry.path), cached || entry.flags.assume_unchanged);
            let has_content = !staged || (entry.stage == 0 && !entry.flags.intent_to_add);
            if let Some(nested) = self.submodule(repo, base, &path, entry.mode)? {
                visit(repo, &std::mem::take(&mut files))?;
                self.tracked(&nested, &cat!(path, "/"), cached, visit)?;
            } else if entry.mode.is_regular() && has_content && self.takes(&path) {
                files.push(File { path, blob: staged.then_some(entry.id) });
            }
        }
        visit(repo, &files)
    }

    pub fn in_tree(&self, repo: &Repo, base: &[u8], tree: ObjectId, visit: Visit) -> Result {
        let (mut pending, mut files) = (vec![(BString::from(base), Mode::Tree, tree)], Vec::new());
        let mut expansion = Expansion::of(&repo.objects, &[tree]);
        while let Some((path, mode, id)) = pending.pop() {
            if mode == Mode::Tree && (path == base || self.spec.may_hold(&path)) {
                check_depth(&path)?;
                pending.extend(expansion.enter(id, &path)?.into_iter().rev().map(|child| {
                    (cat!(path, child.name, if child.mode == Mode::Tree { "/" } else { "" }), child.mode, child.id)
                }));
            } else if let Some(nested) = self.submodule(repo, base, &path, mode)? {
                visit(repo, &std::mem::take(&mut files))?;
                self.in_tree(&nested, &cat!(path, "/"), nested.commit(id)?.tree, visit)?;
            } else if mode.is_regular() && self.takes(&path) {
                files.push(File { path, blob: Some(id) });
            }
        }
        visit(repo, &files)
    }

    /// Every file in the worktree, tracked or not. Only with `nested` are other repositories' files among them.
    pub fn on_disk(&self, repo: &Repo, base: &[u8], ignoring: bool, nested: bool) -> Result<Vec<File>> {
        let ignores = if ignoring { Ignores::standard(repo) } else { Ignores::none(repo) }?;
        // The walk reports another repository only if all of it is asked for.
        let spec = if nested { &Pathspec::default() } else { &self.spec };
        let mut files = Vec::new();
        for found in worktree::untracked(repo, &Index::default(), spec, &ignores, false)?
            .into_iter()
            .filter(|found| !found.ignored)
        {
            let path = cat!(base, found.path);
            if found.kind == FoundKind::File && self.takes(&path) {
                files.push(File { path, blob: None });
            } else if found.kind == FoundKind::Repository && nested && self.spec.may_hold(&path) {
                let cwd = Bytes::of_path(&repo.location.top().join(as_path(&found.path)));
                files.extend(self.on_disk(
                    &empty_repo(&Invocation { cwd, ..repo.call.clone() })?,
                    &path,
                    ignoring,
                    true,
                )?);
            }
        }
        Ok(files)
    }
}
