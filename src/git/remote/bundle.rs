//! A bundle, as gitformat-bundle(5) describes it: a list of refs and a pack, in one file. It only reads.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};

use super::{Advertisement, Boundary, Depth, RemoteRef, Wanted};
use crate::base::{Context, Result};
use crate::git::objects::{HashKind, Id};
use crate::git::repo::refs;
use crate::git::{ObjectId, Repo, connectivity};

const SIGNATURES: [&[u8]; 2] = [b"# v2 git bundle\n", b"# v3 git bundle\n"];
const MAX_HEADER_BYTES: u64 = 256 << 20;

pub struct Header {
    pub hash: HashKind,
    /// The commits that the pack builds on, each with a comment.
    pub prerequisites: Vec<(ObjectId, BString)>,
    pub refs: Vec<(ObjectId, BString)>,
}

impl Header {
    /// Leaves `from` at the pack. `None` if it is no bundle.
    pub fn read(from: &mut dyn BufRead) -> Result<Option<Self>> {
        let mut from = from.take(MAX_HEADER_BYTES);
        let mut line = Vec::new();
        from.by_ref().take(SIGNATURES[0].len() as u64).read_to_end(&mut line)?;
        if !SIGNATURES.contains(&line.as_slice()) {
            return Ok(None);
        }
        let mut header = Self { hash: HashKind::Sha1, prerequisites: Vec::new(), refs: Vec::new() };
        loop {
            line.clear();
            from.read_until(b'\n', &mut line)?;
            match line.strip_suffix(b"\n").ok_or_else(|| fatal!("the bundle ends within its list of refs"))? {
                b"" => return Ok(Some(header)),
                b"@object-format=sha1" => header.hash = HashKind::Sha1,
                b"@object-format=sha256" => header.hash = HashKind::Sha256,
                [b'@', name @ ..] => {
                    return Err(fatal!("the bundle needs the capability '{}'", name.as_bstr())
                        .hint("make it again without --filter"));
                }
                [b'-', rest @ ..] => header.prerequisites.push(header.entry(rest)?),
                line => header.refs.push(header.entry(line)?),
            }
        }
    }

    fn entry(&self, line: &[u8]) -> Result<(ObjectId, BString)> {
        let (hex, name) = line.split_once_str(" ").unwrap_or((line, b""));
        let id = ObjectId::from_hex(hex).ok().filter(|id| id.kind() == self.hash);
        Ok((id.ok_or_else(|| fatal!("unrecognized header in the bundle: {}", line.as_bstr()))?, name.into()))
    }

    /// In version 3 if that is asked for or needed.
    pub fn write(&self, version_3: bool, out: &mut dyn Write) -> Result {
        if version_3 || self.hash != HashKind::Sha1 {
            put!(out, SIGNATURES[1], format!("@object-format={}\n", self.hash))?;
        } else {
            put!(out, SIGNATURES[0])?;
        }
        for (id, comment) in &self.prerequisites {
            put!(out, format!("-{id} "), comment, "\n")?;
        }
        for (id, name) in &self.refs {
            put!(out, format!("{id} "), name, "\n")?;
        }
        Ok(put!(out, "\n")?)
    }
}

/// Fails unless the repository has each of these commits with its history.
pub fn require_prerequisites(repo: &Repo, ids: &[ObjectId]) -> Result {
    let present = connectivity::connected(repo, ids.iter().copied())?;
    let lacking: String = ids.iter().filter(|id| !present.contains(*id)).map(|id| format!("\n{id}")).collect();
    if lacking.is_empty() {
        return Ok(());
    }
    Err(failed!("Repository lacks these prerequisite commits:{lacking}").hint("fetch those first"))
}

/// A bundle that stands for a remote.
pub struct Bundle {
    header: Header,
    pack: BufReader<File>,
}

impl Bundle {
    /// `None` if there is none at `path`, with or without its usual ending.
    pub fn at(path: &Path) -> Result<Option<Self>> {
        let candidates: [PathBuf; 2] = [path.to_owned(), path.with_added_extension("bundle")];
        // A link beside the path could lead anywhere, and only the path itself has been admitted.
        let is_file = |file: &PathBuf| file.symlink_metadata().is_ok_and(|meta| meta.is_file());
        let Some(file) = candidates.into_iter().find(is_file).filter(|_| !path.is_dir()) else { return Ok(None) };
        let mut pack = BufReader::new(File::open(&file).context(|| format!("cannot open '{}'", file.display()))?);
        Ok(Header::read(&mut pack)?.map(|header| Self { header, pack }))
    }

    pub fn advertisement(self) -> Result<Advertisement> {
        let mut listed = Vec::new();
        for (id, name) in self.header.refs {
            if name != "HEAD" && !(name.starts_with(b"refs/") && refs::is_valid(&name)) {
                return Err(fatal!("the bundle has a ref with the invalid name '{name}'"));
            }
            listed.push(RemoteRef { name: name.into(), id: Id(id), peeled: None });
        }
        listed.sort_by(|one, other| one.name.cmp(&other.name));
        listed.dedup_by(|later, first| later.name == first.name);
        let prerequisites = self.header.prerequisites.into_iter().map(|(id, _)| Id(id)).collect();
        let sha256 = self.header.hash == HashKind::Sha256;
        Ok(Advertisement { refs: listed, head: None, sha256, bundle: Some(prerequisites) })
    }

    pub fn download(mut self, wanted: &Wanted, out: &mut dyn Write) -> Result<Boundary> {
        if wanted.depth != Depth::Unchanged {
            return Err(fatal!("a bundle is fetched whole").hint("leave out --depth"));
        }
        std::io::copy(&mut self.pack, out)?;
        Ok(Boundary { unfiltered: true, ..Boundary::default() })
    }
}
