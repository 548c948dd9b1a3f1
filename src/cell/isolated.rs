//! An isolated cell's own repository: making it, finding it again, and telling what of it is uncommitted.

use std::collections::BTreeSet;
use std::path::Path;

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use super::folders::children;
use super::scaffold::{self, ALTERNATES, Builder, More};
use super::settings;
use super::task::{self, Lender, Submodules, Task};
use crate::base::{Bytes, Context, Result, text};
use crate::broker::RepoStore;
use crate::broker::places::Relocation;
use crate::git::fence::{Bounds, Fence};
use crate::git::pathspec::Pathspec;
use crate::git::plan::Id;
use crate::git::repo::{Location, Target, refs};
use crate::git::worktree::{self, FoundKind, Ignores};
use crate::git::{Invocation, ObjectId, Repo};
use crate::policy::Policy;
use crate::sys::{Home, durable};
use crate::tools::git::drivers;
use crate::tools::scaffold::Blueprint;

#[derive(Serialize, Deserialize)]
pub struct Isolation {
    pub location: Location,
    /// The branch that the cell starts on, and that its HEAD lands on at home.
    pub branch: Bytes,
    /// The branch that home was on.
    pub onto: Option<Bytes>,
    /// The commits that its branches began at, which are not its work even if home has dropped them since.
    pub(super) start: Vec<Id>,
    /// The one of those that its HEAD began at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) base: Option<Id>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<Task>,
}

/// What an isolated cell is made or resumed for.
#[derive(Clone, Copy)]
pub(super) struct Order<'a> {
    pub home: &'a Home,
    /// With the repository's own file.
    pub policy: &'a Policy,
    pub origin: &'a Repo,
    pub name: &'a str,
    pub is_task: bool,
    pub tell: fn(&str),
}

/// A name that home doesn't use, so that landing can't displace an earlier cell's work.
fn free_branch(origin: &Repo, name: &str) -> Result<BString> {
    for number in 1.. {
        let branch =
            format!("refs/heads/ztac/{name}{}", if number == 1 { String::new() } else { format!("-{number}") });
        if !refs::is_valid(branch.as_bytes()) || origin.read_ref(b"refs/heads/ztac")?.is_some() {
            break;
        }
        if origin.read_ref(branch.as_bytes())?.is_none() && origin.refs(&cat!(branch, "/"))?.is_empty() {
            return Ok(branch.into());
        }
    }
    Err(fatal!("there can be no branch 'ztac/{name}'").hint("choose another name, or rename the branch 'ztac'"))
}

impl Isolation {
    /// Makes a repository in `folder` with copies of the home's refs, at its HEAD, borrowing its objects.
    pub(super) fn create(order: &Order<'_>, folder: &Path) -> Result<Self> {
        let Order { home, policy, origin, name, .. } = *order;
        let top =
            folder.join(origin.location.top().file_name().filter(|name| *name != ".git").unwrap_or("work".as_ref()));
        let (location, head, branch) =
            (Location::new(&top.join(".git"), Some(&top)), origin.head()?, free_branch(origin, name)?);
        let mut start = BTreeSet::from_iter(head.id);
        start.extend(origin.refs(b"refs/heads/")?.into_values().filter_map(|target| target.id()));
        let (mut task, mut more) = (None, More::default());
        if order.is_task {
            let new = task.insert(Task {
                remote: task::free_remote_name(origin)?,
                submodules: Vec::new(),
                loans: Vec::new(),
            });
            more = task::link_to_home(new, origin, &branch)?;
        }
        let title = format!("make a repository for {name}");
        let mut blueprint = scaffold::copy_of(origin, title, Target::Symbolic(branch.clone().into()), more)?;
        blueprint.refs.insert(branch.clone().into(), head.id.map(Target::Id));
        if order.is_task {
            task::add_hooks(origin, &mut blueprint)?;
        }
        let builder = Builder::under(home, policy)?;
        builder.build(&location, blueprint).context(|| "cannot make the cell's repository")?;
        let drivers = drivers::start(home, policy, &origin.location, &origin.location)?;
        let checked_out =
            builder.check_out(&location, format!("check out the files for {name}"), Some(origin), drivers);
        checked_out.context(|| "cannot check out the cell's files")?;
        let mut isolation = Self {
            location,
            branch: branch.into(),
            onto: head.branch.map(Bytes),
            start: start.into_iter().map(Id).collect(),
            base: head.id.map(Id),
            task: None,
        };
        isolation.task = task.map(|task| isolation.equip(order, &builder, task)).transpose()?;
        Ok(isolation)
    }

