//! Reads each format that SOPS stores into trees.

use std::collections::VecDeque;

use hostwright_lang::yaml::{Input, TagBeforeComma};
use hostwright_lang::{Error, MAX_NESTING, Map, Result, Value, json};
use libyaml_safer::{Event, EventData, ScalarStyle};

use super::Format;
use super::tree::{Item, Leaf, Node, Type, members};

/// A file's documents, and its metadata if it has any.
pub(super) fn read(text: &str, format: Format) -> Result<(Vec<Node>, Option<Value>)> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let mut documents = match format {
        Format::Yaml => yaml(&text)?,
        Format::Json | Format::Binary => vec![from_json(&json::parse(&text)?)],
        Format::Dotenv | Format::Ini => vec![lines(&text, format)?],
    };
    let is_metadata = |key: &str| if format == Format::Dotenv { key.starts_with("sops_") } else { key == "sops" };
    let taken: Vec<Node> = documents.iter_mut().map(|document| document.take(is_metadata)).collect();
    let metadata = taken.first().and_then(|taken| match format {
        Format::Dotenv => Some(unflatten(taken, "sops_")),
        Format::Ini => Some(unflatten(taken.get("sops")?, "")),
        _ => Some(taken.get("sops")?.to_value()),
    });
    // A project may have a variable of its own that is called `sops`.
    let is_real = |metadata: &Value| ["mac", "lastmodified"].iter().any(|name| metadata.get(name).is_some());
    Ok((documents, metadata.filter(is_real)))
}

fn from_json(value: &Value) -> Node {
    let member = |key: String, value: &Value| Item::Member { key, node: from_json(value) };
    match value {
        Value::Map(map) => Node::Map(map.iter().map(|(key, value)| member(key.to_string(), value)).collect()),
        Value::List(items) => Node::List(items.iter().map(|item| member(String::new(), item)).collect()),
        Value::Null => Node::Leaf(Leaf::new(Type::Null, "")),
        Value::Bool(_) => Node::Leaf(Leaf::new(Type::Bool, value)),
        Value::Int(number) if u64::try_from(number.unsigned_abs()).is_ok() => Node::Leaf(Leaf::new(Type::Int, number)),
        // sops reads a larger integer as a float, and its MAC covers that.
        _ if let Some(number) = value.as_float() => Node::Leaf(Leaf::new(Type::Float, number)),
        text => Node::text(text),
    }
}

/// A dotenv file, or an INI file, whose keys before any section are those of `DEFAULT`.
fn lines(text: &str, format: Format) -> Result<Node> {
    let is_ini = format == Format::Ini;
    let mut sections = vec![("DEFAULT".to_owned(), Vec::new())];
    let mut items = Vec::new();
    let mut lines = text.lines().enumerate();
    while let Some((index, line)) = lines.find(|(_, line)| !line.trim().is_empty()) {
        if let Some(comment) = line.strip_prefix(['#', ';']) {
            items.push(Item::Comment { text: if is_ini { comment.trim() } else { comment }.into(), inline: false });
            continue;
        } else if let Some(name) = line.trim().strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            sections.push((name.to_owned(), Vec::new()));
        } else {
            let fault = || Error::new(format!("line {} is not NAME=VALUE", index + 1));
            let (key, value) = line.split_once('=').ok_or_else(fault)?;
            let (key, value) = if is_ini {
                (key.trim(), ini_value(value.trim(), lines.by_ref().map(|(_, line)| line)))
            } else {
                (key, value.replace("\\n", "\n"))
            };
            items.push(Item::Member { key: key.into(), node: Node::text(value) });
        }
        if let Some((_, section)) = sections.last_mut() {
            section.append(&mut items);
        }
    }
    if let Some((_, section)) = sections.last_mut() {
        section.append(&mut items);
    }
    Ok(Node::Map(if is_ini {
        sections.into_iter().map(|(key, items)| Item::Member { key, node: Node::Map(items) }).collect()
    } else {
        sections.into_iter().flat_map(|(_, items)| items).collect()
    }))
}

/// A value in triple quotes goes on over the following lines.
fn ini_value<'t>(start: &str, mut following: impl Iterator<Item = &'t str>) -> String {
    const TRIPLE: &str = "\"\"\"";
    let Some(mut value) = start.strip_prefix(TRIPLE).map(str::to_owned) else {
        let unquoted = ['`', '"'].into_iter().find_map(|quote| start.strip_prefix(quote)?.strip_suffix(quote));
        return unquoted.unwrap_or(start).to_owned();
    };
    while !value.ends_with(TRIPLE)
        && let Some(line) = following.next()
    {
        value.extend(["\n", line]);
    }
    value.strip_suffix(TRIPLE).unwrap_or(&value).to_owned()
}

