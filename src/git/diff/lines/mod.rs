//! Which lines differ between two texts.

mod histogram;
mod patience;

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use bstr::{BString, ByteSlice};
use gix_diff::blob::{self as imara, IndentHeuristic, IndentLevel, Interner, SliderHeuristic, Token};

use crate::git::space;
pub use crate::git::space::trim_end;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Algorithm {
    #[default]
    Myers,
    Minimal,
    Patience,
    Histogram,
}

impl Algorithm {
    pub fn named(name: &[u8]) -> Option<Self> {
        match name.to_ascii_lowercase().as_slice() {
            b"myers" | b"default" => Some(Self::Myers),
            b"minimal" => Some(Self::Minimal),
            b"patience" => Some(Self::Patience),
            b"histogram" => Some(Self::Histogram),
            _ => None,
        }
    }
}

/// Which differences in white space don't count. Each takes in those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spaces {
    #[default]
    Exact,
    IgnoreCarriageReturn,
    IgnoreAtEnd,
    IgnoreAmount,
    IgnoreAll,
}

impl Spaces {
    /// What is left of a line to compare.
    pub fn essence(self, line: &[u8]) -> Cow<'_, [u8]> {
        match self {
            Self::Exact => line.into(),
            Self::IgnoreCarriageReturn => {
                line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line).into()
            }
            Self::IgnoreAtEnd => trim_end(line).into(),
            Self::IgnoreAmount => {
                let runs = trim_end(line).chunk_by(|one, other| is_space(*one) && is_space(*other));
                runs.map(|run| if is_space(run[0]) { b' ' } else { run[0] }).collect()
            }
            Self::IgnoreAll => line.iter().copied().filter(|byte| !is_space(*byte)).collect(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Rules {
    pub algorithm: Algorithm,
    pub spaces: Spaces,
    /// Where an edit could lie in several places, choose by indentation.
    pub indent_heuristic: bool,
    /// Patience keeps a line that begins with one of these out of the edits, if it can.
    pub anchors: Vec<BString>,
}

impl Default for Rules {
    fn default() -> Self {
        Self { algorithm: Algorithm::Myers, spaces: Spaces::Exact, indent_heuristic: true, anchors: Vec::new() }
    }
}

/// Lines of the old text, and the lines of the new text that replace them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

pub fn is_space(byte: u8) -> bool {
    space::is_space(&byte)
}

pub fn is_blank(line: &[u8]) -> bool {
    line.iter().all(|byte| is_space(*byte))
}

/// Lines, each with its line feed.
pub fn split(text: &[u8]) -> Vec<&[u8]> {
    text.lines_with_terminator().collect()
}

/// Drops whole kibibytes of a shared ending, as Git does for a diff without context. It is quicker,
/// and it limits how far an edit can slide.
pub fn without_shared_tail<'a>(old: &'a [u8], new: &'a [u8]) -> (&'a [u8], &'a [u8]) {
    const BLOCK: usize = 1024;
    let blocks = old.rchunks_exact(BLOCK).zip(new.rchunks_exact(BLOCK)).take_while(|(one, other)| one == other);
    let shared = &old[old.len() - blocks.count() * BLOCK..];
    let dropped = shared.find_byte(b'\n').map_or(0, |end| shared.len() - end - 1);
    (&old[..old.len() - dropped], &new[..new.len() - dropped])
}

pub fn edits(old: &[&[u8]], new: &[&[u8]], rules: &Rules) -> Vec<Edit> {
    if old.is_empty() || new.is_empty() {
        let whole = Edit { old: 0..old.len(), new: 0..new.len() };
        return Vec::from_iter((old.len() != new.len()).then_some(whole));
    }
    let mut interner = Interner::new(old.len() + new.len());
    let [before, after] = [old, new]
        .map(|lines| lines.iter().map(|line| interner.intern(rules.spaces.essence(line))).collect::<Vec<_>>());
    let mut diff = match rules.algorithm {
        Algorithm::Myers => compute(imara::Algorithm::Myers, &before, &after),
        Algorithm::Minimal => minimal(&before, &after),
        Algorithm::Histogram => Matching::new(&before, &after).solve(histogram::divide),
        Algorithm::Patience => {
            let anchored = |line: usize| rules.anchors.iter().any(|anchor| old[line].starts_with(anchor));
            Matching::new(&before, &after).solve(|matching, region| patience::divide(matching, region, &anchored))
        }
    };
    // Equal tokens can differ in indentation, so the heuristic is given line numbers in their place.
    let numbers: Vec<Token> = (0..old.len().max(new.len()) as u32).map(Token).collect();
    diff.postprocess_with(&before, &after, |tokens: &[Token], edit: Range<u32>, earliest_end: u32| {
        if !rules.indent_heuristic {
            return edit.end;
        }
        let lines = if std::ptr::eq(tokens, before.as_slice()) { old } else { new };
        let indent = |number: Token| IndentLevel::for_ascii_line(lines[number.0 as usize].iter().copied(), 8);
        IndentHeuristic::new(indent).best_slider_end(&numbers[..lines.len()], edit, earliest_end)
    });
    let widen = |range: Range<u32>| range.start as usize..range.end as usize;
    diff.hunks().map(|hunk| Edit { old: widen(hunk.before), new: widen(hunk.after) }).collect()
}

fn compute(algorithm: imara::Algorithm, old: &[Token], new: &[Token]) -> imara::Diff {
    let mut diff = imara::Diff::default();
    // Only gitoxide's histogram, which differs from Git's and isn't used, needs the count of tokens.
    diff.compute_with(algorithm, old, new, 0);
    diff
}

/// Even `--minimal` gives up on common lines amid new ones, which gitoxide's exhaustive search doesn't.
/// So that search is kept for texts that differ enough for the usual one to cut corners.
fn minimal(old: &[Token], new: &[Token]) -> imara::Diff {
    const SEARCHED_IN_FULL: usize = 512;
    let usual = compute(imara::Algorithm::Myers, old, new);
    let [in_old, in_new] = [old, new].map(|tokens| tokens.iter().map(|token| token.0).collect::<HashSet<_>>());
    let removed = (0..).zip(old).filter(|(line, token)| usual.is_removed(*line) && in_new.contains(&token.0));
    let added = (0..).zip(new).filter(|(line, token)| usual.is_added(*line) && in_old.contains(&token.0));
    if removed.count() + added.count() < SEARCHED_IN_FULL {
        usual
    } else {
        compute(imara::Algorithm::MyersMinimal, old, new)
    }
}

/// Lines paired so far by an algorithm that divides the texts into ever smaller regions.
struct Matching<'a> {
    old: &'a [Token],
    new: &'a [Token],
    /// For each new line, the old line that it is.
    partners: Vec<Option<usize>>,
    pending: Vec<Edit>,
}

