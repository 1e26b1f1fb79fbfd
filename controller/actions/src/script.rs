//! `script`: finds the file that its first word names, and offers it to the host.

use hostwright_catalog::Bound;
use hostwright_engine::{Context, Request};
use hostwright_lang::{Error, Result};
use hostwright_proto::{self as proto, task};

use crate::copy;

pub(crate) fn script(context: &Context, bound: &Bound) -> Result<Request> {
    let mut script: proto::Script = bound.typed()?;
    let (path, arguments) =
        first_word(script.cmd().trim()).ok_or_else(|| Error::new("`script` needs the path of a script"))?;
    let (content, offer) = copy::offer_file(context, &path, script.decrypt())?;
    (script.arguments, script.file_name, script.content) =
        (Some(arguments.into()), path.rsplit('/').next().map(Into::into), content);
    Ok(Request::new(task::Module::Script(script), offer))
}

/// The first word without its quotes, and the rest as it is written.
fn first_word(line: &str) -> Option<(String, &str)> {
    let mut ends = line.match_indices(char::is_whitespace).map(|(at, _)| at).chain([line.len()]);
    ends.find_map(|end| {
        let word = shell_words::split(&line[..end]).ok().filter(|_| !line[..end].ends_with('\\'))?.pop()?;
        Some((word, line[end..].trim_start()))
    })
}
