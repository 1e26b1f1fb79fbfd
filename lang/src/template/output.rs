//! What a template, macro or `set` block gives: text, or one value with its own type.

use super::context::Context;
use crate::mask::{Found, Secrecy};
use crate::plugin::PluginContext;
use crate::value::text::Mark;
use crate::value::{TextBuilder, literal};
use crate::{AnsibleVersion, Options, Result, Text, Value};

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
            (Typing::Guessed, Value::Str(text)) if looks_like_literal(text) => {
                literal::parse(text, true).unwrap_or(value)
            }
            (Typing::Literal, _) | (_, Value::Str(_)) => value,
            (Typing::Guessed, Value::Bool(_) | Value::List(_) | Value::Map(_) | Value::Scope(_)) => value,
            (_, Value::Null) => "".into(),
            _ => value.to_string().into(),
        }
    }
}

fn looks_like_literal(text: &Text) -> bool {
    matches!(text.unjoined_bytes().next(), Some(b'[' | b'{'))
        || (text.len() <= "False".len() && matches!(text.as_str(), "True" | "False"))
}

#[derive(Default)]
pub(super) enum Output {
    #[default]
    Empty,
    Single(Value),
    Text(Written),
}

#[derive(Default)]
pub(super) struct Written {
    text: TextBuilder,
    /// The places where values put secrets in it.
    placed: Vec<Found>,
}

impl Written {
    fn note_secrets(&mut self, secrets: Vec<Found>) {
        let offset = self.text.len();
        let shifted = |Found { span, secrecy }| Found { span: offset + span.start..offset + span.end, secrecy };
        self.placed.extend(secrets.into_iter().map(shifted));
    }

    fn push_value(&mut self, value: &Value, context: &Context) -> Result<()> {
        let Value::Str(text) = value else {
            let printed = context.printed(value)?;
            self.note_secrets(context.mask().find(&printed, Secrecy::Decrypted));
            return self.text.push_str(&printed);
        };
        if !context.mask().is_empty() && !context.mask().is_clear_of(text) {
            self.note_secrets(context.mask().find_in_value(text, Secrecy::Decrypted));
        }
        self.text.push(text)
    }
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
            _ => self.write(context, |written| written.push_value(&value, context)),
        }
    }

    pub(super) fn push_text(&mut self, more: &str, context: &Context) -> Result<()> {
        self.write(context, |written| written.text.push_str(more))
    }

    /// Turns it into text, and adds to that.
    fn write(&mut self, context: &Context, add: impl FnOnce(&mut Written) -> Result<()>) -> Result<()> {
        let mut written = Written::default();
        match std::mem::take(self) {
            Output::Empty => {}
            Output::Single(first) => written.push_value(&first, context)?,
            Output::Text(so_far) => written = so_far,
        }
        add(&mut written)?;
        *self = Output::Text(written);
        Ok(())
    }

    pub(super) fn into_value(self, typing: Typing, context: &Context) -> Result<Value> {
        Ok(typing.apply(match self {
            Output::Empty => Value::Null,
            Output::Single(value) if typing == Typing::Text => context.to_text(&value)?.into(),
            Output::Single(value) if value.is(Mark::MissingElse) => "".into(),
            Output::Single(value) => value,
            Output::Text(mut written) => {
                let text = written.text.take();
                if !written.placed.is_empty() {
                    context.mask().derive_from_placed(&text, &written.placed);
                }
                text.into()
            }
        }))
    }
}

/// Gives text as many final newlines as its template had.
pub(super) fn with_final_newlines(value: Value, wanted: usize, newline: &str) -> Value {
    let Value::Str(text) = &value else { return value };
    let pairs = text.unjoined_bytes().rev().zip(newline.bytes().rev().cycle()).take(wanted * newline.len());
    let present = pairs.take_while(|(byte, expected)| byte == expected).count() / newline.len();
    if present >= wanted { value } else { text.concat(&newline.repeat(wanted - present).into()).into() }
}
