//! Lengths of time as users write them.

use crate::Millis;
use jiff::{Span, SpanRelativeTo, fmt::temporal::SpanParser};

/// Reads an ISO 8601 duration that is not negative, and may count months and years.
pub fn parse_span(text: &str) -> Result<Span, String> {
    let text = text.trim();
    let span = SpanParser::new()
        .parse_span(text)
        .map_err(|_| format!("`{text}` is not an ISO 8601 duration, such as PT30S, PT15M, PT2H or P7D"))?;
    if span.is_negative() { Err(format!("the duration `{text}` is negative")) } else { Ok(span) }
}

/// Reads an ISO 8601 duration. A day is 24 hours; months and years are refused, since they have no fixed length.
pub fn parse_duration(text: &str) -> Result<Millis, String> {
    let (text, span) = (text.trim(), parse_span(text)?);
    let duration = span.to_duration(SpanRelativeTo::days_are_24_hours()).map_err(|_| {
        format!("`{text}` counts months or years, whose length varies: write days (P30D) or, for minutes, PT1M")
    })?;
    // Rounded up, since zero has a meaning of its own.
    Ok(duration.unsigned_abs().as_nanos().div_ceil(1_000_000) as Millis)
}
