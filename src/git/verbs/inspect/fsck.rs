//! `git fsck`: checks each object, and that whatever a ref, a reflog or the index leads to is there.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use bstr::ByteSlice;

use super::cat_file::all_objects;
use crate::base::{Result, text};
use crate::git::args::{Args, Grammar};
use crate::git::fsck::Examiner;
use crate::git::index::Index;
use crate::git::objects::{Kind, Objects};
use crate::git::planner::Planner;
use crate::git::repo::Area;
use crate::git::verbs::{Route, Verb};
use crate::git::{Mode, ObjectId, Repo, revision, worktrees};

pub const VERB: Verb = Verb {
    name: "fsck",
    grammar: Grammar::new(&[
        "unreachable dangling root cache no-reflogs full connectivity-only strict progress v,verbose tags lost-found",
    ])
    .refusing(&[("name-objects", "Git's names depend on the order of its search; use `git log --all --find-object`")]),
    route: |args| if args.flag("lost-found") { Route::Plan(save_dangling) } else { Route::Read(run) },
};

/// The bits of the exit status.
const BAD_OBJECT: u8 = 1;
const MISSING_OBJECT: u8 = 2;

type Link = (Kind, ObjectId);

struct Survey<'a> {
    repo: &'a Repo,
    /// Each object that could be read, with those that it names.
    graph: BTreeMap<ObjectId, (Kind, Vec<Link>)>,
    status: u8,
    err: &'a mut dyn Write,
}

impl Survey<'_> {
    fn complain(&mut self, line: &str) -> Result {
        Ok(self.err.write_all(text::block(line).as_bytes())?)
    }

    fn links(&self, objects: &Objects, id: ObjectId) -> Result<(Kind, Vec<Link>)> {
        let (kind, data) = objects.read(id)?;
        let links = match kind {
            Kind::Blob => Vec::new(),
            Kind::Tag => {
                let tag = gix_object::TagRefIter::from_bytes(&data, objects.hash).target_id()?;
                vec![(objects.header(tag)?.map_or(Kind::Commit, |(kind, _)| kind), tag)]
            }
            Kind::Commit => {
                let commit = objects.commit(id)?;
                let parents = if self.repo.shallow()?.contains(&id) { Vec::new() } else { commit.parents };
                parents.into_iter().map(|id| (Kind::Commit, id)).chain([(Kind::Tree, commit.tree)]).collect()
            }
            Kind::Tree => {
                let entries = objects.tree(id)?.into_iter().filter(|entry| entry.mode != Mode::Submodule);
                entries
                    .map(|entry| (if entry.mode == Mode::Tree { Kind::Tree } else { Kind::Blob }, entry.id))
                    .collect()
            }
        };
        Ok((kind, links))
    }

    fn read_all(&mut self, args: &Args) -> Result {
        let examiner = Examiner::new(self.repo, "fsck".into(), args.flag("strict"))?;
        let mut objects = self.repo.objects.clone();
        objects.checked = !args.flag("connectivity-only");
        for id in all_objects(self.repo)? {
            match self.links(&objects, id) {
                Ok(node) => {
                    if args.flag("verbose") {
                        writeln!(self.err, "Checking {} {id}", node.0)?;
                    }
                    self.graph.insert(id, node);
                }
                Err(error) => {
                    self.complain(&format!("error: {error}\n"))?;
                    self.status |= BAD_OBJECT;
                    continue;
                }
            }
            if objects.checked {
                for finding in examiner.examine(id)? {
                    self.complain(&finding.text)?;
                    self.status |= if finding.is_error { BAD_OBJECT } else { 0 };
                }
            }
        }
        self.graph.entry(objects.empty_tree()).or_insert((Kind::Tree, Vec::new()));
        Ok(())
    }

    /// `problem` is what to say if the object is missing.
    fn start(&mut self, starts: &mut Vec<Link>, id: ObjectId, problem: impl FnOnce() -> String) -> Result {
        match self.graph.get(&id) {
            Some((kind, _)) => starts.push((*kind, id)),
            None => {
                self.complain(&format!("error: {} {id}\n", problem()))?;
                self.status |= MISSING_OBJECT;
            }
        }
        Ok(())
    }

    fn starts(&mut self, args: &Args) -> Result<Vec<Link>> {
        let (repo, mut starts) = (self.repo, Vec::new());
        for name in args.operands() {
            let id = revision::resolve(repo, name)?
                .ok_or_else(|| failed!("invalid parameter: expected sha1, got '{name}'"))?;
            self.start(&mut starts, id, || "object missing:".into())?;
        }
        let worktrees = worktrees::list(repo)?;
        if args.operands().is_empty() {
            let mut refs = repo.resolved_refs(b"refs/")?;
            refs.extend(worktrees.iter().filter_map(|worktree| Some((worktree.own("HEAD"), worktree.head.id?))));
            for (name, id) in refs {
                self.start(&mut starts, id, || format!("{name}: invalid sha1 pointer"))?;
                let skips_log = args.flag("no-reflogs") || args.flag("lost-found");
                let log = if skips_log { Vec::new() } else { repo.reflog(&name)?.unwrap_or_default() };
                for id in log.iter().flat_map(|entry| [entry.old, entry.new]).filter(|id| !id.is_null()) {
                    self.start(&mut starts, id, || format!("{name}: invalid reflog entry"))?;
                }
            }
        }
        for worktree in worktrees.iter().filter(|_| args.operands().is_empty() || args.flag("cache")) {
            let file = repo.git_path(&worktree.own("index"));
            let index =
                Index::read(&repo.location.common_dir.path().join(crate::base::bytes::as_path(&file)), &repo.objects)?;
            let entries = index.entries().iter().chain(index.resolved.values().flatten());
            starts.extend(entries.filter(|entry| entry.mode.is_blob()).map(|entry| (Kind::Blob, entry.id)));
            starts.extend(index.cached_tree(b"").map(|tree| (Kind::Tree, tree)));
        }
        Ok(starts)
    }

    /// What `starts` lead to. It lists what is missing of that.
    fn reach(&mut self, mut pending: Vec<Link>, out: &mut dyn Write) -> Result<BTreeSet<ObjectId>> {
        let named = self.graph.values().flat_map(|(_, links)| links).chain(&pending).map(|(_, id)| *id);
        let lost = self.repo.objects.unpromised(named.filter(|id| !self.graph.contains_key(id)))?;
        let (mut reached, mut missing) = (BTreeSet::new(), BTreeMap::new());
        while let Some((expected, id)) = pending.pop() {
            if !reached.insert(id) {
                continue;
            }
            let Some((kind, links)) = self.graph.get(&id) else {
                if lost.contains(&id) {
                    missing.insert(id, expected);
                }
                continue;
            };
            for (to_kind, to) in links.iter().filter(|(kind, to)| *kind != Kind::Blob && lost.contains(to)) {
                writeln!(out, "broken link from {:>7} {id}", kind.to_string())?;
                writeln!(out, "              to {:>7} {to}", to_kind.to_string())?;
            }
            pending.extend(links);
        }
        for (id, kind) in missing {
            writeln!(out, "missing {kind} {id}")?;
            self.status |= MISSING_OBJECT;
        }
        Ok(reached)
    }
}

