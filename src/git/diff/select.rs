//! From all that differs to what is shown: renames, the pickaxe, filters and order.

use std::path::PathBuf;

use bstr::{BString, ByteSlice};
use gix_glob::wildmatch;

use super::lines::{self, Rules};
use super::submodules::Submodules;
use super::trees::TreeWalk;
use super::{Change, Detect, Drivers, Options, renames};
use crate::base::{Error, Result};
use crate::git::args::Args;
use crate::git::pathspec::Pathspec;
use crate::git::regex::{Dialect, Regex, Syntax};
use crate::git::{ObjectId, Repo, revision};

const LETTERS: &[u8] = b"ACDMRTUXB";

#[derive(Clone)]
enum Pickaxe {
    /// `-S`: the number of matches changes.
    Count(Regex),
    /// `-G`: a line that matches is added or removed.
    Line(Regex),
    Objects(Vec<ObjectId>),
}

#[derive(Clone, Default)]
pub(super) struct Selection {
    pickaxe: Option<Pickaxe>,
    pickaxe_keeps_all: bool,
    letters: Option<Vec<u8>>,
    letters_keep_all: bool,
    pub order_file: Option<PathBuf>,
    /// The path to start at, and whether those before it move to the end.
    start: Option<(BString, bool)>,
}

impl Selection {
    pub fn picks(&self) -> bool {
        self.pickaxe.is_some() || self.letters.is_some()
    }

    pub fn picks_conflicts(&self) -> bool {
        self.pickaxe.is_none() && self.letters.as_ref().is_none_or(|letters| letters.contains(&b'U'))
    }

    pub fn has_pickaxe(&self) -> bool {
        self.pickaxe.is_some()
    }

    pub fn read(&mut self, repo: &Repo, args: &Args) -> Result {
        let values = |name| args.options().filter(move |given| given.0 == name).filter_map(|given| given.2);
        let given = |name| args.options().any(|given| given.0 == name && !given.1);
        let compile = |syntax, pattern: &[u8]| match pattern {
            b"" => Err(Error::usage("-S and -G require a non-empty argument")),
            _ => Dialect::new(&repo.call, syntax, given("regexp-ignore-case")).compile(pattern),
        };
        let resolve = |name| {
            revision::resolve(repo, name)?
                .ok_or_else(|| Error::usage(format!("unable to resolve '{}'", name.as_bstr())))
        };
        let objects = values("find-object").map(|name| resolve(name.as_bytes())).collect::<Result<Vec<_>>>()?;
        self.pickaxe = match (values("S").next_back(), values("G").next_back(), objects.is_empty()) {
            (None, None, true) => self.pickaxe.take(),
            (Some(text), None, true) => Some(Pickaxe::Count(compile(
                if given("pickaxe-regex") { Syntax::Extended } else { Syntax::Fixed },
                text,
            )?)),
            (None, Some(pattern), true) if !given("pickaxe-regex") => {
                Some(Pickaxe::Line(compile(Syntax::Extended, pattern)?))
            }
            (None, None, false) => Some(Pickaxe::Objects(objects)),
            _ => return Err(fatal!("give only one of -G, -S and --find-object; --pickaxe-regex goes with -S")),
        };
        self.pickaxe_keeps_all |= given("pickaxe-all");
        self.read_letters(&values("diff-filter").flat_map(|letters| letters.to_vec()).collect::<Vec<_>>())?;
        for (name, _, value) in args.options() {
            match (name, value) {
                ("O", Some(file)) => self.order_file = Some(repo.call.path(file)),
                ("skip-to" | "rotate-to", Some(path)) => self.start = Some((path.into(), name == "rotate-to")),
                _ => {}
            }
        }
        Ok(())
    }

    fn read_letters(&mut self, typed: &[u8]) -> Result {
        if let Some(odd) =
            typed.iter().find(|letter| **letter != b'*' && !LETTERS.contains(&letter.to_ascii_uppercase()))
        {
            return Err(Error::usage(format!("unknown change class '{}' in --diff-filter", [*odd].as_bstr())));
        }
        let only_excludes = typed.iter().all(u8::is_ascii_lowercase);
        let wanted =
            |letter: &u8| (only_excludes || typed.contains(letter)) && !typed.contains(&letter.to_ascii_lowercase());
        if !typed.is_empty() {
            self.letters = Some(LETTERS.iter().copied().filter(wanted).collect());
            self.letters_keep_all = typed.contains(&b'*');
        }
        Ok(())
    }

