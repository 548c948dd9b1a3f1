//! `git ls-files`.

mod line_ends;
mod lines;
mod others;

use std::collections::HashSet;
use std::io::Write;
use std::sync::Arc;

use bstr::{BString, ByteSlice};

use self::lines::Lines;
use crate::base::{Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::index::{Entry, Index};
use crate::git::objects::Kind;
use crate::git::pathspec::Pathspec;
use crate::git::verbs::{Route, Verb};
use crate::git::worktree::{self, Difference, Ignores};
use crate::git::{Mode, Repo, revision};

pub const VERB: Verb = Verb {
    name: "ls-files",
    grammar: Grammar::new(&[
        "c,cached d,deleted m,modified o,others i,ignored s,stage k,killed u,unmerged resolve-undo z t v f eol",
        "directory empty-directory x,exclude= X,exclude-from= exclude-per-directory= exclude-standard full-name",
        "recurse-submodules error-unmatch with-tree= abbrev=? deduplicate sparse format= debug",
    ]),
    route: |_| Route::Read(run),
};

/// The options that choose what to list. With none of them, it is what the index holds.
const SELECTORS: [&str; 7] = ["stage", "deleted", "others", "unmerged", "killed", "modified", "resolve-undo"];

fn check(args: &Args) -> Result {
    let first = |names: &[&'static str]| names.iter().copied().find(|name| args.flag(name));
    if args.flag("format") && first(&["stage", "others", "killed", "resolve-undo", "deduplicate", "eol", "t"]).is_some()
    {
        return Err(Error::usage(
            "--format cannot be used with -s, -o, -k, -t, --resolve-undo, --deduplicate or --eol",
        ));
    }
    if let Some(name) = first(&SELECTORS[1..]).or(first(&["with-tree", "error-unmatch"])) {
        args.exclusive(&["recurse-submodules", name])?;
    }
    if let Some(name) = first(&["stage", "unmerged"]) {
        args.exclusive(&["with-tree", name])?;
    }
    if args.flag("ignored") && first(&["others", "cached"]).is_none() {
        return Err(fatal!("ls-files -i must be used with either -o or -c"));
    }
    let patterns = ["exclude", "exclude-from", "exclude-per-directory", "exclude-standard"];
    if args.flag("ignored") && first(&patterns).is_none() {
        return Err(fatal!("ls-files --ignored needs some exclude pattern").hint("add --exclude-standard"));
    }
    Ok(())
}

struct Listing<'a> {
    repo: &'a Repo,
    args: &'a Args,
    spec: Pathspec,
    /// With `--ignored`, only what these rules ignore is listed.
    only_ignored: Option<&'a Ignores>,
    lines: Lines<'a>,
    /// With `--error-unmatch`, everything that was listed.
    listed: Option<Vec<BString>>,
}

fn run(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    check(args)?;
    let typed = args.operands();
    let spec = super::paths_or_current_folder(repo, &typed)?;
    let index = index_with_tree(repo, args)?;
    let walks = args.flag("others") || args.flag("killed");
    let ignores = (walks || args.flag("ignored")).then(|| others::ignores(repo, args)).transpose()?;
    let mut listing = Listing {
        repo,
        args,
        spec,
        only_ignored: ignores.as_ref().filter(|_| args.flag("ignored")),
        lines: Lines::new(repo, args, out)?,
        listed: args.flag("error-unmatch").then(Vec::new),
    };
    if let Some(ignores) = ignores.as_ref().filter(|_| walks) {
        listing.untracked(&index, ignores)?;
    }
    listing.tracked(&index)?;
    if args.flag("resolve-undo") {
        for entry in index.resolved.values().flatten().filter(|entry| listing.spec.matches(&entry.path)) {
            listing.lines.resolved(entry)?;
        }
    }
    let Some(listed) = listing.listed.as_ref().filter(|_| !typed.is_empty()) else { return Ok(0) };
    match listing.spec.unmatched(listed.iter().map(|path| path.as_slice())).as_slice() {
        [] => Ok(0),
        items => {
            let names = bstr::join("', '", items.iter().map(|item| &item.original));
            Err(failed!("pathspec '{}' did not match any file(s) known to git", names.as_bstr())
                .hint("did you forget to 'git add'?"))
        }
    }
}

/// The index, and with `--with-tree`, what has been removed from it since that tree.
fn index_with_tree(repo: &Repo, args: &Args) -> Result<Arc<Index>> {
    let Some(name) = args.value("with-tree") else { return repo.index() };
    let mut index = Index::clone(&*repo.index()?);
    let files = repo.objects.flatten(revision::require(repo, name, Kind::Tree)?)?.into_iter();
    let additions = files.filter(|file| index.get(&file.name).is_none()).map(|file| {
        let mut stages = index.stages(&file.name).to_vec();
        stages.push(Entry { stage: 1, ..Entry::new(file.name.clone(), file.mode, file.id) });
        (file.name, stages)
    });
    let additions: Vec<_> = additions.collect();
    index.replace(additions);
    Ok(Arc::new(index))
}

impl Listing<'_> {
    fn untracked(&mut self, index: &Index, ignores: &Ignores) -> Result {
        let paths = others::find(self.repo, self.args, index, &self.spec, ignores)?;
        let bare = |path: &BString| BString::from(path.strip_suffix(b"/").unwrap_or(path));
        let others = paths.iter().filter(|path| self.args.flag("others") && index.stages(&bare(path)).is_empty());
        let killed = paths.iter().filter(|path| self.args.flag("killed") && others::is_in_the_way(index, path));
        for (tag, path) in others.map(|path| (b'?', path)).chain(killed.map(|path| (b'K', path))) {
            self.lines.untracked(tag, path)?;
            self.listed.iter_mut().for_each(|listed| listed.push(path.clone()));
        }
        Ok(())
    }

    fn tracked(&mut self, index: &Index) -> Result {
        let flag = |name| self.args.flag(name);
        let (deleted, modified, unmerged) = (flag("deleted"), flag("modified"), flag("unmerged"));
        let cached = flag("cached") || flag("stage") || unmerged || !SELECTORS.into_iter().any(flag);
        let (once, recurse) = (flag("deduplicate") && self.lines.shows_only_paths(), flag("recurse-submodules"));
        let changes =
            if deleted || modified { worktree::local_changes(self.repo, index, &self.spec)? } else { Vec::new() };
        let changed: HashSet<&[u8]> =
            changes.iter().filter(|local| local.is_change()).map(|local| local.entry.path.as_slice()).collect();
        let mut previous = None;
        for entry in index.entries() {
            if recurse && self.submodule(self.repo, b"", entry)? {
                continue;
            }
            if !self.selects(entry)? {
                continue;
            }
            let mut tags = [(cached && (!unmerged || entry.stage != 0)).then(|| usual_tag(entry)), None, None];
            let unchecked = entry.stage != 0 || entry.flags.assume_unchanged;
            if (deleted || modified) && !entry.flags.skip_worktree && (unchecked || changed.contains(&entry.path[..])) {
                let gone = worktree::work_mode(self.repo, &entry.path)?.is_none();
                tags[1] = (deleted && gone).then_some(b'R');
                tags[2] = (modified && (gone || !unchecked || self.differs(index, entry)?)).then_some(b'C');
            }
            for tag in tags.into_iter().flatten() {
                if previous.replace(&entry.path) != Some(&entry.path) || !once {
                    self.show(self.repo, tag, entry)?;
                }
            }
        }
        Ok(())
    }

    fn selects(&self, entry: &Entry) -> Result<bool> {
        let ignored = |ignores: &Ignores| ignores.is_ignored(&entry.path, entry.mode == Mode::Submodule);
        Ok(self.spec.matches_entry(&entry.path, entry.mode) && self.only_ignored.map_or(Ok(true), ignored)?)
    }

    /// For one side of a conflict. An entry that is assumed to be unchanged never differs.
    fn differs(&self, index: &Index, entry: &Entry) -> Result<bool> {
        let change = worktree::local_change(self.repo, index, entry)?;
        Ok(!entry.flags.assume_unchanged && !matches!(change, None | Some(Difference::Touched(_))))
    }

    fn show(&mut self, owner: &Repo, tag: u8, entry: &Entry) -> Result {
        if let Some(listed) = &mut self.listed {
            listed.push(cat!(entry.path, if entry.mode == Mode::Submodule { "/" } else { "" }));
        }
        self.lines.tracked(owner, tag, entry)
    }

    /// Lists the files of a checked-out submodule of `parent`, which lies at `base`. Says whether `entry` is one.
    fn submodule(&mut self, parent: &Repo, base: &[u8], entry: &Entry) -> Result<bool> {
        let Some(nested) = super::checked_out_submodule(parent, &entry.path, entry.mode)? else { return Ok(false) };
        let base = cat!(base, entry.path, "/");
        for inner in nested.index()?.entries() {
            let whole = Entry { path: cat!(base, inner.path).into(), ..inner.clone() };
            if !self.submodule(&nested, &base, inner)? && self.selects(&whole)? {
                self.show(&nested, usual_tag(inner), &whole)?;
            }
        }
        Ok(true)
    }
}

fn usual_tag(entry: &Entry) -> u8 {
    match entry.stage {
        0 if entry.flags.skip_worktree => b'S',
        0 => b'H',
        _ => b'M',
    }
}
