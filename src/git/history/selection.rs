//! The options that decide which commits a walk gives, and in what order.

use bstr::{BStr, ByteSlice};

use super::search::Search;
use super::{Lines, Revisions};
use crate::base::Result;
use crate::git::args::{Arg, Args};
use crate::git::date::parse_or_now;
use crate::git::objects::Kind;
use crate::git::{ObjectId, Repo, revision};

const NO_OPPOSITE: &str = "topo-order date-order author-date-order reverse left-only right-only cherry ancestry-path \
    basic-regexp extended-regexp fixed-strings perl-regexp";

/// The orders in which no parent comes before its children.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Keeps each line of history together.
    Lines,
    CommitDate,
    AuthorDate,
}

#[derive(Clone, Default)]
pub struct Selection {
    pub max_count: Option<usize>,
    pub skip: usize,
    /// The walk stops at commits older than this.
    pub since: Option<i64>,
    /// The walk goes on past them.
    pub since_as_filter: Option<i64>,
    pub until: Option<i64>,
    pub min_parents: usize,
    pub max_parents: Option<usize>,
    pub first_parent: bool,
    pub hide_by_first_parent: bool,
    pub search: Search,
    /// With none, the newest commit seen so far comes next.
    pub order: Option<Order>,
    pub reverse: bool,
    /// Only the commits that were named.
    pub no_walk: bool,
    pub unsorted: bool,
    pub reflogs: bool,
    pub boundary: bool,
    /// Only the left side of `A...B`, or only the right.
    pub only_left: Option<bool>,
    pub drop_equivalent: bool,
    pub mark_equivalent: bool,
    /// Only commits on a path from one of these. If it is empty, from the hidden tips.
    pub ancestry_path: Option<Vec<ObjectId>>,
    /// Follows every parent of a merge, even if one accounts for the paths.
    pub full_history: bool,
    /// Shows commits that don't touch the paths too.
    pub sparse: bool,
    pub simplify_merges: bool,
    pub simplify_by_decoration: bool,
    pub show_pulls: bool,
    /// Leaves it to the diff to pick commits, as `--follow` does.
    pub ignore_paths: bool,
    /// Stops where the paths first appear.
    pub remove_empty: bool,
    /// Gives each commit the nearest ancestors that are shown as its parents.
    pub rewrite_parents: bool,
    pub children: bool,
    /// Notes which argument each commit was reached from.
    pub sources: bool,
    /// Only commits that change these lines.
    pub lines: Option<Lines>,
}

fn whole(value: Option<&BStr>) -> Result<i64> {
    let text = value.unwrap_or_default();
    text.to_str().ok().and_then(|text| text.trim_start().parse().ok()).ok_or_else(|| fatal!("'{text}': not an integer"))
}

impl Selection {
    pub const GRAMMAR: &str = "#,n,max-count= skip= after,since= before,until= since-as-filter= max-age= min-age= \
        merges no-merges min-parents= max-parents= first-parent exclude-first-parent-only \
        topo-order date-order author-date-order reverse no-walk=? do-walk g,walk-reflogs boundary \
        left-only right-only cherry cherry-pick cherry-mark ancestry-path=? \
        full-history dense sparse simplify-merges simplify-by-decoration show-pulls remove-empty \
        author= committer= grep= grep-reflog= all-match invert-grep i,regexp-ignore-case \
        basic-regexp E,extended-regexp F,fixed-strings P,perl-regexp";

    /// Applies the options of [`Self::GRAMMAR`], and `--graph`, `--parents` and `--children`.
    pub fn read(mut self, repo: &Repo, args: &Args, revisions: &Revisions) -> Result<Self> {
        args.refuse_negated(NO_OPPOSITE)?;
        let mut hidden = revisions.tips.iter().filter(|tip| tip.hidden).map(|tip| tip.place).peekable();
        for (place, item) in args.items.iter().enumerate() {
            if let Arg::Option { name, negated, value } = item {
                self.set(repo, name, !negated, value.as_ref().map(|value| value.as_bstr()))?;
            }
            // A range asks for a walk, unless `--no-walk` follows it.
            while hidden.next_if(|at| *at <= place).is_some() {
                self.no_walk = false;
            }
        }
        self.search = Search::read(repo, args)?;
        let graph = args.options().rfind(|(name, ..)| *name == "graph").is_some_and(|(_, negated, _)| !negated);
        if graph || self.simplify_merges {
            (self.order, self.rewrite_parents) = (self.order.or(Some(Order::Lines)), true);
        }
        let conflicts = [
            (graph && self.reverse, "--graph", "--reverse"),
            (graph && self.no_walk, "--graph", "--no-walk"),
            (self.reflogs && self.reverse, "--walk-reflogs", "--reverse"),
            (self.reflogs && self.needs_whole_range(), "--walk-reflogs", "one that orders or simplifies history"),
            (self.children && self.rewrite_parents, "--children", "--parents"),
            (self.drop_equivalent && self.mark_equivalent, "--cherry-pick", "--cherry-mark"),
            (self.search.wants_reflog() && !self.reflogs, "--grep-reflog", "a walk without -g"),
        ];
        match conflicts.into_iter().find(|(both, ..)| *both) {
            Some((_, one, other)) => Err(fatal!("the option {one} cannot be used with {other}")),
            None => Ok(self),
        }
    }

