//! What `git switch` and `git checkout` share: choosing, making and going to a branch.

use bstr::{BStr, BString, ByteSlice};

use crate::base::{Result, status};
use crate::git::args::Args;
use crate::git::branch::{NewBranch, Track, check_new_branch, create_branch, valid_branch_name};
use crate::git::checkout::{self, Destination, Local, Switch};
use crate::git::merge::{self, Style};
use crate::git::planner::Planner;
use crate::git::repo::Target;
use crate::git::{Repo, remotes, revision, worktrees};

pub const COMMON_OPTIONS: &str = "q,quiet progress m,merge conflict=";
pub const OPTIONS: &str = "d,detach t,track=? f,force orphan= guess overwrite-ignore ignore-other-worktrees";

/// The style of conflict markers, if merging is asked for.
pub fn merge_style(repo: &Repo, args: &Args) -> Result<Option<Style>> {
    let named = args.value("conflict").map(|name| Style::parse(name)).transpose();
    let named = named.map_err(|error| error.with_status(status::USAGE))?;
    let last = args.options().rfind(|(name, ..)| matches!(*name, "merge" | "conflict"));
    let merges = args.flag("merge") || matches!(last, Some(("conflict", false, _)));
    merges.then(|| named.map_or_else(|| Ok(merge::Options::from_config(repo)?.style), Ok)).transpose()
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Making {
    Fresh,
    /// It is reset if it exists.
    Forced,
    Orphan,
}

pub struct Request<'a> {
    args: &'a Args,
    pub new: Option<(BString, Making)>,
    /// `None` stays at HEAD.
    pub to: Option<Destination>,
    pub discard: bool,
}

impl<'a> Request<'a> {
    /// `makers` are the verb's options for a fresh and a forced branch.
    pub fn new(repo: &Repo, args: &'a Args, makers: [&str; 2]) -> Result<Self> {
        repo.worktree()?;
        args.exclusive(&[makers[0], makers[1], "orphan", "detach"])?;
        let ways = [(makers[0], Making::Fresh), (makers[1], Making::Forced), ("orphan", Making::Orphan)];
        let mut new = ways.into_iter().find_map(|(option, way)| Some((BString::from(args.value(option)?), way)));
        if args.toggle("track").is_some() {
            if args.flag("detach") || args.flag("orphan") {
                return Err(fatal!("'--track' cannot be used with '--detach' or '--orphan'"));
            } else if new.is_none() {
                new = Some((name_after_remote(args.leading().first().copied())?, Making::Fresh));
            }
        }
        Ok(Self { args, new, to: None, discard: args.flag("force") })
    }

    /// Takes `word` as the place to go, and says whether it is one.
    pub fn aim(&mut self, repo: &Repo, word: &BStr) -> Result<bool> {
        self.to = Destination::find(repo, if word == "-" { b"@{-1}" } else { word })?;
        Ok(self.to.is_some())
    }

    /// As [`Self::aim`], for a branch that only a remote has so far.
    pub fn guess(&mut self, repo: &Repo, name: &BStr) -> Result<bool> {
        let guesses = self.args.toggle("guess").map_or_else(|| repo.config.bool_or("checkout.guess", true), Ok)?;
        if !guesses || self.new.is_some() {
            return Ok(false);
        }
        let tracking = match &remotes::with_branch(repo, name)?[..] {
            [] => return Ok(false),
            [(_, tracking)] => tracking.clone(),
            several => {
                return Err(fatal!("'{name}' matched multiple ({}) remote tracking branches", several.len())
                    .hint("name one with --track REMOTE/BRANCH, or set checkout.defaultRemote"));
            }
        };
        if self.args.flag("detach") {
            return Err(fatal!("'{name}' is only a remote's branch").hint(format!("detach at '{tracking}'")));
        }
        self.new = Some((name.into(), Making::Fresh));
        self.aim(repo, tracking.as_bstr())
    }

