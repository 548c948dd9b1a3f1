//! Reads one table, as Git's `technical/reftable` describes it. Indexes are passed over, since every record is wanted.

use std::io::Read;
use std::ops::RangeInclusive;

use bstr::{BString, ByteSlice};
use gix_date::Time;

use super::{LogKey, Logs, RefRecord, Refs};
use crate::git::ObjectId;
use crate::git::identity::Signature;
use crate::git::objects::HashKind;
use crate::git::repo::Target;
use crate::git::repo::reflog::LogEntry;

pub const MAGIC: &[u8] = b"REFT";
pub const REF_BLOCK: u8 = b'r';
pub const LOG_BLOCK: u8 = b'g';
pub const INDEX_BLOCK: u8 = b'i';
/// A block's type and its 24-bit length.
pub const BLOCK_HEADER_BYTES: usize = 4;
/// What follows the repeated header at a table's end: five positions and a checksum.
const FOOTER_BYTES: usize = 5 * 8 + 4;

/// The three bits beside the length of a record's key.
pub mod value {
    pub const DELETED: u8 = 0;
    pub const ID: u8 = 1;
    pub const PEELED_ID: u8 = 2;
    pub const SYMBOLIC: u8 = 3;
    pub const LOG_ENTRY: u8 = 1;
}

/// Each method gives `None` if the data ends too soon.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn number(&mut self, bytes: usize) -> Option<u64> {
        Some(self.take(bytes)?.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)))
    }

    fn size(&mut self, bytes: usize) -> Option<usize> {
        self.number(bytes)?.try_into().ok()
    }

    fn varint(&mut self) -> Option<u64> {
        let mut byte = self.number(1)?;
        let mut number = byte & 0x7f;
        while byte & 0x80 != 0 {
            byte = self.number(1)?;
            number = number.checked_add(1)?.checked_mul(0x80)? | (byte & 0x7f);
        }
        Some(number)
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        let length = self.varint()?.try_into().ok()?;
        self.take(length)
    }

    fn id(&mut self, hash: HashKind) -> Option<ObjectId> {
        ObjectId::try_from(self.take(hash.len_in_bytes())?).ok()
    }

    /// Turns the previous record's `key` into this one's, and gives the type of its value.
    fn key(&mut self, key: &mut BString) -> Option<u8> {
        let shared = usize::try_from(self.varint()?).ok().filter(|shared| *shared <= key.len())?;
        let length_and_type = self.varint()?;
        key.truncate(shared);
        key.extend_from_slice(self.take((length_and_type >> 3).try_into().ok()?)?);
        Some((length_and_type & 7) as u8)
    }
}

/// A block's records, without the table of restart points that ends it.
fn records(body: &[u8]) -> Option<Fields<'_>> {
    let (rest, count) = body.split_last_chunk()?;
    let restarts = 3 * usize::from(u16::from_be_bytes(*count));
    Some(Fields(&rest[..rest.len().checked_sub(restarts)?]))
}

pub struct Table {
    pub name: BString,
    pub hash: HashKind,
    pub updates: RangeInclusive<u64>,
    /// All but the footer.
    data: Vec<u8>,
    header_bytes: usize,
    block_bytes: usize,
    /// Zero also stands for a table that begins with its logs.
    logs_at: usize,
}

impl Table {
    /// `None`, here and below, if it is damaged.
    pub fn parse(name: BString, mut data: Vec<u8>) -> Option<Self> {
        let mut header = Fields(data.strip_prefix(MAGIC)?);
        let version = header.number(1)?;
        let block_bytes = header.size(3)?;
        let updates = header.number(8)?..=header.number(8)?;
        let hash = match version {
            1 => HashKind::Sha1,
            2 => match header.take(4)? {
                b"sha1" => HashKind::Sha1,
                b"s256" => HashKind::Sha256,
                _ => return None,
            },
            _ => return None,
        };
        let header_bytes = data.len() - header.0.len();
        let end = data.len().checked_sub(header_bytes + FOOTER_BYTES).filter(|end| *end >= header_bytes)?;
        let (footer, checksum) = data[end..].split_last_chunk()?;
        if super::encode::checksum(footer) != *checksum {
            return None;
        }
        let logs_at = Fields(footer.strip_prefix(&data[..header_bytes])?.get(3 * 8..)?).size(8)?;
        data.truncate(end);
        Some(Self { name, hash, updates, data, header_bytes, block_bytes, logs_at })
    }

