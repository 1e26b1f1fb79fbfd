//! Text that libyaml can be given. Its parser panics on two things, which are dealt with beforehand.

use libyaml_safer::{Mark, Parser};

pub struct Input {
    text: String,
    /// The original text lacked the final newline.
    pub has_added_newline: bool,
}

/// A tag that a comma ends, as in `[all, !web, db]`.
pub struct TagBeforeComma(pub Mark);

impl TagBeforeComma {
    pub const PROBLEM: &str = "a value that starts with ! is a tag, and cannot end at a comma";
}

impl Input {
    pub fn new(text: &str) -> Result<Input, TagBeforeComma> {
        // The parser panics on a block scalar that ends the input without a newline.
        let has_added_newline = !text.ends_with(['\n', '\r']);
        let text = if has_added_newline { format!("{text}\n") } else { text.to_owned() };
        match tag_before_comma(&text) {
            Some(mark) => Err(TagBeforeComma(mark)),
            None => Ok(Input { text, has_added_newline }),
        }
    }

    /// The text that the parser's marks count in.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn parser(&self) -> Parser<&[u8]> {
        let mut parser = Parser::new();
        parser.set_input(self.text.as_bytes());
        parser
    }
}

/// Only the parser knows a tag from text. So it gets a copy in which each suspect is spoilt, in a way that a tag
/// cannot bear and text can.
fn tag_before_comma(text: &str) -> Option<Mark> {
    if !text.contains('!') {
        return None;
    }
    let mut spoilt = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let is_directive = line.starts_with("%TAG ");
        for word in line.split_inclusive(char::is_whitespace) {
            let (before, after) = word.split_at(word.rfind(',').filter(|_| !is_directive).unwrap_or(0));
            let marked = before.replace('!', "!^");
            // A tag in angle brackets may hold commas.
            spoilt += &if word.contains(">,") { marked } else { marked.replace("!^<", "!<") };
            spoilt += after;
        }
    }
    if spoilt.len() == text.len() {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_input(spoilt.as_bytes());
    let error = parser.find_map(Result::err)?;
    error.context_mark().filter(|_| error.context() == Some("while scanning a tag"))
}

#[cfg(test)]
mod tests {
    use crate::documents as load;

    #[test]
    fn a_tag_before_a_comma_is_an_error_and_text_like_it_is_not() {
        for text in ["[all, !web, db]", "{a: !,}", "[!!str,a]", "[!<a,b>, c]", "['a!', \"!b,\",\n!c,d]"] {
            assert!(load(text).unwrap_err().to_string().contains(super::TagBeforeComma::PROBLEM), "{text}");
        }
        let text = "['a!', \"!b,\", c!,!!str d, !<tag:yaml.org,2002:str> 1] # !e,";
        assert_eq!(load(text).unwrap(), [serde_json::json!(["a!", "!b,", "c!", "d", "1"])]);
    }

    #[test]
    fn no_short_mix_of_tags_and_brackets_panics() {
        let pieces = ["!", "a", ",", " ", "<", ">", "'", "]"];
        for number in 0..8_usize.pow(5) {
            let mix = String::from_iter((0..5).map(|place| pieces[(number >> (3 * place)) & 7]));
            assert!(load(&format!("[{mix}, ")).is_err() || mix.contains(']'), "{mix}");
        }
    }
}
