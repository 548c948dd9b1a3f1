//! `git rev-parse`. Its options act in the order given, and one that it doesn't know is printed back.

mod places;
mod printer;
pub mod ranges;

use std::io::Write;

use bstr::{BStr, BString, ByteSlice};

use self::places::{PathFormat, Places};
use self::printer::{Hidden, Naming, Printer, Revision};
use crate::base::bytes::of_path;
use crate::base::{Error, Result, status};
use crate::git::args::{Args, Grammar};
use crate::git::date::parse_or_now;
use crate::git::repo::Location;
use crate::git::revision::{self, Miss, RefSet, objects_beginning};
use crate::git::verbs::{Route, Verb};
use crate::git::{Invocation, Repo, pathspec, quote};

const OPTIONS: &str = "verify q,quiet short=? abbrev-ref=? symbolic symbolic-full-name not sq default= prefix= \
    revs-only no-revs flags no-flags all branches=? tags=? remotes=? glob= exclude= disambiguate= since= after= \
    until= before= git-dir absolute-git-dir git-common-dir git-path= resolve-git-dir= path-format= show-toplevel \
    show-superproject-working-tree show-prefix show-cdup is-inside-git-dir is-inside-work-tree is-bare-repository \
    is-shallow-repository show-object-format=? show-ref-format local-env-vars sq-quote";

const REFUSED: &[(&str, &str)] = &[
    ("parseopt", "it parses options for Git's own shell scripts; use getopts"),
    ("bisect", "use `git for-each-ref refs/bisect`"),
    ("exclude-hidden=", "no refs are served; use --exclude"),
    ("output-object-format=", "ids aren't translated between hash functions"),
    ("shared-index-path", "an index is always read and written whole"),
];

pub const VERB: Verb = Verb {
    name: "rev-parse",
    grammar: Grammar { verbatim: true, ..Grammar::new(&[OPTIONS]).refusing(REFUSED) },
    route: |args| match args.operands().as_slice() {
        [first, ..] if *first == "--sq-quote" => Route::Anywhere(quote_for_shell),
        [only] if *only == "--local-env-vars" => Route::Anywhere(|_, _, out| local_variables(out).map(|()| 0)),
        [first, _] if *first == "--resolve-git-dir" => Route::Anywhere(resolve_git_dir),
        _ => Route::Read(run),
    },
};

/// The variables that tie a process to one repository.
const LOCAL_VARIABLES: [&str; 15] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_CONFIG_COUNT",
    "GIT_OBJECT_DIRECTORY",
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_GRAFT_FILE",
    "GIT_INDEX_FILE",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_REPLACE_REF_BASE",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_COMMON_DIR",
];

/// Options that count as meant for `rev-list` when words are sorted into those for it and the rest.
const FOR_REV_LIST: &str = "--bisect --date-order --dense --header --max-age --max-count --max-parents --min-age \
    --min-parents --no-max-parents --no-merges --no-min-parents --objects --objects-edge --parents --pretty --sparse \
    --topo-order --unpacked";

fn quote_for_shell(_: &Invocation, args: &Args, out: &mut dyn Write) -> Result<u8> {
    args.operands().iter().skip(1).try_for_each(|word| put!(out, " ", quote::shell(word)))?;
    writeln!(out)?;
    Ok(0)
}

fn local_variables(out: &mut dyn Write) -> Result {
    Ok(writeln!(out, "{}", LOCAL_VARIABLES.join("\n"))?)
}

fn resolve_git_dir(call: &Invocation, args: &Args, out: &mut dyn Write) -> Result<u8> {
    print_git_dir(call, args.operands().pop().unwrap_or_default(), out).map(|()| 0)
}

fn print_git_dir(call: &Invocation, typed: &BStr, out: &mut dyn Write) -> Result {
    let path = call.path(typed);
    let found = Location::at_git_dir(&path)?.ok_or_else(|| fatal!("not a gitdir '{typed}'"))?;
    Ok(put!(out, if path.is_dir() { typed } else { of_path(found.git_dir.path()) }, "\n")?)
}

/// What the next word can be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Expecting {
    Anything,
    /// After `--end-of-options`.
    Operands,
    /// After a word that was no revision.
    ExistingPaths,
    /// After `--`.
    Paths,
}

struct Parser<'a> {
    repo: &'a Repo,
    words: std::vec::IntoIter<&'a BStr>,
    has_dashes: bool,
    expecting: Expecting,
    printer: Printer<'a>,
    places: Places<'a>,
    /// With `--verify`, the revisions so far. One is printed at the end, if there is exactly one.
    verified: Option<Vec<Revision>>,
    quiet: bool,
    excluded: Vec<BString>,
    /// From `--prefix`: the folder that paths are given from.
    folder: &'a BStr,
}

