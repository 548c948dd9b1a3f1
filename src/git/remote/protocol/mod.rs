//! Git's pack protocol. Every server speaks version 0, which is the only one for pushing; [`v2`] has the other.
//!
//! Each exchange is one request and one response, so the same code serves HTTP and SSH.

mod v2;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::time::Instant;

use bstr::{BString, ByteSlice};
use gix_packetline::PacketLineRef;
use gix_packetline::blocking_io::{StreamingPeekableIter, encode};

use super::push::{Push, Report, Sent, Update};
use super::{Advertisement, Boundary, Depth, RemoteRef, Transfers, Wanted, hash_kind, pack};
use crate::base::{Bytes, Error, Result, text};
use crate::git::objects::Id;
use crate::git::repo::refs;
use crate::git::{ObjectId, Repo};

/// Of everything in a response but the pack.
const MAX_TEXT_BYTES: usize = 256 << 20;
const MAX_CAPABILITIES: usize = 1000;
/// A whole response may take this many times as long as a silence in it.
const PATIENCE_FACTOR: u32 = 120;
/// How a client offers version 2, in a header or a variable.
pub const OFFER_V2: &str = "version=2";
const AGENT: &str = concat!("agent=git/2.47.ztac-git-", env!("CARGO_PKG_VERSION"));

/// Reading it gives first the advertisement, and after [`Channel::send`] the response.
pub trait Channel: Read {
    fn send(&mut self, request: File) -> Result;

    /// Whether [`Self::send`] failed because the server turned the request away unread.
    fn was_turned_away(&self) -> bool {
        false
    }

    /// Ends a conversation in which nothing is asked.
    fn hang_up(&mut self) {}
}

pub struct Session<'a> {
    transfers: &'a Transfers<'a>,
    channel: Box<dyn Channel + 'a>,
    is_v2: bool,
    /// Empty in version 2, where a server begins with its capabilities alone.
    advertisement: Advertisement,
    capabilities: Vec<BString>,
    /// In version 0: where the remote's own history ends, if it is shallow.
    shallow: Vec<Id>,
}

struct Lines<R> {
    packets: StreamingPeekableIter<R>,
    deadline: Instant,
    text_left: usize,
}

fn garbled(what: impl std::fmt::Display) -> Error {
    fatal!("the server's answer makes no sense: {what}").hint("check that the address is a Git repository's")
}

fn parse_id(hex: &[u8]) -> Result<Id> {
    ObjectId::from_hex(hex).map(Id).map_err(|_| garbled("a bad object id"))
}

impl<R: Read> Lines<R> {
    fn new(transfers: &Transfers<'_>, from: R) -> Self {
        let deadline = Instant::now() + transfers.patience * PATIENCE_FACTOR;
        Self { packets: StreamingPeekableIter::new(from, &[], false), deadline, text_left: MAX_TEXT_BYTES }
    }

    /// `None` at a flush packet.
    fn next(&mut self) -> Result<Option<&[u8]>> {
        if Instant::now() > self.deadline {
            return Err(
                fatal!("the transfer is taking too long").hint("raise `timeout_seconds` under [remotes] in the policy")
            );
        }
        match self.packets.read_line() {
            Some(Ok(Ok(PacketLineRef::Data(data)))) => {
                let text = if data.first() == Some(&1) { 0 } else { data.len() };
                self.text_left = self.text_left.checked_sub(text).ok_or_else(|| garbled("it has no end"))?;
                data.strip_prefix(b"ERR ")
                    .map_or(Ok(Some(data)), |why| Err(fatal!("the server says: {}", why.trim_ascii().as_bstr())))
            }
            Some(Ok(Ok(_))) => Ok(None),
            Some(Ok(Err(_))) => Err(garbled("bad framing")),
            Some(Err(error)) if error.kind() != io::ErrorKind::UnexpectedEof => {
                Err(fatal!("the connection failed: {error}").hint("try again"))
            }
            _ => Err(fatal!("the server hung up unexpectedly").hint("try again")),
        }
    }

    /// Reads up to a flush packet, giving the data band to `data`. Returns what the server had to say.
    fn bands(
        &mut self,
        mut other: impl FnMut(&[u8]) -> Result,
        mut data: impl FnMut(&[u8]) -> Result,
    ) -> Result<BString> {
        let mut messages = BString::default();
        while let Some(packet) = self.next()? {
            match packet {
                [1, rest @ ..] => data(rest)?,
                [2, rest @ ..] if messages.len() < 1 << 16 => messages.extend_from_slice(rest),
                [2, ..] => {}
                [3, rest @ ..] => return Err(fatal!("the server says: {}", rest.trim_ascii().as_bstr())),
                _ => other(packet.trim_ascii_end())?,
            }
        }
        Ok(messages)
    }
}

