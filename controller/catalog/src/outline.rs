//! The descriptors, read only as far as their names until a message is wanted.
//!
//! Reflection on all of them takes longer than a converged run. So each message gets a small pool of its own, with just
//! the types that it holds.

use std::collections::{BTreeSet, HashMap};
use std::sync::{LazyLock, OnceLock};

use bytes::Bytes;
use hostwright_proto::ModuleSpec;
use prost::Message;
use prost_reflect::{DescriptorPool, MessageDescriptor};

const PACKAGE: &str = "hostwright.v1";
const OPTIONS: &str = "hostwright/v1/options.proto";
const BUILT: &str = "the build compiled these descriptors";

// These are the parts of `descriptor.proto` that are read here, by their numbers there.
#[derive(Message)]
struct FileSet {
    #[prost(bytes = "bytes", repeated, tag = 1)]
    files: Vec<Bytes>,
}

#[derive(Message)]
struct File {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(string, tag = 2)]
    package: String,
    #[prost(string, repeated, tag = 3)]
    imports: Vec<String>,
    #[prost(bytes = "bytes", repeated, tag = 4)]
    messages: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = 5)]
    enums: Vec<Bytes>,
    #[prost(string, optional, tag = 12)]
    syntax: Option<String>,
}

#[derive(Message)]
struct Head {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(message, tag = 7)]
    options: Option<Options>,
}

#[derive(Message)]
struct Extendable {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(bytes = "bytes", repeated, tag = 5)]
    extension_ranges: Vec<Bytes>,
}

#[derive(Message)]
struct Options {
    #[prost(message, tag = 50000)]
    module: Option<ModuleSpec>,
}

#[derive(Message)]
struct Body {
    #[prost(message, repeated, tag = 2)]
    fields: Vec<Field>,
    #[prost(message, repeated, tag = 3)]
    nested: Vec<Body>,
}

#[derive(Message)]
struct Field {
    #[prost(uint32, tag = 3)]
    number: u32,
    #[prost(string, tag = 6)]
    type_name: String,
}

/// A message or an enum at the top of a file.
struct Type {
    file: usize,
    encoded: Bytes,
    is_enum: bool,
    module: Option<ModuleSpec>,
    descriptor: OnceLock<MessageDescriptor>,
}

struct Outline {
    files: Vec<(File, Bytes)>,
    /// By their names without the package.
    types: HashMap<String, Type>,
}

static OUTLINE: LazyLock<Outline> = LazyLock::new(|| {
    let set = FileSet::decode(Bytes::from_static(hostwright_proto::DESCRIPTORS)).expect(BUILT);
    let files = Vec::from_iter(set.files.into_iter().map(|file| (File::decode(file.clone()).expect(BUILT), file)));
    let mut types = HashMap::new();
    for (index, (file, _)) in files.iter().enumerate().filter(|(_, (file, _))| file.name != OPTIONS) {
        for (all, is_enum) in [(&file.messages, false), (&file.enums, true)] {
            for encoded in all.iter().cloned() {
                let Head { name, options } = Head::decode(&*encoded).expect(BUILT);
                let module = options.and_then(|options| options.module);
                types.insert(name, Type { file: index, encoded, is_enum, module, descriptor: OnceLock::new() });
            }
        }
    }
    Outline { files, types }
});

/// What every pool starts from: our annotations, and the messages that they extend.
static ANNOTATIONS: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let mut pool = DescriptorPool::new();
    let extended = without_fields(&["MessageOptions", "FieldOptions", "EnumValueOptions"]);
    pool.decode_file_descriptor_proto(&*extended).expect(BUILT);
    let options = OUTLINE.files.iter().filter(|(file, _)| file.name == OPTIONS);
    options.for_each(|(_, encoded)| pool.decode_file_descriptor_proto(&**encoded).expect(BUILT));
    pool
});

/// `Copy` for `.hostwright.v1.Copy.Kind`. Both packages have two words.
fn outermost(type_name: &str) -> Option<&str> {
    type_name.split('.').nth(3)
}

/// The file that has this type, with nothing in it.
fn empty_file_of(type_name: &str) -> File {
    let File { name, package, syntax, .. } = &OUTLINE.files[OUTLINE.types[type_name].file].0;
    File { name: name.clone(), package: package.clone(), syntax: syntax.clone(), ..File::default() }
}

/// A file with only as much of these messages as extending them takes. Every pool has a copy of it.
fn without_fields(names: &[&str]) -> Vec<u8> {
    let bare = |name: &&str| Extendable::decode(&*OUTLINE.types[*name].encoded).expect(BUILT).encode_to_vec().into();
    File { messages: names.iter().map(bare).collect(), ..empty_file_of(names[0]) }.encode_to_vec()
}

/// A file with this message and all that it holds.
fn excerpt(root: &str) -> Vec<u8> {
    let mut file = File { imports: vec![OPTIONS.into()], ..empty_file_of(root) };
    let (mut waiting, mut taken) = (vec![root.to_owned()], BTreeSet::new());
    while let Some(name) = waiting.pop() {
        let Some(Type { encoded, is_enum, .. }) = OUTLINE.types.get(&name).filter(|_| taken.insert(name)) else {
            continue;
        };
        if *is_enum {
            file.enums.push(encoded.clone());
            continue;
        }
        file.messages.push(encoded.clone());
        let mut bodies = vec![Body::decode(&**encoded).expect(BUILT)];
        while let Some(Body { fields, nested }) = bodies.pop() {
            waiting.extend(fields.iter().filter_map(|field| outermost(&field.type_name).map(String::from)));
            bodies.extend(nested);
        }
    }
    file.encode_to_vec()
}

/// A message of the contract, by its name without the package.
pub(super) fn message(name: &str) -> &'static MessageDescriptor {
    OUTLINE.types[name].descriptor.get_or_init(|| {
        let mut pool = ANNOTATIONS.clone();
        pool.decode_file_descriptor_proto(&*excerpt(name)).expect(BUILT);
        pool.get_message_by_name(&format!("{PACKAGE}.{name}")).expect(BUILT)
    })
}

/// Each module's message, and its annotation.
pub(super) fn modules() -> impl Iterator<Item = (&'static str, &'static ModuleSpec)> {
    OUTLINE.types.iter().filter_map(|(name, own)| Some((name.as_str(), own.module.as_ref()?)))
}

/// The number of each field of a message that holds another, and that one's name.
pub(super) fn variants(name: &str) -> impl Iterator<Item = (u32, String)> {
    let fields = Body::decode(&*OUTLINE.types[name].encoded).expect(BUILT).fields;
    fields.into_iter().filter_map(|field| Some((field.number, outermost(&field.type_name)?.into())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_message_is_as_in_the_whole_pool() {
        let ours = super::super::POOL.all_messages().filter(|whole| {
            whole.package_name() == PACKAGE && whole.parent_message().is_none() && whole.parent_file().name() != OPTIONS
        });
        let checked =
            ours.inspect(|whole| assert_eq!(message(whole.name()).descriptor_proto(), whole.descriptor_proto()));
        assert!(checked.count() > 200);
    }
}
