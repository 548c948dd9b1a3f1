//! `git range-diff`: pairs the commits of two versions of a series, and shows how each pair differs.

mod assign;
mod text;

use std::io::Write;

use bstr::{BStr, BString, ByteSlice};

use crate::base::{Error, Result};
use crate::git::args::{Arg, Args, Grammar};
use crate::git::diff::{self, Abbrev, Comparison, Driver, Nesting, Palette};
use crate::git::history::{Revisions, Selection};
use crate::git::notes::{self, NoteTree};
use crate::git::pretty::format_commit;
use crate::git::sequencer::selected;
use crate::git::verbs::{Route, Verb, to_file};
use crate::git::{Mode, Repo, color, revision};
use text::Patch;

pub const VERB: Verb = Verb {
    name: "range-diff",
    grammar: Grammar::new(&["creation-factor= left-only right-only no-notes no-dual-color output=", diff::OPTIONS])
        .refusing(&[(FOR_FILES, "it is about files, and has no effect on two patches in Git either")]),
    route: |args| match args.flag("output") {
        true => Route::Plan(|planner, args| to_file(planner, args, run)),
        false => Route::Read(run),
    },
};

const FOR_FILES: &str = "line-prefix= full-index exit-code B,break-rewrites=? M,find-renames=? C,find-copies=? \
    find-copies-harder no-renames rename-empty l= D,irreversible-delete relative=? src-prefix= dst-prefix= no-prefix \
    default-prefix ext-diff textconv ignore-submodules=? submodule=? ita-invisible-in-index ita-visible-in-index \
    pickaxe-all O= skip-to= rotate-to= follow";
const USUAL_FACTOR: i64 = 60;
/// The cost of a pairing that is ruled out.
const NEVER: i64 = 1 << 40;

fn ranges(words: &[&BStr]) -> Result<[BString; 2]> {
    let range = |from: &[u8], to: &[u8]| cat!(from, "..", to);
    let is_range = |word: &BStr| word.contains_str("..") || word.ends_with(b"^!") || word.contains_str("^-");
    match *words {
        [base, old, new] => Ok([range(base, old), range(base, new)]),
        [old, new] if is_range(old) && is_range(new) => Ok([old.into(), new.into()]),
        [both] if let Some((old, new)) = both.split_once_str("...") => Ok([range(new, old), range(old, new)]),
        _ => Err(Error::usage("need two commit ranges").hint("give OLD_RANGE NEW_RANGE, OLD...NEW, or BASE OLD NEW")),
    }
}

/// Oldest first, without merges.
fn series(repo: &Repo, args: &Args, range: BString) -> Result<Vec<Patch>> {
    let mut walk = args.clone();
    walk.items = vec![Arg::Operand(range)];
    walk.after_dashes.get_or_insert_default();
    let revisions = Revisions::parse(repo, &walk)?;
    let notes = (!args.flag("no-notes")).then(|| NoteTree::load(repo, notes::default_ref(repo))).transpose()?;
    let ids = selected(repo, &revisions, Selection { max_parents: Some(1), reverse: true, ..Selection::default() })?;
    ids.into_iter().map(|id| Patch::of(repo, id, &revisions.paths, notes.as_ref())).collect()
}

fn compare<'a>(old: &'a [u8], new: &'a [u8], context: usize) -> Comparison<'a> {
    let mut options = diff::Options::default();
    options.context = context;
    Comparison::new(old, new, &options, &Driver::default(), false)
}

/// For each new patch, the old one that it is a version of. Two that differ by more than `factor` percent of
/// their size are left apart.
fn pair(old: &[Patch], new: &[Patch], factor: i64) -> Vec<Option<usize>> {
    let mut partners: Vec<Option<usize>> = Vec::new();
    for patch in new {
        partners
            .push((0..old.len()).find(|at| !partners.contains(&Some(*at)) && old[*at].changes() == patch.changes()));
    }
    let left: Vec<usize> = (0..old.len()).filter(|at| !partners.contains(&Some(*at))).collect();
    let right: Vec<usize> = (0..new.len()).filter(|at| partners[*at].is_none()).collect();
    let distance = |one: &Patch, other: &Patch| {
        let texts = compare(one.changes(), other.changes(), 3);
        texts.hunks.iter().map(|hunk| 1 + texts.lines(hunk).len() as i64).sum::<i64>()
    };
    let distances: Vec<Vec<i64>> =
        left.iter().map(|one| right.iter().map(|other| distance(&old[*one], &new[*other])).collect()).collect();
    let alone = |patch: &Patch| ((patch.size as i64).saturating_mul(factor) / 100).min(NEVER);
    // Beyond the real patches, each row and column stands for having no partner.
    let columns = assign::cheapest(left.len() + right.len(), |row, column| match (left.get(row), right.get(column)) {
        (Some(_), Some(_)) => distances[row][column],
        (Some(at), None) => alone(&old[*at]),
        (None, Some(at)) => alone(&new[*at]),
        (None, None) => 0,
    });
    for (one, column) in left.into_iter().zip(columns) {
        if let Some(other) = right.get(column) {
            partners[*other] = Some(one);
        }
    }
    partners
}

