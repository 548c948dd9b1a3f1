//! Pathspecs: which paths a command is about.

use std::collections::{BTreeSet, HashSet};
use std::ops::Bound;
use std::sync::Arc;

use bstr::{BStr, BString, ByteSlice};
use gix_glob::wildmatch;
use gix_pathspec::{Defaults, MagicSignature, SearchMode};

use super::index::{Entry, Index};
use super::paths::{normalize, normalize_from};
use super::repo::attributes::Attributes;
use super::repo::work_mode;
use super::{Repo, attributes};
use crate::base::{Context, Error, Result};

#[derive(Clone)]
pub struct Item {
    /// As it was typed.
    pub original: BString,
    /// From the worktree's top. It keeps a trailing slash, and is empty for the top itself.
    pub pattern: BString,
    /// How much of the pattern comes before its first wildcard.
    pub literal: usize,
    /// How much of the pattern is the current folder's path, whose case always counts.
    exact: usize,
    pub exclude: bool,
    mode: wildmatch::Mode,
    attributes: Vec<gix_attributes::Assignment>,
}

/// With no items, it matches everything.
#[derive(Clone, Default)]
pub struct Pathspec {
    pub items: Vec<Item>,
    attributes: Option<Arc<Attributes>>,
    /// A long list of plain paths, in which a path is looked up rather than tried against each.
    listed: Option<BTreeSet<Vec<u8>>>,
}

/// With up to this many items, trying each is as quick as a lookup.
const SHORT_LIST: usize = 8;

/// Every plain pattern that matches `path`: itself, and each folder above it with and without its slash.
fn plain_patterns(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    let ends = path.find_iter("/").flat_map(|slash| [slash, slash + 1]);
    ends.chain([0, path.len()]).map(|end| &path[..end])
}

/// The error for an empty pathspec.
pub fn empty_word() -> Error {
    fatal!("empty string is not a valid pathspec. please use . instead if you meant to match all paths")
}

/// Whether a word that is no revision can pass for a path without `--`: it is a pattern, or a file exists.
pub fn could_be_path(repo: &Repo, word: &[u8]) -> Result<bool> {
    let mut bytes = word.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'*' | b'?' | b'[' => return Ok(true),
            _ => {}
        }
    }
    let path = match word {
        [b':', b'(', ..] | [b':', b'/' | b'!' | b'^'] => return Ok(true),
        [b':', b'/', rest @ ..] => normalize_from(repo, b"", rest),
        [b':', b'!' | b'^', rest @ ..] | rest => normalize(repo, rest),
    };
    let Some(path) = path.ok().filter(|_| !word.is_empty()) else { return Ok(false) };
    Ok(work_mode(repo, path.strip_suffix(b"/").unwrap_or(&path))?.is_some())
}

impl Item {
    fn parse(repo: &Repo, word: &[u8], defaults: Defaults) -> Result<Self> {
        if word.is_empty() {
            return Err(empty_word());
        }
        let parsed =
            gix_pathspec::parse(word, defaults).context(|| format!("invalid pathspec '{}'", word.as_bstr()))?;
        let has = |magic| parsed.signature.contains(magic);
        let prefix: &[u8] = if has(MagicSignature::TOP) { b"" } else { &repo.prefix };
        let slash = if has(MagicSignature::MUST_BE_DIR) { "/" } else { "" };
        let pattern = normalize_from(repo, prefix, &cat!(parsed.path(), slash)).context(|| word.as_bstr())?;
        // Git takes what follows `top` as it stands, so that `:/.` selects nothing, where it seems to select all.
        if has(MagicSignature::TOP) && parsed.path().split_str("/").any(|name| matches!(name, b"." | b"..")) {
            return Err(fatal!("pathspec '{}' did not match any files", word.as_bstr())
                .hint("after ':/' or ':(top)', a path can't have '.' or '..' in it; ':/' alone is everything"));
        }
        // The current folder's name is never a pattern, whatever characters it holds.
        let fixed = pattern.iter().zip(prefix).take_while(|(one, other)| one == other).count();
        let wildcard = pattern[fixed..].find_byteset(b"*?[\\").filter(|_| parsed.search_mode != SearchMode::Literal);
        let mut mode = wildmatch::Mode::empty();
        mode.set(wildmatch::Mode::IGNORE_CASE, has(MagicSignature::ICASE));
        mode.set(wildmatch::Mode::NO_MATCH_SLASH_LITERAL, parsed.search_mode == SearchMode::PathAwareGlob);
        let (literal, exclude) = (wildcard.map_or(pattern.len(), |at| fixed + at), has(MagicSignature::EXCLUDE));
        let exact = pattern[..fixed].rfind_byte(b'/').map_or(0, |slash| slash + 1);
        Ok(Self { original: word.into(), pattern, literal, exact, exclude, mode, attributes: parsed.attributes })
    }

