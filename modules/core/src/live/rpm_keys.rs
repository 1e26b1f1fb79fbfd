//! A key in rpm's database, by its fingerprint or its ID.

use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::failure::Result;
use hostwright_host::{Context, text};
use hostwright_proto::Subject;

use super::{Kind, Move, Properties, Undoing, is_resource, name, properties, value};
use crate::packages::dnf::key;

pub(crate) const RPM_KEY: &str = "rpm's key";
pub(super) const ARMOR: &str = "armor";

pub(super) struct RpmKeys;

impl Kind for RpmKeys {
    fn knows(&self, claim: &Claim) -> bool {
        is_resource(claim, &[RPM_KEY])
    }

    fn read(&self, subject: &Subject, context: &Context) -> Result<Properties> {
        let own = key::trusted("/", context)?.into_iter().find(|entry| entry.holds(name(subject)));
        Ok(own.map(|entry| properties(&[("entry", &entry.name), (ARMOR, &entry.armor)])).unwrap_or_default())
    }

    fn set(&self, moves: &[Move], _: &Undoing, door: &Door) -> Result<()> {
        for change in moves {
            let now = self.read(change.subject, door)?;
            if now == *change.wanted {
                continue;
            }
            if !now.is_empty() {
                key::erase(value(&now, "entry"), "/", door)?;
            }
            if !change.wanted.is_empty() {
                key::import(&text::encode(change.wants(ARMOR)), door)?;
            }
        }
        Ok(())
    }
}
