//! Keeps users' text from moving the cursor or starting a line of its own.

use std::fmt::Display;

/// Controls, and the marks that break a line or reorder it.
pub fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{061c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text on one line, with control characters written as escapes.
pub fn printable(text: impl Display) -> String {
    let mut clean = String::new();
    for c in text.to_string().chars() {
        if is_hidden(c) { clean.extend(c.escape_default()) } else { clean.push(c) }
    }
    clean
}
