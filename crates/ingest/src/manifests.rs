//! Manifest files as people write them: YAML or JSON, several documents to a file, lists.
//!
//! They are read whole, so a file may have up to [`MAX_BYTES`]. Dumps have a reader of their own that streams.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::{Spanned, UserMessageFormatter};

use crate::objects::decode::wire::text;

/// The largest manifest file.
pub const MAX_BYTES: u64 = 64 << 20;
/// The deepest nesting of maps and lists.
pub const MAX_DEPTH: usize = 64;

/// One object, and where it came from.
#[derive(Clone, Debug, PartialEq)]
pub struct Manifest {
    pub file: PathBuf,
    /// The first line of its document.
    pub line: u64,
    pub object: Value,
}

impl Manifest {
    /// An error that names this object, its file and its line.
    pub fn error(&self, problem: impl std::fmt::Display) -> Error {
        let (kind, name) = (text(&self.object["kind"]), text(&self.object["metadata"]["name"]));
        Error::new(&self.file, Some(self.line), format!("{} {}: {problem}", kind.escape_debug(), name.escape_debug()))
    }
}

/// Displays as `file:line: problem`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{}: {problem}", file.display(), line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct Error {
    pub file: PathBuf,
    pub line: Option<u64>,
    pub problem: String,
}

impl Error {
    pub(crate) fn new(file: &Path, line: Option<u64>, problem: impl ToString) -> Self {
        Error { file: file.to_owned(), line, problem: problem.to_string() }
    }

    pub(crate) fn noting(mut self, no_break_space: Option<u64>) -> Self {
        if let Some(line) = no_break_space {
            self.problem += &format!("; line {line} has a no-break space, so type that space again");
        }
        self
    }

    pub(crate) fn yaml(file: &Path, lines_before: u64, error: &serde_saphyr::Error) -> Self {
        let line = error.location().map(|at| at.line()).filter(|line| *line > 0);
        let message = error.render_with_formatter(&UserMessageFormatter);
        let problem = message.rsplit_once(" at line ").map_or(&*message, |(problem, _)| problem);
        Error::new(file, line.map(|line| line + lines_before), problem)
    }
}

/// Whether a line has, in its indent or after a colon, the look-alike of a space that comes with text from web pages.
pub(crate) fn has_no_break_space(line: &[u8]) -> bool {
    let space = "\u{a0}".as_bytes();
    let is_gap = |part: &[u8]| part.starts_with(space);
    !line.is_ascii() && line.split(|byte| *byte == b':').map(<[u8]>::trim_ascii_start).any(is_gap)
}

pub(crate) fn yaml_error(file: &Path, yaml: &str, error: &serde_saphyr::Error) -> Error {
    let suspect = yaml.lines().position(|line| has_no_break_space(line.as_bytes()));
    Error::yaml(file, 0, error).noting(suspect.map(|at| at as u64 + 1))
}

/// The objects in a file, or in a folder's `.yaml`, `.yml` and `.json` files in name order.
pub fn read(path: &Path) -> Result<Vec<Manifest>, Error> {
    let mut manifests = Vec::new();
    for file in files(path).map_err(|error| Error::new(path, None, error))? {
        manifests.extend(parse(&file, &read_text(&file)?)?);
    }
    Ok(manifests)
}

/// The objects in a file's text, with lists unpacked and empty documents left out.
pub fn parse(file: &Path, yaml: &str) -> Result<Vec<Manifest>, Error> {
    let documents: Vec<Spanned<Value>> =
        serde_saphyr::from_str_multiple_with_options(yaml, yaml_options()).map_err(|e| yaml_error(file, yaml, &e))?;
    let mut objects = Vec::new();
    for document in documents {
        let line = document.referenced.line();
        unpack(document.value, &mut |object| objects.push(Manifest { file: file.to_owned(), line, object }));
    }
    match objects.iter().find(|manifest| text(&manifest.object["kind"]).is_empty()) {
        Some(manifest) => {
            Err(Error::new(file, Some(manifest.line), "this object has no kind; add apiVersion and kind"))
        }
        None => Ok(objects),
    }
}

/// A file that holds one YAML or JSON document of a type of ours.
pub fn read_document<T: DeserializeOwned>(file: &Path) -> Result<T, Error> {
    let yaml = read_text(file)?;
    serde_saphyr::from_str_with_options(&yaml, yaml_options()).map_err(|error| yaml_error(file, &yaml, &error))
}

/// A file's text: UTF-8, or UTF-16 with a byte order mark.
pub fn read_text(file: &Path) -> Result<String, Error> {
    let mut bytes = Vec::new();
    let read = File::open(file).and_then(|opened| opened.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| Error::new(file, None, error))? as u64 > MAX_BYTES {
        return Err(Error::new(file, None, format!("larger than the limit of {} MiB; split it", MAX_BYTES >> 20)));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(Error::new(file, None, "not valid UTF-8; save it in that encoding")),
    }
}

/// The size of a file bounds its nodes and documents. The parser's own limits on aliases stay.
pub(crate) fn yaml_options() -> serde_saphyr::Options {
    serde_saphyr::options! {
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_reader_input_bytes: None,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_documents: usize::MAX,
            max_total_scalar_bytes: usize::MAX,
            max_depth: MAX_DEPTH,
        },
    }
}

fn unpack(mut document: Value, found: &mut dyn FnMut(Value)) {
    let is_list = text(&document["kind"]).ends_with("List") || document["kind"].is_null();
    let items = match &mut document {
        Value::Null => Vec::new(),
        Value::Array(items) => std::mem::take(items),
        Value::Object(fields) if is_list && fields.contains_key("items") => vec![fields["items"].take()],
        _ => return found(document),
    };
    // The items of a typed list, as the API server sends it, do not repeat their type.
    let kind = text(&document["kind"]).trim_end_matches("List");
    let mut found = |mut item: Value| {
        if item.is_object() && item["kind"].is_null() && !kind.is_empty() {
            (item["kind"], item["apiVersion"]) = (kind.into(), document["apiVersion"].clone());
        }
        found(item);
    };
    items.into_iter().for_each(|item| unpack(item, &mut found));
}

pub(crate) fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    file.extension().is_some_and(|found| extensions.iter().any(|known| found.eq_ignore_ascii_case(known)))
}

/// A file itself, or the manifest files of a folder in name order.
pub fn files(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    // Editors and archivers leave hidden files beside the real ones.
    let is_hidden = |file: &Path| file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    files.retain(|file| has_extension(file, &["yaml", "yml", "json"]) && !is_hidden(file));
    files.sort();
    Ok(files)
}
