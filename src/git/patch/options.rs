//! How a patch is read and applied.

use bstr::{BString, ByteSlice};
use gix_glob::wildmatch;

use crate::base::{Error, Result};
use crate::git::Repo;
use crate::git::args::Args;

/// The options that `apply` and `am` share.
pub const OPTIONS: &str = "p= C= directory= include= exclude= reject whitespace= ignore-whitespace,ignore-space-change";

/// What a patch is applied to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Target {
    #[default]
    Worktree,
    Index,
    /// The two have to agree beforehand.
    Both,
}

/// What becomes of white space errors in added lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Whitespace {
    Allow,
    #[default]
    Warn,
    Fix,
    Refuse,
}

#[derive(Clone, Default)]
pub struct Options {
    pub target: Target,
    pub whitespace: Whitespace,
    pub reverse: bool,
    /// Don't trust the counts in hunks' headers.
    pub recount: bool,
    pub allow_empty: bool,
    /// Hunks may have no context, so a lack of it doesn't tie them to a file's start or end.
    pub zero_context: bool,
    /// The last line of each hunk is a file's last, and lacks a line feed though the patch doesn't say so.
    pub inaccurate_eof: bool,
    pub allow_overlap: bool,
    pub skip_additions: bool,
    pub intent_to_add: bool,
    /// Merge with the blob that the patch was made from, if the repository has it.
    pub three_way: Option<crate::git::merge::Options>,
    /// Apply the hunks that fit, and leave the others in `.rej` files.
    pub reject: bool,
    /// The folder that the caller is in. Files outside it are passed over.
    pub prefix: BString,
    pub(super) strip: Option<usize>,
    /// Context may be cut down to this many lines to make a hunk fit.
    pub(super) least_context: Option<usize>,
    pub(super) ignore_spacing: bool,
    /// Empty, or ending in a slash.
    pub(super) folder: BString,
    /// Patterns, each with whether it includes.
    pub(super) filters: Vec<(BString, bool)>,
}

impl Options {
    /// From the `apply.*` settings and those of `args` that are in [`OPTIONS`].
    pub fn read(repo: &Repo, args: &Args) -> Result<Self> {
        let whitespace = args.value("whitespace").or(repo.config.string("apply.whitespace"));
        let whitespace = match whitespace.map_or(&b"warn"[..], |name| name.as_bytes()) {
            b"nowarn" => Whitespace::Allow,
            b"warn" => Whitespace::Warn,
            b"fix" | b"strip" => Whitespace::Fix,
            b"error" | b"error-all" => Whitespace::Refuse,
            other => return Err(Error::usage(format!("unrecognized whitespace option '{}'", other.as_bstr()))),
        };
        let ignore_spacing =
            match repo.config.string("apply.ignoreWhitespace").map_or(&b"no"[..], |name| name.as_bytes()) {
                b"no" | b"false" | b"never" | b"none" => false,
                b"change" => true,
                other => return Err(fatal!("unrecognized apply.ignoreWhitespace '{}'", other.as_bstr())),
            };
        let folder = args.value("directory").filter(|folder| !folder.is_empty());
        let filters = args.options().filter(|(name, ..)| matches!(*name, "include" | "exclude"));
        Ok(Self {
            whitespace,
            reject: args.flag("reject"),
            strip: args.number("p")?,
            least_context: args.number("C")?,
            ignore_spacing: args.toggle("ignore-space-change").unwrap_or(ignore_spacing),
            folder: folder.map(|folder| cat!(folder.strip_suffix(b"/").unwrap_or(folder), "/")).unwrap_or_default(),
            filters: filters.filter_map(|(name, _, pattern)| Some((pattern?.into(), name == "include"))).collect(),
            ..Self::default()
        })
    }

    pub(super) fn wants(&self, path: &[u8]) -> bool {
        let matches = |pattern: &BString| wildmatch(pattern.as_bstr(), path.as_bstr(), wildmatch::Mode::empty());
        let decided = self.filters.iter().find(|(pattern, _)| matches(pattern)).map(|(_, includes)| *includes);
        path.starts_with(&self.prefix) && decided.unwrap_or_else(|| self.filters.iter().all(|(_, includes)| !includes))
    }
}
