//! `git clean`.

mod menu;

use std::collections::{BTreeSet, HashSet};
use std::io::Write;

use bstr::{BString, ByteSlice};

use crate::base::{Result, bytes};
use crate::git::args::{Args, Grammar};
use crate::git::objects::tree::check_depth;
use crate::git::pathspec::Pathspec;
use crate::git::planner::{Planner, protected};
use crate::git::verbs::{Route, Verb};
use crate::git::worktree::{self, Found, FoundKind, Ignores, Spellings};
use crate::git::{Repo, quote};
use crate::sys::FileKind;

pub const VERB: Verb = Verb {
    name: "clean",
    grammar: Grammar::new(&["q,quiet n,dry-run f,force d e,exclude= x X i,interactive"]),
    route: |args| match args.flag("dry-run") && !args.flag("interactive") {
        true => Route::Read(preview),
        false => Route::Plan(plan),
    },
};

/// A folder's path ends in a slash.
enum Fate {
    Removed(BString),
    SparedRepository(BString),
    SparedCurrentFolder,
    /// It is protected from the caller's cell.
    SparedProtected(BString),
}

fn folders_above(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes::folders(path).filter(|folder| folder.len() < path.len())
}

fn without_slash(path: &[u8]) -> &[u8] {
    path.strip_suffix(b"/").unwrap_or(path)
}

/// What is to go, with a folder standing for its content if all of that goes.
fn choose(repo: &Repo, args: &Args) -> Result<BTreeSet<BString>> {
    args.exclusive(&["x", "X"])?;
    let mut ignores = if args.flag("x") { Ignores::none(repo)? } else { Ignores::standard(repo)? };
    args.values("exclude").into_iter().for_each(|pattern| ignores.add_pattern(pattern));
    let (index, words, only_ignored) = (repo.index()?, args.operands(), args.flag("X"));
    let folders = args.flag("d") || !words.is_empty();
    let spec =
        if words.is_empty() { Pathspec::literal([repo.prefix.clone()]) } else { Pathspec::parse_here(repo, &words)? };
    // A folder may go whole only if everything in it was seen, so the walk is wider than the pathspec.
    let whole = |start: &[u8]| BString::from(&start[..start.rfind_byte(b'/').map_or(0, |slash| slash + 1)]);
    let area = Pathspec::literal(spec.starts().into_iter().map(|start| whole(start)).collect::<BTreeSet<_>>());
    let mut found = worktree::untracked(repo, &index, &area, &ignores, false)?;
    if only_ignored && found.iter().any(|one| one.ignored && !spec.matches(&one.path) && spec.may_hold(&one.path)) {
        found = worktree::untracked(repo, &index, &area, &ignores, true)?;
    }
    let (wanted, others): (Vec<&Found>, Vec<&Found>) =
        found.iter().partition(|one| one.ignored == only_ignored && spec.matches(&one.path));
    let mixed: HashSet<&[u8]> = others.iter().flat_map(|one| folders_above(&one.path)).collect();
    let spellings = Spellings::of(repo, &index)?;
    let mut chosen = BTreeSet::new();
    for Found { path, kind, .. } in wanted {
        let untracked = |folder: &&[u8]| !spellings.holds_tracked(folder) && spec.matches(folder);
        let mut above = folders_above(path).filter(untracked);
        let top = above.find(|folder| !mixed.contains(folder) || !(folders || only_ignored)).unwrap_or(path);
        let spared = *kind != FoundKind::File
            && args.count("force") < 2
            && worktree::is_nested_repository(repo, without_slash(top));
        if !spared && (folders || !top.ends_with(b"/")) && index.stages(without_slash(top)).is_empty() {
            chosen.insert(top.into());
        }
    }
    Ok(chosen)
}

/// Adds what becomes of `path` and its content, and says whether it goes whole.
fn settle(repo: &Repo, path: BString, spare_repositories: bool, fates: &mut Vec<Fate>) -> Result<bool> {
    check_depth(&path)?;
    if repo.is_hidden(without_slash(&path)) || repo.is_placeholder(&path) {
        return Ok(false);
    }
    if repo.is_protected(without_slash(&path)) {
        fates.push(Fate::SparedProtected(path));
        return Ok(false);
    }
    let (mut inner, mut whole) = (Vec::new(), true);
    if let Some(bare) = path.strip_suffix(b"/") {
        if spare_repositories && worktree::is_nested_repository(repo, bare) {
            fates.push(Fate::SparedRepository(bare.into()));
            return Ok(false);
        }
        let mut names = repo.worktree()?.folder(bare)?.map_or(Ok(Vec::new()), |folder| folder.list())?;
        names.sort_by(|one, other| one.0.cmp(&other.0));
        for (name, kind) in names {
            let child = cat!(path, name, if kind == FileKind::Folder { "/" } else { "" });
            whole &= settle(repo, child, spare_repositories, &mut inner)?;
        }
    }
    if whole && path == repo.prefix {
        fates.push(Fate::SparedCurrentFolder);
        whole = false;
    }
    inner.sort_by_key(|fate| matches!(fate, Fate::Removed(_)));
    fates.extend(if whole { vec![Fate::Removed(path)] } else { inner });
    Ok(whole)
}

fn survey(repo: &Repo, args: &Args, chosen: BTreeSet<BString>, out: &mut dyn Write) -> Result<Vec<Fate>> {
    let mut fates = Vec::new();
    for path in chosen {
        settle(repo, path, args.count("force") < 2, &mut fates)?;
    }
    let [remove, skip, refuse] = if args.flag("dry-run") {
        ["Would remove ", "Would skip", "Would refuse"]
    } else {
        ["Removing ", "Skipping", "Refusing"]
    };
    let high = repo.config.bool_or("core.quotePath", true)?;
    let show = |path: &[u8]| quote::path(&quote::relative(path, &repo.prefix), high);
    let empties_current_folder = fates.iter().any(|fate| matches!(fate, Fate::SparedCurrentFolder));
    for fate in fates.iter().filter(|_| !args.flag("quiet")) {
        match fate {
            Fate::Removed(path) if empties_current_folder && path.starts_with(&repo.prefix) => {
                put!(out, remove, quote::path(&cat!("./", without_slash(&path[repo.prefix.len()..])), high), "\n")?;
            }
            Fate::Removed(path) => put!(out, remove, show(path), "\n")?,
            Fate::SparedRepository(path) => put!(out, skip, " repository ", show(path), "\n")?,
            Fate::SparedCurrentFolder => put!(out, refuse, " to remove current working directory\n")?,
            Fate::SparedProtected(_) => {}
        }
    }
    Ok(fates)
}

fn preview(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    survey(repo, args, choose(repo, args)?, out).map(|_| 0)
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    if !args.flag("force") && !args.flag("interactive") && planner.repo.config.bool_or("clean.requireForce", true)? {
        return Err(fatal!("clean.requireForce is true and -f not given: refusing to clean")
            .hint("`git clean -n` shows what would go"));
    }
    let mut chosen = choose(&planner.repo, args)?;
    if args.flag("interactive") && !chosen.is_empty() {
        chosen = menu::narrow(planner, chosen)?;
    }
    let fates = survey(&planner.repo, args, chosen, &mut planner.out)?;
    for fate in fates.into_iter().filter(|_| !args.flag("dry-run")) {
        match fate {
            Fate::Removed(path) => planner.remove_with_repositories(without_slash(&path))?,
            Fate::SparedProtected(path) => protected::pass_over(planner, &path)?,
            Fate::SparedRepository(_) | Fate::SparedCurrentFolder => {}
        }
    }
    Ok(())
}