    /// Gives a new task its submodules and its home's ignored files.
    fn equip(&self, order: &Order<'_>, builder: &Builder, mut task: Task) -> Result<Task> {
        let Order { home, policy, origin, name, tell, .. } = *order;
        let cell = self.open(&origin.call)?;
        let submodules = Submodules { home, policy, builder, name, tell }.check_out(origin, &cell, b"")?;
        let lender = Lender::survey(home, origin, policy)?;
        task.loans = lender.lend(origin, &cell, b"", cell.worktree()?)?;
        for (submodule, at_home) in submodules {
            let own = open_at(&origin.call, &submodule.location)?;
            task.loans.extend(lender.lend(&at_home, &own, &cat!(submodule.path, "/"), cell.worktree()?)?);
            task.submodules.push(submodule);
        }
        // A file that only a filter could compare is no reason to fail.
        if let Ok(uncommitted @ 1..) = uncommitted_files(origin) {
            tell(&format!("the task starts at HEAD, without your {}", text::count(uncommitted, "uncommitted file")));
        }
        Ok(task)
    }

    /// Gives a cell that is resumed the decisive settings that it lacks, and a task its home's branches and hooks.
    pub(super) fn catch_up(&self, Order { home, policy, origin, name, .. }: &Order<'_>) -> Result {
        let cell = self.open(&origin.call)?;
        let mut blueprint = Blueprint { title: format!("bring {name} up to date"), ..Blueprint::default() };
        let mut config = settings::isolated::completed(origin, &self.location)?;
        if let Some(task) = &self.task {
            task::catch_up(task, origin, &cell, &mut blueprint, &mut config)?;
        }
        blueprint.add_file("config", config.text());
        Builder::under(home, policy)?.build(&self.location, blueprint).context(|| "cannot bring the cell up to date")
    }

    /// Works out again, from the repository in `folder`, what a lost record said. Gives the cell's home too.
    ///
    /// Which branch home was on is not known any more, so landing the cell fast-forwards none.
    pub(super) fn rediscover(call: &Invocation, name: &str, folder: &Path, home: &Home) -> Result<(Location, Self)> {
        let lost = || fatal!("'{}' holds no cell's repository", folder.display());
        let top = children(folder).find(|top| top.join(".git").is_dir()).ok_or_else(lost)?;
        let location = Location::new(&top.join(".git"), Some(&top));
        let git_dir = RepoStore::of(home, &location).label()?.ok_or_else(lost)?.git_dir;
        let work_dir = git_dir.path().parent().filter(|_| git_dir.path().ends_with(".git"));
        let at_home = Invocation { cwd: Bytes::of_path(work_dir.unwrap_or(git_dir.path())), ..call.clone() };
        // A submodule's config says where its worktree is.
        let found = Repo::discover(&at_home).ok().flatten().map(|repo| repo.location);
        let found = found.filter(|found| found.common_dir == git_dir);
        let mut origin = found.unwrap_or_else(|| Location::new(git_dir.path(), work_dir));
        let mut isolation =
            Self { location, branch: Bytes::default(), onto: None, start: Vec::new(), base: None, task: None };
        isolation.follow_home(home, &mut origin)?;
        let cell = isolation.open(call)?;
        // Nothing but the making of the cell has added to its packed refs.
        let packed = cell.git_file("packed-refs")?.unwrap_or_default();
        let copied: Vec<(&[u8], &[u8])> = packed.lines().filter_map(|line| line.split_once_str(" ")).collect();
        let branches = copied.iter().filter(|(_, name)| name.starts_with(b"refs/heads/"));
        isolation.start = branches.filter_map(|(id, _)| ObjectId::from_hex(id).ok()).map(Id).collect();
        let first_name = format!("refs/heads/ztac/{name}");
        let is_own = |branch: &BString| {
            let number = branch.strip_prefix(first_name.as_bytes());
            number.is_some_and(|rest| rest.iter().all(|byte| *byte == b'-' || byte.is_ascii_digit()))
                && copied.iter().all(|(_, name)| branch != name)
        };
        let own = cell.refs(b"refs/heads/ztac/")?.into_keys().find(is_own);
        isolation.branch = own.unwrap_or_else(|| first_name.as_str().into()).into();
        Ok((origin, isolation))
    }

    /// If the repository at `origin` has moved, changes `origin` to match, and has the cell borrow objects from there.
    pub(super) fn follow_home(&self, home: &Home, origin: &mut Location) -> Result {
        // A label that can't be read is reported by whatever needs it.
        let Ok(Some(label)) = RepoStore::of(home, &self.location).label() else { return Ok(()) };
        *origin = Relocation::between(&origin.common_dir, &label.git_dir).location(origin);
        borrow_from(&self.location, origin)?;
        for submodule in self.task.iter().flat_map(|task| &task.submodules) {
            if let Ok(Some(lender)) = Location::at_git_dir(&origin.top().join(submodule.path.path()).join(".git"))
                && !lenders_exist(&submodule.location)?
            {
                borrow_from(&submodule.location, &lender)?;
            }
        }
        Ok(())
    }

