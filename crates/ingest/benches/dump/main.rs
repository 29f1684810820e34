//! CPU time and peak memory of reading a dump, beside the time that `serde_json` takes to skip through the same bytes.
//!
//! Each read runs in a process of its own, so that the peak is its alone. Linux only.

use bellows_testkit::{dump as cluster, usage};

use std::error::Error;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::ser::{PrettyFormatter, Serializer};
use usage::{cpu_seconds, peak_mebibytes};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Format {
    Indented,
    Compact,
    Yaml,
}

fn main() -> Result<()> {
    if let [_, mode, file] = &std::env::args().collect::<Vec<_>>()[..]
        && mode == "read"
    {
        return read(Path::new(file));
    }
    let folder = tempfile::tempdir()?;
    println!("format    nodes    pods  variables    MiB  read s  skip s  ratio  peak MiB");
    for (format, nodes, pods, variables) in [
        (Format::Indented, 1000, 30_000, 10),
        (Format::Compact, 1000, 30_000, 10),
        (Format::Compact, 5000, 150_000, 10),
        (Format::Yaml, 200, 6000, 10),
        (Format::Yaml, 200, 6000, 200),
    ] {
        let file = folder.path().join("dump");
        write(&file, format, cluster::objects(nodes, pods, variables))?;
        let bytes = fs::read(&file)?;
        let (mut read, mut skip, mut peak) = (f64::MAX, f64::MAX, 0.0);
        for _ in 0..if format == Format::Yaml { 1 } else { 5 } {
            let output = Command::new(std::env::current_exe()?).arg("read").arg(&file).output()?;
            let (seconds, mebibytes, count): (f64, f64, usize) = serde_json::from_slice(&output.stdout)?;
            assert_eq!(count, pods, "{}", String::from_utf8_lossy(&output.stderr));
            (read, peak) = (read.min(seconds), mebibytes.max(peak));
            let start = cpu_seconds();
            let is_json = serde_json::from_slice::<IgnoredAny>(&bytes).is_ok();
            skip = if is_json { skip.min(cpu_seconds() - start) } else { f64::NAN };
        }
        let (name, size, ratio) = (format!("{format:?}"), bytes.len() >> 20, read / skip);
        println!("{name:8} {nodes:6} {pods:7} {variables:10} {size:6} {read:7.2} {skip:7.2} {ratio:6.1} {peak:9.0}");
    }
    Ok(())
}

fn read(file: &Path) -> Result<()> {
    let start = cpu_seconds();
    let dump = bellows_ingest::dump::read(&[file], |_| {})?;
    let seconds = cpu_seconds() - start;
    let readable = dump.snapshot.pods().filter(|pod| pod.attributes.unreadable.is_none()).count();
    println!("[{seconds}, {}, {readable}]", peak_mebibytes());
    Ok(())
}

fn write(file: &Path, format: Format, objects: impl Iterator<Item = Value>) -> Result<()> {
    let mut output = BufWriter::new(File::create(file)?);
    let is_yaml = format == Format::Yaml;
    write!(output, "{}", if is_yaml { "apiVersion: v1\nitems:\n" } else { r#"{"apiVersion":"v1","items":["# })?;
    for (at, object) in objects.enumerate() {
        write!(output, "{}", if at > 0 && !is_yaml { "," } else { "" })?;
        match format {
            Format::Indented => {
                object.serialize(&mut Serializer::with_formatter(&mut output, PrettyFormatter::with_indent(b"    ")))?
            }
            Format::Compact => serde_json::to_writer(&mut output, &object)?,
            Format::Yaml => write!(output, "{}", serde_saphyr::to_string(&[object])?)?,
        }
    }
    writeln!(output, "{}", if is_yaml { "kind: List" } else { r#"],"kind":"List"}"# })?;
    Ok(output.flush()?)
}
