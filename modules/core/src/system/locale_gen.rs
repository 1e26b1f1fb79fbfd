//! `locale_gen`.

use hostwright_host::claim::{Claim, resource};
use hostwright_host::config_file::ConfigFile;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Failure, Result};
use hostwright_host::files::change::Change as FileChange;
use hostwright_host::locks::Lock;
use hostwright_host::program::Program;
use hostwright_host::stake::{Reach, Stake};
use hostwright_host::text::{self, append};
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;
use proto::Presence;

use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

const LIST: &str = "/etc/locale.gen";
const ARCHIVE: &str = "/usr/lib/locale/locale-archive";
const SUPPORTED: [&str; 2] = ["/usr/share/i18n/SUPPORTED", "/usr/local/share/i18n/SUPPORTED"];

pub struct Observed {
    compiled: Vec<String>,
    /// Lines of a name and a character set.
    supported: String,
    list: ConfigFile,
}

#[expect(clippy::large_enum_variant, reason = "a task has only a few")]
pub enum Change {
    List(FileChange),
    Compile,
}

impl StateModule for proto::LocaleGen {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::LocaleGenResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let supported = SUPPORTED.iter().map(super::read_or_empty).collect::<Result<Vec<_>>>()?.join("\n");
        Ok(Observed { compiled: compiled(context)?, supported, list: ConfigFile::observe(LIST, None, context)? })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        report.returns = proto::LocaleGenResult {
            name: self.name.clone(),
            mechanism: Some("glibc".into()),
            ubuntu_mode: Some(false),
        };
        let wanted = self.state() != Presence::Absent;
        let open: Vec<_> = self.name.iter().filter(|name| seen.compiled.contains(&normal(name)) != wanted).collect();
        if open.is_empty() {
            return Ok(Vec::new());
        }
        if !seen.list.exists() {
            return Err(Failure::lacks_file(LIST, format!("{LIST} is missing: install the package locales")));
        }
        let text = text::as_unix(seen.list.text(), |old| {
            open.iter().try_fold(old.into(), |text: String, name| set(&text, name, wanted, &seen.supported))
        })?;
        Ok(seen.list.write(&text)?.into_iter().map(Change::List).chain([Change::Compile]).collect())
    }

    fn effects(&self, change: &Change, seen: &Observed, context: &Context) -> Vec<Effect> {
        let is_wanted = self.state() != Presence::Absent;
        let effects = match change {
            Change::List(change) => {
                vec![change.effect(context).deleting_key((!is_wanted).then(|| self.name.join(" ")))]
            }
            Change::Compile => {
                let open =
                    self.name.iter().map(|name| normal(name)).filter(|name| seen.compiled.contains(name) != is_wanted);
                open.map(|name| Effect::add_or_remove(is_wanted, resource("locale", name)).journalled()).collect()
            }
        };
        effects.into_iter().map(|effect| effect.because("the locales are not as wanted")).collect()
    }

    fn at_stake(&self, change: &Change, _: &Observed, _: &Context) -> Vec<Stake> {
        Vec::from_iter(matches!(change, Change::Compile).then(|| Stake::path(ARCHIVE, Reach::Content)))
    }

    fn apply(&self, change: &Change, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        if let Change::List(change) = change {
            return change.apply(door).map(drop);
        }
        let said = Program::tool("locale-gen", door)?.live().check()?;
        let compiled = compiled(door)?;
        match self.name.iter().find(|name| compiled.contains(&normal(name)) == (self.state() == Presence::Absent)) {
            Some(name) => Err(format!("locale-gen left {name} as it was: {}", said.complaint()).into()),
            None => Ok(()),
        }
    }

    fn locks(&self, context: &Context) -> Vec<Lock> {
        [Lock::on_path(LIST.as_ref()), Lock::on_claims(self.claims(context.environment), context)].concat()
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        self.name.iter().map(|name| resource("locale", normal(name))).collect()
    }
}

impl Healable for proto::LocaleGen {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }

    fn parts(&self) -> Vec<Self> {
        self.name.iter().map(|name| Self { name: vec![name.clone()], ..self.clone() }).collect()
    }
}

fn compiled(context: &Context) -> Result<Vec<String>> {
    Ok(Program::tool("locale", context)?.arg("-a").check()?.stdout.lines().map(normal).collect())
}

/// With the character set as the C library spells it: `en_GB.utf8`.
fn normal(name: &str) -> String {
    name.split_once('.')
        .map_or_else(|| name.into(), |(head, set)| format!("{head}.{}", set.to_lowercase().replace('-', "")))
}

fn set(list: &str, name: &str, wanted: bool, supported: &str) -> Result<String> {
    let is_its = |line: &str| matches!(line.trim_start_matches('#').split_whitespace().collect::<Vec<_>>()[..], [own, _] if normal(own) == normal(name));
    let edit = |line: &str| match line.trim_start_matches(['#', ' ']) {
        entry if is_its(line) => format!("{}{entry}", if wanted { "" } else { "# " }),
        _ => line.into(),
    };
    let mut new: String = list.split_inclusive('\n').map(edit).collect();
    if wanted && !list.lines().any(is_its) {
        let Some(entry) = supported.lines().find(|line| is_its(line)) else {
            return Err(format!("the locale {name} is not in {}", SUPPORTED[0]).into());
        };
        append(&mut new, &format!("{entry}\n"));
    }
    Ok(new)
}
