//! Functions on lists.

use std::{cmp::Ordering, collections::HashMap};

use super::{Builtin, Call, builtin};
use crate::feel::Value;

/// About what a decoded item takes.
const SMALL_ITEM_BYTES: u64 = 64;

pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("count", "list", |call| Some((length(call)? as u64).into())),
    builtin("is empty", "list", |call| Some((length(call)? == 0).into())),
    builtin("list contains", "list, element", |call| {
        if let (Value::List(list), Value::Text(text)) = (call.any(0), call.any(1))
            && let Some(json) = list.json()
        {
            return call.machine.spend_on_items(list).map(|()| json.has_text(text).into());
        }
        for item in call.list(0)? {
            if same(call, item, call.any(1))? {
                return Some(true.into());
            }
        }
        Some(false.into())
    }),
    builtin("index of", "list, match", index_of),
    builtin("min", "list...", |call| extreme(call, Ordering::Less)),
    builtin("max", "list...", |call| extreme(call, Ordering::Greater)),
    builtin("sublist", "list, start position, length?", sublist),
    builtin("append", "list, item... | list, items...", append),
    builtin("concatenate", "list... | lists...", |call| {
        let items = concatenated(call)?;
        call.new_list(items.into_iter().cloned())
    }),
    builtin("insert before", "list, position, newItem", |call| splice(call, 0, &call.arguments[2..])),
    builtin("remove", "list, position", |call| splice(call, 1, &[])),
    builtin("list replace", "list, position, newItem | list, match, newItem", replace),
    builtin("reverse", "list", |call| call.list(0).and_then(|list| call.new_list(list.iter().rev().cloned()))),
    builtin("union", "list... | lists...", |call| repeated(call, 1)),
    builtin("distinct values", "list", |call| repeated(call, 1)),
    builtin("duplicate values", "list", |call| repeated(call, 2)),
    builtin("flatten", "list", |call| {
        let (list, mut flat) = (call.list(0)?, Vec::new());
        flatten(call, list, &mut flat)?;
        call.new_list(flat)
    }),
    builtin("sort", "list, precedes?", sort),
    builtin("partition", "list, size", |call| {
        let (list, size) = (call.list(0)?, call.count(1).filter(|size| *size > 0)?);
        let parts: Option<Vec<Value>> = list.chunks(size).map(|part| call.new_list(part.iter().cloned())).collect();
        call.new_list(parts?)
    }),
];

/// Does not decode a list that came from JSON.
fn length(call: &mut Call) -> Option<usize> {
    if let Value::List(list) = call.any(0) { Some(list.len()) } else { call.list(0).map(<[_]>::len) }
}

fn append(call: &mut Call) -> Option<Value> {
    let (first, items) = call.arguments.split_first()?;
    let Value::List(list) = first else { return call.list(0).and_then(|one| call.new_list([one, items].concat())) };
    call.machine.spend_on_items(list)?;
    // A variable that a loop grows is copied as text, which spares reading it. Large items are shared if memory is short.
    if let (Some(json), [item]) = (list.json(), items)
        && let bytes = json.as_str().len() as u64 + item.size().bytes
        && (bytes <= SMALL_ITEM_BYTES * list.len() as u64 || call.machine.spare(bytes))
        && let Some(longer) = json.appended(item)
    {
        return Some(call.machine.built(longer.value()));
    }
    call.new_list(list.iter().chain(items.iter().cloned()))
}

fn same(call: &mut Call, a: &Value, b: &Value) -> Option<bool> {
    call.machine.spend_on_comparing(a, b).map(|()| a == b)
}

fn order(call: &mut Call, a: &Value, b: &Value) -> Option<Ordering> {
    call.machine.spend_on_comparing(a, b)?;
    a.order(b).or_else(|| call.machine.incomparable(a, b))
}

fn index_of(call: &mut Call) -> Option<Value> {
    let mut positions = Vec::new();
    for (position, item) in (1u64..).zip(call.list(0)?) {
        positions.extend(same(call, item, call.any(1))?.then(|| position.into()));
    }
    call.new_list(positions)
}

fn extreme(call: &mut Call, side: Ordering) -> Option<Value> {
    let mut best: Option<Value> = None;
    call.each_item(
        #[inline(always)]
        |call, item| {
            match (item, &mut best) {
                (Value::Number(item), Some(Value::Number(best))) if item.cmp(best) == side => *best = item.clone(),
                (Value::Number(_), Some(Value::Number(_))) => {}
                (Value::Number(first), None) => best = Some(Value::Number(first.clone())),
                (_, Some(best)) => {
                    if order(call, item, best)? == side {
                        *best = item.clone();
                    }
                }
                // Even alone, an item must be of a type that has an order.
                (_, None) => best = Some(order(call, item, item).map(|_| item.clone())?),
            }
            Some(())
        },
    )?;
    best
}

