//! A JSON Schema of playbooks and task files, for completion and hints in editors.

use serde_json::{Map, Value, json};

use super::reference::{about_field, about_module};
use super::spec::{Arg, Module, Shape, args_of, shape_of};
use crate::keywords::all_keywords;

pub fn of_playbooks(modules: &[Module]) -> Value {
    let keywords = |place: char| -> Map<String, Value> {
        let holds_tasks = ["block", "rescue", "always", "tasks", "pre_tasks", "post_tasks", "handlers"];
        let tasks = json!({"type": ["array", "null"], "items": {"$ref": "#/definitions/task"}});
        let here = all_keywords().filter(|(_, places)| places.contains(place));
        here.map(|(name, _)| (name.to_owned(), if holds_tasks.contains(&name) { tasks.clone() } else { json!({}) }))
            .collect()
    };
    let (mut definitions, mut task) = (Map::new(), keywords('T'));
    task.extend(keywords('B'));
    for module in modules {
        let mut arguments = mapping_of(module.args(), !module.spec.rest.is_empty());
        arguments["type"] = json!(["object", "string", "null"]);
        arguments["description"] = about_module(module).into();
        definitions.insert(module.name().to_owned(), arguments);
        let full = module.spec.names.iter().map(String::as_str);
        let names = full.clone().chain(full.map(super::short_name).filter(|_| !module.is_our_own()));
        task.extend(names.map(|name| (name.to_owned(), json!({"$ref": format!("#/definitions/{}", module.name())}))));
    }
    // A task may name a module that hostwright lacks, so other keys are allowed in it.
    definitions.insert("task".into(), json!({"type": "object", "properties": task}));
    definitions
        .insert("play".into(), json!({"type": "object", "properties": keywords('P'), "additionalProperties": false}));
    definitions.insert("template".into(), json!({"type": "string", "pattern": "\\{[{%]"}));
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A playbook or a file of tasks",
        "type": ["array", "null"],
        "items": {"if": {"required": ["hosts"]}, "then": {"$ref": "#/definitions/play"}, "else": {"$ref": "#/definitions/task"}},
        "definitions": definitions,
    })
}

/// Nothing is required here, since `args` and `module_defaults` can supply it.
fn mapping_of(args: &[Arg], takes_others: bool) -> Value {
    let usable = args.iter().filter(|arg| arg.spec.refused.is_empty());
    let properties: Map<String, Value> = usable
        .flat_map(|arg| [&arg.name].into_iter().chain(&arg.spec.aliases).map(|name| (name.clone(), of_argument(arg))))
        .collect();
    json!({"type": "object", "properties": properties, "additionalProperties": takes_others})
}

fn of_argument(arg: &Arg) -> Value {
    let single = match shape_of(&arg.field) {
        _ if arg.field.is_map() => json!({}),
        Shape::Boolean => {
            json!({"enum": [true, false, "yes", "no", "true", "false", "True", "False", "on", "off", 1, 0]})
        }
        Shape::Integer | Shape::Number => json!({"type": ["number", "string"], "pattern": "^-?[0-9.]+$"}),
        Shape::Choice(choices) => {
            let words = choices.into_iter().flat_map(|(_, spellings)| spellings);
            json!({"enum": words.flat_map(|word| word.parse::<bool>().ok().map(Value::from).into_iter().chain([word.into()])).collect::<Vec<_>>()})
        }
        Shape::Mode => json!({"type": ["string", "integer"]}),
        Shape::Record(record) => mapping_of(&args_of(&record), false),
        // Ansible turns any value into text.
        Shape::Text | Shape::Bytes | Shape::TextList | Shape::Open | Shape::OpenMap | Shape::Json => json!({}),
    };
    let mut forms = vec![single.clone(), json!({"$ref": "#/definitions/template"}), json!({"type": "null"})];
    forms.extend(arg.field.is_list().then(
        || json!({"type": ["array", "string"], "items": {"anyOf": [single, {"$ref": "#/definitions/template"}]}}),
    ));
    let mut schema = json!({"description": about_field(&arg.field), "anyOf": forms});
    if let Some(default) = &arg.spec.default {
        schema["default"] = serde_json::from_str(default).unwrap_or_else(|_| default.as_str().into());
    }
    schema
}
