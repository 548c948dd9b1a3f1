//! A file's conflicts in the form that Git's `technical/rerere` describes: without labels or bases, and with each pair
//! of sides in order. So the same conflict has one id, whichever branch is merged into the other.

use bstr::{BString, ByteSlice};

use crate::base::Result;
use crate::git::objects::HashKind;

const MAX_NESTING: usize = 32;

pub struct Normalized {
    pub text: Vec<u8>,
    /// `None` if it has no conflict.
    pub id: Option<String>,
}

struct Reader<'a> {
    lines: bstr::LinesWithTerminator<'a>,
    marker_size: usize,
}

impl Reader<'_> {
    fn is_marker(&self, line: &[u8], sign: u8) -> bool {
        let Some((marker, [next, ..])) = line.split_at_checked(self.marker_size) else { return false };
        let has_label = sign == b'<' || sign == b'>';
        marker.iter().all(|byte| *byte == sign) && if has_label { *next == b' ' } else { next.is_ascii_whitespace() }
    }

    /// The sides of a conflict whose first line has been read. `None` if its markers are out of order.
    fn sides(&mut self, depth: usize) -> Option<[BString; 2]> {
        // Ours, the base and theirs.
        let mut parts: [BString; 3] = Default::default();
        let mut at = 0;
        while let Some(line) = self.lines.next().filter(|_| depth < MAX_NESTING) {
            if self.is_marker(line, b'<') {
                let inner = self.sides(depth + 1)?;
                parts[at].extend_from_slice(&self.written(&inner));
            } else if self.is_marker(line, b'|') {
                at = (at == 0).then_some(1)?;
            } else if self.is_marker(line, b'=') {
                at = (at < 2).then_some(2)?;
            } else if self.is_marker(line, b'>') {
                let [ours, _, theirs] = parts;
                let mut sides = [ours, theirs];
                sides.sort();
                return (at == 2).then_some(sides);
            } else {
                parts[at].extend_from_slice(line);
            }
        }
        None
    }

    fn written(&self, [one, other]: &[BString; 2]) -> BString {
        let marker = |sign: &str| sign.repeat(self.marker_size) + "\n";
        cat!(marker("<"), one, marker("="), other, marker(">"))
    }
}

/// `None` if its markers make no sense.
pub fn normalize(text: &[u8], marker_size: usize, hash: HashKind) -> Result<Option<Normalized>> {
    let mut reader = Reader { lines: text.lines_with_terminator(), marker_size };
    let (mut normalized, mut hasher, mut has_conflict) = (Vec::new(), gix_hash::hasher(hash), false);
    while let Some(line) = reader.lines.next() {
        if !reader.is_marker(line, b'<') {
            normalized.extend_from_slice(line);
            continue;
        }
        let Some(sides) = reader.sides(0) else { return Ok(None) };
        normalized.extend_from_slice(&reader.written(&sides));
        hasher.update(&cat!(sides[0], "\0", sides[1], "\0"));
        has_conflict = true;
    }
    let id = hasher.try_finalize()?.to_string();
    Ok(Some(Normalized { text: normalized, id: has_conflict.then_some(id) }))
}
