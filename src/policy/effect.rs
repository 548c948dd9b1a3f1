//! What a plan does, in the terms that rules match.

use bstr::BString;
use serde::{Deserialize, Serialize};

use super::{Endpoint, Http, McpUse};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// Makes a repository.
    Init,
    /// Stores objects that nothing refers to.
    Object,
    /// Changes the index.
    Stage,
    /// Writes or removes a file of the worktree.
    Worktree,
    /// Points HEAD elsewhere.
    Switch,
    Stash,
    /// Writes Git's notes on a merge, rebase or bisection in progress.
    Progress,
    /// Makes a branch at existing history.
    CreateBranch,
    /// Changes a ref that means nothing to Git, such as a tool's checkpoint.
    PrivateRef,
    /// Takes objects from a remote, or changes a remote-tracking ref.
    Fetch,
    /// Puts commits on a branch, a tag or a detached HEAD that none had before.
    Commit,
    /// Moves a branch within existing history, or sets a tracking ref to what no remote said.
    MoveBranch,
    DeleteBranch,
    Tag,
    /// Changes a note or a replacement, which alter how history reads.
    Overlay,
    Config,
    /// Writes any other file of the repository's own, or outside the worktree.
    Administer,
    Push,
    /// A file tool reads a file or lists a folder.
    FileRead,
    /// A file tool writes or removes one.
    FileWrite,
    /// A fetch by the network tool, or a connection through the proxy.
    Network,
    /// Reads the cell's own repository on a forge.
    ForgeRead,
    /// Opens or edits a pull request, an issue or a comment there.
    ForgePost,
    /// Any other call to a forge.
    ForgeOther,
    /// Calls a tool of another MCP server.
    McpCall,
    /// Accepts the definition of such a tool.
    McpPin,
}

impl Kind {
    pub fn changes_anything(self) -> bool {
        !matches!(self, Self::FileRead | Self::Network | Self::ForgeRead | Self::McpCall | Self::McpPin)
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Effect {
    pub kind: Kind,
    pub reference: Option<BString>,
    /// The paths it touches; for a commit, those that it changes.
    pub paths: Vec<BString>,
    pub remote: Option<BString>,
    pub host: Option<Endpoint>,
    pub http: Option<Http>,
    pub mcp: Option<McpUse>,
    /// A file tool's path is not in the worktree, and so is a whole one.
    pub outside: bool,
    /// A config key.
    pub key: Option<BString>,
    /// A ref no longer contains its old value.
    pub rewrites: bool,
    /// Content or commits that exist nowhere else are lost.
    pub discards: bool,
    /// A setting or file that makes Git start a program.
    pub program: bool,
    /// Its commits add what looks like a key or token.
    pub secret: bool,
    /// It gives a cell's protected path content that no protected branch has.
    pub protected_path: bool,
    /// It takes another cell's stash, or moves a branch that another cell has switched to.
    pub other_cell: bool,
    /// The same call was sent before, and no answer came.
    pub may_repeat: bool,
    /// It sends labelled data where the label doesn't allow.
    pub declassifies: bool,
    /// What the other fields don't say, for people.
    pub detail: Option<String>,
    /// Bytes that undo has to save for the whole plan.
    pub displaces: u64,
    /// Bytes of new content in the whole plan.
    pub size: u64,
}

impl Effect {
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            reference: None,
            paths: Vec::new(),
            remote: None,
            host: None,
            http: None,
            mcp: None,
            outside: false,
            key: None,
            rewrites: false,
            discards: false,
            program: false,
            secret: false,
            protected_path: false,
            other_cell: false,
            may_repeat: false,
            declassifies: false,
            detail: None,
            displaces: 0,
            size: 0,
        }
    }

    /// One line for a person. The caller escapes it.
    pub fn describe(&self) -> BString {
        let mut line = BString::from(self.kind.to_string());
        if let Some(McpUse { server, tool, .. }) =
            self.mcp.as_ref().filter(|_| matches!(self.kind, Kind::McpCall | Kind::McpPin))
        {
            line = cat!(line, " ", server, tool.as_ref().map(|tool| format!("/{tool}")).unwrap_or_default());
        }
        let host = self.host.as_ref().map(|host| host.to_string().into());
        for subject in [&host, &self.remote, &self.reference, &self.key].into_iter().flatten() {
            line = cat!(line, " ", subject);
        }
        match self.paths.as_slice() {
            [] => {}
            [path] => line = cat!(line, " (", path, ")"),
            paths => line = cat!(line, format!(" ({} paths)", paths.len())),
        }
        if let Some(detail) = &self.detail {
            line = cat!(line, ": ", detail);
        }
        let notes = [
            (self.rewrites, ", rewrites history"),
            (self.discards, ", discards work"),
            (self.program, ", names a program"),
            (self.secret, ", holds a secret"),
            (self.protected_path, ", changes a protected path"),
            (self.other_cell, ", enters another cell's work"),
            (self.may_repeat, ", may have been done already"),
        ];
        notes.into_iter().filter(|(applies, _)| *applies).fold(line, |line, (_, note)| cat!(line, note))
    }
}
