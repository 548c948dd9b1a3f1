//! Runs work on a thread that the kernel keeps to a few folders, and from starting any program.

use std::path::{Path, PathBuf};

use crate::base::Result;

/// Planners recurse over trees, and expect as much stack as a main thread has.
pub const STACK_BYTES: usize = 8 << 20;

/// Files and folders. One that doesn't exist is passed over.
#[derive(Clone, Default)]
pub struct AllowedPaths {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
}

/// Threads that `work` starts inherit the confinement. macOS can confine only a whole process, so
/// there the thread is an ordinary one.
pub fn confined<T: Send>(reach: &AllowedPaths, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    on_own_thread(|| restrict(reach, None).and_then(|()| work()))
}

/// As [`confined`], for work that writes nothing and reads only the names in `listed`. Like a cell, it has no
/// capabilities, so root's sees no more than root's cell does.
pub fn observing<T: Send>(read: &[PathBuf], listed: &Path, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    on_own_thread(|| {
        #[cfg(target_os = "linux")]
        super::linux::namespaces::clear_capabilities()?;
        restrict(&AllowedPaths { read: read.into(), write: Vec::new() }, Some(listed)).and_then(|()| work())
    })
}

/// Whether [`as_worker`] can work here: the kernel has Landlock.
#[cfg(target_os = "linux")]
pub fn is_possible() -> bool {
    super::linux::Rules::new().is_ok()
}

/// A process that is in a sandbox can enter no other.
#[cfg(target_os = "macos")]
pub fn is_possible() -> bool {
    !super::macos::is_in_sandbox()
}

/// Confines this process, which has one thread, for good. It reads only `read` and the names in `list`, writes only in
/// `scratch`, and has no socket and no other process. No path has a link in it.
#[cfg(target_os = "linux")]
pub fn as_worker(read: &[&Path], list: &[&Path], scratch: &Path) -> Result {
    use super::linux::{Allow, Rules, seccomp};

    let mut rules = Rules::new()?;
    for (paths, allow) in [(read, Allow::Read), (list, Allow::List), (&[scratch][..], Allow::Store)] {
        paths.iter().try_for_each(|path| rules.allow_unless_link(path, allow))?;
    }
    rules.enforce()?;
    Ok(seccomp::for_worker()?.enforce()?)
}

#[cfg(target_os = "macos")]
pub fn as_worker(read: &[&Path], list: &[&Path], scratch: &Path) -> Result {
    let (profile, parameters) = worker_profile(read, list, scratch);
    Ok(super::macos::enter_sandbox(&profile, &parameters)?)
}

/// A Seatbelt profile, and the paths that its parameters `P0`, `P1` and so on stand for.
#[cfg(any(target_os = "macos", test))]
fn worker_profile<'a>(read: &[&'a Path], list: &[&'a Path], scratch: &'a Path) -> (String, Vec<&'a Path>) {
    let mut profile = String::from("(version 1)\n(deny default)\n(allow file-read-metadata sysctl-read)\n");
    let mut paths = Vec::new();
    let mut allow = |rule: &str, path: &'a Path| {
        profile += &rule.replace("PATH", &format!("(param \"P{}\")", paths.len()));
        paths.push(path);
    };
    for path in read {
        allow("(allow file-read* (subpath PATH))\n", path);
    }
    for path in list {
        allow("(allow file-read-data (require-all (subpath PATH) (vnode-type DIRECTORY)))\n", path);
    }
    allow("(allow file-read* file-write* (subpath PATH))\n", scratch);
    (profile, paths)
}

fn on_own_thread<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work)?;
        thread.join().unwrap_or_else(|_| Err(fatal!("the broker failed on this request")))
    })
}

#[cfg(target_os = "linux")]
fn restrict(reach: &AllowedPaths, listed: Option<&Path>) -> Result {
    use super::linux::{Allow, Rules, seccomp};

    let mut rules = Rules::new()?;
    for (paths, allow) in [(&reach.read, Allow::Read), (&reach.write, Allow::Store)] {
        paths.iter().try_for_each(|path| rules.allow_path(path, allow))?;
    }
    listed.map_or(Ok(()), |folder| rules.allow_path(folder, Allow::List))?;
    rules.enforce()?;
    Ok(seccomp::for_broker()?.enforce()?)
}

#[cfg(not(target_os = "linux"))]
fn restrict(reach: &AllowedPaths, _: Option<&Path>) -> Result {
    let _ = (&reach.read, &reach.write);
    Ok(())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs;
    use std::os::unix::net::{UnixListener, UnixStream};
    use std::process::Command;

    use super::*;

    #[test]
    fn a_workers_seatbelt_profile_writes_only_its_scratch_folder_and_quotes_no_path() {
        let [odd, top, scratch] = ["/r/a\") (allow default", "/r", "/s"].map(Path::new);
        let (profile, paths) = worker_profile(&[odd], &[top], scratch);
        assert_eq!(paths, [odd, top, scratch]);
        let writing: Vec<&str> = profile.lines().filter(|rule| rule.contains("write")).collect();
        assert_eq!(writing, ["(allow file-read* file-write* (subpath (param \"P2\")))"]);
        assert!(["allow default", "network", "process"].iter().all(|word| !profile.contains(word)), "{profile}");
    }

    #[test]
    fn a_confined_thread_and_its_helpers_stay_inside_and_start_nothing() {
        let (inside, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        fs::write(outside.path().join("secret"), "x").unwrap();
        let _listener = UnixListener::bind(outside.path().join("socket")).unwrap();
        let probe = || {
            [
                fs::write(inside.path().join("new"), "x").is_ok(),
                fs::write(outside.path().join("new"), "x").is_ok(),
                fs::read(outside.path().join("secret")).is_ok(),
                UnixStream::connect(outside.path().join("socket")).is_ok(),
                Command::new("/bin/sh").args(["-c", ":"]).status().is_ok_and(|status| status.success()),
            ]
        };
        let system = ["/bin", "/usr", "/lib", "/lib64", "/etc"].map(PathBuf::from).to_vec();
        let reach = AllowedPaths { read: system, write: vec![inside.path().into()] };
        let in_helper = || Ok(std::thread::scope(|scope| scope.spawn(probe).join().unwrap()));
        assert_eq!(confined(&reach, || Ok(probe())).unwrap(), [true, false, false, false, false]);
        assert_eq!(confined(&reach, in_helper).unwrap(), [true, false, false, false, false]);
        assert_eq!(probe(), [true; 5]);
    }
}