    /// Sorts by the first pattern of the order file that a path, or a folder above it, matches.
    fn arrange(&self, repo: &Repo, changes: &mut Vec<Change>) -> Result {
        if let Some(file) = self.order_file.as_ref().filter(|_| !changes.is_empty()) {
            let text =
                repo.call.read_file(file)?.ok_or_else(|| fatal!("failed to read orderfile '{}'", file.display()))?;
            let patterns: Vec<_> = text.split_str("\n").filter(|line| !line.is_empty() && line[0] != b'#').collect();
            changes.sort_by_cached_key(|change| {
                let path = change.path();
                let starts = || path.find_iter("/").map(|slash| &path[..slash]).chain([path]);
                let matches = |pattern: &&[u8]| {
                    starts().any(|start| wildmatch(pattern.as_bstr(), start.as_bstr(), wildmatch::Mode::empty()))
                };
                patterns.iter().position(matches).unwrap_or(patterns.len())
            });
        }
        if let Some((path, rotate)) = &self.start {
            let before = changes.iter().position(|change| change.path() >= path.as_slice()).unwrap_or(0);
            if *rotate { changes.rotate_left(before) } else { drop(changes.drain(..before)) }
        }
        Ok(())
    }
}

impl Pickaxe {
    fn finds(&self, drivers: &Drivers, change: &Change, text: bool) -> Result<bool> {
        let repo = drivers.repo;
        match self {
            Self::Objects(ids) => Ok(change.sides().into_iter().flatten().any(|side| ids.contains(&side.id))),
            _ if change.keeps_content() || change.is_tree() => Ok(false),
            Self::Count(pattern) => {
                let [old, new] = change.contents(repo)?.map(|content| pattern.find_iter(&content).count());
                Ok(old != new)
            }
            Self::Line(pattern) => {
                let contents = change.contents(repo)?;
                if !contents.iter().any(|content| pattern.is_match(content))
                    || (!text && drivers.finds_binary(change, &contents)?)
                {
                    return Ok(false);
                }
                let (old, new) = lines::without_shared_tail(&contents[0], &contents[1]);
                let (old, new) = (lines::split(old), lines::split(new));
                let edits = lines::edits(&old, &new, &Rules { indent_heuristic: false, ..Rules::default() });
                let mut touched = edits.into_iter().flat_map(|edit| old[edit.old].iter().chain(&new[edit.new]));
                Ok(touched.any(|line| pattern.is_match(line.strip_suffix(b"\n").unwrap_or(line))))
            }
        }
    }
}

/// Keeps the changes that are marked, or with `all`, every one if any is.
fn keep(changes: &mut Vec<Change>, marks: &[bool], all: bool) {
    if !(all && marks.contains(&true)) {
        let mut marks = marks.iter();
        changes.retain(|_| marks.next() == Some(&true));
    }
}

impl Options {
    pub fn trees(&self, repo: &Repo, old: ObjectId, new: ObjectId, spec: &Pathspec) -> Result<Vec<Change>> {
        let unchanged = self.renames == Detect::CopiesHarder;
        let walk = TreeWalk { objects: &repo.objects, spec, folders: self.folders, unchanged };
        self.refine(repo, walk.changes(old, new)?)
    }

    /// Pairs renames among plain changes, and keeps those that are asked for.
    pub fn refine(&self, repo: &Repo, mut changes: Vec<Change>) -> Result<Vec<Change>> {
        changes.retain(|change| change.path().starts_with(&self.relative));
        let submodules = Submodules::new(repo, self);
        let shown = changes.iter().map(|change| Ok(!submodules.hides(change)?)).collect::<Result<Vec<_>>>()?;
        keep(&mut changes, &shown, false);
        for change in changes.iter_mut().filter(|change| self.reverse && !change.is_unmerged()) {
            std::mem::swap(&mut change.old, &mut change.new);
        }
        if let Some(rewrites) = self.rewrites {
            rewrites.split(repo, &mut changes)?;
        }
        if self.renames != Detect::Off {
            changes = renames::detect(repo, changes, self, &|_| true)?;
        }
        if let Some(rewrites) = self.rewrites {
            rewrites.join(&mut changes);
        }
        changes.retain(|change| !change.is_unchanged());
        let selection = &self.selection;
        if let Some(pickaxe) = &selection.pickaxe {
            let drivers = Drivers::new(repo);
            let marks =
                changes.iter().map(|change| pickaxe.finds(&drivers, change, self.text)).collect::<Result<Vec<_>>>()?;
            keep(&mut changes, &marks, selection.pickaxe_keeps_all);
        }
        if let Some((path, _)) = selection.start.as_ref().filter(|_| self.start_must_exist && !changes.is_empty())
            && changes.iter().all(|change| change.path() != path.as_slice())
        {
            return Err(fatal!("No such path '{path}' in the diff"));
        }
        selection.arrange(repo, &mut changes)?;
        if let Some(letters) = &selection.letters {
            let class = |change: &Change| match change.letter() {
                b'M' if change.dissimilarity().is_some() => b'B',
                letter => letter,
            };
            let marks: Vec<bool> = changes.iter().map(|change| letters.contains(&class(change))).collect();
            keep(&mut changes, &marks, selection.letters_keep_all);
        }
        Ok(changes)
    }

    /// Only pairs renames. A source that `matters` turns down is paired with nothing but its exact copy.
    pub fn find_renames(
        &self,
        repo: &Repo,
        changes: Vec<Change>,
        matters: &dyn Fn(&[u8]) -> bool,
    ) -> Result<Vec<Change>> {
        renames::detect(repo, changes, self, matters)
    }
}
