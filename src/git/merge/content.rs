//! Merges three versions of one file, link or submodule.

use bstr::{BString, ByteSlice};
use gix_attributes::State;

use super::remark::{AUTO_MERGING, FORWARDED_SUBMODULE};
use super::text::{self, MARKER_SIZE, Rules};
use super::{BASE, Favor, Labels, Merger, OURS, Options, THEIRS, Version};
use crate::base::Result;
use crate::git::diff::is_binary;
use crate::git::external::{DriverCall, DriverInput};
use crate::git::objects::Kind;
use crate::git::worktree::{self, Attributes};
use crate::git::{Mode, ObjectId, Repo, attributes, revision};

const MAX_MARKER_SIZE: usize = 1 << 16;
const MAX_TEXT_BYTES: usize = 1023 << 20;

pub struct MergedFile {
    pub data: Vec<u8>,
    pub clean: bool,
    /// It conflicts because it has no lines to merge, and `data` is ours.
    pub binary: bool,
}

#[derive(PartialEq)]
enum Driver {
    Text,
    Binary,
    Union,
    /// A driver that is `true` or `false`, and so leaves our version, with or without a conflict.
    Ours {
        clean: bool,
    },
    /// One that the operator's policy enables, by its setting.
    External(BString),
}

/// The worktree's attributes, with the top `.gitattributes` as theirs if only they changed it.
pub(super) fn merged_attributes(repo: &Repo, trees: [ObjectId; 3]) -> Result<Attributes> {
    let [base, ours, theirs] = trees.map(|tree| repo.objects.lookup(tree, b".gitattributes"));
    let (base, ours, theirs) = (base?, ours?, theirs?);
    let incoming = theirs.filter(|(mode, _)| mode.is_regular() && ours == base && theirs != base);
    attributes::with_top_file(repo, incoming.map(|(_, id)| id))
}

/// Merges `[base, ours, theirs]` as the attributes of `path` say.
pub fn file(repo: &Repo, path: &[u8], versions: [&[u8]; 3], labels: &Labels, options: &Options) -> Result<MergedFile> {
    Job { repo, path, labels, options, nested: false, extra_marker: 0 }.run(versions)
}

struct Job<'a> {
    repo: &'a Repo,
    path: &'a [u8],
    labels: &'a Labels,
    options: &'a Options,
    nested: bool,
    /// Markers that may end up within others are made longer.
    extra_marker: usize,
}

impl Job<'_> {
    fn driver(&self, attribute: &State) -> Result<Driver> {
        let name = match attribute {
            State::Set => return Ok(Driver::Text),
            State::Unset => return Ok(Driver::Binary),
            State::Value(name) => name.as_ref().as_bstr(),
            State::Unspecified => self.repo.config.string("merge.default").unwrap_or(b"text".as_bstr()),
        };
        // Git merges the bases of a criss-cross history with the driver that this names.
        let for_bases = self.repo.config.string(cat!("merge.", name, ".recursive")).filter(|_| self.nested);
        let name = for_bases.unwrap_or(name);
        let key = cat!("merge.", name, ".driver");
        if let Some(command) = self.repo.config.entries.iter().rfind(|entry| entry.key == key) {
            if self.repo.call.drivers.has(&key)? {
                return Ok(Driver::External(key));
            }
            match command.text().trim_ascii() {
                b"true" | b"/bin/true" | b"/usr/bin/true" | b":" | b"exit 0" => {
                    return Ok(Driver::Ours { clean: true });
                }
                b"false" | b"/bin/false" | b"/usr/bin/false" | b"exit 1" => return Ok(Driver::Ours { clean: false }),
                _ => {}
            }
            let path = self.path.as_bstr();
            return Err(fatal!("'{path}' needs the merge driver '{name}', and ztac-git starts no program")
                .hint("give the path `merge=text`, `merge=binary` or `merge=union`; the operator can enable the driver with a [[merge_driver]] in the policy"));
        }
        Ok(match name.as_bytes() {
            b"binary" => Driver::Binary,
            b"union" => Driver::Union,
            _ => Driver::Text,
        })
    }

    fn run(&self, versions: [&[u8]; 3]) -> Result<MergedFile> {
        let (attributes, options) = (attributes::of(self.repo)?, self.options);
        let driver = self.driver(&attributes.get(self.path, "merge")?)?;
        if let Driver::Ours { clean } = driver {
            return Ok(MergedFile { data: versions[OURS].to_vec(), clean, binary: false });
        }
        let size = match attributes.get(self.path, "conflict-marker-size")? {
            State::Value(size) => size.as_ref().as_bstr().to_str_lossy().parse().ok(),
            _ => None,
        };
        let marker_size =
            size.filter(|size| (1..MAX_MARKER_SIZE).contains(size)).unwrap_or(MARKER_SIZE) + self.extra_marker;
        if let Driver::External(key) = driver {
            let labels = self.labels.0.clone().map(Into::into);
            let input = DriverInput::Merge { versions: versions.map(Into::into), labels, marker_size };
            let output = self.repo.call.drivers.run(DriverCall { key: key.into(), path: self.path.into(), input })?;
            return Ok(MergedFile { data: output.content.0.into(), clean: !output.has_conflicts, binary: false });
        }
        let favor = options.favor.filter(|_| !self.nested);
        if driver == Driver::Binary || versions.into_iter().any(|data| data.len() > MAX_TEXT_BYTES || is_binary(data)) {
            let chosen = match favor.filter(|_| driver != Driver::Union) {
                _ if self.nested => Some(BASE),
                Some(Favor::Ours) => Some(OURS),
                Some(Favor::Theirs) => Some(THEIRS),
                _ => None,
            };
            let data = versions[chosen.unwrap_or(OURS)].to_vec();
            return Ok(MergedFile { data, clean: chosen.is_some(), binary: chosen.is_none() });
        }
        let rules = Rules {
            labels: self.labels,
            style: options.style,
            favor: if driver == Driver::Union { Some(Favor::Union) } else { favor },
            lines: &options.lines,
            marker_size,
            joins_over_punctuation: false,
        };
        let merged = text::merge(versions, &rules);
        Ok(MergedFile { data: merged.data, clean: merged.conflicts == 0, binary: false })
    }
}

