//! Which paths a plan may name in a worktree.

use bstr::ByteSlice;
use gix_validate::path::component;

use crate::base::Result;
use crate::git::Mode;
use crate::git::objects::tree::check_depth;

/// Refuses a path that leaves the worktree, or that some file system would take for `.git`.
pub fn check_path(path: &[u8], mode: Mode) -> Result {
    check_depth(path)?;
    let options = component::Options { protect_windows: false, protect_hfs: true, protect_ntfs: true };
    let mut names = path.split_str("/").peekable();
    while let Some(name) = names.next() {
        let link = (mode == Mode::Link && names.peek().is_none()).then_some(component::Mode::Symlink);
        // NTFS also splits names at a backslash.
        let pieces =
            name.split_str("\\").filter(|piece| name.contains(&b'\\') && !matches!(*piece, b"" | b"." | b".."));
        for piece in pieces.chain([name]) {
            let invalid = |why: &dyn std::fmt::Display| fatal!("invalid path '{}': {why}", path.as_bstr());
            component(piece.as_bstr(), link, options).map_err(|why| invalid(&why))?;
            if piece.contains(&0) {
                return Err(invalid(&"it holds a NUL"));
            }
        }
    }
    Ok(())
}
