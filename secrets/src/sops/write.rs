//! Prints decrypted trees as `sops decrypt` does, since a playbook may put that text in a file.

use hostwright_lang::{Error, Result};

use super::Format;
use super::tree::{Item, Leaf, Node, Type, members};

const INDENT: usize = 4;

pub(super) fn write(documents: &[Node], format: Format) -> Result<Vec<u8>> {
    let first = documents.first().ok_or_else(|| Error::new("it is empty"))?;
    Ok(match format {
        Format::Yaml => documents.iter().map(yaml).collect::<Vec<_>>().join("---\n").into(),
        Format::Json => (json(first, 0) + "\n").into(),
        Format::Dotenv => dotenv(first)?.into(),
        Format::Ini => ini(first)?.into(),
        Format::Binary => match first.get("data") {
            Some(Node::Leaf(leaf)) => leaf.bytes.clone(),
            _ => return Err(Error::new("it has no `data`, as a binary file has").hint("set output_type")),
        },
    })
}

/// A value that is not text. YAML gives a number an exponent from a million up.
fn bare(leaf: &Leaf, format: Format) -> String {
    match (leaf.kind, &*leaf.text()) {
        (Type::Null, _) => "null".into(),
        (Type::Bool, text) => text.to_lowercase(),
        (Type::Float, text @ ("NaN" | "+Inf" | "-Inf")) => {
            text.to_lowercase().replace("nan", ".nan").replace("inf", ".inf").replace('+', "")
        }
        (Type::Float, text) if format == Format::Yaml => {
            let scientific = format!("{:e}", text.parse::<f64>().unwrap_or_default());
            match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
                Some((digits, power)) if !(-4..6).contains(&power) => format!("{digits}e{power:+03}"),
                _ => text.into(),
            }
        }
        (_, text) => text.into(),
    }
}

/// Go escapes what HTML would read.
fn json_quoted(text: &str) -> String {
    let escape = |json: String, c: char| json.replace(c, &format!("\\u{:04x}", u32::from(c)));
    "<>&\u{2028}\u{2029}".chars().fold(serde_json::Value::from(text).to_string(), escape)
}

fn json(node: &Node, depth: usize) -> String {
    let (open, close) = match node {
        Node::Leaf(leaf) if matches!(leaf.kind, Type::Str | Type::Time) => return json_quoted(&leaf.text()),
        Node::Leaf(leaf) => return bare(leaf, Format::Json),
        Node::List(_) => ('[', ']'),
        Node::Map(_) => ('{', '}'),
    };
    let margin = format!("\n{}", "\t".repeat(depth));
    let lines: Vec<String> = members(node.items())
        .map(|(key, member)| {
            let key = if open == '{' { json_quoted(key) + ": " } else { String::new() };
            format!("{margin}\t{key}{}", json(member, depth + 1))
        })
        .collect();
    format!("{open}{}{}{close}", lines.join(","), if lines.is_empty() { "" } else { &margin })
}

fn flat(key: &str, node: &Node, format: Format) -> Result<String> {
    match node {
        Node::Leaf(leaf) => Ok(bare(leaf, format)),
        _ => Err(Error::new(format!("'{key}' is nested too deeply for that output_type"))),
    }
}

fn dotenv(document: &Node) -> Result<String> {
    let line = |item: &Item| match item {
        Item::Comment { text, .. } => Ok(format!("#{text}\n")),
        Item::Member { key, node } => Ok(format!("{key}={}\n", flat(key, node, Format::Dotenv)?.replace('\n', "\\n"))),
    };
    document.items().iter().map(line).collect()
}

fn ini(document: &Node) -> Result<String> {
    let mut sections = Vec::new();
    for (name, section) in members(document.items()) {
        let Node::Map(items) = section else { return Err(Error::new(format!("'{name}' is no section"))) };
        let width = members(items).map(|(key, _)| key.len()).max().unwrap_or_default();
        let mut lines = Vec::new();
        for item in items {
            lines.push(match item {
                Item::Comment { text, .. } => format!("; {text}\n"),
                Item::Member { key, node } => match flat(key, node, Format::Ini)? {
                    text if text.contains(['\n', '`']) => format!("{key:width$} = \"\"\"{text}\"\"\"\n"),
                    text if text.contains(['#', ';']) => format!("{key:width$} = `{text}`\n"),
                    text if text.trim() != text => format!("{key:width$} = \"{text}\"\n"),
                    text => format!("{key:width$} = {text}\n"),
                },
            });
        }
        if name != "DEFAULT" {
            // A first comment is the section's own.
            lines.insert(usize::from(matches!(items.first(), Some(Item::Comment { .. }))), format!("[{name}]\n"));
        }
        if !lines.is_empty() {
            sections.push(lines.concat());
        }
    }
    Ok(sections.join("\n"))
}

fn yaml(document: &Node) -> String {
    let mut out = String::new();
    match document {
        Node::Leaf(leaf) => out = scalar(leaf, (INDENT, INDENT), "") + "\n",
        _ => block(document, 0, &mut out),
    }
    out
}

