//! Puts together the one command that lands some cells. It only reads.

use std::collections::BTreeSet;

use bstr::{BString, ByteSlice};

use super::pull_requests::{self, Work};
use crate::base::{Bytes, Error, Result, text};
use crate::broker::{self, Caller, Request, Taint};
use crate::cell::Record;
use crate::cell::isolated::Isolation;
use crate::cell::landing::{Line, obeyed_paths};
use crate::cli::notice;
use crate::git::operation::{LAND, LAND_REBASED, Operation};
use crate::git::repo::refs::branch_name;
use crate::git::{Invocation, Repo};
use crate::model::Location;
use crate::sys::Home;
use crate::tools::repository::RepoPlan;

#[derive(Clone, Copy)]
pub enum Placing {
    /// On a branch for each cell. The branch that the first came from follows, if that is safe.
    AsTheyAre,
    /// On the current branch.
    Rebased,
}

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub placing: Placing,
    pub push: bool,
    pub pull_request: Option<&'a pull_requests::Args>,
}

/// What to submit, and for whom.
pub struct Landing {
    pub caller: Caller,
    pub operation: Operation,
    pub location: Location,
}

/// A cell that has made commits.
struct Cell {
    name: String,
    isolation: Isolation,
    repo: Repo,
    /// Never empty.
    lines: Vec<Line>,
}

/// A verb with its arguments, and how many commits of each cell it lands.
struct Command {
    words: Vec<BString>,
    counts: Vec<usize>,
}

impl Landing {
    /// `None` if there is nothing to land, which has then been said.
    pub fn of(mut caller: Caller, names: &[String], options: Options<'_>) -> Result<Option<Self>> {
        let (origin, cells) = open(&caller.home, names)?;
        let Some((first, others)) = cells.split_first() else { return Ok(None) };
        let Command { words, counts } = match options.placing {
            Placing::AsTheyAre => as_they_are(&caller.home, &origin, &cells, options)?,
            Placing::Rebased => rebased(&origin, &cells, options)?,
        };
        for cell in &cells {
            let left = cell.isolation.loose_work(&origin.call)?;
            if !left.is_empty() {
                notice(&format!("ztac: only commits land; the cell '{}' also has {}\n", cell.name, left.join(" and ")));
            }
        }
        // The request is the first cell's, and the rules for each of the others bind it too.
        for Cell { name, .. } in others {
            if options.push && Taint::of(&caller.home, name).has_labels()? {
                return Err(Error::denied(format!("'{name}' has read labelled data, so its push is judged by itself"))
                    .hint(format!("nothing was changed; name it first, or land it with `ztac land --push {name}`")));
            }
            caller.policy.ancestors.push(name.clone());
        }
        caller.cell.clone_from(&first.name);

        let parts =
            cells.iter().zip(counts).map(|(cell, count)| format!("{}: {}", cell.name, text::count(count, "commit")));
        let pulls = match options.pull_request {
            Some(args) => args.draft_all(&caller, &origin, &works(&origin, &cells, options.placing)?)?,
            None => Vec::new(),
        };
        let more = match pulls.len() {
            0 if options.push => ", and push".into(),
            0 => String::new(),
            count => format!(", push, and open {}", text::count(count, "pull request")),
        };
        let title = format!("land {}{more}", Vec::from_iter(parts).join(", "));
        let location = origin.location.clone();
        let mut operation = Operation::new(Invocation { words: words.into_iter().map(Bytes).collect(), ..origin.call });
        operation.context.title = Some(title);
        operation.context.pull_requests = pulls;
        Ok(Some(Self { caller, operation, location }))
    }
}

/// The cells' home, and those of them that have made commits.
fn open(home: &Home, names: &[String]) -> Result<(Repo, Vec<Cell>)> {
    let (mut shared, mut cells): (Option<Repo>, _) = (None, Vec::new());
    for (number, name) in names.iter().enumerate() {
        if names[..number].contains(name) {
            return Err(Error::usage(format!("the cell '{name}' is named twice")));
        }
        let (Record { origin, .. }, isolation) = Record::isolated(home, name)?;
        isolation.check_home(home, &origin)?;
        if let Some(first) = shared.as_ref().filter(|first| first.location != origin) {
            let [one, other] = [&first.location, &origin].map(|location| location.top().display());
            return Err(
                failed!("'{}' belongs to '{one}', but '{name}' to '{other}'", names[0]).hint("land each by itself")
            );
        }
        let mut call = Invocation { cwd: Bytes::of_path(origin.top()), ..Invocation::from_process()? };
        call.env.retain(|name, _| !["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"].contains(&name.as_str()));
        shared = Repo::discover(&call)?.filter(|repo| repo.location == origin);
        if shared.is_none() {
            return Err(fatal!("the cell's repository is no longer at '{}'", origin.top().display()));
        }
        let repo = isolation.open(&call)?;
        let lines = isolation.lines(&repo)?;
        lines.iter().try_for_each(|line| isolation.check_submodules(&repo, name, line.tip))?;
        if lines.is_empty() {
            notice(&format!("The cell '{name}' has made no commit.\n"));
        } else {
            cells.push(Cell { name: name.clone(), isolation, repo, lines });
        }
    }
    Ok((shared.ok_or_else(|| Error::usage("no cell was named"))?, cells))
}

