//! Copies a cell's objects into a plan for its home.

use std::collections::{HashMap, HashSet};

use crate::base::Result;
use crate::git::assess::history_tips;
use crate::git::lfs::{self, Pointer};
use crate::git::objects::Kind;
use crate::git::{Mode, ObjectId, Repo, revision};

/// Copies the commits up to `tip` that the history of `to` lacks, with their files.
pub fn history(from: &Repo, to: &Repo, tip: ObjectId) -> Result {
    let mut copier = Copier { from, to, trees: HashSet::new() };
    // A cell lacks what this plan has brought from another.
    let mut known = history_tips(to)?;
    known.retain(|id| from.objects.has(*id));
    for id in revision::range(from, &[tip], &known)? {
        let commit = from.commit(id)?;
        let parent = commit.parents.first().map(|id| from.commit(*id)).transpose()?;
        copier.object(Kind::Commit, id)?;
        copier.tree(commit.tree, parent.map(|parent| parent.tree))?;
    }
    Ok(())
}

struct Copier<'a> {
    from: &'a Repo,
    to: &'a Repo,
    trees: HashSet<ObjectId>,
}

impl Copier<'_> {
    fn object(&self, kind: Kind, id: ObjectId) -> Result {
        let (from, to) = (&self.from.objects, &self.to.objects);
        if !to.is_stored(id) {
            to.write(kind, &from.read_as(kind, id)?)?;
        }
        Pointer::in_blob(from, id)?.map_or(Ok(()), |pointer| lfs::copy(self.to, self.from, pointer))
    }

    /// Copies what `new` has that `old`, its parent commit's tree, hasn't.
    fn tree(&mut self, new: ObjectId, old: Option<ObjectId>) -> Result {
        let mut pending = vec![(new, old)];
        let mut seen = HashSet::new();
        while let Some((new, old)) = pending.pop() {
            if Some(new) == old || self.trees.contains(&new) || !seen.insert((new, old)) {
                continue;
            }
            // Only a tree that was copied whole can be passed over when it comes again.
            self.trees.extend(old.is_none().then_some(new));
            self.object(Kind::Tree, new)?;
            let before = old.map_or(Ok(Vec::new()), |old| self.from.objects.tree(old))?;
            let before: HashMap<_, _> = before.iter().map(|entry| (&entry.name, entry)).collect();
            for entry in self.from.objects.tree(new)? {
                let was = before.get(&entry.name).filter(|was| was.mode == entry.mode).map(|was| was.id);
                match entry.mode {
                    Mode::Tree => pending.push((entry.id, was)),
                    Mode::Submodule => {}
                    _ if was == Some(entry.id) => {}
                    _ => self.object(Kind::Blob, entry.id)?,
                }
            }
        }
        Ok(())
    }
}
