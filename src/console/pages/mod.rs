//! One file for each topic of the navigation.

pub mod dead;
pub mod instances;
pub mod messages;
pub mod overview;
pub mod processes;
pub mod schedule;
pub mod search;
pub mod trial;

use super::visit::{View, Visit};
use crate::manager::{Error, Result};

pub fn missing(_: &Visit) -> Result<View> {
    Err(Error::NotFound("the console has no page at this address".into()))
}
