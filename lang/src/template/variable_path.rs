//! Expressions such as `a.b['c'][0]`, which only read a variable and need no compiling.

use crate::Value;

pub(super) struct VariablePath<'a> {
    pub name: &'a str,
    pub steps: Vec<Value>,
}

fn word(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count())
}

impl<'a> VariablePath<'a> {
    pub(super) fn parse(text: &'a str) -> Option<VariablePath<'a>> {
        let (name, mut rest) = word(text.trim());
        let is_keyword = matches!(name, "true" | "True" | "false" | "False" | "none" | "None" | "not");
        if is_keyword || name.chars().next()?.is_ascii_digit() {
            return None;
        }
        let mut steps = Vec::new();
        while !rest.is_empty() {
            let step;
            if let Some((attribute, after)) = rest.strip_prefix('.').map(word).filter(|(word, _)| !word.is_empty()) {
                (step, rest) = (attribute.parse().map_or_else(|_| attribute.into(), Value::Int), after);
            } else {
                let (subscript, after) = rest.strip_prefix('[')?.split_once(']')?;
                let quoted = |quote| subscript.strip_prefix(quote)?.strip_suffix(quote);
                let key = quoted('\'').or_else(|| quoted('"')).filter(|key| !key.contains(['\'', '"', '\\', '{']));
                (step, rest) = (key.map(Value::from).or_else(|| subscript.parse().ok().map(Value::Int))?, after);
            }
            steps.push(step);
        }
        Some(VariablePath { name, steps })
    }

    /// A template that is nothing but one path in braces.
    pub(super) fn of_template(text: &'a str) -> Option<VariablePath<'a>> {
        VariablePath::parse(text.strip_prefix("{{")?.strip_suffix("}}")?)
    }
}
