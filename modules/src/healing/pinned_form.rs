//! The form in which a task is pinned, which depends on where its content comes from.

use std::path::Path;

use hostwright_core_modules::driver::healing::{Healing, Pinnable};
use hostwright_core_modules::net::download::is_url;
use hostwright_host::{Context, Environment, expand};
use hostwright_ostext::to_path;
use hostwright_proto as proto;
use proto::task::Module as Task;

/// Any user can put a file there once the real one has been cleared away.
const OPEN_TO_ALL: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// Where a file's content comes from.
#[derive(Debug, PartialEq, Eq)]
pub enum Source {
    /// The controller, or a download with a checksum.
    Fixed,
    /// A path on the host.
    Path(String),
    /// A server that may give something else next time.
    Server,
}

/// `None` for a task that does not copy, download or unpack.
pub fn source(task: &proto::Task, environment: &Environment) -> Option<Source> {
    let on_host = |path: &str| Source::Path(expand::text(path, environment));
    Some(match task.module.as_ref()? {
        Task::Copy(copy) if copy.remote_src() => on_host(copy.src()),
        Task::Assemble(joined) if joined.remote_src.unwrap_or(true) => on_host(joined.src()),
        Task::Unarchive(archive) if is_url(archive.src()) => Source::Server,
        Task::Unarchive(archive) if archive.remote_src() || archive.copy == Some(false) => on_host(archive.src()),
        Task::Copy(_) | Task::Assemble(_) | Task::Unarchive(_) => Source::Fixed,
        Task::GetUrl(download) => match (download.checksum().split_once(':'), download.url().strip_prefix("file://")) {
            (Some((_, hash)), _) if !is_url(hash.trim()) => Source::Fixed,
            (None, Some(path)) => Source::Path(path.into()),
            _ => Source::Server,
        },
        _ => return None,
    })
}

/// Turns a recipe into its parts, and a `copy` into one task for each path. A task whose source is on the host goes
/// on reading it. If that source is gone or in a folder that is open to all, the task is pinned by its content.
pub fn pinned_form(task: &proto::Task, context: &Context) -> Result<Vec<Pinnable>, String> {
    if let Some(parts) = crate::registry::recipe_parts(task, context) {
        let parts = parts.map_err(|failure| failure.msg)?;
        let states =
            parts.iter().filter(|part| !matches!(crate::registry::healing(part), Healing::Reads | Healing::Act(_)));
        let pinnable: Result<Vec<_>, _> = states.map(|part| pinned_form(part, context)).collect();
        return Ok(pinnable?.into_iter().flatten().collect());
    }
    let Some(module) = &task.module else { return Ok(Vec::new()) };
    let source = source(task, context.environment);
    if let Some(Source::Path(path)) = &source
        && can_be_followed(&to_path(path))
        && let Some(following) = following(task, path, context)
    {
        return Ok(vec![Pinnable { source: Some(expand::canonical(&to_path(path))), ..Pinnable::of(following) }]);
    }
    let copy = match module {
        Task::Copy(copy) => copy,
        Task::GetUrl(download) => &as_it_is(task, &download.file_attributes, context),
        Task::Assemble(joined) => {
            &proto::Copy { validate: joined.validate.clone(), ..as_it_is(task, &joined.file_attributes, context) }
        }
        other => return Ok(vec![Pinnable::of(other.clone())]),
    };
    let mut pinnable =
        hostwright_core_modules::files::pinned_copy::copy(copy, context).map_err(|failure| failure.msg)?;
    if source == Some(Source::Server) {
        for one in &mut pinnable {
            one.download = Some(task.clone());
        }
    }
    Ok(pinnable)
}

fn can_be_followed(source: &Path) -> bool {
    let is_open = |path: &Path| OPEN_TO_ALL.iter().any(|folder| path.starts_with(folder));
    source.is_absolute() && !is_open(source) && source.canonicalize().is_ok_and(|real| !is_open(&real))
}

fn following(task: &proto::Task, source: &str, context: &Context) -> Option<Task> {
    let src = Some(source.to_owned());
    match task.module.as_ref()? {
        Task::Copy(copy) => Some(Task::Copy(proto::Copy { src, ..copy.clone() })),
        Task::Assemble(joined) => Some(Task::Assemble(joined.clone())),
        Task::GetUrl(download) => {
            Some(Task::Copy(proto::Copy { src, ..as_it_is(task, &download.file_attributes, context) }))
        }
        _ => None,
    }
}

/// A copy of the task's file onto itself.
fn as_it_is(task: &proto::Task, attributes: &Option<proto::FileAttributes>, context: &Context) -> proto::Copy {
    let path = crate::registry::claims(task, context.environment).into_iter().find_map(|claim| match claim.kind? {
        proto::claim::Kind::File(path) => Some(path),
        _ => None,
    });
    let (src, file_attributes) = (path.clone(), attributes.clone());
    proto::Copy { src, dest: path, remote_src: Some(true), file_attributes, ..Default::default() }
}