    /// Refuses a repository that has only taken the place of the one that the cell came from.
    pub fn check_home(&self, home: &Home, origin: &Location) -> Result {
        let store = RepoStore::of(home, &self.location);
        if store.serves(origin) {
            return Ok(());
        }
        Err(fatal!("the cell's repository is no longer at '{}'", origin.top().display()).hint(format!(
            "if it has moved, run this command in it; in a copy of it, first run `ztac repositories adopt {}`\n\
             the cell's own files are in '{}'",
            store.id,
            self.location.top().display()
        )))
    }

    pub fn open(&self, call: &Invocation) -> Result<Repo> {
        let call = Invocation { cwd: Bytes::of_path(self.location.top()), ..call.clone() };
        if Location::at_git_dir(self.location.git_dir.path())?.is_none() {
            return Err(durable::damaged(self.location.git_dir.path(), "it is no repository any more"));
        }
        Repo::open(&call, self.location.clone())
    }

    /// What would be lost with the cell, apart from its own commits and ignored files.
    pub fn loose_work(&self, call: &Invocation) -> Result<Vec<String>> {
        let cell = self.open(call)?;
        let mut files = uncommitted_files(&fenced(&cell)?)?;
        let mut stashes = count_stashes(&cell)?;
        let mut commits = 0;
        for submodule in self.task.iter().flat_map(|task| &task.submodules) {
            let own = open_at(call, &submodule.location)?;
            files += uncommitted_files(&fenced(&own)?)?;
            stashes += count_stashes(&own)?;
            let mut tips = BTreeSet::from_iter(own.head()?.id);
            tips.extend(own.resolved_refs(b"refs/heads/")?.into_iter().map(|(_, id)| id));
            for tip in tips {
                commits += usize::from(task::unfetched(&own, tip)?);
            }
        }
        let counts =
            [(files, "uncommitted file"), (stashes, "stashed change"), (commits, "unfetched submodule commit")];
        Ok(counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| text::count(count, noun)).collect())
    }
}

pub(super) fn open_at(call: &Invocation, location: &Location) -> Result<Repo> {
    Repo::open(&Invocation { cwd: Bytes::of_path(location.top()), ..call.clone() }, location.clone())
}

fn lenders_exist(location: &Location) -> Result<bool> {
    let list = durable::read(&location.git_dir.path().join(ALTERNATES))?.unwrap_or_default();
    Ok(list.lines().all(|line| crate::base::bytes::as_path(line).is_dir()))
}

fn borrow_from(location: &Location, lender: &Location) -> Result {
    let (path, text) = (location.git_dir.path().join(ALTERNATES), cat!(Bytes::of_path(&lender.objects_path()), "\n"));
    if path.parent().is_some_and(Path::is_dir) && durable::read(&path)?.is_none_or(|stored| stored != text) {
        durable::write(&path, &text)?;
    }
    Ok(())
}

/// The same repository, which then opens none that the cell has made in its worktree.
fn fenced(repo: &Repo) -> Result<Repo> {
    let fence = Fence {
        location: repo.location.clone(),
        origin: repo.location.clone(),
        bounds: Bounds::default(),
        git_folders: Vec::new(),
        files: repo.callers_files(),
        roots: Vec::new(),
        cell: None,
    };
    Repo::open(&Invocation { fence: Some(Box::new(fence)), ..repo.call.clone() }, repo.location.clone())
}

fn count_stashes(repo: &Repo) -> Result<usize> {
    Ok(repo.git_file("logs/refs/stash")?.unwrap_or_default().lines().count())
}

fn uncommitted_files(repo: &Repo) -> Result<usize> {
    let (index, all) = (repo.index()?, Pathspec::default());
    let head = crate::git::index::Index::from_tree(&repo.objects, repo.head_tree()?)?;
    let mut paths = BTreeSet::new();
    for (old, new) in crate::git::index::pair(&head, &index).filter(|(old, new)| old != new) {
        paths.extend(old.iter().chain(new).map(|entry| entry.path.0.clone()));
    }
    let edited = worktree::local_changes(repo, &index, &all)?;
    paths.extend(edited.iter().filter(|local| local.is_change()).map(|local| local.entry.path.0.clone()));
    let untracked = worktree::untracked(repo, &index, &all, &Ignores::standard(repo)?, false)?.into_iter();
    paths.extend(untracked.filter(|found| !found.ignored && found.kind != FoundKind::Folder).map(|found| found.path));
    Ok(paths.len())
}
