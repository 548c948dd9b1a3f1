//! The worker's part of `ztac verify`, which reads proofs and commits that anybody may have made.

mod report;

use std::collections::HashSet;
use std::fs::File;

use bstr::ByteSlice;
use gix_glob::wildmatch;
use serde::{Deserialize, Serialize};
use ssh_key::{Fingerprint, PublicKey};

use crate::approval::{Signers, fingerprint};
use crate::base::{Bytes, Error, Result, text};
use crate::git::objects::Kind;
use crate::git::remote::{RemoteRef, Wanted};
use crate::git::repo::Location;
use crate::git::revision::{self, relatives_of, split_range};
use crate::git::{Invocation, ObjectId, Repo};
use crate::proof::{self, Accepting, Incoming, Report, Supply, Trust};
use crate::worker::inside;

#[derive(Serialize, Deserialize)]
pub struct VerifyJob {
    pub call: Invocation,
    pub location: Location,
    pub commits: Commits,
    /// The name of each may be a fingerprint, and no file's.
    pub keys: Vec<Given>,
    pub signers: Option<Given>,
    pub accept_signed: Option<Given>,
    pub accept: Vec<Accept>,
    pub has_remote: bool,
    pub json: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Commits {
    Range(Vec<Bytes>),
    /// A pre-receive hook's input, the patterns of the refs to guard, and the folder with the push's objects.
    Pushed {
        input: Bytes,
        guarded: Vec<String>,
        quarantine: Option<Bytes>,
    },
}

/// A file that the command line names.
#[derive(Serialize, Deserialize)]
pub struct Given {
    pub name: String,
    pub content: Result<Bytes>,
}

/// What the worker says.
#[derive(Serialize, Deserialize)]
pub enum Said {
    /// It asks for the remote's proof refs.
    List,
    /// It asks for the path of a pack with these.
    Download(Box<Wanted>),
    /// Whether all commits pass, and the report.
    Done(Result<(bool, String)>),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Accept {
    /// A commit whose change is exactly that of a proven branch
    Squash,
    /// A commit whose change is exactly that of a proven commit
    Rebase,
    /// A commit that is exactly the clean merge of its two parents
    Merge,
    /// With --signers, an approval of format 1, which names no commit
    #[value(name = "format-1")]
    Format1,
}

impl Given {
    /// Without a byte order mark.
    fn text(&self) -> Result<&[u8]> {
        let bytes = self.content.as_ref().map_err(Clone::clone)?;
        Ok(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes))
    }
}

fn signers(given: Option<&Given>) -> Result<Option<Signers>> {
    given.map(|given| Signers::parse(given.text()?, &given.name)).transpose()
}

/// The fingerprints that one `--key` stands for.
fn keys_in(given: &Given) -> Result<Vec<String>> {
    const WHERE: &str = "`ztac audit key` prints the key, on the machine that pushes";
    let word = &given.name;
    let as_fingerprint =
        |text: &str| text.parse().ok().filter(|it: &Fingerprint| it.is_sha256()).map(|it| it.to_string());
    if let Some(fingerprint) = as_fingerprint(word) {
        return Ok(vec![fingerprint]);
    }
    let (bytes, mut keys) = (given.text().map_err(|why| why.hint(WHERE))?, Vec::new());
    for (number, line) in (1..).zip(bytes.to_str_lossy().lines().map(str::trim)) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let words = line.split_whitespace().collect::<Vec<_>>().join(" ");
        let key = as_fingerprint(line).or_else(|| PublicKey::from_openssh(&words).ok().map(|key| fingerprint(&key)));
        keys.push(
            key.ok_or_else(|| fatal!("'{word}', line {number}: it is no public key or fingerprint").hint(WHERE))?,
        );
    }
    if keys.is_empty() { Err(fatal!("'{word}' holds no key").hint(WHERE)) } else { Ok(keys) }
}

