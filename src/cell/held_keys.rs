//! Finds the keys that a cell would get, and gives it placeholders for them. It runs in the key holder.
//!
//! A key may come from the agent's variables or files. Where it is sent comes only from what no cell can write.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::agents::Profile;
use super::agents::providers::{Provider, Setting, values_of};
use super::agents::state::{Given, State, rewrite};
use crate::base::{Bytes, Hasher, Result, secrets, text};
use crate::gateway::held::{KeptRoute, Key, MIN_SECRET_BYTES, Route, Secret};
use crate::policy::{BaseUrl, Policy, TokenSource};
use crate::sys::{self, Folder, Home, durable};

const PLACEHOLDER: &str = "ztac-placeholder-";
/// Claude Code remembers a key that its owner has accepted by this many of its last characters.
const TAIL_BYTES: usize = 20;

type Files = [(String, Vec<u8>)];

#[derive(Default)]
pub struct HeldKeys {
    is_on: bool,
    routes: Vec<KeptRoute>,
    /// Variables that the cell gets with another value, or not at all.
    variables: BTreeMap<String, Option<String>>,
    /// Each text that the cell must not have, and what stands in for it.
    swaps: Vec<(String, String)>,
    typed: Vec<Typed>,
    /// For the owner: what is inside all the same.
    pub notices: Vec<String>,
}

/// A key that was typed into an earlier cell, so that only the file which that one left has it.
struct Typed {
    file: String,
    name: String,
    key: String,
    placeholder: String,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn salt_path(home: &Home) -> PathBuf {
    home.path().join("agents/salt")
}

/// The same for the same key, since an agent stores it in files that its next cell gets.
fn placeholder(salt: &[u8], key: &str) -> String {
    let mut hasher = Hasher::new("ztac-git placeholder 1");
    hasher.field(salt).field(key);
    format!("{PLACEHOLDER}{}", hex::encode(&hasher.finish().0[..16]))
}

/// Each key that the provider's variables and settings hold, with the way that it is sent.
fn keys_of<'a>(provider: &'a Provider, files: &Files) -> Result<BTreeSet<(String, &'a str)>> {
    let mut keys = BTreeSet::new();
    for (header, names) in &provider.keys {
        for name in names {
            let mut values = Vec::from_iter(variable(name));
            for (_, content) in files {
                values.extend(values_of(name, content)?);
            }
            values.retain(|value| !value.starts_with(PLACEHOLDER));
            keys.extend(values.into_iter().map(|value| (value, header.as_str())));
        }
    }
    Ok(keys)
}

/// The provider's base URL, and each way in which the owner has spelled it.
fn base_of(provider: &Provider, owners: &Files) -> Result<(BaseUrl, Vec<String>)> {
    let mut named = Vec::new();
    for name in &provider.url_names {
        named.extend(variable(name).map(|url| (name.clone(), url)));
        for (file, content) in owners {
            named.extend(values_of(name, content)?.into_iter().map(|url| (format!("{name} in ~/{file}"), url)));
        }
    }
    let mut base: Option<(&String, BaseUrl)> = None;
    for (place, url) in &named {
        let url: BaseUrl =
            url.parse().map_err(|why| fatal!("cannot hold the key for {place}: {why}").hint("correct it"))?;
        if let Some((first, _)) = base.as_ref().filter(|(_, first)| *first != url) {
            return Err(fatal!("{first} and {place} differ, so it is not clear where the held key may go")
                .hint("remove one of them"));
        }
        base = Some((place, url));
    }
    let base = base.map_or_else(|| provider.url.clone(), |(_, url)| url);
    Ok((base, named.into_iter().map(|(_, url)| url).collect()))
}

impl HeldKeys {
    /// `home` has just been furnished with the agent's files, and `given` says how they were.
    pub fn take(
        is_on: bool,
        state: &Home,
        policy: &Policy,
        agent: Option<&State>,
        home: &Path,
        given: &mut Given,
    ) -> Result<Self> {
        let mut held = Self { is_on, ..Self::default() };
        held.add_credentials(policy)?;
        let Some(agent) = agent else { return Ok(held) };
        let (profile, salt_path) = (agent.profile()?, salt_path(state));
        if held.is_on && !salt_path.exists() {
            durable::make_folder(&state.path().join("agents"))?;
            durable::write_new(&salt_path, &sys::random::<32>()?)?;
        }
        let (owners, copies) = (agent.owners_files()?, agent.copies(home)?);
        if let Some(salt) = durable::read(&salt_path)? {
            let files = [owners.as_slice(), copies.as_slice()].concat();
            for provider in &profile.providers {
                held.add_provider(provider, &salt, keys_of(provider, &files)?, &owners, policy)?;
                held.find_typed(provider, &salt, &owners, &copies)?;
            }
        }
        // A key may be the start of a longer one.
        held.swaps.sort_by_key(|(text, _)| std::cmp::Reverse(text.len()));
        held.swap_in_files(&copies, home, given)?;
        held.point_settings(profile, &copies, home, given)?;
        held.choose_sign_in(profile, home, given)?;
        if held.is_on {
            held.note_what_stays(profile, &agent.copies(home)?)?;
        }
        Ok(held)
    }

