//! Commits, read and written.

use bstr::{BString, ByteSlice};

use super::{HashKind, Kind, Objects, corrupt};
use crate::base::Result;
use crate::base::bytes::split_at_byte;
use crate::git::ObjectId;
use crate::git::identity::Signature;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit {
    pub tree: ObjectId,
    pub parents: Vec<ObjectId>,
    pub author: Signature,
    pub committer: Signature,
    pub encoding: Option<BString>,
    /// Such as `gpgsig` and `mergetag`.
    pub extra_headers: Vec<(BString, BString)>,
    pub message: BString,
}

impl Commit {
    pub fn new(
        tree: ObjectId,
        parents: Vec<ObjectId>,
        author: Signature,
        committer: Signature,
        message: BString,
    ) -> Self {
        Self { tree, parents, author, committer, encoding: None, extra_headers: Vec::new(), message }
    }

    /// Only the tree and the parents must be sound. gitoxide's parser also refuses the odd identities that old
    /// histories hold, and that Git reads.
    fn parse(data: &[u8], hash: HashKind) -> Option<Self> {
        let gap = data.windows(2).position(|pair| pair == b"\n\n");
        let (headers, message) = gap.map_or((data, &b""[..]), |at| (&data[..at], &data[at + 2..]));
        let mut lines = headers.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()).peekable();
        let id = |digits: &[u8]| ObjectId::from_hex(digits).ok().filter(|id| id.kind() == hash);
        let tree = id(lines.next()?.strip_prefix(b"tree ")?)?;
        let mut parents = Vec::new();
        while let Some(line) = lines.next_if(|line| line.starts_with(b"parent ")) {
            parents.push(id(&line["parent ".len()..])?);
        }
        let mut commit = Self::new(tree, parents, Signature::default(), Signature::default(), message.into());
        while let Some(line) = lines.next() {
            match split_at_byte(line, b' ').unwrap_or((line, b"")) {
                (b"author", value) => commit.author = Signature::parse(value),
                (b"committer", value) => commit.committer = Signature::parse(value),
                (b"encoding", value) => commit.encoding = Some(value.into()),
                (name, value) => {
                    let mut text = BString::from(value);
                    while let Some(more) = lines.next_if(|line| line.starts_with(b" ")) {
                        text.extend(b"\n".iter().chain(&more[1..]));
                    }
                    if text.len() > value.len() {
                        text.push(b'\n');
                    }
                    commit.extra_headers.push((name.into(), text));
                }
            }
        }
        Some(commit)
    }

    /// The first paragraph, on one line.
    pub fn subject(&self) -> BString {
        let lines = self.message.lines().map(<[u8]>::trim_ascii_end).skip_while(|line| line.is_empty());
        bstr::join(" ", lines.take_while(|line| !line.is_empty())).into()
    }

    pub fn to_bytes(&self) -> BString {
        let mut headers = vec![cat!("tree ", self.tree.to_string())];
        headers.extend(self.parents.iter().map(|parent| cat!("parent ", parent.to_string())));
        headers.extend([cat!("author ", self.author.line()), cat!("committer ", self.committer.line())]);
        headers.extend(self.encoding.iter().map(|encoding| cat!("encoding ", encoding)));
        for (name, value) in &self.extra_headers {
            headers.push(cat!(name, " ", value.strip_suffix(b"\n").unwrap_or(value).replace("\n", "\n ")));
        }
        cat!(bstr::join("\n", headers), "\n\n", self.message)
    }
}

impl Objects {
    /// The commit as stored. `Repo::commit` also knows where a shallow history ends.
    pub fn commit(&self, id: ObjectId) -> Result<Commit> {
        let data = self.read_as(Kind::Commit, id)?;
        Commit::parse(&data, self.hash).ok_or_else(|| corrupt(id, "it does not name its tree and parents"))
    }
}
