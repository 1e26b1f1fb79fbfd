//! `find`: the paths that meet every condition.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hostwright_host::claim;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::mode::Mode;
use hostwright_host::files::{checksum, node};
use hostwright_host::foresight;
use hostwright_host::{Context, expand, names, text};
use hostwright_ostext::{Encoding, from_os};
use hostwright_proto as proto;
use hostwright_pyregex::{Flags, Regex, fnmatch};
use proto::find::{AgeStamp, FileType};

use super::stat;
use crate::driver::kinds::QueryModule;
use crate::driver::report::Report;

const AGE_UNITS: [(char, i64); 5] = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400), ('w', 604_800)];
const SIZE_UNITS: [(char, i64); 5] = [('b', 1), ('k', 1 << 10), ('m', 1 << 20), ('g', 1 << 30), ('t', 1 << 40)];

/// With both, the reply stays within what a controller takes.
const MOST_MATCHES: usize = 1_000_000;
const MOST_PATH_BYTES: usize = 128 << 20;

enum Pattern<'a> {
    Shell(&'a str),
    Regular(Regex),
}

struct Search<'a> {
    task: &'a proto::Find,
    patterns: Vec<Pattern<'a>>,
    excludes: Vec<Pattern<'a>>,
    contains: Option<Regex>,
    encoding: Encoding,
    age: Option<i64>,
    size: Option<i64>,
    mode: Option<u32>,
    now: i64,
    /// Each look-up of a name reads a file, or asks a directory service.
    users: HashMap<u32, String>,
    groups: HashMap<u32, String>,
}

impl QueryModule for proto::Find {
    type Returns = proto::FindResult;

    fn read(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        let mut search = Search::new(self)?;
        let limit = match self.limit {
            Some(limit @ ..=0) => refuse!("limit cannot be {limit}: leave it out for no limit"),
            limit => limit.unwrap_or(i64::MAX) as usize,
        };
        let deepest = if self.recurse() { self.depth.filter(|depth| *depth != 0).unwrap_or(i64::MAX) } else { 1 };
        let Report { returns, warnings, .. } = report;
        let (mut examined, mut path_bytes) = (0, 0);
        // Each folder comes with the identities of those above it, so that a link back up ends the descent.
        let roots = self.paths.iter().rev().map(|path| (expand::path(path, context.environment), Vec::new()));
        let mut folders: Vec<(PathBuf, Vec<(u64, u64)>)> = roots.collect();
        for (root, _) in &folders {
            foresight::note_search(claim::file(root), context);
        }
        while let Some((folder, mut above)) = folders.pop().filter(|_| returns.files.len() < limit) {
            if context.link.cancelled() {
                refuse!("the task was cancelled, or its timeout passed");
            }
            let (identity, entries) = match list(&folder) {
                Ok(listed) => listed,
                Err(error) => {
                    warnings.push(format!("Skipped '{}' path due to this access issue: {error}", folder.display()));
                    returns.skipped_paths.insert(from_os(&folder), error.to_string());
                    continue;
                }
            };
            if above.contains(&identity) {
                continue;
            }
            above.push(identity);
            examined += entries.len() as u64;
            if above.len() as i64 > deepest {
                continue;
            }
            for (_, path, metadata) in &entries {
                match search.select(path, metadata, context) {
                    Ok(_) if returns.files.len() >= limit => break,
                    Ok(None) => {}
                    Ok(Some(found)) => {
                        path_bytes += path.as_os_str().len();
                        if returns.files.len() >= MOST_MATCHES || path_bytes > MOST_PATH_BYTES {
                            returns.files = Vec::new();
                            refuse!(
                                "there are over {MOST_MATCHES} matches, or their paths are over {} MiB: narrow the \
                                 search, or set `limit`",
                                MOST_PATH_BYTES >> 20
                            );
                        }
                        returns.files.push(found);
                    }
                    Err(failure) => warnings.push(failure.msg),
                }
            }
            let enters =
                |entry: &&(bool, _, Metadata)| self.recurse() && entry.0 && (self.follow() || entry.2.is_dir());
            folders.extend(entries.iter().rev().filter(enters).map(|entry| (entry.1.clone(), above.clone())));
        }
        (returns.matched, returns.examined) = (Some(returns.files.len() as u64), Some(examined));
        report.msg = Some(String::from(if returns.files.len() >= limit {
            "Limit of matches reached"
        } else if returns.skipped_paths.is_empty() {
            "All paths examined"
        } else {
            "Not all paths examined, check warnings for details"
        }));
        Ok(())
    }

    fn may_be_look(&self) -> bool {
        true
    }
}

/// Whether it leads to a folder, its path, and what it is itself.
type Entry = (bool, PathBuf, Metadata);

/// A folder's identity and its entries: files before folders, each by name.
fn list(folder: &Path) -> std::io::Result<((u64, u64), Vec<Entry>)> {
    let mut entries = Vec::new();
    let tidy: PathBuf = folder.components().collect();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = tidy.join(entry.file_name());
        let metadata = match entry.metadata() {
            // It has gone since it was listed.
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => continue,
            metadata => metadata?,
        };
        entries.push((metadata.is_dir() || (metadata.is_symlink() && path.is_dir()), path, metadata));
    }
    entries.sort_unstable_by(|a, b| (a.0, a.1.as_os_str()).cmp(&(b.0, b.1.as_os_str())));
    let metadata = folder.metadata()?;
    Ok(((metadata.dev(), metadata.ino()), entries))
}

