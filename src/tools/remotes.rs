//! Answers planners' queries about remotes. The key holder has the credentials.

use std::cell::Cell;
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use bstr::ByteSlice;

use crate::approval::Agent;
use crate::base::{Bytes, Context, Digest, Error, Result};
use crate::git::objects::{HashKind, Incoming};
use crate::git::remote::lfs::{Delivery, Order};
use crate::git::remote::relay::Terms;
use crate::git::remote::{
    self, Address, Advertisement, Answer, Boundary, IpFamily, RemoteRequest, Service, Transfers, Wanted, display_url,
    hash_kind, lfs_servers,
};
use crate::git::repo::{Location, real_path};
use crate::git::{Repo, remotes, signer};
use crate::policy::{Endpoint, Place, Policy};

const MAX_PACK_BYTES: u64 = 8 << 30;
/// A transfer that is over sooner shows no progress.
const QUIET: Duration = Duration::from_secs(1);

/// Checks and indexes a download. `None` if it is empty.
type IndexPack<'a> = dyn Fn(&Path, HashKind) -> Result<Option<Incoming>> + 'a;

/// Whoever can reach a remote: a broker by itself, or a cell's client through its broker.
///
/// `from` is the repository that asks, which can select some of the owner's settings.
pub trait Transport {
    /// Refuses a remote that the caller may not use.
    fn admits(&self, _url: &Bytes) -> Result {
        Ok(())
    }

    fn advertisement(
        &self,
        from: Option<&Location>,
        url: &Bytes,
        service: Service,
        family: IpFamily,
    ) -> Result<Advertisement>;

    fn download(&self, from: Option<&Location>, url: &Bytes, wanted: &Wanted, out: &mut dyn Write) -> Result<Boundary>;

    fn download_lfs(&self, from: Option<&Location>, order: &Order, out: &mut dyn Write) -> Result<Delivery>;

    /// What is downloaded waits in `folder`.
    fn answer(&self, query: RemoteRequest, repo: &Repo, folder: &Path, index: &IndexPack<'_>) -> Result<Answer> {
        let from = Some(&repo.location);
        match query {
            RemoteRequest::Refs { url, service, family } => {
                Ok(Answer::Refs { advertisement: self.advertisement(from, &url, service, family)?, url, service })
            }
            RemoteRequest::Objects { url, wanted } => {
                let mut file = std::io::BufWriter::new(tempfile::NamedTempFile::new_in(folder)?);
                let boundary = self.download(from, &url, &wanted, &mut file)?;
                file.flush()?;
                let pack = index(file.get_ref().path(), hash_kind(wanted.sha256))?;
                Ok(Answer::Objects { pack, url, wants: wanted.wants, boundary })
            }
            RemoteRequest::Lfs(order) => {
                let path = folder.join(format!("lfs-{}", crate::sys::random_id()?));
                let mut file = std::io::BufWriter::new(std::fs::File::create_new(&path)?);
                let delivery = self.download_lfs(from, &order, &mut file)?;
                file.flush()?;
                Ok(Answer::Lfs { order, file: Bytes::of_path(&path), delivery })
            }
            RemoteRequest::Signature { name, key, payload } => {
                let sign = || Agent::from_env()?.sign(&key.parse()?, signer::NAMESPACE, &payload);
                Ok(Answer::Signature { name, text: sign().context(|| "cannot sign")? })
            }
        }
    }
}

/// Where a remote is.
pub fn place_of(url: &[u8]) -> Result<Place> {
    let (url, usual) = match Address::parse(url)? {
        Address::Local(path) => return Ok(Place::Path(real_path(&path))),
        Address::Http(url) if url.scheme == gix_url::Scheme::Https => (url, 443),
        Address::Http(url) => (url, 80),
        Address::Ssh(url) => (url, 22),
    };
    let name = url.host_unbracketed().unwrap_or_default();
    let bracketed = if name.contains(':') { format!("[{name}]") } else { name.to_owned() };
    // An alias from the SSH config may be spelled in any way. No pattern but `*` matches such a one.
    let host = bracketed.parse().unwrap_or(crate::policy::Host::Name(bracketed));
    Ok(Place::Host(Endpoint { host, port: url.port.unwrap_or(usual) }))
}

