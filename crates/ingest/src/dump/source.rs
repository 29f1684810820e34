//! Folders, archives and streams, down to the files in them. Nothing is unpacked to disk, and no link is followed into
//! a folder.

use std::fs;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::file::File;
use super::{
    Collector, Error, Extra, MAX_ARCHIVE_DEPTH, MAX_FILE_BYTES, MAX_OBJECT_BYTES, Progress, json, layout, yaml,
};
use crate::units::parse_time;

/// The lines with which `kubectl cluster-info dump` encloses a container's log.
pub const LOGS_START: &[u8] = b"==== START logs";
pub const LOGS_END: &[u8] = b"==== END logs";

pub fn too_large() -> String {
    format!("an object is larger than the limit of {} MiB", MAX_OBJECT_BYTES >> 20)
}

struct Reader<'a> {
    collector: &'a mut Collector,
    progress: &'a mut dyn FnMut(Progress<'_>),
}

impl Collector {
    /// Adds a file, a folder or an archive; `-` is standard input. Broken files within it end up in
    /// [`Dump::broken`](super::Dump::broken). It is an error only if nothing at all could be read.
    pub fn read_path(&mut self, path: &Path, progress: &mut dyn FnMut(Progress<'_>)) -> Result<(), Error> {
        if path == Path::new("-") {
            return self.read_stream(Path::new("standard input"), &mut io::stdin().lock(), progress);
        }
        let failed = |error| Error::new(path, None, error);
        if fs::metadata(path).map_err(failed)?.is_dir() {
            self.expect_objects(path, progress, |reader| reader.folder(path, path))
        } else {
            self.read_stream(path, &mut fs::File::open(path).map_err(failed)?, progress)
        }
    }

    /// Adds a file or an archive. `name` is for messages, and hints at the kind of objects that name none.
    pub fn read_stream(
        &mut self,
        name: &Path,
        input: &mut dyn Read,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<(), Error> {
        self.expect_objects(name, progress, |reader| reader.stream(name, input, 0))
    }

    fn expect_objects(
        &mut self,
        path: &Path,
        progress: &mut dyn FnMut(Progress<'_>),
        read: impl FnOnce(&mut Reader<'_>) -> io::Result<()>,
    ) -> Result<(), Error> {
        let (objects, lists, faults) = (self.objects, self.lists, self.dump.broken.len());
        let mut reader = Reader { collector: self, progress };
        let result = read(&mut reader);
        reader.note(path, result);
        match self.dump.broken.get(faults) {
            _ if self.objects > objects => Ok(()),
            Some(fault) => Err(fault.clone()),
            None if self.lists > lists => Ok(()),
            None => Err(Error::new(
                path,
                None,
                "no Kubernetes object that bellows reads; expected `get -o yaml` or `-o json` output, or a must-gather",
            )),
        }
    }
}

impl Reader<'_> {
    fn note(&mut self, path: &Path, result: io::Result<()>) {
        result.unwrap_or_else(|error| self.collector.report(Error::new(path, None, error)));
    }

    fn folder(&mut self, root: &Path, folder: &Path) -> io::Result<()> {
        let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let path = entry.path();
            let result = if entry.file_type()?.is_dir() {
                self.folder(root, &path)
            } else if layout::is_wanted(path.strip_prefix(root).unwrap_or(&path), self.collector.extra == Extra::Events)
                && path.is_file()
            {
                fs::File::open(&path).and_then(|mut file| self.stream(&path, &mut file, 0))
            } else {
                Ok(())
            };
            self.note(&path, result);
        }
        Ok(())
    }

    /// Goes by content, since standard input has no name.
    fn stream(&mut self, path: &Path, input: &mut dyn Read, depth: usize) -> io::Result<()> {
        if depth > MAX_ARCHIVE_DEPTH {
            return Err(io::Error::other(format!("archives are nested past the limit of {MAX_ARCHIVE_DEPTH} layers")));
        }
        let mut head = Vec::new();
        input.take(512).read_to_end(&mut head)?;
        let mut input = head.as_slice().chain(input).take(MAX_FILE_BYTES);
        let other_archives: [&[u8]; 4] = [b"PK\x03\x04", b"\xfd7zXZ", b"BZh", b"\x28\xb5\x2f\xfd"];
        let result = if head.starts_with(b"\x1f\x8b") {
            self.stream(path, &mut MultiGzDecoder::new(&mut input), depth + 1)
        } else if head.get(257..262) == Some(b"ustar") && head.contains(&0) {
            self.archive(path, &mut input, depth + 1)
        } else if other_archives.iter().any(|magic| head.starts_with(magic)) {
            Err(io::Error::other("only tar and gzip are read; unpack this archive first"))
        } else {
            self.text(path, &mut input)
        };
        if input.limit() == 0 {
            return Err(io::Error::other(format!("larger than the limit of {} GiB", MAX_FILE_BYTES >> 30)));
        }
        result
    }

    fn archive(&mut self, path: &Path, input: &mut dyn Read, depth: usize) -> io::Result<()> {
        for entry in tar::Archive::new(input).entries()? {
            let mut entry = entry?;
            let name = entry.path()?.into_owned();
            if entry.header().entry_type().is_file() && layout::is_wanted(&name, self.collector.extra == Extra::Events)
            {
                let inner = path.join(name.strip_prefix("/").unwrap_or(&name));
                let result = self.stream(&inner, &mut entry, depth);
                self.note(&inner, result);
            }
        }
        Ok(())
    }

    fn text(&mut self, path: &Path, input: &mut dyn Read) -> io::Result<()> {
        let mut input =
            BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input));
        let mut head = Vec::new();
        input.by_ref().take(4096).read_to_end(&mut head)?;
        if layout::is_timestamp(path) {
            // Each line is a time as Go prints it: `2026-01-02 15:04:05.123 +0100 CET m=+0.1`.
            for line in head.lines().map_while(Result::ok) {
                if let [day, time, offset, ..] = line.split(' ').collect::<Vec<_>>()[..] {
                    self.collector.seen_at(parse_time(&format!("{day}T{time}{offset}")).unwrap_or_default());
                }
            }
            return Ok(());
        }
        let mut input = head.as_slice().chain(input);
        let mut file = File::new(self.collector, path, self.progress);
        // YAML in flow style starts with a bracket too, but is saved under its own extension.
        let start = head.trim_ascii_start();
        let is_quoted = start.get(1..).is_some_and(|rest| rest.trim_ascii_start().starts_with(b"\""));
        let is_json = matches!(start.first(), Some(b'{' | b'[' | b'/')) && (is_quoted || !layout::is_yaml(path));
        let result = if is_json { json::read(&mut input, &mut file) } else { yaml::read(&mut input, &mut file) };
        file.close(result);
        Ok(())
    }
}
