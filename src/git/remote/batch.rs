//! The LFS batch API, with its basic transfers.
//!
//! A server's reply names further addresses. Only the API's own origin ever gets the operator's login, and
//! [`Trust::of_stranger`] says whether any other may be reached at all.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::Read;
use std::time::{Duration, Instant};

use bstr::{BString, ByteSlice};
use gix_url::Url;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use ureq::Body;
use ureq::http::{Response, Uri};

use super::http::{self, Client, MAX_REDIRECTS, Payload};
use super::lfs::Server;
use super::trust::Trust;
use super::{Access, Address, Service, ssh};
use crate::base::{Context, Result};
use crate::git::lfs::Pointer;

const JSON: [(&str, &str); 2] =
    [("Content-Type", "application/vnd.git-lfs+json"), ("Accept", "application/vnd.git-lfs+json")];
/// The most that servers take in one request.
const GROUP_OBJECTS: usize = 100;
/// The addresses in a reply expire, so no more is asked for than can be moved soon.
const GROUP_BYTES: u64 = 256 << 20;
/// So does what `git-lfs-authenticate` gives.
const GRANT_LIFE: Duration = Duration::from_secs(60);
pub const MAX_REPLY_BYTES: u64 = 8 << 20;
/// How a request is framed and where it goes is not the server's to say.
const OWN_HEADERS: [&str; 5] = ["host", "content-length", "transfer-encoding", "connection", "expect"];

#[derive(Clone, Deserialize)]
struct Action {
    href: Option<String>,
    header: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Default, Deserialize)]
pub struct Actions {
    download: Option<Action>,
    upload: Option<Action>,
    verify: Option<Action>,
}

#[derive(Deserialize)]
struct Complaint {
    message: Option<String>,
}

#[derive(Deserialize)]
struct Listed {
    oid: String,
    size: Option<u64>,
    actions: Option<Actions>,
    error: Option<Complaint>,
}

#[derive(Deserialize)]
struct Reply {
    transfer: Option<String>,
    hash_algo: Option<String>,
    objects: Vec<Listed>,
}

/// Where a request goes, with the headers that were given for it.
#[derive(Clone)]
struct Link {
    origin: Url,
    path: String,
    headers: BTreeMap<String, String>,
}

impl Actions {
    pub fn wants_upload(&self) -> bool {
        self.upload.is_some()
    }
}

impl Link {
    /// No error repeats the address, whose query may be a signature.
    fn new(href: &str) -> Result<Self> {
        let split = || {
            let uri: Uri = href.parse().ok()?;
            let origin = Address::parse(format!("{}://{}/", uri.scheme_str()?, uri.authority()?).as_bytes());
            let Ok(Address::Http(origin)) = origin else { return None };
            let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
            Some(Self { origin, path: format!("{}{query}", uri.path()), headers: BTreeMap::new() })
        };
        split().ok_or_else(|| fatal!("an address for the transfer is not an HTTP URL"))
    }

    fn of(action: &Action) -> Result<Self> {
        let mut headers = action.header.clone().unwrap_or_default();
        headers.retain(|name, _| !OWN_HEADERS.iter().any(|own| name.eq_ignore_ascii_case(own)));
        Ok(Self { headers, ..Self::new(action.href.as_deref().unwrap_or_default())? })
    }
}

/// The usual place of the API for the Git repository at `url`.
pub fn beside(url: &[u8]) -> BString {
    let url = url.trim_end_with(|c| c == '/');
    cat!(url.strip_suffix(b".git").unwrap_or(url), ".git/info/lfs")
}

/// `pointers` in runs that suit one request each.
pub fn groups(mut pointers: &[Pointer]) -> impl Iterator<Item = &[Pointer]> {
    std::iter::from_fn(move || {
        let mut bytes = 0_u64;
        let fits = |pointer: &&Pointer| {
            let before = bytes;
            bytes = bytes.saturating_add(pointer.size);
            before < GROUP_BYTES
        };
        let count = pointers.iter().take(GROUP_OBJECTS).take_while(fits).count();
        pointers.split_off(..count).filter(|group| !group.is_empty())
    })
}