/// Lends the operator's reach and limits to `work`. A cell's LFS transfers reach only the hosts that the operator lists.
pub fn lend<T>(
    policy: &Policy,
    for_cell: bool,
    from: Option<&Location>,
    work: impl FnOnce(&Transfers<'_>) -> Result<T>,
) -> Result<T> {
    let (terminal, due, shown) = (std::io::stderr().is_terminal(), Cell::new(Instant::now() + QUIET), Cell::new(false));
    let progress = |bytes: u64| {
        if terminal && Instant::now() >= due.get() {
            let _ = write!(std::io::stderr(), "\rTransferring objects: {:.1} MiB", bytes as f64 / f64::from(1 << 20));
            due.set(Instant::now() + QUIET / 5);
            shown.set(true);
        }
    };
    let outcome = work(&Transfers {
        terms: Terms { policy: policy.source.clone(), for_cell, from: from.cloned() },
        patience: policy.remotes.patience(),
        max_pack_bytes: policy.remotes.max_pack_bytes.unwrap_or(MAX_PACK_BYTES),
        progress: &progress,
    });
    if shown.get() {
        let _ = writeln!(std::io::stderr(), ", done.");
    }
    outcome
}

/// What a cell could use when it started.
#[derive(Clone, Default)]
pub struct CellRemotes {
    configured: Vec<Bytes>,
    /// A repository in one of these could be made to borrow from any other.
    writable: Vec<PathBuf>,
    /// A task's home, which it can only fetch from.
    home: Option<Bytes>,
}

impl CellRemotes {
    /// With the remotes of `repos`, and these further places that the cell can write.
    pub fn with<'a>(self, repos: impl IntoIterator<Item = &'a Repo>, writable: Vec<PathBuf>) -> Self {
        let mut configured = self.configured;
        for repo in repos {
            let remotes = remotes::list(repo).into_iter().flat_map(|name| remote::addresses_of(repo, name));
            configured.extend(remotes.map(|remote| Bytes(remote.url)));
            configured.extend(lfs_servers::configured_urls(repo));
            let registered = repo
                .config
                .entries
                .iter()
                .filter(|entry| entry.key.starts_with(b"submodule.") && entry.key.ends_with(b".url"));
            configured.extend(
                registered.filter_map(|entry| Some(Bytes(remote::named(repo, entry.text(), Service::Fetch).ok()?.url))),
            );
        }
        Self { configured, writable: [self.writable, writable].concat(), home: self.home }
    }

    pub fn with_home(self, home: Option<Bytes>) -> Self {
        Self { home, ..self }
    }

    /// They can be stored where the addresses themselves, which may hold a login, can't.
    pub fn digests(&self) -> Vec<Digest> {
        self.configured.iter().map(Digest::of).collect()
    }

    /// Without those that another cell, if there is one, lacks.
    pub fn within(mut self, other: Option<&[Digest]>) -> Self {
        self.configured.retain(|url| other.is_none_or(|other| other.contains(&Digest::of(url))));
        self
    }

    fn check(&self, policy: &Policy, url: &Bytes) -> Result {
        let path = if let Ok(Address::Local(path)) = Address::parse(url) { Some(path) } else { None };
        let is_safe =
            |path: &PathBuf| real_path(path) == *path && !self.writable.iter().any(|place| path.starts_with(place));
        // A server would resolve these, and so end up outside what a pattern meant.
        let plain = !url.contains_str("..") && url.find_byteset(b"%\\?#").is_none();
        let listed = plain && policy.remotes.allow.as_ref().is_some_and(|patterns| patterns.matches(url));
        let configured = policy.remotes.configured != Some(false) && self.configured.contains(url);
        if (listed || configured) && path.as_ref().is_none_or(is_safe) {
            let shown = display_url(url);
            return match policy.ceiling.as_ref().filter(|ceiling| !ceiling.admits_remote(&shown, plain)) {
                Some(ceiling) if path.is_some() => Err(ceiling.refusal("that path as a remote", "remotes.allow")),
                Some(ceiling) => Err(ceiling.refusal(format!("the remote '{shown}'"), "remotes.allow")),
                None => Ok(()),
            };
        }
        // A path has had its links resolved, which would tell the cell what lies outside it.
        let named =
            if path.is_some() { "that path as a remote".into() } else { format!("the remote '{}'", display_url(url)) };
        Err(Error::denied(format!("this cell may not use {named}")).hint(
            "the operator can add it to `allow` under [remotes] in the policy, or configure it before the cell starts",
        ))
    }
}

/// The operator's own reach, or as much of it as a cell may have.
pub struct Direct<'a> {
    pub policy: &'a Policy,
    pub cell: Option<&'a CellRemotes>,
}

impl Direct<'_> {
    fn reach<T>(
        &self,
        from: Option<&Location>,
        url: &Bytes,
        work: impl FnOnce(&Transfers<'_>) -> Result<T>,
    ) -> Result<T> {
        self.admits(url)?;
        lend(self.policy, self.cell.is_some(), from, work)
    }
}

impl Transport for Direct<'_> {
    fn admits(&self, url: &Bytes) -> Result {
        self.cell.map_or(Ok(()), |cell| cell.check(self.policy, url))
    }

    fn advertisement(
        &self,
        from: Option<&Location>,
        url: &Bytes,
        service: Service,
        family: IpFamily,
    ) -> Result<Advertisement> {
        if service == Service::Push && self.cell.is_some_and(|cell| cell.home.as_ref() == Some(url)) {
            return Err(Error::denied("a task cannot push to its home")
                .hint("commit the work; the owner brings it home with `ztac land`"));
        }
        self.reach(from, url, |transfers| transfers.advertisement(url, service, family))
    }

    fn download(&self, from: Option<&Location>, url: &Bytes, wanted: &Wanted, out: &mut dyn Write) -> Result<Boundary> {
        self.reach(from, url, |transfers| transfers.download(url, wanted, out))
    }

    fn download_lfs(&self, from: Option<&Location>, order: &Order, out: &mut dyn Write) -> Result<Delivery> {
        self.reach(from, order.server.url(), |transfers| transfers.download_lfs(order, out))
    }
}
