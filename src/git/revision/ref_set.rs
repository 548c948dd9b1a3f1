//! The refs that `--all`, `--branches`, `--glob` and their like stand for.

use bstr::{BString, ByteSlice};
use gix_glob::wildmatch;

use crate::base::Result;
use crate::git::{ObjectId, Repo};

pub struct RefSet<'a> {
    /// Such as `refs/heads/`, or empty for every ref. Names and patterns are from here.
    pub folder: &'a str,
    /// Without a wildcard, it names a folder.
    pub glob: Option<&'a [u8]>,
    pub excluded: &'a [BString],
}

impl RefSet<'_> {
    /// The refs, followed by those of `heads` that aren't excluded.
    pub fn select(&self, repo: &Repo, heads: Vec<(BString, ObjectId)>) -> Result<Vec<(BString, ObjectId)>> {
        let below = if self.folder.is_empty() { "refs/" } else { self.folder };
        let glob = self.glob.map(|glob| {
            let start = if self.folder.is_empty() && !glob.starts_with(b"refs/") { below } else { "" };
            match glob.find_byteset(b"*?[\\") {
                Some(_) => cat!(start, glob),
                None if glob.is_empty() || glob.ends_with(b"/") => cat!(start, glob, "*"),
                None => cat!(start, glob, "/*"),
            }
        });
        let wanted = |name: &BString| {
            let matches = |pattern: &BString| wildmatch(pattern.as_bstr(), name.as_bstr(), wildmatch::Mode::empty());
            glob.as_ref().is_none_or(matches) && !self.excluded.iter().any(matches)
        };
        let refs = repo.resolved_refs(below.as_bytes())?.into_iter();
        let named = refs.map(|(name, id)| (BString::from(&name[self.folder.len()..]), id));
        Ok(named.chain(heads).filter(|(name, _)| wanted(name)).collect())
    }
}