/// What each pull request offers. A retry finds the same, whether or not the commits have landed by then.
fn works(origin: &Repo, cells: &[Cell], placing: Placing) -> Result<Vec<Work>> {
    let mut works = Vec::new();
    for Cell { isolation, repo, lines, .. } in cells {
        let Line { tip, branch } = &lines[0];
        let mut commits = Vec::new();
        for id in isolation.to_rebase(repo, *tip, None)?.into_iter().rev() {
            commits.push(repo.commit(id)?);
        }
        commits.retain(|commit| commit.parents.len() < 2);
        let began_on = isolation.onto.clone().map(|onto| onto.0);
        works.push(Work { branch: branch.clone(), began_on, tip: Some(*tip), commits });
    }
    match (placing, origin.head()?.branch) {
        (Placing::Rebased, Some(branch)) => {
            let commits = works.into_iter().flat_map(|work| work.commits).collect();
            Ok(vec![Work { branch, began_on: None, tip: None, commits }])
        }
        _ => Ok(works),
    }
}

fn start(verb: &str, options: Options<'_>) -> Vec<BString> {
    let mut words = vec![BString::from(verb)];
    if options.push {
        words.push("--push".into());
    }
    words
}

fn sparing(origin: &Repo, cells: &[Cell]) -> Result<Vec<BString>> {
    let mut paths = BTreeSet::new();
    for cell in cells {
        paths.extend(obeyed_paths(origin, &cell.repo, cell.lines[0].tip)?);
    }
    let mut paths = Vec::from_iter(paths);
    paths.sort_by(|one, other| one.path().cmp(other.path()));
    Ok(paths.into_iter().map(|path| cat!("--spare=", path)).collect())
}

fn as_they_are(home: &Home, origin: &Repo, cells: &[Cell], options: Options<'_>) -> Result<Command> {
    let (mut words, mut counts) = (start(LAND, options), Vec::new());
    let operands_at = words.len();
    for Cell { isolation, repo, lines, .. } in cells {
        words.push(isolation.location.git_dir.0.clone());
        words.extend(lines.iter().map(|line| cat!(line.tip.to_string(), ":", line.branch)));
        counts.push(isolation.count_new(repo, origin, lines)?);
    }
    let first = &cells[0];
    // A pull request is for the cell's own branch, and the one that it came from stays as it is.
    let may_forward = first.lines[0].branch == first.isolation.branch.0 && options.pull_request.is_none();
    let Some(onto) = first.isolation.onto.as_ref().filter(|_| may_forward) else {
        return Ok(Command { words, counts });
    };
    // Only one of several waiting landings can fast-forward, and the others should stay good without.
    let rules_out_forward = |request: &Request| {
        let Some(RepoPlan { plan, operation, .. }) = request.proposal.plan.downcast() else { return false };
        let moves_it = plan.changes.refs.iter().any(|change| change.name == *onto);
        let is_rival = request.proposal.cell != first.name && operation.is_landing() && moves_it;
        let is_this_one = operation.call.words.iter().map(|word| &word.0).eq(&words);
        plan.location.common_dir == origin.location.common_dir && (is_rival || is_this_one)
    };
    if !broker::pending(home)?.0.iter().any(rules_out_forward) {
        let forward = std::iter::once(cat!("--forward=", onto)).chain(sparing(origin, &cells[..1])?);
        words.splice(operands_at..operands_at, forward);
    }
    Ok(Command { words, counts })
}

fn rebased(origin: &Repo, cells: &[Cell], options: Options<'_>) -> Result<Command> {
    let head = origin.head()?;
    let branch = head.branch.ok_or_else(|| {
        failed!("'{}' is on no branch", origin.location.top().display()).hint("switch to the branch to land on")
    })?;
    let (mut words, mut counts) = (start(LAND_REBASED, options), Vec::new());
    words.push(cat!("--onto=", branch));
    words.extend(sparing(origin, cells)?);
    for Cell { name, isolation, repo, lines } in cells {
        if !repo.git_folder("rebase-merge")?.is_empty() {
            return Err(failed!("'{name}' is in the middle of a rebase")
                .hint("nothing was changed; resume it, and have it run `git rebase --continue` or `--abort`"));
        }
        let (own, aside): (Vec<&Line>, Vec<&Line>) = lines.iter().partition(|line| line.branch == isolation.branch.0);
        for line in aside {
            let branch = text::line(branch_name(&line.branch).as_bstr());
            notice(&format!("ztac: --rebase lands only HEAD; `ztac land {name}` also brings {branch}\n"));
        }
        let Some(Line { tip, .. }) = own.first() else {
            counts.push(0);
            continue;
        };
        let commits = isolation.to_rebase(repo, *tip, head.id)?;
        words.extend([isolation.location.git_dir.0.clone(), cat!(tip.to_string(), ":", name)]);
        words.extend(commits.iter().map(|id| id.to_string().into()));
        counts.push(commits.len());
    }
    Ok(Command { words, counts })
}
