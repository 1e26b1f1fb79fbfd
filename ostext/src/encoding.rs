//! Python's encodings, by its names for them. Nothing is guessed, and no character is replaced.
//!
//! The tables are the web's, from `encoding_rs`. Where the web takes a name for another encoding, as it takes Latin-1
//! for Windows-1252, [`Kind`] keeps them apart.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use encoding_rs as web;

use crate::{escape, escaped_byte, from_bytes, has_escapes, to_bytes};

const MARK: char = '\u{feff}';
const CONTROLS: RangeInclusive<char> = '\u{80}'..='\u{9f}';

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Encoding(Kind);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// With `is_marked`, a byte order mark is dropped on reading and added on writing.
    Unicode {
        form: Form,
        is_marked: bool,
    },
    Ascii,
    /// One byte a character. The bytes 80 to 9F are control characters, whatever the table says.
    Iso(&'static web::Encoding),
    /// One byte a character. The table fills its gaps with control characters, which do not count.
    CodePage(&'static web::Encoding),
    Multibyte(&'static web::Encoding),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Utf8,
    Utf16 { is_big: bool },
    Utf32 { is_big: bool },
}

impl Encoding {
    pub const UTF_8: Self = Self(Kind::Unicode { form: Form::Utf8, is_marked: false });

    /// Case and punctuation do not matter.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase().replace(['-', '_', ' '], "").replace("windows", "cp");
        let plain = |form| Kind::Unicode { form, is_marked: false };
        let marked = |form| Kind::Unicode { form, is_marked: true };
        Some(Self(match name.as_str() {
            "utf8" | "u8" | "utf" | "cp65001" => plain(Form::Utf8),
            "utf8sig" => marked(Form::Utf8),
            "utf16" | "u16" => marked(Form::Utf16 { is_big: false }),
            "utf16le" => plain(Form::Utf16 { is_big: false }),
            "utf16be" => plain(Form::Utf16 { is_big: true }),
            "utf32" | "u32" => marked(Form::Utf32 { is_big: false }),
            "utf32le" => plain(Form::Utf32 { is_big: false }),
            "utf32be" => plain(Form::Utf32 { is_big: true }),
            "ascii" | "usascii" | "646" => Kind::Ascii,
            "iso88591" | "8859" | "latin" | "latin1" | "l1" | "cp819" => Kind::Iso(web::WINDOWS_1252),
            "iso88592" | "latin2" | "l2" => Kind::Iso(web::ISO_8859_2),
            "iso88593" | "latin3" | "l3" => Kind::Iso(web::ISO_8859_3),
            "iso88594" | "latin4" | "l4" => Kind::Iso(web::ISO_8859_4),
            "iso88595" | "cyrillic" => Kind::Iso(web::ISO_8859_5),
            "iso88596" | "arabic" => Kind::Iso(web::ISO_8859_6),
            "iso88597" | "greek" | "greek8" => Kind::Iso(web::ISO_8859_7),
            "iso88598" | "hebrew" => Kind::Iso(web::ISO_8859_8),
            "iso88599" | "latin5" | "l5" => Kind::Iso(web::WINDOWS_1254),
            "iso885910" | "latin6" | "l6" => Kind::Iso(web::ISO_8859_10),
            "iso885911" | "thai" | "tis620" => Kind::Iso(web::WINDOWS_874),
            "iso885913" | "latin7" | "l7" => Kind::Iso(web::ISO_8859_13),
            "iso885914" | "latin8" | "l8" => Kind::Iso(web::ISO_8859_14),
            "iso885915" | "latin9" | "l9" => Kind::Iso(web::ISO_8859_15),
            "iso885916" | "latin10" | "l10" => Kind::Iso(web::ISO_8859_16),
            "cp866" | "ibm866" | "866" => Kind::CodePage(web::IBM866),
            "cp874" => Kind::CodePage(web::WINDOWS_874),
            "cp1250" | "1250" => Kind::CodePage(web::WINDOWS_1250),
            "cp1251" | "1251" => Kind::CodePage(web::WINDOWS_1251),
            "cp1252" | "1252" => Kind::CodePage(web::WINDOWS_1252),
            "cp1253" | "1253" => Kind::CodePage(web::WINDOWS_1253),
            "cp1254" | "1254" => Kind::CodePage(web::WINDOWS_1254),
            "cp1255" | "1255" => Kind::CodePage(web::WINDOWS_1255),
            "cp1256" | "1256" => Kind::CodePage(web::WINDOWS_1256),
            "cp1257" | "1257" => Kind::CodePage(web::WINDOWS_1257),
            "cp1258" | "1258" => Kind::CodePage(web::WINDOWS_1258),
            "koi8r" => Kind::CodePage(web::KOI8_R),
            "koi8u" => Kind::CodePage(web::KOI8_U),
            "macroman" | "macintosh" => Kind::CodePage(web::MACINTOSH),
            "maccyrillic" => Kind::CodePage(web::X_MAC_CYRILLIC),
            "shiftjis" | "sjis" | "cp932" | "932" | "ms932" | "mskanji" | "cp31j" => Kind::Multibyte(web::SHIFT_JIS),
            "eucjp" | "ujis" => Kind::Multibyte(web::EUC_JP),
            "iso2022jp" => Kind::Multibyte(web::ISO_2022_JP),
            "gbk" | "cp936" | "936" | "ms936" | "gb2312" | "euccn" => Kind::Multibyte(web::GBK),
            "gb18030" => Kind::Multibyte(web::GB18030),
            "big5" | "cp950" | "950" | "ms950" => Kind::Multibyte(web::BIG5),
            "euckr" | "cp949" | "949" | "ms949" | "uhc" | "korean" => Kind::Multibyte(web::EUC_KR),
            _ => return None,
        }))
    }

    /// The same, with the byte order that this content's mark declares.
    pub fn in_order_of(self, content: &[u8]) -> Self {
        let form = match (self.0, content) {
            (Kind::Unicode { form: Form::Utf16 { .. }, is_marked: true }, [0xfe, 0xff, ..]) => {
                Form::Utf16 { is_big: true }
            }
            (Kind::Unicode { form: Form::Utf32 { .. }, is_marked: true }, [0, 0, 0xfe, 0xff, ..]) => {
                Form::Utf32 { is_big: true }
            }
            _ => return self,
        };
        Self(Kind::Unicode { form, is_marked: true })
    }

    /// In UTF-8 and the encodings of one byte, a byte that is no character is escaped. In the others it gives `None`.
    pub fn decode(self, bytes: &[u8]) -> Option<String> {
        match self.in_order_of(bytes).0 {
            Kind::Unicode { form, is_marked } => {
                let mut text = form.decode(bytes)?;
                if is_marked && text.starts_with(MARK) {
                    text.remove(0);
                }
                Some(text)
            }
            Kind::Multibyte(table) => {
                table.decode_without_bom_handling_and_without_replacement(bytes).map(Cow::into_owned)
            }
            _ => {
                let characters = self.characters();
                Some(bytes.iter().map(|&byte| characters[usize::from(byte)].unwrap_or_else(|| escape(byte))).collect())
            }
        }
    }

    /// `None` if the encoding lacks a character. What [`Self::decode`] has escaped comes back.
    pub fn encode(self, text: &str) -> Option<Vec<u8>> {
        match self.0 {
            Kind::Unicode { form, is_marked: true } => form.encode(&format!("{MARK}{text}")),
            Kind::Unicode { form, is_marked: false } => form.encode(text),
            Kind::Multibyte(_) if has_escapes(text) => None,
            Kind::Multibyte(table) => {
                let (bytes, _, is_lossy) = table.encode(text);
                (!is_lossy).then(|| bytes.into_owned())
            }
            _ => {
                let characters = self.characters();
                let byte = |character: char| match character {
                    '\0'..='\x7f' => u8::try_from(character).ok(),
                    _ => escaped_byte(character)
                        .or_else(|| (0x80..=0xff).find(|&byte| characters[usize::from(byte)] == Some(character))),
                };
                text.chars().map(byte).collect()
            }
        }
    }

    /// What each byte stands for, in an encoding of one byte.
    fn characters(self) -> Vec<Option<char>> {
        let look_up = |table: &'static web::Encoding, byte: u8| {
            table.decode_without_bom_handling_and_without_replacement(&[byte])?.chars().next()
        };
        let character = |byte: u8| match self.0 {
            _ if byte.is_ascii() => Some(char::from(byte)),
            Kind::Iso(_) if CONTROLS.contains(&char::from(byte)) => Some(char::from(byte)),
            Kind::Iso(table) => look_up(table, byte),
            Kind::CodePage(table) => look_up(table, byte).filter(|character| !CONTROLS.contains(character)),
            _ => None,
        };
        (0..=u8::MAX).map(character).collect()
    }
}

