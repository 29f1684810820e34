//! The results of one run, counted from outside the planner.

use std::collections::{BTreeMap, VecDeque};

#[derive(Default)]
pub struct Tally {
    /// The cost per hour once every pod of the burst ran, and once the reduced load had settled.
    pub after_burst: f64,
    pub after_fall: f64,
    pub rounds: u32,
    pub evictions: Evictions,
    /// Evictions and resizes in the day that followed. The lab does not wait for it.
    pub steady_state_actions: Option<usize>,
}

/// Counts rounds of scale-up. A round lasts until its first machine has had the time to boot.
pub fn rounds(mut scaled_up_at: Vec<f64>, boot_seconds: f64) -> u32 {
    scaled_up_at.sort_by(f64::total_cmp);
    scaled_up_at.dedup_by(|later, first| *later < *first + boot_seconds);
    scaled_up_at.len() as u32
}

/// Follows each evicted pod to its successor.
#[derive(Default)]
pub struct Evictions {
    pub total: u32,
    pub most_of_one_pod: u32,
    /// The most pods that a Deployment lacked just after an eviction. Its budget allows one.
    pub most_down: usize,
    /// By pod: how often its predecessors were evicted, and whether it has been.
    pods: BTreeMap<String, (u32, bool)>,
    /// By Deployment: the counts of the evicted pods whose successors do not run yet.
    awaited: BTreeMap<String, VecDeque<u32>>,
}

impl Evictions {
    pub fn running(&mut self, app: &str, pod: &str) {
        if !self.pods.contains_key(pod) {
            let inherited = self.awaited.get_mut(app).and_then(VecDeque::pop_front);
            self.pods.insert(pod.into(), (inherited.unwrap_or(0), false));
        }
    }

    /// `down` is how many pods the Deployment lacks without this one.
    pub fn evicted(&mut self, app: &str, pod: &str, down: usize) {
        let (count, evicted) = self.pods.entry(pod.into()).or_default();
        if !std::mem::replace(evicted, true) {
            self.awaited.entry(app.into()).or_default().push_back(*count + 1);
            self.total += 1;
            self.most_of_one_pod = self.most_of_one_pod.max(*count + 1);
            self.most_down = self.most_down.max(down);
        }
    }
}
