//! `git rm`.

use std::collections::HashSet;

use bstr::BString;

use super::sparse::{self, Sparse};
use super::{gitmodules, tracked};
use crate::base::{Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::index::{Entry, Index};
use crate::git::pathspec::{Item, Pathspec};
use crate::git::pathspec_file::pathspec_words;
use crate::git::planner::Planner;
use crate::git::repo::Area;
use crate::git::submodule::Dirt;
use crate::git::verbs::{Route, Verb};
use crate::git::worktree::{self, Difference};
use crate::git::{Mode, Repo, diff};

pub const VERB: Verb = Verb {
    name: "rm",
    grammar: Grammar::new(&["n,dry-run q,quiet cached f,force r ignore-unmatch sparse", Pathspec::FILE_OPTIONS]),
    route: |_| Route::Plan(plan),
};

fn plan(planner: &mut Planner, args: &Args) -> Result {
    let words = pathspec_words(planner, args, &args.operands())?;
    if words.is_empty() {
        return Err(fatal!("No pathspec was given. Which files should I remove?"));
    }
    let (repo, cached) = (&planner.repo, args.flag("cached"));
    if !cached {
        repo.worktree()?;
    }
    let (index, spec, sparse) =
        (repo.index()?, Pathspec::parse_here(repo, &words)?, Sparse::of(repo, args.flag("sparse"))?);
    let matching = index.paths().map(|stages| &stages[0]).filter(|entry| spec.matches_entry(&entry.path, entry.mode));
    let (left_out, entries): (Vec<&Entry>, Vec<&Entry>) = matching.partition(|entry| sparse.excludes(entry));
    let mut passed_over = Vec::new();
    let all = index.entries().iter().filter(|entry| !sparse.excludes(entry));
    for item in tracked::unmatched(&spec, all).into_iter().filter(|_| !args.flag("ignore-unmatch")) {
        if !left_out.iter().any(|entry| item.matches(&tracked::spec_path(entry))) {
            return Err(fatal!("pathspec '{}' did not match any files", item.original));
        }
        passed_over.push(item.original.clone());
    }
    let takes_any = |item: &Item| entries.iter().any(|entry| item.matches(&entry.path));
    if let Some(item) =
        spec.items.iter().find(|item| !args.flag("r") && names_a_folder(&index, item) && takes_any(item))
    {
        return Err(fatal!("not removing '{}' recursively without -r", item.original));
    }
    if !args.flag("force") {
        check_nothing_is_lost(repo, &index, &spec, &entries, cached)?;
    }
    sparse::report(planner, &passed_over)?;
    for entry in entries.iter().filter(|_| !args.flag("quiet")) {
        // Git names a conflict once for each of its stages, unless it was only asked for by its own name.
        let by_pattern = |item: &Item| !item.exclude && item.pattern != entry.path.0 && item.matches(&entry.path);
        let times = if spec.items.iter().any(by_pattern) { index.stages(&entry.path).len() } else { 1 };
        for _ in 0..times {
            put!(planner.out, "rm '", entry.path, "'\n")?;
        }
    }
    if args.flag("dry-run") {
        return Ok(());
    }
    planner.edit_index(|index| index.remove(entries.iter().map(|entry| entry.path.0.clone())))?;
    if cached { Ok(()) } else { remove_files(planner, &entries) }
}

fn names_a_folder(index: &Index, item: &Item) -> bool {
    let path = item.pattern.strip_suffix(b"/").unwrap_or(&item.pattern);
    let holds_files = if path.is_empty() { !index.entries().is_empty() } else { index.has_below(path) };
    !item.exclude && holds_files && index.stages(path).is_empty()
}

fn check_nothing_is_lost(repo: &Repo, index: &Index, spec: &Pathspec, entries: &[&Entry], cached: bool) -> Result {
    let staged = diff::Options::default().tree_to_index(repo, repo.head_tree()?, index, spec)?;
    let staged: HashSet<&[u8]> = staged.iter().map(|change| change.path()).collect();
    let mut risks: [(&str, Vec<&BString>); 3] = [
        ("staged content different from both the file and the HEAD", Vec::new()),
        ("changes staged in the index", Vec::new()),
        ("local modifications", Vec::new()),
    ];
    for entry in entries.iter().filter(|entry| entry.stage == 0) {
        let local = match worktree::local_change(repo, index, entry)? {
            Some(Difference::Missing) => continue,
            Some(Difference::Changed(_)) => !entry.flags.assume_unchanged,
            _ => entry.mode == Mode::Submodule && repo.submodule_dirt(&entry.path, true)? != Dirt::default(),
        };
        match (local, entry.flags.intent_to_add || staged.contains(entry.path.as_slice())) {
            (true, true) if !cached || !entry.flags.intent_to_add => risks[0].1.push(&entry.path),
            (false, true) if !cached => risks[1].1.push(&entry.path),
            (true, false) if !cached => risks[2].1.push(&entry.path),
            _ => {}
        }
    }
    let describe = |(risk, paths): &(&str, Vec<&BString>)| {
        let list: String = paths.iter().map(|path| format!("\n    {path}")).collect();
        format!("the following {} {risk}:{list}", if paths.len() == 1 { "file has" } else { "files have" })
    };
    let report: Vec<String> = risks.iter().filter(|(_, paths)| !paths.is_empty()).map(describe).collect();
    if report.is_empty() {
        return Ok(());
    }
    let hint = if risks[0].1.is_empty() {
        "use --cached to keep the file, or -f to force removal"
    } else {
        "use -f to force removal"
    };
    Err(Error::failed(report.join("\n")).hint(hint))
}

fn remove_files(planner: &mut Planner, entries: &[&Entry]) -> Result {
    let mut removed_any = false;
    for entry in entries {
        match worktree::work_mode(&planner.repo, &entry.path)? {
            Some(Mode::Tree) if entry.mode == Mode::Submodule => {
                crate::git::verbs::transfer::submodule::clear(planner, &entry.path)?
            }
            // As in Git, a folder in a file's place stops the command only if nothing has gone yet.
            Some(Mode::Tree) if removed_any => continue,
            Some(Mode::Tree) => {
                return Err(fatal!("'{}' is a folder now", entry.path).hint("use --cached to take it out of the index"));
            }
            _ => {}
        }
        planner.remove_and_prune(&Area::Work, &entry.path)?;
        if entry.mode == Mode::Submodule {
            gitmodules::relocate(planner, &entry.path, None)?;
        }
        removed_any = true;
    }
    Ok(())
}
