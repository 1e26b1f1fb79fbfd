//! The callers who have not yet shown who they are. There is always room for one more.

use std::net::IpAddr;

use tokio::sync::oneshot;

const AT_ONCE: usize = 64;

/// Oldest first.
#[derive(Default)]
pub(super) struct Handshakes(Vec<(IpAddr, oneshot::Sender<()>)>);

/// Resolves when its handshake has lost its place. Dropping it frees the place.
pub(super) type Place = oneshot::Receiver<()>;

impl Handshakes {
    /// When all places are taken, the address with the most gives up its oldest. So a flood only displaces itself.
    pub(super) fn admit(&mut self, address: IpAddr) -> Place {
        self.0.retain(|(_, place)| !place.is_closed());
        if self.0.len() >= AT_ONCE {
            let held = |index: &usize| self.0.iter().filter(|(other, _)| *other == self.0[*index].0).count();
            let loser = (0..self.0.len()).rev().max_by_key(held).unwrap_or(0);
            self.0.remove(loser);
        }
        let (sender, place) = oneshot::channel();
        self.0.push((address, sender));
        place
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot::error::TryRecvError;

    use super::*;

    fn is_held(place: &mut Place) -> bool {
        place.try_recv() == Err(TryRecvError::Empty)
    }

    #[test]
    fn a_flood_displaces_only_its_own_oldest() {
        let mut handshakes = Handshakes::default();
        let mut controller = handshakes.admit([192, 0, 2, 1].into());
        let mut flood: Vec<Place> = (0..1000).map(|_| handshakes.admit([192, 0, 2, 2].into())).collect();
        assert!(is_held(&mut controller));
        let held: Vec<usize> = (0..1000).filter(|index| is_held(&mut flood[*index])).collect();
        assert_eq!(held, Vec::from_iter(1000 - (AT_ONCE - 1)..1000));

        drop(controller);
        let _next = handshakes.admit([192, 0, 2, 3].into());
        assert!(is_held(&mut flood[held[0]]), "a finished handshake leaves its place free");
    }
}
