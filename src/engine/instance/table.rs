//! An ordered map that can tell which of its rows have changed.

use super::codec::pack;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned};
use std::{collections::BTreeMap, ops::Deref};

/// Reads go straight to the map. Writes go through the methods here, so that none can escape the log.
#[derive(Debug, Clone)]
pub struct Table<K, V> {
    rows: BTreeMap<K, V>,
    /// `None` while the rows are stored in the instance's own record. Boxed, since that is nearly always so.
    changes: Option<Box<Changes<K>>>,
}

/// The keys that were written since the last segment of the log, in order and with repeats.
#[derive(Debug, Clone)]
struct Changes<K> {
    keys: Vec<K>,
    /// How many of them [`Table::news`] has told of.
    told: usize,
}

impl<K: Ord + Copy, V> Table<K, V> {
    pub fn insert(&mut self, key: K, value: V) {
        self.note(key);
        self.rows.insert(key, value);
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        self.rows.remove(key).inspect(|_| self.note(*key))
    }

    /// Removes the rows of a range that `picks` chooses, and gives them in order.
    pub fn extract(&mut self, range: impl std::ops::RangeBounds<K>, mut picks: impl FnMut(&K, &V) -> bool) -> Vec<V> {
        let keys: Vec<K> = self.rows.range(range).filter(|(key, row)| picks(key, row)).map(|(key, _)| *key).collect();
        keys.iter().filter_map(|key| self.remove(key)).collect()
    }

    pub fn take_all(&mut self) -> Vec<V> {
        self.touch_all();
        std::mem::take(&mut self.rows).into_values().collect()
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        let row = self.rows.get_mut(key)?;
        if let Some(changes) = &mut self.changes {
            changes.note(*key);
        }
        Some(row)
    }

    /// For the fields of a row that are not stored.
    pub fn get_unstored_mut(&mut self, key: &K) -> Option<&mut V> {
        self.rows.get_mut(key)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&K, &mut V)> {
        self.touch_all();
        self.rows.iter_mut()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.iter_mut().map(|(_, row)| row)
    }

    pub fn touch_all(&mut self) {
        if let Some(changes) = &mut self.changes {
            changes.keys.extend(self.rows.keys());
        }
    }

    /// The keys that were written since this was last asked.
    pub fn news(&mut self) -> &[K] {
        let Some(changes) = &mut self.changes else { return &[] };
        let told = std::mem::replace(&mut changes.told, changes.keys.len());
        &changes.keys[told..]
    }

    fn note(&mut self, key: K) {
        if let Some(changes) = &mut self.changes {
            changes.note(key);
        }
    }
}

impl<K: PartialEq> Changes<K> {
    fn note(&mut self, key: K) {
        if self.keys[self.told..].last() != Some(&key) {
            self.keys.push(key);
        }
    }
}

/// A table as the log sees it, whatever its rows are.
pub trait Logged {
    /// Says whether the log or the record holds the rows, and forgets all changes.
    fn set_logged(&mut self, is_logged: bool);

    /// Appends the rows that have changed, a removed one as its key alone; or else all rows.
    fn write(&mut self, all: bool, out: &mut Vec<u8>);

    /// Applies what [`Self::write`] wrote, and gives the bytes after it.
    fn replay<'a>(&mut self, bytes: &'a [u8]) -> Option<&'a [u8]>;
}

impl<K: Ord + Copy + Serialize + DeserializeOwned, V: Serialize + DeserializeOwned> Logged for Table<K, V> {
    fn set_logged(&mut self, is_logged: bool) {
        self.changes = is_logged.then(|| Box::new(Changes { keys: Vec::new(), told: 0 }));
    }

    fn write(&mut self, all: bool, out: &mut Vec<u8>) {
        let mut keys = self.changes.take().map(|changes| changes.keys).unwrap_or_default();
        self.set_logged(true);
        let rows: Vec<(K, Option<&V>)> = if all {
            self.rows.iter().map(|(key, row)| (*key, Some(row))).collect()
        } else {
            keys.sort_unstable();
            keys.dedup();
            keys.into_iter().map(|key| (key, self.rows.get(&key))).collect()
        };
        pack(&rows, out);
    }

    fn replay<'a>(&mut self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        let (rows, rest): (Vec<(K, Option<V>)>, _) = postcard::take_from_bytes(bytes).ok()?;
        for (key, row) in rows {
            match row {
                Some(row) => self.rows.insert(key, row),
                None => self.rows.remove(&key),
            };
        }
        Some(rest)
    }
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { rows: BTreeMap::new(), changes: None }
    }
}

impl<K, V> Deref for Table<K, V> {
    type Target = BTreeMap<K, V>;

    fn deref(&self) -> &Self::Target {
        &self.rows
    }
}

/// The rows that belong in the instance's record: none, if the log holds them.
impl<K: Serialize, V: Serialize> Serialize for Table<K, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.changes {
            None => self.rows.serialize(serializer),
            Some(_) => BTreeMap::<K, V>::new().serialize(serializer),
        }
    }
}

impl<'de, K: Ord + Deserialize<'de>, V: Deserialize<'de>> Deserialize<'de> for Table<K, V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BTreeMap::deserialize(deserializer).map(|rows| Self { rows, changes: None })
    }
}
