//! A module's arguments from text: `key=value` pairs, and free-form commands.

use hostwright_catalog::{Module, short_name};
use hostwright_lang::{Error, Map, Result, Text, Value};

use super::Arguments;
use super::pairs::{like, split};

/// Where Ansible's plugins find the text that is no `key=value` pair.
pub const RAW_PARAMETERS: &str = "_raw_params";

/// How a module reads the text after its name.
pub struct TextForm<'a> {
    module: &'a str,
    /// The argument that takes what is no pair. Empty if there is none.
    free_form: &'a str,
    is_command: bool,
}

impl<'a> TextForm<'a> {
    pub fn of(module: &'a Module) -> Self {
        Self { module: module.short_name(), free_form: &module.spec.free_form, is_command: module.takes_command_line() }
    }

    /// Whether it takes free text is up to the plugin.
    pub fn bridged(name: &'a str) -> Self {
        let short = short_name(name);
        let is_command = ["command", "shell", "raw", "script", "win_command", "win_shell"].contains(&short);
        Self { module: short, free_form: RAW_PARAMETERS, is_command }
    }
}

/// Splits the text after a module's name.
pub fn parse_arguments(text: &Text, form: &TextForm) -> Result<Arguments> {
    let TextForm { module, free_form, is_command } = *form;
    let (mut named, rest) = split(text, is_command)?;
    let mut mappings = Vec::new();
    match rest {
        None => {}
        Some(rest) if free_form == RAW_PARAMETERS && !is_command && rest.trim().starts_with("{{") => {
            mappings.push(like(text, rest.trim()).into());
        }
        Some(rest) if !free_form.is_empty() => {
            let rest = if is_command { rest } else { like(text, rest.trim()) };
            if named.insert(like(text, free_form), rest).is_some() {
                return Err(Error::new(format!("{module} is given '{free_form}' twice")));
            }
        }
        Some(rest) if rest.is_template() => mappings.push(like(text, rest.trim()).into()),
        Some(rest) => {
            return Err(Error::new(format!("{module} takes name=value arguments, and '{}' is not one", rest.trim()))
                .hint("quote a value that holds spaces, and put none round `=`"));
        }
    }
    Ok(Arguments { named, mappings })
}

impl Arguments {
    /// Adds the arguments that a module's own key or `args` holds, keeping any that are already here.
    pub(super) fn add_weaker(&mut self, value: &Value, form: Option<&TextForm>) -> Result<()> {
        let weaker = match (value, form) {
            (Value::Null, _) => return Ok(()),
            (Value::Map(named), _) => Self { named: (**named).clone(), mappings: Vec::new() },
            (Value::Str(text), Some(form)) => parse_arguments(text, form)?,
            (Value::Str(text), None) if text.is_template() => Self { named: Map::new(), mappings: vec![value.clone()] },
            (Value::Bool(_), _) => {
                return Err(Error::new("the arguments are a boolean").hint("quote a command such as `true` or `yes`"));
            }
            _ => return Err(Error::new(format!("the arguments must be a mapping, not a {}", value.type_name()))),
        };
        let Self { mut named, mut mappings } = weaker;
        named.extend(std::mem::take(&mut self.named));
        mappings.append(&mut self.mappings);
        *self = Self { named, mappings };
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::pairs::{first_word, parse_pairs};
    use super::*;
    use hostwright_catalog::builtin;

    #[test]
    fn splits_before_templating() {
        for (module, text, expected) in [
            (
                "copy",
                r#"content="a b\n" dest={{ x | f('a b') }}/é"#,
                r#"{'content': 'a b\n', 'dest': "{{ x | f('a b') }}/é"}"#,
            ),
            ("lineinfile", r"regexp=^a\s=\x41\u00e9\xzz line=", r"{'regexp': '^a\\s=Aé\\xzz', 'line': ''}"),
            (
                "shell",
                "chdir=/a A=b  cmd creates=x 'chdir=y'",
                r#"{'chdir': '/a', 'creates': 'x', 'cmd': "A=b  cmd 'chdir=y'"}"#,
            ),
            ("shell", "a \\\n  b\nc\n", r"{'cmd': 'a   b\nc\n'}"),
            ("shell", "# don't chdir=/a", r##"{'cmd': "# don't chdir=/a"}"##),
            ("include_vars", "{{ 'a' if b == 1 }}.yml name=n", r#"{'name': 'n', 'file': "{{ 'a' if b == 1 }}.yml"}"#),
        ] {
            let arguments = parse_arguments(&text.into(), &TextForm::of(builtin(module))).unwrap();
            assert_eq!(Value::from(arguments.named).to_string(), expected);
        }
    }

    #[test]
    fn no_text_panics() {
        let pieces = ["\\", " ", "\n", "=", "'", "\"", "{", "}", "%", "#", "é", "x", "u", "chdir", "0"];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..5000 {
            let text: String = (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let _ = (parse_pairs(&text.as_str().into()), first_word(&text.as_str().into()));
            assert!(parse_arguments(&text.into(), &TextForm::of(builtin("shell"))).is_ok());
        }
    }
}
