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
use crate::git::{ObjectId, Repo, attributes, lfs};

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

fn line_ends(repo: &Repo) -> Result<eol::Configuration> {
    let auto_crlf = match repo.config.string("core.autocrlf") {
        Some(value) if value.eq_ignore_ascii_case(b"input") => eol::AutoCrlf::Input,
        _ if repo.config.bool_or("core.autocrlf", false)? => eol::AutoCrlf::Enabled,
        _ => eol::AutoCrlf::Disabled,
    };
    let crlf = repo.config.string("core.eol").map(|value| value.eq_ignore_ascii_case(b"crlf"));
    Ok(eol::Configuration { auto_crlf, eol: crlf.map(|crlf| if crlf { eol::Mode::CrLf } else { eol::Mode::Lf }) })
}

/// The filter that Git would run on `path`, if the policy doesn't enable it.
pub fn needed_filter(repo: &Repo, attributes: &Attributes, path: &[u8]) -> Result<Option<bstr::BString>> {
    match filter_for(repo, attributes, path)? {
        Some(name) if repo.call.drivers.has_filter(&name)? => Ok(None),
        other => Ok(other),
    }
}

/// The filter that Git would run on `path`. One that no config defines does nothing in Git either.
fn filter_for(repo: &Repo, attributes: &Attributes, path: &[u8]) -> Result<Option<bstr::BString>> {
    let mut defined = repo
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
    if name == "lfs" && !lfs::is_foreign(repo) {
        return Ok(None);
    }
    let runs = defined
        .any(|entry| entry.parts().1 == Some(name) && (entry.parts().2 != "required" || entry.text() != "false"));
    Ok(runs.then(|| name.into()))
}

pub fn is_lfs(repo: &Repo, attributes: &Attributes, path: &[u8]) -> Result<bool> {
    Ok(names_lfs(repo, &attributes.get(path, "filter")?))
}

fn names_lfs(repo: &Repo, filter: &State) -> bool {
    filter.as_ref().as_bstr().is_some_and(|name| name == "lfs") && lfs::cleans(repo) && !lfs::is_foreign(repo)
}

pub fn converts(repo: &Repo, attributes: &Attributes, path: &[u8]) -> Result<bool> {
    Ok(conversion(repo, attributes, path)? != Conversion::None)
}

pub(super) fn conversion(repo: &Repo, attributes: &Attributes, path: &[u8]) -> Result<Conversion> {
    if let Some(name) = filter_for(repo, attributes, path)? {
        if repo.call.drivers.has_filter(&name)? {
            return Ok(Conversion::Filtered);
        }
        return Err(fatal!("'{}' needs the filter '{name}', and ztac-git starts no program", path.as_bstr())
            .hint("leave that path out; the operator can enable the filter with a [[filter]] in the policy"));
    }
    let mut found = attributes.all(path)?;
    if found.iter().any(|(name, state)| name == "filter" && names_lfs(repo, state)) {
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
        _ if line_ends(repo)?.auto_crlf == eol::AutoCrlf::Disabled => Conversion::None,
        _ => Conversion::IfText,
    })
}

fn pipeline(repo: &Repo, check: pipeline::CrlfRoundTripCheck) -> Result<filter::Pipeline> {
    let checked = repo.config.string("core.checkRoundtripEncoding").unwrap_or("SHIFT-JIS".into());
    let encodings = checked.fields_with(|c| c == ',' || c == ' ').map(Into::into);
    let options = pipeline::Options {
        eol_config: line_ends(repo)?,
        crlf_roundtrip_check: check,
        encodings_with_roundtrip_check: encodings.collect(),
        ..Default::default()
    };
    Ok(filter::Pipeline::new(Default::default(), repo.objects.hash, options))
}