    fn set(&mut self, repo: &Repo, name: &str, on: bool, value: Option<&BStr>) -> Result {
        let date = || value.map(|text| parse_or_now(text, &repo.call));
        // A negative number lifts a limit.
        let limit = || if on { whole(value).map(|number| usize::try_from(number).ok()) } else { Ok(None) };
        match name {
            "max-count" => (self.max_count, self.no_walk) = (limit()?, false),
            "skip" => self.skip = limit()?.unwrap_or(0),
            "since" => self.since = date(),
            "since-as-filter" => self.since_as_filter = date(),
            "until" => self.until = date(),
            "max-age" => self.since = Some(whole(value)?),
            "min-age" => self.until = Some(whole(value)?),
            "merges" => self.min_parents = 2,
            "no-merges" => self.max_parents = Some(1),
            "min-parents" => self.min_parents = limit()?.unwrap_or(0),
            "max-parents" => self.max_parents = limit()?,
            "first-parent" => self.first_parent = on,
            "exclude-first-parent-only" => self.hide_by_first_parent = on,
            "topo-order" => self.order = Some(Order::Lines),
            "date-order" => self.order = Some(Order::CommitDate),
            "author-date-order" => self.order = Some(Order::AuthorDate),
            "reverse" => self.reverse = !self.reverse,
            "no-walk" => {
                self.no_walk = on;
                self.unsorted = match value.map(|how| &**how) {
                    None => self.unsorted,
                    Some(how @ (b"sorted" | b"unsorted")) => how == b"unsorted",
                    Some(_) => return Err(fatal!("--no-walk takes 'sorted' or 'unsorted'")),
                };
            }
            "do-walk" => self.no_walk = !on,
            "walk-reflogs" => self.reflogs = on,
            "boundary" => self.boundary = on,
            "left-only" | "right-only" | "cherry" => {
                if self.only_left.replace(name == "left-only") == Some(name != "left-only") {
                    return Err(fatal!("--left-only cannot be used with --right-only or --cherry"));
                } else if name == "cherry" {
                    (self.mark_equivalent, self.max_parents) = (true, Some(1));
                }
            }
            "cherry-pick" => self.drop_equivalent = on,
            "cherry-mark" => self.mark_equivalent = on,
            "ancestry-path" => {
                let through = value.map(|name| revision::require(repo, name, Kind::Commit)).transpose()?;
                self.ancestry_path.get_or_insert_default().extend(through);
                self.full_history = true;
            }
            "full-history" => self.full_history = on,
            "dense" | "sparse" => self.sparse = on == (name == "sparse"),
            "simplify-merges" | "simplify-by-decoration" => {
                (self.simplify_merges, self.full_history) = (on, on);
                self.simplify_by_decoration |= on && name == "simplify-by-decoration";
            }
            "show-pulls" => self.show_pulls = on,
            "remove-empty" => self.remove_empty = on,
            "parents" => self.rewrite_parents = on,
            "children" => self.children = on,
            _ => {}
        }
        Ok(())
    }

    /// Whether the first commit can't be given until all are known.
    pub(super) fn needs_whole_range(&self) -> bool {
        self.order.is_some() || self.reshapes_range()
    }

    pub(super) fn reshapes_range(&self) -> bool {
        self.only_left.is_some()
            || self.drop_equivalent
            || self.mark_equivalent
            || self.ancestry_path.is_some()
            || self.simplify_merges
            || self.children
    }
}
