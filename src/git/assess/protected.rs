//! Finds the changes to a cell's protected paths that a person has to see. It only reads.
//!
//! A change needs nobody if the new content is that of a *source*: a protected branch or its upstream.

use std::collections::BTreeSet;

use bstr::BString;

use super::effects::Analysis;
use crate::base::Result;
use crate::git::fence::{Fence, Source, lies_in};
use crate::git::objects::Kind as ObjectKind;
use crate::git::pathspec::Pathspec;
use crate::git::plan::FileChange;
use crate::git::remote::Answer;
use crate::git::repo::Area;
use crate::git::worktree::{self, Hashing};
use crate::git::{Mode, ObjectId, Repo, diff, remotes};
use crate::policy::{Effect, Kind};

/// A file as Git stores it, or its absence.
type Version = Option<(Mode, ObjectId)>;

/// The trees of the sources before the plan, and of what their remotes say of them now.
struct SourceTrees<'a> {
    repo: &'a Repo,
    trees: BTreeSet<ObjectId>,
}

fn tree_of(repo: &Repo, id: Option<ObjectId>) -> Result<Option<ObjectId>> {
    id.filter(|id| repo.objects.has(*id)).map_or(Ok(None), |id| repo.objects.peel(id, Some(ObjectKind::Tree)))
}

fn value(repo: &Repo, source: &Source) -> Option<ObjectId> {
    repo.ref_id(&source.name).ok().flatten()
}

pub fn in_worktree(repo: &Repo, path: &[u8]) -> Result<Version> {
    Ok(worktree::work_entry(repo, path, None, Hashing::Only)?.map(|entry| (entry.mode, entry.id)))
}

/// Whether the file at `path` is as HEAD has it.
pub fn is_committed(repo: &Repo, path: &[u8]) -> Result<bool> {
    Ok(in_worktree(repo, path)? == repo.objects.lookup(repo.head_tree()?, path)?)
}

impl<'a> SourceTrees<'a> {
    fn of(before: &Repo, after: &'a Repo, sources: &[Source], answers: &[Answer]) -> Result<Self> {
        let mut trees = BTreeSet::new();
        for source in sources {
            trees.extend(tree_of(after, value(before, source))?);
            let Some((remote, branch)) = &source.upstream else { continue };
            for answer in answers {
                if let Answer::Refs { url, advertisement, .. } = answer
                    && remotes::name_of(before, url) == remote.0
                {
                    let advertised = advertisement.refs.iter().find(|found| found.name == *branch);
                    trees.extend(tree_of(after, advertised.map(|found| found.id.0))?);
                }
            }
        }
        Ok(Self { repo: after, trees })
    }

    /// A link never counts, since it could lead to a place that the cell can write.
    fn have(&self, path: &[u8], version: Version) -> Result<bool> {
        if version.is_some_and(|(mode, _)| !mode.is_regular()) {
            return Ok(false);
        }
        for tree in &self.trees {
            if self.repo.objects.lookup(*tree, path)? == version {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Whether the plan takes away a file that is protected by a mount of its own. The cell could then make another.
fn uncovers(fence: &Fence, repo: &Repo, file: &FileChange) -> bool {
    fence.covers_alone(&repo.location.top().join(file.path.path())) && file.new.is_none_or(|new| !new.mode.is_regular())
}

/// The protected paths that get content which no source has.
fn unvouched(analysis: &Analysis<'_>, fence: &Fence, answers: &[Answer]) -> Result<BTreeSet<BString>> {
    let Analysis { before, after, changes, .. } = analysis;
    let is_file = |file: &&FileChange| file.old.iter().chain(&file.new).any(|content| content.mode.is_blob());
    let files = changes.files.iter().filter(|file| file.area == Area::Work && after.is_protected(&file.path));
    let files: Vec<&FileChange> = files.filter(is_file).collect();

    // Each is a path and what it is to hold.
    let mut versions: Vec<(BString, Version)> = Vec::new();
    // A cell can write a reserved path itself, and what is committed is not renamed when it ends.
    for change in changes.index.iter().filter(|_| after.location.private_index.is_none()) {
        if lies_in(&fence.bounds.reserved, &after.location.top().join(change.path.path())) {
            versions.extend(change.new.iter().map(|entry| (change.path.0.clone(), Some((entry.mode, entry.id)))));
        }
    }
    // What a source gains, the next command could check out unasked.
    let sources = fence.sources_for(&after.location);
    for source in sources.iter().filter(|_| !changes.refs.is_empty()) {
        let [old, new] = [before, after].map(|repo| tree_of(after, value(repo, source)));
        let (old, Some(new)) = (old?.unwrap_or(after.objects.empty_tree()), new?) else { continue };
        for change in diff::trees(&after.objects, old, new, &Pathspec::default())? {
            if after.is_protected(change.path()) {
                versions.push((change.path().into(), change.new.as_ref().map(|side| (side.mode, side.id))));
            }
        }
    }
    if files.is_empty() && versions.is_empty() {
        return Ok(BTreeSet::new());
    }

    let mut paths = BTreeSet::new();
    for file in files {
        let replaces_local_work = file.old.is_some_and(|old| old.mode.is_blob()) && !is_committed(before, &file.path)?;
        let version = in_worktree(after, &file.path)?;
        // A filter can drop content on its way in, so the file must also have been written from that very blob.
        let written_from = file.blob.map(|blob| blob.0).or(file.new.filter(|new| new.mode.is_blob()).map(|new| new.id));
        if replaces_local_work || uncovers(fence, after, file) || written_from != version.map(|(_, id)| id) {
            paths.insert(file.path.0.clone());
        } else {
            versions.push((file.path.0.clone(), version));
        }
    }
    let trees = SourceTrees::of(before, after, sources, answers)?;
    for (path, version) in versions {
        if !trees.have(&path, version)? {
            paths.insert(path);
        }
    }
    Ok(paths)
}

pub(super) fn find(analysis: &mut Analysis<'_>, answers: &[Answer]) -> Result {
    let Some(fence) = &analysis.after.call.fence else { return Ok(()) };
    let paths = unvouched(analysis, fence, answers)?;
    if !paths.is_empty() {
        let paths = paths.into_iter().collect();
        analysis.effects.push(Effect { paths, protected_path: true, ..Effect::new(Kind::Worktree) });
    }
    Ok(())
}
