//! Simplifies history to what explains some paths, as "History Simplification" in git-log(1) describes.

use std::collections::{HashMap, HashSet};

use super::Walk;
use super::commits::Key;
use crate::base::Result;
use crate::git::{ObjectId, diff, revision};

impl Walk<'_> {
    pub(super) fn prunes(&self) -> bool {
        (!self.revisions.paths.is_empty() && !self.selection.ignore_paths) || self.selection.simplify_by_decoration
    }

    fn same_paths(&self, old: ObjectId, new: ObjectId) -> Result<bool> {
        Ok(diff::trees(&self.repo.objects, old, new, &self.revisions.paths)?.is_empty())
    }

    fn lacks_paths(&self, key: Key) -> Result<bool> {
        self.same_paths(self.repo.objects.empty_tree(), self.commits[key].tree)
    }

    fn same_as_parent(&self, key: Key, parent: Key) -> Result<bool> {
        if self.selection.simplify_by_decoration && self.printer.decorations()?.has(self.commits[key].id) {
            return Ok(false);
        }
        Ok(self.revisions.paths.is_empty() || self.same_paths(self.commits[parent].tree, self.commits[key].tree)?)
    }

    /// Learns whether the commit changes the paths. A merge that has them from one parent keeps only that one.
    pub(super) fn compare_with_parents(&mut self, key: Key) -> Result {
        let count = self.commits[key].parents.len();
        if !self.prunes() || (count == 1 && self.selection.sparse) {
            return Ok(());
        } else if count == 0 {
            self.commits[key].is.unchanged = self.lacks_paths(key)?;
            return Ok(());
        }
        let mut same_as = Vec::new();
        for parent in self.commits.parents(key, self.selection.first_parent) {
            self.commits.load(parent)?;
            let same = self.same_as_parent(key, parent)?;
            self.commits[key].is.pull |= same_as.is_empty() && !same;
            if same && !self.selection.full_history && self.commits.matters(parent) {
                let node = &mut self.commits[key];
                (node.parents, node.is.unchanged) = (vec![parent], !(self.selection.show_pulls && node.is.pull));
                return Ok(());
            }
            if !same && self.selection.remove_empty && self.lacks_paths(parent)? {
                self.commits[parent].parents.clear();
            }
            same_as.push(same);
        }
        self.commits[key].is.unchanged = self.agrees_with_parents(key, &same_as);
        if same_as.len() > 1
            && self.selection.full_history
            && (self.selection.simplify_merges || !self.selection.sparse)
        {
            self.commits[key].same_as = same_as;
        }
        Ok(())
    }

    /// Parents outside the range count only if there is no other.
    fn agrees_with_parents(&self, key: Key, same_as: &[bool]) -> bool {
        let parents = &self.commits[key].parents;
        // Under --first-parent the second is not compared, yet it may be what matters.
        let any_matters = parents.iter().take(same_as.len().max(2)).any(|parent| self.commits.matters(*parent));
        parents.iter().zip(same_as).all(|(parent, same)| *same || self.commits.matters(*parent) != any_matters)
    }

    /// Judges a merge again, after its parents have changed.
    pub(super) fn review_merge(&mut self, key: Key) {
        if self.commits[key].same_as.len() > 1 {
            self.commits[key].is.unchanged = self.agrees_with_parents(key, &self.commits[key].same_as);
        }
    }

    fn keeps_shape(&self) -> bool {
        self.selection.rewrite_parents || self.selection.children
    }

    pub(super) fn is_simplified_away(&self, key: Key) -> bool {
        let node = &self.commits[key];
        let joins = || node.parents.iter().filter(|parent| self.commits.matters(**parent)).count() > 1;
        let holds_shape = || self.keeps_shape() && ((self.selection.show_pulls && node.is.pull) || joins());
        node.is.unchanged && !self.selection.sparse && !holds_shape()
    }

    /// The one parent that history goes on through, if there is just one.
    fn sole_parent(&self, key: Key) -> Option<Key> {
        let parents = &self.commits[key].parents;
        if self.selection.first_parent || parents.len() == 1 {
            return parents.first().copied();
        }
        let mut mattering = parents.iter().copied().filter(|parent| self.commits.matters(*parent));
        mattering.next().filter(|_| mattering.next().is_none())
    }

    /// Gives the commit new parents, one for each old one. `None` and repeats drop out.
    fn replace_parents(&mut self, key: Key, new: Vec<Option<Key>>) {
        let node = &mut self.commits[key];
        let (old_same, mut seen) = (std::mem::take(&mut node.same_as), HashSet::new());
        node.parents.clear();
        for (at, parent) in new.into_iter().enumerate() {
            if let Some(parent) = parent.filter(|parent| seen.insert(*parent)) {
                node.parents.push(parent);
                node.same_as.extend(old_same.get(at));
            }
        }
        if let [same] = node.same_as[..] {
            node.is.unchanged = same && !self.selection.sparse;
            node.same_as.clear();
        }
    }

    /// Replaces each parent with its nearest ancestor that changes the paths.
    pub(super) fn rewrite_parents(&mut self, key: Key) -> Result {
        if (self.prunes() || self.selection.lines.is_some()) && !self.selection.sparse && self.keeps_shape() {
            let parents = self.commits.parents(key, false).into_iter();
            let new = parents.map(|parent| self.nearest_change(parent)).collect::<Result<_>>()?;
            self.replace_parents(key, new);
        }
        Ok(())
    }

    fn nearest_change(&mut self, mut key: Key) -> Result<Option<Key>> {
        loop {
            // Under `--first-parent` the walk never reads the other parents, which stay as they are.
            if self.streams() && self.commits[key].is.loaded {
                self.expand(key)?;
            }
            let node = &self.commits[key];
            match self.sole_parent(key) {
                _ if node.is.hidden || !node.is.unchanged => return Ok(Some(key)),
                _ if node.parents.is_empty() => return Ok(None),
                Some(parent) => key = parent,
                None => return Ok(Some(key)),
            }
        }
    }

    /// `--simplify-merges`. In `list`, children come before their parents.
    pub(super) fn without_needless_merges(&mut self, list: &[Key]) -> Result<Vec<Key>> {
        let places: HashMap<Key, usize> = list.iter().enumerate().map(|(at, key)| (*key, at)).collect();
        let mut stand_ins: HashMap<Key, Key> = HashMap::new();
        for &key in list.iter().rev() {
            if self.commits[key].is.hidden {
                continue;
            }
            let mut parents = self.commits.parents(key, false);
            for parent in parents.iter_mut().take(if self.selection.first_parent { 1 } else { usize::MAX }) {
                *parent = stand_ins.get(parent).copied().unwrap_or(*parent);
            }
            if self.selection.first_parent {
                self.commits[key].parents = parents;
            } else {
                self.replace_parents(key, parents.into_iter().map(Some).collect());
                self.drop_needless_parents(key, &places)?;
            }
            let marks = self.commits[key].is;
            let needless = marks.unchanged && !(self.selection.show_pulls && marks.pull);
            stand_ins.extend(self.sole_parent(key).filter(|_| needless).map(|parent| (key, parent)));
        }
        Ok(list.iter().copied().filter(|key| !stand_ins.contains_key(key)).collect())
    }

    /// Drops parents that another leads to, and roots that lack the paths.
    fn drop_needless_parents(&mut self, key: Key, places: &HashMap<Key, usize>) -> Result {
        let parents = self.commits.parents(key, false);
        if parents.len() < 2 {
            return Ok(());
        }
        let mut kept = Vec::new();
        for &parent in &parents {
            let node = &self.commits[parent];
            let others = parents.iter().copied().filter(|other| *other != parent).collect();
            let needless = (node.parents.is_empty() && node.is.unchanged) || self.leads_to(others, parent, places)?;
            kept.push((!needless).then_some(parent));
        }
        // One parent that has the paths as they are stays: it is the one that default simplification follows.
        let same: Vec<usize> =
            (0..parents.len()).filter(|at| self.commits[key].same_as.get(*at) == Some(&true)).collect();
        if let Some(&first) = same.first().filter(|_| same.iter().all(|at| kept[*at].is_none())) {
            kept[first] = Some(parents[first]);
        }
        if kept.contains(&None) {
            self.replace_parents(key, kept);
            if !self.commits[key].is.unchanged {
                self.review_merge(key);
            }
        }
        Ok(())
    }

    fn leads_to(&self, mut from: Vec<Key>, target: Key, places: &HashMap<Key, usize>) -> Result<bool> {
        let (limit, mut seen) = (places.get(&target), HashSet::new());
        while let Some(key) = from.pop() {
            match (places.get(&key), limit) {
                _ if key == target => return Ok(true),
                _ if !seen.insert(key) => {}
                (Some(place), _) if limit.is_none_or(|limit| place < limit) => from.extend(&self.commits[key].parents),
                (None, _)
                    if (self.commits[target].is.hidden || limit.is_none())
                        && revision::is_ancestor(self.repo, self.commits[target].id, self.commits[key].id)? =>
                {
                    return Ok(true);
                }
                _ => {}
            }
        }
        Ok(false)
    }
}
