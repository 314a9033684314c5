//! The stored form of an instance: public JSON, whose last field, `engine`, holds the rest as postcard in base64.
//!
//! That field also has the length of each variable's text, so decoding slices the variables out without reading them.
//! A large instance keeps most of the rest in a [log](super::log).

use super::{Instance, Live, LogChange, Phase, Rare, State, Token, log::MAX_INLINE_BYTES};
use crate::{
    engine::Version,
    feel::{Json, Text},
    model::ElementIx,
};
use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use bytes::Bytes;
use serde::Serialize;
use smallvec::SmallVec;
use std::{ops::Range, str::FromStr, sync::Arc};

/// Variables of this size are stored first, so that changes to the others leave them where they are.
const LARGE_VARIABLE_BYTES: usize = 4_096;

type Listed<'a> = SmallVec<(&'a Text, &'a Json), 4>;
type Lengths = SmallVec<usize, 4>;
type Private = (Lengths, ElementIx, Phase, Live, Vec<Text>, Option<Box<Rare>>, u8);

#[expect(clippy::expect_used, reason = "it depends on the types alone, not on their values")]
pub(super) fn pack(value: &impl Serialize, out: &mut Vec<u8>) {
    postcard::to_extend(value, out).expect("every sequence in an instance knows its length");
}

#[expect(clippy::expect_used, reason = "it depends on the types alone, not on their values")]
fn put(out: &mut Vec<u8>, before: &str, value: &(impl Serialize + ?Sized)) {
    out.extend_from_slice(before.as_bytes());
    serde_json::to_writer(out, value).expect("text and numbers can be written to memory");
}

/// Writes `before`, the items with commas between them, and `after`.
fn put_all<T>(
    out: &mut Vec<u8>,
    before: &str,
    items: impl IntoIterator<Item = T>,
    after: u8,
    mut put_item: impl FnMut(&mut Vec<u8>, &str, T),
) {
    out.extend_from_slice(before.as_bytes());
    items.into_iter().enumerate().for_each(|(place, item)| put_item(out, if place == 0 { "" } else { "," }, item));
    out.push(after);
}

impl Instance {
    /// Appends the public record as a JSON object, with no field left out.
    pub fn record(&self, out: &mut Vec<u8>) {
        self.put_public(out, self.top.variables.iter().collect(), &self.waiting(), true);
        out.push(b'}');
    }

