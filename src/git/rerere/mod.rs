//! Records how conflicts were resolved, and resolves them so again, in Git's `rr-cache` and `MERGE_RR`.

mod conflicts;

use std::collections::BTreeMap;

use bstr::{BString, ByteSlice};
use gix_attributes::State;

use super::index::{Entry, Index};
use super::merge::{self, Labels, Style, text};
use super::objects::Purpose;
use super::pathspec::Pathspec;
use super::planner::Planner;
use super::repo::Area;
use super::worktree::Hashing;
use super::{Repo, config};
use crate::base::Result;
use crate::git::{attributes, worktree};
use conflicts::Normalized;

pub const FOLDER: &str = "rr-cache";
const LIST: &str = "MERGE_RR";
const USUAL_MARKER_SIZE: usize = 7;
/// Where a rebase and `git am` keep `--rerere-autoupdate` across a stop.
pub const REBASE_CHOICE: &str = "rebase-merge/allow_rerere_autoupdate";
pub const AM_CHOICE: &str = "rebase-apply/rerere-autoupdate";
pub const SERIES_OPTIONS: &str = "sequencer/opts";

/// One recorded form of a conflict. Files with the same conflicts can differ around them.
#[derive(Clone)]
pub struct Variant {
    id: String,
    number: usize,
}

impl Variant {
    fn parse(text: &[u8]) -> Option<Self> {
        let text = text.to_str().ok()?;
        let (id, number) = text.split_once('.').unwrap_or((text, "0"));
        super::ObjectId::from_hex(id.as_bytes()).ok()?;
        Some(Self { id: id.to_owned(), number: number.parse().ok()? })
    }

    fn suffix(&self) -> String {
        if self.number == 0 { String::new() } else { format!(".{}", self.number) }
    }

    /// `image` is `preimage` or `postimage`.
    pub fn file(&self, image: &str) -> String {
        format!("{FOLDER}/{}/{image}{}", self.id, self.suffix())
    }

    /// Those of a conflict that have a preimage.
    pub fn all(repo: &Repo, id: &str) -> Result<Vec<Self>> {
        let names = repo.git_folder(format!("{FOLDER}/{id}"))?;
        let variant = |name: &BString| Self::parse(&cat!(id, name.strip_prefix(b"preimage")?));
        let mut variants: Vec<Self> = names.iter().filter_map(variant).collect();
        variants.sort_by_key(|variant| variant.number);
        Ok(variants)
    }

    pub fn remove(&self, planner: &mut Planner) -> Result {
        ["thisimage", "preimage", "postimage"].iter().try_for_each(|image| planner.remove_git_file(self.file(image)))
    }
}

/// The paths whose resolution is waited for.
pub type Waiting = BTreeMap<BString, Variant>;

pub fn is_enabled(repo: &Repo) -> Result<bool> {
    match repo.config.bool("rerere.enabled")? {
        Some(on) => Ok(on),
        None => Ok(repo.exists() && repo.common()?.folder(FOLDER.as_bytes())?.is_some()),
    }
}

pub fn waiting(repo: &Repo) -> Result<Waiting> {
    let entry = |record: &[u8]| {
        let (variant, path) = record.split_once_str("\t")?;
        Some((BString::from(path), Variant::parse(variant)?))
    };
    let text = repo.git_file(LIST)?.unwrap_or_default();
    let entries: Option<Waiting> = text.split_str("\0").filter(|record| !record.is_empty()).map(entry).collect();
    entries.ok_or_else(|| fatal!("corrupt {LIST}").hint("remove it from the Git folder"))
}

fn store(planner: &mut Planner, waiting: &Waiting) -> Result {
    if waiting.is_empty() {
        return planner.remove_git_file(LIST);
    }
    let records = waiting.iter().map(|(path, variant)| cat!(variant.id, variant.suffix(), "\t", path, "\0"));
    planner.write_git_file(LIST, bstr::concat(records))
}