impl Form {
    fn decode(self, bytes: &[u8]) -> Option<String> {
        match self {
            Self::Utf8 => Some(from_bytes(bytes).into_owned()),
            Self::Utf16 { is_big } => {
                let table = if is_big { web::UTF_16BE } else { web::UTF_16LE };
                table.decode_without_bom_handling_and_without_replacement(bytes).map(Cow::into_owned)
            }
            Self::Utf32 { is_big } => {
                let (units, []) = bytes.as_chunks() else { return None };
                let number = if is_big { u32::from_be_bytes } else { u32::from_le_bytes };
                units.iter().map(|unit| char::from_u32(number(*unit))).collect()
            }
        }
    }

    fn encode(self, text: &str) -> Option<Vec<u8>> {
        match self {
            Self::Utf8 => Some(to_bytes(text).into_owned()),
            _ if has_escapes(text) => None,
            Self::Utf16 { is_big } => {
                Some(text.encode_utf16().flat_map(if is_big { u16::to_be_bytes } else { u16::to_le_bytes }).collect())
            }
            Self::Utf32 { is_big } => {
                let bytes = if is_big { u32::to_be_bytes } else { u32::to_le_bytes };
                Some(text.chars().map(u32::from).flat_map(bytes).collect())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_means_what_it_does_in_python() {
        for (name, bytes, text) in [
            ("latin-1", &b"\x80\xe9"[..], "\u{80}é"),
            ("Windows-1252", b"\x80\xe9", "€é"),
            ("iso8859_9", b"\x80\xfe", "\u{80}ş"),
            ("utf-16", b"\xff\xfea\0", "a"),
            ("utf-16", b"\xfe\xff\0a", "a"),
            ("utf-16-le", b"\xff\xfea\0", "\u{feff}a"),
            ("utf-32", b"\0\0\xfe\xff\0\0\0a", "a"),
            ("utf-8-sig", b"\xef\xbb\xbfa", "a"),
            ("shift_jis", b"\x93\xfa", "日"),
        ] {
            let encoding = Encoding::named(name).unwrap().in_order_of(bytes);
            assert_eq!(encoding.decode(bytes).as_deref(), Some(text), "{name}");
            assert_eq!(encoding.encode(text).as_deref(), Some(bytes), "{name}");
        }
    }

    #[test]
    fn nothing_is_replaced() {
        let named = |name| Encoding::named(name).unwrap();
        for (name, text) in [("latin-1", "€"), ("cp1252", "\u{81}"), ("ascii", "é"), ("euc-kr", "😀")] {
            assert_eq!(named(name).encode(text), None, "{name}");
        }
        for (name, bytes) in [("utf-16", &b"a"[..]), ("utf-32", b"\xff\xff\xff\xff"), ("shift_jis", b"\x93")] {
            assert_eq!(named(name).decode(bytes), None, "{name}");
        }
        let every_byte = Vec::from_iter(0..=u8::MAX);
        for name in ["utf-8", "ascii", "latin-1", "cp1252", "iso8859-3", "mac-roman"] {
            assert_eq!(
                named(name).encode(&named(name).decode(&every_byte).unwrap()),
                Some(every_byte.clone()),
                "{name}"
            );
        }
    }
}
