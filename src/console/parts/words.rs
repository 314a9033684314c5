//! Numbers and lengths of time, as people read them.

use crate::Millis;

/// With commas between thousands.
pub fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// "1 process", "2 processes".
pub fn counted(number: u64, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", count(number))
}

/// To the nearest of the largest unit of which it holds two.
pub fn span(millis: Millis) -> String {
    let seconds = millis.unsigned_abs() / 1000;
    let units = [(86_400, "days"), (3600, "h"), (60, "min")];
    let (unit, name) = units.into_iter().find(|(unit, _)| seconds >= 2 * unit).unwrap_or((1, "s"));
    format!("{} {name}", count((seconds + unit / 2) / unit))
}
