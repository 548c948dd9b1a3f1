//! Three-way merges of text, trees and commits, with the results and messages of Git's default strategy.
//!
//! A merge only adds objects. It runs no merge driver, and leaves the index and worktree to its caller.

mod content;
mod folders;
mod octopus;
mod options;
mod remark;
mod renames;
mod resolve;
mod subtree;
mod survey;
pub mod text;

use bstr::BString;

pub use content::file;
pub use octopus::{UNHANDLED, octopus};
pub use options::{Favor, FolderRenames, Labels, Options, Style};
pub use remark::Remark;

use super::index::Entry;
use super::worktree::Attributes;
use super::{Mode, ObjectId, Repo};
use crate::base::Result;
use crate::git::revision;
use survey::Survey;

/// Positions in each array of three.
const BASE: usize = 0;
const OURS: usize = 1;
const THEIRS: usize = 2;

/// Bounds the nesting of merges of merge bases.
const MAX_NESTING: usize = 200;

type Version = (Mode, ObjectId);

fn opposite(side: usize) -> usize {
    OURS + THEIRS - side
}

pub struct Merged {
    /// What belongs in the worktree, conflict markers and all.
    pub tree: ObjectId,
    /// The index entries at stages 1 to 3, sorted.
    pub conflicts: Vec<Entry>,
    /// A merge can fail with no path to blame, as when it is unclear where a folder went.
    pub clean: bool,
    /// The lines that Git prints on standard output.
    pub messages: BString,
    /// What those are made of, in the order of their paths.
    pub remarks: Vec<Remark>,
}

impl Merged {
    pub fn clean(tree: ObjectId) -> Self {
        Self { tree, conflicts: Vec::new(), clean: true, messages: BString::default(), remarks: Vec::new() }
    }

    /// Each conflicted path with its stages, as `Index::replace` takes them.
    pub fn stages(&self) -> impl Iterator<Item = (BString, Vec<Entry>)> {
        let paths = self.conflicts.chunk_by(|one, other| one.path == other.path);
        paths.map(|stages| (stages[0].path.0.clone(), stages.to_vec()))
    }
}

/// One merge of three trees, under way.
struct Merger<'a> {
    repo: &'a Repo,
    options: &'a Options,
    labels: &'a Labels,
    /// Above zero, the result is to stand in for several merge bases.
    nesting: usize,
    survey: Survey,
    /// What each version is brought into line with first, if that was asked for.
    renormalizing: Option<Attributes>,
    remarks: Vec<Remark>,
    conflicts: Vec<Entry>,
    clean: bool,
}

impl Merger<'_> {
    fn say(&mut self, kind: &'static str, path: &[u8], others: &[&[u8]], text: BString) {
        let others = others.iter().copied().map(BString::from).collect();
        self.remarks.push(Remark { kind, path: path.into(), others, text });
    }
}

/// Merges `[base, ours, theirs]`.
pub fn trees(repo: &Repo, trees: [ObjectId; 3], labels: &Labels, options: &Options) -> Result<Merged> {
    nested_trees(repo, trees, labels, options, 0)
}

fn nested_trees(
    repo: &Repo,
    mut trees: [ObjectId; 3],
    labels: &Labels,
    options: &Options,
    nesting: usize,
) -> Result<Merged> {
    if options.keeps_ours {
        return Ok(Merged::clean(trees[OURS]));
    }
    if let Some(folder) = &options.subtree {
        for side in [BASE, THEIRS] {
            trees[side] = subtree::shifted(&repo.objects, trees[OURS], trees[side], folder)?;
        }
    }
    let survey = Survey::of(&repo.objects, trees, options.recursive)?;
    let (remarks, conflicts) = Default::default();
    let renormalizing = options.renormalize.then(|| content::merged_attributes(repo, trees)).transpose()?;
    let mut merger = Merger { repo, options, labels, nesting, survey, renormalizing, remarks, conflicts, clean: true };
    merger.follow_renames()?;
    let tree = merger.resolve()?;
    let Merger { mut conflicts, mut remarks, clean, .. } = merger;
    conflicts.sort_by(|one, other| (&one.path, one.stage).cmp(&(&other.path, other.stage)));
    remarks.sort_by(|one, other| one.path.cmp(&other.path));
    let messages = if options.is_resolve {
        remark::lines_of_resolve(&remarks)
    } else if options.recursive {
        remark::lines(remarks.chunk_by(|one, other| one.path == other.path).rev().flatten())
    } else {
        remark::lines(&remarks)
    };
    Ok(Merged { tree, clean: clean && conflicts.is_empty(), conflicts, messages, remarks })
}

/// Merges the trees `[ours, theirs]`, known as `names`, whose commits have the merge bases `bases`.
pub fn over_bases(
    repo: &Repo,
    bases: &[ObjectId],
    sides: [ObjectId; 2],
    names: [&[u8]; 2],
    options: &Options,
) -> Result<Merged> {
    nested_over_bases(repo, bases, sides, names, options, 0)
}

fn nested_over_bases(
    repo: &Repo,
    bases: &[ObjectId],
    [ours, theirs]: [ObjectId; 2],
    [our_name, their_name]: [&[u8]; 2],
    options: &Options,
    nesting: usize,
) -> Result<Merged> {
    if nesting > MAX_NESTING {
        return Err(fatal!("the history's criss-cross merges nest more than {MAX_NESTING} deep"));
    }
    let mut base = repo.objects.empty_tree();
    for (at, next) in bases.iter().enumerate().rev() {
        let (tree, folded) = (repo.commit(*next)?.tree, &bases[at + 1..]);
        base = if folded.is_empty() {
            tree
        } else {
            let names = [&b"Temporary merge branch 1"[..], b"Temporary merge branch 2"];
            nested_over_bases(
                repo,
                &revision::merge_bases(repo, *next, folded)?,
                [base, tree],
                names,
                options,
                nesting + 1,
            )?
            .tree
        };
    }
    let base_name = match bases {
        [] => "empty tree".into(),
        [only] => revision::abbreviate(repo, *only)?,
        _ => "merged common ancestors".into(),
    };
    nested_trees(repo, [base, ours, theirs], &Labels::new(base_name, our_name, their_name), options, nesting)
}
