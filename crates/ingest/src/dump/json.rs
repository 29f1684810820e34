//! A stream of JSON documents, read through a window that holds little more than one object.
//!
//! `serde_json` is several times faster on a slice than on a reader, so only the brackets and commas of the outermost
//! list are walked here, and each item is parsed from the window.

use std::io::Read;
use std::ops::Range;
use std::path::Path;

use serde::de::IgnoredAny;

use super::file::{File, Type};
use super::source::{LOGS_END, LOGS_START, too_large};
use super::{Error, MAX_OBJECT_BYTES};

/// An item that is cut off by the end of the window is parsed twice, so the window is kept this far ahead.
const LOOKAHEAD: usize = 64 << 10;
const CHUNK: usize = 512 << 10;

struct Window<'a> {
    input: &'a mut dyn Read,
    path: &'a Path,
    bytes: Vec<u8>,
    at: usize,
    ended: bool,
    /// Line breaks in the bytes that have left the window.
    lines: u64,
}

pub fn read(input: &mut dyn Read, file: &mut File<'_>) -> Result<(), Error> {
    let mut window = Window { input, path: file.path, bytes: Vec::new(), at: 0, ended: false, lines: 0 };
    while let Some(byte) = window.peek()? {
        match byte {
            b'{' => window.document(file)?,
            b'[' => {
                window.items(file, &Type::default())?;
                file.end_list(&Type::default());
            }
            b'/' => return Err(window.error(0, "JSON has no comments; remove this one")),
            _ if window.rest().starts_with(LOGS_START) => window.skip_logs()?,
            _ if window.rest().starts_with(b"---") => window.at += 3,
            _ => _ = window.value()?,
        }
    }
    Ok(())
}

fn line_breaks(bytes: &[u8]) -> u64 {
    // Sums in a byte are what the compiler vectorises.
    bytes.chunks(128).map(|chunk| u64::from(chunk.iter().map(|byte| u8::from(*byte == b'\n')).sum::<u8>())).sum()
}

impl Window<'_> {
    fn rest(&self) -> &[u8] {
        &self.bytes[self.at..]
    }

    fn error(&self, lines_ahead: usize, problem: impl ToString) -> Error {
        Error::new(self.path, Some(self.lines + line_breaks(&self.bytes[..self.at]) + lines_ahead as u64 + 1), problem)
    }

    /// Drops what has been read, and at least doubles the rest.
    fn fill(&mut self) -> Result<(), Error> {
        self.lines += line_breaks(&self.bytes[..self.at]);
        self.bytes.drain(..std::mem::take(&mut self.at));
        let wanted = self.bytes.len().max(CHUNK);
        let read = (&mut self.input).take(wanted as u64).read_to_end(&mut self.bytes);
        self.ended = read.map_err(|error| Error::new(self.path, None, error))? < wanted;
        Ok(())
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Result<Option<u8>, Error> {
        loop {
            self.at = self.bytes.len() - self.rest().trim_ascii_start().len();
            if self.ended || self.rest().len() >= LOOKAHEAD {
                return Ok(self.rest().first().copied());
            }
            self.fill()?;
        }
    }

    fn eat(&mut self, byte: u8) -> Result<bool, Error> {
        let found = self.peek()? == Some(byte);
        self.at += usize::from(found);
        Ok(found)
    }

    fn expect(&mut self, byte: u8) -> Result<(), Error> {
        match self.eat(byte)? {
            true => Ok(()),
            false if self.rest().is_empty() => Err(self.error(0, "the file is cut short")),
            false => Err(self.error(0, format!("not JSON: expected `{}`", char::from(byte)))),
        }
    }

    /// Passes over one value, and returns where in the window it is.
    fn value(&mut self) -> Result<Range<usize>, Error> {
        self.peek()?;
        loop {
            let mut values = serde_json::Deserializer::from_slice(self.rest()).into_iter::<IgnoredAny>();
            match values.next() {
                Some(Ok(_)) if values.byte_offset() <= MAX_OBJECT_BYTES => {
                    let start = self.at;
                    self.at += values.byte_offset();
                    return Ok(start..self.at);
                }
                Some(Err(error)) if !error.is_eof() => {
                    let message = error.to_string();
                    let cause = message.split(" at line ").next().unwrap_or_default();
                    return Err(self.error(error.line().saturating_sub(1), format!("not JSON: {cause}")));
                }
                _ if self.rest().len() > MAX_OBJECT_BYTES => return Err(self.error(0, too_large())),
                _ if self.ended => return Err(self.error(0, "the file is cut short")),
                _ => self.fill()?,
            }
        }
    }

    /// An outermost object. Its `items` are streamed; if it has none, its other fields are the object to read.
    fn document(&mut self, file: &mut File<'_>) -> Result<(), Error> {
        let (mut fields, mut head, mut is_list) = (b"{".to_vec(), Type::default(), false);
        self.expect(b'{')?;
        let mut more = !self.eat(b'}')?;
        while more {
            let key = self.value()?;
            let key = self.bytes[key].to_vec();
            self.expect(b':')?;
            if key == br#""items""# && self.peek()? == Some(b'[') {
                is_list = true;
                self.items(file, &head)?;
            } else {
                let value = self.value()?;
                let value = &self.bytes[value];
                match &key[..] {
                    br#""kind""# => head.kind = serde_json::from_slice(value).unwrap_or_default(),
                    br#""apiVersion""# => head.api_version = serde_json::from_slice(value).unwrap_or_default(),
                    br#""items""# => is_list |= value == b"null",
                    _ => {}
                }
                let comma: &[u8] = if fields.len() > 1 { b"," } else { b"" };
                [comma, &key, b":", value].into_iter().for_each(|part| fields.extend_from_slice(part));
                if fields.len() > MAX_OBJECT_BYTES {
                    return Err(self.error(0, too_large()));
                }
            }
            more = self.more_until(b'}')?;
        }
        fields.push(b'}');
        if is_list {
            file.end_list(&head)
        } else {
            file.add_json(&fields)
        }
        Ok(())
    }

    fn items(&mut self, file: &mut File<'_>, list: &Type) -> Result<(), Error> {
        file.begin_list(list);
        self.expect(b'[')?;
        let mut more = !self.eat(b']')?;
        while more {
            if let Some(length) = file.try_expected(self.rest()) {
                self.at += length;
            } else {
                let item = self.value()?;
                file.add_json(&self.bytes[item]);
            }
            more = self.more_until(b']')?;
        }
        Ok(())
    }

    /// Whether a comma follows rather than the closing bracket. A comma before the bracket is let pass.
    fn more_until(&mut self, bracket: u8) -> Result<bool, Error> {
        if self.eat(bracket)? {
            return Ok(false);
        }
        self.expect(b',')?;
        Ok(!self.eat(bracket)?)
    }

    fn skip_logs(&mut self) -> Result<(), Error> {
        let mut is_last = false;
        while !is_last && self.peek()?.is_some() {
            // The last line of a log may lack its line break.
            let line = self.rest().split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
            is_last = line.windows(LOGS_END.len()).any(|part| part == LOGS_END);
            self.at += line.len();
        }
        Ok(())
    }
}
