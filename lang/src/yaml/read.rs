//! Builds nodes from libyaml's events: tags, aliases, merges and duplicate keys.

use std::collections::HashMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexMap;
use libyaml_safer::{Event, EventData, Mark, Parser, ScalarStyle};

use super::{Input, Kind, Node, TagBeforeComma, mistakes, scalar};
use crate::value::{InlineVault, MAX_NESTING, MAX_PARSED, literal};
use crate::{Error, ErrorKind, Pos, Result, Source, Text, Value};

/// How many nodes aliases may add to a file.
const MAX_ALIASED_NODES: usize = 1_000_000;
const STANDARD_TAG: &str = "tag:yaml.org,2002:";

/// Each document's root, and warnings.
pub(super) fn documents(source: &Arc<Source>) -> Result<(Vec<Node>, Vec<Error>)> {
    let input = Input::new(&source.text).map_err(|TagBeforeComma(mark)| {
        invalid(TagBeforeComma::PROBLEM, &pos_of(source, mark)).hint("quote the value")
    })?;
    let mut reader = Reader {
        source,
        parser: input.parser(),
        added_line: input.has_added_newline.then(|| source.text.split('\n').count() as u64),
        anchors: HashMap::new(),
        nodes: 0,
        aliased_nodes: 0,
        deepest: 0,
        warnings: Vec::new(),
    };
    let mut roots = Vec::new();
    loop {
        match reader.next()?.data {
            EventData::StreamEnd => return Ok((roots, reader.warnings)),
            EventData::DocumentStart { .. } => {
                let event = reader.next()?;
                roots.push(reader.node(event, 0, false)?);
            }
            _ => {}
        }
    }
}

struct Anchored {
    node: Node,
    nodes: usize,
    height: usize,
}

struct Reader<'a> {
    source: &'a Arc<Source>,
    parser: Parser<&'a [u8]>,
    /// The line, counted from 0, that follows a newline which the file itself lacks.
    added_line: Option<u64>,
    anchors: HashMap<String, Anchored>,
    /// Nodes so far, with aliases expanded.
    nodes: usize,
    aliased_nodes: usize,
    /// The greatest depth reached inside the node being read.
    deepest: usize,
    warnings: Vec<Error>,
}

fn invalid(problem: impl std::fmt::Display, pos: &Pos) -> Error {
    Error::of_kind(ErrorKind::Syntax, format!("invalid YAML: {problem}")).at(pos)
}

fn pos_of(source: &Arc<Source>, mark: Mark) -> Pos {
    Pos::new(source.clone(), mark.line as usize + 1, mark.column as usize + 1)
}

impl Reader<'_> {
    fn next(&mut self) -> Result<Event> {
        self.parser.parse().map_err(|error| {
            let stopped = pos_of(self.source, error.problem_mark().unwrap_or_default());
            let began = error.context_mark().map_or_else(|| stopped.clone(), |mark| pos_of(self.source, mark));
            let problem = [error.context(), Some(error.problem())].into_iter().flatten().collect::<Vec<_>>().join(", ");
            let at_end = stopped.line() > self.source.text.lines().count();
            let error = invalid(&problem, if at_end || problem.contains("simple key") { &began } else { &stopped });
            match mistakes::hint(&problem, [stopped.source_line(), began.source_line()]) {
                Some(hint) => error.hint(hint),
                None => error,
            }
        })
    }

    fn reach(&mut self, depth: usize, pos: &Pos) -> Result<()> {
        self.deepest = self.deepest.max(depth);
        if depth > MAX_NESTING { Err(invalid(format!("nested more than {MAX_NESTING} deep"), pos)) } else { Ok(()) }
    }

    fn node(&mut self, event: Event, depth: usize, inert: bool) -> Result<Node> {
        let pos = pos_of(self.source, event.start_mark);
        let (nodes_before, deepest_outside) = (self.nodes, std::mem::take(&mut self.deepest));
        self.nodes += 1;
        if self.nodes > MAX_PARSED {
            return Err(Error::new(format!("the YAML has over {MAX_PARSED} values")).at(&pos));
        }
        self.reach(depth, &pos)?;
        let (anchor, kind) = match event.data {
            EventData::Alias { anchor } => (None, self.alias(&anchor, depth, inert, &pos)?),
            EventData::Scalar { anchor, tag, mut value, style, .. } => {
                if matches!(style, ScalarStyle::Literal | ScalarStyle::Folded) {
                    self.drop_added_newline(&mut value, event.end_mark);
                }
                (anchor, Kind::Scalar(typed(value, tag.as_deref(), style == ScalarStyle::Plain, inert, &pos)?))
            }
            EventData::SequenceStart { anchor, tag, .. } => {
                (anchor, self.list(depth + 1, is_unsafe(tag.as_deref(), &pos)? || inert)?)
            }
            EventData::MappingStart { anchor, tag, .. } => {
                (anchor, self.map(depth + 1, is_unsafe(tag.as_deref(), &pos)? || inert)?)
            }
            _ => return Err(invalid("expected a value", &pos)),
        };
        let node = Node { pos, kind };
        if let Some(anchor) = anchor {
            let (nodes, height) = (self.nodes - nodes_before, self.deepest - depth);
            self.anchors.insert(anchor, Anchored { node: node.clone(), nodes, height });
        }
        self.deepest = self.deepest.max(deepest_outside);
        Ok(node)
    }

    fn drop_added_newline(&self, value: &mut String, end: Mark) {
        if Some(end.line) != self.added_line {
            return;
        }
        let last_line = self.source.text.rsplit('\n').next().unwrap_or_default();
        if value.ends_with(if last_line.trim().is_empty() { "\n\n" } else { "\n" }) {
            value.pop();
        }
    }

    fn alias(&mut self, name: &str, depth: usize, inert: bool, pos: &Pos) -> Result<Kind> {
        let missing = || invalid(format!("no anchor &{} comes before this alias", quotable(name, pos)), pos);
        let Anchored { node, nodes, height } =
            self.anchors.get(name).ok_or_else(|| missing().hint(mistakes::QUOTE_STAR))?;
        self.nodes += nodes;
        self.aliased_nodes += nodes;
        if self.aliased_nodes > MAX_ALIASED_NODES {
            return Err(invalid(format!("aliases expand to more than {MAX_ALIASED_NODES} values"), pos));
        }
        let kind = if inert { to_inert(node).kind } else { node.kind.clone() };
        self.reach(depth + height, pos)?;
        Ok(kind)
    }

    fn list(&mut self, depth: usize, inert: bool) -> Result<Kind> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event { data: EventData::SequenceEnd, .. } => return Ok(Kind::List(items.into())),
                event => items.push(self.node(event, depth, inert)?),
            }
        }
    }

    fn map(&mut self, depth: usize, inert: bool) -> Result<Kind> {
        let mut merged: Vec<(Node, Node)> = Vec::new();
        let mut own = IndexMap::<Value, (Node, Node)>::new();
        loop {
            let event = self.next()?;
            let is_merge = match &event.data {
                EventData::MappingEnd => break,
                EventData::Scalar { value, style: ScalarStyle::Plain, .. } => value == "<<",
                _ => false,
            };
            let key = self.node(event, depth, inert)?;
            let event = self.next()?;
            let value = self.node(event, depth, inert)?;
            if is_merge {
                for source in value.one_or_many().iter().rev() {
                    let not_a_map = || invalid("<< takes a mapping or a list of mappings", &source.pos);
                    merged.extend_from_slice(source.as_map().ok_or_else(not_a_map)?);
                }
                continue;
            }
            let Some(name) = key.as_scalar().cloned() else {
                return Err(invalid("a list or mapping cannot be a key", &key.pos).hint(mistakes::QUOTE_TEMPLATE));
            };
            match own.get_mut(&name) {
                Some(entry) => {
                    let warning = Error::new(format!("duplicate key {}: the last value is used", name.repr()));
                    self.warnings.push(warning.at(&key.pos));
                    entry.1 = value;
                }
                None => {
                    own.insert(name, (key, value));
                }
            }
        }
        if !merged.is_empty() {
            own = merged.into_iter().map(|entry| (entry.0.to_value(), entry)).chain(own).collect();
        }
        Ok(Kind::Map(own.into_values().collect()))
    }
}

