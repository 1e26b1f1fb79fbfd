//! Python's `random.Random`, so that a seed gives what it gives in Ansible: MT19937, seeded by key.

use ring::rand::{SecureRandom, SystemRandom};
use sha2::{Digest, Sha512};

use crate::{Error, Result, Value};

const WORDS: usize = 624;

pub(crate) enum Random {
    System(SystemRandom),
    Seeded { state: Box<[u32; WORDS]>, next: usize },
}

impl Random {
    pub(crate) fn new(seed: Option<&Value>) -> Result<Random> {
        let big_endian = match seed {
            None => return Ok(Random::System(SystemRandom::new())),
            Some(Value::Str(text)) => [text.as_bytes(), &Sha512::digest(text.as_bytes())].concat(),
            Some(Value::Int(number)) => number.unsigned_abs().to_be_bytes().to_vec(),
            Some(Value::BigInt(number)) => number.magnitude().to_bytes_be(),
            Some(other) => return Err(Error::new(format!("a seed is text or an integer, not {}", other.type_name()))),
        };
        let word = |bytes: &[u8]| bytes.iter().fold(0, |word, byte| word << 8 | u32::from(*byte));
        let mut key: Vec<u32> = big_endian.rchunks(4).map(word).collect();
        key.truncate(key.iter().rposition(|word| *word != 0).unwrap_or(0) + 1);
        Ok(Random::Seeded { state: Box::new(seeded_state(&key)), next: 0 })
    }

    fn word(&mut self) -> Result<u32> {
        match self {
            Random::System(system) => {
                let mut bytes = [0; 4];
                system.fill(&mut bytes).map_err(|_| Error::new("the system gave no random bytes"))?;
                Ok(u32::from_le_bytes(bytes))
            }
            Random::Seeded { state, next } => {
                let at = std::mem::replace(next, (*next + 1) % WORDS);
                let mixed = state[at] & 0x8000_0000 | state[*next] & 0x7fff_ffff;
                state[at] = state[(at + 397) % WORDS] ^ (mixed >> 1) ^ ((mixed & 1) * 0x9908_b0df);
                let mut word = state[at] ^ (state[at] >> 11);
                word ^= (word << 7) & 0x9d2c_5680;
                word ^= (word << 15) & 0xefc6_0000;
                Ok(word ^ (word >> 18))
            }
        }
    }

    pub(crate) fn below(&mut self, bound: u128) -> Result<u128> {
        let bits = bound.checked_ilog2().ok_or_else(|| Error::new("there is nothing to choose from"))? + 1;
        loop {
            let mut number = 0;
            for done in (0..bits).step_by(32) {
                number |= u128::from(self.word()? >> 32_u32.saturating_sub(bits - done)) << done;
            }
            if number < bound {
                return Ok(number);
            }
        }
    }

    pub(crate) fn choose<T: Clone>(&mut self, items: &[T]) -> Result<T> {
        Ok(items[self.below(items.len() as u128)? as usize].clone())
    }

    pub(crate) fn text(&mut self, alphabet: &str, length: usize) -> Result<String> {
        let alphabet: Vec<char> = alphabet.chars().collect();
        (0..super::limit_items(length)?).map(|_| self.choose(&alphabet)).collect()
    }

    pub(crate) fn shuffle<T>(&mut self, items: &mut [T]) -> Result<()> {
        for at in (1..items.len()).rev() {
            items.swap(at, self.below(at as u128 + 1)? as usize);
        }
        Ok(())
    }
}

fn seeded_state(key: &[u32]) -> [u32; WORDS] {
    let spread = |word: u32, factor: u32| (word ^ (word >> 30)).wrapping_mul(factor);
    let mut state = [19_650_218; WORDS];
    for at in 1..WORDS {
        state[at] = spread(state[at - 1], 1_812_433_253).wrapping_add(at as u32);
    }
    let keyed_rounds = WORDS.max(key.len());
    for (round, at) in (1..WORDS).cycle().take(keyed_rounds + WORDS - 1).enumerate() {
        state[at] = if round < keyed_rounds {
            let index = round % key.len();
            (state[at] ^ spread(state[at - 1], 1_664_525)).wrapping_add(key[index]).wrapping_add(index as u32)
        } else {
            (state[at] ^ spread(state[at - 1], 1_566_083_941)).wrapping_sub(at as u32)
        };
        if at == WORDS - 1 {
            state[0] = state[at];
        }
    }
    state[0] = 0x8000_0000;
    state
}
