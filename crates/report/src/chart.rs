//! Step charts. The shapes are SVG that stretches, and the labels are HTML that does not.

use std::fmt::Write;

use bellows_simulator::Run;
use bellows_simulator::outcome::Clock;
use maud::{Markup, html};

const WIDTH: f64 = 1000.0;
const HEIGHT: f64 = 100.0;
const MOST_NAMED_STEPS: usize = 10;

pub(crate) struct Chart {
    pub title: String,
    /// Drawn in this order.
    pub series: Vec<Series>,
    /// The highest value that has to show.
    pub peak: f64,
    pub is_count: bool,
}

pub(crate) struct Series {
    pub name: String,
    /// Its classes in the style sheet.
    pub css_class: String,
    /// One for each sample of the run.
    pub values: Vec<f64>,
    /// The values that the area below it is filled down to. `None` draws a line alone.
    pub floor: Option<Vec<f64>>,
}

/// A round distance between grid lines that gives at most four of them.
fn grid_step(peak: f64, is_count: bool) -> f64 {
    let rough = if peak > 0.0 { peak / 4.0 } else { 1.0 };
    let unit = 10f64.powf(rough.log10().floor());
    let step =
        [1.0, 2.0, 5.0].map(|factor| factor * unit).into_iter().find(|step| *step >= rough).unwrap_or(10.0 * unit);
    if is_count { step.max(1.0) } else { step }
}

/// Round times along the run, with their labels.
pub(crate) fn time_axis(duration: f64) -> Markup {
    const STEPS: [f64; 13] = [1., 2., 5., 10., 15., 20., 30., 60., 120., 180., 360., 720., 1440.];
    let minutes = duration / 60.0;
    let step = STEPS.into_iter().find(|step| minutes / step <= 5.0).unwrap_or(1440.0 * (minutes / 1440.0 / 5.0).ceil());
    let label = |at: f64| match (at as u64, step as u64) {
        (0, _) => "0".to_owned(),
        (at, 1440..) => format!("{}d", at / 1440),
        (at, 60..) => format!("{}h", at / 60),
        (at, _) => format!("{at}m"),
    };
    html! {
        div.axis aria-hidden="true" {
            @for at in (0..=(minutes / step) as u32).map(|index| f64::from(index) * step) {
                span style={ "left:" (percent(at / minutes)) } { (label(at)) }
            }
        }
    }
}

pub(crate) fn percent(share: f64) -> String {
    format!("{:.2}%", share.clamp(0.0, 1.0) * 100.0)
}

/// The corners of a line that holds each value until the next.
fn corners(run: &Run, values: &[f64], top: f64) -> Vec<(f64, f64)> {
    let mut corners: Vec<(f64, f64)> = Vec::new();
    for (sample, value) in run.samples.iter().zip(values) {
        let (x, y) = (sample.at / run.duration * WIDTH, HEIGHT - (value / top).min(1.1) * HEIGHT);
        match corners.last().copied() {
            Some((_, held)) if held == y => {}
            held => corners.extend(held.map(|(_, held)| (x, held)).into_iter().chain([(x, y)])),
        }
    }
    corners.extend(corners.last().map(|(_, y)| (WIDTH, *y)));
    corners
}

fn points<'a>(corners: impl Iterator<Item = &'a (f64, f64)>) -> String {
    corners.fold(String::new(), |mut text, (x, y)| {
        let _ = write!(text, "{x:.1},{y:.1} ");
        text
    })
}

/// The names of the steps, each over the time that it lasts. They are left out if there are too many to read.
pub(crate) fn step_names(run: &Run) -> Markup {
    let ends = run.steps.iter().skip(1).map(|next| next.at).chain([run.duration]);
    html! {
        @if (2..=MOST_NAMED_STEPS).contains(&run.steps.len()) {
            div.acts {
                @for (step, end) in run.steps.iter().zip(ends) {
                    span title=(step.name) style={ "width:" (percent((end - step.at) / run.duration)) } { (step.name) }
                }
            }
        }
    }
}

impl Chart {
    /// `above` goes between the legend and the plot.
    pub fn draw(&self, run: &Run, above: Option<Markup>) -> Markup {
        let step = grid_step(self.peak, self.is_count);
        let lines = (self.peak * 1.04 / step).ceil().max(1.0);
        let (top, digits) = (lines * step, (-step.log10().floor()).max(0.0) as usize);
        html! {
            figure.card {
                figcaption { (self.title) }
                ul.legend { @for series in &self.series { li class=(series.css_class) { (series.name) } } }
                @if let Some(above) = above { (above) }
                div.plot {
                    @for line in (0..=lines as u32).map(f64::from) {
                        span.grid style={ "bottom:" (percent(line / lines)) } { i { (format!("{:.digits$}", line * step)) } }
                    }
                    svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } preserveAspectRatio="none" role="img" aria-label=(self.title) {
                        @for step in run.steps.iter().filter(|step| step.at > 0.0) {
                            @let x = format!("{:.1}", step.at / run.duration * WIDTH);
                            line.step x1=(x) x2=(x) y1="0" y2=(HEIGHT) { title { (Clock(step.at)) " " (step.name) } }
                        }
                        @for series in &self.series { (series.draw(run, top)) }
                    }
                }
                (time_axis(run.duration))
            }
        }
    }
}

impl Series {
    fn draw(&self, run: &Run, top: f64) -> Markup {
        let upper = corners(run, &self.values, top);
        html! {
            g class=(self.css_class) {
                title { (self.name) }
                @match &self.floor {
                    Some(floor) => polygon points=(points(upper.iter().chain(corners(run, floor, top).iter().rev()))) {},
                    None => polyline points=(points(upper.iter())) {},
                }
            }
        }
    }
}
