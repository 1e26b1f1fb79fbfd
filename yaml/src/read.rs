//! YAML to JSON.

use std::collections::HashMap;

use libyaml_safer::{Event, EventData, Parser, ScalarStyle};
use serde_json::{Map, Value};

use crate::{Error, Input, TagBeforeComma, scalar};

const MAX_NESTING: usize = 256;
/// How many nodes aliases may add to a text.
const MAX_ALIASED_NODES: usize = 1_000_000;

/// The documents that are not empty.
pub fn documents(text: &str) -> Result<Vec<Value>, Error> {
    let input = Input::new(text).map_err(|TagBeforeComma(mark)| at_line(mark.line, TagBeforeComma::PROBLEM))?;
    let mut reader = Reader { parser: input.parser(), anchors: HashMap::new(), aliased_nodes: 0 };
    let mut all = Vec::new();
    loop {
        match reader.next()?.data {
            EventData::StreamEnd => break,
            EventData::DocumentStart { .. } => {
                let root = reader.next()?;
                all.push(reader.node(root, 0)?);
            }
            _ => {}
        }
    }
    all.retain(|document| !document.is_null());
    Ok(all)
}

/// The first of them, or null.
pub fn document(text: &str) -> Result<Value, Error> {
    Ok(documents(text)?.into_iter().next().unwrap_or_default())
}

fn at_line(index: u64, problem: &str) -> Error {
    format!("invalid YAML in line {}: {problem}", index + 1)
}

struct Reader<'a> {
    parser: Parser<&'a [u8]>,
    anchors: HashMap<String, Value>,
    aliased_nodes: usize,
}

impl Reader<'_> {
    fn next(&mut self) -> Result<Event, Error> {
        self.parser.parse().map_err(|error| at_line(error.problem_mark().unwrap_or_default().line, error.problem()))
    }

    fn node(&mut self, event: Event, depth: usize) -> Result<Value, Error> {
        let line = event.start_mark.line;
        if depth > MAX_NESTING {
            return Err(at_line(line, "it is nested too deeply"));
        }
        let (anchor, value) = match event.data {
            EventData::Alias { anchor } => (None, self.alias(&anchor, depth).map_err(|why| at_line(line, why))?),
            EventData::Scalar { anchor, tag, value, style, .. } => {
                let is_typed = match tag.as_deref().and_then(|tag| tag.strip_prefix("tag:yaml.org,2002:")) {
                    Some(kind) => ["null", "bool", "int", "float"].contains(&kind),
                    None => tag.is_none() && style == ScalarStyle::Plain,
                };
                (anchor, if is_typed { scalar::plain(&value) } else { value.into() })
            }
            EventData::SequenceStart { anchor, .. } => (anchor, self.list(depth + 1)?),
            EventData::MappingStart { anchor, .. } => (anchor, self.mapping(depth + 1)?),
            _ => return Err(at_line(line, "expected a value")),
        };
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    fn alias(&mut self, name: &str, depth: usize) -> Result<Value, &'static str> {
        let value = self.anchors.get(name).ok_or("no anchor comes before this alias")?;
        let mut waiting = vec![(value, depth)];
        while let Some((node, depth)) = waiting.pop() {
            self.aliased_nodes += 1;
            if self.aliased_nodes > MAX_ALIASED_NODES || depth > MAX_NESTING {
                return Err("its aliases make it too large");
            }
            let members =
                node.as_array().into_iter().flatten().chain(node.as_object().into_iter().flat_map(Map::values));
            waiting.extend(members.map(|member| (member, depth + 1)));
        }
        Ok(value.clone())
    }

    fn list(&mut self, depth: usize) -> Result<Value, Error> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event { data: EventData::SequenceEnd, .. } => return Ok(items.into()),
                event => items.push(self.node(event, depth)?),
            }
        }
    }

    /// The last entry for a key wins, whether it is written out or merged in.
    fn mapping(&mut self, depth: usize) -> Result<Value, Error> {
        let mut entries = Map::new();
        loop {
            let event = self.next()?;
            let line = event.start_mark.line;
            let is_merge = match &event.data {
                EventData::MappingEnd => return Ok(entries.into()),
                EventData::Scalar { value, style: ScalarStyle::Plain, .. } => value == "<<",
                _ => false,
            };
            let key = self.node(event, depth)?;
            let event = self.next()?;
            let value = self.node(event, depth)?;
            match key {
                _ if is_merge => merge(&mut entries, value).map_err(|why| at_line(line, why))?,
                Value::String(key) => entries.extend([(key, value)]),
                Value::Bool(_) | Value::Number(_) => entries.extend([(key.to_string(), value)]),
                _ => return Err(at_line(line, "a key must be text or a number")),
            }
        }
    }
}

/// Of a list of mappings, the first wins.
fn merge(entries: &mut Map<String, Value>, merged: Value) -> Result<(), &'static str> {
    let sources = if let Value::Array(list) = merged { list } else { vec![merged] };
    for source in sources.into_iter().rev() {
        let Value::Object(source) = source else { return Err("only mappings can be merged") };
        entries.extend(source);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The answers are those of `kubectl patch --local --type=merge --patch={} --output=json`, in release 1.34.
    #[test]
    fn reads_as_kubectl_does() {
        let expected: Value = serde_json::from_str(include_str!("sample.json")).unwrap();
        assert_eq!(document(include_str!("sample.yml")).unwrap(), expected);
    }

    #[test]
    fn passes_over_empty_documents_however_the_file_was_saved() {
        for text in ["---\n# a\n---\na: 1\n---\n---\nb: x\n", "\u{feff}---\r\na: 1\r\n---\r\nb: x"] {
            assert_eq!(documents(text).unwrap(), [json!({"a": 1}), json!({"b": "x"})], "{text:?}");
        }
    }

    #[test]
    fn refuses_with_the_line() {
        let doubling = (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1));
        for (text, expected) in [
            ("a: 1\nb: *c\n".into(), "line 2: no anchor"),
            ("a: 1\n<<: 2\n".into(), "line 2: only mappings"),
            ("a: 'b\n".into(), "unexpected end"),
            ("[".repeat(300), "too deeply"),
            (format!("a0: &a0 1\n{}", String::from_iter(doubling)), "too large"),
        ] {
            let error = documents(&text).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
