//! Where every command prints and saves.

pub mod file;

use std::io::{self, ErrorKind, Write};

/// Standard output, for which a reader that stops early, as `head` does, is no error.
pub struct Stdout;

fn unless_closed<T>(result: io::Result<T>, otherwise: T) -> io::Result<T> {
    result.or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(otherwise) } else { Err(error) })
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(io::stdout().write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(io::stdout().flush(), ())
    }
}
