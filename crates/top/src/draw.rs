//! Lays the view out in the room that there is.

use bellows_explain::{Case, Tone, printable};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use crate::feed::Update;
use crate::rows::{Cell, Pane, Row};
use crate::view::{Options, View};

const MOST_WARNINGS: usize = 2;
/// Of a pane that does not have the focus, while the room is short.
const FEW_ROWS: usize = 3;
const NARROWEST_NAME: usize = 10;
/// The last column gets at least this much, and names give way for it.
const LAST_COLUMN: usize = 26;
/// Of a frame that goes to a pipe.
const PIPED_WIDTH: u16 = 160;

fn width_of(text: &str) -> usize {
    Span::raw(text).width()
}

/// Of at most this width. `keep` is how many columns of the end stay.
fn cut(text: &str, width: usize, keep: usize) -> String {
    if width_of(text) <= width {
        return text.into();
    }
    let fitting = |room: usize, chars: &mut dyn Iterator<Item = char>| {
        let mut used = 0;
        Vec::from_iter(chars.take_while(|c| {
            used += width_of(c.encode_utf8(&mut [0; 4]));
            used <= room
        }))
    };
    let (start, end) =
        (fitting(width.saturating_sub(keep + 1), &mut text.chars()), fitting(keep, &mut text.chars().rev()));
    start.into_iter().chain((width > 0).then_some('…')).chain(end.into_iter().rev()).collect()
}

/// Breaks a line at the width, since a command must be seen whole.
fn broken(text: &str, width: usize) -> Vec<String> {
    let mut lines = vec![String::new()];
    for c in text.chars() {
        if lines.last().is_some_and(|line| width_of(line) + width_of(c.encode_utf8(&mut [0; 4])) > width) {
            lines.push(String::new());
        }
        lines.last_mut().into_iter().for_each(|line| line.push(c));
    }
    lines
}

/// How many rows each pane shows: a few each, and the rest for the one with the focus, then for the nodes.
fn heights(lengths: [usize; 4], focus: Pane, room: usize) -> [usize; 4] {
    let (mut heights, mut left) = ([0; 4], room);
    let in_turn = [focus, Pane::Nodes, Pane::Pending, Pane::Decisions, Pane::Groups];
    let shares = (1..=FEW_ROWS).chain((FEW_ROWS + 1..=room / 6).chain([usize::MAX]));
    for (most, pane) in shares.flat_map(|most| in_turn.map(|pane| (most, pane as usize))) {
        let more = lengths[pane].min(most).saturating_sub(heights[pane]).min(left);
        (heights[pane], left) = (heights[pane] + more, left - more);
    }
    heights
}

impl View {
    fn style(&self, tone: Tone) -> Style {
        let colour = |colour| if self.options.style.colour { Style::new().fg(colour) } else { Style::new() };
        match tone {
            Tone::Plain => Style::new(),
            Tone::Strong => Style::new().bold(),
            Tone::Faint => Style::new().dim(),
            Tone::Bad => colour(Color::Red),
            Tone::Wary => colour(Color::Yellow),
            Tone::Good => colour(Color::Green),
            Tone::Command => colour(Color::Cyan),
        }
    }

