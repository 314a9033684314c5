//! Questions about a partition's state, answered from its records and indexes. Nothing here changes anything.

mod narrate;
mod why;

pub use narrate::{listener_of, moment, narrate, position, verdict};
pub use why::{Carrier, Event, MessageAccount, TagAccount, buffered_with_tags, why_dry_run, why_message, why_tag};
