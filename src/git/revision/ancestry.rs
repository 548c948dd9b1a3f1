//! Which commits lead to which.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use crate::base::Result;
use crate::git::{ObjectId, Repo};

/// How many more commits to look at once the walk seems over, in case clocks were wrong.
const SLACK: usize = 5;

struct Node {
    parents: Vec<ObjectId>,
    hidden: bool,
    queued: bool,
}

/// The history of some commits. It is walked only as far as each question needs, and no part of it twice.
#[derive(Default)]
pub struct History {
    nodes: HashMap<ObjectId, Node>,
    queue: BinaryHeap<(i64, Reverse<usize>, ObjectId)>,
    /// How many commits have been queued, which orders those of one second.
    count: usize,
    /// How many queued commits aren't hidden.
    wanted: usize,
}

impl History {
    pub fn of(repo: &Repo, tips: impl IntoIterator<Item = ObjectId>) -> Result<Self> {
        let mut history = Self::default();
        tips.into_iter().try_for_each(|id| history.reach(repo, id, true))?;
        Ok(history)
    }

    /// The commits that `tips` lead to and this history lacks, newest first. After an error, ask no more.
    pub fn lacks(&mut self, repo: &Repo, tips: &[ObjectId]) -> Result<Vec<ObjectId>> {
        tips.iter().try_for_each(|id| self.reach(repo, *id, false))?;
        let (mut found, mut oldest, mut slack) = (Vec::new(), i64::MAX, SLACK);
        while let Some(&(time, _, id)) = self.queue.peek() {
            slack = if self.wanted > 0 || time >= oldest { SLACK } else { slack - 1 };
            let Some(node) = self.nodes.get_mut(&id).filter(|_| slack > 0) else { break };
            self.queue.pop();
            node.queued = false;
            let (hide, parents) = (node.hidden, node.parents.clone());
            if !hide {
                self.wanted -= 1;
                oldest = oldest.min(time);
                found.push(id);
            }
            parents.into_iter().try_for_each(|parent| self.reach(repo, parent, hide))?;
        }
        found.retain(|id| self.nodes.get(id).is_some_and(|node| !node.hidden));
        for id in &found {
            self.nodes.remove(id);
        }
        Ok(found)
    }

    fn reach(&mut self, repo: &Repo, id: ObjectId, hidden: bool) -> Result {
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            match self.nodes.get_mut(&id) {
                None => {
                    let commit = repo.commit(id)?;
                    self.queue.push((commit.committer.time.seconds, Reverse(self.count), id));
                    self.nodes.insert(id, Node { parents: commit.parents, hidden, queued: true });
                    self.count += 1;
                    self.wanted += usize::from(!hidden);
                }
                Some(node) if hidden && !node.hidden => {
                    node.hidden = true;
                    if node.queued { self.wanted -= 1 } else { pending.extend(&node.parents) }
                }
                Some(_) => {}
            }
        }
        Ok(())
    }
}

/// A [`History`] that is begun when it is first asked.
#[derive(Default)]
pub struct LazyHistory(Cell<Option<History>>);

impl LazyHistory {
    /// As [`History::lacks`]. `own_tips` must give the same each time.
    pub fn lacks(
        &self,
        repo: &Repo,
        tips: &[ObjectId],
        own_tips: impl FnOnce() -> Result<Vec<ObjectId>>,
    ) -> Result<Vec<ObjectId>> {
        let mut history = match self.0.take() {
            Some(history) => history,
            None => History::of(repo, own_tips()?)?,
        };
        let found = history.lacks(repo, tips)?;
        self.0.set(Some(history));
        Ok(found)
    }

    /// Takes in all that [`Self::lacks`] has just given, whose other parents it has already.
    pub fn adopt(&mut self, commits: &[ObjectId]) {
        if let Some(history) = self.0.get_mut() {
            let node = || Node { parents: Vec::new(), hidden: true, queued: false };
            history.nodes.extend(commits.iter().map(|id| (*id, node())));
        }
    }
}

/// The commits that `tips` lead to and `hidden` don't, newest first.
pub fn range(repo: &Repo, tips: &[ObjectId], hidden: &[ObjectId]) -> Result<Vec<ObjectId>> {
    History::of(repo, hidden.iter().copied())?.lacks(repo, tips)
}

/// The best common ancestors of `one` and a merge of `others`, newest first.
pub fn merge_bases(repo: &Repo, one: ObjectId, others: &[ObjectId]) -> Result<Vec<ObjectId>> {
    let mut graph = gix_revwalk::Graph::new(&repo.objects, None);
    Ok(gix_revision::merge_base(one, others, &mut graph)?.map(Vec::from).unwrap_or_default())
}

/// A commit counts as its own ancestor.
pub fn is_ancestor(repo: &Repo, ancestor: ObjectId, descendant: ObjectId) -> Result<bool> {
    Ok(merge_bases(repo, ancestor, &[descendant])?.contains(&ancestor))
}
