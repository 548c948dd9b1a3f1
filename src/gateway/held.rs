//! The keys that are held for a cell, and where each may go. Only the key holder has them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use serde::{Deserialize, Serialize};
use tokio_rustls::TlsConnector;

use crate::base::{Result, locked};
use crate::git::remote::LoginRequest;
use crate::policy::{BaseUrl, Credential, Source};
use crate::tools::logins::{self, Presented};

/// No resolver answers for it, so a client that goes round the proxy reaches nobody.
pub(super) const DOMAIN: &str = ".ztac.invalid";
/// A shorter key, such as a local server's `none`, is no secret, and would be found in ordinary answers.
pub const MIN_SECRET_BYTES: usize = 8;

pub enum Secret {
    Known(String),
    /// It is fetched for each request, since it may expire.
    Credential(Box<Credential>),
}

pub struct Key {
    pub placeholder: String,
    /// `bearer`, `basic` or a header's name.
    pub header: String,
    pub secret: Secret,
}

/// All that a broker knows of some held keys.
#[derive(Clone, Serialize, Deserialize)]
pub struct Route {
    /// Names it to the key holder.
    id: String,
    /// The variable that gives the cell its base URL.
    pub variable: String,
    pub base: BaseUrl,
}

impl Route {
    pub(super) fn host(&self) -> String {
        self.variable.to_ascii_lowercase().replace('_', "-") + DOMAIN
    }

    /// The base URL that the cell gets. It has the real one's path.
    pub fn url_in_cell(&self) -> String {
        format!("http://{}{}", self.host(), self.base.path)
    }
}

/// In the key holder, by each route's id.
static KEPT: Mutex<BTreeMap<String, Arc<RouteKeys>>> = Mutex::new(BTreeMap::new());

pub(super) struct RouteKeys {
    pub base: BaseUrl,
    pub keys: Vec<Key>,
    pub policy: Source,
    pub tls: OnceLock<Result<TlsConnector>>,
}

/// In the key holder. The keys serve until this is dropped.
pub struct KeptRoute(pub Route);

impl KeptRoute {
    pub fn new(variable: &str, base: BaseUrl, keys: Vec<Key>, policy: &Source) -> Result<Self> {
        let id = crate::sys::random_id()?;
        let kept = RouteKeys { base: base.clone(), keys, policy: policy.clone(), tls: OnceLock::new() };
        locked(&KEPT).insert(id.clone(), Arc::new(kept));
        Ok(Self(Route { id, variable: variable.into(), base }))
    }
}

impl Drop for KeptRoute {
    fn drop(&mut self) {
        locked(&KEPT).remove(&self.0.id);
    }
}

impl RouteKeys {
    pub fn of(route: &Route) -> Result<Arc<Self>> {
        let kept = locked(&KEPT).get(&route.id).cloned();
        kept.ok_or_else(|| fatal!("the process that held this cell's keys has ended").hint("start the cell again"))
    }

    pub fn present(&self, key: &Key) -> Result<Presented> {
        let login = match &key.secret {
            Secret::Known(secret) => (String::new(), secret.clone()),
            Secret::Credential(credential) => {
                let wanted = LoginRequest { secure: self.base.secure, ..LoginRequest::over_https(&credential.host) };
                logins::login_from(credential, &wanted)?
            }
        };
        logins::present(&key.header, login)
    }
}
