//! What passes between `ztac-call` and a warm process.
//!
//! The caller sends its three streams and its folder, and then a [`Request`]. The warm process answers [`TAKEN`] before it
//! does anything, and an [`Outcome`] at the end. In between, each byte from the caller is a signal's number.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// In a cell's door. It holds the socket, and links to the real programs.
pub const FOLDER: &str = "warm";
pub const TAKEN: u8 = b'T';
const DONE: u8 = b'D';
const HANDED_BACK: u8 = b'H';
/// The hidden option of `ztac-git` that takes what is left of a command.
pub const FOLLOW_UP: &str = "--ztac-follow-up";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Program {
    Git,
    Ztac,
}

impl Program {
    /// By the first of a command's words.
    pub fn called(words: &[OsString]) -> Self {
        match words.first().and_then(|word| Path::new(word).file_name()) {
            Some(name) if name == "ztac" => Self::Ztac,
            _ => Self::Git,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Git => "ztac-git",
            Self::Ztac => "ztac",
        }
    }
}

pub struct Request {
    pub umask: u32,
    /// With the program's name.
    pub words: Vec<OsString>,
    pub variables: Vec<(OsString, OsString)>,
}

impl Request {
    /// Three numbers, and then strings that each end in a zero byte. JSON would make `ztac-call` slower to load.
    pub fn send(&self, mut to: impl Write) -> io::Result<()> {
        let mut strings = Vec::new();
        for string in self.words.iter().chain(self.variables.iter().flat_map(|(name, value)| [name, value])) {
            strings.extend_from_slice(string.as_bytes());
            strings.push(0);
        }
        let numbers = [self.umask, self.words.len() as u32, strings.len() as u32].map(u32::to_ne_bytes);
        to.write_all(&[numbers.as_flattened(), &strings].concat())
    }

    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub fn receive(mut from: impl Read) -> io::Result<Self> {
        let mut numbers = [[0; 4]; 3];
        from.read_exact(numbers.as_flattened_mut())?;
        let [umask, word_count, length] = numbers.map(u32::from_ne_bytes);
        let mut bytes = Vec::with_capacity(length.min(64 << 10) as usize);
        if from.take(length.into()).read_to_end(&mut bytes)? != length as usize {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut strings = bytes.split(|byte| *byte == 0).map(|string| OsStr::from_bytes(string).to_owned());
        let words = strings.by_ref().take(word_count as usize).collect();
        let variables = std::iter::from_fn(|| strings.next().zip(strings.next())).collect();
        Ok(Self { umask, words, variables })
    }
}

pub enum Outcome {
    /// With the exit status.
    Done(u8),
    /// Nothing has been read, written or changed, and the real program is to run the command.
    NotBegun,
    /// The real program is to go on from this value of [`FOLLOW_UP`].
    Begun(Vec<u8>),
}

impl Outcome {
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub fn send(&self, mut to: impl Write) -> io::Result<()> {
        match self {
            Self::Done(status) => to.write_all(&[DONE, *status]),
            Self::NotBegun => to.write_all(&[HANDED_BACK, 0]),
            Self::Begun(rest) => to.write_all(&[&[HANDED_BACK, 1], rest.as_slice()].concat()),
        }
    }

    pub fn receive(mut from: impl Read) -> io::Result<Self> {
        let mut start = [0; 2];
        from.read_exact(&mut start)?;
        match start {
            [DONE, status] => Ok(Self::Done(status)),
            [HANDED_BACK, 0] => Ok(Self::NotBegun),
            [HANDED_BACK, 1] => {
                let mut rest = Vec::new();
                from.read_to_end(&mut rest)?;
                Ok(Self::Begun(rest))
            }
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }
}
