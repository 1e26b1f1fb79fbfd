//! File names.

use crate::plugin::{Call, Plugin, expected, strict};
use crate::python::path;
use crate::{Error, Result, Value};

const WINDOWS: &[char] = &['\\', '/'];

pub(super) const FILTERS: &[Plugin] = &[
    strict("basename", "", |c| Ok(path::split(c.string()?, &['/']).1.into())),
    strict("dirname", "", |c| Ok(path::split(c.string()?, &['/']).0.into())),
    strict("splitext", "", |c| Ok(Value::tuple(<[&str; 2]>::from(path::split_extension(c.string()?))))),
    strict("normpath", "", |c| Ok(path::normalize(c.string()?).into())),
    strict("realpath", "", |c| Ok(path::real(c.string()?).into())).reading_outside(),
    strict("relpath", "start", |c| Ok(path::relative(c.string()?, &c.text_or("start", ".")).into())).reading_outside(),
    strict("expanduser", "", |c| Ok(path::expand_user(c.string()?).into())).reading_outside(),
    strict("expandvars", "", |c| Ok(path::expand_variables(c.string()?).into())).reading_outside(),
    strict("fileglob", "", |c| Ok(Value::list(path::glob_files(c.string()?).iter().map(|file| path::text(file)))))
        .reading_outside(),
    strict("path_join", "", |c| Ok(path::text(&paths(c)?.into_iter().collect::<std::path::PathBuf>()).into())),
    strict("commonpath", "", |c| {
        let paths = paths(c)?;
        let root = paths.first().map(|first| first.starts_with('/'));
        if root.is_none() || paths.iter().any(|path| Some(path.starts_with('/')) != root) {
            return Err(Error::new("expected paths that are all absolute or all relative"));
        }
        let mut common: Vec<&str> = path::components(paths[0]).collect();
        for other in &paths {
            common.truncate(common.iter().zip(path::components(other)).take_while(|(a, b)| *a == b).count());
        }
        Ok(format!("{}{}", if root == Some(true) { "/" } else { "" }, common.join("/")).into())
    }),
    strict("win_basename", "", |c| Ok(path::split(split_drive(c.string()?)[1], WINDOWS).1.into())),
    strict("win_dirname", "", |c| {
        let [drive, rest] = split_drive(c.string()?);
        Ok([drive, path::split(rest, WINDOWS).0].concat().into())
    }),
    strict("win_splitdrive", "", |c| Ok(Value::tuple(split_drive(c.string()?)))),
];

fn paths<'a>(c: &'a Call<'_>) -> Result<Vec<&'a str>> {
    let paths = c.input.one_or_many();
    paths.iter().map(|path| path.as_str().ok_or_else(|| expected("a path", path))).collect()
}

fn split_drive(path: &str) -> [&str; 2] {
    let end = match path.as_bytes() {
        [b'\\' | b'/', b'\\' | b'/', ..] => path.match_indices(WINDOWS).nth(3).map_or(path.len(), |(at, _)| at),
        [_, b':', ..] => 2,
        _ => 0,
    };
    path.split_at(end).into()
}