    pub fn has_wildcard(&self) -> bool {
        self.literal < self.pattern.len()
    }

    fn begins(&self, text: &[u8], start: &[u8]) -> bool {
        let fold = self.mode.contains(wildmatch::Mode::IGNORE_CASE);
        let Some(front) = text.get(..start.len()) else { return false };
        let exact = self.exact.min(start.len());
        front == start || (fold && front[..exact] == start[..exact] && front.eq_ignore_ascii_case(start))
    }

    /// A folder is given with a trailing slash.
    pub fn matches(&self, path: &[u8]) -> bool {
        let pattern = self.pattern.as_slice();
        let whole_names =
            pattern.is_empty() || pattern.ends_with(b"/") || matches!(path.get(pattern.len()), None | Some(b'/'));
        if whole_names && self.begins(path, pattern) {
            return true;
        }
        let skip = pattern[..self.literal].rfind_byte(b'/').map_or(0, |slash| slash + 1);
        self.has_wildcard()
            && self.begins(path, &pattern[..self.literal])
            && wildmatch(pattern[skip..].as_bstr(), path[skip..].trim_end_with(|c| c == '/').as_bstr(), self.mode)
    }
}

impl Pathspec {
    /// Items that only exclude do so from the whole worktree.
    pub fn parse<T: AsRef<[u8]>>(repo: &Repo, words: &[T]) -> Result<Self> {
        Self::parse_within(repo, words, b":/")
    }

    /// For a verb that keeps to the current folder, as `clean` does. Items that only exclude do so from that.
    pub fn parse_here<T: AsRef<[u8]>>(repo: &Repo, words: &[T]) -> Result<Self> {
        Self::parse_within(repo, words, b".")
    }

    fn parse_within<T: AsRef<[u8]>>(repo: &Repo, words: &[T], whole: &[u8]) -> Result<Self> {
        let on = |name| Ok::<_, Error>(repo.call.var_flag(name)? == Some(true));
        let mut defaults = Defaults { literal: on("GIT_LITERAL_PATHSPECS")?, ..Defaults::default() };
        defaults.signature.set(MagicSignature::ICASE, on("GIT_ICASE_PATHSPECS")?);
        defaults.search_mode = match (on("GIT_GLOB_PATHSPECS")?, defaults.literal || on("GIT_NOGLOB_PATHSPECS")?) {
            (true, true) => return Err(fatal!("the global settings for glob and literal pathspecs are incompatible")),
            (true, false) => SearchMode::PathAwareGlob,
            (false, true) => SearchMode::Literal,
            (false, false) => SearchMode::ShellGlob,
        };
        let mut items =
            words.iter().map(|word| Item::parse(repo, word.as_ref(), defaults)).collect::<Result<Vec<_>>>()?;
        if !items.is_empty() && items.iter().all(|item| item.exclude) {
            items.push(Item { original: ".".into(), ..Item::parse(repo, whole, Defaults::default())? });
        }
        let attributes =
            items.iter().any(|item| !item.attributes.is_empty()).then(|| attributes::of(repo)).transpose()?;
        Ok(Self::new(items, attributes))
    }

