//! Seeded choices, the same on every machine.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng as _, SeedableRng};

pub struct Rng(ChaCha8Rng);

impl Rng {
    pub fn new(seed: u64) -> Self {
        Rng(ChaCha8Rng::seed_from_u64(seed))
    }

    /// Both ends are included.
    pub fn roll(&mut self, low: u32, high: u32) -> u32 {
        low + self.0.next_u32() % (high - low + 1)
    }

    /// As likely in each doubling from `low` to `high`.
    pub fn log_uniform(&mut self, low: f64, high: f64) -> f64 {
        low * (high / low).powf(f64::from(self.roll(0, 1_000_000)) / 1e6)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0.next_u32() as usize % bound
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.roll(1, 100) <= percent
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// From `low` to `high` things.
    pub fn several<T>(&mut self, low: u32, high: u32, mut make: impl FnMut(&mut Rng) -> T) -> Vec<T> {
        (0..self.roll(low, high)).map(|_| make(self)).collect()
    }
}
