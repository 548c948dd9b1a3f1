//! Chooses records by cell, time, ref, path, host and outcome.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;
use gix_glob::wildmatch;
use jiff::civil::{Date, DateTime};
use jiff::{Span, Timestamp, ZonedDateTime};
use serde::Deserialize;
use serde::de::value::StrDeserializer;

use crate::audit::{Entry, Log, Outcome, Record, RefMove};
use crate::base::Result;
use crate::git::Repo;
use crate::git::pathspec::Pathspec;

const SHORTHANDS: [&str; 5] = ["", "refs/", "refs/heads/", "refs/tags/", "refs/remotes/"];

#[derive(clap::Args)]
#[command(next_help_heading = "Filters (all must hold; of one that is repeated, any)")]
#[group(id = "filters")]
pub struct Args {
    /// From this time on: 2h, '3 days ago', today, 2026-03-01, '2026-03-01 14:30', or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = |text: &str| period(text).map(|[first, _]| first))]
    since: Option<Timestamp>,
    /// Up to this time; a day counts whole
    #[arg(long, value_name = "TIME", value_parser = |text: &str| period(text).map(|[_, last]| last))]
    until: Option<Timestamp>,
    /// Those that change or push this ref: a full or short name, or a glob
    #[arg(long = "ref", value_name = "REF")]
    refs: Vec<OsString>,
    /// Those that stage, write or commit this path, or one below it; a pathspec
    #[arg(long = "path", value_name = "PATH")]
    paths: Vec<OsString>,
    /// Those that connect or push to this host, or fetch a URL of it: NAME, NAME:PORT, or a glob
    #[arg(long = "host", value_name = "HOST")]
    hosts: Vec<OsString>,
    /// Those with one of these outcomes, such as applied,denied
    #[arg(long = "outcome", value_name = "OUTCOME", value_delimiter = ',', value_parser = outcome)]
    outcomes: Vec<Outcome>,
}

fn outcome(text: &str) -> Result<Outcome, serde::de::value::Error> {
    Outcome::deserialize(StrDeserializer::new(text))
}

/// The first and last moment that `text` stands for. Git's own reader takes any text with a digit for some time,
/// which would hide records in silence.
fn period(text: &str) -> Result<[Timestamp; 2], String> {
    let now = ZonedDateTime::now();
    let day = |date: Date| {
        let start = date.to_zoned_datetime(now.time_zone().clone())?;
        Ok([start.timestamp(), start.end_of_day()?.timestamp()])
    };
    let period: Result<_, jiff::Error> = match text {
        "today" => day(now.date()),
        "yesterday" => now.date().yesterday().and_then(day),
        _ if let Ok(moment) = text.parse::<Timestamp>() => Ok([moment; 2]),
        _ if let Ok(span) = text.parse::<Span>() => now.checked_sub(span.abs()).map(|then| [then.timestamp(); 2]),
        _ if !text.contains([' ', 'T', 't']) => text.parse().and_then(day),
        _ => text
            .parse::<DateTime>()
            .and_then(|it| it.to_zoned_datetime(now.time_zone().clone()))
            .map(|it| [it.timestamp(); 2]),
    };
    period.map_err(|_| "write a time as 2h, '3 days ago', today, 2026-03-01 or '2026-03-01 14:30'".into())
}

/// A pattern also stands for its own text, such as an IPv6 address in brackets.
fn any_glob(patterns: &[OsString], name: &[u8]) -> bool {
    let mut patterns = patterns.iter().map(|pattern| pattern.as_bytes().as_bstr());
    patterns.any(|pattern| pattern == name || wildmatch(pattern, name.as_bstr(), wildmatch::Mode::empty()))
}

pub struct Filter<'a> {
    args: &'a Args,
    cells: &'a [String],
    inside: Pathspec,
    /// Paths beyond the worktree, which records give whole.
    outside: Vec<&'a Path>,
}

impl Args {
    pub fn with<'a>(&'a self, cells: &'a [String], repo: &Repo) -> Result<Filter<'a>> {
        if self.since.zip(self.until).is_some_and(|(since, until)| since > until) {
            return Err(failed!("--since is later than --until").hint("swap them"));
        }
        let is_outside = |path: &&Path| path.is_absolute() && !path.starts_with(repo.location.top());
        let (outside, inside): (Vec<_>, Vec<_>) = self.paths.iter().map(Path::new).partition(is_outside);
        let inside: Vec<&[u8]> = inside.iter().map(|path| path.as_os_str().as_bytes()).collect();
        let inside = if inside.is_empty() { Pathspec::default() } else { Pathspec::parse(repo, &inside)? };
        Ok(Filter { args: self, cells, inside, outside })
    }
}

impl Filter<'_> {
    pub fn matches(&self, Record { time, event, .. }: &Record) -> bool {
        let Args { since, until, refs, paths, hosts, outcomes } = self.args;
        let time = || time.parse::<Timestamp>().unwrap_or_default();
        let is_named = |change: &RefMove| {
            let mut names = SHORTHANDS.iter().filter_map(|start| change.name.strip_prefix(start.as_bytes()));
            names.any(|name| any_glob(refs, name))
        };
        let is_host = |host: String| {
            any_glob(hosts, host.as_bytes())
                || host.rsplit_once(':').is_some_and(|(name, _)| any_glob(hosts, name.as_bytes()))
        };
        let mut moves = event.refs.iter().chain(event.pushed.iter().flat_map(|pushed| &pushed.refs));
        let is_wanted = |path: &crate::base::Bytes| match path.path().is_absolute() {
            true => self.outside.iter().any(|wanted| path.path().starts_with(wanted)),
            false => !self.inside.is_empty() && self.inside.matches(path),
        };
        (self.cells.is_empty() || self.cells.contains(&event.cell))
            && (outcomes.is_empty() || outcomes.contains(&event.outcome))
            && since.is_none_or(|since| time().as_second() >= since.as_second())
            && until.is_none_or(|until| time() <= until)
            && (refs.is_empty() || moves.any(is_named))
            && (hosts.is_empty() || super::phrases::host(event).is_some_and(is_host))
            && (paths.is_empty() || event.paths.iter().any(is_wanted))
    }

    /// Text that the line of every record of the chosen cells holds.
    pub fn cell_needles(&self) -> Vec<String> {
        self.cells.iter().map(|cell| format!("\"cell\":\"{cell}\"")).collect()
    }

    fn needles(&self) -> Vec<String> {
        match self.args.outcomes.as_slice() {
            [] => self.cell_needles(),
            outcomes => outcomes.iter().map(|outcome| format!("\"outcome\":\"{outcome}\"")).collect(),
        }
    }

    /// The matching records, oldest first: all of them, or the last few.
    pub fn entries(&self, log: &Log, last: Option<usize>) -> Result<impl Iterator<Item = Result<Entry>>> {
        let is_kept = |entry: &Result<Entry>| entry.as_ref().map_or(true, |entry| self.matches(&entry.record));
        let mut start = 0;
        for entry in log.entries_back(self.needles())?.filter(is_kept).take(last.unwrap_or(0)) {
            start = entry?.at;
        }
        Ok(log.entries(start, self.needles())?.filter(is_kept).take(last.unwrap_or(usize::MAX)))
    }
}
