//! YAML 1.1 as Ansible reads and writes it.

pub(crate) mod emit;
mod json_file;
mod mistakes;
mod read;
mod scalar;

use std::sync::Arc;

pub use hostwright_yaml::{Input, TagBeforeComma};
pub use scalar::resolve;

use crate::{Error, ErrorKind, Pos, Result, Source, Value};

#[derive(Clone, Debug)]
pub struct Node {
    pub pos: Pos,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Scalar(Value),
    List(Arc<[Node]>),
    Map(Arc<[(Node, Node)]>),
}

#[derive(Clone, Debug)]
pub struct Document {
    pub root: Node,
    pub warnings: Vec<Error>,
}

impl Node {
    pub fn to_value(&self) -> Value {
        match &self.kind {
            Kind::Scalar(value) => value.clone(),
            Kind::List(items) => items.iter().map(Node::to_value).collect(),
            Kind::Map(entries) => Value::map(entries.iter().map(|(key, value)| (key.to_value(), value.to_value()))),
        }
    }

    pub fn as_scalar(&self) -> Option<&Value> {
        if let Kind::Scalar(value) = &self.kind { Some(value) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        self.as_scalar()?.as_str()
    }

    pub fn as_list(&self) -> Option<&[Node]> {
        if let Kind::List(items) = &self.kind { Some(items) } else { None }
    }

    /// A list's items, or else the node itself as the only one.
    pub fn one_or_many(&self) -> &[Node] {
        self.as_list().unwrap_or(std::slice::from_ref(self))
    }

    pub fn as_map(&self) -> Option<&[(Node, Node)]> {
        if let Kind::Map(entries) = &self.kind { Some(entries) } else { None }
    }

    pub fn get(&self, name: &str) -> Option<&Node> {
        self.as_map()?.iter().find(|(key, _)| key.as_str() == Some(name)).map(|(_, value)| value)
    }

    pub fn is_null(&self) -> bool {
        self.as_scalar().is_some_and(Value::is_null)
    }
}

/// Reads one document of the project's own, so its strings are authored. Valid JSON is read as JSON.
pub fn parse(source: &Arc<Source>) -> Result<Document> {
    match json_file::parse(source) {
        Some(root) => Ok(Document { root, warnings: Vec::new() }),
        None => single_document(source),
    }
}

fn single_document(source: &Arc<Source>) -> Result<Document> {
    let (roots, warnings) = read::documents(source)?;
    if let Some(second) = roots.get(1) {
        let error = Error::of_kind(ErrorKind::Syntax, "expected one YAML document, but found a second");
        return Err(error.at(&second.pos).hint("remove the '---' above this line"));
    }
    let empty = || Node { pos: Pos::new(source.clone(), 1, 1), kind: Kind::Scalar(Value::Null) };
    Ok(Document { root: roots.into_iter().next().unwrap_or_else(empty), warnings })
}

/// Reads one document of data, so its strings are inert.
pub fn load(text: &str) -> Result<Value> {
    Ok(single_document(&Source::new("", text)).map_err(without_source)?.root.to_value().to_inert())
}

/// As `load`, for any number of documents.
pub fn load_all(text: &str) -> Result<Vec<Value>> {
    let (roots, _) = read::documents(&Source::new("", text)).map_err(without_source)?;
    Ok(roots.iter().map(|root| root.to_value().to_inert()).collect())
}

/// Data has no file to point into, which leaves the position free for whoever asked to load it.
fn without_source(error: Error) -> Error {
    Error::new(format!("{error} (line {} of the text)", error.pos().map_or(1, Pos::line)))
}

/// Block style, with keys in their own order.
pub fn dump(value: &Value) -> Result<String> {
    emit::Style { flow: Some(false), sort_keys: false, width: -1, ..emit::Style::default() }.dump(value)
}
