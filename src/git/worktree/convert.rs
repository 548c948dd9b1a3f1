//! Line ends, `ident`, encodings and Git LFS between the worktree and the repository. A filter runs only if the
//! operator's policy enables it.

use std::io::{Cursor, Read};

use bstr::{BStr, ByteSlice};
use gix_attributes::State;
use gix_filter::{self as filter, eol, pipeline};

use super::Attributes;
use super::filter::run_filter;
use crate::base::bytes::as_path;
use crate::base::{Context, Result};
use crate::git::index::Index;
use crate::git::objects::Kind;
use crate::git::{ObjectId, Repo};

const CONVERTING: [&str; 5] = ["text", "crlf", "eol", "ident", "working-tree-encoding"];

/// What may happen to a path's content.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Conversion {
    None,
    /// Line ends change if the content turns out to be text.
    IfText,
    Always,
    /// It is stored as an LFS pointer, which no other conversion applies to.
    Lfs,
    /// An operator's filter runs, besides whatever else applies.
    Filtered,
}

/// Puts `id` in each `$Id$`, and in place of an id that was stored there. gitoxide does only the first.
fn expand_ident(mut text: &[u8], id: ObjectId) -> Vec<u8> {
    let mut expanded = Vec::with_capacity(text.len());
    while let Some((before, after)) = text.split_once_str("$Id") {
        expanded.extend(before.iter().chain(b"$Id"));
        text = after;
        let Some((old, rest)) = after.split_once_str("$") else { break };
        // With a space inside, it is another system's keyword.
        let is_ours = match old {
            [] => true,
            [b':', value @ ..] => {
                let inside = value.get(1..value.len().saturating_sub(1)).unwrap_or_default();
                !value.contains(&b'\n') && !inside.contains(&b' ')
            }
            _ => false,
        };
        if is_ours {
            expanded.extend(format!(": {id} $").bytes());
            text = rest;
        }
    }
    expanded.extend(text);
    expanded
}

impl Repo {
    fn line_ends(&self) -> Result<eol::Configuration> {
        let auto_crlf = match self.config.string("core.autocrlf") {
            Some(value) if value.eq_ignore_ascii_case(b"input") => eol::AutoCrlf::Input,
            _ if self.config.bool_or("core.autocrlf", false)? => eol::AutoCrlf::Enabled,
            _ => eol::AutoCrlf::Disabled,
        };
        let crlf = self.config.string("core.eol").map(|value| value.eq_ignore_ascii_case(b"crlf"));
        Ok(eol::Configuration { auto_crlf, eol: crlf.map(|crlf| if crlf { eol::Mode::CrLf } else { eol::Mode::Lf }) })
    }

    /// The filter that Git would run on `path`, if the policy doesn't enable it.
    pub fn needed_filter(&self, attributes: &Attributes, path: &[u8]) -> Result<Option<bstr::BString>> {
        match self.filter_for(attributes, path)? {
            Some(name) if self.call.drivers.has_filter(&name)? => Ok(None),
            other => Ok(other),
        }
    }

    /// The filter that Git would run on `path`. One that no config defines does nothing in Git either.
    fn filter_for(&self, attributes: &Attributes, path: &[u8]) -> Result<Option<bstr::BString>> {
        let mut defined = self
            .config
            .entries
            .iter()
            .filter(|entry| entry.key.starts_with(b"filter.") && !entry.text().is_empty())
            .peekable();
        if defined.peek().is_none() {
            return Ok(None);
        }
        let State::Value(name) = attributes.get(path, "filter")? else { return Ok(None) };
        let name = name.as_ref().as_bstr();
        if name == "lfs" && !self.has_foreign_lfs() {
            return Ok(None);
        }
        let runs = defined
            .any(|entry| entry.parts().1 == Some(name) && (entry.parts().2 != "required" || entry.text() != "false"));
        Ok(runs.then(|| name.into()))
    }

    pub fn is_lfs(&self, attributes: &Attributes, path: &[u8]) -> Result<bool> {
        Ok(self.names_lfs(&attributes.get(path, "filter")?))
    }

    fn names_lfs(&self, filter: &State) -> bool {
        filter.as_ref().as_bstr().is_some_and(|name| name == "lfs") && self.cleans_lfs() && !self.has_foreign_lfs()
    }

    pub fn converts(&self, attributes: &Attributes, path: &[u8]) -> Result<bool> {
        Ok(self.conversion(attributes, path)? != Conversion::None)
    }

    pub(super) fn conversion(&self, attributes: &Attributes, path: &[u8]) -> Result<Conversion> {
        if let Some(name) = self.filter_for(attributes, path)? {
            if self.call.drivers.has_filter(&name)? {
                return Ok(Conversion::Filtered);
            }
            return Err(fatal!("'{}' needs the filter '{name}', and ztac-git starts no program", path.as_bstr())
                .hint("leave that path out; the operator can enable the filter with a [[filter]] in the policy"));
        }
        let mut found = attributes.all(path)?;
        if found.iter().any(|(name, state)| name == "filter" && self.names_lfs(state)) {
            return Ok(Conversion::Lfs);
        }
        found.retain(|(name, _)| CONVERTING.contains(&name.as_str()));
        let text = found.iter().find(|(name, _)| name == "text").map(|(_, state)| state);
        let guesses = text.is_some_and(|state| state.as_ref().as_bstr().is_some_and(|value| value == "auto"));
        let only_line_ends = found.iter().all(|(name, _)| name == "text" || name == "eol");
        Ok(match text {
            Some(State::Unset) if only_line_ends => Conversion::None,
            Some(_) if guesses && only_line_ends => Conversion::IfText,
            _ if !found.is_empty() => Conversion::Always,
            _ if self.line_ends()?.auto_crlf == eol::AutoCrlf::Disabled => Conversion::None,
            _ => Conversion::IfText,
        })
    }

