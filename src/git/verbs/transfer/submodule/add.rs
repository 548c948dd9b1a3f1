//! `git submodule add`: first the clone, and then its place in the superproject.

use bstr::{BStr, BString, ByteSlice};

use super::super::clone;
use super::register::{absolute_url, edit_modules};
use super::{follow_with, place, update, walk, with_option};
use crate::base::{Bytes, Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::index::Entry;
use crate::git::objects::Purpose;
use crate::git::plan::check_path;
use crate::git::planner::Planner;
use crate::git::repo::{Area, Location};
use crate::git::submodule::FILE;
use crate::git::verbs::refs::is_active;
use crate::git::verbs::{Route, Verb, read_within};
use crate::git::worktree::{self, Hashing};
use crate::git::{Invocation, Mode, Repo, checkout, paths, quote};

pub const ADD: Verb = Verb {
    name: "submodule add",
    grammar: Grammar::new(&["q,quiet b,branch= f,force name= depth= progress ref-format= after="])
        .refusing(&[("reference= dissociate", "a submodule is cloned with all its own objects")]),
    route: |_| Route::Create(open, plan),
};

struct Addition {
    /// As it was typed, and as the config gets it.
    typed_url: BString,
    url: BString,
    path: BString,
    name: BString,
}

enum Job {
    Clone(Location),
    /// Its Git folder is left from an earlier checkout, and needs a worktree to be opened with.
    MakeFolder,
    Reactivate(Location),
    Record(Box<Repo>),
}

fn guessed_path(url: &[u8]) -> &BStr {
    let url = url.trim_end_with(|c| c == '/');
    let url = url.strip_suffix(b"/.git").unwrap_or(url);
    let name = &url[url.rfind_byteset(b"/:").map_or(0, |at| at + 1)..];
    name.strip_suffix(b".git").unwrap_or(name).as_bstr()
}

impl Addition {
    fn read(repo: &Repo, args: &Args) -> Result<Self> {
        if repo.call.fence.is_some() {
            return Err(
                Error::denied("a cell cannot add a submodule").hint("the cell's owner can do this outside the cell")
            );
        }
        let (typed_url, path) = match args.operands()[..] {
            [url] => (url, guessed_path(url)),
            [url, path] => (url, path),
            _ => return Err(Error::usage("usage: git submodule add [<options>] [--] <repository> [<path>]")),
        };
        let is_relative = typed_url.starts_with(b"./") || typed_url.starts_with(b"../");
        if is_relative && !repo.prefix.is_empty() {
            return Err(fatal!("Relative path can only be used from the toplevel of the working tree"));
        } else if !is_relative && !typed_url.starts_with(b"/") && !typed_url.contains(&b':') {
            return Err(fatal!("repo URL: '{typed_url}' must be absolute or begin with ./|../"));
        }
        let path = BString::from(paths::normalize(repo, path)?.trim_end_with(|c| c == '/'));
        let name = args.value("name").map_or(path.clone(), Into::into);
        check_path(&path, Mode::Submodule)?;
        check_path(&name, Mode::File).map_err(|_| fatal!("'{name}' is not a valid submodule name"))?;
        let addition = Self { typed_url: typed_url.into(), url: absolute_url(repo, typed_url)?, path, name };
        addition.check_vacancy(repo, args.flag("force"))?;
        Ok(addition)
    }

    fn check_vacancy(&self, repo: &Repo, force: bool) -> Result {
        let (index, path) = (repo.index()?, &self.path);
        let is_submodule = index.get(path).is_some_and(|entry| entry.mode == Mode::Submodule);
        if (!index.stages(path).is_empty() || index.has_below(path)) && !(force && is_submodule) {
            return Err(fatal!("'{path}' already exists in the index"));
        }
        if let Some(slash) = path.find_iter("/").find(|slash| !index.stages(&path[..*slash]).is_empty()) {
            return Err(fatal!("'{path}' lies within '{}', which is in the index", path[..slash].as_bstr()));
        }
        if index.get(FILE).is_some() && worktree::work_mode(repo, FILE)?.is_none() {
            return Err(fatal!("please make sure that the .gitmodules file is in the working tree"));
        }
        let ignoring = [
            cat!("check-ignore"),
            cat!("--no-index"),
            cat!("-q"),
            cat!("--"),
            cat!("./", quote::relative(path, &repo.prefix)),
        ];
        if !force && read_within(repo, ignoring, &mut std::io::sink())? == 0 {
            return Err(failed!("The following paths are ignored by one of your .gitignore files:\n{path}")
                .hint("use -f if you really want to add it"));
        }
        Ok(())
    }

    fn job(&self, repo: &Repo, args: &Args) -> Result<Job> {
        if let Some(inner) = repo.nested(&self.path)? {
            return Ok(Job::Record(Box::new(inner)));
        }
        let location = place::location_for(repo, &self.name, &self.path, self.url.as_bstr());
        let location = location.map_err(|error| error.with_status(crate::base::status::FATAL))?;
        if !location.git_dir.path().exists() {
            return Ok(Job::Clone(location));
        }
        if !args.flag("force") || args.flag("branch") {
            return Err(fatal!("A git directory for '{}' is found locally", self.name)
                .hint("reuse it with --force and without --branch, or choose another name with --name"));
        }
        Ok(if location.top().is_dir() { Job::Reactivate(location) } else { Job::MakeFolder })
    }

    fn clone_it(&self, planner: &mut Planner, args: &Args) -> Result {
        let mut options: Vec<Bytes> = Vec::new();
        if args.flag("quiet") {
            options.push("--quiet".into());
        }
        for name in ["branch", "depth", "ref-format"] {
            options.extend(args.value(name).map(|value| cat!("--", name, "=", value).into()));
        }
        update::clone_without_files(planner, &self.url, options)?;
        let unborn = || fatal!("unable to checkout submodule '{}': it has no commit", self.path);
        let commit = planner.repo.head()?.id.ok_or_else(unborn)?;
        place::link(planner)?;
        clone::populate(planner, commit, None)
    }

    fn record(&self, planner: &mut Planner, args: &Args, inner: &Repo) -> Result {
        let commit = inner.head()?.id.ok_or_else(|| fatal!("'{}' does not have a commit checked out", self.path))?;
        if !args.flag("after") {
            put!(planner.out, "Adding existing repo at '", self.path, "' to the index\n")?;
        }
        let key = |variable: &str| cat!("submodule.", self.name, ".", variable);
        edit_modules(planner, |modules| {
            modules.set(key("path"), &self.path)?;
            modules.set(key("url"), &self.typed_url)?;
            args.value("branch").map_or(Ok(()), |branch| modules.set(key("branch"), branch))
        })?;
        let link = Entry::new(self.path.clone(), Mode::Submodule, commit);
        let repo = &planner.repo;
        let is_chosen = repo.config.entry("submodule.active").is_some() && is_active(repo, &self.name, &link)?;
        let file = worktree::work_entry(repo, FILE, None, Hashing::Keep(Purpose::Publish))?;
        planner.edit_index(|index| index.add(file.into_iter().chain([link])))?;
        planner.edit_config(|config| {
            config.set(key("url"), &self.url)?;
            if is_chosen { Ok(()) } else { config.set(key("active"), "true") }
        })
    }
}

fn open(call: &Invocation, args: &Args) -> Result<Repo> {
    let repo = walk::outermost(call)?;
    match Addition::read(&repo, args)?.job(&repo, args)? {
        Job::Clone(location) | Job::Reactivate(location) => place::open(call, location),
        Job::MakeFolder | Job::Record(_) => Ok(repo),
    }
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    let outer = walk::outermost(&planner.repo.call)?;
    let addition = Addition::read(&outer, args)?;
    let job = addition.job(&outer, args)?;
    match &job {
        Job::Clone(location) | Job::Reactivate(location) => walk::require_same(planner, location)?,
        Job::MakeFolder | Job::Record(_) => walk::require_same(planner, &outer.location)?,
    }
    match job {
        Job::Record(inner) => return addition.record(planner, args, &inner),
        Job::Clone(_) => addition.clone_it(planner, args)?,
        Job::MakeFolder => planner.make_folder(&Area::Work, &addition.path)?,
        Job::Reactivate(_) => {
            put!(planner.out, "Reactivating local git directory for submodule '", addition.name, "'\n")?;
            place::link(planner)?;
            checkout::force(planner, planner.repo.head_tree()?)?;
        }
    }
    follow_with(planner, with_option(planner, "after", &addition.path));
    Ok(())
}
