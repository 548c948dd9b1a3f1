//! Remembers what was read from files and folders, for as long as their stat data stands.
//!
//! Each memo is one file in the state folder. It is a cache: losing it costs only time.

use std::borrow::Cow;
use std::cell::Cell;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use super::{Cursor, FileKind, Folder, Meta};
use crate::base::Digest;
use crate::base::bytes::of_path;

/// Then come a hash of the rest, the number of rows, the rows in the order of their keys, and the values.
const MAGIC: &[u8] = b"ztac-memo 1\n";
const ROWS_AT: usize = MAGIC.len() + 32 + 8;
/// What changed this recently could change again with no new time, on the coarsest file system.
const FRESH_SECONDS: i64 = 3;

/// Inode, device, size, and mtime and ctime to the nanosecond.
type Key = [u64; 6];
/// A key, then its value's place and length in one number.
type Row = [[u8; 8]; 7];

fn key(meta: &Meta) -> Key {
    let Meta { device, inode, size, modified, changed, .. } = *meta;
    [inode, device, size, modified.0 as u64, changed.0 as u64, u64::from(modified.1) << 32 | u64::from(changed.1)]
}

fn key_of(row: &Row) -> Key {
    std::array::from_fn(|at| u64::from_le_bytes(row[at]))
}

fn ending(subject: &Path) -> String {
    format!("-{}", Digest::of(of_path(subject)).short())
}

/// The default one remembers nothing.
#[derive(Default)]
pub struct Memo {
    path: Option<PathBuf>,
    /// The file as it was read, or nothing if it is damaged.
    stored: Vec<u8>,
    /// For each stored row, whether it has been asked for.
    used: Vec<AtomicBool>,
    added: Mutex<Vec<(Key, Vec<u8>)>>,
    started: i64,
    /// The file system whose folders' times can be relied on to move with their names.
    device: Option<u64>,
}

impl Memo {
    /// The memo in `cache` that holds this `kind` of thing for what is below `subject`.
    pub fn load(cache: Option<&Path>, kind: &str, subject: &Path) -> Self {
        let Some(cache) = cache else { return Self::default() };
        let name = kind.to_owned() + &ending(subject);
        let count = |file: &[u8]| {
            let (hash, rest) = file.strip_prefix(MAGIC)?.split_first_chunk()?;
            let count = usize::try_from(u64::from_le_bytes(*rest.first_chunk()?)).ok()?;
            (count <= (rest.len() - 8) / size_of::<Row>() && blake3::hash(rest) == *hash).then_some(count)
        };
        let file = Folder::open(cache).and_then(|cache| cache.read(name.as_bytes())).ok().flatten();
        let whole = file.and_then(|file| Some((count(&file)?, file)));
        let (count, stored) = whole.unwrap_or_default();
        let top = Folder::open(subject).ok().filter(Folder::is_local);
        Self {
            path: Some(cache.join(name)),
            stored,
            used: (0..count).map(|_| AtomicBool::new(false)).collect(),
            added: Mutex::default(),
            started: super::now(),
            device: top.and_then(|top| Some(Meta::of(top).ok()?.device)),
        }
    }

    /// Removes the memos of every kind for `subject`.
    pub fn forget(cache: &Path, subject: &Path) -> crate::base::Result {
        let names = super::durable::list(cache)?.into_iter().filter(|name| name.ends_with(&ending(subject)));
        names.for_each(|name| drop(std::fs::remove_file(cache.join(name))));
        Ok(())
    }

    fn rows(&self) -> &[Row] {
        &self.stored.get(ROWS_AT..).unwrap_or_default().as_chunks().0.as_chunks().0[..self.used.len()]
    }

    fn value(&self, row: &Row) -> Option<&[u8]> {
        let place = u64::from_le_bytes(row[6]);
        self.stored.get((place >> 32) as usize..)?.get(..place as u32 as usize)
    }

    pub fn get(&self, meta: &Meta) -> Option<&[u8]> {
        let (rows, key) = (self.rows(), key(meta));
        // Files that were made one after another have their inodes in that order, and are mostly asked for so.
        thread_local!(static NEXT: Cell<usize> = const { Cell::new(0) });
        let at = Some(NEXT.get()).filter(|at| rows.get(*at).is_some_and(|row| key_of(row) == key)).or_else(|| {
            let start = rows.partition_point(|row| u64::from_le_bytes(row[0]) < meta.inode);
            let alike = rows[start..].iter().map(key_of).take_while(|found| found[0] == meta.inode);
            (start..).zip(alike).find(|(_, found)| *found == key).map(|(at, _)| at)
        })?;
        NEXT.set(at + 1);
        self.used[at].store(true, Ordering::Relaxed);
        self.value(&rows[at])
    }

    /// `value` was read between the taking of `before` and of `after`.
    pub fn put(&self, before: &Meta, after: &Meta, value: &[u8]) {
        let is_settled = before.changed.0.max(before.modified.0) <= self.started - FRESH_SECONDS;
        if self.path.is_some() && before == after && is_settled {
            self.added.lock().unwrap_or_else(PoisonError::into_inner).push((key(before), value.into()));
        }
    }

    /// Whether `meta` is of the subject's own file system, and that is one whose stat data is never out of date.
    pub fn is_local(&self, meta: &Meta) -> bool {
        self.device == Some(meta.device)
    }

