//! Moves LFS objects to and from a server or another repository.

use std::fs::File;
use std::io::{self, Write};

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use super::batch::{self, Api};
use super::relay::{Relay, Task, no_files};
use super::{Access, Address, Service, Transfers, display_url, local};
use crate::approval::Authorized;
use crate::base::{Bytes, Context, Error, Result};
use crate::git::Repo;
use crate::git::lfs::{self, Pointer};

/// Where LFS objects are kept, and on whose word.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Server {
    /// Beside the Git repository at this URL.
    OfRemote(Bytes),
    /// The config names it.
    Named(Bytes),
    /// `.lfsconfig` names it, in a repository whose remote is at `remote`.
    Shipped { url: Bytes, remote: Bytes },
}

/// Objects to download.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    pub server: Server,
    /// Sorted.
    pub objects: Vec<Pointer>,
    /// Go on without those that can't be had.
    pub lenient: bool,
}

/// What came of an order. The objects lie one after another in a file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Delivery {
    /// Where in that file each starts.
    pub places: Vec<(Pointer, u64)>,
    pub troubles: Vec<String>,
}

/// The objects that a push points to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Upload {
    pub server: Server,
    /// Only these were scanned and shown, so no other is sent, even if it has turned up since.
    pub here: Vec<Pointer>,
    pub absent: Vec<Pointer>,
    /// Push even if the server lacks some of those that are absent.
    pub incomplete: bool,
}

impl Server {
    /// What a cell's list of remotes is asked about.
    pub fn url(&self) -> &Bytes {
        let (Self::OfRemote(url) | Self::Named(url) | Self::Shipped { url, .. }) = self;
        url
    }

    /// The URL, which for HTTP is that of the API.
    pub fn address(&self) -> BString {
        let url = self.url().trim_end_with(|c| c == '/');
        match (self, Address::parse(url)) {
            (Self::OfRemote(_), Ok(Address::Http(_))) => batch::beside(url),
            _ => url.into(),
        }
    }

    pub fn shown(&self) -> BString {
        display_url(&self.address())
    }

    /// The folder, if it is a repository on this machine.
    pub fn path(&self) -> Result<Option<std::path::PathBuf>> {
        match (self, Address::parse(self.url())?) {
            (Self::Shipped { .. }, Address::Local(_)) => Err(fatal!(".lfsconfig names a path on this machine")
                .hint("if you trust the repository, set lfs.url to it in the config")),
            (_, Address::Local(path)) => Ok(Some(path)),
            _ => Ok(None),
        }
    }
}

impl Order {
    /// Whether the answer to this one also answers `other`.
    pub fn covers(&self, other: &Self) -> bool {
        (&self.server, self.lenient) == (&other.server, other.lenient)
            && other.objects.iter().all(|pointer| self.objects.binary_search(pointer).is_ok())
    }
}

impl Upload {
    /// For an object that the server lacks and that can't be sent.
    fn lacking(&self, pointer: Pointer) -> Result {
        if self.incomplete && self.absent.contains(&pointer) {
            return Ok(());
        }
        Err(fatal!("LFS object {} is missing or corrupt here, and the server lacks it", pointer.oid).hint(
            "no ref was pushed; get it with `git lfs fetch --all REMOTE`, or set lfs.allowIncompletePush to go without",
        ))
    }

    /// Adds to the plan of the repository `to` what it lacks.
    pub fn copy(&self, from: &Repo, to: &Repo) -> Result {
        self.here.iter().try_for_each(|pointer| lfs::copy(to, from, *pointer))?;
        let mut all = self.here.iter().chain(&self.absent);
        all.try_for_each(|pointer| if lfs::has(to, *pointer)? { Ok(()) } else { self.lacking(*pointer) })
    }
}

/// The file that objects are downloaded to.
struct Parcel<'a> {
    out: &'a mut dyn Write,
    length: u64,
    progress: &'a dyn Fn(u64),
    lenient: bool,
    delivery: Delivery,
}

impl Write for Parcel<'_> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        let written = self.out.write(data)?;
        self.length += written as u64;
        (self.progress)(self.length);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

impl<'a> Parcel<'a> {
    /// `add_all` adds the objects of `order`.
    fn fill(
        order: &Order,
        out: &'a mut dyn Write,
        progress: &'a dyn Fn(u64),
        add_all: impl FnOnce(&mut Self) -> Result,
    ) -> Result<Delivery> {
        let mut parcel = Self { out, length: 0, progress, lenient: order.lenient, delivery: Delivery::default() };
        let outcome = add_all(&mut parcel).context(|| format!("cannot download from '{}'", order.server.shown()));
        outcome.or_else(|error| parcel.bear(error))?;
        Ok(parcel.delivery)
    }

