//! Files that SOPS has encrypted with age.
//!
//! `read` makes a `tree` of a file, `keys` gets its data key out of an `envelope`, `decrypt` opens the values and
//! verifies the MAC, and `write` prints the result. Variables are then read from that text, like those of any other
//! file. `plugins` has the lookup and the filter.

mod decrypt;
mod envelope;
mod keys;
pub(crate) mod plugins;
mod read;
mod tree;
mod write;

use std::path::Path;
use std::sync::Arc;

use hostwright_lang::{Error, Map, Options, Result, Source, Value};

use tree::{Node, Type, members};

/// The endings of the files in `group_vars` and `host_vars`, unless `valid_extensions` names others.
pub const ENDINGS: [&str; 3] = [".sops.yml", ".sops.yaml", ".sops.json"];
/// Starts every encrypted value.
pub const MARK: &str = "ENC[AES256_GCM,";

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Yaml,
    Json,
    Dotenv,
    Ini,
    Binary,
}

impl Format {
    fn named(name: &str) -> Result<Format> {
        Ok(match name {
            "yaml" => Format::Yaml,
            "json" => Format::Json,
            "dotenv" => Format::Dotenv,
            "ini" => Format::Ini,
            "binary" => Format::Binary,
            _ => return Err(Error::new(format!("'{name}' is not one of binary, dotenv, ini, json and yaml"))),
        })
    }

    fn of(path: &Path) -> Format {
        match path.to_string_lossy().rsplit('.').next() {
            Some("yml" | "yaml") => Format::Yaml,
            Some("json") => Format::Json,
            Some("env") => Format::Dotenv,
            Some("ini") => Format::Ini,
            _ => Format::Binary,
        }
    }
}

/// What `sops decrypt` would be asked.
struct Request<'a> {
    input: Format,
    output: Format,
    /// A part to take, such as `["db"]["users"][0]`.
    extract: Option<&'a str>,
    /// Options such as `age_key`, which come before the environment.
    keys: &'a Map,
}

fn decrypt(text: &str, request: &Request<'_>, options: &Options) -> Result<Vec<u8>> {
    let (documents, metadata) = read::read(text, request.input)?;
    open(documents, &metadata.ok_or_else(not_encrypted)?, request, options)
}

fn not_encrypted() -> Error {
    Error::new("it has no SOPS metadata").hint("encrypt it with `sops encrypt -i`")
}

fn open(mut documents: Vec<Node>, metadata: &Value, request: &Request<'_>, options: &Options) -> Result<Vec<u8>> {
    let key = keys::data_key(metadata, options, request.keys)?;
    let uncovered = decrypt::decrypt(&mut documents, metadata, &key)?;
    let secrets = &options.secrets;
    secrets.remember(&uncovered);
    // The printed text may spell a secret with escapes.
    for text in uncovered.one_or_many().iter().filter_map(Value::as_str) {
        secrets.remember(&Value::list(write::spellings(text)));
        if request.input == Format::Binary {
            secrets.remember_file(text);
        }
    }
    match (request.extract, documents.first()) {
        (Some(path), Some(first)) => match extract(first, path)? {
            Node::Leaf(leaf) if leaf.kind == Type::Str => Ok(leaf.bytes.clone()),
            part => write::write(std::slice::from_ref(part), request.output),
        },
        _ => write::write(&documents, request.output),
    }
}

fn extract<'n>(root: &'n Node, path: &str) -> Result<&'n Node> {
    let steps = path.trim().strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let steps = steps.ok_or_else(|| Error::new(r#"extract must look like ["name"][0]"#))?;
    steps.split("][").try_fold(root, |node, step| {
        let found = match (node, step.parse::<usize>()) {
            (Node::List(items), Ok(index)) => members(items).nth(index).map(|(_, member)| member),
            _ => node.get(step.trim_matches(['"', '\''])),
        };
        found.ok_or_else(|| Error::new(format!("it has no [{step}] to extract")))
    })
}

/// Reads a file of variables or hosts as [`Source::read`] does, and decrypts it if SOPS wrote it, whatever its name.
pub fn read_source(path: &Path, options: &Options) -> Result<Arc<Source>> {
    let source = Source::read(path, &options.secrets)?;
    if !source.text.contains(MARK) {
        return Ok(source);
    }
    let input = match Format::of(path) {
        Format::Binary if !source.text.trim_start().starts_with('{') => Format::Yaml,
        named => named,
    };
    let is_named = ENDINGS.iter().any(|ending| path.to_string_lossy().ends_with(ending));
    let plain = match read::read(&source.text, input) {
        Ok((documents, Some(metadata))) => {
            let is_whole = documents.iter().flat_map(|root| members(root.items())).map(|(key, _)| key).eq(["data"]);
            let input = if input == Format::Binary && !is_whole { Format::Json } else { input };
            open(documents, &metadata, &Request { input, output: input, extract: None, keys: &Map::new() }, options)
        }
        Ok((documents, None)) if is_named || has_lost_metadata(&documents, &source.text) => Err(not_encrypted()),
        Err(error)
            if is_named || source.lines().any(|line| line.trim_end() == "sops:" || line.contains("\"sops\":")) =>
        {
            Err(error)
        }
        // A playbook may well hold an encrypted document as a string.
        _ => return Ok(source),
    };
    let text = plain.and_then(|bytes| String::from_utf8(bytes).map_err(|_| Error::new("it is not UTF-8 text")));
    Ok(Source::decrypted(path, text.map_err(|error| error.context(path.display()))?))
}

/// Whether variables hold encrypted values that nothing could ever decrypt.
fn has_lost_metadata(documents: &[Node], text: &str) -> bool {
    fn holds_ciphertext(node: &Node) -> bool {
        match node {
            Node::Leaf(leaf) => leaf.bytes.starts_with(MARK.as_bytes()) && leaf.text().contains(",tag:"),
            _ => members(node.items()).any(|(_, member)| holds_ciphertext(member)),
        }
    }
    !text.contains("lastmodified")
        && documents.iter().any(|root| matches!(root, Node::Map(_)) && holds_ciphertext(root))
}

/// As [`read_source`], for a file that must be encrypted. `keys` holds options such as `age_keyfile`.
pub fn read_encrypted(path: &Path, keys: &Map, options: &Options) -> Result<Arc<Source>> {
    let format = Format::of(path);
    let request = Request { input: format, output: format, extract: None, keys };
    let plain = decrypt(&Source::read(path, &options.secrets)?.text, &request, options);
    let plain = plain.map_err(|error| error.context(path.display()))?;
    Ok(Source::decrypted(path, hostwright_ostext::from_bytes(&plain).into()))
}
