//! The stored form of an instance: public JSON, whose last field, `engine`, holds the rest as postcard in base64.
//!
//! That field also has the length of each variable's text, so decoding slices the variables out without reading them.

use super::{Instance, Live, Phase, Rare, State, Token};
use crate::{
    engine::Version,
    feel::{Json, Text},
    model::ElementIx,
};
use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use bytes::Bytes;
use serde::{Serialize, de::DeserializeOwned};
use smallvec::SmallVec;
use std::sync::Arc;

type Lengths = SmallVec<[usize; 4]>;
type Private = (Lengths, ElementIx, Phase, Live, Vec<Text>, Option<Box<Rare>>);

pub(super) fn pack(value: &impl Serialize, out: Vec<u8>) -> Vec<u8> {
    postcard::to_extend(value, out).expect("every sequence in an instance knows its length")
}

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
        self.put_public(out, self.waiting(), true);
        out.push(b'}');
    }

    /// Appends the stored form.
    pub fn encode(&self, out: &mut Vec<u8>) {
        let mut waiting = self.waiting();
        waiting.sort_unstable();
        waiting.dedup();
        self.put_public(out, waiting, false);

        let lengths: Lengths = self.top.variables.values().map(|value| value.as_str().len()).collect();
        let private = (lengths, self.top.element, &self.top.phase, &self.live, &self.fixed_tags, &self.top.rare);
        let mut packed = pack(&private, Vec::with_capacity(128));
        // Empty fields are zeros, and those at the end are replaced by their number.
        let zeros = packed.iter().rev().take(u8::MAX.into()).take_while(|byte| **byte == 0).count();
        packed.truncate(packed.len() - zeros);
        packed.push(zeros as u8);

        out.extend_from_slice(br#","engine":""#);
        let start = out.len();
        out.resize(start + packed.len().div_ceil(3) * 4, 0);
        let written = STANDARD_NO_PAD.encode_slice(&packed, &mut out[start..]).expect("there is room");
        out.truncate(start + written);
        out.extend_from_slice(br#""}"#);
    }

    fn put_public(&self, out: &mut Vec<u8>, waiting: Vec<ElementIx>, with_empty: bool) {
        put(out, r#"{"id":"#, itoa::Buffer::new().format(self.id));
        put(out, r#","process":"#, &self.version.process.id);
        put(out, r#","version":"#, &self.version.number);
        put(out, r#","state":"#, &self.state);
        if with_empty || !self.tags.is_empty() {
            put(out, r#","tags":"#, &self.tags);
        }
        put_all(out, r#","variables":{"#, self.top.variables.iter(), b'}', |out, comma, (name, value)| {
            put(out, comma, name);
            out.push(b':');
            out.extend_from_slice(value.as_str().as_bytes());
        });
        for (field, elements) in [(r#","waiting":["#, waiting), (r#","on_hold":["#, self.on_hold())] {
            if with_empty || !elements.is_empty() {
                put_all(out, field, elements, b']', |out, comma, element| put(out, comma, self.element_id(element)));
            }
        }
        put_all(out, r#","completed":{"#, self.completed(), b'}', |out, comma, (element, count)| {
            put(out, comma, element);
            put(out, ":", &count);
        });
    }

    /// Reads what [`Self::encode`] wrote. The variables are slices of `bytes`.
    pub fn decode(bytes: &Bytes, versions: &dyn Fn(&str, u32) -> Option<Arc<Version>>) -> Result<Self, String> {
        let damaged = || "the record is not as Correlay wrote it: was it edited?".to_string();
        let mut reader = Reader { bytes, at: 0 };
        let (id, process, number) = reader.identity().ok_or_else(damaged)?;
        let version = versions(&process, number)
            .ok_or_else(|| format!("it runs version {number} of the process `{process}`, which is not deployed"))?;
        reader.instance(id, version).ok_or_else(damaged)
    }
}

/// Follows the public fields in the order in which they are written.
struct Reader<'a> {
    bytes: &'a Bytes,
    at: usize,
}

impl Reader<'_> {
    fn skip(&mut self, text: &str) -> Option<()> {
        self.bytes.get(self.at..)?.starts_with(text.as_bytes()).then(|| self.at += text.len())
    }

    fn value<T: DeserializeOwned>(&mut self, before: &str) -> Option<T> {
        self.skip(before)?;
        let mut values = serde_json::Deserializer::from_slice(self.bytes.get(self.at..)?).into_iter();
        let value = values.next()?.ok()?;
        self.at += values.byte_offset();
        Some(value)
    }

    fn identity(&mut self) -> Option<(u64, Text, u32)> {
        let id = self.value::<Text>(r#"{"id":"#)?.parse().ok()?;
        Some((id, self.value(r#","process":"#)?, self.value(r#","version":"#)?))
    }

    fn instance(&mut self, id: u64, version: Arc<Version>) -> Option<Instance> {
        let state: State = self.value(r#","state":"#)?;
        let tags = if self.skip(r#","tags":"#).is_some() { self.value("")? } else { Vec::new() };
        let (lengths, element, phase, live, fixed_tags, rare) = self.private()?;
        let mut top = Token { rare, ..Token::new(Instance::TOP, element, phase) };
        self.skip(r#","variables":{"#)?;
        for (place, length) in lengths.into_iter().enumerate() {
            let name = self.value(if place == 0 { "" } else { "," })?;
            self.skip(":")?;
            let text = self.bytes.get(self.at..)?.get(..length)?;
            top.variables.insert(name, Json::stored(self.bytes.slice_ref(text))?);
            self.at += length;
        }
        self.skip("},\"")?;
        let mut instance = Instance { id, version, state, tags, fixed_tags, top, live };
        instance.link().map(|()| instance)
    }

    fn private(&self) -> Option<Private> {
        let text = self.bytes.strip_suffix(br#""}"#)?;
        let text = &text[memchr::memrchr(b'"', text)? + 1..];
        let mut packed = Vec::with_capacity(text.len() + 32);
        STANDARD_NO_PAD.decode_vec(text, &mut packed).ok()?;
        let zeros = packed.pop()?;
        packed.resize(packed.len() + usize::from(zeros), 0);
        postcard::from_bytes(&packed).ok()
    }
}
