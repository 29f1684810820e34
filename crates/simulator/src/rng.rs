//! Seeded randomness, one stream for each purpose, so that editing one part of a scenario reshuffles no other.

use std::time::Duration;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

pub(crate) struct SeededRng(ChaCha8Rng);

impl SeededRng {
    pub fn new(seed: u64, purpose: &str) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(purpose.bytes().fold(0, |stream: u64, byte| stream.wrapping_mul(257).wrapping_add(byte.into())));
        SeededRng(rng)
    }

    pub fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.0.next_u64()) * u128::from(bound)) >> 64) as u64
    }

    pub fn between(&mut self, shortest: Duration, longest: Duration) -> Duration {
        shortest + Duration::from_millis(self.below(longest.saturating_sub(shortest).as_millis() as u64 + 1))
    }
}