    pub fn size(&self) -> usize {
        self.data.len()
    }

    /// Where the block at `start` has its type. The first one counts the file's header as its own.
    fn header_of(&self, start: usize) -> usize {
        if start == 0 { self.header_bytes } else { start }
    }

    /// Lays its refs over those of older tables.
    pub fn read_refs(&self, refs: &mut Refs) -> Option<()> {
        let mut start = 0;
        while self.data.get(self.header_of(start)) == Some(&REF_BLOCK) {
            let header = self.header_of(start);
            let end = start + Fields(&self.data[header + 1..]).size(3)?;
            let mut fields = records(self.data.get(header + BLOCK_HEADER_BYTES..end)?)?;
            let mut name = BString::default();
            while !fields.0.is_empty() {
                let kind = fields.key(&mut name)?;
                refs.insert(name.clone(), self.ref_record(kind, &mut fields)?);
            }
            let is_padded = self.data.get(end) == Some(&0);
            start = if is_padded { Some(start + self.block_bytes).filter(|next| *next > end)? } else { end };
        }
        let next = self.data.get(self.header_of(start));
        matches!(next, None | Some(&(INDEX_BLOCK | LOG_BLOCK | b'o'))).then_some(())
    }

    fn ref_record(&self, kind: u8, fields: &mut Fields) -> Option<RefRecord> {
        let update = self.updates.start().checked_add(fields.varint()?)?;
        let target = match kind {
            value::DELETED => None,
            value::ID | value::PEELED_ID => Some(Target::Id(fields.id(self.hash)?)),
            value::SYMBOLIC => Some(Target::Symbolic(fields.text()?.into())),
            _ => return None,
        };
        let peeled = if kind == value::PEELED_ID { Some(fields.id(self.hash)?) } else { None };
        Some(RefRecord { update, target, peeled })
    }

    /// Lays its log entries over those of older tables.
    pub fn read_logs(&self, logs: &mut Logs) -> Option<()> {
        let mut start = self.logs_at;
        while self.data.get(self.header_of(start)) == Some(&LOG_BLOCK) {
            let header = self.header_of(start);
            let packed_at = header + BLOCK_HEADER_BYTES;
            let length = Fields(&self.data[header + 1..]).size(3)?.checked_sub(packed_at - start)?;
            let mut unpacker = flate2::bufread::ZlibDecoder::new(self.data.get(packed_at..)?);
            let mut body = Vec::new();
            unpacker.by_ref().take(length as u64 + 1).read_to_end(&mut body).ok().filter(|read| *read == length)?;
            let mut fields = records(&body)?;
            let mut key = BString::default();
            while !fields.0.is_empty() {
                let entry = match fields.key(&mut key)? {
                    value::DELETED => None,
                    value::LOG_ENTRY => Some(self.log_entry(&mut fields)?),
                    _ => return None,
                };
                logs.insert(LogKey::parse(&key)?, entry);
            }
            start = packed_at + usize::try_from(unpacker.total_in()).ok()?;
        }
        (self.logs_at == 0 || start > self.logs_at).then_some(())
    }

    fn log_entry(&self, fields: &mut Fields) -> Option<LogEntry> {
        let old = fields.id(self.hash)?;
        let new = fields.id(self.hash)?;
        let name = fields.text()?.into();
        let email = fields.text()?.into();
        let seconds = fields.varint()?.cast_signed();
        // Git stores the zone's digits, such as -530, where the format's description has minutes.
        let zone = i32::from((fields.number(2)? as u16).cast_signed());
        let time = Time::new(seconds, zone / 100 * 3600 + zone % 100 * 60);
        let message = fields.text()?;
        let message = message.strip_suffix(b"\n").unwrap_or(message).as_bstr().into();
        Some(LogEntry { old, new, who: Signature { name, email, time }, message })
    }
}
