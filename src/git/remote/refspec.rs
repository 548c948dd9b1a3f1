//! Parses refspecs, and maps the names of refs through them.

use bstr::{BString, ByteSlice};
use gix_refspec::parse::Operation;

use super::Service;
use crate::base::Result;
use crate::git::revision::map_refspec;

#[derive(Clone, Debug)]
pub struct Refspec {
    pub force: bool,
    pub negative: bool,
    pub from: BString,
    /// `None` without a colon.
    pub to: Option<BString>,
}

impl Refspec {
    pub fn parse(text: &[u8], service: Service) -> Result<Self> {
        let operation = if service == Service::Fetch { Operation::Fetch } else { Operation::Push };
        let (force, negative) = (text.starts_with(b"+"), text.starts_with(b"^"));
        let rest = &text[usize::from(force || negative)..];
        let (from, to) = rest.rsplit_once_str(":").map_or((rest, None), |(from, to)| (from, Some(to)));
        let stars = |side: &[u8]| side.find_iter("*").count();
        let balanced = stars(from) <= 1 && to.is_none_or(|to| stars(to) == stars(from));
        if !balanced || (!negative && gix_refspec::parse(text.as_bstr(), operation).is_err()) {
            return Err(fatal!("invalid refspec '{}'", text.as_bstr()));
        }
        Ok(Self { force, negative, from: from.into(), to: to.map(Into::into) })
    }

    pub fn new(from: impl Into<BString>, to: impl Into<BString>, force: bool) -> Self {
        Self { force, negative: false, from: from.into(), to: Some(to.into()) }
    }

    pub fn is_pattern(&self) -> bool {
        self.from.contains(&b'*')
    }

    /// Where the full name `source` goes.
    pub fn destination(&self, source: &[u8]) -> Option<BString> {
        map_refspec(&self.from, self.to.as_ref().unwrap_or(&self.from), source).filter(|_| !self.negative)
    }

    pub fn source(&self, destination: &[u8]) -> Option<BString> {
        map_refspec(self.to.as_ref()?, &self.from, destination)
    }

    /// Whether a negative one among `specs` leaves `source` out.
    pub fn excludes(specs: &[Self], source: &[u8]) -> bool {
        specs.iter().any(|spec| spec.negative && map_refspec(&spec.from, &spec.from, source).is_some())
    }
}