/// Whether both sides of a conflict are files, so that it can be recorded.
pub fn has_two_files(stages: &[Entry]) -> bool {
    stages.iter().filter(|entry| entry.stage > 1 && entry.mode.is_regular()).count() == 2
}

fn marker_size(repo: &Repo, path: &[u8]) -> Result<usize> {
    let State::Value(size) = attributes::of(repo)?.get(path, "conflict-marker-size")? else {
        return Ok(USUAL_MARKER_SIZE);
    };
    let size = size.as_ref().as_bstr().to_str_lossy().parse::<u16>().ok().filter(|size| *size > 0);
    Ok(size.map_or(USUAL_MARKER_SIZE, usize::from))
}

fn normalized(repo: &Repo, path: &[u8], text: &[u8]) -> Result<Option<Normalized>> {
    conflicts::normalize(text, marker_size(repo, path)?, repo.objects.hash)
}

fn merge_text(repo: &Repo, path: &[u8], versions: [&[u8]; 3]) -> Result<text::Text> {
    let rules = text::Rules {
        labels: &Labels::new("base", "ours", "theirs"),
        style: Style::Merge,
        favor: None,
        lines: &merge::Options::from_config(repo)?.lines,
        marker_size: marker_size(repo, path)?,
        joins_over_punctuation: false,
    };
    Ok(text::merge(versions, &rules))
}

/// The first recorded resolution that fits, and what it makes of `conflict`.
fn replay(repo: &Repo, path: &[u8], id: &str, conflict: &[u8]) -> Result<Option<(Variant, Vec<u8>)>> {
    for variant in Variant::all(repo, id)? {
        let images = repo.git_file(variant.file("preimage"))?.zip(repo.git_file(variant.file("postimage"))?);
        let Some((before, after)) = images else { continue };
        let merged = merge_text(repo, path, [&before, conflict, &after])?;
        if merged.conflicts == 0 {
            return Ok(Some((variant, merged.data)));
        }
    }
    Ok(None)
}

/// By the option, which a command that stopped has noted, or else by the setting.
fn stages_resolutions(planner: &Planner) -> Result<bool> {
    let repo = &planner.repo;
    if let Some(on) = planner.stages_reused {
        return Ok(on);
    }
    if let Some(word) = repo.git_file(REBASE_CHOICE)?.or(repo.git_file(AM_CHOICE)?) {
        return Ok(matches!(word.trim_ascii(), b"t" | b"--rerere-autoupdate"));
    }
    let options = config::parse(&repo.git_file(SERIES_OPTIONS)?.unwrap_or_default(), SERIES_OPTIONS.as_ref())?;
    match options.iter().rfind(|(key, _)| key == "options.allow-rerere-auto") {
        Some((key, value)) => config::parse_bool(key, value.as_ref().map(|value| value.as_bstr())),
        None => repo.config.bool_or("rerere.autoUpdate", false),
    }
}

/// Deals with one path, and gives the variant whose resolution is still waited for.
fn settle(planner: &mut Planner, path: &BString, known: Option<Variant>) -> Result<Option<Variant>> {
    let repo = &planner.repo;
    let Some((mode, text)) = worktree::work_bytes(repo, path)?.filter(|(mode, _)| mode.is_regular()) else {
        return Ok(None);
    };
    let Some(conflict) = normalized(repo, path, &text)? else {
        put!(planner.err, "error: could not parse conflict hunks in '", path, "'\n")?;
        return Ok(None);
    };
    let Some(id) = conflict.id else {
        if let Some(variant) = known {
            planner.write_git_file(variant.file("postimage"), text)?;
            put!(planner.err, "Recorded resolution for '", path, "'.\n")?;
        }
        return Ok(None);
    };
    if let Some((_, resolved)) = replay(repo, path, &id, &conflict.text)? {
        planner.builds_on(path);
        planner.set_bytes(&Area::Work, path, mode, &resolved)?;
        let stages = stages_resolutions(planner)?;
        if stages {
            let entry = worktree::work_entry(&planner.repo, path, Some(mode), Hashing::Keep(Purpose::Publish))?;
            planner.edit_index(|index| index.add(entry))?;
        }
        put!(planner.err, if stages { "Staged '" } else { "Resolved '" }, path, "' using previous resolution.\n")?;
        return Ok(None);
    }
    let taken = Variant::all(repo, &id)?;
    let number = (0..).find(|number| taken.iter().all(|variant| variant.number != *number)).unwrap_or_default();
    let variant = known.filter(|known| known.id == id).unwrap_or(Variant { id, number });
    planner.write_git_file(variant.file("preimage"), conflict.text)?;
    planner.remove_git_file(variant.file("postimage"))?;
    put!(planner.err, "Recorded preimage for '", path, "'\n")?;
    Ok(Some(variant))
}

