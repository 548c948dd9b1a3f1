//! The names of the refs that point at a commit: `(HEAD -> main, tag: v1)`.

use std::collections::HashMap;

use bstr::{BString, ByteSlice};
use gix_glob::wildmatch;

use super::Printer;
use crate::base::Result;
use crate::git::config::Config;
use crate::git::{ObjectId, Repo, color};

/// Each kind of name: how it starts, its `color.decorate.*` setting, and its usual colour.
const KINDS: [(&str, &str, &str); 7] = [
    ("refs/heads/", "branch", "bold green"),
    ("refs/remotes/", "remoteBranch", "bold red"),
    ("refs/tags/", "tag", "bold yellow"),
    ("refs/stash", "stash", "bold magenta"),
    ("HEAD", "HEAD", "bold cyan"),
    ("grafted", "grafted", "bold blue"),
    ("replaced", "grafted", "bold blue"),
];
const USUAL: [&str; 6] = ["HEAD", "refs/heads", "refs/remotes", "refs/tags", "refs/stash", "refs/replace"];

/// Which refs decorate. The default lets all through.
#[derive(Clone, Default)]
pub struct DecorationFilter {
    pub(super) only: Vec<BString>,
    pub(super) never: Vec<BString>,
    /// From `log.excludeDecoration`, which `only` overrides.
    configured: Vec<BString>,
    /// With no patterns, only branches, tags and the stash.
    usual: bool,
}

impl DecorationFilter {
    pub fn configured(config: &Config) -> Self {
        Self {
            configured: config.all("log.excludeDecoration").map(|entry| entry.text().into()).collect(),
            usual: config.string("log.initialDecorationSet").is_none_or(|set| set != "all"),
            ..Self::default()
        }
    }

    pub(super) fn clear(&mut self) {
        *self = Self { configured: std::mem::take(&mut self.configured), ..Self::default() };
    }

    fn admits(&self, name: &[u8]) -> bool {
        let any = |patterns: &[BString]| patterns.iter().any(|pattern| covers(pattern, name));
        match (self.never.is_empty() && self.configured.is_empty(), self.only.is_empty()) {
            (true, true) => !self.usual || USUAL.iter().any(|start| covers(start.as_bytes(), name)),
            (_, true) => !any(&self.never) && !any(&self.configured),
            (_, false) => !any(&self.never) && any(&self.only),
        }
    }
}

fn covers(pattern: &[u8], name: &[u8]) -> bool {
    let whole = pattern.starts_with(b"refs/") || pattern == b"HEAD";
    let Some(name) = name.strip_prefix(if whole { &b""[..] } else { b"refs/" }) else { return false };
    let pattern = pattern.strip_suffix(b"/").unwrap_or(pattern);
    matches!(name.strip_prefix(pattern), Some([] | [b'/', ..]))
        || wildmatch(pattern.as_bstr(), name.as_bstr(), wildmatch::Mode::empty())
}

pub struct Decorations {
    /// Full names, in the reverse of the order that they are shown in.
    names: HashMap<ObjectId, Vec<BString>>,
    branch: Option<BString>,
}

impl Decorations {
    pub fn load(repo: &Repo, filter: &DecorationFilter) -> Result<Self> {
        let head = repo.head()?;
        let mut names: HashMap<ObjectId, Vec<BString>> = HashMap::new();
        let refs = repo.resolved_refs(b"refs/")?.into_iter().chain(head.id.map(|id| ("HEAD".into(), id)));
        for (name, id) in refs.filter(|(name, _)| filter.admits(name)) {
            let (target, name) = match name.strip_prefix(b"refs/replace/") {
                Some(old) => {
                    let old = ObjectId::from_hex(old).ok().filter(|old| repo.objects.replacements.contains_key(old));
                    (old, "replaced".into())
                }
                None if name.starts_with(b"refs/heads/") || name.starts_with(b"refs/remotes/") => (Some(id), name),
                None => (repo.objects.peel(id, None)?, name),
            };
            if let Some(target) = target {
                names.entry(target).or_default().push(name);
            }
        }
        for id in repo.shallow()? {
            names.entry(*id).or_default().push("grafted".into());
        }
        Ok(Self { names, branch: head.branch })
    }

    pub fn has(&self, id: ObjectId) -> bool {
        self.names.contains_key(&id)
    }
}

/// What stands around and between the names.
#[derive(Clone, Debug, PartialEq)]
pub struct Punctuation {
    pub prefix: BString,
    pub suffix: BString,
    pub separator: BString,
    pub pointer: BString,
    pub tag: BString,
}

impl Default for Punctuation {
    fn default() -> Self {
        let [prefix, suffix, separator, pointer, tag] = [" (", ")", ", ", " -> ", "tag: "].map(BString::from);
        Self { prefix, suffix, separator, pointer, tag }
    }
}

impl Printer<'_> {
    /// What follows the id on the first line of a built-in format.
    pub fn decoration(&self, id: ObjectId) -> Result<BString> {
        if !self.options.decorate {
            return Ok(BString::default());
        }
        self.decorate(id, &Punctuation::default(), self.options.color)
    }

    pub(super) fn decorate(&self, id: ObjectId, marks: &Punctuation, colored: bool) -> Result<BString> {
        let (all, mut out) = (self.decorations()?, BString::default());
        let Some(names) = all.names.get(&id) else { return Ok(out) };
        let mark = |mark: &BString| self.paint(colored && !mark.is_empty(), mark);
        let current = all.branch.as_ref().filter(|branch| names.contains(branch) && names.contains(&"HEAD".into()));
        for (at, name) in names.iter().rev().filter(|name| Some(*name) != current).enumerate() {
            put!(out, mark(if at == 0 { &marks.prefix } else { &marks.separator }))?;
            if name.starts_with(b"refs/tags/") && !marks.tag.is_empty() {
                put!(out, self.paint_as(name, &marks.tag, colored)?)?;
            }
            put!(out, self.paint_as(name, self.shown_name(name), colored)?)?;
            if let Some(branch) = current.filter(|_| name == "HEAD") {
                put!(
                    out,
                    self.paint(colored, &marks.pointer),
                    self.paint_as(branch, self.shown_name(branch), colored)?
                )?;
            }
        }
        Ok(cat!(out, mark(&marks.suffix)))
    }

    fn shown_name<'n>(&self, name: &'n [u8]) -> &'n [u8] {
        let short = KINDS[..3].iter().find_map(|(start, ..)| name.strip_prefix(start.as_bytes()));
        short.filter(|_| !self.options.full_ref_names).unwrap_or(name)
    }

    /// `text` in the colour for the ref `name`.
    fn paint_as(&self, name: &[u8], text: &[u8], colored: bool) -> Result<BString> {
        if !colored {
            return Ok(text.into());
        }
        let start = match KINDS.iter().find(|(start, ..)| name.starts_with(start.as_bytes())) {
            Some((_, key, usual)) => color::slot(&self.repo.config, &format!("color.decorate.{key}"), usual)?,
            None => color::RESET.to_owned(),
        };
        Ok(cat!(start, text, color::RESET))
    }
}
