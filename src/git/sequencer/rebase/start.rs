//! Begins a rebase: sets local changes aside, sees whether there is anything to do, and settles the list.

use bstr::BString;

use super::{FOLDER, Rebase, Selection, Settings, Shape, TODO, applying, arrange, branches, editing, forget};
use crate::base::{Result, text};
use crate::git::planner::Planner;
use crate::git::repo::Target;
use crate::git::repo::refs::branch_name;
use crate::git::sequencer::outcome::{reflog_action, stop_with};
use crate::git::sequencer::todo::{self, Command, Line};
use crate::git::sequencer::{SequencerDir, has_unstaged, mailbox, print_stat, staged_paths};
use crate::git::{ObjectId, Repo, checkout, revision, stash};

pub struct Start {
    pub settings: Settings,
    pub selection: Selection,
    pub shape: Shape,
    /// The new base as it was typed. Without one, it is a stand-in for a new root.
    pub onto_name: Option<BString>,
    /// The branch or commit to rebase as it was typed, if it isn't simply HEAD.
    pub switch_to: Option<BString>,
    pub autostash: bool,
    pub stat: bool,
    /// If the commits are to be applied as patches: the options for that.
    pub apply_options: Option<Vec<BString>>,
}

/// Fails unless the index and the tracked files are as HEAD has them.
pub fn require_clean(repo: &Repo, action: &str) -> Result {
    let problem = if has_unstaged(repo)? {
        "You have unstaged changes"
    } else if !staged_paths(repo, repo.head_tree()?)?.is_empty() {
        "Your index contains uncommitted changes"
    } else {
        return Ok(());
    };
    Err(failed!("cannot {action}: {problem}.").hint("commit or stash them"))
}

impl Start {
    pub fn run(self, planner: &mut Planner) -> Result {
        let mut ledger = SequencerDir::new(if self.apply_options.is_some() { mailbox::FOLDER } else { FOLDER });
        if self.autostash
            && let Some(stash) = stash::autostash(planner)?
        {
            ledger.set_line("autostash", stash);
        }
        checkout::report_conflicts(planner)?;
        require_clean(&planner.repo, "rebase")?;

        let Settings { onto, original, .. } = self.settings;
        let bases = revision::merge_bases(&planner.repo, onto, &[original])?;
        let base = bases.first().copied().filter(|_| bases.len() == 1);
        let fixes = |word: &BString| word == "--whitespace=fix" || word == "--whitespace=strip";
        if base == Some(onto) && !self.apply_options.iter().flatten().any(fixes) && self.is_in_place(&planner.repo)? {
            self.say_up_to_date(planner)?;
            if !self.settings.rewrites_all() {
                self.switch(planner)?;
                return forget(planner, &ledger, stash::apply_autostash);
            }
        }
        if self.settings.verbose {
            let from = base.map(|base| format!("from {base} ")).unwrap_or_default();
            put!(planner.out, format!("Changes {from}to {onto}:\n"))?;
        }
        if self.stat {
            print_stat(planner, [base, Some(onto)], true)?;
        }
        if self.apply_options.is_some() {
            return self.apply(planner, ledger, base == Some(original));
        }
        self.settings.write(&planner.repo, &mut ledger)?;
        if self.onto_name.is_none() {
            ledger.set_line("squash-onto", onto);
        }
        self.begin(planner, ledger)
    }

    fn apply(self, planner: &mut Planner, ledger: SequencerDir, is_behind: bool) -> Result {
        let lines = self.selection.lines(planner, self.settings.original, Some(self.settings.onto))?;
        let commits: Vec<ObjectId> = lines.iter().filter_map(|line| line.commit).collect();
        let onto_name = self.onto_name.as_ref().map_or(&b""[..], |name| name);
        applying::rewind(planner, &self.settings, onto_name)?;
        if is_behind {
            put!(planner.out, "Fast-forwarded ", self.name().unwrap_or("HEAD".into()), " to ", onto_name, ".\n")?;
        }
        applying::begin(planner, &self.settings, ledger, &commits, self.apply_options.unwrap_or_default())
    }

    /// What is being rebased, unless that is just HEAD.
    fn name(&self) -> Option<BString> {
        let branch = self.settings.branch.as_ref().map(|name| branch_name(name).into());
        self.switch_to.clone().or(branch).filter(|name| name != "HEAD")
    }

    /// Whether a branch that already stands on `onto` would come out the same.
    fn is_in_place(&self, repo: &Repo) -> Result<bool> {
        let (Settings { onto, original, .. }, Shape { interactive, autosquash, exec, .. }) =
            (&self.settings, &self.shape);
        let Some(upstream) = self.selection.upstream.filter(|_| !interactive && !autosquash && exec.is_empty()) else {
            return Ok(false);
        };
        if self.selection.fork_point.is_some_and(|point| point != *onto)
            || revision::merge_bases(repo, upstream, &[*original])? != [*onto]
        {
            return Ok(false);
        }
        let mut at = *original;
        while at != *onto {
            let [parent] = repo.commit(at)?.parents[..] else { return Ok(false) };
            at = parent;
        }
        Ok(true)
    }