/// A file's bytes as they would be stored. `storing` also enforces `core.safecrlf`, and keeps an LFS object.
pub fn to_git(repo: &Repo, path: &[u8], data: Vec<u8>, storing: bool) -> Result<Vec<u8>> {
    let attributes = attributes::of(repo)?;
    match conversion(repo, &attributes, path)? {
        Conversion::None => return Ok(data),
        Conversion::Lfs => return lfs::clean(repo, path, &mut Cursor::new(data), storing),
        Conversion::IfText | Conversion::Always | Conversion::Filtered => {}
    }
    let strict = storing && repo.config.bool("core.safecrlf").is_ok_and(|safe| safe == Some(true));
    let check = if strict { pipeline::CrlfRoundTripCheck::Fail } else { pipeline::CrlfRoundTripCheck::Skip };
    convert_to_git(repo, &attributes, &*repo.index()?, path, data, check)
}

/// A blob as it would be stored today, whatever line ends the index has for it.
pub fn renormalized(repo: &Repo, attributes: &Attributes, path: &[u8], data: Vec<u8>) -> Result<Vec<u8>> {
    if matches!(conversion(repo, attributes, path)?, Conversion::None | Conversion::Lfs) {
        return Ok(data);
    }
    let file = to_worktree(repo, attributes, path, data)?;
    convert_to_git(repo, attributes, &Index::default(), path, file, pipeline::CrlfRoundTripCheck::Skip)
}

fn convert_to_git(
    repo: &Repo,
    attributes: &Attributes,
    index: &Index,
    path: &[u8],
    data: Vec<u8>,
    check: pipeline::CrlfRoundTripCheck,
) -> Result<Vec<u8>> {
    let data = through_filter(repo, attributes, "clean", path, data)?;
    let mut pipeline = pipeline(repo, check)?;
    // Guessed line ends are left alone in a file that was committed with CRLF.
    let mut staged = |buffer: &mut Vec<u8>| {
        let entry = index.stages(path).iter().find(|entry| matches!(entry.stage, 0 | 2) && entry.mode.is_regular());
        // A planner is run again once a partial clone has the blob.
        let entry = entry.filter(|entry| repo.objects.provide([entry.id]).is_ok());
        Ok(entry.and_then(|entry| repo.objects.find_into(entry.id, buffer).ok().flatten()).map(drop))
    };
    // `conversion` has already loaded every file that `fill` reads, so it can't fail here.
    let mut fill = |path: &BStr, outcome: &mut _| drop(attributes.fill(path, outcome));
    let outcome = pipeline.convert_to_git(data.as_slice(), as_path(path), &mut fill, &mut staged);
    let mut converted = Vec::new();
    outcome.context(|| format!("cannot convert '{}'", path.as_bstr()))?.read_to_end(&mut converted)?;
    Ok(converted)
}

fn through_filter(
    repo: &Repo,
    attributes: &Attributes,
    direction: &str,
    path: &[u8],
    data: Vec<u8>,
) -> Result<Vec<u8>> {
    match filter_for(repo, attributes, path)? {
        Some(name) => run_filter(repo, name.as_bstr(), direction, path, data),
        None => Ok(data),
    }
}

/// A blob as it would be checked out at `path`.
pub fn to_worktree(repo: &Repo, attributes: &Attributes, path: &[u8], data: Vec<u8>) -> Result<Vec<u8>> {
    match conversion(repo, attributes, path)? {
        Conversion::None => return Ok(data),
        Conversion::Lfs => return lfs::smudge(repo, path, data, super::file::lfs_settings),
        Conversion::IfText | Conversion::Always | Conversion::Filtered => {}
    }
    let data = match attributes.get(path, "ident")? {
        State::Set => expand_ident(&data, repo.objects.id_of(Kind::Blob, &data)?),
        _ => data,
    };
    let mut pipeline = pipeline(repo, pipeline::CrlfRoundTripCheck::Skip)?;
    let options = pipeline::convert::to_worktree::Options {
        can_delay: filter::driver::apply::Delay::Forbid,
        unknown_encoding: pipeline::convert::to_worktree::UnknownEncoding::Fail,
    };
    let mut fill = |path: &BStr, outcome: &mut _| drop(attributes.fill(path, outcome));
    let outcome = pipeline.convert_to_worktree(&data, path.as_bstr(), &mut fill, options);
    let mut converted = Vec::new();
    outcome.context(|| format!("cannot convert '{}'", path.as_bstr()))?.read_to_end(&mut converted)?;
    through_filter(repo, attributes, "smudge", path, converted)
}
