//! What has happened to an instance lately. It stays encoded in memory, so a step pays only for what it adds.

use super::Instance;
use crate::{
    Millis,
    engine::{InstanceId, MilestoneKind},
    feel::Text,
    model::ElementIx,
};
use serde::{Deserialize, Serialize};
use std::fmt;

/// Past this size the older half goes. A plain entry takes 4 to 10 bytes.
const MAX_BYTES: usize = 2_048;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Happening {
    Completed,
    Terminated,
    Offered {
        attempt: u32,
    },
    Failed {
        reason: String,
    },
    Held {
        reason: String,
    },
    Replayed,
    Called {
        process: Text,
        instance: InstanceId,
    },
    Suspended,
    Continued,
    VariablesSet {
        names: Vec<Text>,
    },
    Migrated {
        from: u32,
        to: u32,
    },
    Raised {
        name: Text,
    },
    /// Which rules were tried at a milestone, and which concluded.
    Consulted {
        kind: MilestoneKind,
        account: Text,
    },
    Acted {
        action: String,
    },
    /// An action whose task or instance had ended.
    Skipped {
        action: String,
    },
}

impl fmt::Display for Happening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Completed => f.write_str("completed"),
            Self::Terminated => f.write_str("terminated"),
            Self::Offered { attempt } => write!(f, "job offered, attempt {attempt}"),
            Self::Failed { reason } => write!(f, "job failed: {reason}"),
            Self::Held { reason } => write!(f, "on hold: {reason}"),
            Self::Replayed => f.write_str("replayed"),
            Self::Called { process, instance } => write!(f, "started instance {instance} of {process}"),
            Self::Suspended => f.write_str("suspended"),
            Self::Continued => f.write_str("continued"),
            Self::VariablesSet { names } => write!(f, "variables set: {}", names.join(", ")),
            Self::Migrated { from, to } => write!(f, "migrated from version {from} to {to}"),
            Self::Raised { name } => write!(f, "exception raised: {name}"),
            Self::Consulted { kind, account } => write!(f, "{kind}: {account}"),
            Self::Acted { action } => write!(f, "action: {action}"),
            Self::Skipped { action } => write!(f, "action skipped, since its subject had ended: {action}"),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HistoryEntry {
    pub at: Millis,
    /// The internal id of the message that caused it.
    pub message: Option<u64>,
    /// `None` for the instance as a whole.
    pub element: Option<Text>,
    pub what: Happening,
}

/// An entry as it is stored. Time and message are differences from the entry before, so the oldest can simply be cut off.
#[derive(Serialize, Deserialize)]
struct Packed {
    elapsed: Millis,
    message: Option<i64>,
    /// One more than the element's index, or zero.
    element: u32,
    what: Happening,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct History {
    last_at: Millis,
    last_message: u64,
    #[serde(serialize_with = "as_bytes", deserialize_with = "from_bytes")]
    packed: Vec<u8>,
}

fn as_bytes<S: serde::Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

fn from_bytes<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    let bytes = <&[u8]>::deserialize(deserializer)?;
    // An instance is nearly always decoded in order to take a step.
    let mut roomy = Vec::with_capacity(bytes.len() + 32);
    roomy.extend_from_slice(bytes);
    Ok(roomy)
}

impl History {
    pub fn push(&mut self, at: Millis, message: Option<u64>, element: Option<ElementIx>, what: Happening) {
        if self.packed.len() > MAX_BYTES {
            let mut rests = self.unpack().map(|(_, rest)| rest);
            let kept = rests.find(|rest| *rest <= MAX_BYTES / 2).unwrap_or_default();
            drop(rests);
            self.packed.drain(..self.packed.len() - kept);
        }
        if self.packed.is_empty() {
            self.packed.reserve(32);
            (self.last_at, self.last_message) = (at, message.unwrap_or_default());
        }
        let elapsed = at.wrapping_sub(std::mem::replace(&mut self.last_at, at));
        let message =
            message.map(|number| number.wrapping_sub(std::mem::replace(&mut self.last_message, number)) as i64);
        self.append(&Packed { elapsed, message, element: element.map_or(0, |ix| ix + 1), what });
    }

    fn append(&mut self, entry: &Packed) {
        super::codec::pack(entry, &mut self.packed);
    }

    /// Each entry, with the number of bytes after it.
    fn unpack(&self) -> impl Iterator<Item = (Packed, usize)> {
        let mut rest = &self.packed[..];
        std::iter::from_fn(move || {
            let entry;
            (entry, rest) = postcard::take_from_bytes(rest).ok()?;
            Some((entry, rest.len()))
        })
    }

    pub fn renumber(&mut self, mut renumber: impl FnMut(ElementIx) -> ElementIx) {
        let entries: Vec<Packed> = self.unpack().map(|(entry, _)| entry).collect();
        self.packed.clear();
        for entry in entries {
            self.append(&Packed { element: entry.element.checked_sub(1).map_or(0, |ix| renumber(ix) + 1), ..entry });
        }
    }
}

impl Instance {
    /// The latest entries, oldest first.
    pub fn history(&self) -> Vec<HistoryEntry> {
        let history = &self.live.history;
        let (mut at, mut number) = (history.last_at, history.last_message);
        let packed: Vec<Packed> = history.unpack().map(|(entry, _)| entry).collect();
        let newest_first = packed.into_iter().rev().map(|packed| {
            let element = packed.element.checked_sub(1).map(|ix| self.element_id(ix).into());
            let entry = HistoryEntry { at, message: packed.message.map(|_| number), element, what: packed.what };
            at = at.wrapping_sub(packed.elapsed);
            number = number.wrapping_sub(packed.message.unwrap_or_default() as u64);
            entry
        });
        let mut entries: Vec<HistoryEntry> = newest_first.collect();
        entries.reverse();
        entries
    }
}
