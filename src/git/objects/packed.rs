//! Short cuts through packs, for work on many objects at once. It only reads.

use std::collections::BTreeSet;

use gix_pack::data::entry::Header;
use gix_pack::{data, index};

use super::{Objects, locked};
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

/// Whether the trees of `commits`, which are newest first, are quicker to read from the oldest on.
///
/// A delta is cheap to read only just after its base. Git's `repack` makes the newer version the base, but `fast-import`
/// the older, and each read against that direction resolves a chain of up to fifty.
pub fn has_older_bases(objects: &Objects, commits: &[ObjectId]) -> bool {
    const SAMPLES: usize = 16;
    if commits.len() < MANY {
        return false;
    }
    let depth = |commit: ObjectId| deltas_below(objects, objects.commit(commit).ok()?.tree);
    let pairs = commits.windows(2).step_by(commits.len() / SAMPLES);
    let votes = pairs.filter_map(|pair| Some(depth(pair[0])?.cmp(&depth(pair[1])?) as i32));
    votes.sum::<i32>() > SAMPLES as i32 / 2
}

/// `None` if it is in no pack, or damaged, which reading it will say.
fn deltas_below(objects: &Objects, id: ObjectId) -> Option<u32> {
    match objects.pack_with(id) {
        Some(pack) => Some(pack.chain(id, &mut locked(&objects.decoder)).ok()??.num_deltas),
        None => gix_odb::Header::try_header(&*objects.store()?, &id).ok()??.num_deltas(),
    }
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
