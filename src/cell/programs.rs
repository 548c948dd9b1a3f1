//! Where the programs are installed.

use std::path::{Path, PathBuf};

use crate::base::{Context, Result};

/// `ztac-git` is installed beside `ztac`.
pub struct Programs {
    pub ztac: PathBuf,
    pub git: PathBuf,
    /// Only Linux uses `ztac-call`, and a cell works without it.
    pub call: Option<PathBuf>,
}

impl Programs {
    pub fn find() -> Result<Self> {
        Self::with(std::env::current_exe()?.canonicalize()?)
    }

    /// For a process that may be either program, and may have been upgraded since it started.
    pub fn beside_this() -> Result<Self> {
        Self::with(Self::installed(&std::env::current_exe()?.with_file_name("ztac"))?)
    }

    fn with(ztac: PathBuf) -> Result<Self> {
        let call = ztac.with_file_name("ztac-call").canonicalize().ok().filter(|_| cfg!(target_os = "linux"));
        Ok(Self { git: Self::installed(&ztac.with_file_name("ztac-git"))?, call, ztac })
    }

    pub fn all(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.git, &self.ztac].into_iter().chain(&self.call)
    }

    fn installed(program: &Path) -> Result<PathBuf> {
        let real = program.canonicalize().context(|| format!("cannot find '{}'", program.display()));
        real.map_err(|error| error.hint("install ztac and ztac-git in the same folder"))
    }
}
