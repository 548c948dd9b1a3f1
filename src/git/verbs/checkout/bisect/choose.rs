//! Chooses the commit that best halves the suspects.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use crate::base::Result;
use crate::git::pathspec::Pathspec;
use crate::git::{ObjectId, Repo, diff, revision};

struct Node {
    id: ObjectId,
    /// Positions among the suspects.
    parents: Vec<usize>,
    /// It touches the paths that the search is limited to.
    counts: bool,
}

/// The commits that lead to the bad one and to no good one, oldest first.
pub struct Suspects {
    nodes: Vec<Node>,
    /// How many of them count.
    pub total: usize,
}

pub struct Limits {
    pub spec: Pathspec,
    pub first_parent: bool,
}

pub struct Pick {
    /// `None` if all are skipped.
    pub commit: Option<ObjectId>,
    /// How many suspects lead to the best commit, itself included.
    pub below: usize,
    /// Skipped commits that were passed over.
    pub passed: Vec<ObjectId>,
}

/// The parents to follow from a commit, and whether it touches the paths.
fn simplify(
    repo: &Repo,
    id: ObjectId,
    limits: &Limits,
    matters: impl Fn(&ObjectId) -> bool,
) -> Result<(Vec<ObjectId>, bool)> {
    let mut commit = repo.commit(id)?;
    commit.parents.truncate(if limits.first_parent { 1 } else { usize::MAX });
    if limits.spec.is_empty() {
        return Ok((commit.parents, true));
    }
    let differs = |tree| diff::trees(&repo.objects, tree, commit.tree, &limits.spec).map(|changes| !changes.is_empty());
    let (any_matters, mut counts) = (commit.parents.iter().any(&matters), false);
    for parent in commit.parents.iter().filter(|parent| matters(parent) || !any_matters) {
        if differs(repo.commit(*parent)?.tree)? {
            counts = true;
        } else if any_matters {
            return Ok((vec![*parent], false));
        }
    }
    counts |= commit.parents.is_empty() && differs(repo.objects.empty_tree())?;
    Ok((commit.parents, counts))
}

impl Suspects {
    pub fn find(repo: &Repo, bad: ObjectId, good: &[ObjectId], limits: &Limits) -> Result<Self> {
        let mut order = revision::range(repo, &[bad], good)?;
        let inside: HashSet<ObjectId> = order.iter().copied().collect();
        let (mut reached, mut pending) = (HashMap::new(), vec![bad]);
        while let Some(id) = pending.pop() {
            if inside.contains(&id) && !reached.contains_key(&id) {
                let (parents, counts) = simplify(repo, id, limits, |id| inside.contains(id) || good.contains(id))?;
                pending.extend(&parents);
                reached.insert(id, (parents, counts));
            }
        }
        order.retain(|id| reached.contains_key(id));
        order.reverse();
        let position: HashMap<ObjectId, usize> = order.iter().copied().zip(0..).collect();
        let node = |id: ObjectId| {
            let (parents, counts) = reached.get(&id)?;
            Some(Node {
                id,
                parents: parents.iter().filter_map(|id| position.get(id).copied()).collect(),
                counts: *counts,
            })
        };
        let nodes: Vec<Node> = order.into_iter().filter_map(node).collect();
        Ok(Self { total: nodes.iter().filter(|node| node.counts).count(), nodes })
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// `seen` is scratch space that holds, for each commit, the last one from which it was reached.
    fn count_below(&self, top: usize, seen: &mut [Option<usize>]) -> usize {
        let (mut pending, mut count) = (vec![top], 0);
        while let Some(at) = pending.pop() {
            if seen[at].replace(top) != Some(top) {
                count += usize::from(self.nodes[at].counts);
                pending.extend(&self.nodes[at].parents);
            }
        }
        count
    }

    /// Each counting commit with the number at or below it. Merges are weighed first, then the lines between
    /// them. With `hurry`, the first to come out near the middle is the only result.
    fn weigh(&self, hurry: bool) -> Vec<(ObjectId, usize)> {
        let root = |node: &Node| node.parents.is_empty().then_some(usize::from(node.counts));
        let mut weights: Vec<Option<usize>> = self.nodes.iter().map(root).collect();
        let (mut waiting, mut seen) = (Vec::from_iter(0..self.nodes.len()), vec![None; self.nodes.len()]);
        waiting.sort_by_key(|at| self.nodes[*at].parents.len() < 2);
        while !waiting.is_empty() {
            let before = waiting.len();
            for at in std::mem::take(&mut waiting) {
                let node = &self.nodes[at];
                weights[at] = match node.parents[..] {
                    [] => continue,
                    [parent] => weights[parent].map(|weight| weight + usize::from(node.counts)),
                    _ => Some(self.count_below(at, &mut seen)),
                };
                let central = |weight: usize| (2 * weight).abs_diff(self.total) < (self.total / 1024).max(2);
                match weights[at] {
                    Some(weight) if hurry && node.counts && central(weight) => return vec![(node.id, weight)],
                    Some(_) => {}
                    None => waiting.push(at),
                }
            }
            // Only a corrupt history has a loop.
            if waiting.len() == before {
                break;
            }
        }
        let weighed = self.nodes.iter().zip(weights).filter(|(node, _)| node.counts);
        weighed.filter_map(|(node, weight)| Some((node.id, weight?))).collect()
    }

    pub fn pick(&self, bad: ObjectId, skipped: &[ObjectId]) -> Pick {
        let mut ranked = self.weigh(skipped.is_empty());
        let by_id = |id: ObjectId| (!skipped.is_empty()).then_some(id);
        ranked.sort_by_key(|(id, weight)| (Reverse((self.total - weight).min(*weight)), by_id(*id)));
        let (best, below) = ranked.first().map_or((None, 0), |(id, weight)| (Some(*id), *weight));
        if best.is_none_or(|best| !skipped.contains(&best)) {
            return Pick { commit: best, below, passed: Vec::new() };
        }
        let (passed, open): (Vec<_>, Vec<_>) = ranked.into_iter().partition(|(id, _)| skipped.contains(id));
        // Untestable commits come in runs, so go as far as possible from them and from both ends.
        let fences: Vec<usize> = passed.iter().map(|(_, weight)| *weight).chain([0, self.total]).collect();
        let clearance = |weight: usize| fences.iter().map(|fence| fence.abs_diff(weight)).min();
        let furthest = open.iter().min_by_key(|(id, weight)| (*id == bad, Reverse(clearance(*weight))));
        Pick { commit: furthest.map(|(id, _)| *id), below, passed: passed.into_iter().map(|(id, _)| id).collect() }
    }
}

/// About how many more tests `total` suspects take.
pub fn steps_left(total: usize) -> u32 {
    let Some(bits) = total.checked_ilog2().filter(|_| total >= 3) else { return 0 };
    if 3 * total > 4 << bits { bits } else { bits - 1 }
}
