//! Carries a merge out: by doing nothing, by a fast-forward, by a commit, or by stopping for a person.

use bstr::{BString, ByteSlice};

use super::heads::Head;
use super::request::{FastForward, Request};
use super::{message, take_autostash};
use crate::base::{Result, status};
use crate::git::checkout::{self, Move};
use crate::git::history::independent_commits;
use crate::git::identity::Role;
use crate::git::merge::{self, Merged, UNHANDLED};
use crate::git::message::{Cleanup, Comments, trailers, write_commit};
use crate::git::objects::Commit;
use crate::git::planner::{Planner, hooks};
use crate::git::repo::Target;
use crate::git::sequencer::{
    configured_strategies, conflict_list, leave_merge, merge_options, print_stat, reflog_action, staged_paths,
    stop_with,
};
use crate::git::{ObjectId, revision, stash};
use crate::policy::checks::Hook;

/// Git's own. Any other name stands for a program.
const STRATEGIES: [&str; 6] = ["ort", "recursive", "octopus", "ours", "resolve", "subtree"];
const EDITING_HELP: &str = "Say why this merge is needed. An empty message stops it short of a commit.";

struct Join<'a> {
    planner: &'a mut Planner,
    request: Request,
    base: ObjectId,
    /// Those that no other leads to.
    heads: Vec<Head>,
    /// One of the heads leads to `base`.
    is_behind: bool,
}

pub fn onto_nothing(planner: &mut Planner, request: &Request, heads: &[Head]) -> Result {
    let ([head], false, false) = (heads, request.squash, request.fast_forward == FastForward::Never) else {
        return Err(fatal!("a branch with no commit can only be fast-forwarded, to exactly one commit"));
    };
    let (from, to) = (planner.repo.objects.empty_tree(), planner.repo.commit(head.id)?.tree);
    checkout::switch(planner, from, to, "merge").map_err(|why| why.with_status(status::FATAL))?;
    planner.update_ref(b"HEAD", head.id, b"initial pull")
}

pub fn run(planner: &mut Planner, mut request: Request, base: ObjectId, mut heads: Vec<Head>) -> Result {
    let repo = &planner.repo;
    let mut tips =
        independent_commits(repo, &[base].into_iter().chain(heads.iter().map(|head| head.id)).collect::<Vec<_>>())?;
    let is_behind = !tips.contains(&base);
    heads.retain(|head| head.id != base && tips.extract_if(.., |tip| *tip == head.id).count() > 0);
    if request.strategies.is_empty() {
        let (key, usual) = if heads.len() > 1 { ("pull.octopus", "octopus") } else { ("pull.twohead", "ort") };
        request.strategies = configured_strategies(repo, key).unwrap_or_else(|| vec![usual.into()]);
    }
    if let Some(name) = request.strategies.iter().find(|name| !STRATEGIES.iter().any(|known| name == known)) {
        let error = failed!("Could not find merge strategy '{name}'.");
        return Err(error.hint(format!("ztac-git has {}", STRATEGIES.join(", "))));
    }
    let mut insists = request.strategies.iter().any(|name| name == "ours" || name == "subtree");
    for tag in heads.iter().filter_map(|head| head.tag.as_ref()) {
        insists |= request.fast_forward != FastForward::Only && tag.is_transient(repo)?;
    }
    if insists {
        request.fast_forward = FastForward::Never;
    }
    planner.set_ref(b"ORIG_HEAD", Some(Target::Id(base)))?;
    Join { planner, request, base, heads, is_behind }.run()
}

