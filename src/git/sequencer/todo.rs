//! The list of things to do, as `git-rebase-todo` and `sequencer/todo` have it.

use bstr::{BString, ByteSlice};

use crate::base::{Context, Result};
use crate::git::message::Comments;
use crate::git::objects::Kind;
use crate::git::repo::refs;
use crate::git::{ObjectId, Repo, revision};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Pick,
    Revert,
    Edit,
    Reword,
    Fixup,
    Squash,
    Exec,
    Break,
    Label,
    Reset,
    Merge,
    UpdateRef,
    Noop,
    Drop,
    /// Or a blank line.
    Comment,
}

const NAMES: [(Command, &str, &str); 14] = [
    (Command::Pick, "pick", "p"),
    (Command::Revert, "revert", "revert"),
    (Command::Edit, "edit", "e"),
    (Command::Reword, "reword", "r"),
    (Command::Fixup, "fixup", "f"),
    (Command::Squash, "squash", "s"),
    (Command::Exec, "exec", "x"),
    (Command::Break, "break", "b"),
    (Command::Label, "label", "l"),
    (Command::Reset, "reset", "t"),
    (Command::Merge, "merge", "m"),
    (Command::UpdateRef, "update-ref", "u"),
    (Command::Noop, "noop", "noop"),
    (Command::Drop, "drop", "d"),
];

impl Command {
    fn names(self) -> (&'static str, &'static str) {
        NAMES.iter().find(|(command, ..)| *command == self).map_or(("", ""), |(_, long, short)| (long, short))
    }

    pub fn name(self) -> &'static str {
        self.names().0
    }

    /// Whether it folds its commit into the one before.
    pub fn melds(self) -> bool {
        matches!(self, Self::Fixup | Self::Squash)
    }

    pub fn does_nothing(self) -> bool {
        matches!(self, Self::Noop | Self::Drop | Self::Comment)
    }
}

/// `-C` or `-c`: the message of the line's commit is used, as it is or edited.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reuse {
    Verbatim,
    Edited,
}

#[derive(Clone, Debug)]
pub struct Line {
    pub command: Command,
    pub reuse: Option<Reuse>,
    pub commit: Option<ObjectId>,
    /// Whatever follows: a subject, a label, a shell command, or a whole comment.
    pub rest: BString,
}

fn split_word(text: &[u8]) -> (&[u8], &[u8]) {
    let (word, rest) = text.split_at(text.find_byteset(b" \t").unwrap_or(text.len()));
    (word, rest.trim_ascii_start())
}

impl Line {
    pub fn new(command: Command, commit: Option<ObjectId>, rest: impl Into<BString>) -> Self {
        Self { command, reuse: None, commit, rest: rest.into() }
    }

    fn parse(repo: &Repo, text: &[u8], comments: &Comments) -> Result<Self> {
        let text = text.trim_ascii_start();
        if text.is_empty() || comments.begins(text) {
            return Ok(Self::new(Command::Comment, None, text));
        }
        let (word, mut rest) = split_word(text);
        let known = NAMES.iter().find(|(_, long, short)| word == long.as_bytes() || word == short.as_bytes());
        let (command, name, _) = *known.ok_or_else(|| failed!("invalid command '{}'", word.as_bstr()))?;
        if rest.is_empty() != matches!(command, Command::Noop | Command::Break) {
            return Err(failed!(
                "'{name}' {}",
                if rest.is_empty() { "needs an argument" } else { "takes no argument" }
            ));
        }
        let mut line = Self::new(command, None, "");
        for (flag, reuse) in [(b"-C", Reuse::Verbatim), (b"-c", Reuse::Edited)] {
            if let Some(after) = rest.strip_prefix(flag).filter(|_| matches!(command, Command::Fixup | Command::Merge))
            {
                (line.reuse, rest) = (Some(reuse), after.trim_ascii_start());
            }
        }
        match command {
            Command::Label if rest == b"#" || !refs::is_valid(&cat!("refs/rewritten/", rest)) => {
                return Err(failed!("'{}' is not a valid label", rest.as_bstr()));
            }
            Command::UpdateRef if !rest.starts_with(b"refs/") || !refs::is_valid(rest) => {
                return Err(failed!("update-ref needs a full name, such as refs/heads/{}", rest.as_bstr()));
            }
            Command::Label | Command::UpdateRef | Command::Reset | Command::Exec | Command::Noop | Command::Break => {}
            Command::Merge if line.reuse.is_none() => {}
            _ => {
                let name;
                (name, rest) = split_word(rest);
                let commit = revision::resolve_as(repo, name, Kind::Commit)?;
                line.commit = Some(commit.ok_or_else(|| failed!("'{}' is not a commit", name.as_bstr()))?);
            }
        }
        Ok(Self { rest: rest.into(), ..line })
    }

    fn spelt(&self, name: &str, commit: Option<String>) -> BString {
        let flag = self.reuse.map(|reuse| if reuse == Reuse::Edited { "-c" } else { "-C" }).unwrap_or_default();
        let commit = commit.unwrap_or_default();
        let parts = [name.as_bytes(), flag.as_bytes(), commit.as_bytes(), &self.rest];
        cat!(bstr::join(" ", parts.into_iter().filter(|part| !part.is_empty())), "\n")
    }

    /// With the whole id of its commit.
    pub fn text(&self) -> BString {
        self.spelt(self.command.name(), self.commit.map(|id| id.to_string()))
    }

    /// With its commit abbreviated, and if `terse`, its command too.
    pub fn short_text(&self, repo: &Repo, terse: bool) -> Result<BString> {
        let (long, short) = self.command.names();
        Ok(self
            .spelt(if terse { short } else { long }, self.commit.map(|id| revision::abbreviate(repo, id)).transpose()?))
    }
}

pub fn parse(repo: &Repo, text: &[u8]) -> Result<Vec<Line>> {
    let comments = Comments::of(&repo.config)?;
    let parse = |(number, line): (usize, &[u8])| {
        Line::parse(repo, line, &comments).context(|| format!("line {number} of the to-do list"))
    };
    (1..).zip(text.lines()).map(parse).collect()
}

pub fn text<'a>(lines: impl IntoIterator<Item = &'a Line>) -> BString {
    bstr::concat(lines.into_iter().map(Line::text)).into()
}

/// How many lines aren't comments.
pub fn count<'a>(lines: impl IntoIterator<Item = &'a Line>) -> usize {
    lines.into_iter().filter(|line| line.command != Command::Comment).count()
}
