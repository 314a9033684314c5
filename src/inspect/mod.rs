//! Questions about a partition's state, answered from its records and indexes. Nothing here changes anything.

mod carriers;
mod evaluation;
mod journal;
mod narrate;
mod obstacles;
mod search;
mod why;

pub use carriers::carriers;
pub use evaluation::{Evaluation, Mistake, Typed, evaluate};
pub use journal::{journal_entry, seek};
pub use narrate::{listener_of, moment, narrate, position, verdict, versions_of};
pub use obstacles::{Obstacle, Unmet, obstacles};
pub use search::{Related, dead_with_tags, guess_tags, related};
pub use why::{
    Event, MessageAccount, TagAccount, buffered_with_tags, internal_id, why_dry_run, why_message, why_number, why_tag,
};
