//! A day of ten minutes, in the lab and in the simulator. The timers are shortened with it.

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use bellows_lab::Lab;
use bellows_simulator::Scenario;
use bellows_testkit::day::{Service, cluster};
use bellows_testkit::lab::allow_patching_pods;
use bellows_testkit::machine_types::{MachineType, Prices};
use serde_json::{Value, json};
use tokio::time::{Instant, interval};

use crate::lab::{cost_and_creation_times, start_autoscaler};

const DAY_SECONDS: u32 = 600;
const STEP_SECONDS: u32 = 5;
const BOOT: Duration = Duration::from_secs(8);
const TIMERS: [&str; 4] = [
    "--scale-down-unneeded-time=10s",
    "--scale-down-delay-after-add=10s",
    "--unremovable-node-recheck-timeout=10s",
    "--node-delete-delay-after-taint=1s",
];

struct Day {
    types: Vec<MachineType>,
    services: Vec<Service>,
    manifests: Vec<Value>,
}

pub async fn compare(command: &[String], seeds: Range<u64>) -> Result<()> {
    println!("seed  steering  mean cost an hour: lab  simulator  ratio");
    for seed in seeds {
        let days = [false, true].map(|steers| Day::new(seed, steers));
        let (plain, steered) = tokio::try_join!(days[0].in_lab(command), days[1].in_lab(command))?;
        for (day, steering, real) in [(&days[0], "off", plain), (&days[1], "on", steered)] {
            let simulated = day.simulated()?;
            println!("{seed:>4}  {steering:>8}  {real:>22.3}  {simulated:>9.3}  {:.3}", simulated / real);
        }
    }
    Ok(())
}

impl Day {
    fn new(seed: u64, steers: bool) -> Day {
        let (types, services) = (MachineType::all(Prices::List), Service::seeded(seed, 16, 24));
        let mut manifests = cluster(&types, &["a"], json!({ "steering": { "enabled": steers } }));
        manifests.extend(services.iter().map(|service| service.deployment(0)));
        Day { types, services, manifests }
    }

    async fn in_lab(&self, command: &[String]) -> Result<f64> {
        let lab = Lab::start(bellows_lab::Options { boot_time: BOOT, ..Default::default() }).await?;
        for manifest in &self.manifests {
            lab.apply(manifest.clone()).await?;
        }
        allow_patching_pods(&lab).await;
        let _autoscaler = start_autoscaler(&lab, command, &TIMERS)?;
        let (began, mut ticks) = (Instant::now(), interval(Duration::from_secs(1)));
        let (mut sizes, mut bill, mut billed) = (vec![0; self.services.len()], 0.0, Duration::ZERO);
        for second in 0..DAY_SECONDS {
            ticks.tick().await;
            for (service, size) in self.services.iter().zip(&mut sizes).filter(|_| second % STEP_SECONDS == 0) {
                let replicas = service.replicas(f64::from(second) / f64::from(DAY_SECONDS));
                if std::mem::replace(size, replicas) != replicas {
                    lab.apply(service.deployment(replicas)).await?;
                }
            }
            let (cost, elapsed) = (cost_and_creation_times(&lab, &self.types).await?.0, began.elapsed());
            bill += cost * (elapsed - std::mem::replace(&mut billed, elapsed)).as_secs_f64();
        }
        Ok(bill / billed.as_secs_f64())
    }

    fn simulated(&self) -> Result<f64> {
        let folder = tempfile::tempdir()?;
        let load: Vec<_> = self.services.iter().map(|service| service.load(DAY_SECONDS, STEP_SECONDS)).collect();
        let scenario = json!({
            "version": 1, "start": ["cluster.json"], "flags": ([&TIMERS[..], &["--max-bulk-soft-taint-count=0"]].concat()),
            "bootTime": format!("{BOOT:?}"), "load": load, "duration": format!("{DAY_SECONDS}s"),
        });
        std::fs::write(folder.path().join("cluster.json"), json!(self.manifests).to_string())?;
        std::fs::write(folder.path().join("scenario.yaml"), scenario.to_string())?;
        let run = Scenario::read(folder.path())?.play(Default::default())?;
        Ok(run.summary.cost * 3600.0 / f64::from(DAY_SECONDS))
    }
}
