//! Lets gitoxide's algorithms read and write through [`Objects`].

use std::io::{self, Read};

use gix_hash::{ObjectId, oid};
use gix_object::{Data, Header, Kind};

use super::Objects;
use crate::base::Error;

fn foreign(error: Error) -> gix_error::Error {
    gix_error::Error::from_error(io::Error::other(error.to_string()))
}

impl gix_object::Find for Objects {
    fn try_find<'a>(&self, id: &oid, buffer: &'a mut Vec<u8>) -> gix_error::Result<Option<Data<'a>>> {
        let kind = self.find_into(id.to_owned(), buffer).map_err(foreign)?;
        Ok(kind.map(|kind| Data { kind, object_hash: self.hash, data: buffer }))
    }
}

impl gix_object::FindHeader for Objects {
    fn try_header(&self, id: &oid) -> gix_error::Result<Option<Header>> {
        Ok(self.header(id.to_owned()).map_err(foreign)?.map(|(kind, size)| Header { kind, size }))
    }
}

impl gix_object::Exists for Objects {
    fn exists(&self, id: &oid) -> bool {
        self.has(id.to_owned())
    }
}

impl gix_object::Write for Objects {
    fn write_buf_with_known_id(&self, kind: Kind, from: &[u8], _: ObjectId) -> gix_error::Result<ObjectId> {
        Objects::write(self, kind, from).map_err(foreign)
    }

    fn write_stream(&self, kind: Kind, _: u64, from: &mut dyn Read) -> gix_error::Result<ObjectId> {
        let mut data = Vec::new();
        from.read_to_end(&mut data).map_err(gix_error::Error::from_error)?;
        Objects::write(self, kind, &data).map_err(foreign)
    }

    fn write_stream_with_known_id(
        &self,
        kind: Kind,
        size: u64,
        from: &mut dyn Read,
        _: ObjectId,
    ) -> gix_error::Result<ObjectId> {
        gix_object::Write::write_stream(self, kind, size, from)
    }
}
