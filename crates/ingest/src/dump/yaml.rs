//! A stream of YAML documents, of which no more than one list item is built at a time.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufRead, Read};

use serde::de::{DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::file::{File, Type};
use super::source::{LOGS_END, LOGS_START, too_large};
use super::{Error, MAX_OBJECT_BYTES};
use crate::manifests::{has_no_break_space, yaml_options};

/// A broken document does not stop those after it.
pub fn read(input: &mut dyn BufRead, file: &mut File<'_>) -> Result<(), Error> {
    let (path, size) = (file.path, Cell::new(0));
    let mut documents = Documents {
        input,
        size: &size,
        line: Vec::new(),
        at: 0,
        number: 0,
        state: State::Before,
        no_break_space: None,
    };
    while documents.next().map_err(|error| Error::new(path, None, error))? {
        let lines_before = documents.number.saturating_sub(1);
        let visitor = Document { file, size: &size };
        let read = serde_saphyr::with_deserializer_from_reader_with_options(&mut documents, yaml_options(), |input| {
            input.deserialize_any(visitor)
        });
        if size.get() > MAX_OBJECT_BYTES {
            return Err(Error::new(path, Some(documents.number), too_large()));
        } else if let Err(error) = read {
            file.fault(Error::yaml(path, lines_before, &error).noting(documents.no_break_space));
        }
    }
    Ok(())
}

/// Reads as one document at a time. The parser takes a visitor only for a single document, and knows nothing of the
/// container logs that `kubectl cluster-info dump` puts between them.
struct Documents<'a> {
    input: &'a mut dyn BufRead,
    /// Bytes since the start of the current item or document.
    size: &'a Cell<usize>,
    line: Vec<u8>,
    /// How much of the line has been handed out.
    at: usize,
    number: u64,
    state: State,
    /// The latest line that has one where a space is meant.
    no_break_space: Option<u64>,
}

#[derive(PartialEq)]
enum State {
    Before,
    Within,
}

impl Documents<'_> {
    /// Reads up to a line break of any of YAML's three kinds. Returns false at the end of the input.
    fn next_line(&mut self) -> io::Result<bool> {
        self.line.clear();
        (self.at, self.number) = (0, self.number + 1);
        loop {
            let ahead = self.input.fill_buf()?;
            let length = match self.line.last() {
                Some(b'\n') => 0,
                Some(b'\r') => usize::from(ahead.starts_with(b"\n")),
                _ => ahead.iter().position(|byte| matches!(byte, b'\n' | b'\r')).map_or(ahead.len(), |end| end + 1),
            };
            if length == 0 {
                return Ok(!self.line.is_empty());
            }
            self.line.extend_from_slice(&ahead[..length]);
            self.input.consume(length);
            self.size.set(self.size.get() + length);
            if self.size.get() > MAX_OBJECT_BYTES {
                return Err(io::Error::other(too_large()));
            }
        }
    }

    fn is_marker(&self, marker: &[u8]) -> bool {
        self.line.strip_prefix(marker).is_some_and(|rest| rest.first().is_none_or(u8::is_ascii_whitespace))
    }

    fn is_boundary(&self) -> bool {
        self.line.is_empty() || self.is_marker(b"---") || self.is_marker(b"...") || self.line.starts_with(LOGS_START)
    }

    /// Moves to the first line with content of the next document.
    fn next(&mut self) -> io::Result<bool> {
        // A broken document leaves its end unread.
        while self.state == State::Within {
            self.size.set(0);
            self.advance()?;
        }
        let mut in_logs = false;
        loop {
            in_logs |= self.line.starts_with(LOGS_START);
            let content = if self.is_boundary() { self.line.get(3..).unwrap_or_default() } else { &self.line };
            if in_logs {
                in_logs = !self.line.windows(LOGS_END.len()).any(|part| part == LOGS_END);
            } else if !matches!(content.trim_ascii_start().first(), None | Some(b'#' | b'%')) {
                self.state = State::Within;
                return Ok(true);
            }
            self.size.set(0);
            if !self.next_line()? {
                return Ok(false);
            }
        }
    }

    fn advance(&mut self) -> io::Result<()> {
        self.next_line()?;
        if self.is_boundary() {
            self.state = State::Before;
        }
        Ok(())
    }
}

impl Read for Documents<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.state == State::Within && self.at == self.line.len() {
            self.advance()?;
        }
        if self.at == 0 && has_no_break_space(&self.line) {
            self.no_break_space = Some(self.number);
        }
        let count = if self.state == State::Within { (&self.line[self.at..]).read(buffer)? } else { 0 };
        self.at += count;
        Ok(count)
    }
}

struct Document<'a, 'f> {
    file: &'a mut File<'f>,
    size: &'a Cell<usize>,
}

/// The value of `items`, with as much of the list's type as came before it.
struct Items<'a, 'f>(Document<'a, 'f>, Type);

impl<'de> Visitor<'de> for Document<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Kubernetes object or a list of them, as `get -o yaml` prints")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    /// Prose in a file that is none of our business.
    fn visit_str<E>(self, _: &str) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<(), A::Error> {
        Items(Document { file: self.file, size: self.size }, Type::default()).visit_seq(items)?;
        self.file.end_list(&Type::default());
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let (mut object, mut is_list) = (Value::Object(Map::new()), false);
        while let Some(key) = map.next_key::<String>()? {
            if key == "items" {
                is_list = true;
                map.next_value_seed(Items(Document { file: self.file, size: self.size }, Type::of(&object)))?;
            } else {
                object[key] = map.next_value()?;
            }
        }
        let own = Type::of(&object);
        // kubectl prints a list's kind after its items, and YAML that is cut at a line's end still parses.
        if is_list && own.kind.is_empty() && !own.api_version.is_empty() {
            return Err(A::Error::custom("the list ends without its `kind`, so it is cut off; dump it again"));
        }
        if is_list {
            self.file.end_list(&own)
        } else {
            self.file.add_tree(object)
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Items<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Items<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of items")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Items(Document { file, size }, list) = self;
        file.begin_list(&list);
        while let Some(item) = items.next_element()? {
            size.set(0);
            file.add_tree(item);
        }
        Ok(())
    }
}
