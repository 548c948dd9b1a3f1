//! Finds damage in the state folder, and mends it for `ztac doctor --repair`.
//!
//! The log says what a repair did.

mod keys;
mod stores;

use std::path::Path;

use self::stores::InspectStore;
use super::inspection::Inspection;
use super::store::{RepoStore, operators_event};
use super::taint::Taint;
use crate::audit::Outcome;
use crate::model::Location;

/// Examines all that the broker keeps. The log and the undo data of the repository at `here` are read whole.
/// `of_tools` examines the tools' part of each store, and `others` what the rest of the program keeps.
pub fn run(
    inspection: &mut Inspection,
    here: Option<&Location>,
    of_tools: InspectStore,
    others: impl FnOnce(&mut Inspection),
) {
    // Without it, every key would seem to be damaged.
    if let Err(error) = crate::key_holder::start() {
        inspection.by_hand(Err(error));
        return;
    }
    let has_audit_key = keys::audit_key(inspection);
    keys::approver_key(inspection);
    let examined = Taint::inspect(inspection);
    inspection.by_hand(examined);
    let shared = std::mem::take(&mut inspection.unrecorded);

    let own = here.map(|location| RepoStore::of(&inspection.home, location));
    match RepoStore::all(&inspection.home) {
        Err(error) => inspection.by_hand(Err(error)),
        Ok(all) => {
            for store in all {
                let here = here.filter(|_| own.as_ref().is_some_and(|own| own.id == store.id));
                let examined = stores::inspect(inspection, &store, here, has_audit_key, of_tools);
                inspection.by_hand(examined);
                record_in(inspection, &store);
            }
        }
    }
    if let Some(location) = here {
        // A failure here is one of those found above, and the doctor's next step reports it too.
        let _ = RepoStore::notice_move(&inspection.home, location);
    }
    inspection.unrecorded = shared;
    others(inspection);
    if !inspection.unrecorded.is_empty() {
        let store = own.unwrap_or_else(|| RepoStore::of_no_repository(&inspection.home));
        inspection.by_hand(store.prepare(here.unwrap_or(&Location::new(Path::new("/"), None))));
        record_in(inspection, &store);
    }
}

fn record_in(inspection: &mut Inspection, store: &RepoStore) {
    let repairs = std::mem::take(&mut inspection.unrecorded);
    if repairs.is_empty() {
        return;
    }
    let event = operators_event(&["doctor", "--repair"], Outcome::Repaired, repairs.join("\n"));
    let recorded = event.and_then(|event| store.open_beside_another()?.record(event));
    inspection.by_hand(crate::base::Context::context(recorded, || "the repair is not on record"));
}
