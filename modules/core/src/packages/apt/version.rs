//! The order of Debian's version numbers, as deb-version(7) defines it.

use std::cmp::Ordering;

pub(super) fn compare(a: &str, b: &str) -> Ordering {
    let mut orders = parts(a).into_iter().zip(parts(b)).map(|(a, b)| compare_part(a, b));
    orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

/// The epoch, the upstream version and the revision.
fn parts(version: &str) -> [&str; 3] {
    let (epoch, rest) = version.split_once(':').unwrap_or(("", version));
    let (upstream, revision) = rest.rsplit_once('-').unwrap_or((rest, ""));
    [epoch, upstream, revision]
}

fn compare_part(mut a: &str, mut b: &str) -> Ordering {
    while !a.is_empty() || !b.is_empty() {
        let order = take_run(&mut a).cmp(&take_run(&mut b));
        if order.is_ne() {
            return order;
        }
    }
    Ordering::Equal
}

/// Takes some non-digits and the digits after them, as a key that sorts rightly.
fn take_run<'a>(text: &mut &'a str) -> (Vec<i32>, usize, &'a str) {
    let (letters, rest) = text.split_at(text.find(|c: char| c.is_ascii_digit()).unwrap_or(text.len()));
    let (digits, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    *text = rest;
    // A tilde sorts before the end, and letters before other signs.
    let weight = |byte: u8| match byte {
        b'~' => -1,
        byte if byte.is_ascii_alphabetic() => i32::from(byte),
        byte => i32::from(byte) + 256,
    };
    let digits = digits.trim_start_matches('0');
    (letters.bytes().map(weight).chain([0]).collect(), digits.len(), digits)
}
