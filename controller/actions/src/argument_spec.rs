//! `validate_argument_spec`, which also runs before a role that has a specification.

use hostwright_catalog::Bound;
use hostwright_engine::{Context, TaskResult};
use hostwright_lang::mask::Secrecy;
use hostwright_lang::{Error, Map, Result, Value};

pub(crate) fn validate(context: &Context, bound: &Bound) -> Result<TaskResult> {
    let mapping = |name: &str| match bound.values.get(name) {
        Some(value) => value.as_map().cloned().ok_or_else(|| Error::new(format!("`{name}` must be a mapping"))),
        None => Ok(Map::new()),
    };
    let spec = mapping("argument_spec")?;
    let mut given = Map::new();
    for name in spec.keys() {
        let value = context.scope().get(&name.to_string()).map(|raw| context.render(&raw)).transpose()?;
        given.extend(value.filter(|value| !matches!(value, Value::Omit)).map(|value| (name.clone(), value)));
    }
    given.extend(mapping("provided_arguments")?);

    hide_secrets(context, &spec, &given);

    let mut errors = Vec::new();
    check_options(&spec, &given, "", &mut errors);
    let mut result = match errors.as_slice() {
        [] => TaskResult::of([("msg", "The arg spec validation passed")]),
        _ => TaskResult::failure(format!("Validation of arguments failed:\n{}", errors.join("\n"))),
    };
    if !errors.is_empty() {
        result.values.extend([("argument_errors", Value::list(errors)), ("argument_spec_data", spec.into())]);
    }
    result.values.insert("validate_args_context", mapping("validate_args_context")?);
    Ok(result)
}

/// The values of the options that are marked `no_log`, at any depth.
fn hide_secrets(context: &Context, spec: &Map, given: &Map) {
    for (name, rules) in spec {
        let names = [name].into_iter().chain(list_of(rules, "aliases"));
        for value in names.filter_map(|name| given.get_key(name)).chain(rules.get("default")) {
            if rules.get("no_log").and_then(Value::to_bool) == Some(true) {
                context.templar().options().secrets.mask.add_value(value, Secrecy::Password);
            } else if let Some(options) = rules.get("options").and_then(Value::as_map) {
                value
                    .one_or_many()
                    .iter()
                    .filter_map(Value::as_map)
                    .for_each(|inner| hide_secrets(context, options, inner));
            }
        }
    }
}

fn check_options(spec: &Map, given: &Map, within: &str, errors: &mut Vec<String>) {
    let names_of = |name: &Value, rules: &Value| [std::slice::from_ref(name), list_of(rules, "aliases")].concat();
    for (name, rules) in spec {
        let value = names_of(name, rules).iter().find_map(|name| given.get_key(name));
        let required = rules.get("required").and_then(Value::to_bool).unwrap_or(false);
        match value {
            None if required => errors.push(format!("missing required arguments: {within}{name}")),
            Some(value) if !value.is_null() || required || rules.get("default").is_some_and(|d| !d.is_null()) => {
                check_value(rules, value, &format!("{within}{name}"), errors)
            }
            _ => {}
        }
    }
    let is_known = |key: &&Value| spec.iter().any(|(name, rules)| names_of(name, rules).contains(key));
    errors.extend(
        given.keys().filter(|key| !is_known(key)).map(|key| format!("{within}{key} is not a supported argument")),
    );
}

