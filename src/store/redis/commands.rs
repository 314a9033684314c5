//! Commands, encoded straight into a buffer that is used again.

use super::keys::Name;

/// The most items in one variadic command. With two words each they stay below the limit of Lua's `unpack`.
pub const CHUNK: usize = 2000;

/// What a buffer keeps of the room that a very large commit took.
const KEPT_BYTES: usize = 8 << 20;

/// Bulk strings, and how many there are.
#[derive(Default)]
struct Words {
    bytes: Vec<u8>,
    count: usize,
}

impl Words {
    fn header(&mut self, kind: u8, length: usize) {
        self.bytes.push(kind);
        self.bytes.extend_from_slice(itoa::Buffer::new().format(length).as_bytes());
        self.bytes.extend_from_slice(b"\r\n");
    }

    fn push(&mut self, parts: &[&[u8]]) {
        self.header(b'$', parts.iter().map(|part| part.len()).sum());
        for part in parts {
            self.bytes.extend_from_slice(part);
        }
        self.bytes.extend_from_slice(b"\r\n");
        self.count += 1;
    }

    fn append(&mut self, other: &Self) {
        self.bytes.extend_from_slice(&other.bytes);
        self.count += other.count;
    }
}

/// A pipeline for one partition.
pub struct Commands {
    prefix: String,
    words: Words,
    count: usize,
    /// Present while the words are a script's arguments: the keys among them.
    script_keys: Option<Words>,
}

impl Commands {
    pub fn new(prefix: String) -> Self {
        Self { prefix, words: Words::default(), count: 0, script_keys: None }
    }

    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    pub fn spell(&self, name: Name) -> String {
        let [kind, rest] = name.parts();
        format!("{}{kind}{rest}", self.prefix)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.words.bytes
    }

    /// How many replies they get.
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn clear(&mut self) {
        self.words.bytes.clear();
        self.words.bytes.shrink_to(KEPT_BYTES);
        self.count = 0;
    }

    /// Begins a command; exactly `arguments` words must follow.
    pub fn command(&mut self, name: &str, arguments: usize) -> &mut Self {
        if self.script_keys.is_some() {
            self.number(1 + arguments);
        } else {
            self.words.header(b'*', 1 + arguments);
        }
        self.count += 1;
        self.word(name)
    }

    pub fn word(&mut self, word: impl AsRef<[u8]>) -> &mut Self {
        self.joined(&[word.as_ref()])
    }

    /// One word, made of `parts`.
    pub fn joined(&mut self, parts: &[&[u8]]) -> &mut Self {
        self.words.push(parts);
        self
    }

    pub fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.word(itoa::Buffer::new().format(number))
    }

    /// A count, cut to what Redis and Lua both take.
    pub fn limit(&mut self, limit: usize) -> &mut Self {
        self.number(limit.min(i32::MAX as usize))
    }

    pub fn key(&mut self, name: Name) -> &mut Self {
        let [kind, rest] = name.parts();
        let parts = [self.prefix.as_bytes(), kind.as_bytes(), rest.as_bytes()];
        self.words.push(&parts);
        if let Some(keys) = &mut self.script_keys {
            keys.push(&parts);
        }
        self
    }

    /// Adds a call of a script whose ARGV is what `arguments` adds, and whose KEYS are the keys among that.
    /// A command becomes its number of words, then the words.
    pub fn script(&mut self, source: &str, arguments: impl FnOnce(&mut Self)) {
        let mut inner = Self { script_keys: Some(Words::default()), ..Self::new(self.prefix.clone()) };
        arguments(&mut inner);
        let keys = inner.script_keys.unwrap_or_default();
        // The source is sent each time: it is short, and a server that has just taken over needs no loading.
        self.command("EVAL", 2 + keys.count + inner.words.count).word(source).number(keys.count);
        self.words.append(&keys);
        self.words.append(&inner.words);
    }
}
