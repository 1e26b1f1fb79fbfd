//! Python's `str()` and `repr()`.

use std::fmt;

use super::Value;

impl Value {
    pub fn repr(&self) -> String {
        format!("{self:?}")
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Str(text) => f.pad(text),
            Value::Time(time) => write!(f, "{time}"),
            other => write!(f, "{other:?}"),
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined = |items: &[Value]| items.iter().map(Value::repr).collect::<Vec<_>>().join(", ");
        match self {
            Value::Null => f.write_str("None"),
            Value::Bool(flag) => f.write_str(if *flag { "True" } else { "False" }),
            Value::Int(number) => write!(f, "{number}"),
            Value::BigInt(number) => write!(f, "{number}"),
            Value::Float(number) => f.write_str(&float(*number)),
            Value::Str(text) => f.write_str(&quoted(text, |c| !c.is_control() && (c == ' ' || !c.is_whitespace()))),
            Value::Bytes(bytes) => {
                let text: String = bytes.iter().copied().map(char::from).collect();
                write!(f, "b{}", quoted(&text, |c| (' '..='~').contains(&c)))
            }
            Value::List(items) => write!(f, "[{}]", joined(items)),
            Value::Tuple(items) => write!(f, "({}{})", joined(items), if items.len() == 1 { "," } else { "" }),
            Value::Map(map) => {
                let entries: Vec<_> = map.iter().map(|(key, value)| format!("{key:?}: {value:?}")).collect();
                write!(f, "{{{}}}", entries.join(", "))
            }
            Value::Time(time) => f.write_str(&time.repr()),
            Value::Scope(_) => f.write_str("<variables>"),
            Value::Vault(_) => f.write_str("<vault>"),
            Value::Omit => f.write_str("<<Omit>>"),
            Value::Undefined(_) => f.write_str("<undefined>"),
        }
    }
}

pub(crate) fn float(number: f64) -> String {
    if number.is_nan() {
        return "nan".into();
    }
    // Rust turns to an exponent at the same magnitudes as Python does.
    python_exponent(&format!("{number:?}"))
}

/// Gives an exponent its sign and at least two digits.
pub(crate) fn python_exponent(number: &str) -> String {
    match number.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) => format!("{digits}e{exponent:+03}"),
        _ => number.to_owned(),
    }
}

fn quoted(text: &str, printable: impl Fn(char) -> bool) -> String {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let mut out = String::from(quote);
    for c in text.chars() {
        match c {
            '\n' => out += "\\n",
            '\r' => out += "\\r",
            '\t' => out += "\\t",
            _ if c == quote || c == '\\' => out.extend(['\\', c]),
            _ if let Some(byte) = hostwright_ostext::escaped_byte(c) => out += &format!("\\udc{byte:02x}"),
            _ if printable(c) => out.push(c),
            '\0'..='\u{ff}' => out += &format!("\\x{:02x}", u32::from(c)),
            _ => out += &format!("\\u{:04x}", u32::from(c)),
        }
    }
    out.push(quote);
    out
}
