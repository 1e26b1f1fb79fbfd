//! What a template, macro or `set` block gives: text, or one value with its own type.

use super::context::Context;
use crate::mask::{Found, Mask, Secrecy};
use crate::plugin::PluginContext;
use crate::python::limit_text;
use crate::value::literal;
use crate::value::text::Mark;
use crate::{AnsibleVersion, Options, Result, Value};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Typing {
    /// Since 2.19: a lone value keeps its type, and text stays text.
    Native,
    /// Before 2.19: everything is text, and text shaped like a list, dictionary or boolean becomes one.
    Guessed,
    /// Before 2.19 with `jinja2_native`: a lone value keeps its type, and text that is any literal becomes it.
    Literal,
    /// Template files before 2.19.
    Text,
}

impl Typing {
    pub(super) fn of(options: &Options) -> Typing {
        match options.version {
            AnsibleVersion::V2_19 | AnsibleVersion::V2_22 => Typing::Native,
            _ if options.jinja2_native => Typing::Literal,
            _ => Typing::Guessed,
        }
    }

    pub(super) fn apply(self, value: Value) -> Value {
        match (self, &value) {
            (Typing::Native, _) | (_, Value::Omit | Value::Undefined(_)) => value,
            _ if value.is(Mark::Verbatim) => value,
            (Typing::Literal, Value::Str(text)) if !text.starts_with([' ', '\t']) => {
                literal::parse(text, false).filter(|parsed| parsed.as_str().is_none()).unwrap_or(value)
            }
            (Typing::Guessed, Value::Str(text))
                if text.starts_with(['[', '{']) || matches!(text.as_str(), "True" | "False") =>
            {
                literal::parse(text, true).unwrap_or(value)
            }
            (Typing::Literal, _) | (_, Value::Str(_)) => value,
            (Typing::Guessed, Value::Bool(_) | Value::List(_) | Value::Map(_) | Value::Scope(_)) => value,
            (_, Value::Null) => "".into(),
            _ => value.to_string().into(),
        }
    }
}

#[derive(Default)]
pub(super) enum Output {
    #[default]
    Empty,
    Single(Value),
    /// With the places where values put secrets in it.
    Text(String, Vec<Found>),
}

impl Output {
    /// Adds a forced value. Null adds nothing.
    pub(super) fn push(&mut self, value: Value, context: &Context) -> Result<()> {
        match self {
            _ if value.is_null() => Ok(()),
            Output::Empty => {
                *self = Output::Single(value);
                Ok(())
            }
            _ => self.push_printed(&value, context),
        }
    }

    fn push_printed(&mut self, value: &Value, context: &Context) -> Result<()> {
        let printed = context.printed(value)?;
        let search = if value.as_str().is_some() { Mask::find_in_value } else { Mask::find };
        self.append(&printed, search(context.mask(), &printed, Secrecy::Decrypted), context)
    }

    pub(super) fn push_text(&mut self, more: &str, context: &Context) -> Result<()> {
        self.append(more, Vec::new(), context)
    }

    fn append(&mut self, more: &str, secrets: Vec<Found>, context: &Context) -> Result<()> {
        let (mut text, mut placed) = match std::mem::take(self) {
            Output::Empty => Default::default(),
            Output::Single(first) => {
                self.push_printed(&first, context)?;
                return self.append(more, secrets, context);
            }
            Output::Text(text, placed) => (text, placed),
        };
        limit_text(text.len() + more.len())?;
        let shifted = |Found { span, secrecy }| Found { span: text.len() + span.start..text.len() + span.end, secrecy };
        placed.extend(secrets.into_iter().map(shifted));
        text += more;
        *self = Output::Text(text, placed);
        Ok(())
    }

    pub(super) fn into_value(self, typing: Typing, context: &Context) -> Result<Value> {
        Ok(typing.apply(match self {
            Output::Empty => Value::Null,
            Output::Single(value) if typing == Typing::Text => context.to_text(&value)?.into(),
            Output::Single(value) if value.is(Mark::MissingElse) => "".into(),
            Output::Single(value) => value,
            Output::Text(text, placed) => {
                if !placed.is_empty() {
                    context.mask().derive_from_placed(&text, &placed);
                }
                text.into()
            }
        }))
    }
}

/// Gives text as many final newlines as its template had.
pub(super) fn with_final_newlines(value: Value, wanted: usize, newline: &str) -> Value {
    let Value::Str(text) = &value else { return value };
    let present = (text.len() - text.trim_end_matches(newline).len()) / newline.len();
    if present >= wanted { value } else { (text.to_string() + &newline.repeat(wanted - present)).into() }
}
