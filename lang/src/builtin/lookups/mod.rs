//! The lookups, one file for each subject. Those that read variables and settings are here.

mod files;
mod general;
mod loops;
mod password;
mod process;

use hostwright_pyregex::Flags;

use super::Tables;
use crate::plugin::{BUILTIN, Call, Plugin, each, lenient, strict};
use crate::python::regex::compile;
use crate::value::literal;
use crate::{Error, ErrorKind, Map, Result, Value};

pub(super) const TABLES: Tables = &[
    (BUILTIN, VARIABLES),
    (BUILTIN, files::LOOKUPS),
    (BUILTIN, loops::LOOKUPS),
    (BUILTIN, process::LOOKUPS),
    (BUILTIN, password::LOOKUPS),
    ("community.general", general::LOOKUPS),
];

/// A term such as `key file=a.csv col=2`: its plain words, and its options in front of the call's own.
struct Term<'a> {
    subject: String,
    options: Map,
    call: &'a Call<'a>,
}

impl<'a> Term<'a> {
    /// `known` lists the options, separated by spaces.
    fn parse(call: &'a Call<'a>, term: &str, known: &str) -> Result<Term<'a>> {
        let (mut words, mut options) = (Vec::new(), Map::new());
        for word in compile(r#"(?:"[^"]*"|'[^']*'|\S)+"#, Flags::default())?.find_all(term)? {
            match word.as_str().split_once('=') {
                Some((name, value)) if known.split(' ').any(|option| option == name) => {
                    options.insert(name, literal::split_string(value).map_or(value, |(content, _)| content));
                }
                Some((name, _)) if !words.is_empty() => return Err(Error::new(format!("there is no option '{name}'"))),
                _ => words.push(word.as_str()),
            }
        }
        Ok(Term { subject: words.join(" "), options, call })
    }

    fn get(&self, name: &str) -> Option<&Value> {
        self.options.get(name).or_else(|| self.call.get(name))
    }

    fn text_or(&self, name: &str, default: &str) -> String {
        self.get(name).map_or(default.into(), Value::to_string)
    }

    fn int(&self, name: &str) -> Result<Option<i128>> {
        let parse = |value: &Value| {
            literal::parse_int(&value.to_string(), 10).or_else(|| literal::parse_int(value.as_str()?, 0))
        };
        self.get(name)
            .map(|value| parse(value).ok_or_else(|| Error::new(format!("{name} must be an integer"))))
            .transpose()
    }

    fn flag(&self, name: &str) -> bool {
        self.get(name).and_then(Value::to_bool).unwrap_or(false)
    }
}

const VARIABLES: &[Plugin] = &[
    lenient("vars", "default", |c| {
        each(c, |name| match (c.context.variable(name), c.given("default")) {
            (Value::Undefined(error), Some(default)) if error.kind() == ErrorKind::Undefined => {
                Ok(vec![default.clone()])
            }
            (value, _) => Ok(vec![value.defined()?]),
        })
    }),
    strict("varnames", "", |c| each(c, |pattern| Ok(matching_names(c, pattern)?.iter().map(Value::from).collect()))),
    strict("inventory_hostnames", "", |c| {
        let matcher =
            c.context.options().match_hosts.as_ref().ok_or_else(|| Error::new("there is no inventory here"))?;
        let patterns: Vec<String> =
            super::filters::lists::flatten(&c.items()?, 1, true).iter().map(Value::to_string).collect();
        Ok(Value::list(matcher(&patterns.join(","))?))
    }),
    strict("config", "on_missing", |c| {
        each(c, |name| {
            let missing = Error::new(format!("the setting {name} is not known"));
            match (c.context.options().config.get(name), &*c.text_or("on_missing", "error")) {
                (Some(value), _) => return Ok(vec![value.to_inert()]),
                (None, "warn") => c.context.warn(missing),
                (None, "skip") => {}
                (None, _) => return Err(missing),
            }
            Ok(Vec::new())
        })
    }),
];

fn matching_names(c: &Call<'_>, pattern: &str) -> Result<Vec<String>> {
    let regex = compile(pattern, Flags::default())?;
    let mut matching = Vec::new();
    for name in c.context.scope().all_names()? {
        if regex.is_match(&name)? {
            matching.push(name);
        }
    }
    Ok(matching)
}
