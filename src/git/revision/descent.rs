//! A commit's name from a ref that descends from it, such as `main~2^2`.

use std::collections::HashMap;
use std::rc::Rc;

use bstr::{BStr, BString, ByteSlice};
use gix_glob::wildmatch;

use super::describe::tag_facts;
use super::names;
use crate::base::Result;
use crate::git::objects::Kind;
use crate::git::{ObjectId, Repo};

/// How far back a clock may have been wrong.
const CLOCK_SKEW: i64 = 86_400;

/// Which refs may lend their names.
#[derive(Default)]
pub struct Lenders<'a> {
    pub only_tags: bool,
    /// Each pattern may match a ref's name from any of its slashes on.
    pub matching: Vec<&'a BStr>,
    pub excluding: Vec<&'a BStr>,
    pub shorten: bool,
}

impl Lenders<'_> {
    fn name(&self, repo: &Repo, full: &[u8]) -> Option<BString> {
        let match_start = |pattern: &&BStr| {
            let mut starts = std::iter::once(0).chain(full.find_iter("/").map(|slash| slash + 1));
            starts.find(|start| wildmatch(pattern, full[*start..].as_bstr(), wildmatch::Mode::empty()))
        };
        let latest = self.matching.iter().filter_map(match_start).max();
        if self.excluding.iter().find_map(match_start).is_some() || (latest.is_none() && !self.matching.is_empty()) {
            return None;
        }
        Some(if self.shorten || latest > Some(0) {
            names::shorten_ref_loosely(repo, full).into()
        } else {
            full.strip_prefix(b"refs/heads/").or(full.strip_prefix(b"refs/"))?.into()
        })
    }
}

#[derive(Clone)]
struct Route {
    /// The name up to its last `~N`.
    stem: Rc<BString>,
    /// That N.
    generations: u64,
    /// How many `^N` the stem has.
    turns: u64,
    /// How many commits all its `~N` pass.
    distance: u64,
    from_tag: bool,
    /// The stem names a tag object, and this is the commit itself.
    peeled: bool,
}

impl Route {
    /// A tag's name is best, then one with few parts, then a near one.
    fn cost(&self) -> (bool, u64, u64) {
        (!self.from_tag, self.turns + u64::from(self.generations > 0), self.distance)
    }

    fn to_parent(&self, nth: usize) -> Self {
        let from_here = Self { peeled: false, ..self.clone() };
        if nth == 1 {
            return Self { generations: self.generations + 1, distance: self.distance + 1, ..from_here };
        }
        let stem = Rc::new(cat!(from_here.text(), format!("^{nth}")));
        Self { stem, generations: 0, turns: self.turns + 1, ..from_here }
    }

    fn text(&self) -> BString {
        match self.generations {
            0 => cat!(*self.stem, if self.peeled { "^0" } else { "" }),
            generations => cat!(*self.stem, format!("~{generations}")),
        }
    }
}

pub struct Descents {
    routes: HashMap<ObjectId, Route>,
    /// For objects other than commits, a ref that points right at them.
    exact: HashMap<ObjectId, BString>,
}

impl Descents {
    /// Names every commit, or with `wanted`, at least those.
    pub fn find(repo: &Repo, lenders: &Lenders, wanted: Option<&[ObjectId]>) -> Result<Self> {
        let mut this = Self { routes: HashMap::new(), exact: HashMap::new() };
        let mut tips = Vec::new();
        for (full, id) in repo.resolved_refs(if lenders.only_tags { b"refs/tags/" } else { b"refs/" })? {
            let Some(name) = lenders.name(repo, &full) else { continue };
            this.exact.entry(id).or_insert_with(|| name.clone());
            let Some(commit) = repo.objects.peel(id, Some(Kind::Commit))? else { continue };
            let time = tag_facts(repo, id)?.map_or_else(|| commit_time(repo, commit), |tag| Ok(tag.time))?;
            let from_tag = full.starts_with(b"refs/tags/");
            tips.push((
                time,
                commit,
                Route { stem: name.into(), generations: 0, turns: 0, distance: 0, from_tag, peeled: id != commit },
            ));
        }
        // Of two names that cost the same, the first stays.
        tips.sort_by_key(|(time, _, route)| (!route.from_tag, *time));
        let mut earliest = if wanted.is_some() { i64::MAX } else { i64::MIN };
        for id in wanted.unwrap_or_default() {
            if let Some(commit) = repo.objects.peel(*id, Some(Kind::Commit))? {
                earliest = earliest.min(commit_time(repo, commit)?.saturating_sub(CLOCK_SKEW));
            }
        }
        tips.into_iter().try_for_each(|(_, commit, route)| this.spread(repo, commit, route, earliest))?;
        Ok(this)
    }

    fn spread(&mut self, repo: &Repo, tip: ObjectId, route: Route, earliest: i64) -> Result {
        let (mut offers, mut pending) = (vec![(tip, route)], Vec::new());
        loop {
            for (id, route) in offers.into_iter().rev() {
                if self.routes.get(&id).is_some_and(|known| known.cost() <= route.cost()) {
                    continue;
                }
                let commit = repo.commit(id)?;
                if commit.committer.time.seconds >= earliest {
                    self.routes.insert(id, route);
                    pending.push((id, commit.parents));
                }
            }
            let Some((route, parents)) = pending.pop().and_then(|(id, parents)| Some((self.routes.get(&id)?, parents)))
            else {
                return Ok(());
            };
            offers = (1..).zip(parents).map(|(nth, parent)| (parent, route.to_parent(nth))).collect();
        }
    }

    pub fn name(&self, id: ObjectId) -> Option<BString> {
        self.routes.get(&id).map(Route::text).or_else(|| self.exact.get(&id).cloned())
    }
}

fn commit_time(repo: &Repo, id: ObjectId) -> Result<i64> {
    Ok(repo.commit(id)?.committer.time.seconds)
}
