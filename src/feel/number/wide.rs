//! Numbers that do not fit a machine word: a 256-bit coefficient, rounded to the range and precision of decimal128.

use std::{cmp::Ordering, fmt, sync::Arc, sync::LazyLock};

use fastnum::{
    D256, U256,
    decimal::{Context, Sign},
};

use super::{MAX_SCALE, Number, Repr, Rounding, write_plain};

const PRECISION: i32 = 34;
/// Digits that a coefficient can hold with room for a carry.
const CAPACITY: i32 = 76;
/// Every number is less than ten to this power.
const MAX_MAGNITUDE: i32 = 6145;
const MIN_EXPONENT: i32 = -6176;
/// Room for a digit at every place in that range.
const MAX_TEXT_BYTES: usize = 12_500;

static POWERS: LazyLock<Vec<U256>> = LazyLock::new(|| (0..=CAPACITY as u32 + 1).map(|n| U256::TEN.pow(n)).collect());

fn power(n: i32) -> U256 {
    POWERS[n as usize]
}

/// `digits * 10^exponent`.
#[derive(Clone, Copy)]
pub(super) struct Parts {
    negative: bool,
    digits: U256,
    exponent: i32,
}

pub(super) struct Wide {
    parts: Parts,
    /// The digits that follow those of `parts` in a number read from longer text. Only order and text use them.
    tail: Box<str>,
}

impl Parts {
    fn of(coefficient: i128, scale: u8) -> Self {
        let digits = U256::from_u128(coefficient.unsigned_abs()).unwrap_or(U256::ZERO);
        Self { negative: coefficient < 0, digits, exponent: -i32::from(scale) }
    }

    fn length(&self) -> i32 {
        // 1233 / 4096 is just under the digits that one bit is worth.
        let estimate = ((self.digits.bits() * 1233) >> 12) as i32;
        estimate + i32::from(self.digits >= power(estimate))
    }

    /// The number is below ten to this power, and at least a tenth of that.
    fn magnitude(&self) -> i32 {
        self.length() + self.exponent
    }

    /// The same number with `length` digits, which must not be fewer than it has.
    fn padded(self, length: i32) -> Self {
        let by = length - self.length();
        Self { digits: self.digits * power(by), exponent: self.exponent - by, ..self }
    }

    /// The size as a count of `10^exponent`, which must not be above its own unit, if that fits.
    #[inline]
    fn units(&self, exponent: i32) -> Option<u128> {
        let unit = POWERS.get((self.exponent - exponent) as usize)?.to_u128().ok()?;
        self.digits.to_u128().ok()?.checked_mul(unit)
    }

    /// Drops the digits below `10^exponent`.
    fn cut(self, exponent: i32, rounding: Rounding) -> Self {
        let dropped = exponent - self.exponent;
        if dropped <= 0 || self.digits.is_zero() {
            return self;
        }
        let unit = power(dropped.min(CAPACITY + 1));
        let kept = self.digits / unit;
        let rest = self.digits - kept * unit;
        let half = rest.cmp(&(unit - rest));
        let raise = !rest.is_zero() && rounding.raises(half, !(kept % U256::TWO).is_zero(), self.negative);
        Self { digits: if raise { kept + U256::ONE } else { kept }, exponent, ..self }
    }

    fn trimmed(mut self) -> Self {
        if self.digits.bit(0) || self.digits.to_u128().is_ok_and(|digits| digits % 5 != 0) {
            return self;
        }
        for step in [16, 4, 1] {
            while !self.digits.is_zero() && (self.digits % power(step)).is_zero() {
                self.digits /= power(step);
                self.exponent += step;
            }
        }
        self
    }

    /// The number with exactly these digits, small if it can be.
    fn exact(self) -> Number {
        if self.digits.is_zero() {
            return Number::from(0);
        }
        let parts = self.trimmed();
        let small = || {
            let scale = u8::try_from(-parts.exponent.min(0)).ok().filter(|scale| *scale <= MAX_SCALE)?;
            let shift = 10i64.checked_pow(parts.exponent.max(0) as u32)?;
            let coefficient = i64::try_from(parts.digits.to_u64().ok()?).ok()?.checked_mul(shift)?;
            Some(Repr::Small { coefficient: if parts.negative { -coefficient } else { coefficient }, scale })
        };
        Number(small().unwrap_or_else(|| Repr::Wide(Arc::new(Wide { parts, tail: "".into() }))))
    }

