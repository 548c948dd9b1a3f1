//! The uses of `git config` that print settings.

use std::io::Write;
use std::path::Path;

use bstr::{BStr, BString, ByteSlice};

use super::place::{Place, named_file};
use super::request::Lookup;
use super::value::{self, Pattern, Type};
use crate::base::bytes::{as_path, of_path};
use crate::base::{Result, status};
use crate::git::args::Args;
use crate::git::config::{Config, Entry, Scope, Source, canonical_key, parse_bool};
use crate::git::objects::Kind;
use crate::git::{Invocation, Repo, color, quote, revision};

struct Printer<'a> {
    call: &'a Invocation,
    args: &'a Args,
    repo: Option<&'a Repo>,
    place: Place<'a>,
    config: Config,
}

fn value_of(entry: &Entry) -> Option<&BStr> {
    entry.value.as_ref().map(|value| value.as_bstr())
}

/// Lowers the parts of a pattern that stand for a section and a name.
fn fold_pattern(pattern: &[u8]) -> Vec<u8> {
    let (first, last) = (pattern.find_byte(b'.').unwrap_or(0), pattern.rfind_byte(b'.').unwrap_or(0));
    [pattern[..first].to_ascii_lowercase(), pattern[first..last].to_vec(), pattern[last..].to_ascii_lowercase()]
        .concat()
}

impl Printer<'_> {
    /// A file as Git spells it, having moved to the worktree's top.
    fn file_name(&self, file: &Path) -> BString {
        let (file, cwd) = (of_path(file), self.call.cwd.path());
        let below = |folder: &Path| file.strip_prefix(of_path(&folder.join("")).as_bytes());
        let relative = match (named_file(self.call, self.args), self.repo) {
            (Some(named), _) if named.starts_with(b"/") => None,
            (Some(_), repo) => below(cwd).map(|rest| cat!(repo.map_or(&[][..], |repo| &repo.prefix), rest)),
            (None, Some(Repo { location, .. })) if location.linked_name().is_none() => {
                let git_dir = location.git_dir.path();
                let shown = match self.call.var("GIT_DIR").map(|given| as_path(given)) {
                    Some(given) if given != Path::new(".") => Some(given),
                    _ if git_dir == cwd => Some(Path::new("")),
                    _ => (git_dir == location.top().join(".git")).then_some(Path::new(".git")),
                };
                shown.zip(below(git_dir)).map(|(shown, rest)| of_path(&shown.join(as_path(rest))).into())
            }
            (None, _) => None,
        };
        relative.unwrap_or_else(|| file.into())
    }

    /// What `--show-scope` and `--show-origin` put before a setting.
    fn provenance(&self, entry: &Entry) -> Result<BString> {
        let (null, mut text) = (self.args.flag("null"), BString::default());
        let gap = if null { "\0" } else { "\t" };
        if self.args.flag("show-scope") {
            let scope = match entry.scope {
                Scope::System => "system",
                Scope::Global => "global",
                Scope::Local => "local",
                Scope::Worktree => "worktree",
                Scope::Command => "command",
            };
            text = cat!(scope, gap);
        }
        if self.args.flag("show-origin") {
            let (kind, name) = match (&entry.file, &self.place) {
                (Some(file), _) => ("file:", self.file_name(file)),
                (None, Place::Blob(name)) => ("blob:", (*name).into()),
                (None, Place::Stdin) => ("standard input:", BString::default()),
                (None, _) => ("command line:", BString::default()),
            };
            let high = self.repo.map_or(Ok(true), |repo| repo.config.bool_or("core.quotePath", true))?;
            text = cat!(text, kind, if null { name } else { quote::path(&name, high) }, gap);
        }
        Ok(text)
    }

    /// `separator` stands between the key, if that is shown, and the value.
    fn line(&self, entry: &Entry, separator: Option<&str>, kind: Option<Type>) -> Result<BString> {
        let null = self.args.flag("null");
        let value = match kind {
            _ if self.args.flag("name-only") => None,
            Some(kind) => Some(kind.show(self.call, &self.config, entry.key.as_bstr(), value_of(entry))?),
            None => entry.value.clone(),
        };
        let text = match (separator, value) {
            (Some(separator), Some(value)) => cat!(entry.key, if null { "\n" } else { separator }, value),
            (Some(_), None) => entry.key.clone(),
            (None, value) => value.unwrap_or_default(),
        };
        Ok(cat!(self.provenance(entry)?, text, if null { "\0" } else { "\n" }))
    }

    fn typed_line(&self, entry: &Entry, named: bool) -> Result<BString> {
        self.line(entry, (named || self.args.flag("show-names")).then_some(" "), Type::from_args(self.args)?)
    }

    fn get(&self, key: &BStr, regexp: bool, named: bool, pattern: Option<&BStr>) -> Result<Vec<BString>> {
        let keys = regexp.then(|| value::compile(self.call, &fold_pattern(key))).transpose()?;
        let exact =
            if regexp { key.into() } else { canonical_key(key).map_err(|why| why.with_status(status::FAILED))? };
        let pattern = Pattern::new(self.call, self.args, pattern)?;
        let chosen = self.config.entries.iter().filter(|entry| {
            keys.as_ref().map_or(entry.key == exact, |keys| keys.is_match(&entry.key))
                && pattern.chooses(Some(entry.text()))
        });
        let lines: Vec<BString> = chosen.map(|entry| self.typed_line(entry, named)).collect::<Result<_>>()?;
        match self.args.value("default").filter(|_| lines.is_empty()) {
            Some(default) => {
                let entry = Entry { key: key.into(), value: Some(default.into()), scope: Scope::Command, file: None };
                Ok(vec![self.typed_line(&entry, named)?])
            }
            None => Ok(lines),
        }
    }

    fn for_url(&self, key: &BStr, url: &BStr) -> Result<Vec<BString>> {
        let key = key.to_ascii_lowercase();
        let (section, wanted) = key.split_once_str(".").map_or((&key[..], None), |(start, end)| (start, Some(end)));
        let found = self.config.for_url(section, url)?.into_iter();
        let line = |(name, entry): (&BStr, &Entry)| {
            self.typed_line(&Entry { key: cat!(section, ".", name), ..entry.clone() }, wanted.is_none())
        };
        found.filter(|(name, _)| wanted.is_none_or(|wanted| *name == wanted)).map(line).collect()
    }

    fn color_wanted(&self, key: &BStr, terminal: Option<&BStr>) -> Result<bool> {
        let terminal = terminal.map_or(Ok(self.call.terminal), |given| parse_bool("command line", Some(given)))?;
        color::configured(&Invocation { terminal, ..self.call.clone() }, &self.config, &key.to_str_lossy())
    }

    /// The lines to print, or `None` for a plain no.
    fn answer(&self, lookup: Lookup) -> Result<Option<Vec<BString>>> {
        let any = |lines: Vec<BString>| (!lines.is_empty()).then_some(lines);
        Ok(match lookup {
            Lookup::List => {
                Some(self.config.entries.iter().map(|entry| self.line(entry, Some("="), None)).collect::<Result<_>>()?)
            }
            Lookup::Get { key, regexp, all, names, pattern } => {
                let mut lines = self.get(key, regexp, names, pattern)?;
                any(if all { lines } else { Vec::from_iter(lines.pop()) })
            }
            Lookup::ForUrl { key, url } => any(self.for_url(key, url)?),
            Lookup::Color { key, default } => {
                let configured = self.config.entries.iter().rfind(|entry| entry.key == key).map(Entry::text);
                Some(vec![color::parse(configured.or(default).unwrap_or_default())?.into()])
            }
            Lookup::ColorWanted { key, terminal: None } => self.color_wanted(key, None)?.then(Vec::new),
            Lookup::ColorWanted { key, terminal } => {
                Some(vec![format!("{}\n", self.color_wanted(key, terminal)?).into()])
            }
        })
    }
}

