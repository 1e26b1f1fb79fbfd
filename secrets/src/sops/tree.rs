//! A document as SOPS sees it: in order, with its comments, and with the types of Go's YAML.

use hostwright_lang::Value;

#[derive(Clone)]
pub(super) enum Node {
    Leaf(Leaf),
    List(Vec<Item>),
    Map(Vec<Item>),
}

#[derive(Clone)]
pub(super) enum Item {
    /// An inline comment comes before the member whose line it ends.
    Comment { text: String, inline: bool },
    /// In a list, the key is empty.
    Member { key: String, node: Node },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Type {
    Null,
    Str,
    Int,
    Float,
    Bool,
    Time,
}

#[derive(Clone)]
pub(super) struct Leaf {
    pub kind: Type,
    /// The value as it is encrypted, and as the MAC counts it.
    pub bytes: Vec<u8>,
}

impl Leaf {
    pub(super) fn new(kind: Type, text: impl ToString) -> Leaf {
        Leaf { kind, bytes: text.to_string().into_bytes() }
    }

    pub(super) fn text(&self) -> std::borrow::Cow<'_, str> {
        hostwright_ostext::from_bytes(&self.bytes)
    }

    /// What an unquoted scalar means.
    pub(super) fn resolve(text: &str) -> Leaf {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Leaf::new(Type::Null, ""),
            "true" | "True" | "TRUE" => Leaf::new(Type::Bool, "True"),
            "false" | "False" | "FALSE" => Leaf::new(Type::Bool, "False"),
            ".nan" | ".NaN" | ".NAN" => Leaf::new(Type::Float, "NaN"),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Leaf::new(Type::Float, "+Inf"),
            "-.inf" | "-.Inf" | "-.INF" => Leaf::new(Type::Float, "-Inf"),
            _ => time(text).or_else(|| number(text)).unwrap_or_else(|| Leaf::new(Type::Str, text)),
        }
    }
}

fn number(text: &str) -> Option<Leaf> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
        return None;
    }
    let bare = text.replace('_', "");
    let (sign, digits) = bare.split_at(usize::from(bare.starts_with(['+', '-'])));
    let (digits, radix) = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&digits[2..], 16),
        [b'0', b'o' | b'O', ..] => (&digits[2..], 8),
        [b'0', b'b' | b'B', ..] => (&digits[2..], 2),
        [b'0', ..] => (digits, 8),
        _ => (digits, 10),
    };
    let whole = i64::from_str_radix(&format!("{sign}{digits}"), radix).ok().map(|whole| Leaf::new(Type::Int, whole));
    whole.or_else(|| Some(Leaf::new(Type::Float, bare.parse::<f64>().ok().filter(|real| real.is_finite())?)))
}

/// In RFC 3339.
fn time(text: &str) -> Option<Leaf> {
    text.get(..10).filter(|date| date.as_bytes()[4] == b'-')?.parse::<jiff::civil::Date>().ok()?;
    match text.as_bytes().get(10) {
        None => Some(format!("{text}T00:00:00Z")),
        Some(b'T' | b't') => text.parse::<jiff::Timestamp>().ok().map(|_| text.to_uppercase().replace("+00:00", "Z")),
        Some(_) => {
            text.parse::<jiff::civil::DateTime>().ok().filter(|_| !text.contains(['+', 'Z'])).map(|at| format!("{at}Z"))
        }
    }
    .map(|text| Leaf::new(Type::Time, text))
}

pub(super) fn members(items: &[Item]) -> impl Iterator<Item = (&str, &Node)> {
    items.iter().filter_map(|item| match item {
        Item::Member { key, node } => Some((key.as_str(), node)),
        Item::Comment { .. } => None,
    })
}

impl Node {
    pub(super) fn text(text: impl ToString) -> Node {
        Node::Leaf(Leaf::new(Type::Str, text))
    }

    pub(super) fn items(&self) -> &[Item] {
        match self {
            Node::List(items) | Node::Map(items) => items,
            Node::Leaf(_) => &[],
        }
    }

    pub(super) fn get(&self, name: &str) -> Option<&Node> {
        members(self.items()).find(|(key, _)| *key == name).map(|(_, node)| node)
    }

    /// Removes the members whose keys are `wanted`, and returns them.
    pub(super) fn take(&mut self, wanted: impl Fn(&str) -> bool) -> Node {
        let Node::Map(items) = self else { return Node::Map(Vec::new()) };
        Node::Map(items.extract_if(.., |item| matches!(item, Item::Member { key, .. } if wanted(key))).collect())
    }

    /// With every leaf as text, which is all that the metadata needs.
    pub(super) fn to_value(&self) -> Value {
        match self {
            Node::Leaf(leaf) => leaf.text().as_ref().into(),
            Node::List(items) => members(items).map(|(_, node)| node.to_value()).collect(),
            Node::Map(items) => Value::map(members(items).map(|(key, node)| (key, node.to_value()))),
        }
    }
}