    fn in_range(self) -> Option<Number> {
        (self.digits.is_zero() || self.magnitude() <= MAX_MAGNITUDE)
            .then(|| self.cut(MIN_EXPONENT, Rounding::HalfEven).exact())
    }

    fn to_decimal(self) -> D256 {
        let sign = if self.negative { Sign::Minus } else { Sign::Plus };
        D256::from_parts(self.digits, self.exponent, sign, Context::default().without_traps())
    }
}

pub(super) fn scaled(coefficient: i128, scale: u8) -> Number {
    Parts::of(coefficient, scale).exact()
}

fn rounded(parts: Parts) -> Option<Number> {
    parts.cut((parts.magnitude() - PRECISION).max(MIN_EXPONENT), Rounding::HalfEven).in_range()
}

pub(super) fn round(parts: Parts, places: i16, rounding: Rounding) -> Option<Number> {
    parts.cut(-i32::from(places), rounding).in_range()
}

fn from_decimal(decimal: D256) -> Option<Number> {
    let exponent = -i32::from(decimal.fractional_digits_count());
    let parts = Parts { negative: decimal.is_sign_negative(), digits: decimal.digits(), exponent };
    decimal.is_finite().then(|| rounded(parts))?
}

pub(super) fn parse(text: &str) -> Option<Number> {
    if text.len() > MAX_TEXT_BYTES {
        return None;
    }
    let unsigned = text.trim_prefix('-');
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = [whole, fraction].concat();
    if all.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let significant = all.trim_start_matches('0');
    let (head, tail) = significant.split_at(significant.len().min(CAPACITY as usize));
    let exponent = i64::from(exponent.parse::<i32>().ok()?) - fraction.len() as i64 + tail.len() as i64;
    let parts = Parts {
        negative: unsigned.len() < text.len(),
        digits: head.bytes().fold(U256::ZERO, |sum, byte| sum * U256::TEN + U256::from_u64((byte - b'0').into())),
        exponent: exponent.clamp(-100_000, 100_000) as i32,
    };
    let (number, tail) = (parts.in_range()?, tail.trim_end_matches('0'));
    if tail.is_empty() || parts.exponent - (tail.len() as i32) < MIN_EXPONENT {
        return Some(number);
    }
    Some(Number(Repr::Wide(Arc::new(Wide { parts, tail: tail.into() }))))
}

pub(super) fn compare(a: &Number, b: &Number) -> Ordering {
    let (x, y) = (a.widen(), b.widen());
    if x.negative != y.negative {
        return y.negative.cmp(&x.negative);
    }
    // A quotient of 34 digits and a small number mostly fit 128 bits at their common scale.
    let exponent = x.exponent.min(y.exponent);
    if let (Some(a), Some(b)) = (x.units(exponent), y.units(exponent)) {
        return if x.negative { b.cmp(&a) } else { a.cmp(&b) };
    }
    let magnitude = |parts: Parts| (!parts.digits.is_zero()).then(|| parts.magnitude());
    // Of two numbers of one magnitude, the shorter is padded to the length of the other.
    let digits = |parts: Parts| match parts.exponent - exponent {
        by if by == 0 || parts.digits.is_zero() => parts.digits,
        by => parts.digits * power(by),
    };
    let size = magnitude(x).cmp(&magnitude(y)).then_with(|| (digits(x), a.tail()).cmp(&(digits(y), b.tail())));
    if x.negative { size.reverse() } else { size }
}

pub(super) fn add(a: Parts, b: Parts) -> Option<Number> {
    if a.digits.is_zero() || b.digits.is_zero() {
        return rounded(if a.digits.is_zero() { b } else { a });
    }
    // What lies more than a coefficient's width below the larger operand cannot reach the rounded sum.
    let exponent = a.exponent.min(b.exponent).max(a.magnitude().max(b.magnitude()) - CAPACITY);
    let align = |parts: Parts| {
        let parts = parts.cut(exponent, Rounding::Up);
        parts.digits * power(parts.exponent - exponent)
    };
    let (x, y) = (align(a), align(b));
    let (negative, digits) = match () {
        _ if a.negative == b.negative => (a.negative, x + y),
        _ if x >= y => (a.negative, x - y),
        _ => (b.negative, y - x),
    };
    rounded(Parts { negative, digits, exponent })
}