/// The three versions of one thing, and the path at which each side has it.
pub(super) struct Contest<'a> {
    pub base: Option<Version>,
    pub ours: Version,
    pub theirs: Version,
    pub paths: [&'a [u8]; 3],
    /// Its result may be merged again, with another file that wants the same path.
    pub provisional: bool,
}

impl Merger<'_> {
    /// The merged version, and whether it is free of conflict. Both sides are of one type.
    pub(super) fn contest(&mut self, path: &[u8], contest: &Contest) -> Result<(Version, bool)> {
        let Contest { base, ours, theirs, .. } = *contest;
        let (base_mode, base_id) = base.unzip();
        let mode = if base_mode == Some(ours.0) { theirs.0 } else { ours.0 };
        let modes_agree = ours.0 == theirs.0 || base_mode == Some(ours.0) || base_mode == Some(theirs.0);
        let alike = base.filter(|base| base.0.same_type(ours.0)).map(|base| base.1);
        let (id, clean) = match ours.0 {
            _ if ours.1 == theirs.1 || base_id == Some(ours.1) => (theirs.1, true),
            _ if base_id == Some(theirs.1) => (ours.1, true),
            Mode::File | Mode::Executable => self.blobs(path, alike, contest)?,
            _ if self.nesting > 0 => return Ok((base.unwrap_or(ours), false)),
            Mode::Submodule => self.submodule(path, alike, [ours.1, theirs.1])?,
            Mode::Link | Mode::Tree => match self.options.favor {
                Some(Favor::Theirs) => (theirs.1, true),
                favor => (ours.1, favor == Some(Favor::Ours)),
            },
        };
        Ok(((mode, id), clean && modes_agree))
    }

    /// A blob's content, with its line ends made those of today's attributes if that was asked for.
    pub(super) fn normalized(&self, path: &[u8], id: ObjectId) -> Result<Vec<u8>> {
        let data = self.repo.objects.blob(id)?;
        match &self.renormalizing {
            Some(attributes) => worktree::renormalized(self.repo, attributes, path, data),
            None => Ok(data),
        }
    }

    fn blobs(&mut self, path: &[u8], base: Option<ObjectId>, contest: &Contest) -> Result<(ObjectId, bool)> {
        let mut labels = self.labels.clone();
        if contest.paths.iter().any(|other| *other != contest.paths[BASE]) {
            labels.0.iter_mut().zip(contest.paths).for_each(|(label, path)| *label = cat!(label, ":", path));
        }
        let base = base.map_or(Ok(Vec::new()), |id| self.normalized(path, id))?;
        let (ours, theirs) = (self.normalized(path, contest.ours.1)?, self.normalized(path, contest.theirs.1)?);
        let extra_marker = 2 * self.nesting + usize::from(contest.provisional);
        let job = Job {
            repo: self.repo,
            path,
            labels: &labels,
            options: self.options,
            nested: self.nesting > 0,
            extra_marker,
        };
        let merged = job.run([&base, &ours, &theirs])?;
        if merged.binary {
            let [_, ours, theirs] = &labels.0;
            let text = cat!("warning: Cannot merge binary files: ", path, " (", ours, " vs. ", theirs, ")");
            self.say("CONFLICT (binary)", path, &[], text);
        }
        self.say(AUTO_MERGING, path, &[], cat!("Auto-merging ", path));
        Ok((self.repo.objects.write(Kind::Blob, &merged.data)?, merged.clean))
    }

    /// A submodule merges only where one side's commit leads to the other's.
    fn submodule(&mut self, path: &[u8], base: Option<ObjectId>, sides: [ObjectId; 2]) -> Result<(ObjectId, bool)> {
        let nested = self.repo.worktree().map_or(Ok(None), |_| self.repo.nested(path))?;
        let (kind, why) = match (nested, base) {
            (None, _) => ("CONFLICT (submodule not initialized)", " (not checked out)"),
            (_, None) => ("CONFLICT (submodule lacks merge base)", " (no merge base)"),
            (Some(nested), Some(base)) if ![base, sides[0], sides[1]].iter().all(|id| nested.objects.has(*id)) => {
                ("CONFLICT (submodule history not available)", " (commits not present)")
            }
            (Some(nested), Some(base))
                if !revision::is_ancestor(&nested, base, sides[0])?
                    || !revision::is_ancestor(&nested, base, sides[1])? =>
            {
                ("CONFLICT (submodule may have rewinds)", " (commits don't follow merge-base)")
            }
            (Some(nested), _) => {
                for [older, newer] in [sides, [sides[1], sides[0]]] {
                    if revision::is_ancestor(&nested, older, newer)? {
                        let text = cat!("Note: Fast-forwarding submodule ", path, " to ", newer.to_string());
                        self.say(FORWARDED_SUBMODULE, path, &[], text);
                        return Ok((newer, true));
                    }
                }
                ("CONFLICT (submodule)", "")
            }
        };
        self.say(kind, path, &[], cat!("Failed to merge submodule ", path, why));
        Ok((sides[0], false))
    }
}
