//! `git count-objects`.

use std::collections::HashSet;
use std::io::Write;

use bstr::{BString, ByteSlice};
use gix_pack::index::File as PackIndex;

use super::records::PathStyle;
use crate::base::bytes::{as_path, of_path};
use crate::base::{Context, Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::verbs::{Route, Verb};
use crate::git::{ObjectId, Repo};

pub const VERB: Verb =
    Verb { name: "count-objects", grammar: Grammar::new(&["v,verbose H,human-readable"]), route: |_| Route::Read(run) };

/// The files that belong to a pack, by their endings.
const PACK_FILES: [&[u8]; 7] = [b"pack", b"idx", b"rev", b"bitmap", b"keep", b"promisor", b"mtimes"];

#[derive(Default)]
struct Tally {
    count: usize,
    bytes: u64,
}

impl Tally {
    fn add(&mut self, bytes: u64) {
        self.count += 1;
        self.bytes += bytes;
    }
}

#[derive(Default)]
struct Census {
    loose: Tally,
    packs: Tally,
    garbage: Tally,
    indexes: Vec<PackIndex>,
    /// Loose objects that a pack holds too.
    also_packed: usize,
}

/// Each file's name, length, and the space that it takes up.
fn files(repo: &Repo, folder: &[u8]) -> Result<Vec<(BString, u64, u64)>> {
    use std::os::unix::fs::MetadataExt;
    let path = cat!("objects/", folder);
    let root = repo.location.common_dir.path().join(as_path(&path));
    let sized = |name: BString| root.join(as_path(&name)).symlink_metadata().ok().map(|meta| (name, meta));
    let found = repo.git_folder(&path)?.into_iter().filter_map(sized);
    Ok(found.map(|(name, meta)| (name, meta.len(), meta.blocks() * 512)).collect())
}

impl Census {
    fn count_packs(&mut self, repo: &Repo) -> Result {
        let files = files(repo, b"pack")?;
        let names: HashSet<&BString> = files.iter().map(|(name, ..)| name).collect();
        for (name, length, _) in files.iter().filter(|(name, ..)| !name.starts_with(b"multi-pack-index")) {
            let (stem, ending) = name.rsplit_once_str(".").unwrap_or_default();
            let whole = names.contains(&cat!(stem, ".pack")) && names.contains(&cat!(stem, ".idx"));
            match ending {
                _ if !whole || !PACK_FILES.contains(&ending) => self.garbage.add(*length),
                b"pack" => self.packs.add(*length),
                b"idx" => {
                    let path = repo.location.common_dir.path().join("objects/pack").join(as_path(name));
                    self.indexes
                        .push(PackIndex::at(path, repo.objects.hash).context(|| format!("cannot read {name}"))?);
                    self.packs.bytes += length;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn count_loose(&mut self, repo: &Repo) -> Result {
        let is_fan_out = |name: &BString| name.len() == 2 && name.iter().all(u8::is_ascii_hexdigit);
        for folder in repo.git_folder("objects")?.into_iter().filter(is_fan_out) {
            for (name, length, space) in files(repo, &folder)? {
                let Ok(id) = ObjectId::from_hex(&cat!(folder, name)) else {
                    self.garbage.add(length);
                    continue;
                };
                self.loose.add(space);
                self.also_packed += usize::from(self.indexes.iter().any(|index| index.lookup(id).is_some()));
            }
        }
        Ok(())
    }
}

fn human_size(bytes: u64) -> String {
    // Each unit's rounding is half of a hundredth of it, but for the largest, which is cut short.
    let units = [(30, 0, "GiB"), (20, 5243, "MiB"), (10, 5, "KiB")];
    match units.into_iter().find(|(shift, ..)| bytes > 1 << shift) {
        Some((shift, rounding, unit)) => {
            let hundredths = ((bytes + rounding) * 100) >> shift;
            format!("{}.{:02} {unit}", hundredths / 100, hundredths % 100)
        }
        None => crate::base::text::count(bytes as usize, "byte"),
    }
}

fn run(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    if !args.operands().is_empty() {
        return Err(Error::usage("count-objects takes only -v and -H"));
    }
    let mut census = Census::default();
    census.count_packs(repo)?;
    census.count_loose(repo)?;
    let Census { loose, packs, garbage, indexes, also_packed } = census;
    let human = args.flag("human-readable");
    let size = |tally: &Tally| if human { human_size(tally.bytes) } else { (tally.bytes / 1024).to_string() };
    if !args.flag("verbose") {
        writeln!(out, "{} objects, {}{}", loose.count, size(&loose), if human { "" } else { " kilobytes" })?;
        return Ok(0);
    }
    let packed: u64 = indexes.iter().map(|index| u64::from(index.num_objects())).sum();
    writeln!(out, "count: {}\nsize: {}\nin-pack: {packed}", loose.count, size(&loose))?;
    writeln!(out, "packs: {}\nsize-pack: {}\nprune-packable: {also_packed}", packs.count, size(&packs))?;
    writeln!(out, "garbage: {}\nsize-garbage: {}", garbage.count, size(&garbage))?;
    let alternates = repo.objects.store().map_or(Ok(Vec::new()), |store| store.store_ref().alternate_db_paths())?;
    let style = PathStyle::new(repo, false, false)?;
    alternates.iter().try_for_each(|path| put!(out, "alternate: ", style.show(of_path(path)), "\n"))?;
    Ok(0)
}
