//! Turns a task's arguments into its module's message.

use hostwright_lang::{Error, Map, Pos, Result, Value, suggest};
use hostwright_proto as proto;
use prost_reflect::{DynamicMessage, FieldDescriptor, MessageDescriptor, ReflectMessage, Value as Field};

use super::coerce;
use super::spec::{Arg, Module};

/// Arguments that suit their module.
#[derive(Clone)]
pub struct Bound {
    pub module: &'static Module,
    message: DynamicMessage,
    /// The arguments under their main names, with defaults, before conversion.
    pub values: Map,
    /// Those of any other name, for a module that takes them.
    pub rest: Map,
    /// The arguments that were given as null, which otherwise count as left out.
    pub nulls: Vec<String>,
}

impl Bound {
    pub fn typed<T: prost::Message + Default>(&self) -> Result<T> {
        self.message.transcode_to().map_err(|error| Error::new(format!("the arguments cannot be encoded: {error}")))
    }

    /// Replaces a message field, or clears it. It does nothing to a module that has no field of that name.
    pub fn set_message<T: prost::Message>(&mut self, name: &str, value: Option<&T>) -> Result<()> {
        let Some((owner, field)) = owner_of(&mut self.message, name) else { return Ok(()) };
        owner.clear_field(&field);
        if let Some(value) = value
            && let Some(inner) = owner.get_field_mut(&field).as_message_mut()
        {
            inner.transcode_from(value).map_err(|error| Error::new(format!("{name} cannot be encoded: {error}")))?;
        }
        Ok(())
    }

    /// The same for a list of texts.
    pub fn set_texts(&mut self, name: &str, texts: &[String]) -> Result<()> {
        let Some((owner, field)) = owner_of(&mut self.message, name) else { return Ok(()) };
        let list = Field::List(texts.iter().cloned().map(Field::String).collect());
        owner.try_set_field(&field, list).map_err(|error| Error::new(format!("{name} cannot be encoded: {error}")))
    }

    /// The message for the agent.
    pub fn task(&self) -> Result<proto::Task> {
        let number = self.module.task_field.ok_or_else(|| Error::new("this module does not run on a host"))?;
        let mut encoded = Vec::new();
        prost::encoding::message::encode(number, &self.message, &mut encoded);
        prost::Message::decode(&*encoded)
            .map_err(|error| Error::new(format!("the arguments cannot be encoded: {error}")))
    }
}

/// The field at a path of names with dots between them, and the message that it is in.
fn owner_of<'m>(message: &'m mut DynamicMessage, path: &str) -> Option<(&'m mut DynamicMessage, FieldDescriptor)> {
    match path.split_once('.') {
        Some((outer, rest)) => owner_of(message.get_field_by_name_mut(outer)?.as_message_mut()?, rest),
        None => message.descriptor().get_field_by_name(path).map(|field| (message, field)),
    }
}

/// Everything wrong with a set of arguments, in the order it was found.
pub(crate) type Mistakes = Vec<Error>;

impl Module {
    /// Binds rendered arguments. An error points at its argument if the key knows where it was written.
    pub fn bind(&'static self, arguments: &Map) -> Result<Bound> {
        if let Some((name, _)) = arguments.iter().find(|(_, value)| !self.spec.any_bytes && value.has_stray_bytes()) {
            let module = self.short_name();
            return Err(Error::new(format!("`{name}` holds bytes that are not UTF-8, which {module} cannot carry")));
        }
        let (bound, mistakes) = self.examine(arguments, Certainty::Rendered);
        mistakes.into_iter().next().map_or(Ok(bound), Err)
    }

    /// What is certain to be wrong with arguments that have not been rendered. `complete` says no others will join them.
    pub fn mistakes_in(&'static self, arguments: &Map, complete: bool) -> Mistakes {
        self.examine(arguments, Certainty::Raw { complete }).1
    }

    fn examine(&'static self, arguments: &Map, certainty: Certainty) -> (Bound, Mistakes) {
        let mut binder = Binder::new(self.short_name(), self.message(), self.args(), certainty);
        binder.take(arguments, !self.spec.rest.is_empty());
        binder.check_exclusions(self.spec);
        binder.fill_defaults();
        binder.check_needs(self.spec);
        let Binder { message, values, rest, nulls, mistakes, .. } = binder;
        (Bound { module: self, message, values, rest, nulls }, mistakes)
    }
}

/// Binds an argument that has options of its own.
pub(super) fn record(message: &MessageDescriptor, args: &[Arg], options: &Map) -> Result<DynamicMessage> {
    let mut binder = Binder::new("it", message, args, Certainty::Rendered);
    binder.take(options, false);
    binder.fill_defaults();
    binder.mistakes.into_iter().next().map_or(Ok(binder.message), Err)
}

#[derive(Clone, Copy, PartialEq)]
enum Certainty {
    Rendered,
    Raw { complete: bool },
}

