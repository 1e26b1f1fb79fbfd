//! The parser panics on a tag that a comma ends, as in `[all, !web, db]`. This finds one beforehand.

use libyaml_safer::{Mark, Parser};

pub(crate) const PROBLEM: &str = "a value that starts with ! is a tag, and cannot end at a comma";

/// Only the parser knows a tag from text. So it gets a copy in which each suspect is spoilt, in a way that a tag
/// cannot bear and text can.
pub(crate) fn tag_before_comma(text: &str) -> Option<Mark> {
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
    use crate::yaml::load;

    #[test]
    fn a_tag_before_a_comma_is_an_error_and_text_like_it_is_not() {
        for text in ["[all, !web, db]", "{a: !,}", "[!!str,a]", "[!<a,b>, c]", "['a!', \"!b,\",\n!c,d]"] {
            assert!(load(text).unwrap_err().to_string().contains(super::PROBLEM), "{text}");
        }
        let text = "['a!', \"!b,\", c!,!!str d, !<tag:yaml.org,2002:str> 1] # !e,";
        assert_eq!(load(text).unwrap().repr(), "['a!', '!b,', 'c!', 'd', '1']");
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
