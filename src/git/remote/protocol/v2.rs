//! Version 2, as gitprotocol-v2(5) describes it. The server lists its refs only when it is asked to.

use bstr::{BString, ByteSlice};
use gix_packetline::blocking_io::encode;

use super::{AGENT, Lines, Session, check_hash, checked_name, garbled, parse_id, read_boundary, section};
use crate::base::Result;
use crate::git::remote::{Advertisement, Boundary, Depth, RemoteRef, Wanted};

impl Session<'_> {
    /// The value of a capability, such as the features of a command.
    fn offer(&self, name: &str) -> Option<&[u8]> {
        let mut offers = self.capabilities.iter().map(|line| line.split_once_str("=").unwrap_or((line, b"")));
        offers.find(|(key, _)| *key == name.as_bytes()).map(|(_, value)| value)
    }

    pub(super) fn has_feature(&self, command: &str, feature: &str) -> bool {
        self.offer(command).is_some_and(|features| features.split_str(" ").any(|word| word == feature.as_bytes()))
    }

    fn uses_sha256(&self) -> bool {
        self.offer("object-format") == Some(b"sha256")
    }

    fn command(&mut self, name: &str, arguments: Vec<String>) -> Result {
        if self.offer(name).is_none() {
            return Err(fatal!("the server does not support '{name}'"));
        }
        let mut head = vec![format!("command={name}")];
        if self.offer("agent").is_some() {
            head.push(AGENT.into());
        }
        if self.uses_sha256() {
            head.push("object-format=sha256".into());
        }
        let request = Self::compose(|mut out| {
            for line in head {
                encode::text_to_write(line.as_bytes(), &mut out)?;
            }
            encode::delim_to_write(&mut out)?;
            section(out, arguments)
        })?;
        self.channel.send(request)
    }

    /// Every ref. None is left out by prefix, since the broker goes by this list for what the remote has.
    pub(super) fn list_refs(&mut self) -> Result<Advertisement> {
        let mut arguments = vec!["symrefs".to_owned(), "peel".to_owned()];
        if self.has_feature("ls-refs", "unborn") {
            arguments.push("unborn".into());
        }
        self.command("ls-refs", arguments)?;
        let mut listing = Advertisement { sha256: self.uses_sha256(), ..Advertisement::default() };
        let mut lines = Lines::new(self.transfers, &mut self.channel);
        while let Some(line) = lines.next()? {
            let words: Vec<&[u8]> = line.strip_suffix(b"\n").unwrap_or(line).split_str(" ").collect();
            let [id, name, attributes @ ..] = &words[..] else { return Err(garbled("a line that is no ref")) };
            let attribute = |start: &str| attributes.iter().find_map(|word| word.strip_prefix(start.as_bytes()));
            let name = checked_name(name)?;
            if name.0 == "HEAD" {
                listing.head = attribute("symref-target:").map(checked_name).transpose()?;
            }
            if *id != b"unborn" {
                let peeled = attribute("peeled:").map(parse_id).transpose()?;
                listing.refs.push(RemoteRef { name, id: parse_id(id)?, peeled });
            }
        }
        listing.refs.sort_by(|one, other| one.name.cmp(&other.name));
        listing.refs.dedup_by(|later, first| later.name == first.name);
        check_hash(listing.refs.iter().flat_map(|found| [found.id.0, found.target()]), listing.sha256)?;
        Ok(listing)
    }

    /// Asks for a pack, and reads the answer up to where the pack begins.
    pub(super) fn request_pack_v2(&mut self, wanted: &Wanted) -> Result<Boundary> {
        let is_shallow = wanted.depth != Depth::Unchanged || !wanted.shallow.is_empty();
        if is_shallow && !self.has_feature("fetch", "shallow") {
            return Err(fatal!("the server does not support 'shallow'"));
        }
        let mut arguments = ["ofs-delta", "include-tag", "no-progress"].map(String::from).to_vec();
        if !wanted.is_partial {
            arguments.push("thin-pack".into());
        }
        arguments.extend(wanted.filter.iter().map(|filter| format!("filter {filter}")));
        arguments.extend(wanted.shallow.iter().map(|id| format!("shallow {}", id.0)));
        match wanted.depth {
            Depth::Unchanged => {}
            Depth::Cut => arguments.extend(wanted.cut.lines()),
            Depth::Commits(depth) => arguments.push(format!("deepen {depth}")),
            Depth::More(depth) => arguments.extend([format!("deepen {depth}"), "deepen-relative".into()]),
        }
        arguments.extend(wanted.wants.iter().map(|id| format!("want {}", id.0)));
        arguments.extend(wanted.haves.iter().map(|id| format!("have {}", id.0)));
        arguments.push("done".into());
        self.command("fetch", arguments)?;
        let mut lines = Lines::new(self.transfers, &mut self.channel);
        let mut boundary = Boundary::default();
        let mut heading = lines.next()?.map(|line| BString::from(line.trim_ascii_end()));
        if heading.as_ref().is_some_and(|heading| heading == "shallow-info") {
            boundary = read_boundary(&mut lines)?;
            heading = lines.next()?.map(|line| line.trim_ascii_end().into());
        }
        if heading.is_none_or(|heading| heading != "packfile") {
            return Err(garbled("no pack"));
        }
        Ok(boundary)
    }
}
