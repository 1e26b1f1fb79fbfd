//! JSON files, whose tabs, escapes and numbers YAML 1.1 would read otherwise.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::{Kind, Node};
use crate::value::{InlineVault, MAX_NESTING};
use crate::{Pos, Source, Text, Value, json};

pub(super) fn parse(source: &Arc<Source>) -> Option<Node> {
    if !source.text.trim_start().starts_with(['{', '[']) || json::has_too_many_values(&source.text) {
        return None;
    }
    let line_starts = std::iter::once(0).chain(source.text.match_indices('\n').map(|(at, _)| at + 1)).collect();
    Reader { source, line_starts }.node(serde_json::from_str(&source.text).ok()?, 0)
}

struct Reader<'a> {
    source: &'a Arc<Source>,
    line_starts: Vec<usize>,
}

impl Reader<'_> {
    fn node(&self, raw: &RawValue, depth: usize) -> Option<Node> {
        let text = raw.get();
        let offset = text.as_ptr().addr() - self.source.text.as_ptr().addr();
        let line = self.line_starts.partition_point(|start| *start <= offset);
        let pos = Pos::new(self.source.clone(), line, offset - self.line_starts[line - 1] + 1);
        let authored = |text: String, pos: &Pos| Kind::Scalar(Text::authored(text, pos.clone()).into());
        let kind = match text.as_bytes().first()? {
            _ if depth > MAX_NESTING => return None,
            b'"' => authored(serde_json::from_str(text).ok()?, &pos),
            b'[' => {
                let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
                Kind::List(items.into_iter().map(|item| self.node(item, depth + 1)).collect::<Option<_>>()?)
            }
            b'{' => {
                let entries: IndexMap<String, &RawValue> = serde_json::from_str(text).ok()?;
                let tagged = |tag: &str| serde_json::from_str::<String>(entries.get(tag)?.get()).ok();
                if let Some(ciphertext) = tagged("__ansible_vault") {
                    Kind::Scalar(Value::Vault(InlineVault::new(ciphertext, pos.clone())))
                } else if let Some(inert) = tagged("__ansible_unsafe") {
                    Kind::Scalar(inert.into())
                } else {
                    let entry = |(key, value)| {
                        let value = self.node(value, depth + 1)?;
                        Some((Node { kind: authored(key, &value.pos), pos: value.pos.clone() }, value))
                    };
                    Kind::Map(entries.into_iter().map(entry).collect::<Option<_>>()?)
                }
            }
            _ => Kind::Scalar(json::parse(text).ok()?),
        };
        Some(Node { pos, kind })
    }
}
