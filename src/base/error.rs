//! The one error type: a cause, a way out and an exit status.

use std::fmt::{self, Display};
use std::io;

use serde::{Deserialize, Serialize};

use super::text;

/// Exit statuses.
pub mod status {
    pub const FAILED: u8 = 1;
    pub const WAITING: u8 = 75;
    pub const DENIED: u8 = 77;
    pub const FATAL: u8 = 128;
    pub const USAGE: u8 = 129;
    /// What a shell reports for a program that `SIGPIPE` ended.
    pub const CLOSED_PIPE: u8 = 141;
}

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// It is boxed, since nearly every function returns one, and each `?` then has less to move.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Details {
    status: u8,
    label: Label,
    message: String,
    hint: Option<String>,
}

/// The word that its report starts with.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Label {
    Fatal,
    Error,
    Ztac,
    /// The message has a first word of its own.
    None,
}

impl Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Error {
    fn new(status: u8, label: Label, message: impl Into<String>) -> Self {
        Self(Box::new(Details { status, label, message: message.into(), hint: None }))
    }

    pub fn fatal(message: impl Into<String>) -> Self {
        Self::new(status::FATAL, Label::Fatal, message)
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(status::FAILED, Label::Error, message)
    }

    /// Where Git says `error:`, and then ends as it does after a `fatal:`.
    pub fn fatal_error(message: impl Into<String>) -> Self {
        Self::new(status::FATAL, Label::Error, message)
    }

    /// Where Git starts the line with the verb's name.
    pub fn of_verb(verb: &str, message: impl Display) -> Self {
        Self::new(status::FAILED, Label::None, format!("{verb}: {message}"))
    }

    /// A failure that standard output has explained already.
    pub fn silent() -> Self {
        Self::failed("")
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(status::USAGE, Label::Error, message)
    }

    /// A refusal by the policy, by a person, or because the state moved.
    pub fn denied(message: impl Into<String>) -> Self {
        Self::new(status::DENIED, Label::Ztac, message)
    }

    /// The reverse of [`Self::report`].
    pub fn from_report(report: &str, status: u8) -> Self {
        let label = [Label::Error, Label::Ztac]
            .into_iter()
            .find(|label| report.starts_with(&format!("{label}: ")))
            .unwrap_or(Label::Fatal);
        let mut parts = report.strip_prefix(&format!("{label}: ")).unwrap_or(report).trim_end().split("\nhint: ");
        let mut error = Self::new(status, label, parts.next().unwrap_or_default());
        error.0.hint = parts.map(String::from).reduce(|all, next| all + "\n" + &next);
        error
    }

    /// Adds what to do next.
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// For the places where Git's exit status is unusual.
    pub fn with_status(mut self, status: u8) -> Self {
        self.0.status = status;
        self
    }

    fn while_doing(mut self, doing: &dyn Display) -> Self {
        self.0.message = format!("{doing}: {}", self.0.message);
        self
    }

    pub fn status(&self) -> u8 {
        self.0.status
    }

    pub fn advice(&self) -> Option<String> {
        self.0.hint.clone()
    }

    /// The lines for standard error, safe for a terminal.
    pub fn report(&self) -> String {
        if self.0.status == status::CLOSED_PIPE || self.0.message.is_empty() {
            return String::new();
        }
        let mut report = match self.0.label {
            Label::None => format!("{}\n", text::block(&self.0.message)),
            label => format!("{label}: {}\n", text::block(&self.0.message)),
        };
        for line in self.0.hint.iter().flat_map(|hint| hint.lines()) {
            report += &format!("hint: {}\n", text::line(line));
        }
        report
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        // The system's own words, without the number that Rust adds to them.
        let text = error.to_string();
        let number = error.raw_os_error().map(|code| format!(" (os error {code})")).unwrap_or_default();
        let fatal = Self::fatal(text.strip_suffix(&number).unwrap_or(&text));
        match error.kind() {
            io::ErrorKind::BrokenPipe => fatal.with_status(status::CLOSED_PIPE),
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                fatal.hint("free some disk space, then run the command again")
            }
            io::ErrorKind::NotADirectory => {
                fatal.hint("a file or link stands where a folder must be, and no link is followed there; replace it")
            }
            _ => fatal,
        }
    }
}

impl From<rustix::io::Errno> for Error {
    fn from(error: rustix::io::Errno) -> Self {
        io::Error::from(error).into()
    }
}

impl From<gix_error::Error> for Error {
    fn from(error: gix_error::Error) -> Self {
        let mut causes: Vec<String> = error.iter_errors().map(ToString::to_string).collect();
        causes.dedup();
        Self::fatal(causes.join(": "))
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        if error.is_io() { io::Error::from(error).into() } else { Self::fatal(error.to_string()) }
    }
}

impl From<ssh_key::Error> for Error {
    fn from(error: ssh_key::Error) -> Self {
        Self::fatal(error.to_string())
    }
}

/// Says what was being done when a lower layer failed.
pub trait Context<T> {
    fn context<D: Display>(self, doing: impl FnOnce() -> D) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn context<D: Display>(self, doing: impl FnOnce() -> D) -> Result<T> {
        self.map_err(|error| error.into().while_doing(&doing()))
    }
}
