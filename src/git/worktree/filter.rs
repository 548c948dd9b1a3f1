//! Runs one of the policy's filters on a file's content, by way of the broker.

use bstr::{BStr, BString, ByteSlice};

use crate::base::Result;
use crate::git::Repo;
use crate::git::external::{DriverCall, DriverInput};

/// `data` after one direction of a filter, `clean` or `smudge`. A direction that the config lacks changes nothing.
pub(super) fn run_filter(repo: &Repo, name: &BStr, direction: &str, path: &[u8], data: Vec<u8>) -> Result<Vec<u8>> {
    let key = cat!("filter.", name, ".", direction);
    let is_set = |key: &BString| {
        repo.config.entries.iter().rfind(|entry| entry.key == *key).is_some_and(|entry| !entry.text().is_empty())
    };
    if !is_set(&key) && !is_set(&cat!("filter.", name, ".process")) {
        return Ok(data);
    }
    if !repo.call.drivers.has(&key)? {
        return Err(fatal!("'{}' needs {key}, and the policy has no command for that", path.as_bstr())
            .hint(format!("the operator can add `{direction}` to the [[filter]] named '{name}'")));
    }
    let call = DriverCall { key: key.into(), path: path.into(), input: DriverInput::Filter(data.into()) };
    Ok(repo.call.drivers.run(call)?.content.0.into())
}