impl<'a> Search<'a> {
    fn new(task: &'a proto::Find) -> Result<Self> {
        let pattern = |text: &'a String| -> Result<Pattern<'a>> {
            Ok(if task.use_regex() {
                Pattern::Regular(Regex::new(text, Flags::default())?)
            } else {
                Pattern::Shell(text)
            })
        };
        Ok(Self {
            task,
            patterns: task.patterns.iter().map(pattern).collect::<Result<_>>()?,
            excludes: task.excludes.iter().map(pattern).collect::<Result<_>>()?,
            contains: task.contains.as_deref().map(|text| Regex::new(text, Flags::default())).transpose()?,
            encoding: text::encoding(task.encoding.as_deref())?,
            age: task.age.as_deref().map(|age| quantity("age", age, &AGE_UNITS)).transpose()?,
            size: task.size.as_deref().map(|size| quantity("size", size, &SIZE_UNITS)).transpose()?,
            mode: Mode::given(task.mode.as_ref())?.map(|mode| mode.on(0, false)),
            now: jiff::Timestamp::now().as_second(),
            users: HashMap::new(),
            groups: HashMap::new(),
        })
    }

    fn select(&mut self, path: &Path, metadata: &Metadata, context: &Context) -> Result<Option<proto::Inode>> {
        let task = self.task;
        let name = from_os(path.file_name().unwrap_or_default());
        let stamp = match task.age_stamp() {
            AgeStamp::Atime => metadata.atime(),
            AgeStamp::Ctime => metadata.ctime(),
            AgeStamp::Mtime | AgeStamp::Unspecified => metadata.mtime(),
        };
        let is_kind = match task.file_type() {
            FileType::Any => true,
            FileType::Directory => metadata.is_dir(),
            FileType::Link => metadata.is_symlink(),
            FileType::File | FileType::Unspecified => metadata.is_file(),
        };
        let bits = metadata.mode() & 0o7777;
        let selected = is_kind
            && (task.hidden() || !name.starts_with('.'))
            && (self.patterns.is_empty() || any_matches(&self.patterns, &name)?)
            && !any_matches(&self.excludes, &name)?
            && within(self.age, self.now.saturating_sub(stamp))
            && (!metadata.is_file() || within(self.size, metadata.len().cast_signed()))
            && self
                .mode
                .is_none_or(|mode| if task.exact_mode.unwrap_or(true) { bits == mode } else { bits & mode != 0 })
            && (task.file_type() == FileType::Any || !metadata.is_file() || self.holds(path)?);
        if !selected {
            return Ok(None);
        }
        let mut found = stat::inode_without_names(path, metadata, context);
        let user = self.users.entry(metadata.uid()).or_insert_with_key(|id| names::user_name(*id).unwrap_or_default());
        let group =
            self.groups.entry(metadata.gid()).or_insert_with_key(|id| names::group_name(*id).unwrap_or_default());
        (found.pw_name, found.gr_name) = (Some(user.clone()), Some(group.clone()));
        if task.get_checksum() && metadata.is_file() {
            found.checksum = Some(checksum::of_file(path, task.checksum_algorithm()).cannot("read", path)?);
        }
        Ok(Some(found))
    }

    fn holds(&self, path: &Path) -> Result<bool> {
        let Some(regex) = &self.contains else { return Ok(true) };
        let Some(content) = self.encoding.decode(&node::read(path, text::LIMIT).cannot("search", path)?) else {
            refuse!("cannot search {}: it is not {} text", path.display(), self.task.encoding());
        };
        let content = content.replace("\r\n", "\n");
        if self.task.read_whole_file() {
            return Ok(regex.is_match(&content)?);
        }
        for line in content.split_inclusive('\n') {
            if regex.match_start(line)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn any_matches(patterns: &[Pattern], name: &str) -> Result<bool> {
    patterns.iter().try_fold(false, |found, pattern| {
        Ok(match pattern {
            Pattern::Shell(pattern) => found || fnmatch(pattern, name),
            Pattern::Regular(regex) => found || regex.match_start(name)?.is_some(),
        })
    })
}

/// A positive bound is a least value, and a negative one a most.
fn within(bound: Option<i64>, value: i64) -> bool {
    bound.is_none_or(|bound| if bound >= 0 { value >= bound } else { value <= bound.saturating_neg() })
}

fn quantity(name: &str, text: &str, units: &[(char, i64)]) -> Result<i64> {
    let lower = text.to_lowercase();
    let (number, unit) =
        units.iter().find_map(|(letter, unit)| Some((lower.strip_suffix(*letter)?, *unit))).unwrap_or((&lower, 1));
    let letters = String::from_iter(units.iter().map(|unit| unit.0));
    let value =
        number.parse::<i64>().ok().filter(|_| !number.starts_with('+')).and_then(|number| number.checked_mul(unit));
    value.ok_or_else(|| {
        format!("{name}: '{text}' is not a whole number with at most one of the units '{letters}'").into()
    })
}