    pub fn routes(&self) -> Vec<Route> {
        self.routes.iter().map(|kept| kept.0.clone()).collect()
    }

    fn add_route(&mut self, kept: KeptRoute) {
        let route = &kept.0;
        self.variables.insert(route.variable.clone(), Some(route.url_in_cell()));
        self.routes.retain(|earlier| !earlier.0.variable.eq_ignore_ascii_case(&route.variable));
        self.routes.push(kept);
    }

    fn add_credentials(&mut self, policy: &Policy) -> Result {
        for credential in &policy.credentials {
            if let TokenSource::Variable(name) = &credential.source
                && (self.is_on || credential.hold.is_some())
            {
                self.variables.entry(name.clone()).or_insert(None);
            }
            let Some(hold) = &credential.hold else { continue };
            let placeholder = format!("{PLACEHOLDER}{}", hex::encode(sys::random::<16>()?));
            self.variables.insert(hold.key_variable.clone(), Some(placeholder.clone()));
            let secret = Secret::Credential(Box::new(credential.clone()));
            let key = Key { placeholder, header: hold.header.clone(), secret };
            self.add_route(KeptRoute::new(&hold.url_variable, hold.base.clone(), vec![key], &policy.source)?);
        }
        Ok(())
    }

    fn add_provider(
        &mut self,
        provider: &Provider,
        salt: &[u8],
        found: BTreeSet<(String, &str)>,
        owners: &Files,
        policy: &Policy,
    ) -> Result {
        let mut keys = Vec::new();
        for (secret, header) in found {
            let placeholder = placeholder(salt, &secret);
            if !self.is_on {
                // An earlier cell may have left the placeholder in a file, where this one needs the key.
                self.swaps.push((placeholder, secret));
                continue;
            }
            if secret.len() >= MIN_SECRET_BYTES {
                self.swaps.push((secret.clone(), placeholder.clone()));
            }
            if secret.len() >= 2 * TAIL_BYTES && secret.is_ascii() {
                let tail = |text: &str| text[text.len() - TAIL_BYTES..].to_owned();
                self.swaps.push((tail(&secret), tail(&placeholder)));
            }
            for name in provider.keys[header].iter().filter(|name| variable(name).as_ref() == Some(&secret)) {
                self.variables.entry(name.clone()).or_default().get_or_insert(placeholder.clone());
            }
            keys.push(Key { placeholder, header: header.into(), secret: Secret::Known(secret) });
        }
        let Some(url_variable) = provider.url_names.first().filter(|_| !keys.is_empty()) else { return Ok(()) };
        // A credential of the policy's takes the place of the agent's own key.
        if self.route_of(provider).is_some() {
            return Ok(());
        }
        let (base, spellings) = base_of(provider, owners)?;
        let route = KeptRoute::new(url_variable, base, keys, &policy.source)?;
        self.swaps.extend(spellings.iter().map(|url| (url.trim_end_matches('/').to_owned(), route.0.url_in_cell())));
        self.add_route(route);
        Ok(())
    }

    fn find_typed(&mut self, provider: &Provider, salt: &[u8], owners: &Files, copies: &Files) -> Result {
        let owners_keys = keys_of(provider, owners)?;
        for (file, content) in copies.iter().filter(|_| self.is_on) {
            for name in provider.keys.values().flatten() {
                for key in values_of(name, content)? {
                    if !key.starts_with(PLACEHOLDER) && owners_keys.iter().all(|(known, _)| *known != key) {
                        let placeholder = placeholder(salt, &key);
                        self.typed.push(Typed { file: file.clone(), name: name.clone(), key, placeholder });
                    }
                }
            }
        }
        Ok(())
    }

