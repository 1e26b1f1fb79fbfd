//! A change as data: what it touches, what was there, what will be, and how to take it back.
//!
//! `changed`, the diff, the plan's counts and the healer's log are all made from effects. So an effect's claim,
//! properties and reason must hold no secret. Only its diff is masked.

use std::fmt::Display;

use hostwright_proto as proto;
pub use proto::effect::Kind;
use proto::effect::Reversal;

use crate::claim::Claim;
use crate::stake::Stake;

#[derive(Clone, Debug, PartialEq)]
pub struct Effect {
    message: proto::Effect,
    diff: Option<proto::Diff>,
    likelihood: Likelihood,
    /// `None` leaves it to the kind and to what is known of the earlier state.
    reversal: Option<Reversal>,
    /// The door will note it as it makes it.
    is_the_doors: bool,
}

/// Whether a change will have its effect. Of some, only the attempt tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likelihood {
    Certain,
    /// A preview counts it.
    Likely,
    /// A preview leaves it out.
    Unlikely,
}

impl Effect {
    pub fn new(kind: Kind, claim: Claim) -> Self {
        let mut effect = Self::without_claim(kind);
        effect.message.claim = Some(proto::Claim { kind: Some(claim) });
        effect
    }

    fn without_claim(kind: Kind) -> Self {
        let message = proto::Effect { kind: kind.into(), ..Default::default() };
        Self { message, diff: None, likelihood: Likelihood::Certain, reversal: None, is_the_doors: false }
    }

    pub fn create(claim: Claim) -> Self {
        Self::new(Kind::Create, claim)
    }

    pub fn update(claim: Claim) -> Self {
        Self::new(Kind::Update, claim)
    }

    pub fn delete(claim: Claim) -> Self {
        Self::new(Kind::Delete, claim)
    }

    pub fn restart(claim: Claim) -> Self {
        Self::new(Kind::Restart, claim)
    }

    /// An update of what exists, and otherwise its creation.
    pub fn create_or_update(exists: bool, claim: Claim) -> Self {
        if exists { Self::update(claim) } else { Self::create(claim) }
    }

    /// Adds or removes something that its claim describes in full, such as a firewall's rule.
    pub fn add_or_remove(is_wanted: bool, claim: Claim) -> Self {
        if is_wanted { Self::create(claim) } else { Self::delete(claim).was("state", "present") }
    }

    /// Work that cannot be seen into, such as a command's.
    pub fn opaque() -> Self {
        Self::without_claim(Kind::Opaque)
    }

    /// A change that waits on an earlier one.
    pub fn unknown(reason: impl Into<String>) -> Self {
        Self::without_claim(Kind::Unknown).because(reason)
    }

    pub fn was(mut self, property: &str, value: impl Display) -> Self {
        self.message.before.insert(property.into(), value.to_string());
        self
    }

    pub fn becomes(mut self, property: &str, value: impl Display) -> Self {
        self.message.after.insert(property.into(), value.to_string());
        self
    }

    pub fn changing(self, property: &str, old: impl Display, new: impl Display) -> Self {
        self.was(property, old).becomes(property, new)
    }

    pub fn was_if_known(self, property: &str, value: Option<impl Display>) -> Self {
        value.into_iter().fold(self, |effect, value| effect.was(property, value))
    }

    pub fn becomes_if_given(self, property: &str, value: Option<impl Display>) -> Self {
        value.into_iter().fold(self, |effect, value| effect.becomes(property, value))
    }

    /// The old file stays beside the new one, under a name that holds the time.
    pub fn with_backup(self, is_kept: bool) -> Self {
        self.becomes_if_given("backup", is_kept.then_some(true))
    }

    /// What is wrong, in a few words for the healer's log. It never quotes a file.
    pub fn because(mut self, reason: impl Into<String>) -> Self {
        self.message.reason = reason.into();
        self
    }

    pub fn shown_as(self, diff: impl Into<Option<proto::Diff>>) -> Self {
        Self { diff: diff.into(), ..self }
    }

    /// Shows it by a text that needs no comparing.
    pub fn shown_as_text(self, text: impl Into<String>) -> Self {
        self.shown_as(summary(text))
    }

