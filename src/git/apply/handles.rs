//! The handles that apply writes through. A repository's own can only read.

use std::path::Path;

use crate::base::bytes::of_path;
use crate::base::{Context, Result};
use crate::git::Repo;
use crate::git::repo::Area;
use crate::sys::WritableFolder;

/// `None` if the area's folder doesn't exist.
pub fn writable(repo: &Repo, area: &Area) -> Result<Option<WritableFolder>> {
    Ok(repo.area(area)?.map(WritableFolder::at_handle))
}

/// Opens an absolute path that has no links in it, making what is missing of it.
pub fn make_root(path: &Path) -> Result<WritableFolder> {
    let make =
        || WritableFolder::open(Path::new("/"))?.make_folders(of_path(path).strip_prefix(b"/").unwrap_or_default());
    make().context(|| format!("cannot make '{}'", path.display()))
}
