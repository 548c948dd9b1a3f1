//! Reads whole folders of short files, such as loose refs. Where there are many, one `stat` stands in for each read.

use bstr::BString;

use super::Repo;
use crate::base::Result;
use crate::sys::{Cursor, FileKind, Folder, Memo, parallel};

/// A folder's size grows with its names, and a smaller one has too few to be worth a memo.
const MEMO_FROM_BYTES: u64 = 4 << 10;

fn read(folder: &Folder, name: &[u8], memo: Option<&Memo>) -> Result<Option<Vec<u8>>> {
    let Some(memo) = memo else { return Ok(folder.read_short(name)?) };
    let Some(before) = folder.meta(name)?.filter(|meta| meta.kind == FileKind::File) else { return Ok(None) };
    if let Some(text) = memo.get(&before) {
        return Ok(Some(text.into()));
    }
    let text = folder.read_short(name)?;
    if let (Some(text), Some(after)) = (&text, folder.meta(name)?) {
        memo.put(&before, &after, text);
    }
    Ok(text)
}

impl Repo {
    /// Every file below `start` in `root`, whatever its name, with its content. Locks aren't refs.
    pub fn loose_files(&self, root: &Folder, start: &[u8]) -> Result<Vec<(BString, Vec<u8>)>> {
        let (mut files, mut pending, mut cursor) = (Vec::new(), vec![BString::from(start)], Cursor::new(root));
        let (cache, forgetful) = (self.call.cache.as_deref(), Memo::default());
        let load = || self.loose.get_or_init(|| Memo::load(cache, "loose", self.location.common_dir.path()));
        while let Some(path) = pending.pop() {
            let meta = if cache.is_some() { cursor.meta(&path)? } else { None };
            // On a shared file system, `stat` can go on showing a ref that another machine has replaced.
            let memo = meta.filter(|meta| meta.size > MEMO_FROM_BYTES && load().is_local(meta)).map(|_| load());
            let Some(listing) = memo.unwrap_or(&forgetful).listing(&mut cursor, &path)? else { continue };
            let Some(folder) = root.folder(&path)? else { continue };
            let (folders, names): (Vec<_>, Vec<_>) = listing.iter().partition(|(_, kind)| *kind == FileKind::Folder);
            pending.extend(folders.into_iter().rev().map(|(name, _)| cat!(path, "/", name)));
            files.extend(parallel::chunks(&names, 512, |names| {
                let mut files = Vec::with_capacity(names.len());
                for (name, kind) in names.iter().filter(|(name, _)| !name.ends_with(b".lock")) {
                    let text = match kind {
                        FileKind::Link => Some(cat!("link: ", folder.read_link(name)?).into()),
                        FileKind::File => read(&folder, name, memo)?,
                        _ => None,
                    };
                    files.extend(text.map(|text| (cat!(path, "/", name), text)));
                }
                Ok(files)
            })?);
        }
        // A part of the refs would make the rest seem to be gone.
        if let Some(memo) = self.loose.get().filter(|_| start == b"refs") {
            memo.store(0);
        }
        Ok(files)
    }
}
