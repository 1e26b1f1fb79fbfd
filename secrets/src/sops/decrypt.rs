//! Decrypts the values that a file's rules select, and verifies its MAC.

use aes_gcm::aead::consts::U32;
use aes_gcm::aead::{AeadInOut, KeyInit};
use base64::prelude::{BASE64_STANDARD, Engine};
use hostwright_lang::{Error, Result, Value};
use hostwright_pyregex::{Flags, Regex};
use ring::digest;

use super::MARK;
use super::tree::{Item, Leaf, Node, Type};

type Cipher = aes_gcm::AesGcm<aes::Aes256, U32>;

/// What a rule looks at, and how.
enum Test {
    Suffix(String),
    Key(Regex),
    Comment(Regex),
}

/// Matching values are encrypted and others are not, or the reverse.
struct Rule {
    test: Test,
    encrypts: bool,
}

/// SOPS allows a file one rule.
fn rule(metadata: &Value) -> Result<Rule> {
    for (prefix, encrypts) in [("unencrypted", false), ("encrypted", true)] {
        let get =
            |name| metadata.get(&format!("{prefix}_{name}")).filter(|text| text.is_truthy()).map(Value::to_string);
        // Python spells Go's end of text otherwise.
        let regex = |pattern: String| Regex::new(&pattern.replace(r"\z", r"\Z"), Flags::default());
        let test = match (get("suffix"), get("regex"), get("comment_regex")) {
            (Some(suffix), ..) => Test::Suffix(suffix),
            (_, Some(pattern), _) => Test::Key(regex(pattern)?),
            (.., Some(pattern)) => Test::Comment(regex(pattern)?),
            _ => continue,
        };
        return Ok(Rule { test, encrypts });
    }
    Ok(Rule { test: Test::Suffix("_unencrypted".into()), encrypts: false })
}

struct Walk {
    cipher: Cipher,
    rule: Rule,
    mac_only_encrypted: bool,
    digest: digest::Context,
    /// The keys from the root, each followed by a colon.
    path: String,
    uncovered: Vec<Value>,
}

fn changed(what: impl std::fmt::Display) -> Error {
    Error::new(format!("it was changed after SOPS encrypted it: {what}"))
        .hint("restore it from version control, and change it only with `sops edit`")
}

/// Returns the values that were encrypted.
pub(super) fn decrypt(documents: &mut [Node], metadata: &Value, key: &[u8]) -> Result<Value> {
    let text = |name| metadata.get(name).map(Value::to_string).unwrap_or_default();
    let mut walk = Walk {
        cipher: Cipher::new_from_slice(key).map_err(|_| changed("its data key has the wrong length"))?,
        rule: rule(metadata)?,
        mac_only_encrypted: text("mac_only_encrypted").eq_ignore_ascii_case("true"),
        digest: digest::Context::new(&digest::SHA512),
        path: String::new(),
        uncovered: Vec::new(),
    };
    if walk.mac_only_encrypted {
        walk.digest.update(digest::digest(&digest::SHA256, b"sops").as_ref());
    }
    documents.iter_mut().try_for_each(|document| walk.node(document, false))?;
    let (_, mac) = open(&walk.cipher, &text("mac"), &text("lastmodified"))
        .ok_or_else(|| changed("its MAC is missing or damaged, or `lastmodified` differs"))?;
    if mac != hex::encode_upper(walk.digest.finish()).as_bytes() {
        return Err(changed("its MAC does not match its values"));
    }
    Ok(walk.uncovered.into())
}

/// The type's name and the plaintext of `ENC[...]`.
fn open<'t>(cipher: &Cipher, text: &'t str, place: &str) -> Option<(&'t str, Vec<u8>)> {
    let mut fields = text.strip_prefix(MARK)?.strip_suffix(']')?.split(',');
    let mut field = |name: &str| fields.next()?.strip_prefix(name);
    let [data, nonce, tag] = ["data:", "iv:", "tag:"].map(|name| BASE64_STANDARD.decode(field(name)?).ok());
    let (mut data, nonce, tag) = (data?, nonce?.as_slice().try_into().ok()?, tag?.as_slice().try_into().ok()?);
    cipher.decrypt_inout_detached(&nonce, place.as_bytes(), data.as_mut_slice().into(), &tag).ok()?;
    Some((field("type:")?, data))
}

impl Walk {
    fn open_comment(&self, text: &str) -> Option<String> {
        let (kind, plain) = open(&self.cipher, text, if self.path.is_empty() { ":" } else { &self.path })?;
        (kind == "comment").then(|| String::from_utf8_lossy(&plain).into_owned())
    }

    /// `matched` says whether the rule has matched on the way here.
    fn node(&mut self, node: &mut Node, matched: bool) -> Result<()> {
        let (items, has_keys) = match node {
            Node::Leaf(leaf) => return self.leaf(leaf, matched == self.rule.encrypts),
            Node::List(items) => (items, false),
            Node::Map(items) => (items, true),
        };
        let mut by_comment = false;
        for item in items {
            match item {
                Item::Comment { text, inline } => {
                    by_comment |= matches!(&self.rule.test, Test::Comment(regex) if regex.is_match(text)?);
                    if let Some(plain) = self.open_comment(text) {
                        (*text, *inline) = (plain, false);
                    }
                }
                // In a list, an encrypted comment is stored as an item.
                Item::Member { node: Node::Leaf(leaf), .. } if !has_keys && leaf.bytes.ends_with(b",type:comment]") => {
                    let text = self.open_comment(&leaf.text()).ok_or_else(|| self.fault("has a damaged comment"))?;
                    *item = Item::Comment { text, inline: false };
                }
                Item::Member { key, node } => {
                    let by_key = match &self.rule.test {
                        Test::Suffix(suffix) => key.ends_with(suffix),
                        Test::Key(regex) => regex.is_match(key)?,
                        Test::Comment(_) => false,
                    };
                    let outside = self.path.len();
                    if has_keys {
                        self.path += &format!("{key}:");
                    }
                    self.node(node, matched | std::mem::take(&mut by_comment) | (has_keys && by_key))?;
                    self.path.truncate(outside);
                }
            }
        }
        Ok(())
    }

    fn fault(&self, what: &str) -> Error {
        changed(format!("'{}' {what}", self.path.trim_end_matches(':').replace(':', ".")))
    }

    fn leaf(&mut self, leaf: &mut Leaf, is_encrypted: bool) -> Result<()> {
        if is_encrypted && !leaf.bytes.is_empty() {
            let text = leaf.text();
            let fault = if text.starts_with(MARK) { "is damaged or has been moved" } else { "is not encrypted" };
            let (kind, bytes) = open(&self.cipher, &text, &self.path).ok_or_else(|| self.fault(fault))?;
            let plain = hostwright_ostext::from_bytes(&bytes);
            // Nothing signs the type, and only text is quoted when it is printed.
            let kind = match kind {
                "str" | "bytes" => Type::Str,
                "int" if plain.parse::<i64>().is_ok() => Type::Int,
                "float" if plain.parse::<f64>().is_ok() => Type::Float,
                "bool" if ["True", "False"].contains(&&*plain) => Type::Bool,
                "time" if Leaf::resolve(&plain).kind == Type::Time => Type::Time,
                _ => return Err(self.fault("is not of the type that it names")),
            };
            self.uncovered.push(plain.as_ref().into());
            *leaf = Leaf { kind, bytes };
        }
        if is_encrypted || !self.mac_only_encrypted {
            self.digest.update(&leaf.bytes);
        }
        Ok(())
    }
}