    fn add(&mut self, pointer: Pointer, source: Result<impl io::Read>) -> Result {
        let at = self.length;
        let found = source.and_then(|mut source| Pointer::of(&mut source, pointer.size, self));
        match found.context(|| format!("LFS object {}", pointer.oid)).and_then(|found| pointer.check(found)) {
            Ok(()) => self.delivery.places.push((pointer, at)),
            Err(error) => self.bear(error)?,
        }
        Ok(())
    }

    fn bear(&mut self, error: Error) -> Result {
        if !self.lenient || error.status() == crate::base::status::DENIED {
            return Err(error);
        }
        self.delivery.troubles.push(error.to_string());
        Ok(())
    }
}

impl Transfers<'_> {
    /// Writes the objects to `out`. Each that is listed has its size and its hash.
    pub fn download_lfs(&self, order: &Order, out: &mut dyn Write) -> Result<Delivery> {
        let other = match self.local_source(order) {
            Ok(None) => return Relay::begin(self, Task::DownloadLfs(order.clone()))?.follow(out, &no_files)?,
            Ok(Some(other)) => Ok(other),
            Err(error) => Err(error),
        };
        Parcel::fill(order, out, self.progress, |parcel| {
            let other = other?;
            let open = |pointer| lfs::file(&other, pointer)?.ok_or_else(|| fatal!("it is missing or corrupt there"));
            order.objects.iter().try_for_each(|pointer| parcel.add(*pointer, open(*pointer)))
        })
    }

    /// The repository on this machine that has the objects, unless a server does. It refuses too large an order.
    fn local_source(&self, Order { server, objects, .. }: &Order) -> Result<Option<Repo>> {
        if objects.iter().fold(0, |sum: u64, pointer| sum.saturating_add(pointer.size)) > self.max_pack_bytes {
            return Err(fatal!("the LFS objects are larger than {} bytes in all", self.max_pack_bytes).hint(
                "get fewer at a time with `git lfs pull -I`, or the operator can raise max_pack_bytes under [remotes]",
            ));
        }
        server.path()?.filter(|_| !objects.is_empty()).map(|path| local::open(&path)).transpose()
    }

    /// Sends a server what it lacks. Only a verdict or an approval opens the way here.
    pub fn upload_lfs(&self, repo: &Repo, upload: Authorized<&Upload>, reference: Option<&Bytes>) -> Result {
        let upload = upload.into_plan();
        let send = || -> Result {
            let relay = Relay::begin(self, Task::UploadLfs { upload: upload.clone(), reference: reference.cloned() })?;
            relay.follow(&mut io::sink(), &|pointer| lfs::file_to_send(repo, pointer))?
        };
        send().context(|| format!("cannot upload to '{}'", upload.server.shown()))
    }
}

/// In the key holder.
pub(super) fn download_from_server(access: &Access<'_>, order: &Order, out: &mut dyn Write) -> Result<Delivery> {
    Parcel::fill(order, out, access.progress, |parcel| {
        let mut api = Api::new(access, &order.server, Service::Fetch);
        for group in batch::groups(&order.objects) {
            for (pointer, actions) in api.batch(group, None)? {
                parcel.add(pointer, actions.and_then(|actions| api.download(&actions)))?;
            }
        }
        Ok(())
    })
}

/// In the key holder.
pub(super) fn upload_to_server(
    access: &Access<'_>,
    upload: &Upload,
    reference: Option<&Bytes>,
    file_of: &dyn Fn(Pointer) -> Result<Option<File>>,
) -> Result {
    let mut api = Api::new(access, &upload.server, Service::Push);
    for (pointers, are_here) in [(&upload.absent, false), (&upload.here, true)] {
        for group in batch::groups(pointers) {
            for (pointer, actions) in api.batch(group, reference.and_then(|name| name.to_str().ok()))? {
                let doing = || format!("LFS object {}", pointer.oid);
                let actions = actions.context(doing)?;
                if actions.wants_upload() {
                    match if are_here { file_of(pointer)? } else { None } {
                        Some(file) => api.upload(&actions, pointer, &file).context(doing)?,
                        None => upload.lacking(pointer)?,
                    }
                }
            }
        }
    }
    Ok(())
}