fn read_json<T: DeserializeOwned>(from: impl Read) -> Result<T> {
    let mut text = Vec::new();
    if from.take(MAX_REPLY_BYTES + 1).read_to_end(&mut text)? as u64 > MAX_REPLY_BYTES {
        return Err(fatal!("the server's reply is larger than {} MiB", MAX_REPLY_BYTES >> 20));
    }
    // The parser's own message would quote the reply, which may hold a token.
    serde_json::from_slice(&text).map_err(|_| fatal!("the reply is not that of an LFS server").hint("check lfs.url"))
}

impl Complaint {
    fn text(&self) -> String {
        self.message.iter().flat_map(|message| message.chars()).take(500).collect()
    }
}

pub struct Api<'a> {
    access: &'a Access<'a>,
    server: &'a Server,
    service: Service,
    /// The API's own address, and when that was learnt.
    base: Option<(Link, Instant)>,
    /// By origin.
    clients: HashMap<String, Client<'a>>,
}

impl<'a> Api<'a> {
    pub fn new(access: &'a Access<'a>, server: &'a Server, service: Service) -> Self {
        Self { access, server, service, base: None, clients: HashMap::new() }
    }

    fn operation(&self) -> &'static str {
        if self.service == Service::Push { "upload" } else { "download" }
    }

    /// The API's address, and whether the operator or the caller chose its host.
    fn locate(&self) -> Result<(Link, bool)> {
        let host = |url: &Url| url.host_unbracketed().unwrap_or_default().to_ascii_lowercase();
        let address = self.server.address();
        let chosen = |url: &Url| match self.server {
            // For a cell it has been found in the operator's list.
            Server::Shipped { remote, .. } if !self.access.for_cell => {
                matches!(Address::parse(remote), Ok(Address::Http(theirs) | Address::Ssh(theirs)) if host(&theirs) == host(url))
            }
            _ => true,
        };
        let url = match Address::parse(&address)? {
            Address::Http(url) => return Ok((Link::new(&address.to_str_lossy())?, chosen(&url))),
            Address::Ssh(url) if chosen(&url) => url,
            _ => {
                return Err(fatal!(".lfsconfig names another host than the remote's")
                    .hint("if you trust the repository, set lfs.url to it in the config"));
            }
        };
        let (real_host, grant) = ssh::authenticate_lfs(self.access, &url, self.operation())?;
        let mut action = grant.map_or(Ok(Action { href: None, header: None }), |text| read_json(text.as_slice()))?;
        action.href.get_or_insert_with(|| {
            let name = if real_host.contains(':') { format!("[{real_host}]") } else { real_host.clone() };
            beside(&cat!("https://", name, "/", url.path.trim_start_with(|c| c == '/'))).to_string()
        });
        let link = Link::of(&action)?;
        let is_same = host(&link.origin).eq_ignore_ascii_case(&real_host) || host(&link.origin) == host(&url);
        Ok((link, is_same))
    }

    fn base(&mut self) -> Result<Link> {
        if let Some((link, _)) = self.base.as_ref().filter(|(_, since)| since.elapsed() < GRANT_LIFE) {
            return Ok(link.clone());
        }
        let (link, chosen) = self.locate()?;
        let trust = if chosen { Trust::FULL } else { Trust::of_stranger(self.access, &link.origin)? };
        // A login is for the host that the user's side named, not for one that a server did.
        let logs_in = chosen || matches!(Address::parse(self.server.url()), Ok(Address::Http(_)));
        if let Entry::Vacant(place) = self.clients.entry(http::origin(&link.origin)?) {
            let repository = link.path.strip_suffix("/info/lfs").unwrap_or(&link.path);
            place.insert(Client::new(self.access, &link.origin, repository, Trust { logs_in, ..trust })?);
        }
        self.base = Some((link.clone(), Instant::now()));
        Ok(link)
    }

    /// Only a download follows a redirect to another origin, and it takes no header along.
    fn send(
        &mut self,
        method: &str,
        mut link: Link,
        usual: &[(&str, &str)],
        body: Payload<'_>,
    ) -> Result<Response<Body>> {
        for _ in 0..=MAX_REDIRECTS {
            let client = match self.clients.entry(http::origin(&link.origin)?) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => place.insert(Client::new(
                    self.access,
                    &link.origin,
                    "/",
                    Trust::of_stranger(self.access, &link.origin)?,
                )?),
            };
            let unsaid =
                usual.iter().filter(|(name, _)| !link.headers.keys().any(|given| given.eq_ignore_ascii_case(name)));
            let given = link.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
            let (_, response) =
                client.exchange(method, &link.path, &given.chain(unsaid.copied()).collect::<Vec<_>>(), body)?;
            link = match http::redirect(&response) {
                Some(to) if method == "GET" => Link::new(to)?,
                _ if response.status().is_success() => return Ok(response),
                _ => {
                    let refusal = http::refusal(&response);
                    let Ok(complaint) = read_json::<Complaint>(response.into_body().into_reader()) else {
                        return Err(refusal);
                    };
                    return Err(fatal!("{refusal}: {}", complaint.text()));
                }
            };
        }
        Err(http::endless_redirects())
    }

    /// What the server says to do about each of `pointers`.
    pub fn batch(&mut self, pointers: &[Pointer], reference: Option<&str>) -> Result<Vec<(Pointer, Result<Actions>)>> {
        let mut link = self.base()?;
        link.path = format!("{}/objects/batch", link.path.trim_end_matches('/'));
        let mut request = serde_json::json!({
            "operation": self.operation(), "transfers": ["basic"], "hash_algo": "sha256", "objects": pointers,
        });
        if let Some(name) = reference {
            request["ref"] = serde_json::json!({ "name": name });
        }
        let response = self.send("POST", link, &JSON, Payload::Bytes(&serde_json::to_vec(&request)?))?;
        let reply: Reply = read_json(response.into_body().into_reader())?;
        for (theirs, ours) in [(&reply.transfer, "basic"), (&reply.hash_algo, "sha256")] {
            if theirs.as_ref().is_some_and(|theirs| !theirs.is_empty() && theirs != ours) {
                return Err(fatal!("the server chose something other than '{ours}', which was all that was offered"));
            }
        }
        let answer = |pointer: &Pointer| {
            let oid = pointer.oid.to_string();
            match reply.objects.iter().find(|listed| listed.oid == oid) {
                None => Err(fatal!("the server's reply leaves it out")),
                Some(Listed { error: Some(complaint), .. }) => Err(fatal!("the server says: {}", complaint.text())),
                Some(Listed { size: Some(size), .. }) if *size != pointer.size => {
                    Err(fatal!("the server gives its size as {size}, not {}", pointer.size))
                }
                Some(listed) => Ok(listed.actions.clone().unwrap_or_default()),
            }
        };
        Ok(pointers.iter().map(|pointer| (*pointer, answer(pointer))).collect())
    }

    /// The object's bytes, unchecked.
    pub fn download(&mut self, actions: &Actions) -> Result<impl Read + use<>> {
        let action = actions.download.as_ref().ok_or_else(|| fatal!("the server gives no way to download it"))?;
        Ok(self.send("GET", Link::of(action)?, &[], Payload::Nothing)?.into_body().into_reader())
    }

    pub fn upload(&mut self, actions: &Actions, pointer: Pointer, file: &File) -> Result {
        if let Some(action) = &actions.upload {
            self.send("PUT", Link::of(action)?, &[("Content-Type", "application/octet-stream")], Payload::File(file))?;
        }
        if let Some(action) = &actions.verify {
            let sent = self.send("POST", Link::of(action)?, &JSON, Payload::Bytes(&serde_json::to_vec(&pointer)?));
            sent.context(|| "the server did not confirm the upload")?;
        }
        Ok(())
    }
}
