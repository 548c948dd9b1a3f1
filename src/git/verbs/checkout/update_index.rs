//! `git update-index`. Each option applies to the paths that follow it.

use std::collections::{BTreeMap, HashSet};

use bstr::{BStr, BString, ByteSlice};

use super::operands::{parse_id, parse_mode, records};
use crate::base::{Error, Result, status};
use crate::git::args::{Arg, Args, Grammar};
use crate::git::checkout::{self, Unstaged};
use crate::git::index::{Entry, Index};
use crate::git::objects::Purpose;
use crate::git::pathspec::Pathspec;
use crate::git::plan::check_path;
use crate::git::planner::Planner;
use crate::git::quote::record_path;
use crate::git::verbs::{Route, Verb};
use crate::git::worktree::{self, Hashing};
use crate::git::{Mode, paths};

pub const VERB: Verb = Verb {
    name: "update-index",
    grammar: Grammar::new(&[
        "add remove force-remove replace info-only chmod= assume-unchanged skip-worktree ignore-skip-worktree-entries",
        "refresh really-refresh q unmerged ignore-missing ignore-submodules cacheinfo= index-info stdin z verbose",
        "g,again unresolve clear-resolve-undo show-index-version",
    ])
    .refusing(&[
        ("force-write-index", "it would write the same entries again"),
        (
            "index-version= split-index",
            "it is about storage alone, and the index is always written in the plainest form",
        ),
        (
            "untracked-cache force-untracked-cache test-untracked-cache fsmonitor fsmonitor-valid",
            "it is about a cache of Git's, which changes no result and is not kept",
        ),
    ]),
    route: |_| Route::Plan(plan),
};

struct Update<'a> {
    planner: &'a mut Planner,
    /// Changes that are yet to be made to the index, so that many cost one pass.
    edits: BTreeMap<BString, Vec<Entry>>,
    /// The plain options that are on so far.
    on: HashSet<&'static str>,
    assume_unchanged: Option<bool>,
    skip_worktree: Option<bool>,
    chmod: Option<Mode>,
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    let (edits, on) = Default::default();
    let mut update = Update { planner, edits, on, assume_unchanged: None, skip_worktree: None, chmod: None };
    let mut items = args.items.iter();
    while let Some(item) = items.next() {
        match item {
            Arg::Operand(_) if args.flag("again") => {}
            Arg::Operand(path) => update.path(path)?,
            Arg::Option { name: "cacheinfo", value: Some(value), .. } => {
                let mut fields: Vec<&[u8]> = value.splitn_str(3, ",").collect();
                if fields.len() == 1 {
                    fields.extend(items.by_ref().take(2).filter_map(|item| match item {
                        Arg::Operand(word) => Some(word.as_slice()),
                        Arg::Option { .. } => None,
                    }));
                }
                update.cache_info(&fields)?;
            }
            Arg::Option { name, negated, value } => {
                update.option(name, !negated, value.as_ref().map(|value| value.as_bstr()))?
            }
        }
    }
    if args.flag("again") {
        update.again(&args.operands())?;
    } else {
        args.after_dashes.iter().flatten().try_for_each(|path| update.path(path))?;
    }
    if args.flag("stdin") {
        let (text, nul) = (update.planner.input(b"-")?, args.flag("z"));
        records(&text, nul).try_for_each(|record| update.path(&record_path(record, nul)?))?;
    }
    update.flush()
}

