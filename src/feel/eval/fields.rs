//! Reading names, the fields of contexts, and the properties of other values.

use super::{Machine, index};
use crate::feel::{
    Date, DaysAndTime, List, Text, Time, Value,
    tree::{Node, Op},
};

impl Machine<'_> {
    #[inline]
    pub(super) fn name(&mut self, name: &str) -> Value {
        let found = self.scope.get(name);
        self.found(found, name)
    }

    #[inline(always)]
    fn found(&mut self, found: Option<Value>, name: &str) -> Value {
        match found {
            None => self.null(|| format!("no field `{name}`")),
            Some(Value::Null) => self.null(|| format!("`{name}` is null")),
            Some(value) => {
                self.budget.decode(&value);
                value
            }
        }
    }

    /// The field of a context in a slot, read without a clone of the context.
    #[inline]
    fn slot_field(&mut self, slot: usize, name: &str) -> Option<Value> {
        let Value::Context(context) = &self.slots[self.base + slot] else { return None };
        self.budget.search(context);
        context.get(name)
    }

    #[inline(never)]
    pub(super) fn item_field(&mut self, name: &str, items: &[usize], otherwise: &Node) -> Value {
        match items.iter().find_map(|slot| self.slot_field(*slot, name)) {
            None => self.eval(otherwise),
            found => self.found(found, name),
        }
    }

    #[inline(never)]
    pub(super) fn path(&mut self, owner: &Node, name: &str) -> Value {
        let found = match &owner.op {
            Op::Context(keys) if self.explaining => self.explained_entry(keys, &owner.operands, name),
            _ => self.field(owner, name),
        };
        self.found(found, name)
    }

    /// `{…, result: …}.result`, which keeps the reason of that entry.
    #[cold]
    fn explained_entry(&mut self, keys: &[Text], entries: &[Node], name: &str) -> Option<Value> {
        let (first, mut wanted) = (self.slots.len(), (None, None));
        for (key, entry) in keys.iter().zip(entries) {
            let (value, reason) = (self.eval(entry), self.reason.take());
            if key == name {
                wanted = (Some(value.clone()), reason);
            }
            self.slots.push(value);
        }
        self.slots.truncate(first);
        self.reason = wanted.1;
        wanted.0
    }

    #[inline(never)]
    pub(super) fn field(&mut self, owner: &Node, name: &str) -> Option<Value> {
        if let Op::Slot(slot) = owner.op
            && matches!(self.slots[self.base + slot], Value::Context(_))
        {
            return self.slot_field(slot, name);
        }
        // `items[1].price` in a payload. Any other outcome is left to the general way.
        if let (Op::Filter, [list, position], false) = (&owner.op, &owner.operands[..], self.explaining)
            && let Op::Name(list) = &list.op
            && let Some(position) = position.constant().and_then(Value::as_i64)
            && let Some(Value::List(list)) = self.scope.get(list)
            && let Some(found) = list.json().and_then(|json| json.item_field(index(position, list.len())?, name))
        {
            return Some(found);
        }
        let fetched = self.fetch(owner);
        let owner = self.view(owner, &fetched);
        self.part(owner, name)
    }

    pub(in crate::feel) fn field_of(&mut self, owner: &Value, name: &str) -> Value {
        let found = self.part(owner, name);
        self.found(found, name)
    }

    #[inline]
    fn part(&mut self, owner: &Value, name: &str) -> Option<Value> {
        match owner {
            Value::Context(context) => {
                self.budget.search(context);
                context.get(name)
            }
            Value::List(list) => self.project(list, name),
            _ => property(owner, name).or_else(|| Some(self.null(|| format!("{} has no `{name}`", owner.describe())))),
        }
    }

    /// The field of every item.
    #[inline(never)]
    fn project(&mut self, list: &List, name: &str) -> Option<Value> {
        let (mut fields, mut item) = (Vec::with_capacity(list.len()), Value::Null);
        for at in 0..list.len() {
            self.spend(1)?;
            list.load(at, &mut item);
            let field = self.part(&item, name);
            self.budget.decode(field.as_ref().unwrap_or(&Value::Null));
            fields.push(field.unwrap_or_default());
        }
        Some(self.built(Value::list(fields)))
    }
}

fn property(owner: &Value, name: &str) -> Option<Value> {
    match (owner, name) {
        (Value::Date(date), _) => date_property(*date, name),
        (Value::Time(time), _) => time_property(*time, time.offset(), name),
        (Value::DateTime(moment), _) => {
            date_property(moment.date, name).or_else(|| time_property(moment.time(), moment.offset(), name))
        }
        (Value::YearsAndMonths(months), "years") => Some((months.0 / 12).into()),
        (Value::YearsAndMonths(months), "months") => Some((months.0 % 12).into()),
        (Value::DaysAndTime(length), "days") => Some((length.0.as_hours() / 24).into()),
        (Value::DaysAndTime(length), "hours") => Some((length.0.as_hours() % 24).into()),
        (Value::DaysAndTime(length), "minutes") => Some((length.0.as_mins() % 60).into()),
        (Value::DaysAndTime(length), "seconds") => Some((length.0.as_secs() % 60).into()),
        (Value::Range(range), "start") => Some(range.start.value.clone()),
        (Value::Range(range), "end") => Some(range.end.value.clone()),
        (Value::Range(range), "start included") => Some(range.start.included.into()),
        (Value::Range(range), "end included") => Some(range.end.included.into()),
        _ => None,
    }
}

fn date_property(date: Date, name: &str) -> Option<Value> {
    Some(Value::from(match name {
        "year" => date.year.into(),
        "month" => date.month.into(),
        "day" => date.day.into(),
        "weekday" => date.weekday(),
        _ => return None,
    }))
}

fn time_property(time: Time, offset: Option<i32>, name: &str) -> Option<Value> {
    let second = i64::from(time.second);
    match name {
        "hour" => Some((second / 3600).into()),
        "minute" => Some((second / 60 % 60).into()),
        "second" => Some((second % 60).into()),
        "time offset" => Some(Value::DaysAndTime(DaysAndTime(jiff::SignedDuration::from_secs(offset?.into())))),
        "timezone" => time.zone.name().map(Value::text),
        _ => None,
    }
}