fn run(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let words = args.operands();
    let (hidden, naming) = (Hidden::default(), Naming::Id);
    let mut parser = Parser {
        repo,
        has_dashes: words.iter().any(|word| *word == "--"),
        words: words.into_iter(),
        expecting: Expecting::Anything,
        printer: Printer { repo, out, hidden, naming, digits: None, for_shell: false, inverted: false, default: None },
        places: Places { repo, format: PathFormat::Usual },
        verified: None,
        quiet: false,
        excluded: Vec::new(),
        folder: "".into(),
    };
    match parser.read_all()? {
        true => Ok(0),
        false if parser.quiet => Ok(status::FAILED),
        false => Err(fatal!("Needed a single revision")),
    }
}

impl<'a> Parser<'a> {
    /// False if `--verify` is not satisfied.
    fn read_all(&mut self) -> Result<bool> {
        while let Some(word) = self.words.next() {
            match (self.expecting, word.as_bytes()) {
                (Expecting::Paths | Expecting::ExistingPaths, _) => self.path(word, Miss::Unknown)?,
                (_, b"--") => self.separator(word, Expecting::Paths)?,
                (Expecting::Anything, b"--end-of-options") => self.separator(word, Expecting::Operands)?,
                (Expecting::Anything, [b'-', ..]) => self.option(word)?,
                _ if self.operand(word)? => {}
                _ => return Ok(false),
            }
        }
        match self.verified.as_deref() {
            None => self.printer.default_revision().map(|_| true),
            Some([]) => self.printer.default_revision(),
            Some([only]) => self.printer.revision(only).map(|()| true),
            Some(_) => Ok(false),
        }
    }

    fn separator(&mut self, word: &BStr, expecting: Expecting) -> Result {
        self.expecting = expecting;
        if !self.printer.hidden.options || !self.printer.hidden.revisions {
            self.printer.path(word)?;
        }
        Ok(())
    }

    fn operand(&mut self, word: &BStr) -> Result<bool> {
        if let Some(revisions) = ranges::several(self.repo, word)? {
            return self.revisions(revisions).map(|()| true);
        }
        let (name, excluded) = word.strip_prefix(b"^").map_or((word.as_bytes(), false), |name| (name, true));
        match (revision::locate(self.repo, name, None), &mut self.verified) {
            (Ok(named), Some(verified)) => verified.push(Revision::new(named.id, name, excluded)),
            (Ok(named), None) => self.printer.revision(&Revision::new(named.id, name, excluded))?,
            (Err(Miss::Failed(error)), _) => return Err(error),
            (Err(Miss::Untracked(error)), _) if !self.quiet => return Err(error),
            (Err(_), Some(_)) => return Ok(false),
            (Err(_), None) if self.has_dashes => return Err(fatal!("bad revision '{word}'")),
            (Err(miss), None) => {
                self.expecting = Expecting::ExistingPaths;
                self.path(word, miss)?;
            }
        }
        Ok(true)
    }

    /// `miss` is why the word was not taken for a revision.
    fn path(&mut self, word: &BStr, miss: Miss) -> Result {
        let path = if word.starts_with(b"/") { word.into() } else { cat!(self.folder, word) };
        if !self.printer.path(&path)? || self.expecting == Expecting::Paths {
            return Ok(());
        }
        if word.starts_with(b"-") {
            return Err(fatal!("option '{word}' must come before non-option arguments"));
        }
        match miss {
            _ if pathspec::could_be_path(self.repo, &path)? => Ok(()),
            Miss::Unknown => Err(super::neither_revision_nor_path(word)),
            miss => Err(miss.explain(word)),
        }
    }

    fn revisions(&mut self, revisions: Vec<Revision>) -> Result {
        revisions.iter().try_for_each(|revision| self.printer.revision(revision))
    }

    fn refs(&mut self, folder: &str, glob: Option<&[u8]>) -> Result {
        let excluded = std::mem::take(&mut self.excluded);
        let refs = RefSet { folder, glob, excluded: &excluded }.select(self.repo, Vec::new())?;
        self.revisions(refs.into_iter().map(|(name, id)| Revision::new(id, name, false)).collect())
    }

