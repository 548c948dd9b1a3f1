//! `git notes copy`.

use bstr::{BStr, ByteSlice};

use super::{object, sole_object};
use crate::base::{Error, Result};
use crate::git::args::Args;
use crate::git::notes::{self, NoteTree};
use crate::git::planner::Planner;
use crate::git::sequencer::stop_with;
use crate::git::{ObjectId, Repo};

const SUBJECT: &str = "Notes added by 'git notes copy'";

fn pair(repo: &Repo, line: &[u8]) -> Result<(ObjectId, ObjectId)> {
    let mut names = line.fields();
    let (from, to) =
        names.next().zip(names.next()).ok_or_else(|| fatal!("malformed input line: '{}'.", line.as_bstr()))?;
    Ok((object(repo, from)?, object(repo, to)?))
}

pub fn plan(planner: &mut Planner, args: &Args, mut tree: NoteTree, names: &[&BStr]) -> Result {
    if args.flag("stdin") || args.flag("for-rewrite") {
        return if names.is_empty() {
            from_input(planner, args, tree)
        } else {
            Err(Error::usage("too many arguments"))
        };
    }
    let (from, to) = names.split_first().ok_or_else(|| Error::usage("too few arguments"))?;
    let (from, to) = (object(&planner.repo, from)?, sole_object(&planner.repo, to)?);
    if tree.notes.contains_key(&to) {
        if !args.flag("force") {
            return Err(failed!(
                "Cannot copy notes. Found existing notes for object {to}. Use '-f' to overwrite existing notes"
            ));
        }
        put!(planner.err, format!("Overwriting existing notes for object {to}\n"))?;
    }
    let note = *tree.notes.get(&from).ok_or_else(|| failed!("missing notes on source object {from}. Cannot copy."))?;
    tree.notes.insert(to, note);
    tree.commit(planner, SUBJECT)
}

fn from_input(planner: &mut Planner, args: &Args, mut tree: NoteTree) -> Result {
    let input = planner.input(b"-")?;
    let pairs = input.lines().map(|line| pair(&planner.repo, line)).collect::<Result<Vec<_>>>()?;
    if let Some(command) = args.value("for-rewrite") {
        return notes::copy_rewritten(planner, &command.to_str_lossy(), &pairs, SUBJECT);
    }
    let before = tree.notes.clone();
    for (from, to) in pairs {
        if tree.notes.contains_key(&to) && !args.flag("force") {
            stop_with(
                planner,
                &failed!("failed to copy notes from '{from}' to '{to}'").hint("-f overwrites the note there"),
            );
        } else if let Some(note) = tree.notes.get(&from).copied() {
            tree.notes.insert(to, note);
        } else {
            tree.notes.remove(&to);
        }
    }
    if tree.notes == before { Ok(()) } else { tree.commit(planner, SUBJECT) }
}
