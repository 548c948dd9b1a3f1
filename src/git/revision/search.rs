//! Commits by their messages: `:/text` and `REV^{/text}`.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use crate::base::Result;
use crate::git::objects::Kind;
use crate::git::regex::{Dialect, Syntax};
use crate::git::{ObjectId, Repo};

/// The youngest commit that `tips` lead to and whose message matches. `!-` before the pattern negates it.
pub(super) fn search_messages(
    repo: &Repo,
    tips: impl IntoIterator<Item = ObjectId>,
    pattern: &[u8],
) -> Result<Option<ObjectId>> {
    let (pattern, wanted) = match pattern {
        [b'!', b'-', rest @ ..] => (rest, false),
        [b'!', b'!', ..] => (&pattern[1..], true),
        [b'!', ..] => return Ok(None),
        _ => (pattern, true),
    };
    let dialect = Dialect::new(&repo.call, Syntax::Extended, false);
    // The message is one text here, not a series of lines.
    let regex = dialect.translate(pattern).and_then(|pattern| dialect.build(&format!("(?s-m:{pattern})")));
    let Ok(regex) = regex else { return Ok(None) };
    let mut reached = Vec::new();
    for tip in tips {
        reached.extend(repo.objects.peel(tip, Some(Kind::Commit))?);
    }
    let (mut queue, mut matched) = (BinaryHeap::new(), HashMap::new());
    loop {
        for id in reached {
            if !matched.contains_key(&id) {
                let commit = repo.commit(id)?;
                queue.push((commit.committer.time.seconds, Reverse(matched.len()), id, commit.parents));
                matched.insert(id, regex.is_match(&commit.message));
            }
        }
        let Some((_, _, id, parents)) = queue.pop() else { return Ok(None) };
        if matched.get(&id) == Some(&wanted) {
            return Ok(Some(id));
        }
        reached = parents;
    }
}
