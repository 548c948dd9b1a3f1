//! The index's entries. Copies share them, and a few edits to a copy wait beside them until all are needed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use bstr::{BString, ByteSlice};

use super::Entry;
use crate::sys::memory;

/// With more edits than this, copying the entries is cheaper than keeping the edits apart.
const MAX_WAITING: usize = 256;

/// With more entries than this, freeing them takes longer than starting a thread.
const FREE_LATER_FROM: usize = 10_000;

/// For each path, all of its entries in the order of their stages.
pub type Edits = BTreeMap<BString, Vec<Entry>>;

#[derive(Clone, Default)]
pub struct Entries {
    shared: Arc<Vec<Entry>>,
    waiting: Edits,
    /// The two together, once something has asked for all.
    merged: OnceLock<Arc<Vec<Entry>>>,
}

impl Drop for Entries {
    fn drop(&mut self) {
        for entries in [Some(&mut self.shared), self.merged.get_mut()].into_iter().flatten().filter_map(Arc::get_mut) {
            if entries.len() > FREE_LATER_FROM {
                memory::drop_later(std::mem::take(entries));
            }
        }
    }
}

impl From<Vec<Entry>> for Entries {
    fn from(sorted: Vec<Entry>) -> Self {
        Self { shared: sorted.into(), waiting: Edits::new(), merged: OnceLock::new() }
    }
}

/// How many of the first entries `holds` is true of. Few of them cost few steps, however many follow.
fn count_while(entries: &[Entry], holds: impl Fn(&Entry) -> bool) -> usize {
    let (mut known, mut end) = (0, 1);
    while entries.get(end - 1).is_some_and(&holds) {
        (known, end) = (end, end * 4);
    }
    known + entries[known..(end - 1).min(entries.len())].partition_point(holds)
}

/// Without those that come before `start`.
pub fn from<'a>(entries: &'a [Entry], start: &[u8]) -> &'a [Entry] {
    &entries[count_while(entries, |entry| entry.path.as_slice() < start)..]
}

/// The first of `entries`, as far as their paths begin with `start`.
pub fn leading<'a>(entries: &'a [Entry], start: &[u8]) -> &'a [Entry] {
    &entries[..count_while(entries, |entry| entry.path.starts_with(start))]
}

fn stages<'a>(entries: &'a [Entry], path: &[u8]) -> &'a [Entry] {
    let rest = from(entries, path);
    &rest[..rest.iter().take_while(|entry| entry.path.0 == path).count()]
}

/// One pass, however many edits there are.
fn merge(entries: &mut Vec<Entry>, edits: Edits) {
    if edits.iter().all(|(path, new)| stages(entries, path).len() == new.len()) {
        for (path, new) in edits {
            let at = entries.len() - from(entries, &path).len();
            entries.splice(at..at + new.len(), new);
        }
        return;
    }
    let mut old = std::mem::take(entries).into_iter().peekable();
    entries.reserve(old.len() + edits.len());
    for (path, new) in edits {
        while let Some(entry) = old.next_if(|entry| entry.path.0 <= path) {
            entries.extend((entry.path.0 != path).then_some(entry));
        }
        entries.extend(new);
    }
    entries.extend(old);
}

impl Entries {
    pub fn all(&self) -> &[Entry] {
        if self.waiting.is_empty() {
            return &self.shared;
        }
        self.merged.get_or_init(|| {
            let mut entries = self.shared.to_vec();
            merge(&mut entries, self.waiting.clone());
            entries.into()
        })
    }

    pub fn stages(&self, path: &[u8]) -> &[Entry] {
        self.waiting.get(path.as_bstr()).map_or_else(|| stages(&self.shared, path), Vec::as_slice)
    }

    pub fn starting_with(&self, start: &[u8]) -> &[Entry] {
        let is_edited = self.waiting.keys().any(|path| path.starts_with(start));
        leading(from(if is_edited { self.all() } else { &self.shared }, start), start)
    }

    pub fn edit(&mut self, edits: impl IntoIterator<Item = (BString, Vec<Entry>)>) {
        if let Some(merged) = self.merged.take() {
            (self.shared, self.waiting) = (merged, Edits::new());
        }
        self.waiting.extend(edits);
        let is_own = Arc::get_mut(&mut self.shared).is_some();
        if self.waiting.len() > if is_own { 0 } else { MAX_WAITING } {
            merge(Arc::make_mut(&mut self.shared), std::mem::take(&mut self.waiting));
        }
    }

    /// The only paths at which the two can differ, in order, if that is known without comparing them.
    pub fn edited<'a>(&'a self, other: &'a Self) -> Option<BTreeSet<&'a BString>> {
        Arc::ptr_eq(&self.shared, &other.shared).then(|| self.waiting.keys().chain(other.waiting.keys()).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::objects::HashKind;
    use crate::git::{Mode, ObjectId};

    #[test]
    fn copies_that_are_edited_at_random_agree_with_a_plain_map() {
        let mut random = fastrand::Rng::with_seed(5);
        let mut copies = vec![(Entries::default(), Edits::new())];
        for round in 0..3000_u32 {
            let at = random.usize(..copies.len());
            match random.u8(..8) {
                0 if copies.len() < 4 => copies.push(copies[at].clone()),
                1 if copies.len() > 1 => drop(copies.remove(at)),
                _ => {}
            }
            let at = random.usize(..copies.len());
            let (entries, model) = &mut copies[at];
            let mut edits = Edits::new();
            for _ in 0..if round % 500 == 0 { 2 * MAX_WAITING } else { random.usize(..3) } {
                let path =
                    BString::from(format!("{}/{}", random.u8(..9), random.u8(..if round % 2 == 0 { 99 } else { 3 })));
                let mut id: ObjectId = HashKind::Sha1.null();
                id.as_mut_slice()[..4].copy_from_slice(&round.to_be_bytes());
                let entry = |stage| Entry { stage, ..Entry::new(path.clone(), Mode::File, id) };
                edits.insert(path.clone(), (0..random.u8(..3)).map(entry).collect());
            }
            model.extend(edits.clone());
            entries.edit(edits);
            let probe = format!("{}/{}", random.u8(..9), random.u8(..3));
            let expected = |start: &str| -> Vec<Entry> {
                model.values().flatten().filter(|entry| entry.path.starts_with(start.as_bytes())).cloned().collect()
            };
            assert_eq!(
                entries.stages(probe.as_bytes()),
                model.get(probe.as_bytes().as_bstr()).map_or(&[][..], |all| all)
            );
            assert_eq!(entries.starting_with(probe.as_bytes()), expected(&probe));
            if random.u8(..10) == 0 {
                assert_eq!(entries.all(), expected(""));
            }
            let ((one, _), (other, model)) = (&copies[0], &copies[at]);
            if let Some(edited) = one.edited(other) {
                let mut differing = model.iter().filter(|(path, stages)| one.stages(path) != *stages);
                assert!(differing.all(|(path, _)| edited.contains(path)));
            }
        }
    }
}