/// Flat formats spell the metadata as `age__list_0__map_enc`.
fn unflatten(flat: &Node, prefix: &str) -> Value {
    fn nest(entries: &[(Vec<&str>, String)], depth: usize) -> Value {
        let mut steps = indexmap::IndexMap::<&str, Vec<_>>::new();
        for entry in entries {
            let Some(step) = entry.0.get(depth) else { return entry.1.as_str().into() };
            steps.entry(step).or_default().push(entry.clone());
        }
        let nested = steps.iter().map(|(step, below)| (step.trim_start_matches("map_"), nest(below, depth + 1)));
        if steps.keys().all(|step| step.starts_with("list_")) {
            nested.map(|(_, value)| value).collect()
        } else {
            nested.collect::<Map>().into()
        }
    }
    let entries = members(flat.items()).map(|(key, node)| {
        let path = key.trim_start_matches(prefix).splitn(MAX_NESTING, "__").collect();
        (path, node.to_value().to_string().replace("\\n", "\n"))
    });
    nest(&entries.collect::<Vec<_>>(), 0)
}

struct Comment {
    line: u64,
    column: u64,
    text: String,
}

/// libyaml drops comments, so they are picked out of the text between its scalars.
struct YamlReader {
    events: VecDeque<Event>,
    comments: VecDeque<Comment>,
}

fn yaml(text: &str) -> Result<Vec<Node>> {
    let input = Input::new(text).map_err(|TagBeforeComma(mark)| {
        Error::new(format!("invalid YAML at line {}: {}", mark.line + 1, TagBeforeComma::PROBLEM))
    })?;
    let mut reader = YamlReader { events: VecDeque::new(), comments: VecDeque::new() };
    let (mut offset, mut line, mut column) = (0, 0, 0);
    for event in input.parser() {
        let event = event.map_err(|error| {
            let line = error.problem_mark().unwrap_or_default().line + 1;
            Error::new(format!("invalid YAML at line {line}: {}", error.problem()))
        })?;
        if matches!(event.data, EventData::Scalar { .. } | EventData::StreamEnd) {
            let gap = input.text().get(offset..event.start_mark.index as usize).unwrap_or_default();
            for (index, piece) in gap.split('\n').enumerate() {
                if let Some((before, text)) = piece.split_once('#') {
                    let column = before.len() as u64 + if index == 0 { column } else { 0 };
                    reader.comments.push_back(Comment { line: line + index as u64, column, text: text.into() });
                }
            }
            (offset, line, column) = (event.end_mark.index as usize, event.end_mark.line, event.end_mark.column);
        }
        reader.events.push_back(event);
    }
    let mut documents = Vec::new();
    while let Some(event) = reader.events.pop_front() {
        if matches!(event.data, EventData::DocumentStart { .. }) {
            documents.push(reader.node(0)?);
        }
    }
    Ok(documents)
}

impl YamlReader {
    fn node(&mut self, depth: usize) -> Result<Node> {
        let event = self.events.pop_front().ok_or_else(|| Error::new("the YAML ends too soon"))?;
        let column = event.start_mark.column;
        match event.data {
            _ if depth > MAX_NESTING => Err(Error::new(format!("it is nested more than {MAX_NESTING} deep"))),
            EventData::Scalar { value, style: ScalarStyle::Plain, tag: None, .. } => {
                Ok(Node::Leaf(Leaf::resolve(&value)))
            }
            EventData::Scalar { value, .. } => Ok(Node::text(value)),
            EventData::SequenceStart { .. } => self.items(false, column, depth).map(Node::List),
            EventData::MappingStart { .. } => self.items(true, column, depth).map(Node::Map),
            _ => Err(Error::new(format!("line {} has an alias, which SOPS never writes", event.start_mark.line + 1))),
        }
    }

    fn comments(&mut self, inline: bool, belongs: impl Fn(&Comment) -> bool) -> Vec<Item> {
        let count = self.comments.iter().take_while(|comment| belongs(comment)).count();
        self.comments.drain(..count).map(|Comment { text, .. }| Item::Comment { text, inline }).collect()
    }

    fn items(&mut self, has_keys: bool, column: u64, depth: usize) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        while let Some(next) = self.events.front() {
            let line = next.start_mark.line;
            if matches!(next.data, EventData::SequenceEnd | EventData::MappingEnd) {
                self.events.pop_front();
                items.extend(self.comments(false, |comment| comment.line < line && comment.column >= column));
                break;
            }
            // A comment after a list's dash belongs to the mapping that starts there.
            items.extend(self.comments(false, |comment| comment.line < line && (has_keys || comment.column <= column)));
            let key = match self.events.pop_front_if(|_| has_keys).map(|event| event.data) {
                Some(EventData::Scalar { value, .. }) => value,
                Some(_) => return Err(Error::new(format!("the key on line {} is not text", line + 1))),
                None => String::new(),
            };
            let node = self.node(depth + 1)?;
            items.extend(self.comments(true, |comment| comment.line == line));
            items.push(Item::Member { key, node });
        }
        Ok(items)
    }
}