    fn say_up_to_date(&self, planner: &mut Planner) -> Result {
        let what = self.name().map_or("HEAD".into(), |name| cat!("Current branch ", name));
        if !self.settings.quiet {
            put!(
                planner.out,
                what,
                " is up to date",
                if self.settings.rewrites_all() { ", rebase forced" } else { "" },
                ".\n"
            )?;
        }
        Ok(())
    }

    fn switch(&self, planner: &mut Planner) -> Result {
        let Some(name) = &self.switch_to else { return Ok(()) };
        let (repo, Settings { branch, original, .. }) = (&planner.repo, &self.settings);
        let (from, to) = (repo.head_tree()?, repo.commit(*original)?.tree);
        checkout::switch(planner, from, to, "checkout")?;
        let target = branch.clone().map_or(Target::Id(*original), |branch| Target::Symbolic(branch.into()));
        planner.repoint_ref(b"HEAD", target, &cat!(reflog_action(planner, "rebase"), ": checkout ", name))
    }

    fn lines(&self, planner: &mut Planner) -> Result<Vec<Line>> {
        let onto = self.onto_name.as_ref().map(|_| self.settings.onto);
        let mut lines = self.selection.lines(planner, self.settings.original, onto)?;
        if lines.is_empty() {
            lines.push(Line::new(Command::Noop, None, ""));
        }
        if self.shape.update_refs {
            lines = branches::insert(&planner.repo, lines)?;
        }
        if self.shape.autosquash {
            lines = arrange::autosquash(&planner.repo, lines)?;
        }
        Ok(arrange::with_scripts(lines, &self.shape.exec))
    }

    fn title(&self, repo: &Repo, lines: &[Line]) -> Result<String> {
        let upstream = self.selection.upstream.map(|id| revision::abbreviate(repo, id)).transpose()?;
        Ok(format!(
            "Rebase {}{} onto {} ({})",
            upstream.map(|id| id + "..").unwrap_or_default(),
            revision::abbreviate(repo, self.settings.original)?,
            revision::abbreviate(repo, self.settings.onto)?,
            text::count(todo::count(lines), "command")
        ))
    }

    fn begin(self, planner: &mut Planner, mut ledger: SequencerDir) -> Result {
        let mut lines = self.lines(planner)?;
        ledger.set("git-rebase-todo.backup", todo::text(&lines));
        let mut faulty = None;
        if self.shape.interactive {
            let edited = editing::edit(planner, &lines, &self.title(&planner.repo, &lines)?)?;
            if edited.is_empty() {
                return Err(failed!("nothing to do"));
            }
            match editing::parse(&planner.repo, &edited, false) {
                Ok(new) => editing::check_missing(planner, &std::mem::replace(&mut lines, new), &lines)?,
                Err(error) => (lines, faulty) = (Vec::new(), Some((edited, error))),
            }
        }
        branches::track(&planner.repo, &mut ledger, &lines)?;
        let name = self.onto_name.unwrap_or_else(|| self.settings.onto.to_string().into());
        let mut rebase = Rebase::new(planner, self.settings, ledger, lines)?;
        rebase.detach(&name)?;
        let Some((text, error)) = faulty else { return rebase.run() };
        // The rebase waits at its base for the list to be mended.
        rebase.show()?;
        rebase.ledger.set(TODO, text);
        stop_with(rebase.planner, &error);
        rebase.ledger.save(rebase.planner)
    }
}

impl Rebase<'_> {
    /// Passes over the first picks if they would change nothing, and gives the last of them.
    fn skip_picks_in_place(&mut self) -> Result<ObjectId> {
        let (mut base, mut count) = (self.settings.onto, 0);
        for line in self.todo.iter().take_while(|_| !self.settings.rewrites_all()) {
            match (line.command, line.commit) {
                (command, _) if command.does_nothing() => {}
                (Command::Pick, Some(id)) if self.planner.repo.commit(id)?.parents == [base] => base = id,
                _ => break,
            }
            count += 1;
        }
        let skipped: Vec<Line> = self.todo.drain(..count).collect();
        skipped.iter().for_each(|line| self.mark_done(line));
        if count > 0 && self.next_melds() {
            self.ledger.set_line("rewritten-pending", base);
        }
        Ok(base)
    }

    fn detach(&mut self, onto_name: &[u8]) -> Result {
        let (base, log) = (self.skip_picks_in_place()?, cat!(self.action("start"), ": checkout ", onto_name));
        self.planner.set_ref(b"ORIG_HEAD", Some(Target::Id(self.settings.original)))?;
        self.planner.repoint_ref(b"HEAD", Target::Id(base), &log)?;
        self.follow_attributes(self.shown)
    }
}
