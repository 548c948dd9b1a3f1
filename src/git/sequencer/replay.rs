//! One commit's change, made again elsewhere or taken back.

use bstr::{BStr, BString, ByteSlice};

use crate::base::{Error, Result};
use crate::git::history::{Revisions, Selection, Walk};
use crate::git::merge::{self, Labels, Merged};
use crate::git::message::without_leading_blanks;
use crate::git::objects::Commit;
use crate::git::pretty::{self, Format, Printer, commit_to_reuse};
use crate::git::{ObjectId, Repo, revision};

/// What happens to a commit whose change turns out to be there already.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Empty {
    #[default]
    Stop,
    Drop,
    Keep,
}

impl Empty {
    pub fn parse(name: &BStr) -> Result<Self> {
        match name.to_ascii_lowercase().as_slice() {
            b"stop" | b"ask" => Ok(Self::Stop),
            b"drop" => Ok(Self::Drop),
            b"keep" => Ok(Self::Keep),
            _ => Err(Error::usage(format!("--empty takes stop, drop or keep, not '{name}'"))),
        }
    }
}

/// The options of the strategy that `-s` names, with those that `-X` adds.
pub fn merge_options<T: AsRef<[u8]>>(repo: &Repo, strategy: Option<&BStr>, words: &[T]) -> Result<merge::Options> {
    let options = merge::Options::from_config(repo)?;
    match strategy {
        Some(name) if name == "recursive" => options.recursive().with_words(repo, words),
        Some(name) if name == "resolve" && words.is_empty() => Ok(options.resolve()),
        Some(name) if name == "resolve" => {
            Err(failed!("the resolve strategy takes no -X option").with_status(merge::UNHANDLED))
        }
        Some(name) if name == "subtree" => {
            let mut options = options.recursive().with_words(repo, words)?;
            options.subtree.get_or_insert_default();
            Ok(options)
        }
        Some(name) if name == "ours" => {
            let mut options = options.with_words(repo, words)?;
            options.keeps_ours = true;
            Ok(options)
        }
        Some(name) if name != "ort" => {
            Err(failed!("ztac-git has no merge strategy '{name}' for this").hint("use ort, the default"))
        }
        _ => options.with_words(repo, words),
    }
}

/// The names in `pull.twohead` or `pull.octopus`. They count even from a repository, since no name starts a program.
pub fn configured_strategies(repo: &Repo, key: &str) -> Option<Vec<BString>> {
    let entry = repo.config.entries.iter().rfind(|entry| entry.key == key)?;
    Some(entry.text().fields_with(|c| c == ' ').map(BString::from).collect()).filter(|names: &Vec<_>| !names.is_empty())
}

/// As [`merge_options`] for replaying commits, where the first of `pull.twohead` is the usual strategy.
pub fn replay_options<T: AsRef<[u8]>>(repo: &Repo, strategy: Option<&BStr>, words: &[T]) -> Result<merge::Options> {
    let configured = configured_strategies(repo, "pull.twohead").unwrap_or_default();
    merge_options(repo, strategy.or(configured.first().map(|name| name.as_bstr())), words)
}

pub fn selected(repo: &Repo, revisions: &Revisions, selection: Selection) -> Result<Vec<ObjectId>> {
    let printer = Printer::new(repo, pretty::Options::new(Format::Medium))?;
    Ok(Walk::new(&printer, revisions, selection)?.collect()?.iter().map(|entry| entry.id).collect())
}

pub fn first_line(message: &[u8]) -> &[u8] {
    message.split_str("\n").next().unwrap_or_default()
}

pub struct Replay {
    pub id: ObjectId,
    pub commit: Commit,
    /// What the change is measured against.
    pub parent: Option<ObjectId>,
}

impl Replay {
    /// `mainline` counts the parents of a merge from 1.
    pub fn of(repo: &Repo, id: ObjectId, mainline: Option<usize>) -> Result<Self> {
        let commit = commit_to_reuse(repo, id)?;
        let parent = match (commit.parents.as_slice(), mainline) {
            ([], _) => None,
            ([only], None) => Some(*only),
            (_, None) => return Err(fatal!("commit {id} is a merge but no -m option was given")),
            (parents, Some(number)) => {
                let parent = number.checked_sub(1).and_then(|at| parents.get(at));
                Some(*parent.ok_or_else(|| fatal!("commit {id} does not have parent {number}"))?)
            }
        };
        Ok(Self { id, commit, parent })
    }

    pub fn message(&self) -> &[u8] {
        without_leading_blanks(&self.commit.message)
    }

    pub fn title(&self) -> &[u8] {
        first_line(self.message())
    }

    /// For standard error.
    pub fn describe(&self, repo: &Repo) -> Result<String> {
        Ok(format!("{}... {}", revision::abbreviate(repo, self.id)?, self.title().as_bstr()))
    }

    pub fn changes_nothing(&self, repo: &Repo) -> Result<bool> {
        Ok(repo.tree_or_empty(self.parent)? == self.commit.tree)
    }

    /// The commit's tree and its parent's, each with its label.
    fn ends(&self, repo: &Repo) -> Result<[(ObjectId, BString); 2]> {
        let label = cat!(revision::abbreviate(repo, self.id)?, " (", self.title(), ")");
        let parent_label = if self.parent.is_some() { cat!("parent of ", label) } else { "(empty tree)".into() };
        Ok([(self.commit.tree, label), (repo.tree_or_empty(self.parent)?, parent_label)])
    }

    pub fn apply(&self, repo: &Repo, onto: ObjectId, options: &merge::Options) -> Result<Merged> {
        let [after, before] = self.ends(repo)?;
        merge::trees(repo, [before.0, onto, after.0], &Labels::new(before.1, "HEAD", after.1), options)
    }

    pub fn revert(&self, repo: &Repo, onto: ObjectId, options: &merge::Options) -> Result<Merged> {
        let [after, before] = self.ends(repo)?;
        merge::trees(repo, [after.0, onto, before.0], &Labels::new(after.1, "HEAD", before.1), options)
    }
}
