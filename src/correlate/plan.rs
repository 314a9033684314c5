use super::inequalities::Inequalities;
use crate::{
    feel::{Expression, Path},
    model::{Address, Deliver, MessageEvent},
};
use std::fmt;

/// How the waits of an event are found.
#[derive(Debug, Clone, Default)]
pub struct Plan {
    pub(super) by: By,
    pub(super) equalities: Vec<Sides>,
    pub(super) inequalities: Inequalities,
    has_data_filter: bool,
    oldest_only: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) enum By {
    #[default]
    Nothing,
    Tag,
    Key,
}

/// A comparison in Filter 3 that must hold for the whole to, with one side known from the instance and one from the message.
#[derive(Debug, Clone)]
pub(super) struct Sides {
    pub instance: Expression,
    pub message: Expression,
}

impl Plan {
    pub fn of(event: &MessageEvent) -> Self {
        let by = match event.address {
            Address::Anyone => By::Nothing,
            Address::Tag(_) => By::Tag,
            Address::Key(_) => By::Key,
        };
        let conjuncts = Vec::from_iter(event.data_filter.iter().flat_map(Expression::conjuncts));
        let pairs = conjuncts.iter().filter_map(Expression::as_equality);
        Self {
            by,
            equalities: pairs.filter_map(|(left, right)| Some(Sides::of(left, right)?.0)).collect(),
            inequalities: Inequalities::among(&conjuncts),
            has_data_filter: event.data_filter.is_some(),
            oldest_only: event.deliver == Deliver::One,
        }
    }

    /// Whether each message has to try Filter 3 on every wait.
    pub fn is_scan(&self) -> bool {
        self.by == By::Nothing && self.has_data_filter && self.equalities.is_empty()
    }

    /// Whether a message needs a tag or a key.
    pub fn is_addressed(&self) -> bool {
        self.by != By::Nothing
    }

    /// Whether the tag or key is all that its index goes by.
    pub fn is_addressed_alone(&self) -> bool {
        self.is_addressed() && self.equalities.is_empty()
    }

    pub fn is_tagged(&self) -> bool {
        self.by == By::Tag
    }

    /// Whether it listens to broadcasts, which are not buffered unless a TTL is set.
    pub(super) fn is_broadcast(&self) -> bool {
        self.by == By::Nothing && !self.has_data_filter
    }

    pub fn oldest_only(&self) -> bool {
        self.oldest_only
    }

    /// Whether a change of what is at this path gives a wait another address.
    pub(super) fn is_indexed_by(&self, path: &Path) -> bool {
        self.equalities.iter().any(|sides| sides.instance.reads().contains(path))
    }

    /// Whether the public tag sets are all the index that it needs, so that its waits cost no writes unless they are wide.
    pub(super) fn uses_tag_sets(&self) -> bool {
        self.by == By::Tag && self.equalities.is_empty() && !self.oldest_only
    }
}

impl Sides {
    /// With whether `left` is the instance's.
    pub fn of(left: Expression, right: Expression) -> Option<(Self, bool)> {
        let reads_only = |side: &Expression, message: bool| {
            let is_message = |name: &str| name == "payload" || name == "envelope";
            side.is_pure()
                && !side.reads().is_empty()
                && side.reads().iter().all(|path| is_message(&path[0]) == message)
        };
        [(left.clone(), right.clone(), true), (right, left, false)]
            .into_iter()
            .find(|(instance, message, _)| reads_only(instance, false) && reads_only(message, true))
            .map(|(instance, message, is_left)| (Self { instance, message }, is_left))
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sides: Vec<&str> = self.equalities.iter().map(|equality| equality.instance.source()).collect();
        let sides = sides.join(", ");
        match (self.by, sides.is_empty()) {
            (By::Tag, true) => f.write_str("tag"),
            (By::Tag, false) => write!(f, "tag, with an index on {sides}"),
            (By::Key, true) => f.write_str("index on the correlation key"),
            (By::Key, false) => write!(f, "index on the correlation key, {sides}"),
            (By::Nothing, false) => write!(f, "index on {sides}"),
            (By::Nothing, true) if self.has_data_filter => f.write_str("scan"),
            (By::Nothing, true) if self.oldest_only => f.write_str("index: the oldest wait"),
            (By::Nothing, true) => f.write_str("index: every wait"),
        }
    }
}
