//! `git show-branch`.

mod graph;

use std::io::Write;

use bstr::{BStr, BString, ByteSlice};
use gix_glob::wildmatch;

use crate::base::{Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::date::{self, Clock, DateFormat};
use crate::git::objects::{Commit, Kind};
use crate::git::verbs::{Route, Verb};
use crate::git::{ObjectId, Repo, color, revision};
use graph::Graph;

pub const VERB: Verb = Verb {
    name: "show-branch",
    grammar: Grammar::new(&[
        "a,all r,remotes color=? more=? list no-name current sha1-name merge-base independent topo-order date-order",
        "topics sparse g,reflog=?",
    ]),
    route: |_| Route::Read(run),
};

const MAX_TIPS: usize = 29;
const USUAL_REFLOG_ENTRIES: usize = 4;
const COLORS: [&str; 12] = ["31", "32", "33", "34", "35", "36", "1;31", "1;32", "1;33", "1;34", "1;35", "1;36"];

#[derive(Default)]
struct Tips {
    list: Vec<(BString, ObjectId)>,
    /// For entries of a reflog, what stands in place of each one's subject.
    captions: Vec<BString>,
}

impl Tips {
    fn add(&mut self, repo: &Repo, name: &[u8], id: ObjectId) -> Result {
        let Some(commit) = repo.objects.peel(id, Some(Kind::Commit))? else { return Ok(()) };
        if self.list.iter().all(|(known, _)| known != name) {
            self.list.push((name.into(), commit));
        }
        Ok(())
    }

    /// Without `start`, unless the rest would mean something else.
    fn add_ref(&mut self, repo: &Repo, name: &[u8], id: ObjectId, start: &str) -> Result {
        let short = &name[start.len()..];
        self.add(repo, if revision::resolve(repo, short)? == Some(id) { short } else { &name["refs/".len()..] }, id)
    }

    fn add_folder(&mut self, repo: &Repo, start: &str) -> Result {
        let first = self.list.len();
        repo.resolved_refs(start.as_bytes())?.iter().try_for_each(|(name, id)| self.add_ref(repo, name, *id, start))?;
        self.list[first..].sort_by_key(|(name, _)| natural_order(name));
        Ok(())
    }

    /// A pattern is held against as many of a ref's last names as it has itself.
    fn add_word(&mut self, repo: &Repo, word: &BStr) -> Result {
        if let Some(id) = revision::resolve(repo, word)? {
            return self.add(repo, word, id);
        } else if word.find_byteset(b"*?[").is_none() {
            return Err(fatal!("bad sha1 reference {word}"));
        }
        let first = self.list.len();
        for (name, id) in repo.resolved_refs(b"refs/")? {
            let start = name.rfind_iter("/").nth(word.find_iter("/").count()).map_or(0, |slash| slash + 1);
            if !wildmatch(word, name[start..].as_bstr(), wildmatch::Mode::empty()) {
                continue;
            } else if name.starts_with(b"refs/heads/") {
                self.add_ref(repo, &name, id, "refs/heads/")?;
            } else {
                self.add(repo, if name.starts_with(b"refs/tags/") { &name["refs/".len()..] } else { &name }, id)?;
            }
        }
        self.list[first..].sort_by_key(|(name, _)| natural_order(name));
        Ok(())
    }

    fn of_reflog(repo: &Repo, args: &Args) -> Result<Self> {
        let current = repo.head()?.branch.unwrap_or("HEAD".into());
        let typed = match args.operands()[..] {
            [] => current.as_bstr(),
            [name] => name,
            _ => return Err(fatal!("--reflog option needs one branch name")),
        };
        let value = args.value("reflog").unwrap_or_default().to_str_lossy();
        let (count, base) = value.split_once(',').unwrap_or((&value, "0"));
        let count = if count.is_empty() { Ok(USUAL_REFLOG_ENTRIES) } else { count.parse() };
        let count = count.map_err(|_| Error::usage(format!("unrecognized reflog param '{value}'")))?;
        let (_, log) = revision::logged_ref(repo, typed)?.ok_or_else(|| fatal!("log for '{typed}' is empty"))?;
        let skipped = base.parse().unwrap_or_else(|_| {
            let time = date::parse_or_now(base.as_bytes(), &repo.call);
            log.iter().rev().take_while(|entry| entry.who.time.seconds > time).count()
        });
        let (mut tips, relative) = (Self::default(), DateFormat::parse(b"relative", false)?);
        for (number, entry) in log.iter().rev().enumerate().skip(skipped).take(count) {
            if let Some(commit) = repo.objects.peel(entry.new, Some(Kind::Commit))? {
                tips.list.push((cat!(typed, format!("@{{{number}}}")), commit));
                tips.captions.push(cat!(
                    "(",
                    relative.show(entry.who.time, &Clock::of(&repo.call)),
                    ") ",
                    entry.message
                ));
            }
        }
        Ok(tips)
    }

    fn read(repo: &Repo, args: &Args) -> Result<Self> {
        if args.flag("reflog") {
            for rival in ["all", "remotes", "independent", "merge-base", "more", "current"] {
                args.exclusive(&["reflog", rival])?;
            }
            return Self::of_reflog(repo, args);
        }
        let (mut tips, words) = (Self::default(), args.operands());
        words.iter().try_for_each(|word| tips.add_word(repo, word))?;
        if args.flag("all") || (words.len() <= usize::from(args.flag("topics")) && !args.flag("remotes")) {
            tips.add_folder(repo, "refs/heads/")?;
        }
        if args.flag("all") || args.flag("remotes") {
            tips.add_folder(repo, "refs/remotes/")?;
        }
        let head = repo.head()?;
        if let Some(id) =
            head.id.filter(|_| args.flag("current") && !tips.list.iter().any(|(name, _)| is_current(&head, name)))
        {
            tips.add(repo, head.short_branch().unwrap_or("HEAD".into()), id)?;
        }
        Ok(tips)
    }
}

/// Runs of digits count as numbers.
fn natural_order(name: &[u8]) -> Vec<(u8, usize, Vec<u8>)> {
    let runs = name.chunk_by(|one, other| one.is_ascii_digit() && other.is_ascii_digit());
    runs.map(|run| if run[0].is_ascii_digit() { (b'0', run.len(), run.to_vec()) } else { (run[0], 0, Vec::new()) })
        .collect()
}

fn is_current(head: &crate::git::repo::Head, name: &[u8]) -> bool {
    let short = name.strip_prefix(b"refs/heads/").or(name.strip_prefix(b"heads/")).unwrap_or(name);
    head.short_branch().unwrap_or("HEAD".into()) == short
}

fn subject(commit: &Commit) -> BString {
    let subject = commit.subject();
    subject.strip_prefix(b"[PATCH] ").unwrap_or(&subject).into()
}

struct Table<'a> {
    repo: &'a Repo,
    args: &'a Args,
    tips: Tips,
    /// The column of the current branch.
    current: Option<usize>,
    is_colored: bool,
}

