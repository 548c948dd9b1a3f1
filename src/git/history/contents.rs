//! `rev-list --objects`: the tags, trees and blobs that a range holds and its edges don't.

use std::collections::HashSet;

use bstr::BString;

use super::Revisions;
use crate::base::Result;
use crate::git::objects::Kind;
use crate::git::objects::tree::check_depth;
use crate::git::pathspec::Pathspec;
use crate::git::{Mode, ObjectId, Repo, revision};

/// What `--missing` does about an object that isn't there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Missing {
    /// Fetches it in a partial clone, and fails elsewhere.
    Error,
    AllowPromised,
    Allow,
}

/// Takes an object and its name.
type Visit<'a> = &'a mut dyn FnMut(ObjectId, &[u8]) -> Result;

pub struct Contents<'a> {
    repo: &'a Repo,
    /// Listed already, or not to be.
    seen: HashSet<ObjectId>,
    /// What the arguments name besides commits.
    named: Vec<(Kind, ObjectId, BString)>,
    missing: Missing,
    absent: Vec<ObjectId>,
}

impl<'a> Contents<'a> {
    /// `edges` are the hidden commits that border on the range.
    pub fn new(repo: &'a Repo, revisions: &Revisions, edges: &[ObjectId], missing: Missing) -> Result<Self> {
        let mut contents = Self { repo, seen: HashSet::new(), named: Vec::new(), missing, absent: Vec::new() };
        let mut hidden = edges
            .iter()
            .map(|id| Ok((Kind::Tree, repo.commit(*id)?.tree, BString::default())))
            .collect::<Result<Vec<_>>>()?;
        for tip in &revisions.tips {
            let list = if tip.hidden { &mut hidden } else { &mut contents.named };
            let (mut id, end) = (tip.id, repo.objects.peel(tip.id, None)?);
            while end.is_some_and(|end| end != id) {
                let data = repo.objects.read_as(Kind::Tag, id)?;
                let tag = gix_object::TagRef::from_bytes(&data, repo.objects.hash)?;
                list.push((Kind::Tag, id, tag.name.into()));
                id = tag.target();
            }
            let path = revision::locate(repo, &tip.name, None)
                .ok()
                .filter(|_| tip.name.contains(&b':'))
                .and_then(|named| named.entry);
            let kind = repo.objects.header(id)?.map(|(kind, _)| kind).filter(|kind| *kind != Kind::Commit);
            list.extend(kind.map(|kind| (kind, id, path.map(|(path, _)| path).unwrap_or_default())));
        }
        if repo.objects.promises.is_some() {
            contents.missing = Missing::Allow;
        }
        contents.visit(hidden, &Pathspec::default(), &mut |_, _| Ok(()))?;
        (contents.missing, contents.absent) = (missing, Vec::new());
        Ok(contents)
    }

    /// Gives what the arguments name, then `trees` and all below them. Returns those that are missing.
    pub fn list(mut self, trees: Vec<ObjectId>, paths: &Pathspec, each: Visit) -> Result<Vec<ObjectId>> {
        let mut objects = std::mem::take(&mut self.named);
        objects.extend(trees.into_iter().map(|id| (Kind::Tree, id, BString::default())));
        self.visit(objects, paths, each)?;
        if self.missing == Missing::AllowPromised
            && let Some(id) = self.repo.objects.unpromised(self.absent.iter().copied())?.first()
        {
            return Err(fatal!("unexpected missing object '{id}'"));
        }
        Ok(self.absent)
    }

    fn visit(&mut self, mut pending: Vec<(Kind, ObjectId, BString)>, paths: &Pathspec, each: Visit) -> Result {
        pending.reverse();
        while let Some((kind, id, name)) = pending.pop() {
            if !self.seen.insert(id) {
                continue;
            }
            if self.missing != Missing::Error && !self.repo.objects.has(id) {
                self.absent.push(id);
                continue;
            }
            each(id, &name)?;
            let folder = cat!(name, "/");
            if kind != Kind::Tree || paths.items.iter().any(|item| item.exclude && item.matches(&folder)) {
                continue;
            }
            check_depth(&name)?;
            let entries = self.repo.objects.tree(id)?;
            if self.missing == Missing::Error {
                self.repo.objects.provide(entries.iter().filter(|entry| entry.mode.is_blob()).map(|entry| entry.id))?;
            }
            for entry in entries.into_iter().rev().filter(|entry| !self.seen.contains(&entry.id)) {
                let path = cat!(name, if name.is_empty() { "" } else { "/" }, entry.name);
                if entry.mode == Mode::Tree && paths.may_hold(&cat!(path, "/")) {
                    pending.push((Kind::Tree, entry.id, path));
                } else if entry.mode.is_blob() && paths.matches(&path) {
                    // Callers use this listing to learn whether a range is complete.
                    if self.missing == Missing::Error && !self.repo.objects.has(entry.id) {
                        return Err(fatal!("missing blob object '{}'", entry.id));
                    }
                    pending.push((Kind::Blob, entry.id, path));
                }
            }
        }
        Ok(())
    }
}