impl Join<'_> {
    fn say(&mut self, text: &str) -> Result {
        if !self.request.quiet {
            put!(self.planner.out, text, "\n")?;
        }
        Ok(())
    }

    fn run(mut self) -> Result {
        let repo = &self.planner.repo;
        let Some(first) = self.heads.first().map(|head| head.id) else {
            self.say(if self.request.squash {
                "Already up to date. (nothing to squash)"
            } else {
                "Already up to date."
            })?;
            return checkout::clear_merge(self.planner);
        };
        let bases = revision::merge_bases(repo, self.base, &[first])?;
        if bases.is_empty() && !self.request.allow_unrelated {
            return Err(
                fatal!("refusing to merge unrelated histories").hint("give --allow-unrelated-histories if it is meant")
            );
        }
        match self.request.fast_forward {
            FastForward::Allowed | FastForward::Only if self.is_behind && self.heads.len() == 1 => {
                self.fast_forward(first)
            }
            FastForward::Only => Err(fatal!("Not possible to fast-forward, aborting.")
                .hint("the branches have diverged: use `git merge --no-ff` or `git rebase`")),
            _ => self.three_way(&bases),
        }
    }

    fn autostash(&mut self) -> Result {
        if self.request.autostash
            && let Some(stash) = stash::autostash(self.planner)?
        {
            self.planner.set_ref(b"MERGE_AUTOSTASH", Some(Target::Id(stash)))?;
        }
        Ok(())
    }

    fn fast_forward(mut self, to: ObjectId) -> Result {
        let repo = &self.planner.repo;
        let (from_tree, to_tree) = (repo.head_tree()?, repo.commit(to)?.tree);
        self.say(&format!("Updating {}..{}", revision::abbreviate(repo, self.base)?, revision::abbreviate(repo, to)?))?;
        self.autostash()?;
        Move { overwrite: self.request.overwrite, ..Move::new("merge") }.between(self.planner, from_tree, to_tree)?;
        let ignored = if self.request.message.is_some() { " (no commit created; -m option ignored)" } else { "" };
        self.arrive(to, &format!("Fast-forward{ignored}"))
    }

    /// Moves the branch, whose new tree the index and worktree have already.
    fn arrive(mut self, id: ObjectId, how: &str) -> Result {
        self.say(how)?;
        if self.request.squash {
            self.leave_squash()?;
        } else {
            let action =
                reflog_action(self.planner, cat!("merge ", bstr::join(" ", self.heads.iter().map(|head| &head.name))));
            self.planner.update_ref(b"HEAD", id, &cat!(action, ": ", how))?;
        }
        if self.request.stat {
            print_stat(self.planner, [Some(self.base), Some(id)], true)?;
        }
        take_autostash(self.planner)?.map_or(Ok(()), |stash| stash::apply_autostash(self.planner, stash))?;
        checkout::clear_merge(self.planner)
    }

    fn leave_squash(&mut self) -> Result {
        put!(self.planner.out, "Squash commit -- not updating HEAD\n")?;
        self.planner.write_git_file("SQUASH_MSG", message::for_squash(&self.planner.repo, self.base, &self.heads)?)
    }

    /// Tries each strategy until one merges cleanly, or else takes the one with the fewest conflicts.
    fn best_merge(&mut self, bases: &[ObjectId]) -> Result<(BString, Merged)> {
        let strategies = self.request.strategies.clone();
        if let [only] = strategies.as_slice() {
            return Ok((only.clone(), self.merge(only, bases)?));
        }
        let mut best: Option<(&BString, usize)> = None;
        for (at, strategy) in strategies.iter().enumerate() {
            put!(self.planner.out, "Trying merge strategy ", strategy, "...\n")?;
            let pristine = self.planner.mark()?;
            match self.merge(strategy, bases) {
                Ok(merged) if merged.clean => return Ok((strategy.clone(), merged)),
                Ok(merged) if best.is_none_or(|(_, fewest)| merged.conflicts.len() <= fewest) => {
                    if at + 1 == strategies.len() {
                        return Ok((strategy.clone(), merged));
                    }
                    best = Some((strategy, merged.conflicts.len()));
                }
                Ok(_) => {}
                Err(error) if error.status() == UNHANDLED => self.planner.err.extend(error.report().bytes()),
                Err(error) => return Err(error),
            }
            self.planner.rewind(pristine);
            if at + 1 < strategies.len() || best.is_some() {
                put!(self.planner.out, "Rewinding the tree to pristine...\n")?;
            }
        }
        let (strategy, _) =
            best.ok_or_else(|| failed!("No merge strategy handled the merge.").with_status(UNHANDLED))?;
        put!(self.planner.out, "Using the ", strategy, " strategy to prepare resolving by hand.\n")?;
        Ok((strategy.clone(), self.merge(strategy, bases)?))
    }

    /// Leaves the result in the index and the worktree.
    fn merge(&mut self, strategy: &BString, bases: &[ObjectId]) -> Result<Merged> {
        let repo = &self.planner.repo;
        let (ours, is_ours, is_octopus) = (repo.head_tree()?, strategy == "ours", strategy == "octopus");
        let named = (!is_ours && !is_octopus).then_some(strategy.as_bstr());
        let options = merge_options(repo, named, &self.request.strategy_options)?;
        let staged = staged_paths(repo, ours)?;
        if !staged.is_empty() {
            let paths = BString::from(bstr::join(" ", staged));
            let error = failed!("Your local changes to the following files would be overwritten by merge:\n  {paths}");
            return Err(error.hint("commit or stash them before you merge").with_status(UNHANDLED));
        }
        let merged = match self.heads.as_slice() {
            _ if is_ours => return Ok(Merged::clean(ours)),
            [head] if !is_octopus => {
                merge::over_bases(repo, bases, [ours, repo.commit(head.id)?.tree], [b"HEAD", &head.name], &options)?
            }
            [_, _, ..] if is_octopus => {
                let heads: Vec<_> = self.heads.iter().map(|head| (head.id, head.name.clone())).collect();
                merge::octopus(repo, self.base, &heads, &options, &mut self.planner.out)?
            }
            _ => return Err(failed!("the {strategy} strategy cannot merge that many heads").with_status(UNHANDLED)),
        };
        leave_merge(self.planner, ours, &merged).map_err(|why| why.with_status(UNHANDLED))?;
        put!(self.planner.out, merged.messages)?;
        Ok(merged)
    }

    /// The older strategies first try whether each file can be taken whole from one side.
    fn trivial_merge(&mut self, bases: &[ObjectId]) -> Result<Option<ObjectId>> {
        let is_old = self.request.strategies.iter().all(|name| name == "resolve" || name == "octopus");
        let (&[base], [head], true) = (bases, self.heads.as_slice(), is_old && self.request.commit) else {
            return Ok(None);
        };
        let repo = &self.planner.repo;
        let trees = [repo.commit(base)?.tree, repo.head_tree()?, repo.commit(head.id)?.tree];
        if !staged_paths(repo, trees[1])?.is_empty() {
            return Ok(None);
        }
        put!(self.planner.out, "Trying really trivial in-index merge...\n")?;
        let pristine = self.planner.mark()?;
        if !matches!(Move::new("merge").merge_trivially(self.planner, trees, false), Ok(false)) {
            self.planner.rewind(pristine);
            put!(self.planner.out, "Nope.\n")?;
            return Ok(None);
        }
        put!(self.planner.out, "Wonderful.\n")?;
        self.planner.repo.index()?.write_tree(&self.planner.repo.objects).map(Some)
    }

    fn three_way(mut self, bases: &[ObjectId]) -> Result {
        self.planner.repo.identity(Role::Committer)?;
        self.autostash()?;
        let offered = cat!(message::for_merge(&self.planner.repo, &self.request, self.base, &self.heads)?, "\n");
        if let Some(tree) = self.trivial_merge(bases)? {
            return self.commit("In-index merge", tree, &offered);
        }
        let (strategy, merged) = self.best_merge(bases)?;
        if merged.clean && self.request.commit {
            return self.commit(&format!("Merge made by the '{strategy}' strategy."), merged.tree, &offered);
        }
        let conflicts = conflict_list(&self.planner.repo, &merged, self.request.cleanup)?;
        let conflicts = if merged.clean { "".into() } else { conflicts };
        if !self.request.squash {
            self.leave_state(&cat!(offered, conflicts))?;
        } else {
            self.leave_squash()?;
            if !merged.clean {
                self.planner.write_git_file("MERGE_MSG", conflicts)?;
            }
        }
        if merged.clean {
            put!(self.planner.err, "Automatic merge went well; stopped before committing as requested\n")?;
        } else {
            put!(self.planner.out, "Automatic merge failed; fix conflicts and then commit the result.\n")?;
            self.planner.status = 1;
        }
        if self.request.autostash {
            put!(self.planner.out, "When finished, apply stashed changes with `git stash pop`\n")?;
        }
        Ok(())
    }

    fn leave_state(&mut self, message: &[u8]) -> Result {
        let ids = self.heads.iter().map(|head| format!("{}\n", head.tag.as_ref().map_or(head.id, |tag| tag.id)));
        self.planner.write_git_file("MERGE_HEAD", ids.collect::<String>())?;
        self.planner
            .write_git_file("MERGE_MODE", if self.request.fast_forward == FastForward::Never { "no-ff" } else { "" })?;
        self.planner.write_git_file("MERGE_MSG", message)
    }

    fn final_message(&mut self, offered: &[u8]) -> Result<BString> {
        let repo = &self.planner.repo;
        let (comments, mut text) = (Comments::of(&repo.config)?, BString::from(offered));
        if self.request.sign_off {
            text = trailers::Rules::of(&repo.config)?.sign_off(&text, &repo.identity(Role::Committer)?.person());
        }
        if !self.request.sign_off && !self.request.edit {
            // Only MERGE_MSG has this line end, which a verbatim message would keep.
            text.pop();
        }
        if self.request.edit {
            let cut = if self.request.cleanup == Cleanup::Scissors { comments.scissors() } else { "".into() };
            text = self.planner.edit("MERGE_MSG", &cat!(text, cut, comments.comment(EDITING_HELP)))?.into();
        }
        if self.request.verify && hooks::has_hook(self.planner, Hook::CommitMsg) {
            let author = self.planner.repo.identity(Role::Author)?;
            text = hooks::commit_msg(self.planner, &author, self.request.edit, None, ("MERGE_MSG", text))?;
        }
        Ok(self.request.cleanup.apply(&text, &comments))
    }

    fn commit(mut self, how: &str, tree: ObjectId, offered: &[u8]) -> Result {
        let message = self.final_message(offered)?;
        if message.is_empty() {
            stop_with(self.planner, &failed!("empty commit message").hint("use `git commit` to complete the merge"));
            return self.leave_state(offered);
        }
        let repo = &self.planner.repo;
        let first = (!self.is_behind || self.request.fast_forward == FastForward::Never).then_some(self.base);
        let parents = first.into_iter().chain(self.heads.iter().map(|head| head.id)).collect();
        let mut commit =
            Commit::new(tree, parents, repo.identity(Role::Author)?, repo.identity(Role::Committer)?, message);
        let signed = self.heads.iter().filter_map(|head| head.tag.as_ref()).filter(|tag| !tag.parts().1.is_empty());
        commit.extra_headers = signed.map(|tag| ("mergetag".into(), tag.data.clone().into())).collect();
        let id = write_commit(self.planner, commit, self.request.signing)?;
        self.arrive(id, how)
    }
}
