//! Gets tokens from where the operator's policy says. It runs in the key holder, and no error here repeats a secret.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};
use ureq::http::{HeaderName, HeaderValue};

use crate::base::{Context, Result};
use crate::git::remote::{Login, LoginRequest, basic};
use crate::key_holder::inside::callers_group;
use crate::key_holder::{self, Line};
use crate::policy::{Credential, Policy, Source, TokenSource, operators_path};

/// Sees that the token for a host can be read.
#[derive(Serialize, Deserialize)]
pub struct LoginCheck {
    policy: Source,
    host: String,
}

impl LoginCheck {
    /// This alone runs in the broker.
    pub fn ask(policy: &Policy, host: &str) -> Result {
        key_holder::ask("login", &Self { policy: policy.source.clone(), host: host.into() })
    }

    pub fn serve(&self, line: &Line) -> Result {
        let wanted = LoginRequest::over_https(&self.host);
        line.report(Policy::load(&self.policy).and_then(|policy| login(&policy, &wanted))).map(drop)
    }
}

/// Most hosts that take a token as the password accept any name with it.
fn default_user(host: &str) -> &'static str {
    if host == "bitbucket.org" { "x-token-auth" } else { "x-access-token" }
}

pub fn login(policy: &Policy, wanted: &LoginRequest) -> Result<Option<Login>> {
    let credential = policy.credentials.iter().rfind(|credential| credential.host == wanted.host);
    credential.map(|credential| login_from(credential, wanted)).transpose()
}

pub fn login_from(credential: &Credential, wanted: &LoginRequest) -> Result<Login> {
    let host = credential.host.as_str();
    let text = match &credential.source {
        TokenSource::File(path) => {
            std::fs::read_to_string(operators_path(path)).context(|| format!("cannot read the token for {host}"))?
        }
        TokenSource::Variable(name) => std::env::var(name).map_err(|_| {
            fatal!("{name}, which holds the token for {host}, is not set")
                .hint("set it for `ztac run`, and for `ztac approve` to push")
        })?,
        TokenSource::Command(program, arguments) => {
            let question = question(wanted, credential.user.as_deref())?;
            run(program, arguments, &question).context(|| format!("cannot get the token for {host}"))?
        }
    };
    // A command may answer as a Git credential helper does, or with the bare token.
    let field = |start: &str| text.lines().find_map(|line| line.strip_prefix(start));
    let secret = field("password=").unwrap_or(text.trim());
    if secret.is_empty() || secret.contains('\n') {
        return Err(
            fatal!("the token for {host} is not one line of text").hint("check its [[credential]] in the policy")
        );
    }
    let user = credential.user.as_deref().or(field("username=")).or(wanted.user.as_deref());
    Ok((user.unwrap_or(default_user(host)).to_owned(), secret.to_owned()))
}

/// A token on its way to a server.
pub struct Presented {
    pub name: HeaderName,
    pub value: HeaderValue,
    /// The forms in which it must not come back.
    pub spellings: [String; 2],
}

/// `scheme` is `bearer`, `basic` or a header's name.
pub fn present(scheme: &str, (user, secret): Login) -> Result<Presented> {
    let (name, text) = match scheme {
        "bearer" => ("authorization", format!("Bearer {secret}")),
        "basic" => ("authorization", basic(&user, &secret)),
        name => (name, secret.clone()),
    };
    let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(&text)) else {
        return Err(fatal!("the token can't be sent in a header").hint("remove the control characters from it"));
    };
    let encoded = text.strip_prefix("Basic ").unwrap_or(&secret).to_owned();
    Ok(Presented { name, value, spellings: [secret, encoded] })
}

/// What a Git credential helper is told.
fn question(wanted: &LoginRequest, user: Option<&str>) -> Result<String> {
    let fields = [
        ("protocol", Some(if wanted.secure { "https" } else { "http" })),
        ("host", Some(&wanted.host)),
        ("path", wanted.path.as_deref()),
        ("username", user.or(wanted.user.as_deref())),
    ];
    let mut text = String::new();
    for (name, value) in fields {
        let Some(value) = value else { continue };
        // A line break would let the URL name another host, and get that host's token.
        if value.contains(char::is_control) {
            return Err(fatal!("the URL's {name} holds a control character"));
        }
        text += &format!("{name}={value}\n");
    }
    Ok(text + "\n")
}

fn run(program: &str, arguments: &[String], question: &str) -> Result<String> {
    // It runs outside any worktree, so that no repository's files or config have a say in it.
    let mut command = Command::new(operators_path(Path::new(program)));
    command.args(arguments).current_dir("/").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    if let Some(group) = callers_group() {
        command.process_group(group.as_raw_nonzero().get());
    }
    let mut child = command.spawn()?;
    // One that needs no input may have closed it already.
    let _ = child.stdin.take().map(|mut input| input.write_all(question.as_bytes()));
    let output = child.wait_with_output()?;
    if !output.status.success() {
        return Err(fatal!("'{program}' ended with {}", output.status).hint("run it by hand to see why"));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