struct Binder<'a> {
    owner: &'a str,
    args: &'a [Arg],
    certainty: Certainty,
    message: DynamicMessage,
    values: Map,
    rest: Map,
    nulls: Vec<String>,
    mistakes: Mistakes,
}

impl<'a> Binder<'a> {
    fn new(owner: &'a str, message: &MessageDescriptor, args: &'a [Arg], certainty: Certainty) -> Self {
        let message = DynamicMessage::new(message.clone());
        Self {
            owner,
            args,
            certainty,
            message,
            values: Map::new(),
            rest: Map::new(),
            nulls: Vec::new(),
            mistakes: Vec::new(),
        }
    }

    /// A template might yet turn into anything, or be omitted.
    fn is_final(&self, value: &Value) -> bool {
        self.certainty == Certainty::Rendered || !(value.has_template() || matches!(value, Value::Vault(_)))
    }

    fn note(&mut self, error: Error, pos: Option<&Pos>) {
        self.mistakes.push(error.at_any(pos));
    }

    fn take(&mut self, arguments: &Map, takes_rest: bool) {
        for (key, value) in arguments.iter() {
            let (name, pos) = (key.to_string(), key.pos());
            match self.args.iter().find(|arg| arg.answers_to(&name)) {
                None if takes_rest => {
                    self.rest.insert(key.clone(), value.clone());
                }
                None if !self.is_final(key) => {}
                None => self.note(self.unknown(&name), pos),
                Some(arg) if value.is_null() => self.nulls.push(arg.name.clone()),
                Some(arg) if !arg.spec.refused.is_empty() && self.is_final(value) => {
                    self.note(
                        Error::unsupported(format!(
                            "'{name}' of {} is not supported: {}",
                            self.owner, arg.spec.refused
                        )),
                        pos,
                    );
                }
                Some(arg) if self.is_final(value) && arg.refuses(value) => {
                    self.note(
                        Error::unsupported(format!("this value of '{name}' is not supported by {}", self.owner)),
                        pos,
                    );
                }
                Some(arg) => {
                    if let Err(error) = self.set(arg, value) {
                        let hint = error.help().map(str::to_owned);
                        let error = Error::new(format!("'{name}' of {} {}", self.owner, error.message()));
                        self.note(hint.into_iter().fold(error, Error::hint), pos);
                    }
                }
            }
        }
    }

    fn unknown(&self, name: &str) -> Error {
        let usable = || self.args.iter().filter(|arg| arg.spec.refused.is_empty());
        let names = usable().flat_map(|arg| arg.spec.aliases.iter().chain([&arg.name])).map(String::as_str);
        let hint = match suggest(name, names) {
            Some(near) => format!("did you mean '{near}'?"),
            None if crate::keywords::is_task_keyword(name) => {
                format!("'{name}' is a keyword of the task: line it up with the module's name")
            }
            None => format!("its arguments are {}", usable().map(|arg| &*arg.name).collect::<Vec<_>>().join(", ")),
        };
        Error::new(format!("{} has no argument '{name}'", self.owner)).hint(hint)
    }

    fn set(&mut self, arg: &Arg, value: &Value) -> Result<()> {
        value.limit_written_size().map_err(|error| Error::new(format!("is too large: {}", error.message())))?;
        self.values.insert(arg.name.as_str(), value.clone());
        if !self.is_final(value) || arg.spec.unconverted {
            return Ok(());
        }
        let converted = coerce::to_field(&arg.field, value)?;
        let mut message = Some(&mut self.message);
        for outer in &arg.within {
            message = message.and_then(|message| message.get_field_mut(outer).as_message_mut());
        }
        let stored = message.is_some_and(|message| message.try_set_field(&arg.field, converted).is_ok());
        if stored { Ok(()) } else { Err(Error::new("has a type that cannot be bound")) }
    }

    fn fill_defaults(&mut self) {
        for arg in self.args {
            if self.values.contains_key(&arg.name) {
                continue;
            }
            if let Some(Err(error)) = arg.spec.default.as_deref().map(|default| self.set(arg, &default.into())) {
                self.mistakes.push(error.context(format!("the default of '{}'", arg.name)));
            } else if arg.spec.required && self.certainty != (Certainty::Raw { complete: false }) {
                self.mistakes.push(Error::new(format!("{} needs the argument '{}'", self.owner, arg.name)));
            }
        }
    }

    fn is_certainly_given(&self, name: &str) -> bool {
        self.values.get(name).is_some_and(|value| self.is_final(value))
    }

    fn check_exclusions(&mut self, spec: &proto::ModuleSpec) {
        for rule in &spec.mutually_exclusive {
            let given: Vec<&str> = rule.split(' ').filter(|name| self.is_certainly_given(name)).collect();
            if given.len() > 1 {
                self.mistakes.push(Error::new(format!("{} takes only one of {}", self.owner, given.join(" and "))));
            }
        }
    }