/// Counts a pack's bytes as they pass, for the limit and the progress line.
struct Meter<'a> {
    transfers: &'a Transfers<'a>,
    bytes: u64,
}

impl Meter<'_> {
    fn add(&mut self, bytes: usize) -> Result {
        self.bytes += bytes as u64;
        (self.transfers.progress)(self.bytes);
        if self.bytes > self.transfers.max_pack_bytes {
            return Err(fatal!("the pack is larger than {} bytes", self.transfers.max_pack_bytes)
                .hint("fetch less with --depth, or raise `max_pack_bytes` under [remotes] in the policy"));
        }
        Ok(())
    }
}

impl<'a> Session<'a> {
    pub fn start(transfers: &'a Transfers<'a>, mut channel: Box<dyn Channel + 'a>) -> Result<Self> {
        let (mut lines, mut refs, mut capabilities) =
            (Lines::new(transfers, &mut channel), BTreeMap::new(), Vec::new());
        let mut shallow = Vec::new();
        while let Some(line) = lines.next()? {
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            if line.starts_with(b"# service=") {
                // Over HTTP this comes first, with a flush packet of its own.
                lines.next()?;
                continue;
            }
            if line == b"version 2" && refs.is_empty() {
                while let Some(capability) = lines.next()? {
                    if capabilities.len() == MAX_CAPABILITIES {
                        return Err(garbled("it has no end"));
                    }
                    capabilities.push(capability.trim_ascii_end().into());
                }
                return Ok(Self {
                    transfers,
                    channel,
                    is_v2: true,
                    advertisement: Advertisement::default(),
                    capabilities,
                    shallow,
                });
            }
            let (line, offered) = line.split_once_str("\0").unwrap_or((line, b""));
            // Only the first list counts, as in Git, so that a server can't make it grow without end.
            if capabilities.is_empty() {
                capabilities.extend(offered.split_str(" ").filter(|word| !word.is_empty()).map(BString::from));
            }
            let (id, name) = line.split_once_str(" ").ok_or_else(|| garbled("a line that is no ref"))?;
            if id == b"shallow" {
                shallow.push(parse_id(name)?);
                continue;
            }
            if id == b"version" || matches!(name, b"capabilities^{}" | b".have") {
                continue;
            }
            let (id, tag) = (parse_id(id)?, name.strip_suffix(b"^{}"));
            let found = refs.entry(checked_name(tag.unwrap_or(name))?);
            let found = found.or_insert_with_key(|name| RemoteRef { name: name.clone(), id, peeled: None });
            found.peeled = tag.map(|_| id);
        }
        let head =
            capabilities.iter().find_map(|word| word.strip_prefix(b"symref=HEAD:")).map(checked_name).transpose()?;
        let sha256 = capabilities.iter().any(|word| word == "object-format=sha256");
        check_hash(refs.values().flat_map(|found| [found.id.0, found.target()]), sha256)?;
        Ok(Self {
            transfers,
            channel,
            is_v2: false,
            advertisement: Advertisement { refs: refs.into_values().collect(), head, sha256, bundle: None },
            capabilities,
            shallow,
        })
    }

    pub fn into_advertisement(mut self) -> Result<Advertisement> {
        if self.is_v2 {
            return self.list_refs();
        }
        self.channel.hang_up();
        Ok(self.advertisement)
    }

