//! `set_values`, as flags that mean the same to Helm and hold none of the text.
//!
//! A file of values would not do for all: it replaces a list whole, where `a[1].b=x` changes one member, and its numbers
//! become floats, so that a template prints 20240101 as 2.0240101e+07.

use hostwright_host::failure::{Result, refuse};
use hostwright_proto::helm_chart::Setting;
use hostwright_proto::helm_chart::setting::Type;
use serde_json::{Value, json};

/// A number under a key with such an ending is given as text, which keeps it off the command line.
const SECRET_ENDINGS: [&str; 8] =
    ["password", "passphrase", "token", "secretkey", "accesskey", "apikey", "privatekey", "clientsecret"];

#[derive(Clone, PartialEq)]
enum Step {
    Key(String),
    Index(usize),
}

enum Given {
    Text(String),
    Whole(i64),
    Json(Value),
    /// The path or address of a file that holds the text.
    File(String),
}

struct Assignment {
    path: Vec<Step>,
    given: Given,
}

/// One of Helm's flags, with what must be put in a file for it.
#[derive(Debug, PartialEq)]
pub(super) enum Flag {
    Values(String),
    Text { key: String, text: String },
    File { key: String, source: String },
    Plain(String),
}

pub(super) fn flags(settings: &[Setting]) -> Result<Vec<Flag>> {
    // Helm applies one type after another, whatever their order on the command line.
    let mut ordered = Vec::new();
    for how in [Type::Json, Type::Raw, Type::String, Type::File] {
        let type_of = |setting: &Setting| Some(setting.value_type()).filter(|own| *own != Type::Unspecified);
        ordered.extend(settings.iter().zip(1..).filter(|(one, _)| type_of(one).unwrap_or(Type::Raw) == how));
    }
    let (mut flags, mut all) = (Vec::new(), Vec::new());
    for (setting, number) in ordered {
        let (how, written) = (setting.value_type(), setting.value());
        if how == Type::Json && serde_json::from_str::<Value>(written).is_ok_and(|whole| whole.is_object()) {
            flags.push(Flag::Values(written.into()));
        } else if let Err(why) = parse(written, how, &mut all) {
            refuse!("entry {number} of `set_values` {why}");
        }
    }
    // Our flags are of other types than the entries, so what Helm would overwrite is left out.
    let is_kept =
        |(index, one): &(usize, &Assignment)| !all[index + 1..].iter().any(|later| one.path.starts_with(&later.path));
    let kept: Vec<&Assignment> = all.iter().enumerate().filter(is_kept).map(|(_, one)| one).collect();
    for (index, Assignment { path, given }) in kept.iter().enumerate() {
        let key = spelling(path);
        if !matches!(given, Given::Json(_)) && kept[index + 1..].iter().any(|later| later.path.starts_with(path)) {
            refuse!("`set_values` gives {key} a value, and then keys or members");
        }
        match given {
            Given::Text(text) => flags.push(Flag::Text { key, text: text.clone() }),
            Given::File(source) => flags.push(Flag::File { key, source: source.clone() }),
            Given::Whole(number) => flags.push(Flag::Plain(format!("--set={key}={number}"))),
            Given::Json(value) => match nested(path, Value::Null).zip(nested(path, value.clone())) {
                // Files merge their mappings, so the first clears the place.
                Some((cleared, filled)) => {
                    if value.is_object() {
                        flags.push(Flag::Values(cleared.to_string()));
                    }
                    flags.push(Flag::Values(filled.to_string()));
                }
                None => flags.push(Flag::Plain(format!("--set-json={key}={value}"))),
            },
        }
    }
    Ok(flags)
}

/// The value at its place in a file of values. `None` if the way leads through a list.
fn nested(path: &[Step], value: Value) -> Option<Value> {
    path.iter().rev().try_fold(value, |inner, step| match step {
        Step::Key(key) => Some(json!({key: inner})),
        Step::Index(_) => None,
    })
}

