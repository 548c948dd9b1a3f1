//! Points a cell's `gh` at the broker's socket.

use std::path::Path;

use super::description::{Private, SOCKET};
use crate::base::{Bytes, Result};
use crate::policy::ForgeKind;
use crate::tools::forge::Project;

/// In the cell's home.
const SETTINGS: &str = ".config/ztac/gh";
/// `gh` wants some token, and the broker reads none.
const PLACEHOLDER: &str = "ztac-placeholder";

/// Does nothing unless one of `projects` is on GitHub. The cell sees `home` at `seen.home`.
pub fn furnish(projects: &[Project], home: &Path, seen: &Private, env: &mut Vec<(Bytes, Bytes)>) -> Result {
    let Some(project) = projects.iter().find(|project| project.forge.kind == ForgeKind::Github) else { return Ok(()) };
    // JSON is YAML too.
    let settings = serde_json::json!({"version": "1", "http_unix_socket": format!("{}/{SOCKET}", seen.door)});
    std::fs::create_dir_all(home.join(SETTINGS))?;
    std::fs::write(home.join(SETTINGS).join("config.yml"), settings.to_string())?;
    let variables: [(&str, Bytes); 6] = [
        ("GH_CONFIG_DIR", Bytes::of_path(&seen.home.path().join(SETTINGS))),
        ("GH_HOST", project.forge.host_name().into()),
        ("GH_TOKEN", PLACEHOLDER.into()),
        ("GH_ENTERPRISE_TOKEN", PLACEHOLDER.into()),
        ("GH_NO_UPDATE_NOTIFIER", "1".into()),
        ("GH_TELEMETRY", "false".into()),
    ];
    for (name, value) in variables {
        match env.iter_mut().find(|(known, _)| known.0 == name) {
            // A held credential's placeholder serves `gh` as well.
            Some((_, known)) if known.starts_with(PLACEHOLDER.as_bytes()) => {}
            Some((_, known)) => *known = value,
            None => env.push((name.into(), value)),
        }
    }
    Ok(())
}
