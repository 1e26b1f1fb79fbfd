//! Chooses one version of each collection, so that every range holds. It prefers what is offered first.

use hostwright_lang::{Error, Result};
use indexmap::IndexMap;

use super::versions::Range;

const MOST_TRIES: usize = 20_000;
const MOST_COLLECTIONS: usize = 1000;

#[derive(Clone)]
pub(super) struct Need {
    pub name: String,
    pub range: Range,
    /// Who asks for it.
    pub by: String,
}

pub(super) trait Offers {
    /// Versions that may meet the needs, best first. Those of `Stock::Remote` are asked for only if no other will do.
    fn versions(&mut self, name: &str, needs: &[&Need], stock: Stock) -> Result<Vec<String>>;
    fn needs(&mut self, name: &str, version: &str, stock: Stock) -> Result<Vec<Need>>;
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stock {
    Local,
    Remote,
}

pub(super) type Choice = IndexMap<String, (String, Stock)>;

struct Search<'a, O> {
    offers: &'a mut O,
    needs: Vec<Need>,
    choice: Choice,
    tries: usize,
    /// The first dead end, which is the one of the preferred versions.
    conflict: Option<Error>,
}

pub(super) fn resolve(offers: &mut impl Offers, needs: Vec<Need>) -> Result<Choice> {
    let mut search = Search { offers, needs, choice: Choice::new(), tries: 0, conflict: None };
    match search.extend()? {
        None => Ok(search.choice),
        Some(_) => Err(search.conflict.unwrap_or_else(|| Error::new("no versions fit together"))),
    }
}

impl<O: Offers> Search<'_, O> {
    fn note_conflict(&mut self, name: &str, found: &str) {
        let needs =
            self.needs.iter().filter(|need| need.name == name).map(|need| format!("{} for {}", need.range, need.by));
        let needs = needs.collect::<Vec<_>>().join(" and ");
        self.conflict.get_or_insert_with(|| Error::new(format!("{name} must be {needs}, but {found}")));
    }

    /// `None` once everything is chosen. Otherwise, the collections whose choice might be to blame.
    fn extend(&mut self) -> Result<Option<Vec<String>>> {
        let blamed = |needs: &[Need], name: &str| -> Vec<String> {
            let askers = needs.iter().filter(|need| need.name == name).filter_map(|need| need.by.split(' ').next());
            askers.chain([name]).map(str::to_owned).collect()
        };
        let is_broken =
            |need: &&Need| self.choice.get(&need.name).is_some_and(|(version, _)| !need.range.allows(version));
        if let Some(name) = self.needs.iter().find(is_broken).map(|need| need.name.clone()) {
            self.note_conflict(&name, &format!("it would be {}", self.choice[&name].0));
            return Ok(Some(blamed(&self.needs, &name)));
        }
        let Some(name) = self.needs.iter().map(|need| need.name.clone()).find(|name| !self.choice.contains_key(name))
        else {
            return Ok(None);
        };
        let (mut culprits, mut offered, known) = (blamed(&self.needs, &name), Vec::new(), self.needs.len());
        for stock in [Stock::Local, Stock::Remote] {
            let needs: Vec<&Need> = self.needs.iter().filter(|need| need.name == name).collect();
            let versions = self.offers.versions(&name, &needs, stock)?;
            let fitting = versions.iter().filter(|version| needs.iter().all(|need| need.range.allows(version)));
            for version in fitting.cloned().collect::<Vec<_>>() {
                self.tries += 1;
                if self.tries > MOST_TRIES || self.choice.len() >= MOST_COLLECTIONS {
                    let cause = format!("the dependencies are over {MOST_COLLECTIONS} collections, or too tangled");
                    return Err(Error::new(cause).hint("name narrower ranges"));
                }
                self.needs.extend(self.offers.needs(&name, &version, stock)?);
                self.choice.insert(name.clone(), (version, stock));
                let Some(deeper) = self.extend()? else { return Ok(None) };
                self.needs.truncate(known);
                self.choice.pop();
                // Another version of this collection cannot mend a conflict that it has no part in.
                if !deeper.contains(&name) {
                    return Ok(Some(deeper));
                }
                culprits.extend(deeper);
            }
            offered.extend(versions);
        }
        offered.dedup();
        offered.truncate(10);
        self.note_conflict(
            &name,
            &if offered.is_empty() {
                "no server has it".into()
            } else {
                format!("its versions are {}", offered.join(", "))
            },
        );
        Ok(Some(culprits))
    }
}
