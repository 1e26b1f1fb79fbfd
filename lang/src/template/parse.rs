//! Has minijinja parse a template. What only Jinja reads is masked first, and every offset stays the same.

use minijinja::machinery::{self, Token};
use minijinja::syntax::SyntaxConfig;

use super::rewrite::{Mode, Rewriter, Rewritten};
use crate::FileOptions;
use crate::value::literal;

/// The parser recurses on a chain of operators, so one tag's length is bounded.
const MAX_TOKENS_IN_TAG: usize = 20_000;

/// Fails with a problem and its offset.
pub(super) fn parse_and_rewrite(
    text: &str,
    mode: Mode,
    options: &FileOptions,
    rewriter: Rewriter<'_>,
) -> Result<Rewritten, (String, usize)> {
    let problem = |error: minijinja::Error| {
        let line_start =
            text.split_inclusive('\n').take(error.line().unwrap_or(1).saturating_sub(1)).map(str::len).sum();
        let detail = error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
        (detail, error.range().map_or(line_start, |range| range.start))
    };
    let syntax = SyntaxConfig::builder()
        .block_delimiters(options.block_start.clone(), options.block_end.clone())
        .variable_delimiters(options.variable_start.clone(), options.variable_end.clone())
        .comment_delimiters(options.comment_start.clone(), options.comment_end.clone())
        .line_statement_prefix(options.line_statement_prefix.clone())
        .trim_blocks(options.trim_blocks)
        .lstrip_blocks(options.lstrip_blocks)
        .build()
        .map_err(problem)?;
    let masked = mask_long_integers(&mask_blanks(&mask_escapes(text)));
    if masked.len() > MAX_TOKENS_IN_TAG {
        let mut in_tag = 0;
        for (token, span) in
            machinery::tokenize(&masked, mode == Mode::Expression, syntax.clone()).map_while(Result::ok)
        {
            in_tag = if matches!(token, Token::VariableStart | Token::BlockStart) { 0 } else { in_tag + 1 };
            if in_tag > MAX_TOKENS_IN_TAG {
                return Err((format!("one tag has more than {MAX_TOKENS_IN_TAG} tokens"), span.start_offset as usize));
            }
        }
    }
    if mode == Mode::Expression {
        let signed = mask_plus_signs(&masked, true, syntax);
        return Ok(rewriter.expression(&machinery::parse_expr(&signed).map_err(problem)?));
    }
    let repaired;
    let (parsed, tree) = match machinery::parse(&masked, "", syntax.clone()) {
        Ok(tree) => (&masked, tree),
        Err(error) => {
            let signed = mask_plus_signs(&masked, false, syntax.clone());
            let repairs = [mask_final_colons, enclose_bare_tuples, mask_blocks_in_macros];
            repaired = repairs.iter().fold(signed, |text, repair| repair(&text, syntax.clone()));
            (&repaired, machinery::parse(&repaired, "", syntax).map_err(|_| problem(error))?)
        }
    };
    Ok(rewriter.template(&tree, parsed))
}

/// minijinja reads escapes differently from Python, so it is shown none. Offsets stay the same, and the rewriter
/// takes strings and text from the original.
fn mask_escapes(text: &str) -> String {
    text.replace(r"\\", "??").replace(r"\'", "??").replace("\\\"", "??").replace('\\', "?")
}

/// minijinja refuses an integer beyond 128 bits, so it is shown a zero and blanks.
fn mask_long_integers(text: &str) -> String {
    let mut masked = String::with_capacity(text.len());
    for piece in text.split_inclusive(|c: char| !literal::is_in_number(c)) {
        let word = piece.trim_end_matches(|c: char| !literal::is_in_number(c));
        match literal::long_integer(word) {
            Some(_) => masked += &("0".to_owned() + &" ".repeat(word.len() - 1)),
            None => masked += word,
        }
        masked += &piece[word.len()..];
    }
    masked
}

/// To Jinja, all that Unicode calls white space is a blank, such as a no-break space that was pasted in from a web page.
/// minijinja is shown as many plain spaces as that has bytes.
fn mask_blanks(text: &str) -> String {
    let mut masked = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_whitespace() && !character.is_ascii_whitespace() {
            masked.extend(std::iter::repeat_n(' ', character.len_utf8()))
        } else {
            masked.push(character)
        }
    }
    masked
}