fn check_value(rules: &Value, value: &Value, name: &str, errors: &mut Vec<String>) {
    let kind = rules.get("type").and_then(Value::as_str).unwrap_or("str");
    let Some(value) = converted(kind, value) else {
        return errors
            .push(format!("argument '{name}' is of type {} and cannot be converted to {kind}", value.type_name()));
    };
    let items = value.as_list().filter(|_| kind == "list").unwrap_or(std::slice::from_ref(&value));
    let element = rules.get("elements").and_then(Value::as_str).filter(|_| kind == "list").unwrap_or("raw");
    let choices = list_of(rules, "choices");
    for item in items {
        let Some(item) = converted(element, item) else {
            errors.push(format!(
                "an element of '{name}' is of type {} and cannot be converted to {element}",
                item.type_name()
            ));
            continue;
        };
        let is_choice = |choice: &Value| {
            *choice == item || (["True", "False"].contains(&&*item.to_string()) && choice.to_bool() == item.to_bool())
        };
        if !choices.is_empty() && !choices.iter().any(is_choice) {
            let choices: Vec<String> = choices.iter().map(Value::to_string).collect();
            errors.push(format!("value of {name} must be one of: {}, got: {item}", choices.join(", ")));
        }
        if let Some((options, given)) = rules.get("options").and_then(Value::as_map).zip(item.as_map()) {
            check_options(options, given, &format!("{name}."), errors);
            check_relations(rules, options, given, name, errors);
        }
    }
}

/// The rules between the options of one argument.
fn check_relations(rules: &Value, options: &Map, given: &Map, name: &str, errors: &mut Vec<String>) {
    let as_given = |option: &Value| {
        let aliases = options.get_key(option).map_or(&[][..], |rules| list_of(rules, "aliases"));
        [option].into_iter().chain(aliases).find_map(|name| given.get_key(name))
    };
    let value = |option: &Value| as_given(option).or(options.get_key(option)?.get("default").filter(|d| !d.is_null()));
    let names = |group: &Value| group.one_or_many().to_vec();
    let count = |group: &Value| names(group).iter().filter(|option| value(option).is_some()).count();
    let mut refuse = |cause: String, group: &Value| {
        let group: Vec<String> = names(group).iter().map(Value::to_string).collect();
        errors.push(format!("{name} {cause} {}", group.join(", ")));
    };
    for group in list_of(rules, "mutually_exclusive") {
        if names(group).iter().filter_map(as_given).count() > 1 {
            refuse("takes only one of".into(), group);
        }
    }
    for group in list_of(rules, "required_one_of").iter().filter(|group| count(group) == 0) {
        refuse("needs one of".into(), group);
    }
    for group in list_of(rules, "required_together") {
        if (1..names(group).len()).contains(&count(group)) {
            refuse("needs all or none of".into(), group);
        }
    }
    for (option, group) in rules.get("required_by").and_then(Value::as_map).into_iter().flat_map(Map::iter) {
        if value(option).is_some_and(|value| !value.is_null()) && count(group) < names(group).len() {
            refuse(format!("has {option}, so it needs"), group);
        }
    }
    for rule in list_of(rules, "required_if") {
        let Some([option, wanted, group, rest @ ..]) = rule.as_list() else { continue };
        let kind = options.get_key(option).and_then(|rules| rules.get("type")?.as_str()).unwrap_or("str");
        let one_will_do = rest.first().is_some_and(Value::is_truthy);
        if value(option).and_then(|value| converted(kind, value)).as_ref() == Some(wanted)
            && count(group) < if one_will_do { 1 } else { names(group).len() }
        {
            refuse(format!("has {option}={wanted}, so it needs{}", if one_will_do { " one of" } else { "" }), group);
        }
    }
}

fn list_of<'a>(rules: &'a Value, key: &str) -> &'a [Value] {
    rules.get(key).and_then(Value::as_list).unwrap_or_default()
}

fn converted(kind: &str, value: &Value) -> Option<Value> {
    use hostwright_catalog::coerce;
    match kind {
        "raw" => Some(value.clone()),
        _ if value.is_null() => (kind == "str").then(|| "".into()),
        "bool" => value.to_bool().map(Value::from),
        "int" => coerce::whole_number(value).map(Value::from),
        "float" => coerce::number(value).map(Value::from),
        "list" => coerce::list(value).ok().map(Value::from),
        "dict" => coerce::mapping(value).ok().map(Value::from),
        _ => Some(value.to_string().into()),
    }
}
