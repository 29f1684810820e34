//! Runs the view in a terminal, and gives the terminal back as it was.

use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyEventKind};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use crate::feed::{Feed, Update};
use crate::view::{Options, View};

/// The longest that an update or a signal waits for the keyboard.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Of the countdowns.
const TICK: Duration = Duration::from_secs(1);

/// Until the user quits, a signal comes or the feed fails.
pub fn show(feed: Feed, options: Options) -> Result<()> {
    let is_signalled = Arc::new(AtomicBool::new(false));
    for signal in [SIGTERM, SIGINT, SIGHUP, SIGQUIT] {
        signal_hook::flag::register(signal, is_signalled.clone())?;
    }
    // This also has a panic restore the terminal.
    let terminal = ratatui::try_init().context("cannot use the terminal");
    let result = terminal.and_then(|terminal| {
        // Its destructor would panic, printing to a terminal that has hung up.
        let mut terminal = ManuallyDrop::new(terminal);
        let result = run(&mut terminal, feed, options, &is_signalled);
        result.and(terminal.show_cursor().map_err(Into::into))
    });
    // A terminal that cannot be restored has hung up, which is no error and leaves nowhere to print one.
    ratatui::try_restore().map_or(Ok(()), |()| result)
}

fn run(terminal: &mut DefaultTerminal, mut feed: Feed, options: Options, is_signalled: &AtomicBool) -> Result<()> {
    let mut view = View::new(options, feed.is_live, feed.playback.clone());
    let (mut next_draw, (sender, events)) = (Instant::now(), mpsc::sync_channel(64));
    // A read never returns once the terminal has hung up, so it must not hold up this loop.
    std::thread::spawn(move || while sender.send(event::read()).is_ok() {});
    while !is_signalled.load(Relaxed) {
        feed.check()?;
        for update in feed.updates.try_iter().take(4) {
            if matches!(update, Update::Cluster(..)) {
                next_draw = Instant::now();
            }
            view.update(update);
        }
        if next_draw <= Instant::now() {
            terminal.draw(|frame| view.draw(frame.area(), frame.buffer_mut()))?;
            next_draw = Instant::now() + TICK;
        }
        if let Ok(event) = events.recv_timeout(POLL_INTERVAL) {
            match event? {
                Event::Key(key) if key.kind != KeyEventKind::Release && !view.press(key) => break,
                _ => next_draw = Instant::now(),
            }
        }
    }
    Ok(())
}
