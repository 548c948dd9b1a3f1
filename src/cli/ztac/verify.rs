//! `ztac verify`: checks in any clone that a person has approved each commit of a range.
//!
//! This process fetches, with the operator's credentials. A worker reads the proofs and the commits.

use std::ffi::OsString;
use std::io::{BufWriter, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::BString;

use crate::base::{Bytes, Context, Error, Halt, Result, text};
use crate::cli::operator_policy;
use crate::cli::verify_job::{Accept, Commits, Given, Said, VerifyJob};
use crate::git::remote::push::PROOF_REFS;
use crate::git::remote::{self, IpFamily, RemoteRef, Service, Transfers, Wanted, display_url};
use crate::git::{Invocation, Repo, remotes};
use crate::policy::Policy;
use crate::sys::Home;
use crate::tools::operators_rights;
use crate::tools::remotes::lend;
use crate::worker::{Line, Rights, Workers};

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

fn given(path: &Path) -> Given {
    let content = std::fs::read(path).context(|| format!("cannot read '{}'", path.display()));
    Given { name: path.display().to_string(), content: content.map(Into::into) }
}

/// A remote that has proofs.
struct Source<'a> {
    transfers: &'a Transfers<'a>,
    url: BString,
}

impl Source<'_> {
    fn proofs(&self, repo: &Repo) -> Result<Vec<RemoteRef>> {
        let mut proofs = self.transfers.advertisement(&self.url, Service::Fetch, IpFamily::default())?.refs;
        proofs.retain(|found| found.name.starts_with(PROOF_REFS.as_bytes()));
        if proofs.iter().any(|proof| proof.id.0.kind() != repo.objects.hash) {
            return Err(fatal!("'{}' uses another hash function than this repository", display_url(&self.url)));
        }
        Ok(proofs)
    }

    /// Gives the path of the pack, which is in `folder`.
    fn download(&self, wanted: &Wanted, folder: &Path) -> Result<Bytes> {
        let path = folder.join("proofs.pack");
        let mut out = BufWriter::new(std::fs::File::create(&path)?);
        self.transfers.download(&self.url, wanted, &mut out)?;
        out.flush()?;
        Ok(Bytes::of_path(&path))
    }
}

/// Has a worker verify, and fetches what that asks for. Gives whether all commits pass, and the report.
fn in_worker(job: &VerifyJob, repo: &Repo, mut rights: Rights, source: Option<&Source<'_>>) -> Result<(bool, String)> {
    let folder = tempfile::tempdir().context(|| "cannot make a temporary folder")?;
    operators_rights::allow_repository(&mut rights, repo)?;
    rights.allow(folder.path());
    let talk = |line: &mut Line| {
        line.send_job("verify", job)?;
        loop {
            match (line.receive()?, source) {
                (Said::List, Some(source)) => line.send(&source.proofs(repo))?,
                (Said::Download(wanted), Some(source)) => line.send(&source.download(&wanted, folder.path()))?,
                (Said::List | Said::Download(_), None) => {
                    return Err(fatal!("there is no remote to fetch proofs from"));
                }
                (Said::Done(verdict), _) => return verdict,
            }
        }
    };
    Workers::new()?.run_once(rights, folder.path(), &Halt::default(), talk)
}

impl Args {
    fn guarded_refs(&self) -> Result<Vec<String>> {
        // A short name would match nothing, and the hook would pass every push.
        if let Some(short) = self.refs.iter().find(|pattern| !pattern.starts_with("refs/")) {
            return Err(
                Error::usage(format!("'{short}' is not a full ref name")).hint(format!("write refs/heads/{short}"))
            );
        }
        Ok(if self.refs.is_empty() { GUARDED.map(Into::into).into() } else { self.refs.clone() })
    }

    /// The address to fetch proofs from. A repository with no remote, such as a server's, has only its own.
    fn url(&self, repo: &Repo) -> Result<Option<BString>> {
        let name = match &self.remote {
            Some(name) => name.as_bytes().into(),
            None if self.no_fetch || remotes::list(repo).is_empty() => return Ok(None),
            None => remote::default_remote(repo)?,
        };
        Ok(Some(remote::named(repo, &name, Service::Fetch)?.url))
    }

    fn commits(&self) -> Result<Commits> {
        if !self.pre_receive {
            return Ok(Commits::Range(self.range.iter().map(|word| word.as_bytes().into()).collect()));
        }
        let (guarded, mut input) = (self.guarded_refs()?, Vec::new());
        std::io::stdin().read_to_end(&mut input)?;
        let quarantine = std::env::var_os(QUARANTINE[0]).map(std::fs::canonicalize).transpose();
        let quarantine = quarantine.context(|| "cannot open GIT_OBJECT_DIRECTORY")?.as_deref().map(Bytes::of_path);
        Ok(Commits::Pushed { input: input.into(), guarded, quarantine })
    }

    fn verify(&self) -> Result<(bool, String)> {
        let call = Invocation::from_process_without(if self.pre_receive { &QUARANTINE } else { &[] })?;
        let repo = Repo::discover(&call)?.ok_or_else(|| Repo::missing().hint("run this command inside a clone"))?;
        let url = if self.pre_receive { None } else { self.url(&repo)? };
        let job = VerifyJob {
            call,
            location: repo.location.clone(),
            commits: self.commits()?,
            keys: self.keys.iter().map(|word| given(word.as_ref())).collect(),
            signers: self.signers.as_deref().map(given),
            accept_signed: self.accept_signed.as_deref().map(given),
            accept: self.accept.clone(),
            has_remote: url.is_some(),
            json: self.json,
        };
        let Some(url) = url else {
            // A server may have neither a state folder nor a policy.
            let mut rights = match Home::locate() {
                Ok(home) => {
                    operators_rights::new(&home, &operator_policy(&home, None).or_else(|_| Policy::unrestricted())?)
                }
                Err(_) => Rights::for_operator([]),
            };
            if let Commits::Pushed { quarantine: Some(folder), .. } = &job.commits {
                rights.allow(folder.path());
            }
            return in_worker(&job, &repo, rights, None);
        };
        let home = Home::locate()?;
        let policy = operator_policy(&home, None)?;
        lend(&policy, false, Some(&repo.location), |transfers| {
            in_worker(&job, &repo, operators_rights::new(&home, &policy), Some(&Source { transfers, url }))
        })
    }
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<u8> {
    match args.verify() {
        Ok((passes, report)) => {
            out.write_all(text::block(report).as_bytes())?;
            Ok(u8::from(!passes))
        }
        Err(why) if args.json => {
            super::print_json(out, &serde_json::json!({"verified": false, "error": why.to_string()})).and(Err(why))
        }
        Err(why) => Err(why),
    }
}
