//! One exchange with a forge's API. Every wait is bounded, and nothing is sent again unless the forge turned it away.

use std::time::Duration;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::{Bytes, Error, Result, text};
use crate::key_holder::{self, Line};
use crate::policy::{Forge, Policy, Source};
use crate::sys;

pub const GRAPHQL: &str = "/graphql";
/// A forge that limits the rate is waited for this long in all, and this often.
const RATE_PATIENCE_SECONDS: u64 = 10;
const RATE_RETRIES: usize = 3;
/// Of the text in which a forge explains a refusal.
const MAX_EXPLANATION_CHARS: usize = 500;

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ApiRequest {
    pub method: String,
    /// From the API's base URL.
    pub path: String,
    pub query: Option<String>,
    pub headers: Vec<(String, String)>,
    /// JSON, or nothing.
    pub body: Bytes,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ApiAnswer {
    pub status: u16,
    pub headers: Vec<(String, Bytes)>,
    pub body: Bytes,
}

#[derive(Serialize, Deserialize)]
pub enum Sent {
    Answered(ApiAnswer),
    /// The forge has done nothing.
    Undelivered(Error),
    /// It may have done what was asked.
    Unanswered(Error),
}

impl ApiRequest {
    pub fn post(path: &str, body: &Value) -> Self {
        Self { method: "POST".into(), path: path.into(), body: body.to_string().into(), ..Self::default() }
    }
}

impl ApiAnswer {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    fn number_in(&self, header: &str) -> Option<u64> {
        self.headers.iter().find(|(name, _)| name == header)?.1.to_str().ok()?.trim().parse().ok()
    }

    /// If the forge turned the request away for coming too soon: how many seconds it wants.
    fn wanted_pause(&self) -> Option<u64> {
        let is_spent = self.number_in("x-ratelimit-remaining") == Some(0);
        let reset = self.number_in("x-ratelimit-reset").filter(|_| is_spent);
        let pause = self.number_in("retry-after").or(reset.map(|time| time.saturating_sub_signed(sys::now())));
        match self.status {
            429 => Some(pause.unwrap_or(1)),
            403 => pause,
            _ => None,
        }
    }

    /// The status, and the forge's own words.
    pub fn explanation(&self) -> String {
        let json = self.json();
        let mut words = Vec::new();
        let errors = json["errors"].as_array().into_iter().flatten().map(|error| error.get("message").unwrap_or(error));
        for said in [&json["message"], &json["error"]].into_iter().chain(errors).filter(|said| !said.is_null()) {
            words.push(said.as_str().map_or_else(|| said.to_string(), String::from));
        }
        let words: String = words.join("; ").chars().take(MAX_EXPLANATION_CHARS).collect();
        format!("HTTP {}{}{}", self.status, if words.is_empty() { "" } else { ": " }, text::line(words))
    }
}

impl Sent {
    /// For a request that changes nothing.
    pub fn answer(self) -> Result<ApiAnswer> {
        match self {
            Self::Answered(answer) => Ok(answer),
            Self::Undelivered(error) | Self::Unanswered(error) => Err(error),
        }
    }
}

/// Where a request goes, without its query.
pub fn location(forge: &Forge, path: &str) -> String {
    let base = forge.api.to_string();
    // GitHub's own server keeps GraphQL beside its REST API, not below it.
    let base = base.strip_suffix("/v3").filter(|_| path == GRAPHQL).unwrap_or(&base);
    format!("{base}{path}")
}

/// Opens a conversation in which each [`ApiRequest`] is answered with a [`Sent`].
#[derive(Serialize, Deserialize)]
pub struct ForgeJob {
    pub(super) policy: Source,
    pub(super) forge: Forge,
}

pub struct Api<'a> {
    forge: &'a Forge,
    /// To the key holder, which has the token.
    line: Line,
}

impl<'a> Api<'a> {
    pub fn of(policy: &Policy, forge: &'a Forge) -> Result<Self> {
        let line = key_holder::open("forge", &ForgeJob { policy: policy.source.clone(), forge: forge.clone() })?;
        line.outcome().map(|()| Self { forge, line })
    }

    pub fn send(&self, request: &ApiRequest) -> Sent {
        let mut waited = 0;
        let mut retries = 0;
        loop {
            let answer = match self.send_once(request) {
                Sent::Answered(answer) => answer,
                other => return other,
            };
            let Some(pause) = answer.wanted_pause() else { return Sent::Answered(answer) };
            waited = pause.saturating_add(waited);
            retries += 1;
            if waited > RATE_PATIENCE_SECONDS || retries > RATE_RETRIES {
                let limited = failed!("{} limits the rate of calls ({})", self.forge.host, answer.explanation());
                return Sent::Undelivered(limited.hint(format!("it did nothing; try again in {pause} s")));
            }
            std::thread::sleep(Duration::from_secs(pause));
        }
    }

    /// As [`Self::send`]. A server's error may have come after the change was made.
    pub fn change(&self, request: &ApiRequest) -> Sent {
        match self.send(request) {
            Sent::Answered(answer) if answer.status >= 500 => {
                Sent::Unanswered(failed!("{} failed ({})", self.forge.host, answer.explanation()))
            }
            other => other,
        }
    }

    fn send_once(&self, request: &ApiRequest) -> Sent {
        match self.line.send(request) {
            Ok(()) => self.line.receive().unwrap_or_else(Sent::Unanswered),
            Err(error) => Sent::Undelivered(error),
        }
    }
}