/// Jinja lets a tag end in a colon, as Python's `if x:` does.
fn mask_final_colons(text: &str, syntax: SyntaxConfig) -> String {
    let (mut masked, mut colon) = (text.to_owned(), None);
    for (token, span) in machinery::tokenize(text, false, syntax).map_while(Result::ok) {
        if let (Token::BlockEnd, Some(at)) = (&token, colon) {
            masked.replace_range(at..=at, " ");
        }
        colon = matches!(token, Token::Colon).then_some(span.start_offset as usize);
    }
    masked
}

/// minijinja has no unary plus, so it is shown a minus.
fn mask_plus_signs(text: &str, is_expression: bool, syntax: SyntaxConfig) -> String {
    let mut masked = text.to_owned();
    if !text.contains('+') {
        return masked;
    }
    let (mut follows_operand, mut follows_dot) = (false, false);
    for (token, span) in machinery::tokenize(text, is_expression, syntax).map_while(Result::ok) {
        if matches!(token, Token::Plus) && !follows_operand {
            masked.replace_range(span.start_offset as usize..span.end_offset as usize, "-");
        }
        follows_operand = match token {
            Token::Ident("and" | "or" | "not" | "in" | "if" | "elif" | "else") => follows_dot,
            Token::Ident(_) | Token::Str(_) | Token::String(_) | Token::Int(_) | Token::Int128(_) | Token::Float(_) => {
                true
            }
            Token::ParenClose | Token::BracketClose | Token::BraceClose => true,
            _ => false,
        };
        follows_dot = matches!(token, Token::Dot);
    }
    masked
}

/// minijinja needs parentheses in `for x in a, b` and `{{ a, b }}`. They replace blanks, so offsets stay the same.
fn enclose_bare_tuples(text: &str, syntax: SyntaxConfig) -> String {
    let mut enclosed = text.to_owned();
    let (mut start, mut depth, mut has_comma, mut in_for) = (None, 0, false, false);
    for (token, span) in machinery::tokenize(text, false, syntax).map_while(Result::ok) {
        let is_end = match token {
            Token::VariableEnd | Token::BlockEnd => true,
            Token::Ident("if" | "recursive") => in_for && depth == 0,
            _ => false,
        };
        match token {
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => depth += 1,
            Token::ParenClose | Token::BracketClose | Token::BraceClose => depth -= 1,
            Token::Ident("for") => in_for = true,
            Token::VariableStart => (start, has_comma) = (Some(span.end_offset as usize), false),
            Token::Ident("in") if in_for && start.is_none() => {
                (start, has_comma) = (Some(span.end_offset as usize), false)
            }
            Token::Comma => has_comma |= depth == 0,
            _ if is_end => {
                in_for = false;
                let end = (span.start_offset as usize).saturating_sub(1);
                let is_blank = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_whitespace);
                if let Some(start) = start.take().filter(|start| has_comma && is_blank(*start) && is_blank(end)) {
                    enclosed.replace_range(start..=start, "(");
                    enclosed.replace_range(end..=end, ")");
                }
            }
            _ => {}
        }
    }
    enclosed
}

/// minijinja refuses a `block` in a macro, so it is shown a `set`. The rewriter tells them apart by the original.
fn mask_blocks_in_macros(text: &str, syntax: SyntaxConfig) -> String {
    let (mut masked, mut macros, mut keyword) = (text.to_owned(), 0, None);
    for (token, span) in machinery::tokenize(text, false, syntax).map_while(Result::ok) {
        let Token::Ident(word) = token else {
            keyword = matches!(token, Token::BlockStart).then_some("");
            continue;
        };
        match (keyword, word) {
            (Some(""), "macro" | "call") => macros += 1,
            (Some(""), "endmacro" | "endcall") => macros -= 1,
            _ => {}
        }
        let stand_in = match (keyword, word) {
            _ if macros == 0 => word,
            (Some(""), "block") => "set",
            (Some(""), "endblock") => "endset",
            (Some("block"), "scoped") | (Some("endblock"), _) => "",
            _ => word,
        };
        let range = span.start_offset as usize..span.end_offset as usize;
        masked.replace_range(range, &(stand_in.to_owned() + &" ".repeat(word.len() - stand_in.len())));
        if keyword == Some("") {
            keyword = Some(word);
        }
    }
    masked
}