fn spelling(path: &[Step]) -> String {
    let mut spelt = String::new();
    for step in path {
        match step {
            Step::Index(index) => spelt += &format!("[{index}]"),
            Step::Key(key) => {
                if !spelt.is_empty() {
                    spelt.push('.');
                }
                for character in key.chars() {
                    if r"\.,=[".contains(character) {
                        spelt.push('\\');
                    }
                    spelt.push(character);
                }
            }
        }
    }
    spelt
}

/// What is wrong with an entry, in words that quote none of it.
type Parsed<T> = std::result::Result<T, &'static str>;

/// `a.b=1,c[0]=x,d={x,y}`.
fn parse(mut rest: &str, how: Type, all: &mut Vec<Assignment>) -> Parsed<()> {
    while !rest.trim().is_empty() {
        let path = path(&mut rest)?;
        if how == Type::Json {
            let mut value = json_value(&mut rest)?;
            let mut texts = Vec::new();
            if nested(&path, Value::Null).is_none() {
                take_texts(&mut value, path.clone(), &mut texts)?;
            }
            all.push(Assignment { path, given: Given::Json(value) });
            all.append(&mut texts);
        } else if let Some(members) = rest.strip_prefix('{') {
            rest = members;
            all.push(Assignment { path: path.clone(), given: Given::Json(json!([])) });
            for index in 0.. {
                let (text, end) = until(&mut rest, ",}");
                all.push(scalar([&path[..], &[Step::Index(index)]].concat(), text, how));
                if end.ok_or("has a list with no `}`")? == '}' {
                    break;
                }
            }
            rest = rest.strip_prefix(',').unwrap_or(rest);
        } else {
            all.push(scalar(path, until(&mut rest, ",").0, how));
        }
    }
    Ok(())
}

/// Takes the text up to one of `ends`, and that end. A backslash makes the next character plain.
fn until(rest: &mut &str, ends: &str) -> (String, Option<char>) {
    let (mut text, mut characters) = (String::new(), rest.chars());
    let end = loop {
        match characters.next() {
            Some('\\') => text.extend(characters.next()),
            Some(character) if !ends.contains(character) => text.push(character),
            end => break end,
        }
    };
    *rest = characters.as_str();
    (text, end)
}

fn path(rest: &mut &str) -> Parsed<Vec<Step>> {
    const NO_PAIR: &str = r"is not KEY=VALUE; a comma in a value needs a `\` before it";
    let mut path = Vec::new();
    loop {
        let (key, mut end) = until(rest, ".[=,");
        if key.is_empty() {
            return Err(NO_PAIR);
        }
        path.push(Step::Key(key));
        while end == Some('[') {
            let index = until(rest, "]").0.parse().map_err(|_| "has an index that is no number")?;
            path.push(Step::Index(index));
            let (between, next) = until(rest, ".[=,");
            end = next.filter(|_| between.is_empty());
        }
        match end {
            Some('=') => return Ok(path),
            Some('.') => {}
            _ => return Err(NO_PAIR),
        }
    }
}

fn json_value(rest: &mut &str) -> Parsed<Value> {
    let (mut value, mut after) = (Value::Null, rest.trim_start());
    if !after.is_empty() && !after.starts_with(',') {
        let mut values = serde_json::Deserializer::from_str(after).into_iter();
        value = values.next().and_then(|value| value.ok()).ok_or("has a value that is not JSON")?;
        after = after[values.byte_offset()..].trim_start();
    }
    *rest = after.strip_prefix(',').unwrap_or(after);
    Ok(value)
}

/// Leaves the shape, and gives each text an assignment of its own.
fn take_texts(value: &mut Value, path: Vec<Step>, texts: &mut Vec<Assignment>) -> Parsed<()> {
    let below = |step| [&path[..], &[step]].concat();
    match value {
        Value::String(text) if !text.is_empty() => {
            if path.contains(&Step::Key(String::new())) {
                return Err("has an empty key inside a list's member: give that list in `values`");
            }
            texts.push(Assignment { path, given: Given::Text(std::mem::take(text)) });
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                take_texts(item, below(Step::Index(index)), texts)?;
            }
        }
        Value::Object(entries) => {
            for (key, item) in entries {
                take_texts(item, below(Step::Key(key.clone())), texts)?;
            }
        }
        _ => {}
    }
    Ok(())
}