    /// Exactly these paths from the worktree's top, and what is below them.
    pub fn literal(paths: impl IntoIterator<Item = BString>) -> Self {
        let item = |path: BString| Item {
            literal: path.len(),
            original: path.clone(),
            pattern: path,
            exact: 0,
            exclude: false,
            mode: wildmatch::Mode::empty(),
            attributes: Vec::new(),
        };
        Self::new(paths.into_iter().map(item).collect(), None)
    }

    fn new(items: Vec<Item>, attributes: Option<Arc<Attributes>>) -> Self {
        let plain =
            |item: &Item| !item.exclude && !item.has_wildcard() && !item.mode.contains(wildmatch::Mode::IGNORE_CASE);
        let is_list = items.len() > SHORT_LIST && attributes.is_none() && items.iter().all(plain);
        let listed = is_list.then(|| items.iter().map(|item| item.pattern.to_vec()).collect());
        Self { items, attributes, listed }
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    fn hits(&self, item: &Item, path: &[u8]) -> bool {
        let attributes = self.attributes.as_ref().filter(|_| !item.attributes.is_empty());
        item.matches(path)
            && attributes.is_none_or(|known| {
                item.attributes
                    .iter()
                    .all(|wanted| known.get(path, wanted.name.as_str()).is_ok_and(|state| state == wanted.state))
            })
    }

    /// A folder or submodule is given with a trailing slash.
    pub fn matches(&self, path: &[u8]) -> bool {
        if let Some(listed) = &self.listed {
            return plain_patterns(path).any(|pattern| listed.contains(pattern));
        }
        let any = |exclude| self.items.iter().any(|item| item.exclude == exclude && self.hits(item, path));
        self.is_empty() || (any(false) && !any(true))
    }

    /// As [`Self::matches`], for an entry of the index or a tree.
    pub fn matches_entry(&self, path: &[u8], mode: super::Mode) -> bool {
        self.is_empty() || if mode.is_blob() { self.matches(path) } else { self.matches(&cat!(path, "/")) }
    }

    /// Whether anything below `folder`, which ends in a slash, could match.
    pub fn may_hold(&self, folder: &[u8]) -> bool {
        if let Some(listed) = &self.listed {
            let next = listed.range::<[u8], _>((Bound::Included(folder), Bound::Unbounded)).next();
            return next.is_some_and(|pattern| pattern.starts_with(folder)) || self.matches(folder);
        }
        let reaches = |item: &Item| {
            let fixed = &item.pattern[..item.literal];
            item.begins(fixed, folder)
                || if item.has_wildcard() { item.begins(folder, fixed) } else { item.matches(folder) }
        };
        self.is_empty() || self.items.iter().any(|item| !item.exclude && reaches(item))
    }

    /// The items that match none of `paths`.
    pub fn unmatched<'a>(&self, paths: impl IntoIterator<Item = &'a [u8]>) -> Vec<&Item> {
        if let Some(listed) = &self.listed {
            let hit: HashSet<&[u8]> =
                paths.into_iter().flat_map(plain_patterns).filter(|pattern| listed.contains(*pattern)).collect();
            return self.items.iter().filter(|item| !hit.contains(item.pattern.as_slice())).collect();
        }
        let mut left: Vec<&Item> = self.items.iter().filter(|item| !item.exclude).collect();
        let mut paths = paths.into_iter();
        while let Some(path) = paths.next().filter(|_| !left.is_empty()) {
            left.retain(|item| !self.hits(item, path));
        }
        left
    }

    /// Every match begins with one of these.
    pub fn starts(&self) -> Vec<&BStr> {
        let folds = |item: &Item| item.mode.contains(wildmatch::Mode::IGNORE_CASE);
        let starts = self.items.iter().filter(|item| !item.exclude);
        let starts = starts.map(|item| item.pattern[..if folds(item) { item.exact } else { item.literal }].as_bstr());
        starts.chain(self.is_empty().then_some(b"".as_bstr())).collect()
    }
}

impl Index {
    /// A run of entries outside which none matches `spec`.
    pub fn candidates(&self, spec: &Pathspec) -> &[Entry] {
        match spec.starts()[..] {
            [start] => self.starting_with(start.strip_suffix(b"/").unwrap_or(start)),
            _ => self.entries(),
        }
    }
}
