//! What the view knows and what the user has chosen, and how keys and updates change that.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bellows_core::Time;
use bellows_core::model::Str;
use bellows_explain::top::{Phase, Top, date, span};
use bellows_explain::{Case, Style, printable};
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::feed::{Playback, Update};
use crate::rows::{Choice, Pane, Row, Sort};

/// A live cluster is confirmed several times within this.
const STALE_AFTER: Duration = Duration::from_secs(8);
/// From here on, nodes get more columns.
const WIDE: u16 = 120;

#[derive(Clone, Default)]
pub struct Options {
    /// Its `invocation` is that of `explain` for the same cluster.
    pub style: Style,
    pub sort: Sort,
    pub filter: String,
}

pub(crate) struct View {
    pub options: Options,
    pub is_live: bool,
    pub playback: Option<Arc<Playback>>,
    pub shown: Option<Shown>,
    confirmed: Instant,
    trouble: Option<String>,
    pub focus: Pane,
    /// Per pane.
    pub cursors: [Cursor; 4],
    pub is_reversed: bool,
    pub is_typing: bool,
    pub explanation: Option<Explanation>,
    first_seen: BTreeMap<Str, Time>,
    /// Of the terminal, as last drawn.
    pub size: (u16, u16),
}

pub(crate) struct Shown {
    case: Box<Case>,
    pub top: Top,
    pub progress: String,
    received: Instant,
}

#[derive(Clone, Default)]
pub(crate) struct Cursor {
    pub row: usize,
    /// Of the row that the user has moved to.
    id: Option<String>,
    /// The first row on the screen.
    pub offset: usize,
}

pub(crate) struct Explanation {
    pub lines: Vec<String>,
    pub offset: usize,
}

impl View {
    pub fn new(options: Options, is_live: bool, playback: Option<Arc<Playback>>) -> View {
        View {
            options,
            is_live,
            playback,
            shown: None,
            confirmed: Instant::now(),
            trouble: None,
            focus: Pane::Nodes,
            cursors: Default::default(),
            is_reversed: false,
            is_typing: false,
            explanation: None,
            first_seen: BTreeMap::new(),
            size: (80, 24),
        }
    }

    pub fn update(&mut self, update: Update) {
        match update {
            Update::Cluster(case, progress) => {
                let top = case.top();
                let seen = top.nodes.iter().filter(|_| !top.has_timers).filter_map(|node| match node.phase {
                    Phase::Unneeded(Some(at)) => {
                        Some((node.name.clone(), self.first_seen.get(&node.name).copied().unwrap_or(at)))
                    }
                    _ => None,
                });
                self.first_seen = seen.collect();
                self.shown = Some(Shown { case, top, progress, received: Instant::now() });
            }
            Update::Confirmed => (self.confirmed, self.trouble) = (Instant::now(), None),
            Update::Trouble(why) => self.trouble = Some(why),
        }
    }

    /// A live cluster's clock runs on between updates.
    fn now(&self, shown: &Shown) -> Time {
        if self.is_live { shown.top.now + shown.received.elapsed() } else { shown.top.now }
    }

    pub fn is_wide(&self) -> bool {
        self.size.0 >= WIDE
    }

    /// Why what is shown may be out of date.
    pub fn staleness(&self) -> Option<String> {
        let age = self.confirmed.elapsed();
        let why = self.trouble.as_deref().or((age > STALE_AFTER).then_some("the API server does not answer"));
        why.filter(|_| self.is_live).map(|why| format!("STALE for {}: {}", span(age), printable(why)))
    }

    /// Which moment is shown.
    pub fn status(&self, shown: &Shown) -> String {
        match &self.playback {
            Some(playback) if playback.is_paused() => format!("{}, paused", shown.progress),
            Some(playback) => format!("{}, at {}x", shown.progress, playback.speed()),
            None if !shown.progress.is_empty() => shown.progress.clone(),
            None if shown.top.now.0 == 0 => String::new(),
            None => date(self.now(shown)),
        }
    }