struct Outcome {
    status: u8,
    /// What nothing leads to or names.
    dangling: Vec<Link>,
}

fn check(repo: &Repo, args: &Args, out: &mut dyn Write, err: &mut dyn Write) -> Result<Outcome> {
    args.refuse_negated("full")?;
    let mut repo = repo.twin();
    repo.objects.replacements = Default::default();
    let mut survey = Survey { repo: &repo, graph: BTreeMap::new(), status: 0, err };
    survey.read_all(args)?;
    for (id, (kind, links)) in &survey.graph {
        match (kind, links.as_slice()) {
            (Kind::Commit, [_tree]) if args.flag("root") => writeln!(out, "root {id}")?,
            (Kind::Tag, [(kind, target)]) if args.flag("tags") => {
                let tag = repo.objects.read(*id)?.1;
                let name = tag.lines().find_map(|line| line.strip_prefix(b"tag ")).unwrap_or_default();
                put!(out, format!("tagged {kind} {target} ("), name, format!(") in {id}\n"))?;
            }
            _ => {}
        }
    }
    let starts = survey.starts(args)?;
    let reached = survey.reach(starts, out)?;
    let named: BTreeSet<ObjectId> = survey.graph.values().flat_map(|(_, links)| links).map(|(_, id)| *id).collect();
    let mut dangling = Vec::new();
    for (id, (kind, _)) in survey.graph.iter().filter(|(id, _)| !reached.contains(*id) && repo.objects.is_stored(**id))
    {
        if args.flag("unreachable") {
            writeln!(out, "unreachable {kind} {id}")?;
        } else if !named.contains(id) {
            dangling.push((*kind, *id));
        }
    }
    for (kind, id) in dangling.iter().filter(|_| args.toggle("dangling") != Some(false)) {
        writeln!(out, "dangling {kind} {id}")?;
    }
    Ok(Outcome { status: survey.status, dangling })
}

fn run(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    Ok(check(repo, args, out, &mut std::io::stderr())?.status)
}

/// `--lost-found`: a file for each dangling object, with a blob's content or any other's id.
fn save_dangling(planner: &mut Planner, args: &Args) -> Result {
    let outcome = check(&planner.repo, args, &mut planner.out, &mut planner.err)?;
    planner.status = outcome.status;
    for (kind, id) in outcome.dangling {
        let folder = if kind == Kind::Commit { "commit" } else { "other" };
        let content = if kind == Kind::Blob { planner.repo.objects.blob(id)? } else { format!("{id}\n").into() };
        planner.set_bytes(&Area::Git, format!("lost-found/{folder}/{id}").as_bytes(), Mode::File, &content)?;
    }
    Ok(())
}
