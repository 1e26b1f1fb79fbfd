//! Compiled patterns, kept as Python's `re` keeps them: `map` applies one many times, and every host applies the same.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

use hostwright_pyregex::{Flags, Regex};

use crate::Result;
use crate::sync::lock;

const REMEMBERED: usize = 512;

static CACHE: LazyLock<Mutex<HashMap<(String, Flags), Regex>>> = LazyLock::new(Mutex::default);

pub(crate) fn compile(pattern: &str, flags: Flags) -> Result<Regex> {
    let key = (pattern.to_owned(), flags);
    if let Some(regex) = lock(&CACHE).get(&key) {
        return Ok(regex.clone());
    }
    let regex = Regex::new(pattern, flags)?;
    let mut cache = lock(&CACHE);
    if cache.len() >= REMEMBERED {
        cache.clear();
    }
    cache.insert(key, regex.clone());
    Ok(regex)
}
