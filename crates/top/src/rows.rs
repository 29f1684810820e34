//! The rows of each pane as text: filtered, sorted, and with nothing in them that a terminal would obey.

use std::collections::BTreeMap;

use bellows_core::Time;
use bellows_core::model::Str;
use bellows_explain::top::{Link, NodeRow, Phase, Top, clock, span};
use bellows_explain::{Tone, printable};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    Groups,
    Nodes,
    Pending,
    Decisions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sort {
    /// What is changing or in the way comes first.
    #[default]
    State,
    Name,
    Cpu,
    Memory,
    Price,
    Age,
}

pub enum Cell {
    Text(String),
    /// Cut in the middle if it must be, since names differ at their ends.
    Name(String),
    Number(String),
    /// A share of the whole.
    Bar(f64),
}

pub struct Row {
    /// Keeps the selection on its row as others come and go.
    pub id: String,
    pub cells: Vec<Cell>,
    pub tone: Tone,
    pub link: Link,
}

pub struct Choice<'a> {
    pub filter: &'a str,
    pub sort: Sort,
    pub is_reversed: bool,
    pub is_wide: bool,
    pub now: Time,
    /// Where no timers are saved: by node, when its removal could begin if it was unneeded only since we saw it so.
    pub first_seen: &'a BTreeMap<Str, Time>,
}

impl Pane {
    pub const ALL: [Pane; 4] = [Pane::Groups, Pane::Nodes, Pane::Pending, Pane::Decisions];

    pub fn header(self, is_wide: bool) -> &'static [&'static str] {
        match self {
            Pane::Groups => &["GROUP", "SIZE", "RANGE", "ZONE", "TYPE", "PRICE", "STATE"],
            Pane::Nodes if is_wide => &["NODE", "GROUP", "CPU", "MEMORY", "PODS", "TYPE", "PRICE", "AGE", "STATE"],
            Pane::Nodes => &["NODE", "CPU", "MEMORY", "TYPE", "PRICE", "STATE"],
            Pane::Pending => &["PENDING", "OF", "CAUSE"],
            Pane::Decisions => &["TIME", "DECISION"],
        }
    }
}

impl Sort {
    pub const ALL: [Sort; 6] = [Sort::State, Sort::Name, Sort::Cpu, Sort::Memory, Sort::Price, Sort::Age];

    pub fn name(self) -> &'static str {
        ["state", "name", "cpu", "memory", "price", "age"][self as usize]
    }

    pub fn next(self) -> Sort {
        Sort::ALL[(self as usize + 1) % Sort::ALL.len()]
    }
}

