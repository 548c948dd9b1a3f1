//! Turns the names in the policy's `programs` into the files that a cell may start.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::description::ProgramList;
use super::path_access::{Grants, search_path};
use super::programs::Programs;
use crate::base::{Bytes, Result};
use crate::policy::{CellSettings, operators_path};

/// These hold programs whether or not they are on PATH.
const USUAL_FOLDERS: [&str; 6] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/usr/local/sbin"];

/// A name stands for each program of that name on PATH. A relative path starts from `top`.
fn files_named(entry: &str, top: &Path, grants: &Grants) -> Vec<PathBuf> {
    let named: Vec<PathBuf> = match entry.contains('/') {
        true if entry.starts_with("~/") => vec![operators_path(entry.as_ref())],
        true => vec![top.join(entry)],
        false => search_path().map(|folder| folder.join(entry)).filter(|file| file.is_file()).collect(),
    };
    named.iter().filter_map(|path| grants.trusted(path)).filter(|real| real.exists()).collect()
}

/// What both allow.
fn common(one: BTreeSet<PathBuf>, other: BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
    let lies_in = |path: &Path, list: &BTreeSet<PathBuf>| path.ancestors().any(|above| list.contains(above));
    one.union(&other).filter(|path| lies_in(path, &one) && lies_in(path, &other)).cloned().collect()
}

/// `None` if the policy lists none. `tell` gets a line for each name that stands for nothing.
pub fn resolve(
    settings: &CellSettings,
    top: &Path,
    grants: &Grants,
    own: &Programs,
    tell: fn(&str),
) -> Result<Option<ProgramList>> {
    if cfg!(target_os = "macos") && !settings.programs.is_empty() {
        return Err(fatal!("`programs` in the policy's [cell] table can't be enforced on macOS").hint("remove it"));
    }
    let files = |entry: &String| {
        let found = files_named(entry, top, grants);
        if found.is_empty() {
            tell(&format!(
                "'{entry}' of the policy's `programs` is missing, or behind a link that a cell could change"
            ));
        }
        found
    };
    let lists = settings.programs.iter().map(|list| list.iter().flat_map(files).collect());
    let Some(mut allowed) = lists.reduce(common) else { return Ok(None) };
    allowed.extend(own.all().cloned());
    let folders = search_path().chain(USUAL_FOLDERS.map(PathBuf::from)).filter_map(|folder| grants.trusted(&folder));
    let is_fixed = |folder: &PathBuf| {
        folder.is_dir() && !grants.writable.iter().any(|root| folder.starts_with(root) || root.starts_with(folder))
    };
    let bytes = |paths: BTreeSet<PathBuf>| paths.iter().map(|path| Bytes::of_path(path)).collect();
    Ok(Some(ProgramList { allowed: bytes(allowed), folders: bytes(folders.filter(is_fixed).collect()) }))
}