struct Listing<'a> {
    repo: &'a Repo,
    old: &'a [Patch],
    new: &'a [Patch],
    /// For the difference between two patches.
    options: diff::Options,
    palette: Palette,
}

impl Listing<'_> {
    fn name(&self, patch: &Patch) -> Result<String> {
        match self.options.abbrev {
            Abbrev::Off => Ok(patch.id.to_string()),
            Abbrev::Usual => revision::abbreviate(self.repo, patch.id),
            Abbrev::Digits(digits) => revision::abbreviate_to(self.repo, patch.id, digits),
        }
    }

    fn row(&self, old: Option<usize>, new: Option<usize>, out: &mut dyn Write) -> Result {
        let (before, after) = (old.map(|at| &self.old[at]), new.map(|at| &self.new[at]));
        let Some(named) = before.or(after) else { return Ok(()) };
        let width = self.old.len().max(self.new.len()).saturating_add(1).to_string().len();
        let side = |at: Option<usize>, patch: Option<&Patch>| -> Result<String> {
            Ok(match at.zip(patch) {
                Some((at, patch)) => format!("{:>width$}:  {}", at + 1, self.name(patch)?),
                None => format!("{:>width$}:  {}", "-", "-".repeat(self.name(named)?.len())),
            })
        };
        let (left, right, subject) =
            (side(old, before)?, side(new, after)?, format_commit(self.repo, named.id, b"%s")?);
        let Palette { line, commit, reset, .. } = &self.palette;
        let (color, mark) = match (before, after) {
            (_, None) => (&line.old, " < "),
            (None, _) => (&line.new, " > "),
            (Some(before), Some(after)) if before.text == after.text => (commit, " = "),
            (Some(before), Some(after)) => {
                put!(out, line.old, left, " ", reset, commit, "!", reset, line.new, " ", right, reset)?;
                put!(out, commit, " ", subject, reset, "\n")?;
                return self.difference(&before.text, &after.text, out);
            }
        };
        Ok(put!(out, color, left, mark, right, " ", subject, reset, "\n")?)
    }

    fn difference(&self, old: &BString, new: &BString, out: &mut dyn Write) -> Result {
        let side = |name: &str, text: &BString| {
            let place = diff::Place::Memory(text.clone());
            Some(diff::Side { place, ..diff::Side::new(name, Mode::File, self.repo.objects.null()) })
        };
        let changes = self.options.refine(self.repo, vec![diff::Change::new(side("a", old), side("b", new))])?;
        self.options.print(self.repo, &changes, b"    ", out).map(drop)
    }
}

fn listing_options(repo: &Repo, args: &Args) -> Result<diff::Options> {
    let mut options = diff::Options::plumbing(repo)?;
    options.abbrev = Abbrev::Usual;
    // A file gets no colours unasked.
    options.color = color::configured(&repo.call, &repo.config, "color.diff")? && !args.flag("output");
    options.read(repo, args)?;
    // As in Git, the older patch stays on the left.
    options.reverse = false;
    options.show.patch |= options.show.is_unset();
    options.color |= args.toggle("no-dual-color") == Some(false);
    options.nesting = Some(if args.flag("no-dual-color") { Nesting::Outer } else { Nesting::Dual });
    Ok(options)
}

fn run(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    args.exclusive(&["left-only", "right-only"])?;
    let [old, new] = ranges(&args.leading())?.map(|range| series(repo, args, range));
    let (old, new) = (old?, new?);
    let partners = pair(&old, &new, args.number::<u32>("creation-factor")?.map_or(USUAL_FACTOR, i64::from));
    let options = listing_options(repo, args)?;
    let palette = if options.color { Palette::load(repo)? } else { Palette::default() };
    let listing = Listing { repo, old: &old, new: &new, options, palette };
    // In the new order. A commit that is gone comes as soon as all before it in the old series have been shown.
    let (mut next_old, mut shown) = (0, vec![false; old.len()]);
    for at in 0..=new.len() {
        let follows_addition = at > 0 && partners[at - 1].is_none();
        while next_old < old.len() && (shown[next_old] || !partners.contains(&Some(next_old))) && !follows_addition {
            if !shown[next_old] && !args.flag("right-only") {
                listing.row(Some(next_old), None, out)?;
            }
            next_old += 1;
        }
        match partners.get(at) {
            Some(Some(partner)) => {
                listing.row(Some(*partner), Some(at), out)?;
                shown[*partner] = true;
            }
            Some(None) if !args.flag("left-only") => listing.row(None, Some(at), out)?,
            _ => {}
        }
    }
    Ok(0)
}
