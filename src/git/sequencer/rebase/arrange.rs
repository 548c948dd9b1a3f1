//! Rearranges the list: `--autosquash` and `--exec`.

use std::collections::HashMap;

use bstr::BString;

use crate::base::Result;
use crate::git::objects::Kind;
use crate::git::sequencer::todo::{Command, Line, Reuse};
use crate::git::{ObjectId, Repo, revision};

const PREFIXES: [(&str, Command, Option<Reuse>); 3] = [
    ("fixup! ", Command::Fixup, None),
    ("amend! ", Command::Fixup, Some(Reuse::Verbatim)),
    ("squash! ", Command::Squash, None),
];

/// What the subject asks for, and what is left of it once all such prefixes are gone.
fn request(subject: &[u8]) -> Option<(Command, Option<Reuse>, &[u8])> {
    fn strip(text: &[u8]) -> Option<(Command, Option<Reuse>, &[u8])> {
        PREFIXES.iter().find_map(|(prefix, command, reuse)| {
            Some((*command, *reuse, text.strip_prefix(prefix.as_bytes())?.trim_ascii_start()))
        })
    }
    let (command, reuse, rest) = strip(subject)?;
    Some((command, reuse, std::iter::successors(Some(rest), |rest| Some(strip(rest)?.2)).last()?))
}

/// The commits seen so far, each by the number of its line.
#[derive(Default)]
struct Earlier {
    by_subject: HashMap<BString, usize>,
    by_id: HashMap<ObjectId, usize>,
    subjects: Vec<(usize, BString)>,
}

impl Earlier {
    fn find(&self, repo: &Repo, name: &[u8]) -> Option<usize> {
        let as_revision = || {
            let id = (!name.contains(&b' ')).then(|| revision::resolve_as(repo, name, Kind::Commit).ok())???;
            self.by_id.get(&id).copied()
        };
        let as_start = || self.subjects.iter().find(|(_, subject)| subject.starts_with(name)).map(|(at, _)| *at);
        self.by_subject.get(bstr::BStr::new(name)).copied().or_else(as_revision).or_else(as_start)
    }
}

/// Moves each `fixup!`, `amend!` and `squash!` commit to follow the one that it names.
pub fn autosquash(repo: &Repo, mut lines: Vec<Line>) -> Result<Vec<Line>> {
    let (mut earlier, mut followers, mut leaders) = (Earlier::default(), vec![Vec::new(); lines.len()], Vec::new());
    for (at, line) in lines.iter_mut().enumerate() {
        let Some(id) = line.commit else {
            leaders.push(at);
            continue;
        };
        let subject = repo.commit(id)?.subject();
        match request(&subject).and_then(|(command, reuse, name)| Some((command, reuse, earlier.find(repo, name)?))) {
            Some((command, reuse, leader)) if line.command == Command::Pick => {
                (line.command, line.reuse) = (command, reuse);
                followers[leader].push(at);
            }
            _ => {
                earlier.by_subject.entry(subject.clone()).or_insert(at);
                leaders.push(at);
            }
        }
        earlier.by_id.insert(id, at);
        earlier.subjects.push((at, subject));
    }
    let mut arranged = Vec::with_capacity(lines.len());
    leaders.reverse();
    while let Some(at) = leaders.pop() {
        arranged.push(lines[at].clone());
        leaders.extend(followers[at].iter().rev());
    }
    Ok(arranged)
}

/// Runs the scripts after each commit, once all that melds into it has.
pub fn with_scripts(lines: Vec<Line>, scripts: &[BString]) -> Vec<Line> {
    let mut arranged = Vec::new();
    for group in lines.chunk_by(|_, next| next.command.melds()) {
        arranged.extend_from_slice(group);
        if matches!(group[0].command, Command::Pick | Command::Merge) {
            arranged.extend(scripts.iter().map(|script| Line::new(Command::Exec, None, script.clone())));
        }
    }
    arranged
}