fn to_inert(node: &Node) -> Node {
    let kind = match &node.kind {
        Kind::Scalar(value) => Kind::Scalar(value.to_inert()),
        Kind::List(items) => Kind::List(items.iter().map(to_inert).collect()),
        Kind::Map(entries) => Kind::Map(entries.iter().map(|(key, value)| (to_inert(key), to_inert(value))).collect()),
    };
    Node { pos: node.pos.clone(), kind }
}

/// In a vault, an alias or a tag may well be a password that lacks its quotes.
fn quotable<'a>(word: &'a str, pos: &Pos) -> &'a str {
    if pos.source().is_decrypted() { "..." } else { word }
}

fn unknown_tag(tag: &str, pos: &Pos) -> Error {
    invalid(format!("the tag {} is not supported", quotable(tag, pos).replace(STANDARD_TAG, "!!")), pos)
        .hint("a value that starts with ! must be quoted, unless it is meant as a tag")
}

/// Checks the tag of a list or mapping.
fn is_unsafe(tag: Option<&str>, pos: &Pos) -> Result<bool> {
    match tag {
        Some("!unsafe") => Ok(true),
        Some(tag) if !matches!(tag.trim_start_matches(STANDARD_TAG), "!" | "map" | "seq") => Err(unknown_tag(tag, pos)),
        _ => Ok(false),
    }
}

fn typed(text: String, tag: Option<&str>, plain: bool, inert: bool, pos: &Pos) -> Result<Value> {
    let string = |text: String| if inert { text.into() } else { Text::authored(text, pos.clone()).into() };
    let implicit = |text: &str| if plain { scalar::resolve(text) } else { None };
    let Some(tag) = tag.filter(|tag| *tag != "!") else {
        return Ok(implicit(&text).unwrap_or_else(|| string(text)));
    };
    let name = tag.trim_start_matches(STANDARD_TAG);
    let value = match name {
        "!unsafe" => implicit(&text).or_else(|| Some(text.into())),
        "!vault" | "!vault-encrypted" => Some(Value::Vault(InlineVault::new(text, pos.clone()))),
        "str" | "python/unicode" | "merge" => Some(string(text)),
        "null" => Some(Value::Null),
        "bool" => scalar::resolve(&text.to_lowercase()).filter(|value| value.as_bool().is_some()),
        "int" => scalar::resolve(&text).filter(|value| matches!(value, Value::Int(_) | Value::BigInt(_))),
        "float" => literal::parse_float(&text).or_else(|| scalar::resolve(&text)?.as_float()).map(Value::Float),
        "timestamp" => scalar::resolve(&text).filter(|value| matches!(value, Value::Time(_))),
        "binary" => {
            let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>());
            bytes.ok().map(|bytes| Value::Bytes(bytes.into()))
        }
        _ => return Err(unknown_tag(tag, pos)),
    };
    value.ok_or_else(|| invalid(format!("this is not a valid !!{name}"), pos))
}
