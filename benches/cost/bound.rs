//! The lower bound: the linear relaxation of the packing, by column generation. It shares nothing with the planner.

use anyhow::{Result, bail};
use bellows_testkit::machine_types::{MachineType, Size};
use microlp::{ComparisonOp, OptimizationDirection, Problem, SolveOutcome};

use crate::workload::Workload;

/// Solves the dual: the most that the pods can be charged, if no node's pods are charged more than it costs.
pub fn lower_bound(workload: &Workload, types: &[MachineType]) -> Result<f64> {
    let max_price = types.iter().map(|shape| shape.price).fold(0.0, f64::max);
    let mut patterns = Vec::<(Vec<u32>, f64)>::new();
    loop {
        let mut problem = Problem::new(OptimizationDirection::Maximize);
        let charges: Vec<_> =
            workload.pods.iter().map(|(_, count)| problem.add_var(f64::from(*count), (0.0, max_price))).collect();
        for (pattern, price) in &patterns {
            let terms = charges.iter().zip(pattern).filter(|(_, count)| **count > 0);
            problem.add_constraint(terms.map(|(charge, count)| (*charge, f64::from(*count))), ComparisonOp::Le, *price);
        }
        let SolveOutcome::Solution(solution) = problem.solve()? else { bail!("the solver was interrupted") };
        let charges: Vec<f64> = charges.iter().map(|charge| solution[*charge]).collect();
        let mut overcharge: f64 = 1.0;
        for (shape, (charge, pattern)) in types.iter().zip(best_patterns(workload, &charges, types)) {
            overcharge = overcharge.max(charge / shape.price);
            patterns.extend((charge > shape.price * (1.0 + 1e-6)).then_some((pattern, shape.price)));
        }
        // Scaled down by the worst overcharge, the charges are feasible, so this is a true bound.
        if overcharge < 1.0005 {
            return Ok(solution.objective() / overcharge);
        }
    }
}

/// In steps of 50m and 64Mi. Rounding down is exact for the seeded sizes, and can only lower the bound for others.
fn cells(size: Size) -> (usize, usize) {
    (size.milli_cpu as usize / 50, size.mebibytes as usize / 64)
}

/// The pods that are charged most on each shape: a knapsack in two dimensions.
fn best_patterns(workload: &Workload, charges: &[f64], types: &[MachineType]) -> Vec<(f64, Vec<u32>)> {
    let rooms = || types.iter().map(|shape| cells(shape.usable));
    let (rows, columns) = rooms().fold((0, 0), |most, room| (most.0.max(room.0 + 1), most.1.max(room.1 + 1)));
    let items = workload.pods.iter().zip(charges).map(|((size, _), charge)| (cells(*size), *charge));
    let items: Vec<_> = items
        .enumerate()
        .filter(|(_, ((cpu, memory), charge))| *charge > 0.0 && *cpu > 0 && *memory < columns)
        .collect();
    // The most that can be charged within each amount of CPU and memory.
    let mut best = Vec::<Vec<f64>>::new();
    for row in 0..rows {
        let mut here = vec![0.0; columns];
        for &(_, ((cpu, memory), charge)) in items.iter().filter(|(_, ((cpu, _), _))| *cpu <= row) {
            for (here, rest) in here[memory..].iter_mut().zip(&best[row - cpu]) {
                *here = if rest + charge > *here { rest + charge } else { *here };
            }
        }
        best.push(here);
    }
    let best_pattern = |(mut row, mut column): (usize, usize)| {
        let (total, mut pattern) = (best[row][column], vec![0; charges.len()]);
        while let Some(&(item, ((cpu, memory), _))) = items.iter().find(|(_, ((cpu, memory), charge))| {
            *cpu <= row && *memory <= column && best[row - cpu][column - memory] + charge == best[row][column]
        }) {
            (row, column, pattern[item]) = (row - cpu, column - memory, pattern[item] + 1);
        }
        (total, pattern)
    };
    rooms().map(best_pattern).collect()
}
