//! Reads the annotations of `options.proto`.

use std::collections::HashMap;
use std::sync::OnceLock;

use hostwright_lang::Value;
use hostwright_proto::arg_spec::Syntax;
use hostwright_proto::{ArgSpec, ModuleSpec, ReturnSpec};
use hostwright_pyregex::{Flags, Regex};
use prost_reflect::{DescriptorPool, DynamicMessage, EnumDescriptor, FieldDescriptor, Kind, MessageDescriptor};

use super::outline;

pub struct Module {
    pub spec: &'static ModuleSpec,
    message_name: &'static str,
    /// The pool to read it from, if not its own.
    pool: Option<DescriptorPool>,
    reflected: OnceLock<(MessageDescriptor, Vec<Arg>)>,
    /// Its number in `Task`; none for a module of the controller's.
    pub(super) task_field: Option<u32>,
}

pub struct Arg {
    pub name: String,
    pub spec: ArgSpec,
    pub field: FieldDescriptor,
    /// The flattened messages that the field is inside, outermost first.
    pub(super) within: Vec<FieldDescriptor>,
}

/// What kind of value a field, or each item of a repeated one, holds.
pub(crate) enum Shape {
    Text,
    Bytes,
    Boolean,
    Integer,
    Number,
    /// Each choice's number and spellings.
    Choice(Vec<(i32, Vec<String>)>),
    Mode,
    Open,
    OpenMap,
    Json,
    TextList,
    Record(MessageDescriptor),
}

impl Module {
    /// Its task with no arguments. `None` for a module of the controller's.
    pub fn bare_task(&self) -> Option<hostwright_proto::Task> {
        let mut bytes = Vec::new();
        prost::encoding::bytes::encode(self.task_field?, &Vec::new(), &mut bytes);
        prost::Message::decode(&bytes[..]).ok()
    }

    pub(super) fn all(pool: Option<&DescriptorPool>) -> Vec<Self> {
        let numbers: HashMap<String, u32> = outline::variants("Task").map(|(number, name)| (name, number)).collect();
        let read = |(message_name, spec)| Self {
            spec,
            message_name,
            pool: pool.cloned(),
            reflected: OnceLock::new(),
            task_field: numbers.get(message_name).copied(),
        };
        let mut modules: Vec<Self> = outline::modules().map(read).collect();
        modules.sort_by(|a, b| a.offered_name().cmp(b.offered_name()));
        modules
    }

    fn reflected(&self) -> &(MessageDescriptor, Vec<Arg>) {
        self.reflected.get_or_init(|| {
            let in_pool =
                |pool: &DescriptorPool| pool.get_message_by_name(&format!("hostwright.v1.{}", self.message_name));
            let message = self.pool.as_ref().and_then(in_pool);
            let message = message.unwrap_or_else(|| outline::message(self.message_name).clone());
            let mut args = args_of(&message);
            args.retain(|arg| arg.name != self.spec.rest);
            (message, args)
        })
    }

    pub fn message(&self) -> &MessageDescriptor {
        &self.reflected().0
    }

    /// Does now what its first task would wait for.
    pub fn read_descriptors(&self) {
        self.reflected();
        if !self.spec.returns.is_empty() {
            outline::message(&self.spec.returns);
        }
    }

    pub fn returns_facts(&self) -> bool {
        let returns = &self.spec.returns;
        !returns.is_empty() && outline::message(returns).get_field_by_name("ansible_facts").is_some()
    }

    pub fn args(&self) -> &[Arg] {
        &self.reflected().1
    }

    pub fn name(&self) -> &str {
        self.spec.names.first().map_or("", String::as_str)
    }

    pub fn short_name(&self) -> &str {
        super::short_name(self.name())
    }

    /// Whether it is one that Ansible does not have.
    pub fn is_our_own(&self) -> bool {
        self.name().starts_with("hostwright.")
    }

    /// What lists and hints call it. A short name such as `disk` says nothing of whose module it is.
    pub fn offered_name(&self) -> &str {
        if self.is_our_own() { self.name() } else { self.short_name() }
    }

    /// Whether its free-form text is a command line, in its argument `cmd`.
    pub fn takes_command_line(&self) -> bool {
        self.spec.free_form == "cmd"
    }

    /// What an argument's text is, if not a template.
    pub fn syntax_of(&self, argument: &Value) -> Syntax {
        argument.as_str().and_then(|name| self.arg(name)).map_or(Syntax::Unspecified, |arg| arg.spec.syntax())
    }