    /// Changes how it is shown, such as to hide a password.
    pub fn map_diff(self, edit: impl FnOnce(proto::Diff) -> proto::Diff) -> Self {
        Self { diff: self.diff.map(edit), ..self }
    }

    pub fn with_likelihood(self, likelihood: Likelihood) -> Self {
        Self { likelihood, ..self }
    }

    pub fn preliminary(mut self) -> Self {
        self.message.is_preliminary = true;
        self
    }

    /// Its change may be partly made, so it is still listed. Its diff would claim too much.
    pub fn failed(mut self) -> Self {
        self.message.failed = true;
        self.shown_as(None)
    }

    /// It is taken back by putting back the paths and other things that its change has at stake.
    pub fn journalled(self) -> Self {
        Self { reversal: Some(Reversal::Journal), ..self }
    }

    pub(crate) fn made_by_the_door(self) -> Self {
        Self { is_the_doors: true, ..self.journalled() }
    }

    /// What a history must note before it, going by its claim alone.
    pub fn stake(&self) -> Option<Stake> {
        if self.is_the_doors || self.reversal == Some(Reversal::Impossible) {
            return None;
        }
        self.claim().map(Stake::of)
    }

    /// Its kind and its properties would suggest a way back, and there is none.
    pub fn irreversible(self) -> Self {
        Self { reversal: Some(Reversal::Impossible), ..self }
    }

    /// Turns the update of a file into the deletion of one part of it. Any other effect stays as it is.
    pub fn deleting_key(mut self, key: Option<String>) -> Self {
        if let (Kind::Update, Some(Claim::File(path)), Some(key)) = (self.kind(), self.claim(), key) {
            let part = Claim::FileKey(proto::FileKey { path: path.clone(), key });
            self.message.claim = Some(proto::Claim { kind: Some(part) });
            self.message.set_kind(Kind::Delete);
        }
        self
    }

    pub fn kind(&self) -> Kind {
        self.message.kind()
    }

    pub fn claim(&self) -> Option<&Claim> {
        self.message.claim.as_ref()?.kind.as_ref()
    }

    pub fn reason(&self) -> &str {
        &self.message.reason
    }

    pub fn likelihood(&self) -> Likelihood {
        self.likelihood
    }

    /// As it travels.
    pub fn into_parts(mut self) -> (proto::Effect, Option<proto::Diff>) {
        let usual = match self.kind() {
            Kind::Create => Reversal::Remove,
            Kind::Restart => Reversal::Repeat,
            Kind::Update | Kind::Delete if !self.message.before.is_empty() => Reversal::SetBack,
            Kind::Update | Kind::Delete | Kind::Opaque | Kind::Unknown => Reversal::Impossible,
        };
        self.message.set_reversal(self.reversal.unwrap_or(usual));
        (self.message, self.diff)
    }
}

/// The effects of one change that has a single diff, such as a package manager's summary. The first carries it.
pub fn shown_together(effects: impl IntoIterator<Item = Effect>, diff: impl Into<Option<proto::Diff>>) -> Vec<Effect> {
    let mut diff = diff.into();
    effects.into_iter().map(|effect| effect.shown_as(diff.take())).collect()
}

/// A diff that is shown as it is.
pub fn summary(text: impl Into<String>) -> proto::Diff {
    proto::Diff { prepared: Some(text.into()), ..Default::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_recorded_can_be_set_back() {
        let claim = || Claim::Group("web".into());
        for (effect, expected) in [
            (Effect::create(claim()), Reversal::Remove),
            (Effect::create(claim()).irreversible(), Reversal::Impossible),
            (Effect::update(claim()).changing("gid", 1, 2), Reversal::SetBack),
            (Effect::update(claim()).becomes("gid", 2), Reversal::Impossible),
            (Effect::delete(claim()), Reversal::Impossible),
            (Effect::delete(claim()).journalled(), Reversal::Journal),
            (Effect::add_or_remove(false, claim()), Reversal::SetBack),
            (Effect::restart(claim()), Reversal::Repeat),
            (Effect::opaque(), Reversal::Impossible),
        ] {
            assert_eq!(effect.clone().into_parts().0.reversal(), expected, "{effect:?}");
        }
    }
}
