//! What the `diff` attribute and its driver's settings say about a path. No driver's program is run.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use bstr::{BStr, BString, ByteSlice};
use gix_attributes::State;

use super::languages::Language;
use super::lines::{Algorithm, trim_end};
use super::{Change, Side, is_binary};
use crate::base::Result;
use crate::git::regex::{Dialect, Regex, Syntax};
use crate::git::{Repo, attributes};

type Heading = fn(&[u8]) -> Option<&[u8]>;

#[derive(Default)]
pub struct Driver {
    /// It takes the place of every other way to find headings.
    own_heading: Option<Heading>,
    /// Each pattern, and whether a line that matches is a heading or is ruled out.
    headings: Vec<(Regex, bool)>,
    /// `None` leaves it to the content.
    pub binary: Option<bool>,
    pub(super) algorithm: Option<Algorithm>,
    pub(super) word_pattern: Option<BString>,
    /// It applies where no setting gives a pattern.
    pub(super) language: Option<&'static Language>,
    pub has_textconv: bool,
    pub(super) has_command: bool,
}

/// With no pattern to go by, such a line is a heading.
pub(super) fn starts_name(line: &[u8]) -> bool {
    line.first().is_some_and(|byte| byte.is_ascii_alphabetic() || b"_$".contains(byte))
}

/// Whether any setting names this program, even one that lookups hide.
pub(super) fn names_program(repo: &Repo, key: &[u8]) -> bool {
    repo.config.entries.iter().rfind(|entry| entry.key == key).is_some_and(|entry| !entry.text().is_empty())
}

impl Driver {
    fn named(repo: &Repo, name: &BStr) -> Result<Self> {
        let key = |setting: &str| cat!("diff.", name, ".", setting);
        let setting = |name| repo.config.string(key(name));
        let configured = setting("xfuncname").map(|patterns| (patterns, Syntax::Extended));
        let mut headings = Vec::new();
        if let Some((patterns, syntax)) = configured.or(setting("funcname").map(|patterns| (patterns, Syntax::Basic))) {
            for pattern in patterns.split_str("\n") {
                let negated = pattern.strip_prefix(b"!");
                headings.push((
                    Dialect::new(&repo.call, syntax, false).compile(negated.unwrap_or(pattern))?,
                    negated.is_none(),
                ));
            }
        }
        Ok(Self {
            own_heading: None,
            headings,
            binary: if setting("binary").is_some_and(|value| value == "auto") {
                None
            } else {
                repo.config.bool(key("binary"))?
            },
            algorithm: setting("algorithm").and_then(|name| Algorithm::named(name)),
            word_pattern: setting("wordRegex").map(Into::into),
            language: Language::named(name),
            has_textconv: names_program(repo, &key("textconv")),
            has_command: names_program(repo, &key("command")),
        })
    }

    pub(super) fn with_headings(heading: Heading) -> Self {
        Self { own_heading: Some(heading), ..Self::default() }
    }

    fn knows_headings(&self) -> bool {
        !self.headings.is_empty() || self.language.is_some()
    }

    /// The part of `line` that names a function or section, if it begins one.
    pub fn heading<'a>(&self, line: &'a [u8]) -> Option<&'a [u8]> {
        if let Some(heading) = self.own_heading {
            return heading(line);
        } else if !self.knows_headings() {
            return starts_name(line).then(|| trim_end(line));
        }
        let line = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line);
        if self.headings.is_empty() {
            return self.language?.heading(line).map(trim_end);
        }
        let (pattern, wanted) = self.headings.iter().find(|(pattern, _)| pattern.is_match(line))?;
        let groups = pattern.captures(line).filter(|_| *wanted)?;
        Some(trim_end(groups.get(1).or(groups.get(0))?.as_bytes()))
    }
}

/// Looks drivers up by path, and builds each only once.
pub struct Drivers<'a> {
    pub(super) repo: &'a Repo,
    built: RefCell<HashMap<BString, Rc<Driver>>>,
}

impl<'a> Drivers<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Self { repo, built: RefCell::default() }
    }

    pub fn for_path(&self, path: &[u8]) -> Result<Rc<Driver>> {
        match attributes::of(self.repo)?.get(path, "diff")? {
            State::Value(name) => self.named(name.as_ref().as_bstr()),
            State::Unspecified => self.named("default".into()),
            state => Ok(Rc::new(Driver { binary: Some(state == State::Unset), ..Driver::default() })),
        }
    }

    fn named(&self, name: &BStr) -> Result<Rc<Driver>> {
        if let Some(driver) = self.built.borrow().get(name) {
            return Ok(driver.clone());
        }
        let driver = Rc::new(Driver::named(self.repo, name)?);
        self.built.borrow_mut().insert(name.into(), driver.clone());
        Ok(driver)
    }

    pub(super) fn for_side(&self, side: &Side) -> Result<Rc<Driver>> {
        if side.mode.is_regular() {
            self.for_path(&side.attribute_path(self.repo))
        } else {
            self.named("default".into())
        }
    }

    /// The old side's driver, unless only the new side's knows a language.
    pub(super) fn for_change(&self, change: &Change) -> Result<Rc<Driver>> {
        let mut chosen: Option<Rc<Driver>> = None;
        for side in change.sides().into_iter().flatten() {
            let driver = self.for_side(side)?;
            if driver.knows_headings() || change.old_path() == change.path() {
                return Ok(driver);
            }
            chosen.get_or_insert(driver);
        }
        Ok(chosen.unwrap_or_default())
    }

    pub(super) fn is_binary(&self, side: &Side, content: &[u8]) -> Result<bool> {
        let threshold = self.repo.config.integer("core.bigFileThreshold")?.unwrap_or(512 << 20);
        Ok(self.for_side(side)?.binary.unwrap_or_else(|| content.len() as i64 > threshold || is_binary(content)))
    }

    pub(super) fn finds_binary(&self, change: &Change, contents: &[Vec<u8>; 2]) -> Result<bool> {
        for (side, content) in change.sides().into_iter().zip(contents) {
            if side.map_or(Ok(false), |side| self.is_binary(side, content))? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
