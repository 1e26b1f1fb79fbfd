//! Makes a text piece by piece. A long piece is shared and not copied.

use super::Text;
use super::text::SHORT_TEXT;
use crate::Result;
use crate::python::limit_text;

#[derive(Default)]
pub(crate) struct TextBuilder {
    /// Up to the end of the last long piece.
    start: Option<Text>,
    rest: String,
}

impl TextBuilder {
    pub(crate) fn joining<'a>(separator: &str, parts: impl IntoIterator<Item = &'a Text>) -> Result<Text> {
        let mut joined = Self::default();
        for (place, part) in parts.into_iter().enumerate() {
            joined.push_str(if place == 0 { "" } else { separator })?;
            joined.push(part)?;
        }
        Ok(joined.take())
    }

    pub(crate) fn len(&self) -> usize {
        self.start.as_ref().map_or(0, Text::len) + self.rest.len()
    }

    pub(crate) fn push_str(&mut self, more: &str) -> Result<()> {
        limit_text(self.len() + more.len())?;
        self.rest += more;
        Ok(())
    }

    pub(crate) fn push(&mut self, more: &Text) -> Result<()> {
        if more.len() <= SHORT_TEXT.max(self.len()) {
            return self.push_str(more);
        }
        limit_text(self.len() + more.len())?;
        self.start = Some(self.take().concat(more));
        Ok(())
    }

    /// Returns the text so far, and leaves none.
    pub(crate) fn take(&mut self) -> Text {
        let rest = Text::from(std::mem::take(&mut self.rest));
        self.start.take().map_or_else(|| rest.clone(), |start| start.concat(&rest))
    }
}
