//! `ansible.utils.fact_diff`.

use hostwright_pyregex::Flags;
use similar::TextDiff;

use crate::plugin::{Call, Plugin, expected, strict};
use crate::python::regex::compile;
use crate::{Error, Result, Value, json};

pub(in crate::builtin) const FILTERS: &[Plugin] = &[strict("fact_diff", "after plugin common", fact_diff)];

/// The lines of a unified diff with all of its context, as the text of a list.
fn fact_diff(c: &Call<'_>) -> Result<Value> {
    if c.flag("common") {
        return Err(Error::unsupported("`common` is not supported"));
    }
    let skipped =
        c.get("plugin").and_then(|plugin| plugin.get("vars")?.get("skip_lines")).map_or(&[][..], Value::one_or_many);
    let skipped = skipped
        .iter()
        .map(|pattern| compile(&format!("\\A(?:{pattern})"), Flags::default()))
        .collect::<Result<Vec<_>>>()?;
    let text = |side: &Value| -> Result<String> {
        let whole = match side {
            Value::Map(_) => json::dump(side, Some(4), true)? + "\n",
            Value::List(items) => items.iter().map(|item| format!("{item}\n")).collect(),
            other => other.as_str().ok_or_else(|| expected("text, a list or a mapping", other))?.to_owned(),
        };
        let is_kept = |line: &&str| !skipped.iter().any(|pattern| pattern.is_match(line).unwrap_or(false));
        Ok(String::from_iter(whole.split_inclusive('\n').filter(is_kept)))
    };
    let (before, after) = (text(&c.input)?, text(c.need("after")?)?);
    let context = before.len() + after.len();
    let diff = TextDiff::from_lines(&before, &after)
        .unified_diff()
        .context_radius(context)
        .header("before", "after")
        .to_string();
    Ok(Value::list(diff.split('\n').filter(|_| !diff.is_empty())).repr().into())
}
