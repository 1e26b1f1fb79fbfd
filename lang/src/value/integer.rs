//! Integers of any size, as Python has them. Those that fit in 128 bits are [`Value::Int`], and need no allocation.

use std::sync::Arc;

use num_bigint::BigInt;
use num_traits::FromPrimitive;

use super::Value;
use crate::{Error, Result};

/// Four times the largest RSA key. Python itself refuses to print a third of it.
pub(crate) const MAX_BITS: u64 = 65_536;

impl From<BigInt> for Value {
    fn from(number: BigInt) -> Value {
        i128::try_from(&number).map_or_else(|_| Value::BigInt(Arc::new(number)), Value::Int)
    }
}

impl From<u128> for Value {
    fn from(number: u128) -> Value {
        BigInt::from(number).into()
    }
}

impl Value {
    /// The sum of two integers, unless one is none.
    pub fn integer_sum(&self, other: &Value) -> Option<Value> {
        Some((self.as_big()? + other.as_big()?).into())
    }

    /// An integer of any size. Booleans count.
    pub(crate) fn as_big(&self) -> Option<BigInt> {
        if let Value::BigInt(number) = self { Some(BigInt::clone(number)) } else { self.as_whole().map(BigInt::from) }
    }
}

pub(crate) fn too_large() -> Error {
    Error::new(format!("the integer would need more than {MAX_BITS} bits"))
}

pub(crate) fn limited(number: BigInt) -> Result<Value> {
    if number.bits() > MAX_BITS { Err(too_large()) } else { Ok(number.into()) }
}

/// Python's `int(number)`. `None` if it is not finite.
pub(crate) fn truncated(number: f64) -> Option<Value> {
    BigInt::from_f64(number.trunc()).map(Value::from)
}

/// `None` unless they are all digits of that radix.
pub(crate) fn from_digits(digits: &str, radix: u32) -> Result<Option<BigInt>> {
    if digits.is_empty() || !digits.chars().all(|digit| digit.is_digit(radix)) {
        return Ok(None);
    }
    // Reading takes the square of the length.
    if digits.trim_start_matches('0').len() as u64 > MAX_BITS {
        return Err(too_large());
    }
    match BigInt::parse_bytes(digits.as_bytes(), radix) {
        Some(number) if number.bits() > MAX_BITS => Err(too_large()),
        number => Ok(number),
    }
}