impl Choice<'_> {
    /// Each word of the filter has to be in one of the texts.
    fn admits(&self, texts: &[&str]) -> bool {
        let has = |word: &str| texts.iter().any(|text| text.to_lowercase().contains(word));
        self.filter.to_lowercase().split_whitespace().all(has)
    }

    pub fn rows(&self, top: &Top, pane: Pane) -> Vec<Row> {
        let text = |text: &str| Cell::Text(printable(text));
        let row = |id: &str, cells, tone, link: &Link| Row { id: id.into(), cells, tone, link: link.clone() };
        match pane {
            Pane::Groups => {
                let mut groups = Vec::from_iter(&top.groups);
                groups.retain(|it| self.admits(&[&it.name, &it.zone, &it.instance_type, &it.state]));
                groups.sort_by(|a, b| match self.sort {
                    Sort::State => a.state.is_empty().cmp(&b.state.is_empty()),
                    Sort::Name | Sort::Age => a.name.cmp(&b.name),
                    Sort::Cpu | Sort::Memory | Sort::Price => b.price.total_cmp(&a.price),
                });
                let rows = groups.into_iter().map(|it| {
                    let (size, price) =
                        (Cell::Number(it.replicas.to_string()), Cell::Number(format!("{:.2}", it.price)));
                    let name = Cell::Name(printable(&it.name));
                    let cells = vec![
                        name,
                        size,
                        text(&it.range),
                        text(&it.zone),
                        text(&it.instance_type),
                        price,
                        text(&it.state),
                    ];
                    row(&it.name, cells, Tone::Plain, &it.link)
                });
                self.in_order(rows.collect())
            }
            Pane::Nodes => {
                let mut nodes = Vec::from_iter(&top.nodes);
                nodes.retain(|it| {
                    self.admits(&[
                        &it.name,
                        &it.group,
                        &it.instance_type,
                        &it.state,
                        if it.is_spot { "spot" } else { "" },
                    ])
                });
                nodes.sort_by(|a, b| match self.sort {
                    Sort::State => a.phase.cmp(&b.phase),
                    Sort::Name => a.name.cmp(&b.name),
                    Sort::Cpu => b.cpu.total_cmp(&a.cpu),
                    Sort::Memory => b.memory.total_cmp(&a.memory),
                    Sort::Price => b.price.total_cmp(&a.price),
                    Sort::Age => b.created.cmp(&a.created),
                });
                self.in_order(
                    nodes.into_iter().map(|it| row(&it.name, self.cells_of(it), it.phase.tone(), &it.link)).collect(),
                )
            }
            Pane::Pending => {
                let causes = top.pending.iter().filter(|it| self.admits(&[&it.who, &it.cause]));
                let rows = causes.map(|it| {
                    let cells =
                        vec![Cell::Number(it.pods.to_string()), Cell::Name(printable(&it.who)), text(&it.cause)];
                    row(&it.cause, cells, if it.is_stuck { Tone::Bad } else { Tone::Plain }, &it.link)
                });
                rows.collect()
            }
            Pane::Decisions => {
                let decisions = top.decisions.iter().filter(|it| self.admits(&[&it.text]));
                let rows = decisions.map(|it| {
                    let cells = vec![Cell::Number(clock(it.at, self.now)), text(&it.text)];
                    row(&format!("{}{}", it.at.0, it.text), cells, Tone::Plain, &it.link)
                });
                rows.collect()
            }
        }
    }

    fn in_order(&self, mut rows: Vec<Row>) -> Vec<Row> {
        if self.is_reversed {
            rows.reverse();
        }
        rows
    }

    fn cells_of(&self, node: &NodeRow) -> Vec<Cell> {
        let age = span(self.now.since(node.created));
        let state = match (node.phase, self.first_seen.get(&node.name)) {
            (Phase::Unneeded(Some(_)), Some(at)) if *at <= self.now => "unneeded, overdue".into(),
            (Phase::Unneeded(Some(_)), Some(at)) => format!("unneeded, within {}", span(at.since(self.now))),
            (Phase::Unneeded(Some(at)), None) => format!("unneeded, goes in {}", span(at.since(self.now))),
            (Phase::Booting, _) => format!("{} for {age}", node.state),
            _ => printable(&node.state),
        };
        // The domain is the same for all.
        let name = if self.is_wide {
            &node.name
        } else {
            node.name.split_once('.').filter(|(host, _)| host.contains('-')).map_or(&*node.name, |(host, _)| host)
        };
        let kind =
            Cell::Name(printable(format_args!("{}{}", node.instance_type, if node.is_spot { " spot" } else { "" })));
        let wide = |cell| self.is_wide.then_some(cell);
        let cells = [
            Some(Cell::Name(printable(name))),
            wide(Cell::Name(printable(&node.group))),
            Some(Cell::Bar(node.cpu)),
            Some(Cell::Bar(node.memory)),
            wide(Cell::Number(node.pods.to_string())),
            Some(kind),
            Some(Cell::Number(format!("{:.2}", node.price))),
            wide(Cell::Number(age)),
            Some(Cell::Text(state)),
        ];
        cells.into_iter().flatten().collect()
    }
}