fn recordable(index: &Index) -> impl Iterator<Item = &[Entry]> {
    index.paths().filter(|stages| has_two_files(stages))
}

/// Comes after a merge that leaves conflicts, and with each commit.
pub fn run(planner: &mut Planner) -> Result {
    if !is_enabled(&planner.repo)? {
        return Ok(());
    }
    let (index, known) = (planner.repo.index()?, waiting(&planner.repo)?);
    let mut paths: BTreeMap<BString, Option<Variant>> =
        recordable(&index).map(|stages| (stages[0].path.0.clone(), None)).collect();
    paths.extend(known.into_iter().map(|(path, variant)| (path, Some(variant))));
    let mut still = Waiting::new();
    for (path, known) in paths {
        if let Some(variant) = settle(planner, &path, known)? {
            still.insert(path, variant);
        }
    }
    store(planner, &still)
}

/// Drops the conflicts that were never resolved.
pub fn clear(planner: &mut Planner) -> Result {
    if !is_enabled(&planner.repo)? {
        return Ok(());
    }
    for variant in waiting(&planner.repo)?.into_values() {
        if planner.repo.git_file(variant.file("postimage"))?.is_none() {
            variant.remove(planner)?;
        }
    }
    planner.remove_git_file(LIST)
}

/// Drops the resolutions of the conflicts that `spec` selects, whether or not they are resolved in the index by now.
pub fn forget(planner: &mut Planner, spec: &Pathspec) -> Result {
    let (index, mut waiting) = (planner.repo.index()?, waiting(&planner.repo)?);
    let resolved = index.resolved.values().map(Vec::as_slice).filter(|stages| has_two_files(stages));
    let chosen: Vec<&[Entry]> =
        recordable(&index).chain(resolved).filter(|stages| spec.matches(&stages[0].path)).collect();
    if chosen.is_empty() {
        put!(planner.err, "warning: the index has no record of a conflict there, so nothing was forgotten\n")?;
    }
    for stages in chosen {
        let (repo, path) = (&planner.repo, &stages[0].path.0);
        let side = |stage| {
            stages.iter().find(|entry| entry.stage == stage).map_or(Ok(Vec::new()), |entry| repo.objects.blob(entry.id))
        };
        let merged = merge_text(repo, path, [&side(1)?, &side(2)?, &side(3)?])?;
        let Some(Normalized { text, id: Some(id) }) = normalized(repo, path, &merged.data)? else { continue };
        let Some((variant, _)) = replay(repo, path, &id, &text)? else {
            put!(planner.err, "error: no remembered resolution for '", path, "'\n")?;
            continue;
        };
        planner.remove_git_file(variant.file("postimage"))?;
        planner.write_git_file(variant.file("preimage"), text)?;
        put!(planner.err, "Updated preimage for '", path, "'\nForgot resolution for '", path, "'\n")?;
        waiting.insert(path.clone(), variant);
    }
    store(planner, &waiting)
}
