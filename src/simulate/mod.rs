//! `bellows simulate`.

mod source;
mod what_if;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use bellows_output::Stdout;
use bellows_output::file::{self, Readers};
use bellows_simulator::compare::{frontier, play_all, setting, sweep};
use bellows_simulator::outcome::{Table, VERSION, printable};
use bellows_simulator::scenario::{Period, Step, left_out, schema};
use bellows_simulator::{Run, Scenario};
use clap::{Args, ValueEnum};
use serde_json::json;

#[derive(Args)]
pub struct Command {
    #[command(flatten)]
    source: source::Source,
    /// Print the JSON Schema of scenario.yaml.
    #[arg(long, group = "source")]
    schema: bool,
    /// Draw the result as one HTML page.
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[arg(short, long, value_enum, default_value_t = Output::Text)]
    output: Output,
    /// How long to play [default: the scenario's, else an hour].
    #[arg(long)]
    duration: Option<Period>,
    /// Decides boot times, run times and the scheduler's ties.
    #[arg(long)]
    seed: Option<u64>,
    #[command(flatten, next_help_heading = "What if")]
    what_if: what_if::WhatIf,
    /// Play once more with these settings. Repeat it for more runs.
    #[arg(long, value_name = "'PATH=VALUE ...'", help_heading = "Comparison")]
    compare: Vec<String>,
    /// Play every combination of values, and print the best settings. A range is FIRST..LAST:STEP.
    #[arg(long, value_name = "PATH=A,B,C", help_heading = "Comparison")]
    sweep: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Output {
    Text,
    Json,
}

pub fn run(command: Command) -> Result<()> {
    if command.schema {
        return Ok(Stdout.write_all(format!("{:#}\n", schema()).as_bytes())?);
    }
    if let Some(report) = &command.report {
        // A scenario may name files in any folder, so a report replaces no manifest, dump or table at all.
        let anywhere = PathBuf::from("/");
        file::ensure_no_input(report, command.source.paths().chain(&command.what_if.apply).chain([&anywhere]))?;
    }
    let mut scenario = command.source.load()?;
    scenario.seed = command.seed.unwrap_or(scenario.seed);
    command.duration.into_iter().for_each(|duration| scenario.set_duration(duration.0));
    command.what_if.step()?.into_iter().for_each(|step| scenario.add(step));
    scenario.warnings.extend(command.what_if.apply.iter().flat_map(|path| left_out(path)));
    let variants = variants(&command, &scenario)?;
    let shows_progress = !variants.is_empty() && io::stderr().is_terminal();
    let progress = |done| {
        if shows_progress {
            eprint!("\rPlayed {done} of {}", variants.len() + 1)
        }
    };
    let runs = play_all(&scenario, &variants, command.report.is_some(), progress);
    shows_progress.then(|| eprintln!());
    let runs = runs?;

    runs[0].warnings.iter().for_each(|warning| eprintln!("warning: {}", printable(warning)));
    let best = if command.sweep.is_empty() { Vec::new() } else { frontier(&runs) };
    let text = match command.output {
        Output::Text => text(&runs, &best)?,
        Output::Json => {
            let best: Vec<_> = best.iter().map(|run| &run.name).collect();
            format!("{:#}\n", json!({ "version": VERSION, "runs": runs, "best": best }))
        }
    };
    Stdout.write_all(text.as_bytes())?;
    if let Some(file) = &command.report {
        let page = bellows_report::page(&scenario.name, &scenario.description, &runs);
        file::save(file, Readers::ByUmask, |output| output.write_all(page.as_bytes()))?;
    }
    let of_run = |run: &Run| {
        run.failures().iter().map(|line| format!("\n  {}, {line}", printable(&run.name))).collect::<String>()
    };
    let failures: String = runs.iter().map(of_run).collect();
    ensure!(failures.is_empty(), "not as expected:{failures}");
    Ok(())
}

/// Variants from the command line take the place of the scenario's own.
fn variants(command: &Command, scenario: &Scenario) -> Result<Vec<Step>> {
    let at = command.what_if.at.0;
    let compared = command.compare.iter().map(|settings| {
        let changes = settings.split_whitespace().map(setting).collect::<Result<_>>()?;
        Ok(Step::new(at, settings.clone(), changes))
    });
    let variants = [compared.collect::<Result<Vec<_>>>()?, sweep(&command.sweep, at)?].concat();
    Ok(if variants.is_empty() { scenario.variants.clone() } else { variants })
}

fn text(runs: &[Run], best: &[&Run]) -> Result<String> {
    let [only] = runs else {
        let mut text = Table::of_totals(runs).to_string();
        if !best.is_empty() {
            text += &format!(
                "\nNo other run beats these on both cost and 95% wait:\n\n{}",
                Table::of_totals(best.iter().copied())
            );
        }
        for run in best {
            for manifest in &run.settings {
                text += &format!("\n---\n# {}\n{}", printable(&run.name), serde_saphyr::to_string(manifest)?);
            }
        }
        return Ok(text);
    };
    Ok(only.to_string())
}
