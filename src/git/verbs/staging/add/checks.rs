//! Finds the pathspecs of `git add` that name nothing that can be added.

use std::collections::BTreeSet;

use bstr::{BString, ByteSlice};

use super::Options;
use crate::base::Result;
use crate::git::index::Index;
use crate::git::pathspec::{Item, Pathspec};
use crate::git::verbs::staging::sparse::Sparse;
use crate::git::verbs::staging::tracked;
use crate::git::worktree::{self, Found, Ignores};
use crate::git::{Mode, Repo};

/// These fail the command, though the rest is still added.
#[derive(Default)]
pub struct Problems {
    pub ignored: BTreeSet<BString>,
    pub sparse: Vec<BString>,
}

fn plain(item: &Item) -> &[u8] {
    item.pattern.strip_suffix(b"/").unwrap_or(&item.pattern)
}

fn check_reachable(repo: &Repo, index: &Index, item: &Item) -> Result {
    let path = plain(item);
    for above in path.find_iter("/").map(|slash| path[..slash].as_bstr()) {
        if worktree::work_mode(repo, above)? == Some(Mode::Link) {
            return Err(fatal!("pathspec '{}' is beyond a symbolic link", item.original));
        }
        if index.get(above).is_some_and(|entry| entry.mode == Mode::Submodule) {
            return Err(fatal!("pathspec '{}' is in submodule '{above}'", item.original).hint("run the command there"));
        }
    }
    Ok(())
}

/// The ignored file or folder that an item spells out, if there is one.
fn ignored_part<'a>(repo: &Repo, index: &Index, ignores: &Ignores, item: &'a Item) -> Result<Option<&'a [u8]>> {
    let fixed = &item.pattern[..item.literal];
    for end in fixed.find_iter("/").chain((!fixed.is_empty() && !fixed.ends_with(b"/")).then_some(fixed.len())) {
        let part = &fixed[..end];
        let Some(mode) = worktree::work_mode(repo, part)? else { break };
        let is_folder = mode == Mode::Tree;
        if (is_folder || index.stages(part).is_empty()) && ignores.is_ignored(part, is_folder)? {
            return Ok(Some(part));
        }
    }
    Ok(None)
}

/// `new` is what is untracked and about to be added.
pub fn run(
    repo: &Repo,
    options: &Options,
    spec: &Pathspec,
    new: &[Found],
    ignores: &Ignores,
    sparse: &Sparse,
) -> Result<Problems> {
    let (index, mut problems) = (repo.index()?, Problems::default());
    for item in &spec.items {
        check_reachable(repo, &index, item)?;
        if options.adds_new_files() {
            problems.ignored.extend(ignored_part(repo, &index, ignores, item)?.map(BString::from));
        }
    }
    let present = index.candidates(spec).iter().filter(|entry| !sparse.excludes(entry)).map(tracked::spec_path);
    let paths: Vec<_> = new.iter().map(|found| found.path.as_slice().into()).chain(present).collect();
    for item in spec.unmatched(paths.iter().map(AsRef::as_ref)) {
        let must_be_tracked = options.refresh || (options.update && !options.renormalize && !options.ignore_errors);
        if index.entries().iter().any(|entry| sparse.excludes(entry) && item.matches(&tracked::spec_path(entry))) {
            problems.sparse.push(item.original.clone());
            continue;
        }
        let exists = worktree::work_mode(repo, plain(item))?
            .is_some_and(|mode| mode == Mode::Tree || plain(item) == item.pattern);
        if must_be_tracked || !(exists || options.ignore_missing) {
            return Err(fatal!("pathspec '{}' did not match any files", item.original));
        }
        if !exists && ignores.is_ignored(plain(item), item.pattern.ends_with(b"/"))? {
            problems.ignored.insert(item.pattern.clone());
        }
    }
    Ok(problems)
}