impl<'a> Matching<'a> {
    fn new(old: &'a [Token], new: &'a [Token]) -> Self {
        let pending = vec![Edit { old: 0..old.len(), new: 0..new.len() }];
        Self { old, new, partners: vec![None; new.len()], pending }
    }

    fn pair(&mut self, old: usize, new: usize, length: usize) {
        (0..length).for_each(|step| self.partners[new + step] = Some(old + step));
    }

    /// For a region in which no line is rare enough to divide at.
    fn pair_by_myers(&mut self, region: &Edit) {
        // Numbering afresh keeps the work in proportion to the region.
        let mut interner = Interner::new(region.old.len());
        let [old, new] = [&self.old[region.old.clone()], &self.new[region.new.clone()]]
            .map(|tokens| tokens.iter().map(|token| interner.intern(token.0)).collect::<Vec<_>>());
        let diff = compute(imara::Algorithm::Myers, &old, &new);
        let kept = (0..old.len()).filter(|line| !diff.is_removed(*line as u32));
        for (old, new) in kept.zip((0..new.len()).filter(|line| !diff.is_added(*line as u32))) {
            self.pair(region.old.start + old, region.new.start + new, 1);
        }
    }

    fn solve(mut self, divide: impl Fn(&mut Self, Edit)) -> imara::Diff {
        while let Some(region) = self.pending.pop() {
            if !region.old.is_empty() && !region.new.is_empty() {
                divide(&mut self, region);
            }
        }
        // gitoxide slides only edits of its own finding. Once partners alone share a token, it finds these.
        let old: Vec<Token> = (0..self.old.len() as u32).map(Token).collect();
        let new: Vec<Token> = self.partners.iter().map(|partner| Token(partner.unwrap_or(old.len()) as u32)).collect();
        compute(imara::Algorithm::Myers, &old, &new)
    }
}