    fn line(&self, tone: Tone, text: impl std::fmt::Display) -> Line<'static> {
        Line::styled(cut(&printable(text), self.size.0.into(), 0), self.style(tone))
    }

    pub(crate) fn draw(&mut self, area: Rect, buffer: &mut Buffer) {
        self.size = (area.width, area.height);
        let room = usize::from(area.height).saturating_sub(1);
        let mut lines = if self.explanation.is_some() { self.explanation_lines(room) } else { self.lines(Some(room)) };
        lines.resize(room, Line::default());
        lines.push(self.keys());
        lines.into_iter().zip(area.rows()).for_each(|(line, row)| line.render(row, buffer));
    }

    fn keys(&self) -> Line<'static> {
        let (sort, filter) = (self.options.sort.name(), &self.options.filter);
        let filter = if filter.is_empty() { "/ filter".into() } else { format!("Esc clear \"{filter}\"") };
        let playing = if self.playback.is_some() { "  Space pause  +- speed" } else { "  r reverse" };
        match &self.explanation {
            _ if self.is_typing => self.line(Tone::Strong, format_args!("Filter: {}_", self.options.filter)),
            Some(_) => self.line(Tone::Faint, "↑↓ scroll  Esc back"),
            None => {
                self.line(Tone::Faint, format_args!("q quit  Enter why  Tab pane  s sort: {sort}  {filter}{playing}"))
            }
        }
    }

    fn explanation_lines(&mut self, room: usize) -> Vec<Line<'static>> {
        let Some(explanation) = &mut self.explanation else { return Vec::new() };
        let lines: Vec<_> = explanation.lines.iter().flat_map(|line| broken(line, self.size.0.into())).collect();
        explanation.offset = explanation.offset.min(lines.len().saturating_sub(room));
        lines.into_iter().skip(explanation.offset).map(Line::raw).collect()
    }

    /// Without `room`, every row and no selection.
    fn lines(&mut self, room: Option<usize>) -> Vec<Line<'static>> {
        let stale = self.staleness().map(|text| self.line(Tone::Bad, text).patch_style(Style::new().reversed()));
        let Some(shown) = &self.shown else {
            return [self.line(Tone::Strong, "Reading the cluster...")].into_iter().chain(stale).collect();
        };
        let (top, status) = (&shown.top, cut(&printable(self.status(shown)), usize::from(self.size.0) * 2 / 3, 10));
        let title = cut(
            &printable(format_args!("bellows top: {}", top.source)),
            usize::from(self.size.0).saturating_sub(width_of(&status) + 2),
            0,
        );
        let gap = if room.is_some() {
            usize::from(self.size.0).saturating_sub(width_of(&title) + width_of(&status))
        } else {
            2
        };
        let mut lines = vec![self.line(Tone::Strong, format_args!("{title}{:gap$}{status}", ""))];
        lines.extend(stale);
        lines.extend([
            self.line(Tone::Plain, &top.totals),
            self.line(Tone::Plain, format_args!("Limits: {}", top.limits)),
        ]);
        let warnings = top.warnings.iter().take(room.map_or(usize::MAX, |_| MOST_WARNINGS));
        lines.extend(warnings.map(|warning| self.line(Tone::Wary, format_args!("! {warning}"))));

        let panes = Pane::ALL.map(|pane| self.rows(pane));
        let lengths = panes.each_ref().map(Vec::len);
        let heights =
            room.map_or(lengths, |room| heights(lengths, self.focus, room.saturating_sub(lines.len() + panes.len())));
        for ((pane, rows), height) in Pane::ALL.into_iter().zip(&panes).zip(heights) {
            lines.extend(room.is_none().then(Line::default));
            lines.extend(self.table(pane, rows, height, room.is_some()));
        }
        lines
    }

    fn table(&mut self, pane: Pane, rows: &[Row], height: usize, is_interactive: bool) -> Vec<Line<'static>> {
        let cursor = &mut self.cursors[pane as usize];
        cursor.offset =
            cursor.offset.clamp((cursor.row + 1).saturating_sub(height.max(1)), cursor.row).min(rows.len() - height);
        let (selected, offset, has_focus) = (cursor.row, cursor.offset, is_interactive && pane == self.focus);
        let (header, widths) = (pane.header(self.is_wide()), self.widths(pane, rows));

        let title = |(at, title): (usize, &&str)| match rows.first().map(|row| &row.cells[at]) {
            Some(Cell::Number(_)) if at > 0 => Cell::Number(title.to_string()),
            _ => Cell::Text(title.to_string()),
        };
        let titles: Vec<_> = header.iter().enumerate().map(title).collect();
        let titles = self.spans(&titles, &widths, Tone::Plain).into_iter().map(|span| span.content).collect::<String>();
        let count = match rows.len() {
            0 => "none".into(),
            all if all > height => format!("{}-{} of {all}", offset + 1, offset + height),
            _ => String::new(),
        };
        let (titles, width) = (titles.trim_end(), usize::from(self.size.0));
        let gap = if is_interactive { width.saturating_sub(width_of(titles) + count.len()) } else { 2 };
        let style = if has_focus { Style::new().bold().underlined() } else { Style::new().dim().underlined() };
        let mut lines = vec![Line::styled(format!("{titles}{:gap$}{count}", ""), style)];
        for (at, row) in rows.iter().enumerate().skip(offset).take(height) {
            let line = Line::from(self.spans(&row.cells, &widths, row.tone));
            lines.push(if has_focus && at == selected { line.style(Style::new().reversed()) } else { line });
        }
        lines
    }

    fn bar_width(&self) -> usize {
        if self.is_wide() { 10 } else { 5 }
    }

    /// The last column takes what is left.
    fn widths(&self, pane: Pane, rows: &[Row]) -> Vec<usize> {
        let header = pane.header(self.is_wide());
        let width = |cell: &Cell| match cell {
            Cell::Text(text) | Cell::Name(text) | Cell::Number(text) => width_of(text),
            Cell::Bar(_) => self.bar_width() + 4,
        };
        let column = |at: usize| rows.iter().map(|row| width(&row.cells[at])).fold(header[at].len(), usize::max);
        let mut widths: Vec<_> = (0..header.len() - 1).map(column).collect();
        let wanted = column(header.len() - 1).min(if pane == Pane::Pending { 2 * LAST_COLUMN } else { LAST_COLUMN });
        let left =
            |widths: &[usize]| usize::from(self.size.0).saturating_sub(widths.iter().map(|width| width + 1).sum());
        let is_name =
            |at: &usize| rows.first().is_some_and(|row| !matches!(row.cells[*at], Cell::Bar(_) | Cell::Number(_)));
        widths.iter_mut().for_each(|width| *width = (*width).min(self.size.0.into()));
        while left(&widths) < wanted
            && let Some(widest) = (0..widths.len()).filter(is_name).max_by_key(|&at| widths[at])
            && widths[widest] > NARROWEST_NAME
        {
            widths[widest] -= 1;
        }
        widths.push(left(&widths));
        widths
    }

    fn spans(&self, cells: &[Cell], widths: &[usize], tone: Tone) -> Vec<Span<'static>> {
        let mut spans = Vec::new();
        for (at, (cell, &width)) in cells.iter().zip(widths).enumerate() {
            let is_last = at + 1 == cells.len();
            let style = self.style(if is_last || tone == Tone::Faint { tone } else { Tone::Plain });
            let padded = |text: String| format!("{text}{:1$}", "", width - width_of(&text) + usize::from(!is_last));
            match cell {
                Cell::Text(text) => spans.push(Span::styled(padded(cut(text, width, 0)), style)),
                Cell::Name(name) => spans.push(Span::styled(padded(cut(name, width, width * 3 / 5)), style)),
                Cell::Number(number) => spans.push(Span::styled(format!("{number:>width$} "), style)),
                Cell::Bar(share) => {
                    let full = (share.clamp(0.0, 1.0) * self.bar_width() as f64).round() as usize;
                    spans.push(Span::styled(
                        "█".repeat(full),
                        self.style(if tone == Tone::Faint { tone } else { Tone::Good }),
                    ));
                    spans.push(Span::styled("░".repeat(self.bar_width() - full), self.style(Tone::Faint)));
                    spans.push(Span::styled(format!("{:>3.0}% ", (share * 100.0).min(999.0)), style));
                }
            }
        }
        spans
    }
}

/// Every row, as plain text. `progress` says where a scenario stands.
pub fn one_frame(case: Case, progress: String, options: Options) -> String {
    let mut view = View::new(options, false, None);
    view.size.0 = PIPED_WIDTH;
    view.update(Update::Cluster(case.into(), progress));
    view.lines(None).iter().map(|line| line.to_string().trim_end().to_owned() + "\n").collect()
}
