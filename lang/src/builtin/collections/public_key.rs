//! The numbers of a certificate's public key.

use num_bigint::{BigInt, Sign};
use x509_cert::der::Decode;
use x509_cert::der::asn1::UintRef;
use x509_cert::der::oid::ObjectIdentifier;
use x509_cert::der::oid::db::rfc5912;
use x509_cert::spki::SubjectPublicKeyInfoOwned;

use crate::Value;

/// With the size of each one's numbers, in bits.
const CURVES: [(ObjectIdentifier, &str, i64); 4] = [
    (rfc5912::SECP_256_R_1, "secp256r1", 256),
    (rfc5912::SECP_384_R_1, "secp384r1", 384),
    (rfc5912::SECP_521_R_1, "secp521r1", 521),
    (ObjectIdentifier::new_unwrap("1.3.132.0.10"), "secp256k1", 256),
];
/// The first byte of a point that is written with both of its coordinates.
const UNCOMPRESSED: u8 = 4;

/// `None` for a key that is of another kind than RSA or one of the curves, or is damaged.
pub(super) fn numbers(key: &SubjectPublicKeyInfoOwned) -> Option<Value> {
    let number = |bytes| BigInt::from_bytes_be(Sign::Plus, bytes);
    let bytes = key.subject_public_key.as_bytes()?;
    if key.algorithm.oid == rfc5912::RSA_ENCRYPTION {
        let [modulus, exponent] = <[UintRef<'_>; 2]>::try_from(Vec::<UintRef<'_>>::from_der(bytes).ok()?).ok()?;
        let (modulus, exponent) = (number(modulus.as_bytes()), number(exponent.as_bytes()));
        let size = Value::Int(modulus.bits().into());
        return Some(Value::map([("size", size), ("modulus", modulus.into()), ("exponent", exponent.into())]));
    }
    let curve: ObjectIdentifier = key.algorithm.parameters.as_ref()?.decode_as().ok()?;
    let (_, name, size) = CURVES.into_iter().find(|(known, ..)| *known == curve)?;
    let point = bytes.strip_prefix(&[UNCOMPRESSED])?;
    let (x, y) = point.split_at(point.len() / 2);
    Some(Value::map([
        ("curve", Value::from(name)),
        ("x", number(x).into()),
        ("y", number(y).into()),
        ("exponent_size", size.into()),
    ]))
}
