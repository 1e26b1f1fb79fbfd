//! Lookups, and the `with_*` loops that are built on them. A lookup's input is the list of its terms.

mod files;
mod general;
mod hashi_vault;
mod loops;
mod outside;
mod password;

pub(crate) use hashi_vault::Sessions as VaultSessions;
use hostwright_pyregex::Flags;

use super::call::{compile, expected};
use super::{Arguments, BUILTIN, Call, Plugin, PluginKind, Tables, deferring_undefined, lenient, settled};
use crate::template::Context;
use crate::value::literal;
use crate::{Error, ErrorKind, Map, Result, Value};

pub(super) const TABLES: Tables = &[
    (BUILTIN, VARIABLES),
    (BUILTIN, files::LOOKUPS),
    (BUILTIN, loops::LOOKUPS),
    (BUILTIN, outside::LOOKUPS),
    (BUILTIN, password::LOOKUPS),
    ("community.general", general::LOOKUPS),
    ("community.hashi_vault", hashi_vault::LOOKUPS),
    ("community.sops", super::collections::sops::LOOKUPS),
    ("kubernetes.core", outside::CLUSTER),
    ("community.kubernetes", outside::CLUSTER),
];

const WITH_EFFECTS: [&str; 9] =
    ["hashi_vault", "k8s", "lines", "password", "pipe", "url", "vault_kv1_get", "vault_kv2_get", "vault_read"];

/// The terms of the others only say where to look, or come back as they are.
const MADE_OF_THEIR_TERMS: [&str; 3] = ["lines", "pipe", "sequence"];

/// `lookup(...)`, or `query(...)` if a list is wanted.
pub(crate) fn call(context: &Context, mut arguments: Arguments, want_list: bool) -> Result<Value> {
    let want_list = arguments.named.remove("wantlist").is_some_and(|wanted| wanted.is_truthy()) || want_list;
    let errors = arguments.named.remove("errors").map_or("strict".into(), |errors| errors.to_string());
    arguments.named.remove("allow_unsafe");
    let (name, terms) = arguments.positional.split_first().ok_or_else(|| Error::new("a lookup needs a name"))?;
    let name = name.clone().defined()?.to_string();
    let items = match run(context, PluginKind::Lookup.find(&name)?, &name, terms.to_vec(), arguments.named) {
        Ok(items) => items,
        Err(error) if !matches!(errors.as_str(), "warn" | "ignore") => return deferring_undefined(Err(error)),
        Err(error) => {
            if errors == "warn" {
                context.warn(error);
            }
            return Ok(want_list.then(Vec::new).into());
        }
    };
    Ok(match (&items[..], items.iter().map(Value::as_str).collect::<Option<Vec<_>>>()) {
        _ if want_list || items.is_empty() => items.into(),
        ([single], _) => single.clone(),
        (_, Some(texts)) => texts.join(",").into(),
        _ => items.into(),
    })
}

fn run(context: &Context, plugin: &Plugin, name: &str, terms: Vec<Value>, named: Map) -> Result<Vec<Value>> {
    context.note_impurity();
    if plugin.names().any(|name| WITH_EFFECTS.contains(&name)) {
        context.templar().before_effect()?;
    }
    let items = plugin.deriving(plugin.names().any(|name| MADE_OF_THEIR_TERMS.contains(&name))).run(
        context,
        terms.into(),
        Arguments { positional: Vec::new(), named },
        || format!("lookup '{name}'"),
    )?;
    Ok(items.as_list().unwrap_or_default().to_vec())
}

pub(crate) fn for_loop(context: &Context, name: &str, terms: &Value) -> Result<Vec<Value>> {
    let plugin = PluginKind::Lookup.find(name)?;
    let is = |short: &str| plugin.names().any(|known| known == short);
    let mut terms = context.force(terms).defined()?;
    if is("first_found") {
        terms = without_undefined(&terms);
    }
    let terms = match &terms {
        Value::Map(map) if is("items") && context.before_2_19() => map.keys().cloned().collect(),
        single => single.one_or_many().to_vec(),
    };
    let items = context.finish(&run(context, plugin, name, terms, Map::new())?.into())?;
    Ok(items.as_list().unwrap_or_default().to_vec())
}

fn without_undefined(value: &Value) -> Value {
    let is_kept = |value: &Value| !matches!(value, Value::Undefined(error) if error.kind() == ErrorKind::Undefined);
    match value {
        Value::List(items) => items.iter().filter(|item| is_kept(item)).map(without_undefined).collect(),
        Value::Map(map) => {
            Value::map(map.iter().filter(|(_, v)| is_kept(v)).map(|(key, value)| (key, without_undefined(value))))
        }
        other => other.clone(),
    }
}

/// Looks up each term, which must be text, and joins the lists that result.
pub(super) fn each(c: &Call<'_>, mut look_up: impl FnMut(&str) -> Result<Vec<Value>>) -> Result<Value> {
    let mut items = Vec::new();
    for term in c.items()? {
        items.extend(look_up(term.as_str().ok_or_else(|| expected("text as a term", &term))?)?);
    }
    Ok(items.into())
}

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
    settled("varnames", "", |c| each(c, |pattern| Ok(matching_names(c, pattern)?.iter().map(Value::from).collect()))),
    settled("inventory_hostnames", "", |c| {
        let matcher =
            c.context.options().match_hosts.as_ref().ok_or_else(|| Error::new("there is no inventory here"))?;
        let patterns: Vec<String> =
            super::filters::lists::flatten(&c.items()?, 1, true).iter().map(Value::to_string).collect();
        Ok(Value::list(matcher(&patterns.join(","))?))
    }),
    settled("config", "on_missing", |c| {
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
    let matching = |name: String| regex.is_match(&name).map(|found| found.then_some(name)).transpose();
    Ok(c.context.scope.all_names()?.into_iter().filter_map(matching).collect::<Result<_, _>>()?)
}