/// Only a listing minds that its source is missing.
fn source(call: &Invocation, place: &Place, repo: Option<&Repo>, listing: bool) -> Result<Source> {
    Ok(match (place, repo) {
        (Place::File(_, file), _) if listing && !file.exists() => {
            return Err(fatal!("unable to read config file '{}': No such file or directory", file.display()));
        }
        // The caller named this one, so it may be a pipe, as with `--file <(…)`.
        (Place::File(Scope::Command, file), _)
            if file.metadata().is_ok_and(|meta| !meta.is_file() && !meta.is_dir()) =>
        {
            Source::Text(of_path(file).into(), call.input(of_path(file))?)
        }
        (Place::File(scope, file), _) => Source::File(*scope, file.clone()),
        (Place::Blob(name), Some(repo)) => {
            let status = if listing { status::FATAL } else { status::FAILED };
            let id = revision::require(repo, name, Kind::Blob).map_err(|error| error.with_status(status))?;
            Source::Text((*name).into(), repo.objects.blob(id)?)
        }
        (Place::Stdin, _) => Source::Text("standard input".into(), call.input(b"-")?),
        _ => Source::Everywhere,
    })
}

pub fn run(call: &Invocation, args: &Args, lookup: Lookup, out: &mut dyn Write) -> Result<u8> {
    Type::from_args(args)?;
    let repo = Repo::discover(call)?;
    let repo = repo.as_ref();
    let place = Place::of(call, args, repo)?;
    let source = source(call, &place, repo, matches!(lookup, Lookup::List))?;
    let includes = args.toggle("includes").unwrap_or(matches!(place, Place::Default | Place::Blob(_) | Place::Stdin));
    let config = match repo {
        Some(repo) if includes && matches!(place, Place::Default) => repo.config.clone(),
        _ => Config::load_from(call, repo.map(|repo| &repo.location), &source, includes)?,
    };
    let Some(lines) = (Printer { call, args, repo, place, config }).answer(lookup)? else { return Ok(status::FAILED) };
    out.write_all(&bstr::concat(lines))?;
    Ok(0)
}
