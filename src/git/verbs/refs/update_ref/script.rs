//! The commands that `git update-ref --stdin` reads.

use bstr::{BString, ByteSlice};

use super::object;
use super::transaction::{self, Expected, Update};
use crate::base::Result;
use crate::git::args::Args;
use crate::git::planner::{Mark, Planner};
use crate::git::repo::Target;
use crate::git::sequencer::stop_with;
use crate::git::{Repo, quote};

struct Reader<'a> {
    rest: &'a [u8],
    null: bool,
}

impl<'a> Reader<'a> {
    fn record(&mut self) -> Result<&'a [u8]> {
        let end = self.rest.split_once_str(if self.null { "\0" } else { "\n" });
        let (record, rest) = end.ok_or_else(|| fatal!("unexpected end of input"))?;
        self.rest = rest;
        Ok(record)
    }

    /// A command and its arguments. With `-z`, an empty argument is one that was left out.
    fn command(&mut self) -> Result<(&'a [u8], Vec<Option<BString>>)> {
        let line = self.record()?;
        let Some((command, mut rest)) = line.split_once_str(" ") else { return Ok((line, Vec::new())) };
        if self.null {
            let mut words = vec![Some(rest.into())];
            let count = match command {
                b"option" => 0,
                b"update" => 2,
                b"symref-update"
                    if [&b"ref\0"[..], b"oid\0"].iter().any(|kind| self.after_next().starts_with(kind)) =>
                {
                    3
                }
                _ => 1,
            };
            for _ in 0..count {
                words.push(Some(self.record()?).filter(|word| !word.is_empty()).map(BString::from));
            }
            return Ok((command, words));
        }
        let mut words = Vec::new();
        loop {
            let (word, after) = if rest.starts_with(b"\"") {
                quote::unquote(rest).ok_or_else(|| fatal!("badly quoted argument: {}", rest.as_bstr()))?
            } else {
                let (word, after) = rest.split_at(rest.find_byte(b' ').unwrap_or(rest.len()));
                (word.into(), after)
            };
            words.push(Some(word));
            match after {
                [] => return Ok((command, words)),
                [b' ', more @ ..] => rest = more,
                _ => return Err(fatal!("unexpected character after quoted argument: {}", rest.as_bstr())),
            }
        }
    }

    fn after_next(&self) -> &[u8] {
        self.rest.split_once_str("\0").map_or(b"", |(_, rest)| rest)
    }
}

fn parse_update(repo: &Repo, command: &[u8], words: &[Option<BString>], follow: bool) -> Result<Update> {
    let wrong = || fatal!("bad command, or wrong arguments for it: {}", command.as_bstr());
    let (Some(name), values) = words.split_first().ok_or_else(wrong)? else { return Err(wrong()) };
    let word = |at: usize| values.get(at).and_then(Option::as_ref);
    let id = |at: usize| word(at).map(|value| object(repo, value)).transpose();
    let or_anything = |id: Option<_>| id.map_or(Expected::Anything, Expected::Id);
    let symbolic =
        || Ok::<_, crate::base::Error>(Some(Some(Target::Symbolic(word(0).ok_or_else(wrong)?.clone().into()))));
    let pointing = |at: usize| word(at).cloned().map(Expected::Symbolic);
    let (new, old) = match (command, values.len()) {
        (b"update", 1 | 2) => (Some(id(0)?.flatten().map(Target::Id)), or_anything(id(1)?)),
        (b"create", 1) => (Some(Some(Target::Id(id(0)?.flatten().ok_or_else(wrong)?))), Expected::Id(None)),
        (b"delete", 0 | 1) if id(0)? != Some(None) => (Some(None), or_anything(id(0)?)),
        (b"verify", 0 | 1) => (None, Expected::Id(id(0)?.flatten())),
        (b"symref-create", 1) => (symbolic()?, Expected::Id(None)),
        (b"symref-update", 1) => (symbolic()?, Expected::Anything),
        (b"symref-update", 3) => match word(1).map(|kind| kind.as_slice()) {
            Some(b"ref") => (symbolic()?, pointing(2).ok_or_else(wrong)?),
            Some(b"oid") => (symbolic()?, Expected::Id(id(2)?.ok_or_else(wrong)?)),
            _ => return Err(wrong()),
        },
        (b"symref-delete" | b"symref-verify", _) if follow => {
            return Err(fatal!("{}: cannot operate with deref mode", command.as_bstr()));
        }
        (b"symref-delete", 0 | 1) => (Some(None), pointing(0).unwrap_or(Expected::Anything)),
        (b"symref-verify", 0 | 1) => (None, pointing(0).unwrap_or(Expected::Id(None))),
        _ => return Err(wrong()),
    };
    Ok(Update { name: name.clone(), new, old, follow })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// No transaction was started, so the end of the input commits.
    Implicit,
    Started,
    Prepared,
    Closed,
}

struct Script {
    phase: Phase,
    updates: Vec<Update>,
    /// The draft as the last commit left it, if there is anything since to take back.
    committed: Option<Mark>,
}

impl Script {
    fn prepare(&mut self, planner: &mut Planner, args: &Args) -> Result {
        if self.committed.is_none() {
            self.committed = Some(planner.mark()?);
        }
        transaction::apply(planner, args, &std::mem::take(&mut self.updates))
    }

    fn abort(&mut self, planner: &mut Planner) {
        self.updates.clear();
        if let Some(mark) = self.committed.take() {
            planner.rewind(mark);
        }
    }

    fn commit(&mut self, planner: &mut Planner, args: &Args) -> Result {
        self.prepare(planner, args).map(|()| self.committed = None)
    }

    fn control(&mut self, planner: &mut Planner, args: &Args, command: &[u8]) -> Result {
        self.phase = match (command, self.phase) {
            (b"start", Phase::Implicit | Phase::Closed) => Phase::Started,
            (b"prepare", Phase::Implicit | Phase::Started) => self.prepare(planner, args).map(|()| Phase::Prepared)?,
            (b"commit", phase) if phase != Phase::Closed => self.commit(planner, args).map(|()| Phase::Closed)?,
            (b"abort", phase) if phase != Phase::Closed => {
                self.abort(planner);
                Phase::Closed
            }
            _ => return Err(fatal!("unknown or misplaced command: {}", command.as_bstr())),
        };
        Ok(put!(planner.out, command, ": ok\n")?)
    }

    fn read(&mut self, planner: &mut Planner, args: &Args, mut reader: Reader) -> Result {
        let mut no_deref = false;
        while !reader.rest.is_empty() {
            match reader.command()? {
                (command, words) if words.is_empty() => self.control(planner, args, command)?,
                _ if matches!(self.phase, Phase::Prepared | Phase::Closed) => {
                    return Err(fatal!("the transaction is prepared or closed, and takes no more updates"));
                }
                (b"option", words) if words == [Some("no-deref".into())] => no_deref = true,
                (command, words) => {
                    let follow = !std::mem::take(&mut no_deref) && !args.flag("no-deref");
                    self.updates.push(parse_update(&planner.repo, command, &words, follow)?);
                }
            }
        }
        if self.phase == Phase::Implicit { self.commit(planner, args) } else { Ok(()) }
    }
}

/// Transactions that were committed stand, even if a later one fails.
pub fn run(planner: &mut Planner, args: &Args) -> Result {
    let input = planner.input(b"-")?;
    let mut script = Script { phase: Phase::Implicit, updates: Vec::new(), committed: None };
    let outcome = script.read(planner, args, Reader { rest: &input, null: args.flag("z") });
    script.abort(planner);
    if let Err(error) = outcome {
        stop_with(planner, &error);
    }
    Ok(())
}
