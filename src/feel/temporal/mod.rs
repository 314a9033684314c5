//! Dates, times and durations. FEEL's years reach ±999,999,999, far past jiff's, so jiff supplies only the zones.

mod date;
mod duration;
mod time;
mod zone;

pub use date::Date;
pub use duration::{DaysAndTime, YearsAndMonths};
pub use time::{DateTime, Time};
pub(crate) use zone::Zone;

pub(crate) const NANOS_PER_SECOND: i128 = 1_000_000_000;
const SECONDS_PER_DAY: i64 = 86_400;

/// Reads the fixed layouts of ISO 8601 from the front of a text.
struct Reader<'a>(&'a str);

impl Reader<'_> {
    fn take(&mut self, expected: char) -> Option<()> {
        self.0 = self.0.strip_prefix(expected)?;
        Some(())
    }

    fn digits(&mut self) -> &str {
        let digits;
        (digits, self.0) = self.0.split_at(self.0.bytes().take_while(u8::is_ascii_digit).count());
        digits
    }

    fn two_digits(&mut self) -> Option<u8> {
        let &[tens @ b'0'..=b'9', ones @ b'0'..=b'9'] = self.0.as_bytes().first_chunk()? else { return None };
        self.0 = &self.0[2..];
        Some((tens - b'0') * 10 + (ones - b'0'))
    }

    /// Two digits after a separator.
    fn part(&mut self, separator: char) -> Option<u8> {
        self.take(separator)?;
        self.two_digits()
    }

    /// The digits after a decimal point, as nanoseconds.
    fn nanos(&mut self) -> u32 {
        let digits = self.digits().bytes().chain(std::iter::repeat(b'0'));
        digits.take(9).fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0'))
    }
}

/// Writes the fraction of a second, if there is one, without trailing zeros.
fn write_fraction(f: &mut std::fmt::Formatter<'_>, nanos: u32) -> std::fmt::Result {
    if nanos == 0 { Ok(()) } else { write!(f, ".{}", format!("{nanos:09}").trim_end_matches('0')) }
}
