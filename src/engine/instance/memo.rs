use crate::model::ElementIx;
use std::collections::BTreeSet;

/// What correlation remembers of an instance with many waits. It is not stored: making it anew costs about what
/// decoding the instance does. The waits that it names may have closed or moved since.
#[derive(Debug, Clone, Default)]
pub struct Memo {
    /// By event, the waits that a change of their data could bring a message. Holding too many costs time only.
    pub wary: BTreeSet<(ElementIx, u64)>,
    /// By line, the waits that are in one.
    pub lines: BTreeSet<(u64, u64)>,
    /// The lines whose waits have to look into the buffer each for itself.
    pub scattered: BTreeSet<u64>,
}
