//! `--walk-reflogs`: the entries of several reflogs, newest first.

use bstr::{BString, ByteSlice};

use super::Tip;
use crate::base::Result;
use crate::git::date::{Clock, parse_loose};
use crate::git::objects::Kind;
use crate::git::pretty::ReflogPlace;
use crate::git::repo::reflog::LogEntry;
use crate::git::{Repo, revision};

struct Log {
    name: BString,
    /// Oldest first, and without those already given.
    entries: Vec<LogEntry>,
    total: usize,
    by_date: Option<bool>,
}

pub struct Reflogs(Vec<Log>);

impl Log {
    fn open(repo: &Repo, tip: &Tip) -> Result<Self> {
        if tip.hidden {
            return Err(fatal!("cannot walk reflogs for {}", tip.name));
        }
        let typed = revision::substitute(repo, &tip.name)?;
        let split = typed.strip_suffix(b"}").and_then(|name| name.split_once_str("@{"));
        let (name, start) = split.map_or((typed.as_slice(), None), |(name, start)| (name, Some(start)));
        let name = if name.is_empty() { repo.follow_ref(b"HEAD")?.0 } else { name.into() };
        let (full, mut entries) = revision::logged_ref(repo, &name)?.unwrap_or_default();
        // A branch or the stash keeps the name that was typed. Anything else is spelt out.
        let keeps = !name.contains(&b'/') && name.ends_with(b"HEAD")
            || ["refs/", "refs/heads/"].iter().any(|start| cat!(start, name) == full);
        let (total, number) = (entries.len(), start.and_then(|digits| digits.to_str().ok()?.parse::<usize>().ok()));
        entries.truncate(match (number, start.and_then(|date| parse_loose(date, &Clock::of(&repo.call)))) {
            (Some(skipped), _) => total.saturating_sub(skipped),
            (_, Some(time)) => entries.iter().rposition(|entry| entry.who.time.seconds <= time).map_or(0, |at| at + 1),
            _ => total,
        });
        Ok(Self { name: if keeps { name } else { full }, entries, total, by_date: start.map(|_| number.is_none()) })
    }
}

impl Reflogs {
    pub fn open(repo: &Repo, tips: &[Tip]) -> Result<Self> {
        tips.iter().map(|tip| Log::open(repo, tip)).collect::<Result<_>>().map(Self)
    }

    /// Entries for what is gone, or is no commit, are passed over.
    pub fn next(&mut self, repo: &Repo) -> Option<ReflogPlace> {
        loop {
            let log =
                self.0.iter_mut().rev().max_by_key(|log| log.entries.last().map(|entry| entry.who.time.seconds))?;
            let entry = log.entries.pop()?;
            if matches!(repo.objects.header(entry.new), Ok(Some((Kind::Commit, _)))) {
                let index = log.total - log.entries.len() - 1;
                return Some(ReflogPlace { name: log.name.clone(), index, by_date: log.by_date, entry });
            }
        }
    }
}