    fn check_needs(&mut self, spec: &proto::ModuleSpec) {
        if self.certainty == (Certainty::Raw { complete: false }) {
            return;
        }
        let (owner, mut needs) = (self.owner, Vec::new());
        let missing = |names: &str| {
            names.split(' ').filter(|name| !self.values.contains_key(name)).collect::<Vec<_>>().join(" and ")
        };
        for rule in &spec.required_one_of {
            if !rule.split(' ').any(|name| self.values.contains_key(name)) {
                needs.push(format!("{owner} needs one of {}", rule.replace(' ', ", ")));
            }
        }
        for rule in &spec.required_together {
            if let Some(given) = rule.split(' ').find(|name| self.is_certainly_given(name) && !missing(rule).is_empty())
            {
                needs.push(format!("{owner} needs {} with {given}", missing(rule)));
            }
        }
        for (cause, needed) in spec.required_by.iter().filter_map(|rule| rule.split_once(' ')) {
            let applies = match cause.split_once('=') {
                Some((name, wanted)) => self.values.get(name).is_some_and(|value| {
                    value.to_string() == wanted || value.to_bool().is_some_and(|flag| flag.to_string() == wanted)
                }),
                None => self.is_certainly_given(cause),
            };
            if applies && !missing(needed).is_empty() {
                needs.push(format!("{owner} needs {} with {cause}", missing(needed)));
            }
        }
        self.mistakes.extend(needs.into_iter().map(Error::new));
    }
}

#[cfg(test)]
mod tests {
    use hostwright_lang::yaml;
    use hostwright_proto::{Find, Mode, mode};

    use super::*;
    use crate::{builtin, modules};

    fn bind(module: &str, arguments: &str) -> Result<Bound> {
        builtin(module).bind(yaml::load(arguments).unwrap().as_map().unwrap())
    }

    #[test]
    fn coerces_as_ansible_does() {
        let find: Find =
            bind("find", "{name: '/a,/b', recurse: 'yes', depth: '2', age: 5, mode: '644'}").unwrap().typed().unwrap();
        assert_eq!((find.paths.join(" "), find.recurse, find.depth), ("/a /b".into(), Some(true), Some(2)));
        assert_eq!((find.age.as_deref(), find.exact_mode), (Some("5"), Some(true)));
        assert_eq!(find.mode, Some(Mode { kind: Some(mode::Kind::Bits(0o644)) }));
    }

    #[test]
    fn names_each_kind_of_mistake() {
        for (module, arguments, message, hint) in [
            ("stat", "{path: a, folow: 1}", "stat has no argument 'folow'", Some("did you mean 'follow'?")),
            ("service", "{name: a, use: sysvinit}", "this value of 'use' is not supported by service", None),
            ("get_url", "{url: 'FTP://a', dest: b}", "this value of 'url' is not supported by get_url", None),
            ("uri", "{url: a, use_gssapi: 'yes'}", "this value of 'use_gssapi' is not supported by uri", None),
            (
                "package_facts",
                "{manager: 'apt,apk'}",
                "this value of 'manager' is not supported by package_facts",
                None,
            ),
            ("stat", "{path: null}", "stat needs the argument 'path'", None),
            ("stat", "{path: a, follow: maybe}", "'follow' of stat must be true or false, not 'maybe'", None),
            ("copy", "{dest: a, src: b, content: c}", "copy takes only one of src and content", None),
            ("copy", "{dest: a}", "copy needs one of src, content", None),
            ("sysctl", "{name: a}", "sysctl needs value with state=present", None),
            (
                "async_status",
                "{jid: 1, mode: clenup}",
                "'mode' of async_status must be one of status, cleanup, not 'clenup'",
                Some("did you mean 'cleanup'?"),
            ),
        ] {
            let error = bind(module, arguments).err().unwrap();
            assert_eq!((error.message(), error.help()), (message, hint));
        }
    }

    #[test]
    fn every_default_and_rule_fits_its_module() {
        for module in modules() {
            assert_eq!(module.mistakes_in(&Map::new(), false).first().map(Error::message), None, "{}", module.name());
            let spec = &module.spec;
            let rules = [&spec.mutually_exclusive, &spec.required_one_of, &spec.required_together, &spec.required_by];
            for name in rules.into_iter().flatten().flat_map(|rule| rule.split(' ')) {
                let name = name.split('=').next().unwrap();
                assert_eq!(module.arg(name).map(|arg| &*arg.name), Some(name), "{}", module.name());
            }
            let of_sources =
                spec.sources.iter().flat_map(|source| [&source.argument, &source.remote_if, &source.unless]);
            for name in of_sources.filter(|name| !name.is_empty()) {
                assert!(module.arg(name).is_some(), "{} has no {name}", module.name());
            }
            for other in spec.forwards_to.iter().chain([&spec.defaults_of]).filter(|name| !name.is_empty()) {
                assert!(crate::find(other).is_some(), "{} names {other}", module.name());
            }
            assert!(spec.nested_secrets || !module.is_our_own(), "{} must declare nested_secrets", module.name());
        }
    }
}
