//! Turns a remote's name into its URL, and tells which transport a URL calls for.

use std::path::PathBuf;

use bstr::{BStr, BString, ByteSlice};
use gix_url::{Scheme, Url};

use super::{Refspec, Service};
use crate::base::Result;
use crate::base::bytes::{as_path, of_path};
use crate::git::invocation::without_credentials;
use crate::git::remote::filter::fetch_filter;
use crate::git::repo::real_path;
use crate::git::{Repo, remotes};

pub enum Address {
    Local(PathBuf),
    Http(Url),
    Ssh(Url),
}

/// A URL for people and logs.
pub fn display_url(url: &[u8]) -> BString {
    without_credentials(url).replace("://***@", "://").into()
}

/// Git takes anything without a colon before its first slash for a path.
fn is_path(url: &[u8]) -> bool {
    url.find_byteset(b":/").is_none_or(|at| url[at] == b'/')
}

impl Address {
    /// The repository that a path leads to.
    pub fn repository_at(path: &std::path::Path) -> Result<Repo> {
        super::local::open(path)
    }

    pub fn parse(url: &[u8]) -> Result<Self> {
        if is_path(url) {
            return Ok(Self::Local(as_path(url).to_owned()));
        }
        let unsupported = || {
            fatal!("ztac-git has no transport for this address").hint("use https://, ssh://, user@host:path or a path")
        };
        let helper = url
            .find("::")
            .is_some_and(|at| url[..at].iter().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)));
        if helper || url.iter().any(u8::is_ascii_control) {
            return Err(unsupported());
        }
        // The parser's own message would repeat the URL, password and all.
        let parsed = gix_url::parse(url.as_bstr()).map_err(|_| fatal!("it is not a valid URL"))?;
        match parsed.scheme {
            Scheme::File => Ok(Self::Local(as_path(&parsed.path).to_owned())),
            Scheme::Http | Scheme::Https => Ok(Self::Http(parsed)),
            Scheme::Ssh => Ok(Self::Ssh(parsed)),
            _ => Err(unsupported()),
        }
    }
}

/// A configured remote, or a URL that stands for one.
#[derive(Clone)]
pub struct Remote {
    /// As it was typed.
    pub name: BString,
    pub configured: bool,
    /// As Git prints it.
    pub shown: BString,
    /// With a path made absolute, and freed of links.
    pub url: BString,
    /// It has what this partial clone lacks.
    pub is_promisor: bool,
    /// What a fetch asks it to leave out.
    pub filter: Option<String>,
    pub cut: super::Cut,
    pub family: super::IpFamily,
    /// If it is shallow itself, the history here may end where its own does.
    pub may_be_shallow: bool,
    /// The only commits whose history a fetch says that it has. With none, it takes everything again.
    pub negotiation_tips: Option<Vec<crate::git::ObjectId>>,
}

/// With the first of its URLs.
pub fn named(repo: &Repo, name: &[u8], service: Service) -> Result<Remote> {
    remote_at(repo, name, remotes::urls(repo, name, service == Service::Push).into_iter().next())
}

/// The remote once for each URL that a push goes to.
pub fn push_remotes(repo: &Repo, name: &[u8]) -> Result<Vec<Remote>> {
    remotes::urls(repo, name, true).into_iter().map(|url| remote_at(repo, name, Some(url))).collect()
}

/// The remote once for each URL that is fetched from or pushed to.
pub fn addresses_of(repo: &Repo, name: &[u8]) -> impl Iterator<Item = Remote> + use<> {
    named(repo, name, Service::Fetch).into_iter().chain(push_remotes(repo, name).unwrap_or_default())
}

fn remote_at(repo: &Repo, name: &[u8], url: Option<BString>) -> Result<Remote> {
    let configured = remotes::list(repo).contains(&name.as_bstr());
    let url = url.ok_or_else(|| {
        fatal!("remote '{}' has no URL that ztac-git can use", name.as_bstr())
            .hint("a remote helper is never run; set a plain URL")
    })?;
    let base = if repo.exists() { repo.location.top() } else { repo.call.cwd.path() };
    let real = match Address::parse(&url) {
        Ok(Address::Local(path)) => of_path(&real_path(&base.join(repo.config.expand(of_path(&path))))).into(),
        _ => url.clone(),
    };
    Ok(Remote {
        name: if configured { name.into() } else { display_url(name) },
        configured,
        shown: display_url(&url),
        url: real,
        is_promisor: super::filter::promisors(&repo.config)?.iter().any(|promisor| promisor == name),
        filter: fetch_filter(repo, name)?,
        cut: Default::default(),
        negotiation_tips: None,
        may_be_shallow: false,
        family: super::IpFamily::Any,
    })
}

/// The remote of the current branch, or the only one, or `origin`.
pub fn default_remote(repo: &Repo) -> Result<BString> {
    let own = repo.head()?.short_branch().and_then(|branch| repo.config.string(cat!("branch.", branch, ".remote")));
    let remotes = remotes::list(repo);
    Ok(own.or(remotes.first().copied().filter(|_| remotes.len() == 1)).unwrap_or(b"origin".as_bstr()).into())
}

impl Remote {
    pub fn setting<'a>(&self, repo: &'a Repo, name: &str) -> Option<&'a BStr> {
        repo.config.string(cat!("remote.", self.name, ".", name))
    }

    /// Its `fetch` or `push` refspecs.
    pub fn refspecs(&self, repo: &Repo, service: Service) -> Result<Vec<Refspec>> {
        let key = cat!("remote.", self.name, if service == Service::Fetch { ".fetch" } else { ".push" });
        repo.config.all(key).map(|entry| Refspec::parse(entry.text(), service)).collect()
    }
}
