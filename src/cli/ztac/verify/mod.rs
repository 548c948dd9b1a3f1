//! `ztac verify`: checks in any clone that a person has approved each commit of a range.

mod report;

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use gix_glob::wildmatch;
use ssh_key::{Fingerprint, PublicKey};

use crate::approval::{Signers, fingerprint};
use crate::base::{Context, Error, Result};
use crate::cli::operator_policy;
use crate::git::objects::Kind;
use crate::git::remote::Service;
use crate::git::revision::split_range;
use crate::git::{Invocation, ObjectId, Repo};
use crate::proof::{self, Accepting, Incoming, Report, Supply, Trust};
use crate::sys::Home;
use crate::tools::remotes::lend;

/// Git sets these for a pre-receive hook. The second names the repository's own object folder.
const QUARANTINE: [&str; 2] = ["GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES"];
const GUARDED: [&str; 2] = ["refs/heads/*", "refs/tags/*"];

/// Say who made and approved each commit, from the proofs that pushes carried; exits 1 if one is not approved
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ztac verify origin/main..HEAD --key audit.pub
  ztac verify v1.0..main --key team.keys --signers allowed_signers --accept squash,merge --json
  ztac verify --pre-receive --ref refs/heads/main --key team.keys")]
pub struct Args {
    /// The commits, as for `git rev-list`: A..B, A...B, ^A, A^!, or a name for all that it leads to
    #[arg(value_name = "RANGE", required_unless_present = "pre_receive", conflicts_with = "pre_receive")]
    range: Vec<OsString>,
    /// Audit keys that you trust: a file with one public key to a line, or a SHA256: fingerprint. Can be repeated
    #[arg(long = "key", value_name = "KEY", required = true)]
    keys: Vec<String>,
    /// An allowed-signers file. Only approvals by the people in it count
    #[arg(long, value_name = "FILE")]
    signers: Option<PathBuf>,
    /// Also pass a commit with the SSH signature of a person in this allowed-signers file
    #[arg(long, value_name = "FILE")]
    accept_signed: Option<PathBuf>,
    /// What else passes
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    accept: Vec<Accept>,
    /// The remote or URL that has the proofs; by default the current branch's, or origin
    #[arg(long, conflicts_with_all = ["no_fetch", "pre_receive"])]
    remote: Option<OsString>,
    /// Use only the proofs under refs/ztac/proofs/ here
    #[arg(long)]
    no_fetch: bool,
    /// Be a server's pre-receive hook: verify what the push on standard input adds
    #[arg(long)]
    pre_receive: bool,
    /// With --pre-receive, a pattern of the refs to guard; by default all branches and tags. Can be repeated
    #[arg(long = "ref", value_name = "PATTERN", requires = "pre_receive", conflicts_with = "range")]
    refs: Vec<String>,
    /// Print a JSON object, also on failure
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Accept {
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

/// Without a byte order mark.
fn read(path: &Path) -> Result<Vec<u8>> {
    let bytes = std::fs::read(path).context(|| format!("cannot read '{}'", path.display()))?;
    Ok(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes).to_vec())
}

fn signers(path: Option<&PathBuf>) -> Result<Option<Signers>> {
    path.map(|path| Signers::parse(&read(path)?, &path.display().to_string())).transpose()
}

/// The fingerprints that one `--key` stands for.
fn keys_in(word: &str) -> Result<Vec<String>> {
    const WHERE: &str = "`ztac audit key` prints the key, on the machine that pushes";
    let as_fingerprint =
        |text: &str| text.parse().ok().filter(|it: &Fingerprint| it.is_sha256()).map(|it| it.to_string());
    if let Some(fingerprint) = as_fingerprint(word) {
        return Ok(vec![fingerprint]);
    }
    let (bytes, mut keys) = (read(Path::new(word)).map_err(|why| why.hint(WHERE))?, Vec::new());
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
fn commits_in(repo: &Repo, words: &[OsString]) -> Result<Vec<ObjectId>> {
    let commit = |name: &[u8]| {
        repo.require(name, Kind::Commit)
            .map_err(|why| why.hint("name commits that this clone has; in CI, fetch all history"))
    };
    let (mut tips, mut hidden) = (Vec::new(), Vec::new());
    for word in words.iter().map(|word| word.as_bytes()) {
        if let Some(([from, to], is_symmetric)) = split_range(word) {
            let (from, to) = (commit(from)?, commit(to)?);
            tips.push(to);
            if is_symmetric {
                tips.push(from);
                hidden.extend(repo.merge_bases(from, &[to])?);
            } else {
                hidden.push(from);
            }
        } else if let Some(relatives) = repo.relatives(word)? {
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
    repo.range(&tips, &hidden)
}

impl Args {
    fn trust(&self) -> Result<Trust> {
        let mut keys = HashSet::new();
        for word in &self.keys {
            keys.extend(keys_in(word)?);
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

    fn guarded_refs(&self) -> Result<Vec<&str>> {
        // A short name would match nothing, and the hook would pass every push.
        if let Some(short) = self.refs.iter().find(|pattern| !pattern.starts_with("refs/")) {
            return Err(
                Error::usage(format!("'{short}' is not a full ref name")).hint(format!("write refs/heads/{short}"))
            );
        }
        Ok(if self.refs.is_empty() { GUARDED.into() } else { self.refs.iter().map(String::as_str).collect() })
    }

    /// The address to fetch proofs from. A repository with no remote, such as a server's, has only its own.
    fn url(&self, repo: &Repo) -> Result<Option<BString>> {
        let name = match &self.remote {
            Some(name) => name.as_bytes().into(),
            None if self.no_fetch || repo.remotes().is_empty() => return Ok(None),
            None => repo.default_remote()?,
        };
        Ok(Some(repo.remote(&name, Service::Fetch)?.url))
    }

    fn verify(&self) -> Result<Report> {
        let (trust, accepting) = (self.trust()?, self.accepting()?);
        let call = Invocation::from_process_without(if self.pre_receive { &QUARANTINE } else { &[] })?;
        let mut repo = Repo::discover(&call)?.ok_or_else(|| Repo::missing().hint("run this command inside a clone"))?;
        if self.pre_receive {
            let (guarded, mut input) = (self.guarded_refs()?, Vec::new());
            std::io::stdin().read_to_end(&mut input)?;
            let incoming = Incoming::read(&mut repo, &input, std::env::var_os(QUARANTINE[0]).as_ref().map(Path::new))?;
            let is_guarded = |name: &[u8]| {
                guarded.iter().any(|pattern| wildmatch((*pattern).into(), name.as_bstr(), wildmatch::Mode::empty()))
            };
            let (commits, mut supply) = (incoming.commits(&repo, is_guarded)?, Supply::in_repository(&repo)?);
            supply.add(incoming.proofs());
            return proof::verify(&mut repo, &commits, &mut supply, &trust, &accepting);
        }
        let commits = commits_in(&repo, &self.range)?;
        let Some(url) = self.url(&repo)? else {
            let mut supply = Supply::in_repository(&repo)?;
            return proof::verify(&mut repo, &commits, &mut supply, &trust, &accepting);
        };
        let (policy, location) = (operator_policy(&Home::locate()?, None)?, repo.location.clone());
        lend(&policy, false, Some(&location), |access| {
            let mut supply = Supply::in_repository(&repo)?;
            supply.add_remote(&repo, access, url).map_err(|why| {
                why.hint(
                    "or fetch them with `git fetch origin 'refs/ztac/proofs/*:refs/ztac/proofs/*'`, and use --no-fetch",
                )
            })?;
            proof::verify(&mut repo, &commits, &mut supply, &trust, &accepting)
        })
    }
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<u8> {
    match args.verify() {
        Ok(report) => {
            match args.json {
                true => super::print_json(out, &report::as_json(&report))?,
                false => report::print(&report, out)?,
            }
            Ok(u8::from(!report.passes()))
        }
        Err(why) if args.json => {
            super::print_json(out, &serde_json::json!({"verified": false, "error": why.to_string()})).and(Err(why))
        }
        Err(why) => Err(why),
    }
}
