//! Masks the secrets in text and data, for one kind of reader.

use std::ops::Range;

use hostwright_host::mask::{MASK, mask_spans};
use hostwright_lang::mask::{Found, Mask, Secrecy};
use hostwright_lang::{Map, Value};

use super::cluster_secrets;

/// The run's secrets, less those that this reader may see.
#[derive(Clone, Copy)]
pub struct Masker<'a> {
    pub mask: &'a Mask,
    pub least: Secrecy,
}

impl Masker<'_> {
    pub fn text(self, text: &str) -> String {
        masked(text, &self.mask.find(text, self.least))
    }

    /// Data is masked before it is printed, so that it stays well formed and no escape hides a secret.
    pub fn value(self, value: &Value) -> Value {
        cluster_secrets::add_shown(value, self.mask);
        if self.mask.is_empty() { value.clone() } else { self.members(value) }
    }

    /// As [`Self::value`], for return values or variables, whose names stay.
    pub fn named(self, values: &Map) -> Map {
        values.iter().map(|(name, value)| (name.clone(), self.value(value))).collect()
    }

    /// Learns the Secrets in text that may be a Kubernetes manifest.
    pub fn add_manifest(self, text: &str) {
        cluster_secrets::add_manifest(text, self.mask);
    }

    pub fn find_in_value(self, text: &str) -> Vec<Found> {
        self.mask.find_in_value(text, self.least)
    }

    fn members(self, value: &Value) -> Value {
        match value {
            Value::List(items) if items.iter().all(|item| item.as_str().is_some()) => self.words(items),
            Value::List(items) => items.iter().map(|item| self.members(item)).collect(),
            Value::Map(map) => {
                let mut shown = Map::new();
                for (key, member) in map.iter() {
                    let mut key = self.members(key);
                    // Two secret keys are still two keys.
                    while shown.get_key(&key).is_some() {
                        key = format!("{key}*").into();
                    }
                    shown.insert(key, self.members(member));
                }
                shown.into()
            }
            Value::Str(text) => replaced(value, text, &self.find_in_value(text)),
            Value::Bytes(bytes) => {
                let text = hostwright_ostext::from_bytes(bytes);
                replaced(value, &text, &self.find_in_value(&text))
            }
            Value::Int(_) | Value::BigInt(_) | Value::Float(_) => {
                let text = value.to_string();
                replaced(value, &text, &self.mask.find(&text, self.least))
            }
            _ => value.clone(),
        }
    }

    /// A command's words and its lines of output may each hold only a part of a secret.
    fn words(self, items: &[Value]) -> Value {
        let texts: Vec<&str> = items.iter().filter_map(Value::as_str).collect();
        let across = self.mask.find(&texts.join("\n"), self.least);
        let mut pieces = Pieces::of(&across);
        let word = |(item, text): (&Value, &&str)| {
            let mut found = pieces.next(text.len() + 1, text.len());
            found.extend(self.find_in_value(text));
            replaced(item, text, &found)
        };
        items.iter().zip(&texts).map(word).collect()
    }
}

fn replaced(value: &Value, text: &str, found: &[Found]) -> Value {
    if found.is_empty() { value.clone() } else { masked(text, found).into() }
}

pub fn masked(text: &str, found: &[Found]) -> String {
    if found.iter().any(|found| found.span == (0..text.len())) {
        return MASK.to_owned();
    }
    mask_spans(text, found.iter().map(|found| (found.span.start, found.span.end)).collect())
}

/// Deals the secrets that were found in a whole text out to its consecutive pieces.
pub struct Pieces<'a> {
    coming: &'a [Found],
    begun: Vec<&'a Found>,
    start: usize,
}

impl<'a> Pieces<'a> {
    pub fn of(found: &'a [Found]) -> Self {
        Self { coming: found, begun: Vec::new(), start: 0 }
    }

    /// The places in the first `used` bytes of the next piece. The rest of it separates it from the one after.
    pub fn next(&mut self, length: usize, used: usize) -> Vec<Found> {
        let (start, end) = (self.start, self.start + used);
        self.start += length;
        let (begun, coming) = self.coming.split_at(self.coming.partition_point(|found| found.span.start < end));
        self.coming = coming;
        self.begun.extend(begun);
        self.begun.retain(|found| found.span.end > start);
        let inside = |span: &Range<usize>| span.start.max(start) - start..span.end.min(end) - start;
        let places = self.begun.iter().map(|found| Found { span: inside(&found.span), secrecy: found.secrecy });
        places.filter(|found| !found.span.is_empty()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_stays_well_formed() {
        let mask = Mask::default();
        for secret in ["correct horse battery", "k9", "true", "48213", "first-key", "other-key"] {
            mask.add(secret, Secrecy::Decrypted);
        }
        for (data, expected) in [
            ("['echo', 'correct', 'horse', 'battery!']", "['echo', '********', '********', '********!']"),
            ("{'a': 'k9', 'b': ['k9', 'a k9'], 'c': True}", "{'a': '********', 'b': ['********', 'a k9'], 'c': True}"),
            ("[48213, 4821]", "['********', 4821]"),
            ("{'first-key': 1, 'other-key': 2}", "{'********': 1, '*********': 2}"),
        ] {
            let shown = Masker { mask: &mask, least: Secrecy::Decrypted }.value(&Value::from_literal(data).unwrap());
            assert_eq!(shown.repr(), expected);
        }
    }
}