    fn switch(&self, repo: &Repo) -> Result<Switch> {
        let local = match (merge_style(repo, self.args)?, self.discard) {
            (Some(_), true) => return Err(fatal!("'--merge' cannot be used when discarding changes")),
            (Some(style), false) => Local::Merge(style),
            (None, true) => Local::Discard,
            (None, false) => Local::Carry,
        };
        let overwrite_ignored = self.args.toggle("overwrite-ignore") != Some(false);
        Ok(Switch { local, overwrite_ignored, quiet: self.args.flag("quiet") })
    }

    fn refuse_if_used(&self, repo: &Repo, branch: &[u8]) -> Result {
        if self.args.flag("ignore-other-worktrees") || repo.head()?.branch.is_some_and(|own| own == branch) {
            return Ok(());
        }
        let Some(user) = worktrees::using(repo, branch, true)? else { return Ok(()) };
        Err(fatal!("'{}' is already used by worktree at '{}'", revision::shorten_ref(repo, branch), user.path))
    }

    /// With no destination, the files are looked at only if `review` is set.
    pub fn run(mut self, planner: &mut Planner, review: bool) -> Result {
        let repo = &planner.repo;
        let (switch, head, detach) = (self.switch(repo)?, repo.head()?, self.args.flag("detach"));
        if let Some((name, making)) = &mut self.new {
            *name = valid_branch_name(repo, name)?;
            if *making != Making::Forced {
                check_new_branch(repo, name, false, true)?;
            }
        }
        let branch = match &self.new {
            Some((name, _)) => Some(cat!("refs/heads/", name)),
            None => self.to.as_ref().and_then(|to| to.branch.clone()).filter(|_| !detach),
        };
        branch.as_ref().map_or(Ok(()), |branch| self.refuse_if_used(repo, branch))?;
        let moves_files = review || self.to.is_some();
        let start = self.to.take().unwrap_or(Destination { name: "HEAD".into(), branch: None, commit: head.id });
        let Some((name, making)) = &self.new else {
            if start.commit.is_none() {
                return Err(fatal!("You are on a branch yet to be born"));
            } else if branch.is_some() || (start.name != "HEAD" || detach) && moves_files {
                return switch.run(planner, &Destination { branch, ..start });
            } else if detach {
                return switch.move_head(planner, &head, &start);
            }
            switch.move_files(planner, &start)?;
            checkout::clear_progress(planner)?;
            return head.short_branch().map_or(Ok(()), |branch| switch.report_standing(planner, branch));
        };
        if head.id.is_none() && start.commit.is_none() {
            planner.set_ref(b"HEAD", branch.map(|name| Target::Symbolic(name.into())))?;
            return switch.announce(planner, "Switched to a new branch", name.as_bstr());
        }
        if moves_files {
            switch.move_files(planner, &start)?;
        }
        let existed = planner.repo.ref_id(cat!("refs/heads/", name))?.is_some();
        if *making != Making::Orphan {
            create_branch(
                planner,
                &NewBranch {
                    name,
                    start: &start.name,
                    track: Track::from_args(&planner.repo, self.args)?,
                    force: *making == Making::Forced,
                    may_be_current: true,
                    quiet: switch.quiet,
                },
            )?;
        }
        switch.move_head(planner, &head, &Destination { name: name.clone(), branch, ..start })?;
        switch.announce(
            planner,
            if existed { "Switched to and reset branch" } else { "Switched to a new branch" },
            name.as_bstr(),
        )
    }
}

/// The branch that `--track origin/topic` makes.
fn name_after_remote(start: Option<&BStr>) -> Result<BString> {
    let start = start.ok_or_else(|| fatal!("--track needs a branch name"))?.as_bytes();
    let start = start.strip_prefix(b"refs/").unwrap_or(start);
    let name = start.strip_prefix(b"remotes/").unwrap_or(start).split_once_str("/").map(|(_, name)| name);
    name.filter(|name| !name.is_empty()).map(Into::into).ok_or_else(|| fatal!("missing branch name; try -b or -c"))
}
