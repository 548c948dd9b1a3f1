//! The key holder's connection to a forge. It adds the token, and withholds an answer that repeats it.

use std::io::ErrorKind;

use bstr::ByteSlice;
use ureq::http::{Request, Response};
use ureq::{Agent, Timeout};

use super::api::{ApiAnswer, ApiRequest, ForgeJob, Sent, location};
use crate::base::{Error, Result};
use crate::git::remote::{LoginRequest, proxy};
use crate::key_holder::Line;
use crate::policy::{Forge, Policy};
use crate::tools::access::with_settings;
use crate::tools::logins::{self, Presented};

const MAX_ANSWER_BYTES: u64 = 64 << 20;

/// It ends with an error, once the broker drops the line.
pub fn serve(job: &ForgeJob, line: &Line) -> Result {
    let connection = line.report(Policy::load(&job.policy).and_then(|policy| Connection::to(&policy, &job.forge)))?;
    loop {
        line.send(&connection.send(&line.receive()?))?;
    }
}

fn was_never_sent(error: &ureq::Error) -> bool {
    match error {
        ureq::Error::Io(error) => {
            use ErrorKind::{ConnectionRefused, HostUnreachable, NetworkUnreachable};
            let cause = error.get_ref().and_then(|cause| cause.downcast_ref());
            matches!(error.kind(), ConnectionRefused | HostUnreachable | NetworkUnreachable)
                || matches!(cause, Some(rustls::Error::InvalidCertificate(_)))
        }
        ureq::Error::Timeout(Timeout::Resolve | Timeout::Connect)
        | ureq::Error::HostNotFound
        | ureq::Error::ConnectionFailed
        | ureq::Error::ConnectProxyFailed(_)
        | ureq::Error::Http(_)
        | ureq::Error::BadUri(_) => true,
        _ => false,
    }
}

struct Connection<'a> {
    forge: &'a Forge,
    agent: Agent,
    token: Presented,
}

impl<'a> Connection<'a> {
    fn to(policy: &Policy, forge: &'a Forge) -> Result<Self> {
        let credential = policy.credentials.iter().rfind(|credential| credential.forge.as_ref() == Some(forge));
        let credential = credential.ok_or_else(|| fatal!("the policy no longer names the forge {}", forge.host))?;
        let wanted = LoginRequest { secure: forge.api.secure, ..LoginRequest::over_https(&forge.host) };
        let token = logins::present("bearer", logins::login_from(credential, &wanted)?)?;
        let host = &forge.api.endpoint.host;
        let upstream = match host.is_loopback() {
            true => None,
            false => proxy::from_variables(|name| std::env::var(name).ok(), &proxy::FOR_HTTPS, &host.to_string())?,
        };
        let agent = with_settings(policy, None, |access| {
            let config = access.http(forge.api.secure)?.timeout_global(Some(access.patience)).proxy(upstream);
            // A connection that is used again may have been closed, and then nobody knows whether a request arrived.
            Ok(config.max_idle_connections(0).user_agent(concat!("ztac/", env!("CARGO_PKG_VERSION"))).build())
        })?;
        Ok(Self { forge, agent: agent.into(), token })
    }

    fn send(&self, request: &ApiRequest) -> Sent {
        let failure = |why: &ureq::Error| {
            failed!("the call to {} failed: {why}", self.forge.api.endpoint)
                .hint("check the forge; `timeout_seconds` under [remotes] sets how long it may take")
        };
        let answer = match self.run(request) {
            Err(why) if was_never_sent(&why) => return Sent::Undelivered(failure(&why)),
            Err(why) => return Sent::Unanswered(failure(&why)),
            Ok(answer) => answer,
        };
        let echoes = |bytes: &[u8]| self.token.spellings.iter().any(|secret| bytes.contains_str(secret));
        if echoes(&answer.body) || answer.headers.iter().any(|(name, value)| echoes(name.as_ref()) || echoes(value)) {
            let host = &self.forge.host;
            return Sent::Unanswered(Error::denied(format!("{host} sent the token back, so its answer is withheld")));
        }
        Sent::Answered(answer)
    }

    fn run(&self, request: &ApiRequest) -> Result<ApiAnswer, ureq::Error> {
        let query = request.query.as_ref().map(|query| format!("?{query}")).unwrap_or_default();
        let url = location(self.forge, &request.path) + &query;
        let mut head = Request::builder().method(request.method.as_str()).uri(url);
        for (name, value) in &request.headers {
            head = head.header(name, value);
        }
        head = head.header(&self.token.name, &self.token.value);
        let response: Response<ureq::Body> = match request.body.is_empty() {
            true => self.agent.run(head.body(())?)?,
            false => self.agent.run(head.header("content-type", "application/json").body(request.body.as_slice())?)?,
        };
        let (head, body) = response.into_parts();
        Ok(ApiAnswer {
            status: head.status.as_u16(),
            headers: head.headers.iter().map(|(name, value)| (name.to_string(), value.as_bytes().into())).collect(),
            body: body.into_with_config().limit(MAX_ANSWER_BYTES).read_to_vec()?.into(),
        })
    }
}
