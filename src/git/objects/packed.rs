//! Short cuts through packs, for work on many objects at once. It only reads.

use std::collections::BTreeSet;

use gix_pack::data::entry::Header;
use gix_pack::{data, index};

use super::Objects;
use crate::git::ObjectId;

/// For fewer, opening each pack's index again costs more than it saves.
const MANY: usize = 256;

/// Sorts `ids` as packs hold them. There a delta follows its base closely, which is then still in the cache.
pub fn sort_for_reading(objects: &Objects, ids: &mut [ObjectId]) {
    if ids.len() < MANY {
        return;
    }
    let stored = stored_indexes(objects);
    let indexes: Vec<&index::File> = objects.packs.iter().map(|pack| pack.index()).chain(&stored).collect();
    ids.sort_by_cached_key(|id| {
        let place =
            |(number, index): (usize, &&index::File)| Some((number, index.pack_offset_at_index(index.lookup(id)?)));
        indexes.iter().enumerate().find_map(place)
    });
}

/// Takes the objects of each stored pack that has no others out of `ids`, and gives those packs.
pub fn take_whole_packs(objects: &Objects, ids: &mut BTreeSet<ObjectId>) -> Vec<data::File> {
    if ids.len() < MANY {
        return Vec::new();
    }
    let mut whole = Vec::new();
    for index in stored_indexes(objects) {
        if !index.iter().all(|entry| ids.contains(&entry.oid)) {
            continue;
        }
        let Ok(pack) = data::File::at(index.path().with_extension("pack"), objects.hash) else { continue };
        // A receiver may need each base before its delta, which only an offset promises.
        let is_in_order =
            |offset| pack.entry(offset).is_ok_and(|entry| !matches!(entry.header, Header::RefDelta { .. }));
        if pack.num_objects() == index.num_objects() && index.sorted_offsets().into_iter().all(is_in_order) {
            ids.retain(|id| index.lookup(id).is_none());
            whole.push(pack);
        }
    }
    whole
}

/// One that can't be opened is passed over, since reading its objects will say what is wrong.
fn stored_indexes(objects: &Objects) -> Vec<index::File> {
    let Some(folder) = objects.store().map(|store| store.store_ref().path().join("pack")) else { return Vec::new() };
    let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let paths = paths.filter(|path| path.extension().is_some_and(|extension| extension == "idx") && path.is_file());
    paths.filter_map(|path| index::File::at(path, objects.hash).ok()).collect()
}
