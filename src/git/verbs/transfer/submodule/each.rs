//! What is done in each submodule that is checked out: `git submodule foreach`, and a fetch that recurses.

use std::collections::BTreeSet;

use bstr::BString;

use super::follow_with;
use super::walk::{self, Search, Step, Submodule, Walk};
use super::with_option;
use crate::base::bytes::of_path;
use crate::base::{Bytes, Result};
use crate::git::args::{Args, Grammar};
use crate::git::plan::FollowUpCommand;
use crate::git::planner::Planner;
use crate::git::repo::Location;
use crate::git::verbs::{Route, Verb, plan_within};
use crate::git::{Invocation, Mode, Repo, quote};

/// The command runs in the caller's process, never in the broker.
pub const FOREACH: Verb = Verb {
    name: "submodule foreach",
    grammar: Grammar { options_first: true, ..Grammar::new(&["q,quiet recursive after= failed-in="]) },
    route: |_| Route::Plan(foreach),
};
/// Git has no such verb. It follows `git fetch --recurse-submodules`.
pub const FETCH: Verb = Verb {
    name: "submodule ztac-fetch",
    grammar: Grammar::new(&["q,quiet p,prune recursive on-demand after="]),
    route: |_| Route::Create(open_for_fetch, fetch),
};

struct Visit {
    location: Location,
    /// The variables that a command of one word can use.
    variables: Vec<(&'static str, BString)>,
    whole: BString,
    shown: BString,
}

/// Selects those that are checked out and that a function accepts.
struct Populated<'a>(&'a dyn Fn(&Submodule, &Repo) -> Result<bool>);

impl Search for Populated<'_> {
    type Job = Visit;

    fn visit(&self, submodule: &Submodule) -> Result<Step<Visit>> {
        let Some(inner) = submodule.open()? else { return Ok(Step::Pass) };
        if !self.0(submodule, &inner)? {
            return Ok(Step::Pass);
        }
        let Submodule { parent, name, entry, whole, shown, .. } = submodule;
        let variables = vec![
            ("name", (*name).into()),
            ("sm_path", entry.path.0.clone()),
            ("path", entry.path.0.clone()),
            ("displaypath", shown.clone()),
            ("sha1", entry.id.to_string().into()),
            ("toplevel", of_path(parent.location.top()).into()),
        ];
        Ok(Step::Do(Visit { location: inner.location, variables, whole: whole.clone(), shown: shown.clone() }))
    }
}

fn foreach(planner: &mut Planner, args: &Args) -> Result {
    if let Some(path) = args.value("failed-in") {
        return Err(fatal!("run_command returned non-zero status for {path}"));
    }
    let repo = &planner.repo;
    repo.worktree()?;
    let Some(visit) = Walk::new(repo, args).next_job(repo, &[], &Populated(&|_, _| Ok(true)))? else { return Ok(()) };
    if !args.flag("quiet") {
        put!(planner.out, "Entering '", visit.shown, "'\n")?;
    }
    let command = match args.operands().as_slice() {
        [line] => {
            let exports =
                visit.variables.iter().map(|(name, value)| cat!("export ", name, "=", quote::shell(value), "; "));
            cat!(bstr::concat(exports), line)
        }
        words => bstr::join(" ", words.iter().map(|word| quote::shell(word))).into(),
    };
    planner.sequel = Some(FollowUpCommand {
        script: cat!("unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE; ", command).into(),
        folder: Bytes::of_path(visit.location.top()),
        on_success: with_option(planner, "after", &visit.whole),
        on_failure: vec!["submodule".into(), "foreach".into(), cat!("--failed-in=", visit.shown).into()],
    });
    Ok(())
}

/// Whether a tracking branch of the parent has the submodule at a commit that it lacks.
fn is_in_demand(submodule: &Submodule, inner: &Repo) -> Result<bool> {
    let parent = submodule.parent;
    let tips =
        parent.resolved_refs(b"refs/remotes/")?.into_iter().map(|(_, id)| id).chain(parent.ref_id("FETCH_HEAD")?);
    for tip in parent.objects.commits_among(BTreeSet::from_iter(tips))? {
        let found = parent.objects.lookup(parent.commit(tip)?.tree, &submodule.entry.path)?;
        if found.is_some_and(|(mode, id)| mode == Mode::Submodule && !inner.objects.has(id)) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn next_fetch(repo: &Repo, args: &Args) -> Result<Option<Visit>> {
    let is_due = |submodule: &Submodule, inner: &Repo| Ok(!args.flag("on-demand") || is_in_demand(submodule, inner)?);
    Walk::new(repo, args).next_job(repo, &[], &Populated(&is_due))
}

fn open_for_fetch(call: &Invocation, args: &Args) -> Result<Repo> {
    let repo = walk::outermost(call)?;
    next_fetch(&repo, args)?.map_or(Ok(repo), |visit| Repo::open(call, visit.location))
}

fn fetch(planner: &mut Planner, args: &Args) -> Result {
    let Some(visit) = next_fetch(&walk::outermost(&planner.repo.call)?, args)? else { return Ok(()) };
    walk::require_same(planner, &visit.location)?;
    let mut words: Vec<Bytes> = vec!["fetch".into(), "--no-recurse-submodules".into()];
    words.extend(["quiet", "prune"].into_iter().filter(|name| args.flag(name)).map(|name| cat!("--", name).into()));
    if !args.flag("quiet") {
        put!(planner.err, "Fetching submodule ", visit.shown, "\n")?;
    }
    planner.repo.call.env.entry("GIT_REFLOG_ACTION".into()).or_insert("fetch".into());
    plan_within(planner, &words)?;
    planner.repo.call.env.remove("GIT_REFLOG_ACTION");
    follow_with(planner, with_option(planner, "after", &visit.whole));
    Ok(())
}
