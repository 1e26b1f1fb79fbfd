//! Lists, maps and texts that share their structure, beside plain ones. Each step starts from some earlier version.

use fastrand::Rng;
use indexmap::{IndexMap, IndexSet};

use super::*;

const STEPS: usize = 300;

/// Few enough that they repeat, and of every kind that [`Holds`] tells apart.
fn any_value(rng: &mut Rng, variety: i64) -> Value {
    let number = rng.i64(0..variety);
    match rng.u8(0..40) {
        0 => Value::Omit,
        1 => Value::list([Value::list([number])]),
        2 => Value::map([("key", number)]),
        3 => Value::Bytes([0xff].into()),
        4..10 => Value::Float(number as f64),
        10..20 => format!("Text {number}").into(),
        20..30 => format!("text {number}").into(),
        _ => number.into(),
    }
}

/// Mostly the latest.
fn some_version<T: Clone>(rng: &mut Rng, versions: &[T]) -> T {
    versions[if rng.u8(0..8) == 0 { rng.usize(..versions.len()) } else { versions.len() - 1 }].clone()
}

fn without_repeats(items: &[Value], case: Case) -> Vec<Value> {
    let key = |item: &Value| match (case, item.as_str()) {
        (Case::Insensitive, Some(text)) => text.to_lowercase().into(),
        _ => item.clone(),
    };
    let mut seen = IndexSet::new();
    items.iter().filter(|item| seen.insert(key(item))).cloned().collect()
}

/// It tells `1` from `1.0`, which are equal.
fn shown<'a>(items: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    items.into_iter().map(Value::repr).collect()
}

#[test]
fn a_list_is_as_a_vector() {
    for (seed, variety) in [(1, 40), (2, 400), (3, 1_000_000), (4, 1_000_000)] {
        let mut rng = Rng::with_seed(seed);
        let first = Vec::from_iter((0..40).map(|number| Value::from(-number)));
        let mut versions = vec![(List::default(), Vec::new()), (first.clone().into(), first)];
        for _ in 0..STEPS {
            let (list, plain) = some_version(&mut rng, &versions);
            let more = Vec::from_iter((0..rng.usize(0..4)).map(|_| any_value(&mut rng, variety)));
            let case = if rng.bool() { Case::Sensitive } else { Case::Insensitive };
            let (list, plain) = match rng.u8(0..8) {
                0 => (list.distinct(case), without_repeats(&plain, case)),
                1 | 2 => (List::from(more.clone()).concat(&list), [more, plain].concat()),
                _ => (list.concat(&more.clone().into()), [plain, more].concat()),
            };
            for sought in [rng.choice(&plain).cloned().unwrap_or_default(), any_value(&mut rng, variety)] {
                assert_eq!(list.position(&sought), plain.iter().position(|item| *item == sought), "seed {seed}");
            }
            versions.push((list, plain));
        }
        for (list, plain) in versions {
            assert_eq!(shown(list.iter()), shown(&plain), "seed {seed}");
            assert_eq!((&list[..], list.last(), list.get(plain.len())), (&plain[..], plain.last(), None));
            assert_eq!(list.holds(), List::from(plain).holds(), "seed {seed}");
        }
    }
}

#[test]
fn a_map_is_as_an_index_map() {
    for (seed, variety) in [(1, 20), (2, 60), (3, 1_000_000)] {
        let mut rng = Rng::with_seed(seed);
        let mut versions = vec![(Map::new(), IndexMap::<Value, Value>::new())];
        for _ in 0..2 * STEPS {
            let (mut map, mut plain) = some_version(&mut rng, &versions);
            let (key, value) = (any_value(&mut rng, variety), any_value(&mut rng, variety));
            match (rng.u8(0..20), key.as_str()) {
                (0, Some(name)) => assert_eq!(map.remove(name), plain.shift_remove(&key)),
                (1, Some(name)) => {
                    let set = |old: &mut Value| std::mem::replace(old, value.clone());
                    assert_eq!(map.get_mut(name).map(set), plain.get_mut(&key).map(set));
                }
                _ => assert_eq!(map.insert(&key, &value), plain.insert(key.clone(), value)),
            }
            assert_eq!(map.get_key(&key), plain.get(&key), "seed {seed}");
            assert_eq!(map.holds(), Map::from_iter(&plain).holds(), "seed {seed}");
            versions.push((map, plain));
        }
        for (map, plain) in versions.into_iter().step_by(5) {
            assert_eq!((shown(map.keys()), shown(map.values())), (shown(plain.keys()), shown(plain.values())));
            assert!(plain.iter().all(|(key, value)| key.as_str().is_none_or(|name| map.get(name) == Some(value))));
            assert_eq!(Vec::from_iter(map), Vec::from_iter(plain), "seed {seed}");
        }
    }
}

#[test]
fn keys_with_one_hash_stay_apart() {
    let mut map = Map::from_iter((0..40).map(|number| (number, number)));
    let original = map.clone();
    map.extend((0..3).map(|number| (Time::Delta(number), number)));
    let found = [0, 1, 2, 3].map(|number| map.get_key(&Time::Delta(number).into()).and_then(Value::as_int));
    assert_eq!((found, original.len()), ([Some(0), Some(1), Some(2), None], 40));
}

#[test]
fn a_record_is_as_any_map() {
    let (mut rng, mut records) = (Rng::with_seed(1), Records::default());
    for _ in 0..STEPS {
        let count = if rng.u8(0..4) == 0 { rng.usize(0..70) } else { 64 };
        let entries = Vec::from_iter((0..count).map(|key| (Value::from(key), any_value(&mut rng, 2))));
        let (mut record, mut plain) = (records.make(entries.clone()), Map::from_iter(entries));
        assert_eq!((format!("{record:?}"), &plain), (format!("{plain:?}"), &record));
        assert_eq!(record.insert(3, "changed"), plain.insert(3, "changed"));
        assert_eq!(format!("{record:?}"), format!("{plain:?}"));
    }
}

#[test]
fn a_joined_text_is_as_a_string() {
    let mut rng = Rng::with_seed(1);
    let stray = hostwright_ostext::from_bytes(b"\xff").into_owned();
    let mut versions = vec![(Text::default(), String::new())];
    for step in 0..STEPS {
        let (text, plain) = some_version(&mut rng, &versions);
        let more = if step == STEPS / 2 { stray.clone() } else { format!("é{step}").repeat(rng.usize(0..40)) };
        versions.push(match rng.bool() {
            true => (text.concat(&more.as_str().into()), plain + &more),
            false => (Text::from(more.as_str()).concat(&text), more + &plain),
        });
    }
    for (text, plain) in versions {
        assert_eq!((text.len(), text.has_stray_bytes()), (plain.len(), plain.contains(&stray)));
        assert_eq!(text.unjoined_bytes().next_back(), plain.bytes().next_back());
        assert_eq!(text.as_str(), plain);
    }
}