    /// Also moves the pane's cursor to where its row now is.
    pub fn rows(&mut self, pane: Pane) -> Vec<Row> {
        let Some(shown) = &self.shown else { return Vec::new() };
        let choice = Choice {
            filter: &self.options.filter,
            sort: self.options.sort,
            is_reversed: self.is_reversed,
            is_wide: self.is_wide(),
            now: self.now(shown),
            first_seen: &self.first_seen,
        };
        let (rows, cursor) = (choice.rows(&shown.top, pane), &mut self.cursors[pane as usize]);
        let moved = rows.iter().position(|row| Some(&row.id) == cursor.id.as_ref());
        cursor.row = moved.unwrap_or(cursor.row).min(rows.len().saturating_sub(1));
        rows
    }

    /// Returns false to quit.
    pub fn press(&mut self, KeyEvent { code, modifiers, .. }: KeyEvent) -> bool {
        if modifiers.contains(KeyModifiers::CONTROL) {
            return code != KeyCode::Char('c');
        }
        let page = isize::from(self.size.1.min(1000) as i16 / 2).max(1);
        let step = match code {
            KeyCode::Up | KeyCode::Char('k') => Some(-1),
            KeyCode::Down | KeyCode::Char('j') => Some(1),
            KeyCode::PageUp => Some(-page),
            KeyCode::PageDown => Some(page),
            KeyCode::Home | KeyCode::Char('g') => Some(isize::MIN),
            KeyCode::End | KeyCode::Char('G') => Some(isize::MAX),
            _ => None,
        };
        match (&mut self.explanation, step) {
            _ if self.is_typing => self.type_filter(code),
            (Some(explanation), Some(step)) => explanation.offset = explanation.offset.saturating_add_signed(step),
            (Some(_), None) if matches!(code, KeyCode::Esc | KeyCode::Enter | KeyCode::Char('q')) => {
                self.explanation = None
            }
            (Some(_), None) => {}
            (None, Some(step)) => {
                let (rows, cursor) = (self.rows(self.focus), &mut self.cursors[self.focus as usize]);
                cursor.row = cursor.row.saturating_add_signed(step).min(rows.len().saturating_sub(1));
                cursor.id = rows.get(cursor.row).map(|row| row.id.clone());
            }
            (None, None) if code == KeyCode::Char('q') => return false,
            (None, None) => self.command(code),
        }
        true
    }

    fn type_filter(&mut self, code: KeyCode) {
        match code {
            KeyCode::Char(typed) => self.options.filter.push(typed),
            KeyCode::Backspace => drop(self.options.filter.pop()),
            KeyCode::Esc => self.options.filter.clear(),
            _ => {}
        }
        self.is_typing = !matches!(code, KeyCode::Enter | KeyCode::Esc);
    }

    fn command(&mut self, code: KeyCode) {
        let pane = |step: usize| Pane::ALL[(self.focus as usize + step) % Pane::ALL.len()];
        match (code, &self.playback) {
            (KeyCode::Tab, _) => self.focus = pane(1),
            (KeyCode::BackTab, _) => self.focus = pane(Pane::ALL.len() - 1),
            (KeyCode::Char('s'), _) => {
                (self.options.sort, self.cursors) = (self.options.sort.next(), Default::default())
            }
            (KeyCode::Char('r'), _) => (self.is_reversed, self.cursors) = (!self.is_reversed, Default::default()),
            (KeyCode::Char('/'), _) => self.is_typing = true,
            (KeyCode::Esc, _) => self.options.filter.clear(),
            (KeyCode::Enter, _) => self.explain(),
            (KeyCode::Char(' '), Some(playback)) => playback.toggle_pause(),
            (KeyCode::Char('+' | '='), Some(playback)) => playback.set_speed(playback.speed() * 2),
            (KeyCode::Char('-'), Some(playback)) => playback.set_speed(playback.speed() / 2),
            _ => {}
        }
    }

    fn explain(&mut self) {
        let rows = self.rows(self.focus);
        if let Some((row, shown)) = rows.get(self.cursors[self.focus as usize].row).zip(self.shown.as_ref()) {
            let style = Style {
                colour: false,
                width: usize::from(self.size.0).min(self.options.style.width),
                ..self.options.style.clone()
            };
            let lines = shown.case.follow(&row.link, &style).lines().map(str::to_owned).collect();
            self.explanation = Some(Explanation { lines, offset: 0 });
        }
    }
}
