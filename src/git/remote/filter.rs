//! What a partial clone asks a remote to leave out.

use bstr::{BStr, ByteSlice};

use crate::base::Result;
use crate::git::Repo;
use crate::git::config::parse_integer;
use crate::git::objects::Kind;
pub use crate::git::repo::promisors;

pub const NO_BLOBS: &str = "blob:none";

/// A filter as it is sent and stored, with a size's suffix multiplied out.
pub fn checked(typed: &BStr) -> Result<String> {
    let invalid = || fatal!("invalid filter-spec '{typed}'").hint("the usual ones are blob:none and tree:0");
    let text =
        typed.to_str().ok().filter(|text| text.bytes().all(|byte| byte.is_ascii_graphic())).ok_or_else(invalid)?;
    if let Some(size) = text.strip_prefix("blob:limit=") {
        let size = parse_integer("filter", size.into()).ok().filter(|size| *size >= 0).ok_or_else(invalid)?;
        return Ok(format!("blob:limit={size}"));
    }
    let is_valid = match text.split_once(':') {
        Some(("tree", depth)) => depth.parse::<u64>().is_ok(),
        Some(("object", rest)) => {
            rest.strip_prefix("type=").is_some_and(|kind| Kind::from_bytes(kind.as_bytes()).is_ok())
        }
        Some(("sparse", rest)) => rest.starts_with("oid="),
        Some(("combine", parts)) => !parts.is_empty(),
        _ => text == NO_BLOBS,
    };
    if is_valid { Ok(text.to_owned()) } else { Err(invalid()) }
}

/// Whether a local remote leaves out an object that wasn't asked for by its id. It sends more than the rarer filters ask.
pub fn leaves_out(filter: &str, kind: Kind, size: u64) -> bool {
    let limit = filter.strip_prefix("blob:limit=").and_then(|limit| limit.parse::<u64>().ok());
    match kind {
        Kind::Blob => matches!(filter, NO_BLOBS | "tree:0" | "tree:1") || limit.is_some_and(|limit| size >= limit),
        Kind::Tree => filter == "tree:0",
        Kind::Commit | Kind::Tag => false,
    }
}

/// For a fetch from this remote, if it is a promisor. The paths that a fetch changes are judged, so it takes
/// every tree.
pub(super) fn fetch_filter(repo: &Repo, remote: &[u8]) -> Result<Option<String>> {
    if repo.objects.promises.is_none() {
        return Ok(None);
    }
    let configured = repo.config.string(cat!("remote.", remote, ".partialCloneFilter")).map(checked).transpose()?;
    Ok(configured.map(with_trees))
}

pub fn with_trees(filter: String) -> String {
    if filter.starts_with("blob:") { filter } else { NO_BLOBS.into() }
}
