//! Passes a spool from a worker to its broker, which hashes each object as it arrives.
//!
//! Each object is a line `ID KIND SIZE PURPOSE FORM LENGTH` and LENGTH bytes, `raw` or `zlib`. An empty line ends them.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use super::{Item, MEMORY_BYTES, Place, Purpose, Slice, Spool};
use crate::base::{Error, Halt, Result};
use crate::git::ObjectId;
use crate::git::objects::expansion::MAX_PATHS;
use crate::git::objects::{HashKind, Kind, locked};

/// For the objects of one plan: those that are held in memory, and all of them once they are inflated.
const MAX_HELD_BYTES: u64 = 1 << 30;
const MAX_TOTAL_BYTES: u64 = 64 << 30;
/// The broker reads a commit, a tree or a tag whole.
const MAX_PARSED_BYTES: u64 = 256 << 20;

struct Header {
    id: ObjectId,
    kind: Kind,
    size: u64,
    purpose: Purpose,
    is_raw: bool,
    length: u64,
}

impl Header {
    fn parse(line: &str) -> Option<Self> {
        let [id, kind, size, purpose, form, length] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Self {
            id: ObjectId::from_hex(id.as_bytes()).ok()?,
            kind: Kind::from_bytes(kind.as_bytes()).ok()?,
            size: size.parse().ok()?,
            purpose: if purpose == "publish" { Purpose::Publish } else { Purpose::Content },
            is_raw: form == "raw",
            length: length.parse().ok()?,
        })
    }

    /// Sees that `content` is the object that this names, and no longer.
    fn check(&self, hash: HashKind, content: impl Read) -> Result {
        let mut hashing = gix_hash::io::Write::new(io::sink(), hash);
        hashing.hash.update(&gix_object::encode::loose_header(self.kind, self.size));
        let size = io::copy(&mut content.take(self.size + 1), &mut hashing)?;
        if size != self.size || hashing.hash.try_finalize()? != self.id {
            return Err(refusal(format!("object {} has other content than its id names", self.id)));
        }
        Ok(())
    }
}

fn refusal(why: impl std::fmt::Display) -> Error {
    Error::denied(format!("the objects for this command are refused: {why}")).hint("nothing was changed")
}

impl Spool {
    pub fn send(&self, to: &mut dyn Write) -> Result {
        let items = locked(&self.items).clone();
        for (id, Item { kind, size, purpose, place }) in items {
            let purpose = if purpose == Purpose::Publish { "publish" } else { "content" };
            match place {
                Place::Memory(data) => {
                    writeln!(to, "{id} {kind} {size} {purpose} raw {size}")?;
                    to.write_all(&data)?;
                }
                Place::Compressed(mut slice) => {
                    writeln!(to, "{id} {kind} {size} {purpose} zlib {}", slice.length)?;
                    io::copy(&mut slice, to)?;
                }
            }
        }
        Ok(writeln!(to)?)
    }

    /// Large objects wait in `folder`.
    pub fn receive(from: &mut dyn BufRead, hash: HashKind, folder: &Path, halt: &Halt) -> Result<Self> {
        let spool = Self::in_folder(folder);
        let (mut held, mut total) = (0_u64, 0_u64);
        for _ in 0..=MAX_PATHS {
            halt.check()?;
            let mut line = String::new();
            from.take(256).read_line(&mut line)?;
            if line == "\n" {
                return Ok(spool);
            }
            let header = Header::parse(&line).ok_or_else(|| refusal("their list is malformed"))?;
            total = total.saturating_add(header.size.max(header.length));
            if header.is_raw {
                held = held.saturating_add(header.length);
            }
            let largest = match header.kind {
                Kind::Blob if header.is_raw => MEMORY_BYTES,
                Kind::Blob => MAX_TOTAL_BYTES,
                _ => MAX_PARSED_BYTES,
            };
            if header.size > largest || held > MAX_HELD_BYTES || total > MAX_TOTAL_BYTES {
                return Err(refusal(format!("with the {} {}, they are too large", header.kind, header.id))
                    .hint("nothing was changed; do it in smaller steps"));
            }
            let place = spool.take_in(&header, hash, &mut from.take(header.length))?;
            spool.insert(header.id, Item { kind: header.kind, size: header.size, purpose: header.purpose, place });
        }
        Err(refusal(format!("there are more than {MAX_PATHS}")).hint("nothing was changed; do it in smaller steps"))
    }

    fn take_in(&self, header: &Header, hash: HashKind, bytes: &mut dyn Read) -> Result<Place> {
        if header.is_raw {
            let mut data = Vec::new();
            bytes.read_to_end(&mut data)?;
            header.check(hash, data.as_slice())?;
            return Ok(Place::Memory(data.into()));
        }
        let (_, slice): (_, Slice) = self.spill(|mut file| Ok(io::copy(bytes, &mut file)?))?;
        let mut inflated = flate2::bufread::ZlibDecoder::new(BufReader::new(slice.clone()));
        header.check(hash, &mut inflated)?;
        // These very bytes may go in a pack.
        if inflated.total_in() != header.length {
            return Err(refusal(format!("other bytes follow object {}", header.id)));
        }
        Ok(Place::Compressed(slice))
    }
}