/// Continues the line that `out` ends with, if a list's dash has started one.
fn block(node: &Node, indent: usize, out: &mut String) {
    let is_list = matches!(node, Node::List(_));
    let start = |out: &mut String| *out += &" ".repeat(if out.ends_with("- ") { 0 } else { indent });
    let deeper = if is_list { indent + 2 } else { (indent / INDENT + 1) * INDENT };
    let place = (deeper, deeper - indent);
    let mut remark = String::new();
    for item in node.items() {
        match item {
            Item::Comment { text, inline: true } => remark = format!(" #{text}"),
            Item::Comment { text, .. } => {
                start(out);
                *out += &format!("#{text}\n");
            }
            Item::Member { key, node } => {
                start(out);
                *out += &match key.as_str() {
                    _ if is_list => "- ".into(),
                    "<<" => "!!merge <<: ".into(),
                    key if key.contains('\n') => double_quoted(key) + ": ",
                    key => string(key, place, "") + ": ",
                };
                let remark = std::mem::take(&mut remark);
                match node {
                    Node::Leaf(leaf) => *out += &(scalar(leaf, place, &remark) + "\n"),
                    _ if is_list || members(node.items()).next().is_none() => block(node, deeper, out),
                    _ => {
                        out.pop();
                        out.push('\n');
                        block(node, deeper, out);
                    }
                }
            }
        }
    }
    if members(node.items()).next().is_none() {
        *out += &" ".repeat(if out.ends_with('\n') { indent } else { 0 });
        *out += if is_list { "[]\n" } else { "{}\n" };
    }
}

/// A block of text goes in the column `indent`, which is `step` deeper than its parent.
fn scalar(leaf: &Leaf, (indent, step): (usize, usize), remark: &str) -> String {
    if leaf.kind == Type::Str {
        string(&leaf.text(), (indent, step), remark)
    } else {
        bare(leaf, Format::Yaml) + remark
    }
}

fn needs_escape(c: char) -> bool {
    c.is_control() || c > '\u{fffd}' || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}')
}

fn string(text: &str, (indent, step): (usize, usize), remark: &str) -> String {
    let fits_block = !text.contains(|c| needs_escape(c) && c != '\n' && c != '\t') && !text.contains(" \n");
    if text.contains('\n') && fits_block && !text.ends_with(' ') {
        let needs_margin = text.starts_with([' ', '\n', '\t']);
        let (body, chomping) = match text.strip_suffix('\n') {
            None => (text, "-"),
            Some(body) => (body, if body.is_empty() || body.ends_with('\n') { "+" } else { "" }),
        };
        // SOPS says 4 even in lists, where the step is 2 and that would change the text.
        if !needs_margin || step == INDENT {
            let line = |line: &str| format!("\n{}{line}", " ".repeat(if line.is_empty() { 0 } else { indent }));
            let margin = if needs_margin { "4" } else { "" };
            return format!("|{margin}{chomping}{remark}{}", body.split('\n').map(line).collect::<String>());
        }
    }
    let is_other_type = Leaf::resolve(text).kind != Type::Str
        || matches!(text, "y" | "Y" | "n" | "N")
        || hostwright_lang::yaml::resolve(text).is_some();
    let has_indicator = text.starts_with(|c| "#,[]{}&*!|>'\"%@` ".contains(c))
        || ["- ", "? ", "---", "..."].iter().any(|start| format!("{text} ").starts_with(start))
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #");
    match text {
        _ if is_other_type || text.contains(needs_escape) => double_quoted(text) + remark,
        _ if has_indicator => format!("'{}'{remark}", text.replace('\'', "''")),
        _ => format!("{text}{remark}"),
    }
}

fn double_quoted(text: &str) -> String {
    const NAMED: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\";
    let escape = |c: char| match NAMED.find(c) {
        Some(index) => format!("\\{}", &"0abtnvfre\"\\"[index..=index]),
        None if c == '\u{85}' => "\\N".into(),
        None if !needs_escape(c) => c.into(),
        None if c <= '\u{ff}' => format!("\\x{:02X}", u32::from(c)),
        None if c <= '\u{ffff}' => format!("\\u{:04X}", u32::from(c)),
        None => format!("\\U{:08X}", u32::from(c)),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// How text may look inside quotes or on a dotenv line, where that is not how it looks anyway.
pub(super) fn spellings(text: &str) -> impl Iterator<Item = String> {
    let inside = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
    let all =
        [inside(double_quoted(text)), inside(json_quoted(text)), text.replace('\'', "''"), text.replace('\n', "\\n")];
    all.into_iter().filter(move |spelling| spelling != text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use hostwright_lang::Value;

    /// Variables are read from the printed text, so a slip in quoting would change a secret.
    #[test]
    fn any_text_is_read_back_as_it_was() {
        let pieces = "a| |\n|\t|\r|:|#|-|?|\"|'|\\|é|\u{85}|\u{2028}|😀|1|0|.|e|_|[|>|~|no|---|2020-01-02".split('|');
        let pairs = pieces.clone().flat_map(|a| pieces.clone().map(move |b| format!("{a}{b}")));
        for text in pairs.flat_map(|pair| ["", "1", "\n"].map(|end| format!("{pair}{end}"))) {
            let member = |key: &str, node| Item::Member { key: key.into(), node };
            let inner = || Node::Map(vec![member(&text, Node::text(&text))]);
            let list = Node::List(vec![member("", Node::text(&text)), member("", inner())]);
            let tree = Node::Map(vec![member("list", list), member("map", inner())]);
            let printed = yaml(&tree);
            let read: Value =
                hostwright_lang::yaml::load(&printed).unwrap_or_else(|error| panic!("{error}\n{printed}"));
            assert_eq!(read, tree.to_value(), "{printed}");
        }
    }
}
