//! What rpm has installed, the order of its versions, and the ways to name a package.

use std::cmp::Ordering;
use std::fmt;

use hostwright_host::Context;
use hostwright_host::failure::Result;
use hostwright_host::program::Program;
use hostwright_pyregex::fnmatch;

const FORMAT: &str = r"%{NAME}\t%{EPOCH}\t%{VERSION}\t%{RELEASE}\t%{ARCH}\n";

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Package {
    pub(crate) name: String,
    pub(crate) epoch: Option<u32>,
    pub(crate) version: String,
    pub(crate) release: String,
    pub(crate) arch: String,
}

/// As dnf writes it.
impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { name, epoch, version, release, arch } = self;
        let epoch = epoch.filter(|epoch| *epoch != 0).map(|epoch| format!("{epoch}:")).unwrap_or_default();
        write!(f, "{name}-{epoch}{version}-{release}.{arch}")
    }
}

impl Package {
    /// From a line whose first five fields are those of the struct, between tabs.
    pub(super) fn parse(line: &str) -> Option<Self> {
        let [name, epoch, version, release, arch, ..] = line.split('\t').collect::<Vec<_>>()[..] else { return None };
        let [name, version, release, arch] = [name, version, release, arch].map(Into::into);
        Some(Self { name, epoch: epoch.parse().ok(), version, release, arch })
    }

    /// Whether `spec`, which may be a shell pattern, is one of the spellings of this package.
    pub(super) fn answers_to(&self, spec: &str) -> bool {
        let Self { name, version, release, arch, .. } = self;
        let is_pattern = is_pattern(spec);
        if !is_pattern && !spec.contains(name.as_str()) {
            return false;
        }
        let epoch = self.epoch.unwrap_or(0);
        let heads = [format!("{name}-"), format!("{name}-{epoch}:"), format!("{epoch}:{name}-")];
        let tails = [version.clone(), format!("{version}-{release}"), format!("{version}-{release}.{arch}")];
        let versioned = heads.iter().flat_map(|head| tails.iter().map(move |tail| format!("{head}{tail}")));
        let mut spellings = [name.clone(), format!("{name}.{arch}")].into_iter().chain(versioned);
        spellings.any(|spelling| if is_pattern { fnmatch(spec, &spelling) } else { spec == spelling })
    }

    /// How this compares with `[EPOCH:]VERSION[-RELEASE]`. What that leaves out counts as equal.
    pub(super) fn compare(&self, written: &str) -> Ordering {
        let (epoch, rest) = written.split_once(':').unwrap_or(("", written));
        let (version, release) =
            rest.split_once('-').map_or((rest, None), |(version, release)| (version, Some(release)));
        let epochs = epoch.parse().map_or(Ordering::Equal, |epoch| self.epoch.unwrap_or(0).cmp(&epoch));
        let releases = release.map_or(Ordering::Equal, |release| compare(&self.release, release));
        epochs.then(compare(&self.version, version)).then(releases)
    }

    pub(super) fn full_version(&self) -> String {
        format!("{}:{}-{}", self.epoch.unwrap_or(0), self.version, self.release)
    }

    /// Whether every version of this package that `spec` names is an earlier one.
    pub(super) fn supersedes(&self, spec: &str) -> bool {
        let written = spec.strip_prefix(&self.name).and_then(|rest| rest.strip_prefix('-'));
        let Some(written) = written.filter(|written| starts_version(written)) else { return false };
        let written = written.trim_end_matches(&format!(".{}", self.arch));
        let Some(wildcard) = written.find(['*', '?', '[']) else { return self.compare(written).is_gt() };
        // `1.*` is a series. `1*` also covers 10, so only the repositories can tell.
        let series = written[..wildcard].strip_suffix(['.', '-']);
        series.is_some_and(|series| {
            self.compare(series).is_gt() && !self.answers_to(&format!("{}-{series}.*", self.name))
        })
    }
}

/// `1.2` and `3:1` begin a version; `3to2` is part of a name.
pub(super) fn starts_version(text: &str) -> bool {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    rest.len() < text.len()
        && (rest.starts_with(['.', ':', '*']) || rest.is_empty() || rest.strip_prefix('-').is_some_and(starts_version))
}

pub(super) fn is_pattern(spec: &str) -> bool {
    spec.contains(['*', '?', '['])
}

