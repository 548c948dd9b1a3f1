//! The options and settings that decide how a commit is shown.

use bstr::{BStr, BString, ByteSlice};

use super::notes::Choice;
use super::template::Field;
use super::{DecorationFilter, Format};
use crate::base::{Error, Result};
use crate::git::args::Args;
use crate::git::date::{DateFormat, Style};
use crate::git::{Repo, config};

const NO_OPPOSITE: &str = "pretty format oneline date relative-date encoding clear-decorations show-notes-by-default";

#[derive(Clone)]
pub struct Options {
    pub format: Format,
    pub format_was_given: bool,
    pub date: DateFormat,
    pub date_was_given: bool,
    /// The least length of a short id, if it isn't the repository's own.
    pub abbreviation: Option<usize>,
    pub abbreviate_commit: bool,
    pub color: bool,
    pub mailmap: bool,
    /// Whether the first line of a built-in format names the refs that point there.
    pub decorate: bool,
    pub full_ref_names: bool,
    pub decoration_filter: DecorationFilter,
    pub notes: Option<Choice>,
    pub tab_width: Option<usize>,
    pub encoding: BString,
}

impl Options {
    /// For every verb that shows commits. It must also declare `abbrev=?`.
    pub const GRAMMAR: &str = "pretty=? format= oneline date= relative-date abbrev-commit encoding= expand-tabs=?";
    /// For `log` and its relatives.
    pub const LOG_GRAMMAR: &str = "decorate=? decorate-refs= decorate-refs-exclude= clear-decorations \
        use-mailmap,mailmap notes=? show-notes=? standard-notes show-notes-by-default";

    pub fn new(format: Format) -> Self {
        Self {
            format,
            format_was_given: false,
            date: DateFormat::default(),
            date_was_given: false,
            abbreviation: None,
            abbreviate_commit: false,
            color: false,
            mailmap: false,
            decorate: false,
            full_ref_names: false,
            decoration_filter: DecorationFilter::default(),
            notes: None,
            tab_width: None,
            encoding: "UTF-8".into(),
        }
    }

    /// Where `log` starts from: the `log.*` settings and `format.pretty`.
    pub fn configured(repo: &Repo) -> Result<Self> {
        let config = &repo.config;
        let format = config.string("format.pretty").map_or(Ok(Format::Medium), |text| Format::parse(config, text))?;
        let mut options = Self::new(format);
        if let Some(date) = config.string("log.date") {
            options.date = DateFormat::parse(date, repo.call.terminal)?;
        }
        options.abbreviate_commit = config.bool_or("log.abbrevCommit", false)?;
        options.mailmap = config.bool_or("log.mailmap", true)?;
        let style = config.entry("log.decorate").map(|entry| entry.value.as_ref().map(|value| value.as_bstr()));
        // Git passes over a bad setting, though not a bad option.
        let _ = options.set_decoration(style.unwrap_or(Some("auto".into())), repo);
        options.decoration_filter = DecorationFilter::configured(config);
        Ok(options)
    }

    /// Applies whichever of the options in both grammars were given.
    pub fn read(mut self, repo: &Repo, args: &Args) -> Result<Self> {
        args.refuse_negated(NO_OPPOSITE)?;
        let config = &repo.config;
        if let Some(encoding) = config.string("i18n.logOutputEncoding").or(config.string("i18n.commitEncoding")) {
            self.encoding = encoding.into();
        }
        let (mut asked_to_abbreviate, mut asked_to_decorate) = (false, false);
        for (name, negated, value) in args.options() {
            match (name, value) {
                ("pretty" | "format" | "oneline", _) => {
                    let text = value.unwrap_or(if name == "oneline" { name } else { "medium" }.into());
                    (self.format, self.format_was_given) = (Format::parse(config, text)?, true);
                    self.abbreviate_commit |= name == "oneline";
                }
                ("date" | "relative-date", _) => {
                    self.date = DateFormat::parse(value.unwrap_or("relative".into()), repo.call.terminal)?;
                    self.date_was_given = true;
                }
                ("abbrev", _) if negated => self.abbreviation = Some(usize::MAX),
                ("abbrev", _) => self.abbreviation = value.map(|digits| digits.to_str_lossy().parse().unwrap_or(0)),
                ("abbrev-commit", _) => (self.abbreviate_commit, asked_to_abbreviate) = (!negated, true),
                ("encoding", Some(label)) => self.encoding = label.into(),
                ("expand-tabs", _) if negated => self.tab_width = Some(0),
                ("expand-tabs", _) => self.tab_width = Some(value.map_or(Ok(8), number)?),
                ("decorate", _) => {
                    self.set_decoration(if negated { Some("no".into()) } else { value }, repo)?;
                    asked_to_decorate = true;
                }
                ("decorate-refs", Some(pattern)) => self.decoration_filter.only.push(pattern.into()),
                ("decorate-refs-exclude", Some(pattern)) => self.decoration_filter.never.push(pattern.into()),
                ("decorate-refs", None) => self.decoration_filter.only.clear(),
                ("decorate-refs-exclude", None) => self.decoration_filter.never.clear(),
                ("clear-decorations", _) => self.decoration_filter.clear(),
                ("mailmap", _) => self.mailmap = !negated,
                _ => {}
            }
        }
        // The raw format is for programs, so settings don't touch it.
        if self.format == Format::Raw && self.format_was_given {
            self.abbreviate_commit &= asked_to_abbreviate;
            self.decorate &= asked_to_decorate;
        }
        if matches!(&self.format, Format::Template(template) if template.short_dates) && !self.date_was_given {
            self.date = Style::Short.into();
        }
        Ok(self)
    }

    /// Turns on the notes that `args` ask for. If they say nothing, `usual` decides.
    /// `settings` count as earlier uses of `--notes`.
    pub fn read_notes(&mut self, args: &Args, usual: bool, settings: &[&config::Entry]) {
        let named = matches!(&self.format, Format::Template(template) if template.has(&Field::Notes));
        self.notes = Choice::read(args, usual && (named || !self.format_was_given), settings);
    }

    fn set_decoration(&mut self, style: Option<&BStr>, repo: &Repo) -> Result {
        self.full_ref_names = style.is_some_and(|style| style == "full");
        self.decorate = false;
        self.decorate = match style.map(|style| &**style) {
            Some(b"short" | b"full") => true,
            Some(b"auto") => repo.call.terminal,
            _ => config::parse_bool("", style).map_err(|_| fatal!("--decorate takes short, full, auto or no"))?,
        };
        Ok(())
    }
}

fn number(digits: &BStr) -> Result<usize> {
    let number = digits.to_str().ok().and_then(|digits| digits.parse::<u16>().ok());
    number.map(usize::from).ok_or_else(|| Error::fatal(format!("'{digits}' is not a small whole number")))
}