    /// Comes once the cell has ended, before its files are kept. A key goes back only where the next start will find it.
    pub fn put_back_typed(&self, home: &Path) -> Result {
        for Typed { file, name, key, placeholder } in &self.typed {
            let content = Folder::open(home)?.read(file.as_bytes())?.unwrap_or_default().replace(placeholder, key);
            if values_of(name, &content)?.contains(key) {
                rewrite(home, file.as_bytes(), &content)?;
            }
        }
        Ok(())
    }

    fn swapped(&self, content: &[u8]) -> Vec<u8> {
        self.swaps.iter().fold(content.to_vec(), |content, (text, stand_in)| content.replace(text, stand_in))
    }

    /// Also in the agent's history, where an earlier cell may have printed a key.
    fn swap_in_files(&self, copies: &Files, home: &Path, given: &mut Given) -> Result {
        if self.swaps.is_empty() {
            return Ok(());
        }
        let root = Folder::open(home)?;
        let mut names: BTreeSet<_> = copies.iter().map(|(name, _)| name.as_str().into()).collect();
        if self.is_on {
            names.extend(given.names());
        }
        for name in names {
            let content = root.read(&name)?.unwrap_or_default();
            if self.swaps.iter().any(|(text, _)| content.contains_str(text)) {
                given.replace(home, &name, &self.swapped(&content))?;
            }
        }
        Ok(())
    }

    fn route_of(&self, provider: &Provider) -> Option<&Route> {
        self.routes.iter().map(|kept| &kept.0).find(|route| Some(&route.variable) == provider.url_names.first())
    }

    fn choose_sign_in(&self, profile: &Profile, home: &Path, given: &mut Given) -> Result {
        let routed = profile.providers.iter().filter(|provider| self.route_of(provider).is_some());
        for sign_in in routed.filter_map(|provider| provider.sign_in.as_ref()) {
            let content = Folder::open(home)?.read(sign_in.file.as_bytes())?.unwrap_or(b"{}".into());
            // A file that doesn't parse stays as it is, for the agent to report.
            if let Some(settings) = profile.parse(&sign_in.file, &content, home).and_then(|own| sign_in.added_to(own)) {
                given.replace(home, sign_in.file.as_bytes(), &serde_json::to_vec(&settings)?)?;
            }
        }
        Ok(())
    }

    fn point_settings(&self, profile: &Profile, copies: &Files, home: &Path, given: &mut Given) -> Result {
        let has_login = copies.iter().any(|(name, content)| profile.is_browser_login(name, content));
        for provider in &profile.providers {
            let route = self.route_of(provider);
            let Some((Setting { file, key, outranks_login }, route)) = provider.setting.as_ref().zip(route) else {
                continue;
            };
            if has_login && !self.variables.contains_key(outranks_login) {
                continue;
            }
            let content = Folder::open(home)?.read(file.as_bytes())?.unwrap_or_default();
            let mut settings: toml_edit::DocumentMut = content.to_str_lossy().parse().map_err(|_| {
                fatal!("cannot hold {}'s key: ~/{file} is not valid TOML", profile.name).hint("correct that file")
            })?;
            settings[key.as_str()] = toml_edit::value(route.url_in_cell());
            given.replace(home, file.as_bytes(), settings.to_string().as_bytes())?;
        }
        Ok(())
    }

    fn note_what_stays(&mut self, profile: &Profile, copies: &Files) -> Result {
        for (name, content) in copies {
            if profile.is_browser_login(name, content) {
                self.notices.push(format!(
                    "the login in ~/{name} can't be held, so the cell has it; log out and use an API key to keep it outside"
                ));
            } else if let Some((kind, _)) = secrets::matches(content)?.first() {
                self.notices.push(format!("~/{name} seems to hold {kind} that is not held, so the cell has it"));
            }
        }
        Ok(())
    }

    /// Puts the placeholders and the base URLs in a cell's environment.
    pub fn apply_to(&mut self, env: &mut Vec<(Bytes, Bytes)>) -> Result {
        env.retain(|(name, _)| !name.to_str().is_ok_and(|name| self.variables.contains_key(name)));
        for (name, value) in env.iter_mut().filter(|_| self.is_on) {
            *value = self.swapped(value).into();
            if let Some((kind, _)) = secrets::matches(value)?.first() {
                self.notices
                    .push(format!("{} seems to hold {kind} that is not held, so the cell has it", text::line(name)));
            }
        }
        for (name, value) in &self.variables {
            env.extend(value.as_deref().map(|value| (name.as_str().into(), value.into())));
        }
        Ok(())
    }
}
