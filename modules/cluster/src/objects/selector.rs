//! Label selectors, for definitions that are not in a cluster yet.

use hostwright_host::failure::{Result, refuse};
use serde_json::Value;

pub(super) fn selects(selectors: &[String], labels: &Value) -> Result<bool> {
    let mut depth = 0_i32;
    let whole = selectors.join(",");
    let terms = whole.split(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ',' && depth == 0
    });
    let held: Result<Vec<bool>> =
        terms.map(str::trim).filter(|term| !term.is_empty()).map(|term| holds(term, labels)).collect();
    Ok(held?.into_iter().all(|holds| holds))
}

fn holds(term: &str, labels: &Value) -> Result<bool> {
    let is = |key: &str, value: &str| labels[key.trim()] == value.trim();
    if let Some((head, set)) = term.strip_suffix(')').and_then(|term| term.split_once('(')) {
        return match head.split_whitespace().collect::<Vec<_>>()[..] {
            [key, how @ ("in" | "notin")] => Ok(set.split(',').any(|value| is(key, value)) == (how == "in")),
            _ => refuse!("{term:?} is not a label selector"),
        };
    }
    Ok(match (term.split_once("!="), term.split_once('='), term.strip_prefix('!')) {
        (Some((key, value)), ..) => !is(key, value),
        (_, Some((key, value)), _) => is(key, value.trim_start_matches('=')),
        _ if term.contains([' ', '(', ')']) => refuse!("{term:?} is not a label selector"),
        (.., Some(key)) => labels[key].is_null(),
        _ => !labels[term].is_null(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_term() {
        let labels = serde_json::json!({"a": "1", "b": "2"});
        for (selector, expected) in [
            ("a=1, b == 2, c!=3, a, !c", Some(true)),
            ("a in (0, 1),b notin (1),c notin (1)", Some(true)),
            ("a=1,b!=2", Some(false)),
            ("c in (1)", Some(false)),
            ("!a", Some(false)),
            ("a among (1)", None),
            ("a in (1", None),
        ] {
            assert_eq!(selects(&[selector.into()], &labels).ok(), expected, "{selector}");
        }
    }
}
