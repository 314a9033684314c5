//! Decimal numbers. What fits a machine word is computed there; the rest goes to `wide`.

mod wide;

use std::{cmp::Ordering, fmt, sync::Arc};

use wide::Wide;

/// A decimal. Arithmetic rounds to 34 digits, half to even; a number that was only read keeps all its digits.
#[derive(Clone)]
pub struct Number(Repr);

#[derive(Clone)]
enum Repr {
    /// `coefficient / 10^scale`, with `scale <= MAX_SCALE`.
    Small {
        coefficient: i64,
        scale: u8,
    },
    Wide(Arc<Wide>),
}

/// Any two small numbers can be brought to one scale within an `i128`.
const MAX_SCALE: u8 = 18;

const POWERS: [i64; MAX_SCALE as usize + 1] = {
    let mut powers = [1; MAX_SCALE as usize + 1];
    let mut i = 1;
    while i < powers.len() {
        powers[i] = powers[i - 1] * 10;
        i += 1;
    }
    powers
};

/// Which way a discarded fraction sends the last digit kept.
#[derive(Clone, Copy)]
pub(crate) enum Rounding {
    Up,
    Down,
    Ceiling,
    Floor,
    HalfUp,
    HalfDown,
    HalfEven,
}

impl Rounding {
    /// Whether a non-zero remainder, which compares with one half as `half` says, raises the magnitude.
    fn raises(self, half: Ordering, odd: bool, negative: bool) -> bool {
        match self {
            Self::Up => true,
            Self::Down => false,
            Self::Ceiling => !negative,
            Self::Floor => negative,
            Self::HalfUp => half.is_ge(),
            Self::HalfDown => half.is_gt(),
            Self::HalfEven => half.is_gt() || (half.is_eq() && odd),
        }
    }
}

impl Number {
    /// Reads decimal text such as `-12.5` or `1e3`. None if it is something else, or 1e6145 or more in size.
    #[inline]
    pub fn parse(text: &str) -> Option<Self> {
        Self::parse_small(text.as_bytes()).or_else(|| wide::parse(text))
    }

    /// Reads a number without an exponent that fits a machine word.
    #[inline(always)]
    pub(crate) fn parse_small(text: &[u8]) -> Option<Self> {
        let digits = text.trim_prefix(b"-");
        if digits.len() > usize::from(MAX_SCALE) || !digits.last()?.is_ascii_digit() {
            return None;
        }
        let (mut coefficient, mut scale) = (0i64, 0);
        for (at, &byte) in digits.iter().enumerate() {
            match byte {
                b'0'..=b'9' => coefficient = coefficient * 10 + i64::from(byte - b'0'),
                b'.' if scale == 0 => scale = (digits.len() - at - 1) as u8,
                _ => return None,
            }
        }
        let coefficient = if digits.len() < text.len() { -coefficient } else { coefficient };
        Some(Self(Repr::Small { coefficient, scale }))
    }

    /// `coefficient / 10^scale`, exactly.
    #[inline]
    pub(crate) fn scaled(coefficient: i128, scale: u8) -> Self {
        match i64::try_from(coefficient) {
            Ok(coefficient) if scale <= MAX_SCALE => Self(Repr::Small { coefficient, scale }),
            _ => wide::scaled(coefficient, scale),
        }
    }

    /// The number, if it is whole and fits.
    pub fn to_i64(&self) -> Option<i64> {
        match self.0 {
            Repr::Small { coefficient, scale: 0 } => Some(coefficient),
            _ => self.to_i128()?.try_into().ok(),
        }
    }

    pub(crate) fn to_i128(&self) -> Option<i128> {
        match self.0 {
            Repr::Small { coefficient, scale } => {
                let unit = POWERS[usize::from(scale)];
                (coefficient % unit == 0).then(|| (coefficient / unit).into())
            }
            Repr::Wide(ref wide) => wide.to_i128(),
        }
    }

    /// The whole part, if it fits.
    pub(crate) fn truncated(&self) -> Option<i128> {
        self.round(0, Rounding::Down)?.to_i128()
    }

    pub(crate) fn is_wide(&self) -> bool {
        matches!(self.0, Repr::Wide(_))
    }

    /// Zero is never wide.
    pub(crate) fn is_zero(&self) -> bool {
        matches!(self.0, Repr::Small { coefficient: 0, .. })
    }

    pub(crate) fn is_negative(&self) -> bool {
        *self < Self::from(0)
    }

    /// About the length of its text.
    pub(crate) fn weight(&self) -> u64 {
        match &self.0 {
            Repr::Small { .. } => 0,
            Repr::Wide(wide) => wide.weight(),
        }
    }

    #[inline(always)]
    fn small(&self) -> Option<(i64, u8)> {
        if let Repr::Small { coefficient, scale } = self.0 { Some((coefficient, scale)) } else { None }
    }

    /// The coefficients of two small numbers at their common scale.
    #[inline(always)]
    fn aligned(&self, other: &Self) -> Option<(i128, i128, u8)> {
        let ((a, s), (b, t)) = (self.small()?, other.small()?);
        let scale = s.max(t);
        let raise = |coefficient: i64, by: u8| i128::from(coefficient) * i128::from(POWERS[usize::from(by)]);
        Some((raise(a, scale - s), raise(b, scale - t), scale))
    }

