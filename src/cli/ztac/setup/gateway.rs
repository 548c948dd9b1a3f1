//! Where the two programs are, as an agent's settings name them.

use std::env;
use std::path::{Path, PathBuf};

use crate::base::{Context, Result};
use crate::cell::{BrokerEndpoint, Programs, find_program, gateway_folder};
use crate::git::quote;
use crate::sys::{Home, durable};

/// In the hook's command, and what tells it from the owner's other hooks.
pub const MARK: &str = "the ztac hook failed";

pub struct Installation {
    pub ztac: String,
    /// Goes first on PATH.
    pub folder: String,
    git: PathBuf,
}

/// Text that means the same in PATH and between the quotes of a shell, JSON, TOML and dotenv.
fn plain(path: &Path) -> Result<String> {
    let is_plain = |text: &&str| !text.contains(|c: char| c.is_control() || "\"'\\$:!`".contains(c));
    path.to_str().filter(is_plain).map(str::to_owned).ok_or_else(|| {
        fatal!("an agent's settings cannot name '{}'", path.display())
            .hint("install ztac, and set ZTAC_HOME, where the path is text with none of \" ' \\ $ : ! `")
    })
}

/// A package manager's link in `bin` outlasts an upgrade, and the file that it leads to doesn't.
fn lasting(real: PathBuf) -> PathBuf {
    let found = real.file_name().and_then(|name| find_program(Path::new("/"), name.as_ref()));
    let is_same = |found: &PathBuf| {
        found.parent().is_some_and(|folder| folder.ends_with("bin")) && found.canonicalize().is_ok_and(|to| to == real)
    };
    found.filter(is_same).unwrap_or(real)
}

impl Installation {
    pub fn find() -> Result<Self> {
        let Programs { ztac, git, .. } = Programs::find()?;
        Ok(Self { ztac: plain(&lasting(ztac))?, folder: plain(&gateway_folder(&Home::locate()?))?, git: lasting(git) })
    }

    /// Makes the folder whose `git` is the gateway.
    pub fn link(&self) -> Result {
        Home::locate()?.prepare()?;
        let folder = Path::new(&self.folder);
        durable::make_folder(folder)?;
        let link = tempfile::Builder::new().make_in(folder, |name| std::os::unix::fs::symlink(&self.git, name));
        link.and_then(|link| Ok(link.persist(folder.join("git"))?))
            .context(|| format!("cannot write '{}/git'", self.folder))
    }

    /// Blocks also when ztac is gone or killed. It reads the same in fish, since Codex uses the owner's shell.
    pub fn hook_command(&self, agent: &str) -> String {
        format!("'{}' hook {agent} || sh -c 'echo {MARK}, so the command is blocked >&2; exit 2'", self.ztac)
    }

    /// This process's PATH, without the gateway's folder and without relative ones.
    pub fn own_path(&self) -> Result<String> {
        let path = env::var("PATH").map_err(|why| fatal!("PATH cannot be copied: {why}"))?;
        Ok(path.split(':').filter(|one| one.starts_with('/') && *one != self.folder).collect::<Vec<_>>().join(":"))
    }
}

fn folder() -> Result<PathBuf> {
    BrokerEndpoint::find()?.map_or_else(|| Ok(gateway_folder(&Home::locate()?)), |door| Ok(door.programs()))
}

/// Whether `git` is the gateway already.
pub fn is_first() -> Result<bool> {
    let found = find_program(Path::new("/"), Path::new("git")).and_then(|git| git.canonicalize().ok());
    Ok(found == folder()?.join("git").canonicalize().ok())
}

/// The shell line that makes `git` the gateway, if set-up has been run.
pub fn export() -> Result<Option<String>> {
    let folder = folder()?;
    let line = format!("export PATH={}:\"$PATH\"", quote::shell(crate::base::bytes::of_path(&folder)));
    Ok(folder.join("git").exists().then_some(line))
}
