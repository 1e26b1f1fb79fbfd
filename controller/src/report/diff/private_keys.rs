//! A private key is a secret wherever it came from, such as a kubeconfig that is copied on its host.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hostwright_lang::mask::{Mask, Secrecy};

/// `-----BEGIN` in base64, less the character that the next byte shares in.
const PEM_IN_BASE64: &str = "LS0tLS1CRUdJT";
const AGE_KEY: &str = "AGE-SECRET-KEY-1";

pub(super) fn add(text: &str, mask: &Mask) {
    let in_base64 = |character: char| character.is_ascii_alphanumeric() || "+/=".contains(character);
    let words_that_begin = |start: &'static str| {
        text.match_indices(start).map(move |(at, _)| {
            let rest = &text[at + start.len()..];
            &text[at..at + start.len() + rest.find(|character| !in_base64(character)).unwrap_or(rest.len())]
        })
    };
    let holds_key = |word: &&str| {
        BASE64_STANDARD.decode(word).is_ok_and(|pem| pem_bodies(&String::from_utf8_lossy(&pem)).next().is_some())
    };
    let keys =
        pem_bodies(text).chain(words_that_begin(PEM_IN_BASE64).filter(holds_key)).chain(words_that_begin(AGE_KEY));
    keys.for_each(|key| mask.add(key, Secrecy::Decrypted));
}

fn pem_bodies(text: &str) -> impl Iterator<Item = &str> {
    text.split("-----BEGIN ").skip(1).filter_map(|block| {
        let (label, rest) = block.split_once("-----")?;
        let (body, _) = rest.split_once("-----END ")?;
        label.contains("PRIVATE KEY").then_some(body)
    })
}