pub(crate) fn rpm<'a>(root: &str, context: &Context<'a>) -> Result<Program<'a>> {
    // Checking each header's signature is most of the time that a query takes.
    let program = Program::tool("rpm", context)?.args(["--query", "--nosignature", "--nodigest"]);
    Ok(if ["", "/"].contains(&root) { program } else { program.args(["--root", root]) })
}

pub(crate) fn installed(root: &str, context: &Context) -> Result<Vec<Package>> {
    // A query would make the database of a root that is still empty.
    if !["var/lib/rpm", "usr/lib/sysimage/rpm"].iter().any(|path| std::path::Path::new(root).join(path).exists())
        && root != "/"
    {
        return Ok(Vec::new());
    }
    let listed = rpm(root, context)?.args(["--all", "--queryformat", FORMAT]).check()?;
    Ok(listed.stdout.lines().filter_map(Package::parse).collect())
}

/// Those of these packages that are installed.
pub(crate) fn named(names: &[&str], context: &Context) -> Result<Vec<Package>> {
    let listed = rpm("/", context)?.args(["--queryformat", FORMAT, "--"]).args(names).run()?;
    // It also fails for each name that is not installed, and says that on its standard output.
    if listed.rc != 0 && listed.stderr.contains("error:") {
        return Err(format!("rpm failed: {}", listed.complaint()).into());
    }
    Ok(listed.stdout.lines().filter_map(Package::parse).collect())
}

/// The installed packages that have this capability or file.
pub(super) fn providers(capability: &str, root: &str, context: &Context) -> Result<Vec<Package>> {
    let listed = rpm(root, context)?.args(["--queryformat", FORMAT, "--whatprovides", "--", capability]).run()?;
    Ok(listed.stdout.lines().filter_map(Package::parse).collect())
}

pub(super) fn in_file(path: &str, context: &Context) -> Result<Package> {
    let listed = rpm("/", context)?.args(["--queryformat", FORMAT, "--nomanifest", "--package", "--", path]).check()?;
    listed.stdout.lines().find_map(Package::parse).ok_or_else(|| format!("{path} is not a package").into())
}

/// A piece of a version. The variants are in rpm's order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Segment<'a> {
    Tilde,
    End,
    Caret,
    Letters(&'a str),
    /// The count of digits, and the digits.
    Number(usize, &'a str),
}

fn compare(a: &str, b: &str) -> Ordering {
    segments(a).cmp(&segments(b))
}

fn segments(mut rest: &str) -> Vec<Segment<'_>> {
    let mut segments = Vec::new();
    while let Some(first) = rest.chars().next() {
        let run = |belongs: fn(&char) -> bool| rest.find(|c| !belongs(&c)).unwrap_or(rest.len());
        let length = run(char::is_ascii_digit).max(run(char::is_ascii_alphabetic)).max(first.len_utf8());
        let (piece, digits) = (&rest[..length], rest[..length].trim_start_matches('0'));
        segments.extend(match first {
            '~' => Some(Segment::Tilde),
            '^' => Some(Segment::Caret),
            '0'..='9' => Some(Segment::Number(digits.len(), digits)),
            _ => first.is_ascii_alphabetic().then_some(Segment::Letters(piece)),
        });
        rest = &rest[length..];
    }
    segments.push(Segment::End);
    segments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orders_versions_as_rpm_does() {
        let rising = ["1.0~rc1", "1.0", "1.0^git1", "1.0a", "1.0.1", "1.9", "1.10", "2"];
        assert!(rising.is_sorted_by(|a, b| compare(a, b).is_lt()));
        assert!(compare("1.01", "1_1").is_eq());
    }

    #[test]
    fn knows_each_spelling_of_a_package() {
        let package = Package::parse("python3\t2\t3.9.18\t1.el9\tx86_64").unwrap();
        for (spec, answers, supersedes) in [
            ("python3", true, false),
            ("python3.x86_64", true, false),
            ("python3-2:3.9.18-1.el9.x86_64", true, false),
            ("python3-3.9.*", true, false),
            ("python3-3.9.17", false, true),
            ("python3-3.8.*", false, true),
            ("python3-3.9.17-*", false, true),
            ("python3-3.10.*", false, false),
            ("python3-3.9.2?", false, false),
            ("python3-3.1*", false, false),
            ("python3-3.9.18-0.el9.x86_64", false, true),
            ("python3-3:1.0", false, false),
            ("python3-3to2", false, false),
            ("python3-1-devel", false, false),
            ("python3.i686", false, false),
        ] {
            assert_eq!((package.answers_to(spec), package.supersedes(spec)), (answers, supersedes), "{spec}");
        }
    }
}
