//! The filters, one file for each subject.

pub(super) mod dictionaries;
pub(super) mod hashes;
pub(super) mod lists;
mod markup;
pub(super) mod numbers;
mod paths;
mod secrets;
mod serial;
mod text;
pub(super) mod url;

use super::collections::{addresses, certificate, data, difference};
use super::{Tables, predicates};
use crate::plugin::{BUILTIN, Plugin, lenient, shallow, strict};
use crate::{Error, Value};

pub(super) const TABLES: Tables = &[
    (BUILTIN, LOGIC),
    (BUILTIN, dictionaries::FILTERS),
    (BUILTIN, hashes::FILTERS),
    (BUILTIN, lists::FILTERS),
    (BUILTIN, markup::FILTERS),
    (BUILTIN, numbers::FILTERS),
    (BUILTIN, paths::FILTERS),
    (BUILTIN, secrets::FILTERS),
    (BUILTIN, serial::FILTERS),
    (BUILTIN, text::FILTERS),
    (BUILTIN, url::FILTERS),
    ("community.general", data::GENERAL),
    ("community.crypto", certificate::FILTERS),
    ("ansible.utils", addresses::FILTERS),
    ("ansible.utils", data::UTILS),
    ("ansible.utils", difference::FILTERS),
];

const LOGIC: &[Plugin] = &[
    lenient("default d", "default_value boolean", |c| {
        let is_kept = predicates::is_defined(c)? && (c.input.is_truthy() || !c.flag("boolean"));
        Ok(if is_kept { c.input.clone() } else { c.given("default_value").cloned().unwrap_or("".into()) })
    })
    .moving_members(),
    lenient("mandatory", "msg", |c| match &c.input {
        Value::Undefined(error) if !predicates::is_defined(c)? => Err(Error::new(c.text_or("msg", error.message()))),
        value => Ok(value.clone()),
    })
    .moving_members(),
    lenient("ternary", "true_val false_val none_val", |c| match c.input.clone().defined()? {
        Value::Null if c.get("none_val").is_some() => c.need("none_val").cloned(),
        value => c.need(if value.is_truthy() { "true_val" } else { "false_val" }).cloned(),
    })
    .moving_members(),
    strict("bool", "", |c| match &c.input {
        Value::Null if c.context.before_2_19() => Ok(Value::Null),
        Value::Str(text) => Ok(matches!(text.to_lowercase().as_str(), "yes" | "on" | "1" | "true").into()),
        other => Ok((*other == 1.into()).into()),
    }),
    shallow("type_debug", "", |c| Ok(c.input.type_name().into())),
];