/// With `raw`, Helm knows booleans, null, and whole numbers that have no leading zero.
fn scalar(path: Vec<Step>, text: String, how: Type) -> Assignment {
    let key = spelling(&path).to_lowercase().replace(['-', '_'], "");
    let is_secret = SECRET_ENDINGS.iter().any(|ending| key.ends_with(ending));
    let given = match (how, text.to_lowercase().as_str(), text.parse()) {
        (Type::File, ..) => Given::File(text),
        (Type::String, ..) => Given::Text(text),
        (_, word @ ("true" | "false"), _) => Given::Json((word == "true").into()),
        (_, "null", _) => Given::Json(Value::Null),
        (.., Ok(number)) if !is_secret && (text == "0" || !text.starts_with('0')) => Given::Whole(number),
        _ => Given::Text(text),
    };
    Assignment { path, given }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Text that goes in a file is in angle brackets.
    fn shown(entries: &[(Type, &str)]) -> Result<String> {
        let setting = |(how, value): &(Type, &str)| Setting { value: Some((*value).into()), value_type: (*how).into() };
        let show = |flag| match flag {
            Flag::Values(text) => format!("<{text}>"),
            Flag::Text { key, text } => format!("{key}=<{text}>"),
            Flag::File { key, source } => format!("{key}=@{source}"),
            Flag::Plain(flag) => flag,
        };
        Ok(Vec::from_iter(flags(&Vec::from_iter(entries.iter().map(setting)))?.into_iter().map(show)).join(" "))
    }

    #[test]
    fn only_keys_and_whole_numbers_stay_on_the_command_line() {
        use Type::{File, Json, Raw, String};
        for (entries, expected) in [
            (&[(Raw, r"a\.b=x\,y=\\,c=007,d=")][..], r"a\.b=<x,y=\> c=<007> d=<>"),
            (
                &[(Raw, "n=20240101,db.password=123456,on=TRUE")],
                r#"--set=n=20240101 db.password=<123456> <{"on":true}>"#,
            ),
            (&[(Raw, "l={x,1},m[1].a=y")], r#"<{"l":[]}> l[0]=<x> --set=l[1]=1 m[1].a=<y>"#),
            (&[(Json, r#"a.b={"c":"x"} ,d=1"#)], r#"<{"a":{"b":null}}> <{"a":{"b":{"c":"x"}}}> <{"d":1}>"#),
            (&[(Json, r#"e[0]={"v":"x","n":1}"#)], r#"--set-json=e[0]={"v":"","n":1} e[0].v=<x>"#),
            (&[(String, "a=1"), (Raw, "a=x,b.c=y"), (Raw, "b=2")], "--set=b=2 a=<1>"),
            (&[(File, "a=/f"), (Raw, "a=x")], "a=@/f"),
        ] {
            assert_eq!(shown(entries).unwrap(), expected);
        }
    }

    #[test]
    fn a_bad_entry_is_named_and_not_quoted() {
        for (how, entry, words) in [
            (Type::Raw, "a=hunter,two", "is not KEY=VALUE"),
            (Type::Raw, "a={hunter", "no `}`"),
            (Type::Raw, "a[hunter]=1", "no number"),
            (Type::Raw, "a[0]hunter=1", "is not KEY=VALUE"),
            (Type::Json, "a=hunter", "not JSON"),
            (Type::Raw, "a=hunter,a.b=1", "gives a a value"),
        ] {
            let message = shown(&[(how, entry)]).unwrap_err().msg;
            assert!(message.contains(words) && !message.contains("hunter"), "{message}");
        }
    }
}
