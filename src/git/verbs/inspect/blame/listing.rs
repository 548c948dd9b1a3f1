//! Blame for people to read: each line after its commit, author and date, in columns.

use std::io::Write;

use bstr::{BString, ByteSlice};
use gix_date::Time;

use super::report::{Report, Run};
use super::trace::Finding;
use crate::base::Result;
use crate::git::args::Args;
use crate::git::date::{self, Clock, DateFormat, Style};
use crate::git::pretty::width;
use crate::git::{Repo, color, revision};

fn spaces(wanted: usize, taken: usize) -> String {
    " ".repeat(wanted.saturating_sub(taken))
}

fn right_aligned(text: &[u8], room: usize) -> BString {
    cat!(spaces(room, text.len()), text)
}

struct Dates {
    format: DateFormat,
    clock: Clock,
    /// The most that a date of this format takes.
    room: usize,
}

impl Dates {
    fn read(repo: &Repo, args: &Args) -> Result<Self> {
        let format = match args.value("date").or(repo.config.string("blame.date")) {
            _ if args.flag("t") => Style::Raw.into(),
            Some(name) => DateFormat::parse(name, repo.call.terminal)?,
            None => Style::Iso.into(),
        };
        let clock = Clock::of(&repo.call);
        let room = match format.style {
            _ if args.flag("t") => 0,
            Style::Rfc => 31,
            Style::Default => 30,
            Style::Iso | Style::IsoStrict => 25,
            Style::Relative => 22,
            Style::Raw | Style::Human => 16,
            Style::Short | Style::Unix => 10,
            Style::Pattern(_) => format.show(Time::default(), &clock).len(),
        };
        Ok(Self { format, clock, room })
    }

    fn show(&self, time: Time) -> BString {
        let text = self.format.show(time, &self.clock);
        right_aligned(&cat!(text, spaces(self.room, width(&text))), 10)
    }
}

/// What colours the margin.
#[derive(Default)]
struct Tints {
    /// For the lines of a run after its first.
    repeated: Option<String>,
    /// Each colour, and the latest time that has it.
    by_age: Vec<(String, i64)>,
}

impl Tints {
    fn read(repo: &Repo, args: &Args) -> Result<Self> {
        let asked = args.flag("color-lines") || args.flag("color-by-age");
        let configured = repo.config.string("blame.coloring").filter(|_| !asked).unwrap_or_default();
        let mut tints = Self::default();
        if args.flag("color-lines") || configured == "repeatedLines" {
            tints.repeated = Some(color::slot(&repo.config, "color.blame.repeatedLines", "cyan")?);
        }
        if args.flag("color-by-age") || configured == "highlightRecent" {
            let steps = repo.config.string("color.blame.highlightRecent");
            let mut fields = steps.unwrap_or("blue,12 month ago,white,1 month ago,red".into()).split_str(",");
            while let Some(name) = fields.next() {
                let until = fields.next().and_then(|text| date::parse_loose(text, &Clock::of(&repo.call)));
                tints.by_age.push((color::parse(name)?, until.unwrap_or(i64::MAX)));
            }
        }
        Ok(tints)
    }

    fn of(&self, time: Time, repeats: bool) -> Option<&String> {
        let by_age = || self.by_age.iter().find(|(_, until)| time.seconds <= *until).map(|(tint, _)| tint);
        self.repeated.as_ref().filter(|_| repeats).or_else(by_age)
    }
}

/// How a commit's id is shown. A mark takes the place of a digit.
struct Ids {
    digits: usize,
    blank_boundary: bool,
    mark_boundary: bool,
    mark_stuck: bool,
    mark_guessed: bool,
}

impl Ids {
    fn read(report: &Report, args: &Args, annotate: bool) -> Result<Self> {
        let (repo, full) = (report.repo, report.repo.objects.hash.len_in_hex());
        let digits = match revision::asked_digits(repo, args)?
            .filter(|_| args.value("abbrev").is_some() || !args.flag("abbrev"))
        {
            _ if args.flag("l") => full,
            Some(0) => full,
            Some(digits) => digits + 1,
            None => {
                let mut lengths = report.findings.iter().map(|finding| revision::abbreviate(repo, finding.version.id));
                lengths.try_fold(0, |most, id| id.map(|id| most.max(id.len() + 1)))?
            }
        };
        Ok(Self {
            digits: digits.min(full),
            blank_boundary: args.flag("b") || repo.config.bool_or("blame.blankBoundary", false)?,
            mark_boundary: !annotate,
            mark_stuck: repo.config.bool_or("blame.markUnblamableLines", false)?,
            mark_guessed: repo.config.bool_or("blame.markIgnoredLines", false)?,
        })
    }

    fn show(&self, run: &Run) -> String {
        let blank = run.finding.boundary && self.blank_boundary;
        let marks = [
            ('^', run.finding.boundary && self.mark_boundary && !blank),
            ('*', run.first.stuck && self.mark_stuck),
            ('?', run.first.guessed && self.mark_guessed),
        ];
        let id = if blank { " ".repeat(self.digits) } else { run.finding.version.id.to_string() };
        marks
            .into_iter()
            .filter(|(_, shown)| *shown)
            .map(|(mark, _)| mark)
            .chain(id.chars())
            .take(self.digits)
            .collect()
    }
}

pub fn print(report: &Report, args: &Args, path: &BString, annotate: bool, out: &mut dyn Write) -> Result {
    let (repo, findings) = (report.repo, report.findings);
    let (ids, dates) = (Ids::read(report, args, annotate)?, Dates::read(repo, args)?);
    let tints = if annotate { Tints::default() } else { Tints::read(repo, args)? };
    let email = args.toggle("show-email").unwrap_or(repo.config.bool_or("blame.showEmail", false)?);
    let author = |finding: &Finding| {
        let who = report.mailmap.resolve(&finding.version.commit.author);
        if email { cat!("<", who.email, ">") } else { who.name }
    };
    let widest = |measure: &dyn Fn(&Finding) -> Option<usize>| findings.iter().filter_map(measure).max().unwrap_or(0);
    let (author_room, path_room) =
        (widest(&|one| Some(width(&author(one)))), widest(&|one| Some(one.version.path.len())));
    let number_room = (widest(&|one| one.lines.iter().map(|line| line.number).max()) + 1).to_string().len();
    let origin_room = (widest(&|one| one.lines.iter().map(|line| line.at).max()) + 1).to_string().len();
    let show_path = args.flag("show-name") || findings.iter().any(|finding| finding.version.path != *path);
    let (show_origin, show_author) = (args.flag("show-number"), !args.flag("s"));
    for run in report.runs() {
        let (version, id, author) = (&run.finding.version, ids.show(&run), author(run.finding));
        let (time, date) = (version.commit.author.time, dates.show(version.commit.author.time));
        for (nth, line) in run.lines().enumerate() {
            let tint = tints.of(time, nth > 0);
            put!(out, tint.map_or("", String::as_str), id)?;
            if annotate {
                put!(out, "\t(", right_aligned(&author, 10), "\t", date, format!("\t{})", line.number + 1))?;
            } else {
                if show_path {
                    put!(out, " ", version.path, spaces(path_room, version.path.len()))?;
                }
                if show_origin {
                    write!(out, " {:origin_room$}", line.at + 1)?;
                }
                if show_author {
                    put!(out, " (", author, spaces(author_room, width(&author)), " ", date)?;
                }
                write!(out, " {:number_room$}) ", line.number + 1)?;
            }
            put!(out, if tint.is_some() { color::RESET } else { "" }, report.text(line), "\n")?;
        }
    }
    Ok(())
}