/// Only a number read from longer text has more digits than half a coefficient.
fn operand(parts: Parts) -> Parts {
    parts.cut(parts.magnitude() - CAPACITY / 2, Rounding::HalfEven)
}

pub(super) fn multiply(a: Parts, b: Parts) -> Option<Number> {
    rounded(product(a, b))
}

fn product(a: Parts, b: Parts) -> Parts {
    let (a, b) = (operand(a), operand(b));
    Parts { negative: a.negative != b.negative, digits: a.digits * b.digits, exponent: a.exponent + b.exponent }
}

/// The divisor must not be zero.
pub(super) fn divide(a: Parts, b: Parts) -> Option<Number> {
    let (a, b) = (operand(a).padded(CAPACITY - 1), operand(b));
    // One more digit, non-zero if anything remains, tells a tie from a value just above it.
    let sticky = if (a.digits % b.digits).is_zero() { U256::ZERO } else { U256::ONE };
    let digits = a.digits / b.digits * U256::TEN + sticky;
    rounded(Parts { negative: a.negative != b.negative, digits, exponent: a.exponent - b.exponent - 1 })
}

/// Long division of two small numbers, neither of them zero, 18 digits at a time.
pub(super) fn divide_words((a, a_scale): (i64, u8), (b, b_scale): (i64, u8)) -> Number {
    let (dividend, divisor) = (a.unsigned_abs(), b.unsigned_abs());
    let (above, below) = (dividend.ilog10(), divisor.ilog10());
    let word_power = |n: u32| u128::from(super::POWERS[n as usize].unsigned_abs());
    let leads = u128::from(dividend) * word_power(below) >= u128::from(divisor) * word_power(above);
    let places = PRECISION as u32 + below - above - u32::from(leads);
    let (mut quotient, mut rest, divisor) =
        (u128::from(dividend / divisor), u128::from(dividend % divisor), u128::from(divisor));
    for done in (0..places).step_by(MAX_SCALE.into()) {
        let shift = word_power((places - done).min(MAX_SCALE.into()));
        let digits = rest * shift / divisor;
        (quotient, rest) = (quotient * shift + digits, rest * shift - digits * divisor);
    }
    quotient += u128::from(Rounding::HalfEven.raises((rest * 2).cmp(&divisor), quotient % 2 == 1, false));
    let exponent = i32::from(b_scale) - i32::from(a_scale) - places as i32;
    Parts { negative: (a < 0) != (b < 0), exponent, ..Parts::of(quotient as i128, 0) }.exact()
}

/// The remainder with the sign of the dividend. The divisor must not be zero.
pub(super) fn remainder(a: Parts, b: Parts) -> Option<Number> {
    if a.digits.is_zero() || a.magnitude() < b.magnitude() {
        return a.in_range();
    }
    let exponent = a.exponent.min(b.exponent);
    let divisor = Parts { digits: b.digits * power(b.exponent - exponent), ..b };
    let room = (CAPACITY - divisor.length()).max(1);
    let (mut digits, mut shift) = (a.digits % divisor.digits, a.exponent - exponent);
    while shift > 0 {
        digits = digits * power(shift.min(room)) % divisor.digits;
        shift -= room;
    }
    Parts { digits, exponent, ..a }.in_range()
}

impl Number {
    pub(super) fn widen(&self) -> Parts {
        match &self.0 {
            &Repr::Small { coefficient, scale } => Parts::of(coefficient.into(), scale),
            Repr::Wide(wide) => wide.parts,
        }
    }

    fn tail(&self) -> &str {
        match &self.0 {
            Repr::Small { .. } => "",
            Repr::Wide(wide) => &wide.tail,
        }
    }

    pub(crate) fn is_whole(&self) -> bool {
        match &self.0 {
            Repr::Small { .. } => self.to_i64().is_some(),
            Repr::Wide(wide) => wide.parts.exponent >= wide.tail.len() as i32,
        }
    }

