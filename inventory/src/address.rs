//! Host names as sources write them: with ranges and a port.

use hostwright_lang::{Error, Result};

/// The most hosts that one name may expand to.
const RANGE_LIMIT: usize = 100_000;

/// Splits `name:22` and `[2001:db8::1]:22`. Colons in ranges and in a bare IPv6 address belong to the name.
pub fn split_port(address: &str) -> (&str, Option<u16>) {
    let Some((name, Ok(port))) = address.rsplit_once(':').map(|(name, port)| (name, port.parse())) else {
        return (address, None);
    };
    let bracketed = name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    match bracketed.filter(|inner| inner.parse::<std::net::IpAddr>().is_ok()) {
        Some(inner) => (inner, Some(port)),
        None if split_outside_brackets(name, ':').len() == 1 => (name, Some(port)),
        None => (address, None),
    }
}

pub(crate) fn split_outside_brackets(text: &str, separator: char) -> Vec<&str> {
    let mut inside = false;
    text.split(|character| {
        inside = character == '[' || (inside && character != ']');
        character == separator && !inside
    })
    .collect()
}

/// Every name that `web[01:03]` or `rack[a:c]-[1:9:2]` stands for.
pub(crate) fn expand(pattern: &str) -> Result<Vec<String>> {
    let mut names = vec![String::new()];
    let mut rest = pattern;
    while let Some((head, (range, tail))) =
        rest.split_once('[').and_then(|(head, tail)| Some((head, tail.split_once(']')?)))
    {
        let steps = steps(range, RANGE_LIMIT / names.len().max(1))
            .map_err(|cause| Error::new(format!("the host range [{range}] {cause}")))?;
        names = names.iter().flat_map(|name| steps.iter().map(move |step| format!("{name}{head}{step}"))).collect();
        rest = tail;
    }
    Ok(names.into_iter().map(|name| name + rest).collect())
}

fn steps(range: &str, limit: usize) -> std::result::Result<Vec<String>, String> {
    const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    let (first, last, step) = match range.split(':').collect::<Vec<_>>()[..] {
        [first, last] => (first, last, 1),
        [first, last, step] => (first, last, step.parse().ok().filter(|step| *step > 0).ok_or("has a bad step")?),
        _ => return Err("must be written [first:last] or [first:last:step]".to_owned()),
    };
    let first = if first.is_empty() { "0" } else { first };
    let within_limit = |from: u64, to: u64| {
        if to.saturating_sub(from) / step as u64 >= limit as u64 {
            return Err(format!("makes more than {RANGE_LIMIT} hosts"));
        }
        Ok(())
    };
    let letter = |text: &str| LETTERS.find(text).filter(|_| text.len() == 1);
    if let (Some(from), Some(to)) = (letter(first), letter(last)) {
        let letters = LETTERS.get(from..=to).ok_or("runs backwards")?;
        within_limit(from as u64, to as u64)?;
        return Ok(letters.chars().step_by(step).map(String::from).collect());
    }
    let (Ok(from), Ok(to)) = (first.parse::<u64>(), last.parse::<u64>()) else {
        return Err("needs two numbers or two letters".to_owned());
    };
    let width = if first.len() > 1 && first.starts_with('0') { first.len() } else { 0 };
    if width > 0 && last.len() != width {
        return Err("needs the same number of digits at both ends".to_owned());
    }
    within_limit(from, to)?;
    Ok((from..=to).step_by(step).map(|number| format!("{number:0width$}")).collect())
}