    /// Those of `optional` that the server offers, and all of `needed`.
    fn choose(&self, optional: &[&'a str], needed: &[(&'a str, bool)]) -> Result<String> {
        let offers = |name: &str| self.capabilities.iter().any(|word| word == name);
        let needed = needed.iter().filter(|(_, wanted)| *wanted).map(|(name, _)| *name);
        if let Some(missing) = needed.clone().find(|name| !offers(name)) {
            return Err(fatal!("the server does not support '{missing}'"));
        }
        let format = self.advertisement.sha256.then_some("object-format=sha256");
        let agent = self.capabilities.iter().any(|word| word.starts_with(b"agent=")).then_some(AGENT);
        Ok(optional
            .iter()
            .copied()
            .filter(|name| offers(name))
            .chain(needed)
            .chain(format)
            .chain(agent)
            .collect::<Vec<_>>()
            .join(" "))
    }

    fn compose(write: impl FnOnce(&mut dyn Write) -> Result) -> Result<File> {
        let mut request = tempfile::tempfile()?;
        let mut out = BufWriter::new(&request);
        write(&mut out)?;
        out.flush()?;
        drop(out);
        request.rewind()?;
        Ok(request)
    }

    pub fn download(mut self, wanted: &Wanted, out: &mut dyn Write) -> Result<Boundary> {
        let filters = self.has_feature("fetch", "filter") || self.capabilities.iter().any(|word| word == "filter");
        let wanted = &Wanted { filter: wanted.filter.clone().filter(|_| filters), ..wanted.clone() };
        let boundary = if self.is_v2 { self.request_pack_v2(wanted)? } else { self.request_pack_v0(wanted)? };
        let mut boundary = Boundary { unfiltered: !filters, ..boundary };
        if wanted.depth == Depth::Unchanged {
            boundary.shallow.append(&mut self.shallow);
        }
        check_hash(boundary.shallow.iter().chain(&boundary.unshallow).map(|id| id.0), wanted.sha256)?;
        let mut meter = Meter { transfers: self.transfers, bytes: 0 };
        let acknowledges =
            |line: &[u8]| if line == b"NAK" || line.starts_with(b"ACK ") { Ok(()) } else { Err(garbled("no pack")) };
        let mut lines = Lines::new(self.transfers, &mut self.channel);
        lines.bands(acknowledges, |data| meter.add(data.len()).and_then(|()| Ok(out.write_all(data)?)))?;
        Ok(boundary)
    }

    /// Asks for a pack, and reads the answer up to the acknowledgements that come before it.
    fn request_pack_v0(&mut self, wanted: &Wanted) -> Result<Boundary> {
        let (deepens, relative) = (wanted.depth != Depth::Unchanged, matches!(wanted.depth, Depth::More(_)));
        let needed = [
            ("side-band-64k", true),
            ("shallow", deepens || !wanted.shallow.is_empty()),
            ("deepen-relative", relative),
            ("deepen-since", deepens && wanted.cut.since.is_some()),
            ("deepen-not", deepens && !wanted.cut.excluded.is_empty()),
            ("filter", wanted.filter.is_some()),
        ];
        // Azure DevOps refuses a client that asks for neither kind of acknowledgement.
        let is_detailed = self.capabilities.iter().any(|word| word == "multi_ack_detailed");
        let acknowledgement = if is_detailed { "multi_ack_detailed" } else { "multi_ack" };
        let mut optional = vec![acknowledgement, "ofs-delta", "include-tag", "no-progress"];
        if !wanted.is_partial {
            optional.push("thin-pack");
        }
        let capabilities = self.choose(&optional, &needed)?;
        let request = Self::compose(|out| {
            let mut lines: Vec<String> = wanted.wants.iter().map(|id| format!("want {}", id.0)).collect();
            lines.iter_mut().take(1).for_each(|first| *first += &format!(" {capabilities}"));
            lines.extend(wanted.shallow.iter().map(|id| format!("shallow {}", id.0)));
            if let Depth::Commits(depth) | Depth::More(depth) = wanted.depth {
                lines.push(format!("deepen {depth}"));
            }
            lines.extend(wanted.cut.lines().filter(|_| deepens));
            lines.extend(wanted.filter.iter().map(|filter| format!("filter {filter}")));
            section(out, lines)?;
            let haves = wanted.haves.iter().map(|id| format!("have {}", id.0)).chain(["done".into()]);
            Ok(haves.into_iter().try_for_each(|line| encode::text_to_write(line.as_bytes(), &mut *out).map(drop))?)
        })?;
        self.channel.send(request)?;
        if deepens {
            read_boundary(&mut Lines::new(self.transfers, &mut self.channel))
        } else {
            Ok(Boundary::default())
        }
    }

    pub fn upload(mut self, repo: &Repo, push: &Push) -> Result<Sent> {
        if self.is_v2 {
            return Err(garbled("a version of the protocol that has no push"));
        }
        let due = match push.due(&self.advertisement) {
            Ok(due) if !due.is_empty() => due,
            other => {
                self.channel.hang_up();
                return Ok(other.map_or_else(Sent::Moved, |_| Sent::Report(Default::default())));
            }
        };
        let deletes = due.iter().any(|update| update.new.is_none());
        let needed = [
            ("report-status", true),
            ("side-band-64k", true),
            ("atomic", push.atomic),
            ("push-options", !push.options.is_empty()),
        ];
        if deletes && self.capabilities.iter().all(|word| word != "delete-refs") {
            return Err(fatal!("the server does not support deleting refs"));
        }
        let optional: &[&str] =
            if push.is_one_proven_ref() && !push.atomic { &["quiet", "atomic"] } else { &["quiet"] };
        let capabilities = self.choose(optional, &needed)?;
        let request = Self::compose(|out| {
            let hex = |id: Option<Id>| id.map_or(repo.objects.null(), |id| id.0).to_string();
            let mut lines: Vec<BString> =
                due.iter().map(|update| cat!(hex(update.old), " ", hex(update.new), " ", update.name)).collect();
            lines.iter_mut().take(1).for_each(|first| *first = cat!(first, "\0", capabilities));
            lines.splice(0..0, repo.shallow()?.iter().map(|id| cat!("shallow ", id.to_string())));
            section(out, lines)?;
            if !push.options.is_empty() {
                section(out, &push.options)?;
            }
            let tips: Vec<ObjectId> = due.iter().filter_map(|update| Some(update.new?.0)).collect();
            if tips.is_empty() {
                Ok(())
            } else {
                pack::write(&repo.objects, pack::contents(repo, &tips, &push.known())?, out)
            }
        })?;
        match self.channel.send(request).and_then(|()| self.read_report(&due)) {
            Ok(report) => Ok(Sent::Report(report)),
            Err(error) if self.channel.was_turned_away() => Err(error),
            Err(error) => Ok(Sent::Unanswered(error)),
        }
    }

    fn read_report(&mut self, due: &[&Update]) -> Result<Report> {
        let transfers = self.transfers;
        let mut report = Vec::new();
        let no_other = |_: &[u8]| Err(garbled("no report"));
        let messages = Lines::new(transfers, &mut self.channel).bands(no_other, |data| {
            report.extend_from_slice(data);
            if report.len() > MAX_TEXT_BYTES { Err(garbled("it has no end")) } else { Ok(()) }
        })?;
        let mut lines = Lines::new(transfers, report.as_slice());
        let unpacked = lines
            .next()?
            .and_then(|line| line.trim_ascii_end().strip_prefix(b"unpack "))
            .ok_or_else(|| garbled("no report"))?;
        let unpack_failure = (unpacked != b"ok").then(|| Bytes(cat!("unpack failed: ", unpacked)));
        let mut unreported: BTreeSet<&[u8]> = due.iter().map(|update| update.name.as_slice()).collect();
        let mut refused: BTreeMap<Bytes, Bytes> = BTreeMap::new();
        while let Some(line) = lines.next()? {
            match line.trim_ascii_end().splitn_str(3, " ").collect::<Vec<_>>()[..] {
                [b"ok", name] => _ = unreported.remove(name),
                [b"ng", name, why] if unreported.remove(name) => _ = refused.insert(name.into(), why.into()),
                [b"ng", _, _] => {}
                _ => return Err(garbled("a bad report")),
            }
        }
        for name in unreported {
            let why =
                unpack_failure.clone().ok_or_else(|| fatal!("the server did not report on {}", name.as_bstr()))?;
            refused.insert(name.into(), why);
        }
        // A porcelain push prints these on standard output, which nothing else escapes.
        refused.values_mut().for_each(|why| *why = text::line(&*why).into());
        Ok(Report { refused, messages })
    }
}