    /// For a key of `module_defaults`, such as `group/kubernetes.core.k8s`.
    pub fn is_in_group(&self, key: &str) -> bool {
        key.strip_prefix("group/")
            .is_some_and(|group| !self.spec.group.is_empty() && super::short_name(group) == self.spec.group)
    }

    pub fn arg(&self, name: &str) -> Option<&Arg> {
        self.args().iter().find(|arg| arg.answers_to(name))
    }
}

impl Arg {
    pub(super) fn refuses(&self, value: &Value) -> bool {
        if self.spec.refused_if.is_empty() {
            return false;
        }
        let items = match shape_of(&self.field) {
            Shape::Boolean => Vec::from_iter(value.to_bool().map(|flag| flag.to_string().into())),
            _ if self.field.is_list() => crate::coerce::list(value).unwrap_or_default(),
            _ => vec![value.clone()],
        };
        let pattern =
            Regex::new(&format!("^(?:{})$", self.spec.refused_if), Flags { ignore_case: true, ..Flags::default() });
        pattern.is_ok_and(|pattern| items.iter().any(|item| pattern.is_match(&item.to_string()).unwrap_or(false)))
    }

    pub(super) fn answers_to(&self, name: &str) -> bool {
        self.name == name || self.spec.aliases.iter().any(|alias| alias == name)
    }
}

pub(super) fn args_of(message: &MessageDescriptor) -> Vec<Arg> {
    let mut args = Vec::new();
    for field in message.fields() {
        let spec: ArgSpec = annotation(&field.options(), "hostwright.v1.arg").unwrap_or_default();
        match field.kind() {
            _ if spec.internal => {}
            Kind::Message(inner) if spec.flatten => args.extend(args_of(&inner).into_iter().map(|mut arg| {
                arg.within.insert(0, field.clone());
                arg
            })),
            _ => {
                let name = if spec.name.is_empty() { field.name() } else { &spec.name }.to_owned();
                args.push(Arg { name, spec, field, within: Vec::new() });
            }
        }
    }
    args
}

/// A result message's fields, each with its key.
pub(crate) fn returns_of(message: &MessageDescriptor) -> impl Iterator<Item = (String, FieldDescriptor, ReturnSpec)> {
    message.fields().map(|field| {
        let spec: ReturnSpec = annotation(&field.options(), "hostwright.v1.ret").unwrap_or_default();
        (if spec.name.is_empty() { field.name() } else { &spec.name }.to_owned(), field, spec)
    })
}

pub(crate) fn shape_of(field: &FieldDescriptor) -> Shape {
    match field.kind() {
        Kind::Message(entry) if field.is_map() => shape_of(&entry.map_entry_value_field()),
        Kind::Message(message) => match message.name() {
            "Mode" => Shape::Mode,
            "Value" => Shape::Open,
            "ValueMap" => Shape::OpenMap,
            "Json" => Shape::Json,
            "TextList" => Shape::TextList,
            _ => Shape::Record(message),
        },
        Kind::Enum(choices) => Shape::Choice(spellings(&choices)),
        Kind::String => Shape::Text,
        Kind::Bytes => Shape::Bytes,
        Kind::Bool => Shape::Boolean,
        Kind::Double | Kind::Float => Shape::Number,
        _ => Shape::Integer,
    }
}

fn spellings(choices: &EnumDescriptor) -> Vec<(i32, Vec<String>)> {
    let zero = choices.default_value();
    let prefix = zero.name().trim_end_matches("UNSPECIFIED");
    let extension = choices.parent_pool().get_extension_by_name("hostwright.v1.spelling");
    let spell = |choice: prost_reflect::EnumValueDescriptor| {
        let given = extension.as_ref().map(|extension| choice.options().get_extension(extension).into_owned());
        let given = given.iter().filter_map(prost_reflect::Value::as_list).flatten();
        let mut words: Vec<String> = given.filter_map(|word| Some(word.as_str()?.to_owned())).collect();
        if words.is_empty() {
            words.push(choice.name().strip_prefix(prefix).unwrap_or(choice.name()).to_ascii_lowercase());
        }
        (choice.number(), words)
    };
    choices.values().filter(|choice| choice.number() != 0).map(spell).collect()
}

fn annotation<T: prost::Message + Default>(options: &DynamicMessage, name: &str) -> Option<T> {
    let (_, value) = options.extensions().find(|(extension, _)| extension.full_name() == name)?;
    value.as_message()?.transcode_to().ok()
}
