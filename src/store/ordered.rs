//! An entry as a few bytes that sort as it does.

use super::Entry;
use smallvec::SmallVec;

/// Each number is its length, then its bytes without the leading zeros.
pub(super) fn encode(Entry(first, second, third): Entry) -> SmallVec<u8, 27> {
    let mut bytes = SmallVec::new();
    for number in [first, second, third] {
        let zeros = number.leading_zeros() as usize / 8;
        bytes.push(8 - zeros as u8);
        bytes.extend(&number.to_be_bytes()[zeros..]);
    }
    bytes
}

pub(super) fn decode(mut bytes: &[u8]) -> Option<Entry> {
    let mut number = || {
        let length = *bytes.split_off_first().filter(|length| **length <= 8)?;
        Some(bytes.split_off(..usize::from(length))?.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte)))
    };
    let entry = Entry(number()?, number()?, number()?);
    bytes.is_empty().then_some(entry)
}
