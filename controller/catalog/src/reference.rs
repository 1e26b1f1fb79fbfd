//! The module reference, from the comments in the `.proto` files.

use std::collections::BTreeSet;

use hostwright_lang::plugin::{PluginKind, Registry};
use prost_reflect::{FieldDescriptor, FileDescriptor, MessageDescriptor};

use super::spec::{Arg, Module, Shape, args_of, returns_of, shape_of};

const WIDTH: usize = 100;

fn comment(file: &FileDescriptor, path: &[i32]) -> String {
    let places = file.file_descriptor_proto().source_code_info.iter().flat_map(|info| &info.location);
    let text = places.filter(|place| place.path == path).map(|place| place.leading_comments()).collect::<String>();
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub(super) fn about_module(module: &Module) -> String {
    comment(&module.message().parent_file(), module.message().path())
}

pub(super) fn about_field(field: &FieldDescriptor) -> String {
    comment(&field.parent_file(), field.path())
}

pub fn index(modules: &[Module]) -> String {
    let line = |module: &Module| {
        let about = about_module(module);
        format!("{:<23} {}\n", module.offered_name(), about.split_inclusive(". ").next().unwrap_or_default().trim())
    };
    modules.iter().map(line).collect()
}

pub fn plugins(registry: &Registry) -> String {
    let kinds = [("Filters", PluginKind::Filter), ("Tests", PluginKind::Test), ("Lookups", PluginKind::Lookup)];
    kinds.map(|(title, kind)| format!("{title}:\n{}", wrapped(&registry.names(kind).join(" "), 2))).join("\n")
}

/// YAML for ansible-lint, which otherwise refuses a module whose collection is not installed.
pub fn mock_modules(modules: &[Module]) -> String {
    let names = modules.iter().flat_map(|module| &module.spec.names);
    let names: BTreeSet<_> = names.filter(|name| !name.starts_with("ansible.builtin.")).collect();
    names.iter().fold("mock_modules:\n".to_owned(), |list, name| format!("{list}  - {name}\n"))
}

pub fn page(module: &Module) -> String {
    let spec = &module.spec;
    let mut page = format!("{}\n\n{}\nArguments:\n", spec.names.join(", "), wrapped(&about_module(module), 0));
    page += &arguments(module.args(), 2);
    page.extend(
        module
            .message()
            .get_field_by_name(&spec.rest)
            .map(|rest| format!("  ...\n{}", wrapped(&about_field(&rest), 6))),
    );

    let list = |rule: &String| rule.replace(' ', ", ");
    let rules = (Some(&spec.free_form).filter(|name| !name.is_empty()).into_iter())
        .map(|name| format!("Text after the module's name is `{name}`."))
        .chain(spec.mutually_exclusive.iter().map(|rule| format!("At most one of: {}.", list(rule))))
        .chain(spec.required_one_of.iter().map(|rule| format!("At least one of: {}.", list(rule))))
        .chain(spec.required_together.iter().map(|rule| format!("All or none of: {}.", list(rule))))
        .chain(spec.required_by.iter().map(|rule| format!("{}.", rule.replacen(' ', " needs ", 1))));
    let rules: String = rules.map(|rule| format!("  {rule}\n")).collect();
    if !rules.is_empty() {
        page.push_str(&format!("\nRules:\n{rules}"));
    }
    let result = module.message().parent_pool().get_message_by_name(&format!("hostwright.v1.{}", spec.returns));
    page.extend(result.map(|result| format!("\nReturns:\n{}", returns(&result, 2))));
    page
}

fn arguments(args: &[Arg], indent: usize) -> String {
    let describe = |arg: &Arg| {
        let mut facts =
            vec![if arg.spec.path { type_name(&arg.field).replace("text", "path") } else { type_name(&arg.field) }];
        if arg.spec.required {
            facts.push("required".to_owned());
        }
        facts.extend(arg.spec.default.as_ref().map(|default| format!("default {}", default.escape_debug())));
        if arg.spec.secret {
            facts.push("secret".to_owned());
        }
        if !arg.spec.aliases.is_empty() {
            facts.push(format!("also {}", arg.spec.aliases.join(", ")));
        }
        let about = if arg.spec.refused.is_empty() {
            about_field(&arg.field)
        } else {
            format!("Not supported: {}.", arg.spec.refused)
        };
        let options = match shape_of(&arg.field) {
            Shape::Record(record) => arguments(&args_of(&record), indent + 4),
            _ => String::new(),
        };
        format!("{:indent$}{} ({})\n{}{options}", "", arg.name, facts.join("; "), wrapped(&about, indent + 4))
    };
    args.iter().map(describe).collect()
}

fn returns(message: &MessageDescriptor, indent: usize) -> String {
    let describe = |(name, field, spec): (String, FieldDescriptor, hostwright_proto::ReturnSpec)| {
        let kind = if spec.integer { "int".into() } else { type_name(&field) };
        let line = format!("{:indent$}{name} ({kind})\n{}", "", wrapped(&about_field(&field), indent + 4));
        match shape_of(&field) {
            Shape::Record(inner) if spec.flatten => returns(&inner, indent),
            Shape::Record(inner) => line + &returns(&inner, indent + 4),
            _ => line,
        }
    };
    returns_of(message).map(describe).collect()
}

fn type_name(field: &FieldDescriptor) -> String {
    let name = match shape_of(field) {
        Shape::Text | Shape::Bytes => "text".to_owned(),
        Shape::Boolean => "boolean".to_owned(),
        Shape::Integer => "integer".to_owned(),
        Shape::Number => "number".to_owned(),
        Shape::Choice(choices) => {
            choices.into_iter().flat_map(|(_, spellings)| spellings).collect::<Vec<_>>().join(" | ")
        }
        Shape::Mode => "permissions".to_owned(),
        Shape::Open | Shape::Json => "any value".to_owned(),
        Shape::TextList => "list of text".to_owned(),
        Shape::OpenMap | Shape::Record(_) => "mapping".to_owned(),
    };
    if field.is_map() {
        format!("mapping of {name}")
    } else if field.is_list() {
        format!("list of {name}")
    } else {
        name
    }
}

fn wrapped(text: &str, indent: usize) -> String {
    let margin = " ".repeat(indent);
    let options = textwrap::Options::new(WIDTH).initial_indent(&margin).subsequent_indent(&margin).break_words(false);
    if text.is_empty() { String::new() } else { textwrap::fill(text, options) + "\n" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_module_and_argument_is_described() {
        for module in crate::documented_modules() {
            assert_ne!(about_module(&module), "", "{}", module.name());
            for arg in module.args().iter().filter(|arg| arg.spec.refused.is_empty()) {
                assert_ne!(about_field(&arg.field), "", "{} {}", module.name(), arg.name);
            }
        }
    }
}