    fn value(&mut self, option: &BStr) -> Result<&'a BStr> {
        self.words.next().ok_or_else(|| fatal!("{option} requires an argument"))
    }

    fn verify(&mut self) {
        (self.printer.hidden.options, self.printer.hidden.operands) = (true, true);
        self.verified.get_or_insert_default();
    }

    fn option(&mut self, word: &'a BStr) -> Result {
        if let Some(lines) = self.places.answer(word)? {
            return Ok(lines.iter().try_for_each(|line| put!(self.printer.out, line, "\n"))?);
        }
        let (name, value) =
            word.split_once_str("=").map_or((word.as_bytes(), None), |(name, value)| (name, Some(value)));
        match (name, value) {
            (b"--verify", None) => self.verify(),
            (b"-q" | b"--quiet", None) => self.quiet = true,
            (b"--short", _) => {
                self.verify();
                let digits = value.map(|digits| Ok(digits.to_str_lossy().parse().unwrap_or(0)));
                self.printer.digits = Some(digits.unwrap_or_else(|| revision::abbreviation_length(self.repo))?);
            }
            (b"--abbrev-ref", None) if self.repo.config.bool_or("core.warnAmbiguousRefs", true)? => {
                self.printer.naming = Naming::Short;
            }
            (b"--abbrev-ref", Some(b"strict")) => self.printer.naming = Naming::Short,
            (b"--abbrev-ref", None | Some(b"loose")) => self.printer.naming = Naming::LooselyShort,
            (b"--symbolic" | b"--symbolic-full-name", None)
                if matches!(self.printer.naming, Naming::Short | Naming::LooselyShort) => {}
            (b"--symbolic", None) => self.printer.naming = Naming::AsTyped,
            (b"--symbolic-full-name", None) => self.printer.naming = Naming::Full,
            (b"--sq", None) => self.printer.for_shell = true,
            (b"--not", None) => self.printer.inverted ^= true,
            (b"--default", None) => self.printer.default = Some(self.value(word)?),
            (b"--prefix", None) => self.folder = self.value(word)?,
            (b"--revs-only", None) => self.printer.hidden.others = true,
            (b"--no-revs", None) => self.printer.hidden.revisions = true,
            (b"--flags", None) => self.printer.hidden.operands = true,
            (b"--no-flags", None) => self.printer.hidden.options = true,
            (b"--exclude", Some(pattern)) => self.excluded.push(pattern.into()),
            (b"--path-format", Some(b"absolute")) => self.places.format = PathFormat::Absolute,
            (b"--path-format", Some(b"relative")) => self.places.format = PathFormat::Relative,
            (b"--path-format" | b"--abbrev-ref" | b"--show-object-format", _) => {
                return Err(fatal!("unknown argument in {word}"));
            }
            _ => self.printing_option(word, name, value)?,
        }
        Ok(())
    }

    fn printing_option(&mut self, word: &BStr, name: &[u8], value: Option<&[u8]>) -> Result {
        let repo = self.repo;
        let time = |date: &[u8]| parse_or_now(date, &repo.call);
        match (name, value) {
            (b"--all", None) | (b"--glob", Some(_)) => self.refs("", value),
            (b"--branches", _) => self.refs("refs/heads/", value),
            (b"--tags", _) => self.refs("refs/tags/", value),
            (b"--remotes", _) => self.refs("refs/remotes/", value),
            (b"--disambiguate", Some(digits)) => {
                let found = objects_beginning(repo, digits)?.into_iter();
                self.revisions(found.map(|id| Revision { id, name: None, excluded: false }).collect())
            }
            (b"--git-path", None) => {
                let name = self.value(word)?;
                Ok(put!(self.printer.out, self.places.git_path(name), "\n")?)
            }
            (b"--resolve-git-dir", None) => print_git_dir(&repo.call, self.value(word)?, self.printer.out),
            (b"--local-env-vars", None) => local_variables(self.printer.out),
            (b"--since" | b"--after", Some(date)) => {
                self.printer.option(format!("--max-age={}", time(date)).as_bytes(), true)
            }
            (b"--until" | b"--before", Some(date)) => {
                self.printer.option(format!("--min-age={}", time(date)).as_bytes(), true)
            }
            (b"-n", None) => [word, self.value(word)?].iter().try_for_each(|word| self.printer.option(word, true)),
            _ => {
                let refused = REFUSED.iter().find(|(option, _)| name == cat!("--", option.trim_end_matches('=')));
                if let Some((_, reason)) = refused {
                    return Err(Error::usage(format!("ztac-git does not support '{}': {reason}", name.as_bstr())));
                }
                let counts = matches!(name, [_, b'n' | b'0'..=b'9', ..]);
                self.printer.option(word, counts || FOR_REV_LIST.split(' ').any(|known| known.as_bytes() == name))
            }
        }
    }
}