fn read_boundary(lines: &mut Lines<impl Read>) -> Result<Boundary> {
    let mut boundary = Boundary::default();
    while let Some(line) = lines.next()? {
        match line.trim_ascii_end().split_once_str(" ") {
            Some((b"shallow", id)) => boundary.shallow.push(parse_id(id)?),
            Some((b"unshallow", id)) => boundary.unshallow.push(parse_id(id)?),
            _ => return Err(garbled("no shallow list")),
        }
    }
    Ok(boundary)
}

fn check_hash(mut ids: impl Iterator<Item = ObjectId>, sha256: bool) -> Result {
    if ids.all(|id| id.kind() == hash_kind(sha256)) {
        Ok(())
    } else {
        Err(garbled("object ids of another hash function"))
    }
}

fn checked_name(name: &[u8]) -> Result<Bytes> {
    if name == b"HEAD" || (name.starts_with(b"refs/") && refs::is_valid(name)) {
        return Ok(name.into());
    }
    Err(fatal!("the server offers a ref with the invalid name '{}'", name.as_bstr()).hint("have it removed there"))
}

/// Lines, and the flush packet that ends them.
fn section<T: AsRef<[u8]>>(mut out: &mut dyn Write, lines: impl IntoIterator<Item = T>) -> Result {
    lines.into_iter().try_for_each(|line| encode::text_to_write(line.as_ref(), &mut out).map(drop))?;
    Ok(encode::flush_to_write(out).map(drop)?)
}
