//! Values chosen from the state as Terraform's language names them, such as `random_password.token.result`.

use hostwright_lang::{Error, Result, Value, suggest};

use super::state::{Instance, State, member, without_type};

/// Older states do not mark what a provider calls sensitive, so an attribute's name counts too.
const SECRET_WORDS: [&str; 5] = ["password", "admin_pass", "secret", "token", "private_key"];

/// The part of an instance that a path such as `network[0].fixed_ip_v4` names.
pub(super) fn attribute<'i>(instance: &'i Instance, path: &str) -> Option<&'i Value> {
    let mut steps = Vec::new();
    for (index, piece) in path.split('"').enumerate() {
        let is_quoted = index % 2 == 1;
        steps.extend(piece.split(|c| !is_quoted && ".[]".contains(c)).filter(|step| !step.is_empty()));
    }
    steps.into_iter().try_fold(&instance.attributes, |part, step| member(part, &step.into())).map(without_type)
}

/// The parts of an instance that output must mask.
pub(super) fn secrets(instance: &Instance) -> Value {
    let mut found = instance.sensitive.clone();
    found.extend(instance.attributes.get("result").filter(|_| instance.kind == "random_password").cloned());
    let mut parts = vec![&instance.attributes];
    while let Some(part) = parts.pop() {
        parts.extend(part.as_list().into_iter().flatten());
        for (name, value) in part.as_map().into_iter().flatten() {
            if is_secret(&name.to_string()) { found.push(value.clone()) } else { parts.push(value) }
        }
    }
    found.iter().map(|value| without_type(value).clone()).collect()
}

pub(super) fn is_secret(name: &str) -> bool {
    SECRET_WORDS.iter().any(|word| name.to_lowercase().contains(word))
}

/// The value and the secrets of the instances that it is from, or `None` if the state has no such resource.
pub(super) fn resolve(state: &State, reference: &str) -> Result<Option<(Value, Value)>> {
    let take = |instance: &Instance, path: &str| {
        attribute(instance, path).cloned().ok_or_else(|| {
            let path = path.trim_start_matches('.');
            let error = Error::new(format!("{} has no attribute {path}", instance.address()));
            let names = instance.attributes.as_map().into_iter().flatten().filter_map(|(name, _)| name.as_str());
            suggest(path, names).iter().fold(error, |error, near| error.hint(format!("did you mean '{near}'?")))
        })
    };
    if let Some((resource, path)) = reference.split_once("[*]") {
        let all: Vec<_> = state.instances.iter().filter(|instance| instance.resource() == resource).collect();
        let values = all.iter().map(|instance| take(instance, path)).collect::<Result<Value>>()?;
        return Ok((!all.is_empty()).then(|| (values, all.into_iter().map(secrets).collect())));
    }
    let found = state.instances.iter().find_map(|instance| {
        let path = reference.strip_prefix(&instance.address())?;
        (path.is_empty() || path.starts_with('.')).then_some((instance, path))
    });
    found.map(|(instance, path)| Ok((take(instance, path)?, secrets(instance)))).transpose()
}
