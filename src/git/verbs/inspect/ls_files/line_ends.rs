//! What `ls-files --eol` says about a file's line ends.

use bstr::ByteSlice;
use gix_attributes::StateRef;
use gix_filter::eol::Stats;

use crate::base::Result;
use crate::git::index::Entry;
use crate::git::{Repo, attributes, worktree};

fn describe(data: &[u8]) -> &'static str {
    let stats = Stats::from_bytes(data);
    match (stats.lone_lf, stats.crlf) {
        _ if stats.is_binary() => "-text",
        (0, 0) => "none",
        (_, 0) => "lf",
        (0, _) => "crlf",
        _ => "mixed",
    }
}

pub fn in_index(repo: &Repo, entry: &Entry) -> Result<&'static str> {
    Ok(if entry.mode.is_regular() { describe(&repo.objects.blob(entry.id)?) } else { "" })
}

pub fn in_worktree(repo: &Repo, path: &[u8]) -> Result<&'static str> {
    let file = if path.ends_with(b"/") { None } else { worktree::work_bytes(repo, path)? };
    Ok(file.filter(|(mode, _)| mode.is_regular()).map_or("", |(_, data)| describe(&data)))
}

/// What the attributes ask for, spelled as attributes.
pub fn wanted(repo: &Repo, path: &[u8]) -> Result<String> {
    let attributes = attributes::of(repo)?;
    let (text, older, eol) =
        (attributes.get(path, "text")?, attributes.get(path, "crlf")?, attributes.get(path, "eol")?);
    let meaning = |state: StateRef| match (state, state.as_bstr().map(|value| value.as_bytes())) {
        (StateRef::Set, _) => Some("text"),
        (StateRef::Unset, _) => Some("-text"),
        (_, Some(b"input")) => Some("text eol=lf"),
        (_, Some(b"auto")) => Some("text=auto"),
        _ => None,
    };
    let text = meaning(text.as_ref()).or(meaning(older.as_ref())).unwrap_or_default();
    Ok(match eol.as_ref().as_bstr().filter(|eol| text != "-text" && matches!(eol.as_bytes(), b"lf" | b"crlf")) {
        Some(eol) if text == "text=auto" => format!("text=auto eol={eol}"),
        Some(eol) => format!("text eol={eol}"),
        None => text.to_owned(),
    })
}
