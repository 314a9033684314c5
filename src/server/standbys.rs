//! Lets operators see the workers that hold no lease, of which the store would otherwise know nothing.

use crate::{
    manager::Manager,
    runtime::{Handle, Role},
    store::Location,
};
use std::time::Duration;
use tracing::debug;

const BEAT: Duration = Duration::from_secs(1);
/// A worker that has died stays listed for so long.
const TERM: Duration = Duration::from_secs(10);

/// Until the worker stops, lists it while it stands by, and tells the manager of all that do.
pub fn attend(location: &Location, label: &str, handles: &[Handle], manager: &Manager) {
    let mut roll = None;
    let mut beat = |term| {
        let listed = match &mut roll {
            Some(roll) => Ok(roll),
            unopened => location.roll().map(|roll| unopened.insert(roll)),
        };
        match listed.and_then(|roll| roll.stand_by(label, term)) {
            Ok(standbys) => manager.set_standbys(standbys),
            // The writers warn of what is wrong with the store.
            Err(fault) => debug!("the standbys cannot be listed: {fault}"),
        }
    };
    let stands_by = || handles.iter().all(|handle| matches!(handle.status().role, Role::Standby { .. }));
    let mut is_listed = false;
    while !handles[0].wait_for_stop(BEAT) {
        is_listed = stands_by();
        beat(if is_listed { TERM } else { Duration::ZERO });
    }
    if is_listed {
        beat(Duration::ZERO);
    }
}