    /// `self + sign * other`, if everything fits a machine word.
    #[inline(always)]
    pub(crate) fn small_sum(&self, other: &Self, sign: i128) -> Option<Self> {
        let (a, b, scale) = self.aligned(other)?;
        Some(Self(Repr::Small { coefficient: (a + sign * b).try_into().ok()?, scale }))
    }

    /// The product, if everything fits a machine word.
    #[inline(always)]
    pub(crate) fn small_product(&self, other: &Self) -> Option<Self> {
        let ((a, s), (b, t)) = (self.small()?, other.small()?);
        (s + t <= MAX_SCALE).then_some(Self(Repr::Small { coefficient: a.checked_mul(b)?, scale: s + t }))
    }

    /// Like all arithmetic here, None if the result is undefined or too large.
    #[inline]
    pub(crate) fn plus(&self, other: &Self) -> Option<Self> {
        self.small_sum(other, 1).or_else(|| wide::add(self.widen(), other.widen()))
    }

    pub(crate) fn minus(&self, other: &Self) -> Option<Self> {
        self.plus(&other.negated())
    }

    pub(crate) fn times(&self, other: &Self) -> Option<Self> {
        self.small_product(other).or_else(|| wide::multiply(self.widen(), other.widen()))
    }

    pub(crate) fn over(&self, other: &Self) -> Option<Self> {
        if other.is_zero() {
            return None;
        }
        // Most quotients in business data end within a few digits.
        if let Some((a, b, _)) = self.aligned(other)
            && let (Some(a), Ok(b)) = (i64::try_from(a).ok().and_then(|a| a.checked_mul(10_000)), i64::try_from(b))
            && a.checked_rem(b) == Some(0)
        {
            let (coefficient, scale) = trimmed(a / b, 4);
            return Some(Self(Repr::Small { coefficient, scale }));
        }
        match (self.small(), other.small()) {
            (Some(a), Some(b)) if !self.is_zero() => Some(wide::divide_words(a, b)),
            _ => wide::divide(self.widen(), other.widen()),
        }
    }

    /// The remainder with the sign of the divisor.
    pub(crate) fn modulo(&self, divisor: &Self) -> Option<Self> {
        if divisor.is_zero() {
            return None;
        }
        let remainder = match self.aligned(divisor) {
            Some((a, b, scale)) => Self::scaled(a % b, scale),
            None => wide::remainder(self.widen(), divisor.widen())?,
        };
        let opposed = !remainder.is_zero() && remainder.is_negative() != divisor.is_negative();
        if opposed { remainder.plus(divisor) } else { Some(remainder) }
    }

    #[inline]
    pub(crate) fn negated(&self) -> Self {
        match &self.0 {
            &Repr::Small { coefficient, scale } => Self::scaled(-i128::from(coefficient), scale),
            Repr::Wide(wide) => Self(Repr::Wide(Arc::new(wide.negated()))),
        }
    }

    pub(crate) fn abs(&self) -> Self {
        if self.is_negative() { self.negated() } else { self.clone() }
    }

    /// Keeps `places` digits after the point; a negative count rounds to tens, hundreds and so on.
    pub(crate) fn round(&self, places: i16, rounding: Rounding) -> Option<Self> {
        match self.0 {
            Repr::Small { scale, .. } if i16::from(scale) <= places => Some(self.clone()),
            Repr::Small { coefficient, scale } if places >= 0 => {
                let unit = POWERS[usize::from(scale) - places as usize];
                let (kept, rest) = (coefficient / unit, (coefficient % unit).abs());
                let raise = rest != 0 && rounding.raises((rest * 2).cmp(&unit), kept % 2 != 0, coefficient < 0);
                Some(Self::scaled((kept + i64::from(raise) * coefficient.signum()).into(), places as u8))
            }
            _ => wide::round(self.widen(), places, rounding),
        }
    }
}

fn trimmed(mut coefficient: i64, mut scale: u8) -> (i64, u8) {
    while scale > 0 && coefficient % 10 == 0 {
        coefficient /= 10;
        scale -= 1;
    }
    (coefficient, scale)
}

impl From<i64> for Number {
    #[inline]
    fn from(coefficient: i64) -> Self {
        Self(Repr::Small { coefficient, scale: 0 })
    }
}

impl Ord for Number {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        if let (Some((a, s)), Some((b, t))) = (self.small(), other.small())
            && s == t
        {
            return a.cmp(&b);
        }
        match self.aligned(other) {
            Some((a, b, _)) => a.cmp(&b),
            None => wide::compare(self, other),
        }
    }
}

impl PartialOrd for Number {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Number {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Number {}

/// Plain decimal text with no exponent and no trailing zeros, so equal numbers have equal text.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            &Repr::Small { coefficient, scale } => {
                let (coefficient, scale) = trimmed(coefficient, scale);
                write_plain(f, coefficient < 0, itoa::Buffer::new().format(coefficient.unsigned_abs()), scale.into())
            }
            Repr::Wide(wide) => wide.fmt(f),
        }
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn write_plain(f: &mut fmt::Formatter<'_>, negative: bool, digits: &str, scale: i32) -> fmt::Result {
    if negative {
        f.write_str("-")?;
    }
    let places = scale.unsigned_abs() as usize;
    match scale {
        0 => f.write_str(digits),
        ..0 => write!(f, "{digits}{:0>places$}", ""),
        _ if digits.len() > places => {
            let (whole, fraction) = digits.split_at(digits.len() - places);
            write!(f, "{whole}.{fraction}")
        }
        _ => write!(f, "0.{digits:0>places$}"),
    }
}
