//! JSON, YAML and Base64.

use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use hostwright_ostext::Encoding;

use crate::plugin::{Call, Plugin, expected, strict};
use crate::python::string;
use crate::value::text::Mark;
use crate::yaml::emit::Vaults;
use crate::{Error, Result, Value, json, yaml};

const JSON_OPTIONS: &str =
    "indent sort_keys * ensure_ascii separators allow_nan check_circular skipkeys vault_to_text preprocess_unsafe";
const YAML_OPTIONS: &str = "indent * width default_flow_style sort_keys allow_unicode explicit_start explicit_end default_style vault_behavior";

pub(super) const FILTERS: &[Plugin] = &[
    strict("to_json", JSON_OPTIONS, |c| Ok(Value::marked(to_json(c, None, false)?, Mark::Verbatim))),
    strict("to_nice_json", JSON_OPTIONS, |c| Ok(Value::marked(to_json(c, Some(4), true)?, Mark::Verbatim))),
    strict("tojson", "indent", |c| {
        let escape = |text: String, c: char| text.replace(c, &format!("\\u{:04x}", u32::from(c)));
        Ok(Value::marked("<>&'".chars().fold(to_json(c, None, true)?, escape), Mark::Markup))
    }),
    strict("to_yaml", YAML_OPTIONS, |c| to_yaml(c, 2, None)),
    strict("to_nice_yaml", YAML_OPTIONS, |c| to_yaml(c, 4, Some(false))),
    strict("from_json", "", |c| json::parse(c.string()?)),
    strict("from_yaml", "", |c| c.input.as_str().map_or(Ok(c.input.clone()), yaml::load)),
    strict("from_yaml_all", "", |c| match &c.input {
        Value::Str(text) => Ok(yaml::load_all(text)?.into()),
        Value::Null => Ok(Vec::new().into()),
        other => Ok(other.clone()),
    }),
    strict("pprint", "", |c| Ok(if c.context.before_2_19() { pretty(&c.input, 0, 0) } else { c.input.repr() }.into())),
    strict("b64encode", "encoding urlsafe", |c| {
        let bytes = match &c.input {
            Value::Bytes(bytes) => bytes.to_vec(),
            _ => string::encode(&c.text(), &c.text_or("encoding", "utf-8"))?,
        };
        Ok(if c.flag("urlsafe") { BASE64_URL_SAFE.encode(bytes) } else { BASE64_STANDARD.encode(bytes) }.into())
    }),
    strict("b64decode", "encoding urlsafe", b64decode),
];

fn to_json(c: &Call<'_>, indent: Option<i32>, sort_keys: bool) -> Result<String> {
    let indent = match c.given("indent").cloned().unwrap_or(indent.into()) {
        Value::Null => None,
        Value::Str(indent) => Some(indent.to_string()),
        width => Some(string::repeat(" ", width.as_whole().ok_or_else(|| expected("an indent", &width))?.min(1000))?),
    };
    let mut style = json::Style::new(indent, c.flag_or("sort_keys", sort_keys));
    style.ensure_ascii = c.flag_or("ensure_ascii", true);
    if let Some([item, key]) = c.get("separators").and_then(Value::as_list) {
        (style.item_separator, style.key_separator) = (item.to_string(), key.to_string());
    }
    style.dump(&c.input)
}

fn to_yaml(c: &Call<'_>, indent: i128, flow: Option<bool>) -> Result<Value> {
    let vaults = match &*c.text_or("vault_behavior", "decrypt") {
        "decrypt" => Vaults::Decrypted,
        "keep_encrypted" => Vaults::Encrypted,
        "redact" => Vaults::Redacted,
        "fail" => Vaults::Refused,
        _ => return Err(Error::new("vault_behavior is decrypt, keep_encrypted, redact or fail")),
    };
    let style = yaml::emit::Style {
        vaults,
        indent: c.int_or("indent", indent)?.clamp(0, 10) as i32,
        width: c.get("width").and_then(Value::as_float).map_or(80, |width| width as i32),
        flow: c.get("default_flow_style").map(Value::is_truthy).or(flow),
        sort_keys: c.flag_or("sort_keys", true),
        unicode: c.flag_or("allow_unicode", true),
        explicit_start: c.flag("explicit_start"),
        explicit_end: c.flag("explicit_end"),
        quote: c.text_or("default_style", "").chars().next(),
    };
    Ok(Value::marked(style.dump(&c.input)?, Mark::Verbatim))
}

/// Python's `pprint`: sorted keys, and one member to a line where 80 columns are not enough.
fn pretty(value: &Value, column: usize, closers: usize) -> String {
    fn sorted(value: &Value) -> Value {
        match value {
            Value::Map(map) => Value::map(map.sorted().into_iter().map(|(key, member)| (key, sorted(member)))),
            Value::List(items) => items.iter().map(sorted).collect(),
            other => other.clone(),
        }
    }
    let flat = sorted(value).repr();
    let (brackets, members): (_, Vec<(String, &Value)>) = match value {
        _ if column + flat.chars().count() + closers <= 80 => return flat,
        Value::List(items) => (['[', ']'], items.iter().map(|item| (String::new(), item)).collect()),
        Value::Map(map) => {
            (['{', '}'], map.sorted().into_iter().map(|(key, member)| (format!("{key:?}: "), member)).collect())
        }
        _ => return flat,
    };
    let lines = members.iter().enumerate().map(|(index, (label, member))| {
        let closers = if index + 1 == members.len() { closers + 1 } else { 1 };
        format!("{label}{}", pretty(member, column + 1 + label.chars().count(), closers))
    });
    format!(
        "{}{}{}",
        brackets[0],
        lines.collect::<Vec<_>>().join(&format!(",\n{}", " ".repeat(column + 1))),
        brackets[1]
    )
}

fn b64decode(c: &Call<'_>) -> Result<Value> {
    let mut text = if c.flag("urlsafe") { c.text().replace('-', "+").replace('_', "/") } else { c.text().into_owned() };
    text.retain(|c| c.is_ascii_alphanumeric() || "+/=".contains(c));
    let engine = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
    );
    let bytes = engine.decode(text).map_err(|_| Error::new("the text is not valid Base64"))?;
    match c.get("encoding").map(Value::to_string) {
        Some(name) if Encoding::named(&name) != Some(Encoding::UTF_8) => Ok(string::decode(&bytes, &name)?.into()),
        _ => Ok(hostwright_ostext::from_bytes(&bytes).as_ref().into()),
    }
}
