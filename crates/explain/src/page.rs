//! Text for a terminal. All of it passes through here, so no name or cloud message can move the cursor or forge a line.

use std::fmt::Display;

pub use bellows_core::report::{is_hidden, printable};

const WIDTH: usize = 110;

/// How an answer is printed.
#[derive(Clone, Debug)]
pub struct Style {
    pub colour: bool,
    /// The columns at which text is wrapped.
    pub width: usize,
    /// The words that ask another question of the same cluster, such as `bellows explain --from dump`.
    pub invocation: Vec<String>,
}

impl Default for Style {
    fn default() -> Self {
        Style { colour: false, width: WIDTH, invocation: vec!["bellows".into(), "explain".into()] }
    }
}

impl Style {
    /// The command for another job, such as `history`, on the same cluster.
    pub fn command_for(&self, job: &str, words: &[&str]) -> String {
        let start = self.invocation.iter().map(|word| if word == "explain" { job } else { word });
        crate::shell::join(start.chain(words.iter().copied()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Bad,
    Wary,
    Good,
    Command,
}

pub struct Page<'a> {
    style: &'a Style,
    text: String,
}

impl<'a> Page<'a> {
    pub fn new(style: &'a Style) -> Self {
        Page { style, text: String::new() }
    }

    pub fn finish(self) -> String {
        self.text
    }

    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn heading(&mut self, text: impl Display) {
        self.gap();
        self.toned(0, Tone::Strong, text);
    }

    pub fn say(&mut self, indent: usize, text: impl Display) {
        self.toned(indent, Tone::Plain, text);
    }

    pub fn toned(&mut self, indent: usize, tone: Tone, text: impl Display) {
        self.text += &" ".repeat(indent);
        self.wrap(indent, tone, &printable(text));
    }

    /// A paragraph that hangs from a short mark.
    pub fn marked(&mut self, indent: usize, tone: Tone, mark: &str, text: impl Display) {
        self.text += &" ".repeat(indent);
        self.paint(tone, mark);
        self.text.push(' ');
        self.wrap(indent + mark.len() + 1, Tone::Plain, &printable(text));
    }

    /// Never wrapped, so that it can be copied.
    pub fn command(&mut self, indent: usize, line: &str) {
        self.text += &" ".repeat(indent);
        self.paint(Tone::Command, &printable(line));
        self.text.push('\n');
    }

    /// The command that asks another question of the same cluster.
    pub fn asking(&self, question: &[&str]) -> String {
        crate::shell::join(self.style.invocation.iter().map(String::as_str).chain(question.iter().copied()))
    }

    pub fn further(&mut self, indent: usize, lead: &str, question: &[&str]) {
        self.text += &" ".repeat(indent);
        self.paint(Tone::Faint, lead);
        self.command(1, &self.asking(question));
    }

    /// Aligns all columns but the last, which wraps. An empty header is left out.
    pub fn table(&mut self, indent: usize, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
        let head = (!header.is_empty()).then(|| (Tone::Faint, header.iter().map(printable).collect()));
        let body = rows.into_iter().map(|row| (Tone::Plain, row.iter().map(printable).collect()));
        let rows: Vec<(Tone, Vec<String>)> = head.into_iter().chain(body).collect();
        let width = |column: usize| rows.iter().filter_map(|(_, row)| Some(row.get(column)?.chars().count())).max();
        let widths: Vec<usize> = (0..).map_while(width).collect();
        for (tone, row) in &rows {
            let filled = row.iter().rposition(|cell| !cell.is_empty()).unwrap_or(0);
            let mut lead = " ".repeat(indent);
            for (cell, width) in row[..filled].iter().zip(&widths) {
                lead += cell;
                lead += &" ".repeat(width + 2 - cell.chars().count());
            }
            self.paint(*tone, &lead);
            self.wrap(lead.chars().count(), *tone, &row[filled]);
        }
    }

    /// Writes from `column` on, and returns to it on each further line.
    fn wrap(&mut self, column: usize, tone: Tone, text: &str) {
        let room = self.style.width.saturating_sub(column).max(self.style.width.min(WIDTH) * 4 / 11);
        let (mut line, mut quoted) = (String::new(), false);
        // A command between backticks stays on one line.
        let is_break = |c: char| {
            quoted ^= c == '`';
            c == ' ' && !quoted
        };
        for word in text.split(is_break) {
            if !line.is_empty() && line.chars().count() + word.chars().count() > room {
                self.paint(tone, std::mem::take(&mut line).trim_end());
                self.text.push('\n');
                self.text += &" ".repeat(column);
            }

            line += word;
            line.push(' ');
        }
        self.paint(tone, line.trim_end());
        self.text.push('\n');
    }

    fn paint(&mut self, tone: Tone, text: &str) {
        let code = match tone {
            _ if !self.style.colour => return self.text.push_str(text),
            Tone::Plain => return self.text.push_str(text),
            Tone::Strong => "1",
            Tone::Faint => "2",
            Tone::Bad => "1;31",
            Tone::Wary => "1;33",
            Tone::Good => "1;32",
            Tone::Command => "36",
        };
        self.text += &format!("\x1b[{code}m{text}\x1b[0m");
    }
}
