//! `json_query`, and what it takes to get Python's answers from the library.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexSet;
use jmespath::{Rcvar, Variable};

use super::data::failed;
use super::query_order::{self, Orders};
use crate::plugin::Call;
use crate::{Error, Map, Result, Value, json};

/// Each level of a query's parentheses is a level of recursion in its parser.
const MAX_QUERY: usize = 4000;

/// What is noted of the input as it is converted for the library.
#[derive(Default)]
struct Input<'v> {
    /// By their addresses. Each host in `hostvars` has the same `groups`.
    converted: HashMap<usize, Rcvar>,
    originals: Orders,
    integers: Vec<&'v Value>,
}

impl<'v> Input<'v> {
    fn convert(&mut self, value: &'v Value) -> Result<Rcvar> {
        let address = match value {
            Value::List(items) | Value::Tuple(items) => items.identity(),
            Value::Map(map) => Arc::as_ptr(map).addr(),
            Value::Str(text) => text.identity(),
            scalar => {
                self.integers.extend(matches!(scalar, Value::Int(_) | Value::BigInt(_)).then_some(scalar));
                return Ok(Rcvar::new(Variable::from_json(&json::dump(scalar, None, false)?).map_err(failed)?));
            }
        };
        if let Some(known) = self.converted.get(&address) {
            return Ok(known.clone());
        }
        let converted = Rcvar::new(match value {
            Value::Str(text) => Variable::String(text.for_reading().to_string()),
            Value::Map(map) => {
                self.originals.entry(sorted_keys(map)).or_insert_with(|| map.keys().map(Value::to_string).collect());
                let entries = map.iter().map(|(key, member)| Ok((json::key_text(key)?, self.convert(member)?)));
                Variable::Object(entries.collect::<Result<_>>()?)
            }
            _ => {
                let items = value.as_sequence().into_iter().flat_map(|items| items.iter());
                Variable::Array(items.map(|item| self.convert(item)).collect::<Result<_>>()?)
            }
        });
        self.converted.insert(address, converted.clone());
        Ok(converted)
    }
}

pub(super) fn json_query(c: &Call<'_>) -> Result<Value> {
    let query = c.need_text("expr")?;
    if query.len() > MAX_QUERY {
        return Err(Error::new(format!("the query is longer than {MAX_QUERY} characters")));
    }
    // Python's JMESPath reads a literal that is not JSON as a string.
    let quote = |(index, part): (usize, &str)| {
        if index % 2 == 1 && json::parse(part).is_err() {
            json::dump(&part.trim().into(), None, false)
        } else {
            Ok(part.to_owned())
        }
    };
    let strict = query.split('`').enumerate().map(quote).collect::<Result<Vec<_>>>()?.join("`");
    let mut input = Input::default();
    let data = input.convert(&c.input)?;
    let Input { originals, integers, .. } = input;
    refuse_rounded_comparison(&integers, &query)?;
    let found = query_order::search(&strict, data, originals.clone()).map_err(failed)?;
    let found = restore_order(&json::from_serde(serde_json::to_value(&*found).map_err(failed)?), &originals, &query);
    let mut rounded: HashMap<u64, HashSet<&Value>> = HashMap::new();
    for number in integers.into_iter().filter(|number| number.as_int().is_none()) {
        rounded.entry(number.as_float().unwrap_or_default().to_bits()).or_default().insert(number);
    }
    if rounded.is_empty() { Ok(found) } else { restore_integers(&found, &rounded) }
}

/// The library compares numbers as floats, to within their last digit.
fn refuse_rounded_comparison(integers: &[&Value], query: &str) -> Result<()> {
    const EXACT_BELOW: f64 = (1_u64 << 51) as f64;
    if !["==", "!=", "<", ">", "sort", "max", "min", "contains", "sum"].iter().any(|word| query.contains(word)) {
        return Ok(());
    }
    let literals = Vec::from_iter(query.split('`').filter_map(Value::from_digits));
    let all = BTreeMap::from_iter(integers.iter().copied().chain(&literals).map(|n| (n.as_big(), n)));
    let sizes = all.into_values().filter_map(Value::as_float).map(f64::abs);
    let mut sizes = Vec::from_iter(sizes.filter(|size| *size >= EXACT_BELOW));
    sizes.sort_by(f64::total_cmp);
    match sizes.array_windows().find(|[low, high]| high - low <= high * 2.0 * f64::EPSILON) {
        Some([near, _]) => Err(Error::new(format!("several integers near {near:e} cannot be told apart"))
            .hint("use `selectattr`, or make text of them")),
        None => Ok(()),
    }
}

/// The library holds a long integer as a float. `rounded` has the integers that each such float stands for.
fn restore_integers(value: &Value, rounded: &HashMap<u64, HashSet<&Value>>) -> Result<Value> {
    match value {
        Value::List(items) => items.iter().map(|item| restore_integers(item, rounded)).collect(),
        Value::Map(map) => {
            let entries = map.iter().map(|(key, member)| Ok((key, restore_integers(member, rounded)?)));
            Ok(entries.collect::<Result<Map>>()?.into())
        }
        Value::Float(float) if let Some(integers) = rounded.get(&float.to_bits()) => match Vec::from_iter(integers)[..]
        {
            [&only] => Ok(only.clone()),
            _ => {
                Err(Error::new(format!("several integers near {value} cannot be told apart")).hint("make text of them"))
            }
        },
        other => Ok(other.clone()),
    }
}

fn sorted_keys(map: &Map) -> Vec<String> {
    let mut keys = Vec::from_iter(map.keys().map(Value::to_string));
    keys.sort();
    keys
}

/// The library sorts keys. They are put back as the input had them, or else as the query names them.
fn restore_order(value: &Value, originals: &Orders, query: &str) -> Value {
    match value {
        Value::List(items) => items.iter().map(|item| restore_order(item, originals, query)).collect(),
        Value::Map(map) => {
            let original = originals.get(&sorted_keys(map)).map(IndexSet::<&String>::from_iter);
            let mut entries: Vec<_> = map.iter().collect();
            entries.sort_by_cached_key(|(key, _)| match &original {
                Some(original) => original.get_index_of(&key.to_string()),
                None => query.find(&format!("{key}:")).or_else(|| query.find(&format!("{key}\":"))),
            });
            Value::map(entries.into_iter().map(|(key, member)| (key, restore_order(member, originals, query))))
        }
        other => other.clone(),
    }
}
