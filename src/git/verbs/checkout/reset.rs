//! `git reset`.

use bstr::{BStr, ByteSlice};

use super::{operands, recurse};
use crate::base::{Result, status};
use crate::git::args::{Args, Grammar};
use crate::git::checkout::{self, Unstaged};
use crate::git::index::{Entry, Flags};
use crate::git::objects::Kind;
use crate::git::patch::{Picking, Target};
use crate::git::pathspec::Pathspec;
use crate::git::pathspec_file::pathspec_words;
use crate::git::planner::Planner;
use crate::git::pretty::format_commit;
use crate::git::verbs::{Route, Verb};
use crate::git::{Mode, ObjectId, Repo, revision};

pub const VERB: Verb = Verb {
    name: "reset",
    grammar: Grammar::new(&[
        "q,quiet refresh mixed soft hard merge keep N,intent-to-add p,patch",
        Pathspec::FILE_OPTIONS,
        recurse::OPTION,
    ]),
    route: |_| {
        Route::Plan(|planner, args| {
            let reach = match args.last_of(&["mixed", "soft", "hard", "merge", "keep"]) {
                Some(kind @ ("hard" | "merge" | "keep")) => super::reach(kind == "hard"),
                _ => recurse::Reach::Nothing,
            };
            recurse::checking_out(planner, args, reach, plan)
        })
    },
};

/// The revision, if one is given, and the paths.
fn split<'a>(repo: &Repo, args: &'a Args) -> Result<(Option<&'a BStr>, Vec<&'a BStr>)> {
    let (leading, mut paths) = (args.leading().len(), args.operands());
    let Some(first) = paths.first().copied().filter(|_| leading > 0) else { return Ok((None, paths)) };
    if leading > 1 || args.after_dashes.is_none() {
        if revision::resolve(repo, first)?.is_none() {
            return operands::require_file(repo, first).map(|()| (None, paths));
        }
        operands::refuse_file(repo, first)?;
    }
    Ok((Some(paths.remove(0)), paths))
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    let (revision, paths) = split(&planner.repo, args)?;
    let paths = pathspec_words(planner, args, &paths)?;
    let (repo, revision) = (&planner.repo, revision.unwrap_or("HEAD".into()));
    if args.flag("patch") {
        ["mixed", "soft", "hard", "merge", "keep"].into_iter().try_for_each(|kind| args.exclusive(&["patch", kind]))?;
        return Picking::restoring(repo, Some(revision), Target::Index)?.run(planner, &paths);
    }
    let spec = Pathspec::parse(repo, &paths)?;
    let kind = args.last_of(&["mixed", "soft", "hard", "merge", "keep"]).unwrap_or("mixed");
    if kind != "mixed" && !spec.is_empty() {
        return Err(fatal!("Cannot do {kind} reset with paths.").hint("`git restore --staged --worktree` takes paths"));
    } else if kind != "mixed" && args.flag("intent-to-add") {
        return Err(fatal!("the option '-N' requires '--mixed'"));
    } else if kind != "soft" {
        repo.worktree()?;
    }
    if matches!(kind, "soft" | "keep") && (repo.git_file("MERGE_HEAD")?.is_some() || repo.index()?.has_conflicts()) {
        return Err(fatal!("Cannot do a {kind} reset in the middle of a merge."));
    }
    let unborn = revision == "HEAD" && repo.head()?.id.is_none();
    let commit = (!unborn && spec.is_empty()).then(|| revision::require(repo, revision, Kind::Commit)).transpose()?;
    let tree = if unborn { repo.objects.empty_tree() } else { revision::require(repo, revision, Kind::Tree)? };
    match kind {
        "soft" => Ok(()),
        "mixed" => mixed(planner, args, tree, &spec),
        "hard" => checkout::force(planner, tree),
        "merge" => checkout::reset_merge(planner, tree),
        _ => keep(planner, tree),
    }
    .map_err(|refusal| refusal.with_status(status::FATAL))?;
    if let Some(commit) = commit {
        checkout::move_head(planner, commit, revision.as_bytes())?;
        if kind == "hard" && !args.flag("quiet") {
            put!(
                planner.out,
                "HEAD is now at ",
                format_commit(&planner.repo, commit, b"%h %s")?.trim_ascii_end(),
                "\n"
            )?;
        }
    }
    if spec.is_empty() { checkout::clear_progress(planner) } else { Ok(()) }
}

fn keep(planner: &mut Planner, tree: ObjectId) -> Result {
    let head = revision::require(&planner.repo, b"HEAD", Kind::Tree)?;
    checkout::switch(planner, head, tree, "reset")?;
    checkout::reset_index(planner, tree)
}

fn mixed(planner: &mut Planner, args: &Args, tree: ObjectId, spec: &Pathspec) -> Result {
    let removed = checkout::reset_paths(planner, tree, spec)?;
    if args.flag("intent-to-add") && !removed.is_empty() {
        let (empty, flags) =
            (planner.repo.objects.write(Kind::Blob, b"")?, Flags { intent_to_add: true, ..Flags::default() });
        let intended = removed.into_iter().map(|path| Entry { flags, ..Entry::new(path, Mode::File, empty) });
        planner.edit_index(|index| index.add(intended))?;
    }
    if args.toggle("refresh") == Some(false) {
        return Ok(());
    }
    let unstaged = checkout::refresh(planner, false)?;
    if args.flag("quiet") {
        checkout::report_conflicts(planner)?;
    } else if !unstaged.is_empty() {
        put!(planner.out, "Unstaged changes after reset:\n")?;
        for Unstaged { entry, letter } in unstaged {
            put!(planner.out, format!("{letter}\t"), entry.path, "\n")?;
        }
    }
    Ok(())
}