    /// The names in the folder at `path`.
    pub fn listing(&self, cursor: &mut Cursor<'_>, path: &[u8]) -> io::Result<Option<Listing<'_>>> {
        let meta = self.device.and_then(|_| cursor.meta(path).ok()?);
        let meta = meta.filter(|meta| meta.kind == FileKind::Folder && self.is_local(meta));
        if let Some(known) = meta.and_then(|meta| self.get(&meta)) {
            return Ok(Some(Listing(known.into())));
        }
        let Some((folder, mut names)) = cursor.root.listed(path)? else { return Ok(None) };
        names.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        let mut bytes = Vec::new();
        for (name, kind) in names {
            bytes.push(kind as u8);
            bytes.extend_from_slice(&name);
            bytes.push(0);
        }
        if let Some(meta) = meta {
            self.put(&meta, &Meta::of(folder)?, &bytes);
        }
        Ok(Some(Listing(bytes.into())))
    }

    /// Keeps what was learnt, if that makes `worth` values or more. What wasn't asked for stays too, until it is
    /// the greater part.
    pub fn store(&self, worth: usize) {
        let added = std::mem::take(&mut *self.added.lock().unwrap_or_else(PoisonError::into_inner));
        let Some(path) = self.path.as_ref().filter(|_| !added.is_empty()) else { return };
        let is_used = |used: &AtomicBool| used.load(Ordering::Relaxed);
        let wanted = self.used.iter().filter(|used| is_used(used)).count() + added.len();
        let kept = self.rows().iter().zip(&self.used).filter(|(_, used)| is_used(used) || self.used.len() < 2 * wanted);
        let mut values: Vec<(Key, &[u8])> = added.iter().map(|(key, value)| (*key, value.as_slice())).collect();
        values.extend(kept.filter_map(|(row, _)| Some((key_of(row), self.value(row)?))));
        // What was just learnt of a file comes first, and so replaces what was known.
        values.sort_by_key(|(key, _)| (key[0], key[1]));
        values.dedup_by_key(|(key, _)| (key[0], key[1]));
        if values.len() >= worth {
            let _ = write(path, &values);
        }
    }
}

fn write(path: &Path, values: &[(Key, &[u8])]) -> io::Result<()> {
    let (mut body, mut place) =
        ((values.len() as u64).to_le_bytes().to_vec(), ROWS_AT + values.len() * size_of::<Row>());
    for (key, value) in values {
        u32::try_from(place + value.len()).map_err(io::Error::other)?;
        body.extend_from_slice(key.map(u64::to_le_bytes).as_flattened());
        body.extend_from_slice(&((place as u64) << 32 | value.len() as u64).to_le_bytes());
        place += value.len();
    }
    values.iter().for_each(|(_, value)| body.extend_from_slice(value));
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    [MAGIC, blake3::hash(&body).as_bytes(), &body].iter().try_for_each(|part| io::Write::write_all(&mut file, part))?;
    Ok(file.persist(path).map(drop)?)
}

/// A folder's names in order. Each follows a byte for its kind, and ends with a NUL.
#[derive(Default)]
pub struct Listing<'a>(Cow<'a, [u8]>);

impl Listing<'_> {
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], FileKind)> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            let (kind, tail) = rest.split_first()?;
            let name = std::ffi::CStr::from_bytes_until_nul(tail).ok()?.to_bytes();
            rest = &tail[name.len() + 1..];
            let kinds = [FileKind::File, FileKind::Link, FileKind::Folder];
            Some((name, kinds.into_iter().find(|one| *one as u8 == *kind).unwrap_or(FileKind::Special)))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// As if everything had been left alone for a while.
    fn later(cache: &Path, top: &Path) -> Memo {
        Memo { started: i64::MAX, ..Memo::load(Some(cache), "test", top) }
    }

    #[test]
    fn a_value_stands_only_for_the_very_same_stat_data() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, meta) = (folder.path(), Meta::of(fs::File::open(folder.path()).unwrap()).unwrap());
        let fresh = Memo::load(Some(cache), "test", cache);
        fresh.put(&meta, &meta, b"fresh");
        fresh.store(0);
        let memo = later(cache, cache);
        assert_eq!(memo.get(&meta), None);
        let [other, moving] = [1, 2].map(|more| Meta { device: meta.device + more, ..meta });
        memo.put(&meta, &meta, b"one");
        memo.put(&other, &other, b"other");
        memo.put(&moving, &Meta { size: 1, ..moving }, b"torn");
        memo.store(0);

        let memo = later(cache, cache);
        assert_eq!([meta, other, moving].map(|meta| memo.get(&meta)), [Some(&b"one"[..]), Some(b"other"), None]);
        let (modified, changed) = (meta.modified, meta.changed);
        for differing in [
            Meta { inode: meta.inode + 1, ..meta },
            Meta { size: meta.size + 1, ..meta },
            Meta { modified: (modified.0 + 1, modified.1), ..meta },
            Meta { modified: (modified.0, modified.1 ^ 1), ..meta },
            Meta { changed: (changed.0 + 1, changed.1), ..meta },
            Meta { changed: (changed.0, changed.1 ^ 1), ..meta },
        ] {
            assert_eq!(memo.get(&differing), None);
        }

        let (path, whole) = (memo.path.unwrap(), memo.stored);
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [&flipped, &whole[..at]] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(later(cache, cache).get(&meta), None, "byte {at}");
            }
        }
    }
}