    fn pipeline(&self, check: pipeline::CrlfRoundTripCheck) -> Result<filter::Pipeline> {
        let checked = self.config.string("core.checkRoundtripEncoding").unwrap_or("SHIFT-JIS".into());
        let encodings = checked.fields_with(|c| c == ',' || c == ' ').map(Into::into);
        let options = pipeline::Options {
            eol_config: self.line_ends()?,
            crlf_roundtrip_check: check,
            encodings_with_roundtrip_check: encodings.collect(),
            ..Default::default()
        };
        Ok(filter::Pipeline::new(Default::default(), self.objects.hash, options))
    }

    /// A file's bytes as they would be stored. `storing` also enforces `core.safecrlf`, and keeps an LFS object.
    pub fn to_git(&self, path: &[u8], data: Vec<u8>, storing: bool) -> Result<Vec<u8>> {
        let attributes = self.attributes()?;
        match self.conversion(&attributes, path)? {
            Conversion::None => return Ok(data),
            Conversion::Lfs => return self.lfs_clean(path, &mut Cursor::new(data), storing),
            Conversion::IfText | Conversion::Always | Conversion::Filtered => {}
        }
        let strict = storing && self.config.bool("core.safecrlf").is_ok_and(|safe| safe == Some(true));
        let check = if strict { pipeline::CrlfRoundTripCheck::Fail } else { pipeline::CrlfRoundTripCheck::Skip };
        self.convert_to_git(&attributes, &*self.index()?, path, data, check)
    }

    /// A blob as it would be stored today, whatever line ends the index has for it.
    pub fn renormalized(&self, attributes: &Attributes, path: &[u8], data: Vec<u8>) -> Result<Vec<u8>> {
        if matches!(self.conversion(attributes, path)?, Conversion::None | Conversion::Lfs) {
            return Ok(data);
        }
        let file = self.to_worktree(attributes, path, data)?;
        self.convert_to_git(attributes, &Index::default(), path, file, pipeline::CrlfRoundTripCheck::Skip)
    }

    fn convert_to_git(
        &self,
        attributes: &Attributes,
        index: &Index,
        path: &[u8],
        data: Vec<u8>,
        check: pipeline::CrlfRoundTripCheck,
    ) -> Result<Vec<u8>> {
        let data = self.through_filter(attributes, "clean", path, data)?;
        let mut pipeline = self.pipeline(check)?;
        // Guessed line ends are left alone in a file that was committed with CRLF.
        let mut staged = |buffer: &mut Vec<u8>| {
            let entry = index.stages(path).iter().find(|entry| matches!(entry.stage, 0 | 2) && entry.mode.is_regular());
            // A planner is run again once a partial clone has the blob.
            let entry = entry.filter(|entry| self.objects.provide([entry.id]).is_ok());
            Ok(entry.and_then(|entry| self.objects.find_into(entry.id, buffer).ok().flatten()).map(drop))
        };
        // `conversion` has already loaded every file that `fill` reads, so it can't fail here.
        let mut fill = |path: &BStr, outcome: &mut _| drop(attributes.fill(path, outcome));
        let outcome = pipeline.convert_to_git(data.as_slice(), as_path(path), &mut fill, &mut staged);
        let mut converted = Vec::new();
        outcome.context(|| format!("cannot convert '{}'", path.as_bstr()))?.read_to_end(&mut converted)?;
        Ok(converted)
    }

    fn through_filter(&self, attributes: &Attributes, direction: &str, path: &[u8], data: Vec<u8>) -> Result<Vec<u8>> {
        match self.filter_for(attributes, path)? {
            Some(name) => run_filter(self, name.as_bstr(), direction, path, data),
            None => Ok(data),
        }
    }

    /// A blob as it would be checked out at `path`.
    pub fn to_worktree(&self, attributes: &Attributes, path: &[u8], data: Vec<u8>) -> Result<Vec<u8>> {
        match self.conversion(attributes, path)? {
            Conversion::None => return Ok(data),
            Conversion::Lfs => return self.lfs_smudge(path, data),
            Conversion::IfText | Conversion::Always | Conversion::Filtered => {}
        }
        let data = match attributes.get(path, "ident")? {
            State::Set => expand_ident(&data, self.objects.id_of(Kind::Blob, &data)?),
            _ => data,
        };
        let mut pipeline = self.pipeline(pipeline::CrlfRoundTripCheck::Skip)?;
        let options = pipeline::convert::to_worktree::Options {
            can_delay: filter::driver::apply::Delay::Forbid,
            unknown_encoding: pipeline::convert::to_worktree::UnknownEncoding::Fail,
        };
        let mut fill = |path: &BStr, outcome: &mut _| drop(attributes.fill(path, outcome));
        let outcome = pipeline.convert_to_worktree(&data, path.as_bstr(), &mut fill, options);
        let mut converted = Vec::new();
        outcome.context(|| format!("cannot convert '{}'", path.as_bstr()))?.read_to_end(&mut converted)?;
        self.through_filter(attributes, "smudge", path, converted)
    }
}
