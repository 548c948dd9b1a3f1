//! `--patch` of `add`, `commit`, `stash`, `reset`, `checkout` and `restore`.
//!
//! A plan is made in one go, so the answers are all read from standard input first, and the questions come out
//! with the result.

mod dialogue;
mod hunks;

use bstr::BString;

use super::{Options, Target, Whitespace};
use crate::base::Result;
use crate::git::diff::lines::Algorithm;
use crate::git::diff::{self, Change};
use crate::git::objects::Kind;
use crate::git::pathspec::Pathspec;
use crate::git::planner::{Answers, Planner};
use crate::git::submodule::Ignore;
use crate::git::{ObjectId, Repo, revision};
use dialogue::Dialogue;
use hunks::File;

#[derive(Clone, Copy)]
pub struct Manner {
    /// With `{}` for what is asked about.
    question: &'static str,
    /// The old side of the diff. Without one, it is the index.
    tree: Option<ObjectId>,
    target: Target,
    /// What is picked is taken back.
    discards: bool,
}

impl Manner {
    pub const STAGE: Self = Self { question: "Stage {}", tree: None, target: Target::Index, discards: false };

    pub const STASH: Self = Self { question: "Stash {}", ..Self::STAGE };

    /// Brings `target` towards `revision`, or without one, the worktree towards the index.
    pub fn restoring(repo: &Repo, revision: Option<&[u8]>, target: Target) -> Result<Self> {
        let Some(revision) = revision else {
            return Ok(Self {
                question: "Discard {} from worktree",
                tree: None,
                target: Target::Worktree,
                discards: true,
            });
        };
        let discards = revision == b"HEAD" || revision == b"@";
        let question = match (target, discards) {
            (Target::Index, true) => "Unstage {}",
            (Target::Index, false) => "Apply {} to index",
            (Target::Worktree, true) => "Discard {} from worktree",
            (Target::Worktree, false) => "Apply {} to worktree",
            (Target::Both, true) => "Discard {} from index and worktree",
            (Target::Both, false) => "Apply {} to index and worktree",
        };
        let tree = if discards { repo.head_tree()? } else { revision::require(repo, revision, Kind::Tree)? };
        Ok(Self { question, tree: Some(tree), target, discards })
    }

    /// The files that have something to pick, and whether a binary one was passed over.
    fn files(self, repo: &Repo, spec: &Pathspec) -> Result<(Vec<File>, bool)> {
        let mut options = diff::Options::plumbing(repo)?;
        options.show.patch = true;
        options.hide_intent_to_add = self.tree.is_none();
        options.ignore_submodules = Some(Ignore::Dirty);
        options.reverse = self.tree.is_some() && !self.discards;
        if let Some(name) = repo.config.string("diff.algorithm") {
            options.rules.algorithm =
                Algorithm::named(name).ok_or_else(|| fatal!("unknown diff.algorithm '{name}'"))?;
        }
        let index = repo.index()?;
        let changes: Vec<Change> = match self.tree {
            None => options.index_to_worktree(repo, &index, spec)?,
            Some(tree) if self.target == Target::Index => options.tree_to_index(repo, tree, &index, spec)?,
            Some(tree) => options.tree_to_worktree(repo, tree, &index, spec)?,
        };
        let (mut files, mut has_binary) = (Vec::new(), false);
        for change in changes.iter().filter(|change| index.stages(change.path()).iter().all(|entry| entry.stage == 0)) {
            // A change of type is a deletion and an addition.
            let parts = match change.letter() {
                b'T' => vec![Change::new(change.old.clone(), None), Change::new(None, change.new.clone())],
                _ => vec![change.clone()],
            };
            for part in parts {
                let mut patch = Vec::new();
                options.print(repo, &[part], b"", &mut patch)?;
                let file = File::parse(&patch);
                has_binary |= file.is_none() && !patch.is_empty();
                files.extend(file);
            }
        }
        Ok((files, has_binary))
    }

    fn apply(self, planner: &mut Planner, text: &[u8], target: Target) -> Result {
        let options = Options { target, reverse: self.discards, whitespace: Whitespace::Allow, ..Options::default() };
        super::apply(planner, &super::parse(text, &options)?, &options).map(drop)
    }

    pub fn run(self, planner: &mut Planner, paths: &[BString]) -> Result {
        planner.repo.worktree()?;
        let (files, has_binary) = self.files(&planner.repo, &Pathspec::parse(&planner.repo, paths)?)?;
        if files.is_empty() {
            return Ok(put!(planner.out, if has_binary { "Only binary files changed.\n" } else { "No changes.\n" })?);
        }
        let answers = Answers::read(planner)?;
        let mut dialogue = Dialogue { planner, manner: self, answers, has_quit: false };
        for mut file in files {
            dialogue.ask_about(&mut file)?;
            if let Some(text) = file.picked_patch(usize::from(self.discards)) {
                self.take(&mut dialogue, &text)?;
            }
            put!(dialogue.planner.out, "\n")?;
            if dialogue.has_quit {
                break;
            }
        }
        Ok(())
    }

    fn take(self, dialogue: &mut Dialogue, text: &[u8]) -> Result {
        if self.target != Target::Both {
            return self.apply(dialogue.planner, text, self.target);
        }
        // What was never staged can't be taken out of the index.
        if self.apply(dialogue.planner, text, Target::Index).is_err() {
            put!(
                dialogue.planner.out,
                "The selected hunks do not apply to the index!\nApply them to the worktree anyway? "
            )?;
            if !dialogue.answers.next()?.is_some_and(|answer| matches!(answer.first(), Some(b'y' | b'Y'))) {
                return Ok(put!(dialogue.planner.out, "Nothing was applied.\n\n")?);
            }
        }
        self.apply(dialogue.planner, text, Target::Worktree)
    }
}