/// Newest first.
fn commits_in(repo: &Repo, words: &[Bytes]) -> Result<Vec<ObjectId>> {
    let commit = |name: &[u8]| {
        revision::require(repo, name, Kind::Commit)
            .map_err(|why| why.hint("name commits that this clone has; in CI, fetch all history"))
    };
    let (mut tips, mut hidden) = (Vec::new(), Vec::new());
    for word in words.iter().map(|word| word.as_slice()) {
        if let Some(([from, to], is_symmetric)) = split_range(word) {
            let (from, to) = (commit(from)?, commit(to)?);
            tips.push(to);
            if is_symmetric {
                tips.push(from);
                hidden.extend(revision::merge_bases(repo, from, &[to])?);
            } else {
                hidden.push(from);
            }
        } else if let Some(relatives) = relatives_of(repo, word)? {
            let parents = relatives.parents.into_iter().map(|(_, id)| id);
            if relatives.itself.is_some() {
                tips.push(commit(relatives.name)?);
                hidden.extend(parents);
            } else {
                tips.extend(parents);
            }
        } else if let Some(name) = word.strip_prefix(b"^") {
            hidden.push(commit(name)?);
        } else {
            tips.push(commit(word)?);
        }
    }
    if tips.is_empty() {
        return Err(
            Error::usage("the range only leaves commits out").hint("name the last commit too, as in main..HEAD")
        );
    }
    revision::range(repo, &tips, &hidden)
}

fn download(wanted: Wanted) -> Result<File> {
    let pack: Bytes = inside::ask(&Said::Download(Box::new(wanted)))?;
    Ok(File::open(pack.path())?)
}

impl VerifyJob {
    fn trust(&self) -> Result<Trust> {
        let mut keys = HashSet::new();
        for given in &self.keys {
            keys.extend(keys_in(given)?);
        }
        Ok(Trust {
            keys,
            signers: signers(self.signers.as_ref())?,
            takes_format_1: self.accept.contains(&Accept::Format1),
        })
    }

    fn accepting(&self) -> Result<Accepting> {
        Ok(Accepting {
            signed_by: signers(self.accept_signed.as_ref())?,
            squashes: self.accept.contains(&Accept::Squash),
            rebases: self.accept.contains(&Accept::Rebase),
            merges: self.accept.contains(&Accept::Merge),
        })
    }

    fn verify(&self) -> Result<Report> {
        let (trust, accepting) = (self.trust()?, self.accepting()?);
        let mut repo = Repo::open(&self.call, self.location.clone())?;
        let range = match &self.commits {
            Commits::Range(range) => range,
            Commits::Pushed { input, guarded, quarantine } => {
                let incoming = Incoming::read(&mut repo, input, quarantine.as_ref().map(Bytes::path))?;
                let is_guarded = |name: &[u8]| {
                    guarded
                        .iter()
                        .any(|pattern| wildmatch(pattern.as_str().into(), name.as_bstr(), wildmatch::Mode::empty()))
                };
                let (commits, mut supply) = (incoming.commits(&repo, is_guarded)?, Supply::in_repository(&repo)?);
                supply.add(incoming.proofs());
                return proof::verify(&mut repo, &commits, &mut supply, &trust, &accepting);
            }
        };
        let commits = commits_in(&repo, range)?;
        let mut supply = Supply::in_repository(&repo)?;
        if self.has_remote {
            let proofs: Vec<RemoteRef> = inside::ask(&Said::List).map_err(|why| {
                why.hint(
                    "or fetch them with `git fetch origin 'refs/ztac/proofs/*:refs/ztac/proofs/*'`, and use --no-fetch",
                )
            })?;
            supply.add_remote(proofs.into_iter().map(|proof| (proof.name.0, proof.id.0)), download)?;
        }
        proof::verify(&mut repo, &commits, &mut supply, &trust, &accepting)
    }

    fn verdict(&self) -> Result<(bool, String)> {
        let report = self.verify()?;
        if self.json {
            return Ok((report.passes(), text::json(&serde_json::to_vec(&report::as_json(&report))?) + "\n"));
        }
        let mut lines = Vec::new();
        report::print(&report, &mut lines)?;
        Ok((report.passes(), lines.to_str_lossy().into_owned()))
    }

    pub fn serve(&self) -> Result {
        inside::send(&Said::Done(self.verdict()))
    }
}