impl Update<'_> {
    fn option(&mut self, name: &'static str, on: bool, value: Option<&BStr>) -> Result {
        match (name, value.map(|value| value.as_bytes())) {
            ("assume-unchanged", _) => self.assume_unchanged = Some(on),
            ("skip-worktree", _) => self.skip_worktree = Some(on),
            ("chmod", Some(b"+x")) => self.chmod = Some(Mode::Executable),
            ("chmod", Some(b"-x")) => self.chmod = Some(Mode::File),
            ("chmod", _) => return Err(Error::usage("option 'chmod' expects \"+x\" or \"-x\"")),
            _ if !on => drop(self.on.remove(name)),
            ("refresh" | "really-refresh", _) => self.refresh(name == "really-refresh")?,
            ("clear-resolve-undo", _) => {
                self.flush()?;
                self.planner.forget_resolved()?;
            }
            ("show-index-version", _) => {
                let version = Index::stored_version(&self.planner.repo.location.index_path())?;
                put!(self.planner.out, format!("{version}\n"))?;
            }
            ("index-info", _) => self.index_info()?,
            _ => drop(self.on.insert(name)),
        }
        Ok(())
    }

    /// Stages again each path whose entry differs from HEAD's.
    fn again(&mut self, words: &[&BStr]) -> Result {
        let repo = &self.planner.repo;
        let (spec, index) = (Pathspec::parse_here(repo, words)?, repo.index()?);
        let (head, prefix) = (Index::from_tree(&repo.objects, repo.head_tree()?)?, repo.prefix.clone());
        let is_staged =
            |entry: &&Entry| head.get(&entry.path).is_none_or(|old| (old.mode, old.id) != (entry.mode, entry.id));
        let entries = index.starting_with(if words.is_empty() { &prefix } else { b"" }).iter();
        for entry in entries.filter(|entry| entry.stage == 0 && spec.matches(&entry.path)).filter(is_staged) {
            self.stage(&entry.path)?;
            self.say("add", &entry.path)?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result {
        let edits = std::mem::take(&mut self.edits);
        self.planner.edit_index(|index| index.replace(edits))
    }

    fn stages(&self, path: &[u8]) -> Result<Vec<Entry>> {
        let index = self.planner.repo.index()?;
        Ok(self.edits.get(path.as_bstr()).map_or(index.stages(path), Vec::as_slice).to_vec())
    }

    fn say(&mut self, what: &str, path: &[u8]) -> Result {
        Ok(if self.on.contains("verbose") { put!(self.planner.out, what, " '", path, "'\n") } else { Ok(()) }?)
    }

    fn refresh(&mut self, distrust: bool) -> Result {
        self.flush()?;
        for Unstaged { entry, letter } in checkout::refresh(self.planner, distrust)? {
            let excused = (entry.mode == Mode::Submodule && self.on.contains("ignore-submodules"))
                || (letter == 'D' && self.on.contains("ignore-missing"))
                || self.on.contains(if letter == 'U' { "unmerged" } else { "q" });
            if !excused {
                put!(self.planner.out, entry.path, if letter == 'U' { ": needs merge\n" } else { ": needs update\n" })?;
                self.planner.status = status::FAILED;
            }
            if entry.flags.assume_unchanged && letter != 'U' {
                self.mark(&entry.path, |entry| entry.flags.assume_unchanged = false)?;
            }
        }
        Ok(())
    }

    /// The paths at the entry's stage that would be a file above it, or lie below it.
    fn in_the_way(&self, index: &Index, entry: &Entry) -> Result<Vec<BString>> {
        let folder = cat!(entry.path, "/");
        let above = entry.path.find_iter("/").map(|slash| entry.path[..slash].as_bstr());
        let pending = self.edits.range(folder.clone()..).map(|(path, _)| path.as_bstr());
        let below = index.starting_with(&folder).iter().map(|entry| entry.path.as_bstr());
        let mut found = Vec::new();
        for path in above.chain(below).chain(pending.take_while(|path| path.starts_with(&folder))) {
            found.extend(self.stages(path)?.iter().any(|other| other.stage == entry.stage).then(|| path.into()));
        }
        Ok(found)
    }

    fn put(&mut self, entry: Entry, may_add: bool, may_replace: bool) -> Result {
        check_path(&entry.path, entry.mode)?;
        let mut stages = self.stages(&entry.path)?;
        if stages.is_empty() && !may_add {
            return Err(fatal!("{}: cannot add to the index - missing --add option?", entry.path));
        }
        for other in self.in_the_way(&*self.planner.repo.index()?, &entry)? {
            if !may_replace {
                return Err(fatal!("'{}' appears as both a file and as a directory", entry.path).hint("add --replace"));
            }
            let kept = self.stages(&other)?.into_iter().filter(|other| other.stage != entry.stage).collect();
            self.edits.insert(other, kept);
        }
        // A path is either merged or in conflict.
        stages.retain(|old| entry.stage != 0 && old.stage != 0 && old.stage != entry.stage);
        let path = entry.path.0.clone();
        stages.push(entry);
        self.edits.insert(path, stages);
        Ok(())
    }

    fn put_as_allowed(&mut self, entry: Entry) -> Result {
        self.put(entry, self.on.contains("add"), self.on.contains("replace"))
    }

    fn cache_info(&mut self, fields: &[&[u8]]) -> Result {
        let malformed = || Error::usage("option 'cacheinfo' expects <mode>,<sha1>,<path>");
        let [mode, id, path] = fields else { return Err(malformed()) };
        let (mode, id) = parse_mode(mode).zip(parse_id(&self.planner.repo, id)).ok_or_else(malformed)?;
        if mode == Mode::Tree || id.is_null() {
            return Err(fatal!("--cacheinfo cannot add {}", path.as_bstr()));
        }
        self.put_as_allowed(Entry::new(*path, mode, id))?;
        self.say("add", path)
    }

    /// Takes lines as `ls-tree` or `ls-files --stage` print them. The mode 0 removes a path.
    fn index_info(&mut self) -> Result {
        let (text, nul) = (self.planner.input(b"-")?, self.on.contains("z"));
        for line in records(&text, nul) {
            let malformed = || fatal!("malformed index info {}", line.as_bstr());
            let (head, path) = line.split_once_str("\t").ok_or_else(malformed)?;
            let (mode, id, stage) = match head.split_str(" ").collect::<Vec<_>>()[..] {
                [mode, id, &[stage @ b'0'..=b'3']] => (mode, id, stage - b'0'),
                [mode, id] | [mode, _, id] => (mode, id, 0),
                _ => return Err(malformed()),
            };
            let (path, id) = (record_path(path, nul)?, parse_id(&self.planner.repo, id).ok_or_else(malformed)?);
            if mode.iter().all(|digit| *digit == b'0') {
                self.edits.insert(path, Vec::new());
                continue;
            }
            let mode = parse_mode(mode).filter(|mode| *mode != Mode::Tree && !id.is_null()).ok_or_else(malformed)?;
            if self.is_valid(&path, mode)? {
                self.put(Entry { stage, ..Entry::new(path.clone(), mode, id) }, true, true)?;
                self.say("add", &path)?;
            }
        }
        Ok(())
    }

    fn is_valid(&mut self, path: &[u8], mode: Mode) -> Result<bool> {
        let valid = check_path(path, mode).is_ok();
        if !valid {
            put!(self.planner.err, "Ignoring path ", path, "\n")?;
        }
        Ok(valid)
    }

    fn mark(&mut self, path: &[u8], change: impl FnOnce(&mut Entry)) -> Result {
        let entry = self.stages(path)?.pop().filter(|entry| entry.stage == 0);
        let mut entry =
            entry.ok_or_else(|| fatal!("Unable to mark file {}", path.as_bstr()).hint("it isn't tracked"))?;
        change(&mut entry);
        self.edits.insert(path.into(), vec![entry]);
        Ok(())
    }

    fn path(&mut self, typed: &[u8]) -> Result {
        self.planner.repo.worktree()?;
        let path = paths::normalize(&self.planner.repo, typed)?;
        if !self.is_valid(&path, Mode::File)? {
            return Ok(());
        } else if self.on.contains("unresolve") {
            let stages = self.planner.repo.index()?.resolved.get(&path).cloned();
            self.edits.extend(stages.map(|stages| (path.clone(), stages)));
        } else if let Some(on) = self.assume_unchanged {
            self.mark(&path, |entry| entry.flags.assume_unchanged = on)?;
        } else if let Some(on) = self.skip_worktree {
            self.mark(&path, |entry| entry.flags.skip_worktree = on)?;
        } else if self.on.contains("force-remove") {
            self.edits.insert(path.clone(), Vec::new());
            self.say("remove", &path)?;
        } else {
            self.stage(&path)?;
            self.say("add", &path)?;
        }
        let Some(mode) = self.chmod else { return Ok(()) };
        if !self.stages(&path)?.iter().all(|entry| entry.mode.is_regular()) {
            return Err(fatal!("cannot chmod '{path}': it is not a regular file"));
        }
        self.mark(&path, |entry| entry.mode = mode)?;
        self.say(if mode == Mode::Executable { "chmod +x" } else { "chmod -x" }, &path)
    }

    /// Makes the index hold what the worktree has at `path`.
    fn stage(&mut self, path: &BString) -> Result {
        let (repo, stages) = (&self.planner.repo, self.stages(path)?);
        let (old, present) = (stages.iter().find(|entry| entry.stage == 0), worktree::work_mode(repo, path)?);
        if old.is_some_and(|old| old.flags.skip_worktree) {
            if self.on.contains("remove") && !self.on.contains("ignore-skip-worktree-entries") {
                self.edits.insert(path.clone(), Vec::new());
            }
            return Ok(());
        } else if present.is_some() && old.is_some_and(|old| old.flags.assume_unchanged) {
            return Ok(());
        }
        let hashing = if self.on.contains("info-only") { Hashing::Only } else { Hashing::Keep(Purpose::Publish) };
        match (worktree::work_entry(repo, path, old.map(|old| old.mode), hashing)?, old, present) {
            (Some(entry), ..) => self.put_as_allowed(entry),
            (None, Some(old), Some(_)) if old.mode == Mode::Submodule => Ok(()),
            (None, None, Some(_)) => Err(fatal!("{path}: is a directory - add files inside instead")),
            _ if self.on.contains("remove") => {
                self.edits.insert(path.clone(), Vec::new());
                Ok(())
            }
            _ => Err(crate::base::Error::fatal_error(format!("{path}: does not exist and --remove not passed"))),
        }
    }
}
