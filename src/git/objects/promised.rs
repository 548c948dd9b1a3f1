//! The objects that a partial clone lacks, and that its promisor remotes have. It fetches nothing itself.
//!
//! A read has its client send a request for them, and goes on. A planner notes them and fails, and the command is
//! sent again once the client has had them fetched. Either way the fetch is a request of its own.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};

use super::{Kind, Objects, locked};
use crate::base::{Context, Result};
use crate::git::ObjectId;

pub type Fetcher = Box<dyn Fn(&[ObjectId]) -> Result + Send + Sync>;

#[derive(Default)]
pub struct Promises {
    /// `GIT_NO_LAZY_FETCH` is set.
    pub forbids_fetching: bool,
    /// Only a read has one.
    pub fetcher: OnceLock<Fetcher>,
    wanted: Mutex<BTreeSet<ObjectId>>,
}

impl Promises {
    pub fn new(forbids_fetching: bool) -> Self {
        Self { forbids_fetching, ..Self::default() }
    }

    /// What planning has run into so far.
    pub fn wanted(&self) -> BTreeSet<ObjectId> {
        locked(&self.wanted).clone()
    }
}

impl Objects {
    /// Comes before objects are read, so that those which a partial clone lacks are fetched together.
    pub fn provide(&self, ids: impl IntoIterator<Item = ObjectId>) -> Result {
        let Some(promises) = self.promises.as_ref().filter(|promises| !promises.forbids_fetching) else {
            return Ok(());
        };
        // With the lock held, two threads don't fetch the same object.
        let mut wanted = locked(&promises.wanted);
        let missing: Vec<ObjectId> = ids.into_iter().filter(|id| !id.is_null() && !self.has(*id)).collect();
        let Some(first) = missing.first().copied() else { return Ok(()) };
        if let Some(fetch) = promises.fetcher.get() {
            return fetch(&missing).context(|| format!("could not fetch {first} from promisor remote"));
        }
        wanted.extend(missing);
        Err(fatal!("this partial clone has yet to fetch object {first}")
            .hint(format!("`git cat-file -e {first}` does")))
    }

    /// Whether this is a partial clone that lacks the object.
    pub fn is_left_out(&self, id: ObjectId) -> bool {
        self.promises.is_some() && !self.has(id)
    }

    /// The indexes of the stored packs that came from a promisor remote, newest first.
    fn promisor_indexes(&self) -> Result<Vec<PathBuf>> {
        let Some(store) = self.store() else { return Ok(Vec::new()) };
        let mut folders = store.store_ref().alternate_db_paths()?;
        folders.push(store.store_ref().path().to_owned());
        let mut marks = Vec::new();
        for folder in folders.iter().map(|folder| folder.join("pack")).filter(|folder| folder.is_dir()) {
            for entry in folder.read_dir().context(|| format!("cannot read '{}'", folder.display()))? {
                let path = entry?.path();
                if path.extension().is_some_and(|ending| ending == "promisor") && path.with_extension("idx").exists() {
                    marks.push((path.metadata()?.modified()?, path.with_extension("idx")));
                }
            }
        }
        marks.sort();
        Ok(marks.into_iter().rev().map(|(_, index)| index).collect())
    }

    /// Takes out of `missing` each tree or blob that one of `ids` names.
    fn strike_named(&self, ids: Vec<ObjectId>, missing: &mut BTreeSet<ObjectId>) -> Result {
        for id in ids {
            if missing.is_empty() {
                break;
            }
            match self.header(id)? {
                Some((Kind::Commit, _)) => _ = missing.remove(&self.commit(id)?.tree),
                Some((Kind::Tree, _)) => self.referents(id, Kind::Tree)?.iter().for_each(|id| _ = missing.remove(id)),
                _ => {}
            }
        }
        Ok(())
    }

    /// Those of `missing` that nothing from a promisor remote names. Their absence is damage.
    pub fn unpromised(&self, missing: impl IntoIterator<Item = ObjectId>) -> Result<BTreeSet<ObjectId>> {
        let mut missing: BTreeSet<ObjectId> = missing.into_iter().collect();
        for pack in self.packs.iter().filter(|pack| pack.source.promisor) {
            self.strike_named(pack.ids(), &mut missing)?;
        }
        if missing.is_empty() || self.promises.is_none() {
            return Ok(missing);
        }
        for path in self.promisor_indexes()? {
            let index = gix_pack::index::File::at(&path, self.hash);
            let index = index.context(|| format!("cannot read '{}'", path.display()))?;
            self.strike_named(index.iter().map(|entry| entry.oid).collect(), &mut missing)?;
            if missing.is_empty() {
                break;
            }
        }
        Ok(missing)
    }
}