impl Table<'_> {
    fn mark(&self, column: usize, sign: &str) -> String {
        if self.is_colored {
            format!("\x1b[{}m{sign}{}", COLORS[column % COLORS.len()], color::RESET)
        } else {
            sign.into()
        }
    }

    fn print_tips(&self, alone: bool, out: &mut dyn Write) -> Result {
        for (column, (name, id)) in self.tips.list.iter().enumerate() {
            let is_current = self.current == Some(column);
            let start = match alone {
                true => if is_current { "*" } else { " " }.into(),
                false => " ".repeat(column) + &self.mark(column, if is_current { "*" } else { "!" }),
            };
            let caption = self.tips.captions.get(column).cloned().unwrap_or(subject(&self.repo.commit(*id)?));
            put!(out, start, " [", name, "] ", caption, "\n")?;
        }
        Ok(())
    }

    fn print_commits(&self, graph: &Graph, more: usize, out: &mut dyn Write) -> Result {
        let (args, tips) = (self.args, &self.tips.list);
        let order = graph.sorted(args.last_of(&["topo-order", "date-order"]) == Some("date-order"));
        let names = graph.names(tips, &order);
        let first_common = order.iter().position(|at| graph.nodes[*at].tips == graph.all);
        for at in order.iter().take(first_common.map_or(usize::MAX, |place| (place + 1).saturating_add(more))) {
            let node = &graph.nodes[*at];
            let is_merge = node.commit.parents.len() > 1;
            let is_inner_merge = is_merge && node.tips.count_ones() == 1 && tips.iter().all(|(_, id)| *id != node.id);
            let is_in_first = node.tips & 1 == 1 && node.tips != graph.all;
            if tips.len() > 1 && ((is_inner_merge && !args.flag("sparse")) || (is_in_first && args.flag("topics"))) {
                continue;
            }
            if tips.len() > 1 {
                let cell = |column: usize| match () {
                    () if node.tips >> column & 1 == 0 => " ".into(),
                    () if is_merge => self.mark(column, "-"),
                    () => self.mark(column, if self.current == Some(column) { "*" } else { "+" }),
                };
                put!(out, (0..tips.len()).map(cell).collect::<String>(), " ")?;
            }
            if !args.flag("no-name") {
                let name = if args.flag("sha1-name") {
                    revision::abbreviate(self.repo, node.id)?.into()
                } else {
                    names[*at].clone()
                };
                put!(out, "[", name, "] ")?;
            }
            put!(out, subject(&node.commit), "\n")?;
        }
        Ok(())
    }
}

