//! kube-scheduler's scores for a node's resources, with the weights of OpenShift's profiles. The simulator's scheduler
//! and the planner's quicker simulation both rank nodes by it.

use crate::policy::Profile;

pub const MAX_SCORE: f64 = 100.0;

/// The shares of a node's CPU and memory that would be requested with the pod on it.
#[derive(Clone, Copy)]
pub struct Shares {
    /// With the scheduler's defaults for containers that request nothing.
    pub scored: [f64; 2],
    /// As requested. `None` for a pod without requests, which the balance plugin skips.
    pub requested: Option<[f64; 2]>,
}

/// The weighted sum of `NodeResourcesFit` and `NodeResourcesBalancedAllocation`. The scheduler rounds each step down,
/// which a caller that adds noise of its own can leave out of `round`.
#[inline]
pub fn resources(profile: Profile, Shares { scored, requested }: Shares, round: impl Fn(f64) -> f64) -> f64 {
    let mean = |[cpu, memory]: [f64; 2]| round((round(cpu * MAX_SCORE) + round(memory * MAX_SCORE)) / 2.0);
    match profile {
        Profile::NoScoring => 0.0,
        Profile::HighNodeUtilization => 5.0 * mean(scored),
        Profile::LowNodeUtilization => {
            let balance = requested.map_or(0.0, |[cpu, memory]| round((1.0 - (cpu - memory).abs() / 2.0) * MAX_SCORE));
            mean([1.0 - scored[0], 1.0 - scored[1]]) + balance
        }
    }
}
