//! The commits that a walk has met, read from the commit-graph file where that has them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use gix_commitgraph as commitgraph;

use crate::base::Result;
use crate::git::objects::Commit;
use crate::git::{ObjectId, Repo};

/// A commit's place in [`Commits`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(usize);

/// Until it is loaded, a commit has no parents, tree or time.
pub struct Node {
    pub id: ObjectId,
    pub tree: ObjectId,
    pub time: i64,
    /// Simplifying history changes these.
    pub parents: Vec<Key>,
    /// Kept until it is shown, if it had to be read anyway.
    pub commit: Option<Arc<Commit>>,
    /// The tip that it was first reached from.
    pub source: Option<usize>,
    /// For each parent of a merge, whether the paths are the same there. Empty if that isn't tracked.
    pub same_as: Vec<bool>,
    pub is: State,
}

#[derive(Clone, Copy, Default)]
pub struct State {
    pub loaded: bool,
    pub queued: bool,
    /// Its parents are queued.
    pub expanded: bool,
    pub hidden: bool,
    /// Hidden by an argument of its own.
    pub bottom: bool,
    pub left: bool,
    /// Given already, or never to be.
    pub done: bool,
    /// It leaves the paths as they were.
    pub unchanged: bool,
    /// A merge that brought the paths' changes from elsewhere than its first parent.
    pub pull: bool,
    pub equivalent: bool,
    pub parent_of_shown: bool,
    pub boundary: bool,
    /// A commit named by `--ancestry-path`, or an ancestor of one.
    pub on_path: bool,
}

pub struct Commits<'a> {
    repo: &'a Repo,
    nodes: Vec<Node>,
    keys: gix_hashtable::HashMap<ObjectId, Key>,
    file: Option<commitgraph::Graph>,
}

impl<'a> Commits<'a> {
    pub fn new(repo: &'a Repo) -> Result<Self> {
        // The file knows nothing of replacements or of where a shallow history ends.
        let usable = repo.objects.replacements.is_empty()
            && !repo.objects.checked
            && repo.shallow()?.is_empty()
            && repo.config.bool_or("core.commitGraph", true)?;
        let folder = repo.location.common_dir.path().join("objects/info");
        let file = usable.then(|| commitgraph::Graph::from_info_dir(&folder, repo.objects.hash).ok()).flatten();
        Ok(Self { repo, nodes: Vec::new(), keys: gix_hashtable::HashMap::default(), file })
    }

    pub fn has_file(&self) -> bool {
        self.file.is_some()
    }

    pub fn key(&mut self, id: ObjectId) -> Key {
        *self.keys.entry(id).or_insert_with(|| {
            let (parents, same_as, is) = Default::default();
            self.nodes.push(Node { id, tree: id, time: 0, parents, commit: None, source: None, same_as, is });
            Key(self.nodes.len() - 1)
        })
    }

    pub fn load(&mut self, key: Key) -> Result {
        if self[key].is.loaded {
            return Ok(());
        }
        let (tree, time, parents) = match self.look_up(self[key].id) {
            Some(known) => known,
            None => {
                let commit = self.repo.commit(self[key].id)?;
                let known = (commit.tree, commit.committer.time.seconds, commit.parents.clone());
                self[key].commit = Some(Arc::new(commit));
                known
            }
        };
        let parents = parents.into_iter().map(|id| self.key(id)).collect();
        let node = &mut self[key];
        (node.tree, node.time, node.parents, node.is.loaded) = (tree, time, parents, true);
        Ok(())
    }

    fn look_up(&self, id: ObjectId) -> Option<(ObjectId, i64, Vec<ObjectId>)> {
        let file = self.file.as_ref()?;
        let commit = file.commit_by_id(id)?;
        let parents =
            commit.iter_parents().map(|at| Some(file.id_at(at.ok().filter(|at| at.0 < file.num_commits())?).into()));
        Some((
            commit.root_tree_id().into(),
            commit.committer_timestamp().try_into().ok()?,
            parents.collect::<Option<_>>()?,
        ))
    }

    /// Hides the ancestors of `key`, as far as they are known.
    pub fn hide_ancestors(&mut self, key: Key, first_parent: bool) {
        let mut pending = vec![key];
        while let Some(key) = pending.pop() {
            for parent in self.parents(key, first_parent) {
                if !std::mem::replace(&mut self[parent].is.hidden, true) {
                    pending.push(parent);
                }
            }
        }
    }

    pub fn parents(&self, key: Key, only_first: bool) -> Vec<Key> {
        self[key].parents.iter().copied().take(if only_first { 1 } else { usize::MAX }).collect()
    }

    /// Whether it is in the range or at its very edge, and so has a say in what a merge changed.
    pub fn matters(&self, key: Key) -> bool {
        !self[key].is.hidden || self[key].is.bottom
    }
}

impl Index<Key> for Commits<'_> {
    type Output = Node;

    fn index(&self, key: Key) -> &Node {
        &self.nodes[key.0]
    }
}

impl IndexMut<Key> for Commits<'_> {
    fn index_mut(&mut self, key: Key) -> &mut Node {
        &mut self.nodes[key.0]
    }
}

/// Gives the highest rank first, and of equals the one that came first.
#[derive(Default)]
pub struct Queue {
    heap: BinaryHeap<(i64, Reverse<usize>, Key)>,
    arrivals: usize,
}

impl Queue {
    pub fn push(&mut self, rank: i64, key: Key) {
        self.arrivals += 1;
        self.heap.push((rank, Reverse(self.arrivals), key));
    }

    pub fn pop(&mut self) -> Option<Key> {
        self.heap.pop().map(|(.., key)| key)
    }

    pub fn top_rank(&self) -> Option<i64> {
        self.heap.peek().map(|(rank, ..)| *rank)
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.heap.iter().map(|(.., key)| *key)
    }
}
