//! `bellows top`: it follows a cluster, or shows a dump or a scenario, and writes to none.

mod live;

use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use anyhow::Result;
use bellows_explain::Case;
use bellows_output::Stdout;
use bellows_simulator::outcome::Clock;
use bellows_simulator::{Frame, Scenario};
use bellows_top::{Feed, Options, Playback, Sort, Update, one_frame, show};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ColorChoice};

use crate::input::played::Played;
use crate::input::{Extra, Input, as_text};

/// The real time between two frames of a scenario.
const FRAME_TIME: Duration = Duration::from_millis(200);

#[derive(Args)]
#[command(
    after_help = "Keys: arrows move, Tab goes to the next pane, Enter explains the row, s sorts, r reverses, / filters and
q quits. In a scenario, Space pauses, and + and - change the speed.

Examples:
  bellows top
  bellows top --example playground
  bellows top --from must-gather.tar.gz --sort price | less"
)]
pub struct Command {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    played: Played,
    /// How many seconds of a scenario pass in one
    #[arg(long, value_name = "TIMES", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    speed: u32,
    /// Show what would happen with another value of an autoscaler flag, such as max-nodes-total=20
    #[arg(long, value_name = "FLAG=VALUE")]
    set: Vec<String>,
    /// The order of the nodes and groups
    #[arg(long, value_name = "BY", default_value = "state", value_parser = sorts())]
    sort: Sort,
    /// Show only the rows that have each of these words
    #[arg(long, value_name = "WORDS", default_value = "", hide_default_value = true)]
    filter: String,
    /// With auto, unless NO_COLOR is set. A pipe gets none
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
}

fn sorts() -> impl TypedValueParser<Value = Sort> {
    let named = |name: String| Sort::ALL.into_iter().find(|sort| sort.name() == name).unwrap_or_default();
    PossibleValuesParser::new(Sort::ALL.map(Sort::name)).map(named)
}

pub fn run(Command { input, played, speed, set, sort, filter, color }: Command) -> Result<()> {
    let options = Options { style: input.style(&set, color), sort, filter };
    let is_terminal = std::io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
    let (case, progress) = match (played.scenario()?, input.live()) {
        (Some(scenario), _) if is_terminal => return show(play(scenario, played.at.map(|at| at.0), speed), options),
        (Some(scenario), _) => shown(&scenario, played.frame(&scenario)?),
        (None, Some(connection)) if is_terminal => return show(live::feed(connection.clone(), set)?, options),
        (None, _) => {
            let (dump, source) = input.read(&set, Extra::Events)?;
            (Case::in_brief(dump, source, &set).map_err(as_text)?, String::new())
        }
    };
    match is_terminal {
        true => show(Feed::still(case), options),
        false => Ok(Stdout.write_all(one_frame(case, progress, options).as_bytes())?),
    }
}

fn shown(scenario: &Scenario, frame: Frame) -> (Case, String) {
    let (elapsed, duration) = (frame.elapsed, scenario.duration());
    let step = if elapsed == duration { "the end" } else { &frame.step };
    let progress = format!("{} of {}: {step}", Clock(elapsed.as_secs_f64()), Clock(duration.as_secs_f64()));
    (Case::of_frame(frame, scenario.name.clone()), progress)
}

fn play(scenario: Scenario, from: Option<Duration>, speed: u32) -> Feed {
    let playback = Playback::new(speed);
    Feed::played(playback.clone(), move |updates| {
        let mut due = Instant::now();
        scenario.show(from.unwrap_or_default(), &mut |frame| {
            let (elapsed, (case, progress)) = (frame.elapsed, shown(&scenario, frame));
            updates.send(Update::Cluster(case.into(), progress)).ok()?;
            due = Instant::now().max(due + FRAME_TIME);
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            while playback.is_paused() {
                std::thread::sleep(FRAME_TIME);
            }
            Some(elapsed + FRAME_TIME * playback.speed())
        })
    })
}
