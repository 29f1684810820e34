//! Our side: the decoder, the planner's filters and the checker's.

use bellows_core::fit::{Misfit, SimulatedCluster};
use bellows_core::model::ObjectKey;
use bellows_core::{Config, Place, Plan, Snapshot, Step, Time, check};
use bellows_ingest::objects::{Decoded, Decoder};
use serde_json::{Value, json};

/// A snapshot of the lab.
#[derive(Default)]
pub struct Model {
    snapshot: Snapshot,
    /// Pods that the scheduler has bound but the snapshot has as pending. They are placed in the simulated cluster
    /// before each verdict, as the planner would place them, which tests the counters that a placement updates.
    on_trial: Vec<(ObjectKey, String)>,
}

#[derive(Debug)]
pub struct Verdict {
    pub misfit: Option<Misfit>,
    pub checker_refuses: bool,
}

fn decode(object: &Value) -> Decoded {
    Decoder::default().decode_value(object).unwrap_or_else(|| panic!("cannot decode {object}"))
}

impl Model {
    pub fn put(&mut self, object: &Value) {
        let Decoded { id, object, .. } = decode(object);
        self.snapshot.put(id, object.expect("the object has a place in a snapshot"));
        assert_eq!(self.snapshot.unreadable().next(), None);
    }

    pub fn forget(&mut self, pod: &Value) {
        self.snapshot.remove(&decode(pod).id);
    }

    pub fn bind(&mut self, pod: &Value, node: &str) {
        let mut pod = pod.clone();
        pod["spec"]["nodeName"] = json!(node);
        self.put(&pod);
    }

    pub fn keep_on_trial(&mut self, pod: &Value, node: &str) {
        self.on_trial.push((decode(pod).id.key, node.into()));
    }

    pub fn judge(&mut self, pod: &Value, node: &str) -> Verdict {
        self.put(pod);
        let (snapshot, config) = (&self.snapshot, Config::default());
        let (pod, mut plan) = (snapshot.pod(&decode(pod).id.key).unwrap(), Plan::default());
        let mut sim = SimulatedCluster::new(snapshot, config.pods.priority_cutoff);
        for (key, node) in &self.on_trial {
            let earlier = snapshot.pod(key).unwrap();
            let demand = sim.demand(earlier);
            sim.place(earlier, demand, sim.id_of(node).unwrap(), 1);
            plan.trial.push(Step::Place {
                pod: earlier.clone(),
                count: 1,
                on: Place::Node((**node).into()),
                forced: true,
            });
        }
        plan.trial.push(Step::Place { pod: pod.clone(), count: 1, on: Place::Node(node.into()), forced: false });

        let (demand, node_id) = (sim.demand(pod), sim.id_of(node).unwrap());
        let misfit = sim.misfit(demand, node_id);
        // A search passes over a cordoned node even for a pod that tolerates the cordon.
        assert_eq!(sim.fits(demand, node_id), misfit.is_none() && !sim.nodes()[node_id].node.cordoned);
        Verdict { misfit, checker_refuses: !check(snapshot, &config, &plan, Time(0)).is_empty() }
    }
}
