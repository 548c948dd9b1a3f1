//! Looks at many paths below one folder, opening each parent once where the paths come in order.

use std::io;

use super::{Folder, Meta, split_path};

pub struct Cursor<'a> {
    pub root: &'a Folder,
    path: Vec<u8>,
    open: Option<Folder>,
}

impl<'a> Cursor<'a> {
    pub fn new(root: &'a Folder) -> Self {
        Self { root, path: Vec::new(), open: Some(root.clone()) }
    }

    /// The folder that `path` lies in, and its name there.
    pub fn parent<'p>(&mut self, path: &'p [u8]) -> io::Result<Option<(&Folder, &'p [u8])>> {
        let (parent, name) = split_path(path);
        if self.path != parent {
            self.open = self.root.folder(parent)?;
            parent.clone_into(&mut self.path);
        }
        Ok(self.open.as_ref().map(|folder| (folder, name)))
    }

    /// The empty path is the root.
    pub fn meta(&mut self, path: &[u8]) -> io::Result<Option<Meta>> {
        if path.is_empty() {
            return Meta::of(self.root).map(Some);
        }
        self.parent(path)?.map_or(Ok(None), |(folder, name)| folder.meta(name))
    }
}
