//! What the nodes cost after a mixed burst, and after the load falls to 60%, as a multiple of the lower bound.
//!
//! `cargo bench --bench cost -- --help` lists the options.

mod bound;
mod day;
mod lab;
mod simulated;
mod tally;
mod workload;

use anyhow::Result;
use bellows_testkit::day::cluster;
use bellows_testkit::machine_types::{MachineType, Prices};
use clap::Parser;
use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};
use tally::Tally;
use workload::Workload;

#[derive(Parser)]
struct Arguments {
    /// Plays in the simulator only.
    #[arg(long)]
    simulated: bool,
    /// Plays a day of ten minutes in the lab and in the simulator instead, and compares the bills.
    #[arg(long)]
    day: bool,
    #[command(flatten)]
    load: LoadPattern,
    /// The first seed.
    #[arg(long, default_value_t = 1)]
    from: u64,
    /// How many seeded workloads to play. The openb slice follows them.
    #[arg(long, default_value_t = 5)]
    seeds: u64,
    /// Leaves out least-waste.
    #[arg(long)]
    alone: bool,
    /// How many labs run side by side. Their bursts take turns.
    #[arg(long, default_value_t = 3)]
    labs: usize,
    /// A stock cluster-autoscaler to run beside ours.
    #[arg(long, value_name = "PATH")]
    stock: Option<String>,
    /// Passed by cargo.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, clap::Args)]
struct LoadPattern {
    /// In how many goes the Deployments grow. With more than one, their pods mingle in the scheduler's queue.
    #[arg(long, default_value_t = 1)]
    goes: u32,
    /// The pods come one a second instead, and machines boot in 20 s in the simulator too.
    #[arg(long, requires = "burst_only")]
    one_at_a_time: bool,
    /// Ends once the burst's pods run.
    #[arg(long)]
    burst_only: bool,
}

struct Contender {
    name: &'static str,
    command: Vec<String>,
    flags: Vec<&'static str>,
    consolidates: bool,
}

impl Contender {
    fn cluster(&self, types: &[MachineType]) -> Vec<Value> {
        cluster(types, &["a"], json!({ "consolidation": { "enabled": self.consolidates } }))
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let ours = vec![env!("CARGO_BIN_EXE_bellows").to_owned(), "run".into()];
    if arguments.day {
        return day::compare(&ours, arguments.from..arguments.from + arguments.seeds).await;
    }
    let types = MachineType::all(Prices::Default);
    let mut workloads: Vec<_> = (arguments.from..arguments.from + arguments.seeds).map(Workload::seeded).collect();
    workloads.extend(Workload::openb().inspect_err(|error| println!("skipped the openb slice: {error}")));
    let bounds = |workload: &Workload| {
        Ok([bound::lower_bound(workload, &types)?, bound::lower_bound(&workload.reduced(), &types)?])
    };
    let bounds = workloads.iter().map(bounds).collect::<Result<Vec<_>>>()?;

    let least_waste =
        |name, command| Contender { name, command, flags: vec!["--expander=least-waste"], consolidates: false };
    let consolidates = !arguments.load.burst_only;
    let mut contenders = vec![Contender { name: "bellows", command: ours.clone(), flags: Vec::new(), consolidates }];
    contenders.extend((!arguments.alone).then(|| least_waste("bellows --expander=least-waste", ours)));
    let simulated = contenders.len();
    contenders.extend(arguments.stock.map(|path| least_waste("stock", vec![path])));

    for contender in &contenders[..simulated] {
        let tallies = workloads.iter().map(|workload| simulated::play(workload, &types, contender, arguments.load));
        print(
            &format!("{}, simulated", contender.name),
            arguments.load,
            &workloads,
            &bounds,
            &tallies.collect::<Result<Vec<_>>>()?,
        );
    }
    for contender in contenders.iter().filter(|_| !arguments.simulated) {
        let runs =
            futures::stream::iter(&workloads).map(|workload| lab::play(workload, &types, contender, arguments.load));
        let tallies: Vec<_> = runs.buffered(arguments.labs).try_collect().await?;
        print(&format!("{}, real scheduler", contender.name), arguments.load, &workloads, &bounds, &tallies);
    }
    Ok(())
}

fn print(title: &str, load: LoadPattern, workloads: &[Workload], bounds: &[[f64; 2]], tallies: &[Tally]) {
    const BURST_COLUMNS: usize = "workload  pods  burst  rounds".len();
    let show = |line: String| println!("{:.*}", if load.burst_only { BURST_COLUMNS } else { line.len() }, line);
    println!("\n{title}");
    show("workload  pods  burst  rounds  at 60%  evictions  most of a pod  budgets  actions in 24 h".into());
    let mut sums = [0.0; 2];
    for ((workload, bounds), tally) in workloads.iter().zip(bounds).zip(tallies) {
        let ratios = [tally.after_burst / bounds[0], tally.after_fall / bounds[1]];
        sums = [sums[0] + ratios[0], sums[1] + ratios[1]];
        show(format!(
            "{:<8}  {:>4}  {:.3}  {:>6}  {:>6.3}  {:>9}  {:>13}  {:>7}  {:>15}",
            workload.name,
            workload.count(),
            ratios[0],
            tally.rounds,
            ratios[1],
            tally.evictions.total,
            tally.evictions.most_of_one_pod,
            if tally.evictions.most_down > 1 { "broken" } else { "kept" },
            tally.steady_state_actions.map_or("-".into(), |actions| actions.to_string()),
        ));
    }
    show(format!(
        "mean            {:.3}          {:>6.3}",
        sums[0] / tallies.len() as f64,
        sums[1] / tallies.len() as f64
    ));
}