/// The index for the position in the second argument, which may be the place just past the last item.
fn index_or_end(call: &mut Call, length: usize) -> Option<usize> {
    if call.integer(1)? == length as i64 + 1 { Some(length) } else { call.index(1, length) }
}

fn sublist(call: &mut Call) -> Option<Value> {
    let (list, length) = (call.list(0)?, call.optional(2, Call::count)?);
    let start = index_or_end(call, list.len())?;
    call.new_list(list[start..].iter().take(length.unwrap_or(usize::MAX)).cloned())
}

fn concatenated<'a>(call: &mut Call<'a, '_>) -> Option<Vec<&'a Value>> {
    let mut items = Vec::new();
    for at in 0..call.arguments.len() {
        let list = call.list(at)?;
        call.machine.allocate(list.len() * size_of::<&Value>())?;
        items.extend(list);
    }
    Some(items)
}

/// The list with `removed` items at the position replaced by `inserted`.
fn splice(call: &mut Call, removed: usize, inserted: &[Value]) -> Option<Value> {
    let list = call.list(0)?;
    let at = if removed == 0 { index_or_end(call, list.len()) } else { call.index(1, list.len()) }?;
    call.new_list(list[..at].iter().chain(inserted).chain(&list[at + removed..]).cloned())
}

fn replace(call: &mut Call) -> Option<Value> {
    if !matches!(call.single(1), Value::Function(_)) {
        return splice(call, 1, &call.arguments[2..]);
    }
    let (list, matches, new) = (call.list(0)?, call.function(1)?, call.any(2));
    let replaced = |item| Some(if call.ask(matches, item, new)? { new } else { item }.clone());
    let items: Vec<Value> = list.iter().map(replaced).collect::<Option<_>>()?;
    call.new_list(items)
}

/// Each value that occurs at least `times` in the arguments, in order of first appearance.
fn repeated(call: &mut Call, times: usize) -> Option<Value> {
    let mut counted: Vec<(&Value, usize)> = Vec::new();
    let mut places: HashMap<Vec<u8>, Vec<usize>> = HashMap::new();
    for item in concatenated(call)? {
        call.machine.spend(4)?;
        call.machine.spend_on_all_of(item)?;
        let mut key = Vec::new();
        item.equality_key(&mut key);
        let candidates = places.entry(key).or_default();
        call.machine.spend(candidates.len() as u64)?;
        match candidates.iter().find(|&&at| counted[at].0 == item) {
            Some(&at) => counted[at].1 += 1,
            None => {
                candidates.push(counted.len());
                counted.push((item, 1));
            }
        }
    }
    call.new_list(counted.into_iter().filter(|(_, count)| *count >= times).map(|(item, _)| item.clone()))
}

fn flatten(call: &mut Call, list: &[Value], flat: &mut Vec<Value>) -> Option<()> {
    for item in list {
        match item {
            Value::List(inner) => call.machine.items(inner).and_then(|inner| flatten(call, inner, flat))?,
            _ => flat.push(item.clone()),
        }
    }
    Some(())
}

fn sort(call: &mut Call) -> Option<Value> {
    let (list, function) = (call.list(0)?, call.optional(1, Call::function)?);
    let sorted = merge_sort(list, &mut |a, b| match function {
        Some(function) => call.ask(function, a, b),
        None => call.machine.spend(1).and_then(|()| order(call, a, b)).map(Ordering::is_lt),
    })?;
    call.new_list(sorted.into_iter().cloned())
}

/// A stable sort. The standard library's may panic if the order is inconsistent, as a user's function can be.
fn merge_sort<'a>(
    list: &'a [Value],
    precedes: &mut dyn FnMut(&Value, &Value) -> Option<bool>,
) -> Option<Vec<&'a Value>> {
    if list.len() < 2 {
        return Some(list.iter().collect());
    }
    let (left, right) = list.split_at(list.len() / 2);
    let (left, right) = (merge_sort(left, precedes)?, merge_sort(right, precedes)?);
    let (mut merged, mut taken) = (Vec::with_capacity(list.len()), 0);
    for item in left {
        while taken < right.len() && precedes(right[taken], item)? {
            merged.push(right[taken]);
            taken += 1;
        }
        merged.push(item);
    }
    merged.extend(&right[taken..]);
    Some(merged)
}