fn run(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let defaults: Vec<&BStr> = repo.config.all("showBranch.default").map(|entry| entry.text()).collect();
    let configured = VERB.grammar.parse(VERB.name, if args.items.is_empty() { &defaults[..] } else { &[] })?;
    let args = if args.items.is_empty() && args.after_dashes.is_none() { &configured } else { args };
    args.exclusive(&["more", "list", "independent", "merge-base"])?;
    let more: isize = args.number("more")?.unwrap_or(if args.flag("list") { -1 } else { args.flag("more").into() });
    let tips = Tips::read(repo, args)?;
    if tips.list.is_empty() {
        writeln!(std::io::stderr(), "No revs to be shown.")?;
        return Ok(0);
    } else if tips.list.len() > MAX_TIPS && more >= 0 {
        return Err(fatal!("cannot handle more than {MAX_TIPS} revs.").hint("name fewer, or give --list"));
    }
    let head = repo.head()?;
    let current = tips.list.iter().position(|(name, id)| is_current(&head, name) && head.id == Some(*id));
    let ids: Vec<ObjectId> = tips.list.iter().map(|(_, id)| *id).collect();
    let is_colored = color::wanted(&repo.call, &repo.config, args, "color.showBranch")?;
    let table = Table { repo, args, tips, current, is_colored };
    let Ok(more) = usize::try_from(more) else { return table.print_tips(true, out).map(|()| 0) };
    let graph = Graph::walk(repo, &ids, more)?;
    if args.flag("merge-base") {
        let bases = graph.bases();
        bases.iter().try_for_each(|id| writeln!(out, "{id}"))?;
        return Ok(bases.is_empty().into());
    }
    if args.flag("independent") {
        for (at, id) in ids.iter().enumerate().filter(|(at, id)| !ids[..*at].contains(id)) {
            let own =
                ids.iter().enumerate().filter(|(_, other)| *other == id).fold(1 << at, |bits, (at, _)| bits | 1 << at);
            if graph.node(*id).is_some_and(|node| node.tips == own) {
                writeln!(out, "{id}")?;
            }
        }
        return Ok(0);
    }
    if ids.len() > 1 {
        table.print_tips(false, out)?;
        writeln!(out, "{}", "-".repeat(ids.len()))?;
    }
    table.print_commits(&graph, more, out).map(|()| 0)
}