    /// Appends the stored form. The instance takes it to be committed, together with the result.
    pub fn encode(&mut self, out: &mut Vec<u8>) -> LogChange {
        let mut change = self.extend_log();
        let mut packed = self.pack_private();
        if packed.len() > MAX_INLINE_BYTES && self.live.log.is_none() {
            change = self.start_log(change.dropped);
            packed = self.pack_private();
        }
        self.put_public(out, self.stored_variables(), &self.waiting_elements(), false);

        // Empty fields are zeros, and those at the end are replaced by their number.
        let zeros = packed.iter().rev().take(u8::MAX.into()).take_while(|byte| **byte == 0).count();
        packed.truncate(packed.len() - zeros);
        packed.push(zeros as u8);

        out.extend_from_slice(br#","engine":""#);
        let start = out.len();
        out.resize(start + packed.len().div_ceil(3) * 4, 0);
        #[expect(clippy::expect_used, reason = "the line above makes the room")]
        let written = STANDARD_NO_PAD.encode_slice(&packed, &mut out[start..]).expect("there is room");
        out.truncate(start + written);
        out.extend_from_slice(br#""}"#);
        change
    }

    fn stored_variables(&self) -> Listed<'_> {
        let mut variables: Listed = self.top.variables.iter().collect();
        variables.sort_by_key(|(_, value)| value.as_str().len() < LARGE_VARIABLE_BYTES);
        variables
    }

    fn pack_private(&self) -> Vec<u8> {
        let lengths: Lengths = self.stored_variables().iter().map(|(_, value)| value.as_str().len()).collect();
        let private =
            (lengths, self.top.element, &self.top.phase, &self.live, &self.fixed_tags, &self.top.rare, self.retaggings);
        let mut packed = Vec::with_capacity(128);
        pack(&private, &mut packed);
        packed
    }

    fn put_public(&self, out: &mut Vec<u8>, variables: Listed, waiting: &[ElementIx], with_empty: bool) {
        put(out, r#"{"id":"#, itoa::Buffer::new().format(self.id));
        put(out, r#","process":"#, &self.version.process.id);
        put(out, r#","version":"#, &self.version.number);
        put(out, r#","state":"#, &self.state);
        if with_empty || !self.tags.is_empty() {
            put(out, r#","tags":"#, &self.tags);
        }
        put_all(out, r#","variables":{"#, variables, b'}', |out, comma, (name, value)| {
            put(out, comma, name);
            out.push(b':');
            out.extend_from_slice(value.as_str().as_bytes());
        });
        for (field, elements) in [(r#","waiting":["#, waiting), (r#","on_hold":["#, &self.on_hold())] {
            if with_empty || !elements.is_empty() {
                put_all(out, field, elements, b']', |out, comma, element| put(out, comma, self.element_id(*element)));
            }
        }
        put_all(out, r#","completed":{"#, self.completed(), b'}', |out, comma, (element, count)| {
            put(out, comma, element);
            put(out, ":", &count);
        });
    }

    /// Reads what [`Self::encode`] wrote; `log` gives segments by their numbers. The variables are slices of `bytes`.
    pub fn decode(
        bytes: &Bytes,
        versions: &dyn Fn(&str, u32) -> Option<Arc<Version>>,
        log: &mut dyn FnMut(Range<u64>) -> Vec<Bytes>,
    ) -> Result<Self, String> {
        let damaged = || "the record is not as Correlay wrote it: was it edited?".to_string();
        let mut reader = Reader { bytes, at: 0 };
        let (id, process, number) = reader.identity().ok_or_else(damaged)?;
        let version = versions(&process, number)
            .ok_or_else(|| format!("it runs version {number} of the process `{process}`, which is not deployed"))?;
        let mut instance = reader.instance(id, version).ok_or_else(damaged)?;
        instance.live.replay_log(log).ok_or("a part of its log is missing, or is not as Correlay wrote it")?;
        instance.link().ok_or_else(damaged)?;
        instance.follow_log();
        Ok(instance)
    }
}

/// Follows the public fields in the order in which they are written.
struct Reader<'a> {
    bytes: &'a Bytes,
    at: usize,
}

impl Reader<'_> {
    #[inline(always)]
    fn skip(&mut self, text: &str) -> Option<()> {
        self.bytes.get(self.at..)?.starts_with(text.as_bytes()).then(|| self.at += text.len())
    }

    /// A JSON string. Nearly all are plain, and can simply be cut out.
    fn text(&mut self, before: &str) -> Option<Text> {
        self.skip(before)?;
        let rest = self.bytes.get(self.at..)?;
        let length = rest.strip_prefix(b"\"")?.iter().position(|byte| matches!(byte, b'"' | b'\\'))?;
        if rest[1 + length] == b'"' {
            self.at += length + 2;
            return Text::from_utf8(&rest[1..=length]).ok();
        }
        let mut values = serde_json::Deserializer::from_slice(rest).into_iter();
        let text = values.next()?.ok()?;
        self.at += values.byte_offset();
        Some(text)
    }

    fn number<T: FromStr>(&mut self, before: &str) -> Option<T> {
        self.skip(before)?;
        let rest = self.bytes.get(self.at..)?;
        let digits = &rest[..rest.iter().position(|byte| !byte.is_ascii_digit())?];
        self.at += digits.len();
        str::from_utf8(digits).ok()?.parse().ok()
    }

    fn identity(&mut self) -> Option<(u64, Text, u32)> {
        Some((self.number(r#"{"id":""#)?, self.text(r#"","process":"#)?, self.number(r#","version":"#)?))
    }

    fn tags(&mut self) -> Option<Vec<Text>> {
        if self.skip(r#","tags":["#).is_none() {
            return Some(Vec::new());
        }
        let mut tags = vec![self.text("")?];
        while self.skip("]").is_none() {
            tags.push(self.text(",")?);
        }
        Some(tags)
    }

    fn instance(&mut self, id: u64, version: Arc<Version>) -> Option<Instance> {
        let (state, tags) = (State::parse(&self.text(r#","state":"#)?)?, self.tags()?);
        let (lengths, element, phase, live, fixed_tags, rare, retaggings) = self.private()?;
        let mut top = Token { rare, ..Token::new(Instance::TOP, element, phase) };
        self.skip(r#","variables":{"#)?;
        for (place, length) in lengths.into_iter().enumerate() {
            let name = self.text(if place == 0 { "" } else { "," })?;
            self.skip(":")?;
            let text = self.bytes.get(self.at..)?.get(..length)?;
            top.variables.insert(name, Json::stored(self.bytes.slice_ref(text))?);
            self.at += length;
        }
        self.skip("},\"")?;
        Some(Instance { id, version, state, tags, fixed_tags, retaggings, memo: None, top, live })
    }

    fn private(&self) -> Option<Private> {
        let text = self.bytes.trim_ascii_end().strip_suffix(br#""}"#)?;
        let text = &text[memchr::memrchr(b'"', text)? + 1..];
        let mut packed = Vec::with_capacity(text.len() + 32);
        STANDARD_NO_PAD.decode_vec(text, &mut packed).ok()?;
        let zeros = packed.pop()?;
        packed.resize(packed.len() + usize::from(zeros), 0);
        postcard::from_bytes_exact(&packed).ok()
    }
}