    pub(crate) fn sqrt(&self) -> Option<Self> {
        if self.is_negative() || self.is_zero() {
            return self.is_zero().then(|| self.clone());
        }
        let short = operand(self.widen());
        let square = short.padded(CAPACITY - (short.magnitude() & 1));
        // Newton's method on whole numbers falls to the root from above.
        let mut root = power(CAPACITY / 2);
        loop {
            let next = (root + square.digits / root) / U256::TWO;
            if next >= root {
                return rounded(Parts { negative: false, digits: root, exponent: square.exponent / 2 });
            }
            root = next;
        }
    }

    pub(crate) fn ln(&self) -> Option<Self> {
        from_decimal(self.logarithm()?)
    }

    fn logarithm(&self) -> Option<D256> {
        if self.is_negative() || self.is_zero() {
            return None;
        }
        let parts = operand(self.widen());
        let tens = if parts.magnitude().abs() <= 1 { 0 } else { parts.magnitude() };
        let near_one = Parts { exponent: parts.exponent - tens, ..parts };
        Some(near_one.to_decimal().ln() + Parts::of(tens.into(), 0).to_decimal() * D256::LN_10)
    }

    pub(crate) fn exp(&self) -> Option<Self> {
        exponential(self.widen().to_decimal())
    }

    /// The number, if a power of it is found by multiplication and not by a series.
    pub(crate) fn small_exponent(&self) -> Option<i64> {
        self.to_i64().filter(|n| n.unsigned_abs() <= 1_000)
    }

    pub(crate) fn pow(&self, exponent: &Self) -> Option<Self> {
        if self.is_zero() {
            return (!exponent.is_negative()).then(|| Self::from(i64::from(exponent.is_zero())));
        }
        if let Some(n) = exponent.small_exponent() {
            let (one, mut square, mut bits) = (Parts::of(1, 0), self.widen(), n.unsigned_abs());
            let mut result = one;
            while bits > 0 {
                result = if bits & 1 == 1 { product(result, square) } else { result };
                square = product(square, square);
                bits >>= 1;
            }
            return if n < 0 { divide(one, result) } else { rounded(result) };
        }
        if self.is_negative() && !exponent.is_whole() {
            return None;
        }
        let size = exponential(self.abs().logarithm()? * exponent.widen().to_decimal())?;
        let odd = self.is_negative() && !exponent.modulo(&Self::from(2))?.is_zero();
        Some(if odd { size.negated() } else { size })
    }
}

/// Splits off whole powers of ten, so that the series runs on a small argument whatever the input.
fn exponential(x: D256) -> Option<Number> {
    if x.abs() > Parts::of(15_000, 0).to_decimal() {
        return x.is_sign_negative().then(|| Number::from(0));
    }
    if x.abs() < Parts::of(1, 60).to_decimal() {
        return Some(Number::from(1));
    }
    let tens = i32::try_from(from_decimal(x / D256::LN_10)?.truncated()?).ok()?;
    let rest = from_decimal((x - Parts::of(tens.into(), 0).to_decimal() * D256::LN_10).exp())?.widen();
    rounded(Parts { exponent: rest.exponent + tens, ..rest })
}

impl Wide {
    pub(super) fn to_i128(&self) -> Option<i128> {
        let shift = 10i128.checked_pow(self.parts.exponent.try_into().ok()?)?;
        let size = i128::try_from(self.parts.digits.to_u128().ok()?).ok()?.checked_mul(shift)?;
        Some(if self.parts.negative { -size } else { size })
    }

    pub(super) fn negated(&self) -> Self {
        Self { parts: Parts { negative: !self.parts.negative, ..self.parts }, tail: self.tail.clone() }
    }

    pub(super) fn weight(&self) -> u64 {
        CAPACITY as u64 + u64::from(self.parts.exponent.unsigned_abs()) + self.tail.len() as u64
    }
}

impl fmt::Display for Wide {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = format!("{}{}", self.parts.digits, self.tail);
        write_plain(f, self.parts.negative, &digits, self.tail.len() as i32 - self.parts.exponent)
    }
}
