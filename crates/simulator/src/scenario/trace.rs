//! CSV traces of pods: our own columns, or those of Alibaba's openb trace.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bellows_core::model::MIB;
use bellows_ingest::manifests::read_text;
use bellows_ingest::price_lists::delimiter;
use bellows_ingest::units::{parse_milli, parse_quantity};
use csv::{ReaderBuilder, StringRecord, Trim};

use super::{Period, closest};

const COLUMNS: [&str; 7] = ["time", "cpu", "memory", "gpu", "duration", "count", "name"];
const OPENB_COLUMNS: [&str; 5] = ["creation_time", "deletion_time", "cpu_milli", "memory_mib", "num_gpu"];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Task {
    pub at: Duration,
    pub milli_cpu: i64,
    pub memory: i64,
    pub gpus: i64,
    /// `None` runs to the end.
    pub run_time: Option<Duration>,
    pub count: u32,
}

struct Row<'a> {
    heading: &'a [String],
    cells: &'a StringRecord,
}

impl Row<'_> {
    fn optional<T, E: Into<anyhow::Error>>(&self, column: &str, parse: fn(&str) -> Result<T, E>) -> Result<Option<T>> {
        let cell = self.heading.iter().position(|name| name == column).and_then(|at| self.cells.get(at));
        cell.filter(|cell| !cell.is_empty())
            .map(parse)
            .transpose()
            .map_err(|error| anyhow!("{column}: {}", error.into()))
    }

    fn get<T, E: Into<anyhow::Error>>(&self, column: &str, parse: fn(&str) -> Result<T, E>) -> Result<T> {
        self.optional(column, parse)?.with_context(|| format!("{column} is empty; fill it in"))
    }
}

/// Seconds, or a duration with a unit.
fn time(text: &str) -> Result<Duration> {
    Ok(format!("{text}s")
        .parse::<Period>()
        .ok()
        .filter(|_| text.parse::<f64>().is_ok())
        .map_or_else(|| text.parse(), Ok)?
        .0)
}

fn whole(text: &str) -> Result<u32> {
    let number = text.parse::<f64>().ok().filter(|number| f64::from(*number as u32) == *number);
    number.map(|number| number as u32).with_context(|| format!("{text:?} is not a whole number of 0 or more"))
}

fn own_task(row: &Row<'_>) -> Result<Task> {
    Ok(Task {
        at: row.get("time", time)?,
        milli_cpu: row.get("cpu", parse_milli)?,
        memory: row.get("memory", parse_quantity)?,
        gpus: row.optional("gpu", whole)?.unwrap_or(0).into(),
        run_time: row.optional("duration", time)?,
        count: row.optional("count", whole)?.unwrap_or(1),
    })
}

/// A share of a GPU counts as a whole one, which is all that a device plugin can give.
fn openb_task(row: &Row<'_>) -> Result<Task> {
    let is_sum = |name: &str| anyhow::Ok(["total", "totals", "sum"].contains(&&*name.to_lowercase()));
    ensure!(row.optional("name", is_sum)? != Some(true), "this row adds up the others; remove it");
    let at = row.get("creation_time", time)?;
    let began = row.optional("scheduled_time", time)?.unwrap_or(at);
    Ok(Task {
        at,
        milli_cpu: row.get("cpu_milli", whole)?.into(),
        memory: i64::from(row.get("memory_mib", whole)?) * MIB,
        gpus: row.get("num_gpu", whole)?.into(),
        run_time: row.optional("deletion_time", time)?.map(|end| end.saturating_sub(began)),
        count: 1,
    })
}

fn check_heading(heading: &[String], is_openb: bool) -> Result<()> {
    for (at, name) in heading.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
        ensure!(!heading[..at].contains(name), "the column {name:?} appears twice; remove one");
        let is_known = is_openb || COLUMNS.contains(&&**name);
        ensure!(is_known, "unknown column {name:?}, expected one of {}{}", COLUMNS.join(", "), closest(name, COLUMNS));
    }
    let required = if is_openb { &OPENB_COLUMNS[..] } else { &COLUMNS[..3] };
    match required.iter().find(|wanted| !heading.iter().any(|name| name == *wanted)) {
        Some(missing) => bail!("the column {missing} is missing; add it to the first line"),
        None => Ok(()),
    }
}

/// The tasks that have not ended by `skip`, in order of time counted from there.
pub(super) fn read(file: &Path, skip: Duration) -> Result<Vec<Task>> {
    let (text, shown) = (read_text(file)?, file.display());
    let separator = delimiter(text.as_bytes());
    let mut reader =
        ReaderBuilder::new().delimiter(separator).trim(Trim::All).flexible(true).from_reader(text.as_bytes());
    let heading: Vec<_> = reader.headers()?.iter().map(str::to_lowercase).collect();
    let is_openb = heading.iter().any(|name| name == "cpu_milli");
    check_heading(&heading, is_openb).with_context(|| format!("{shown}:1"))?;
    let mut tasks = Vec::new();
    for cells in reader.records() {
        let cells = cells.with_context(|| shown.to_string())?;
        if cells.iter().all(str::is_empty) {
            continue;
        }
        let (row, place) = (Row { heading: &heading, cells: &cells }, || format!("{shown}:{}", line_of(&text, &cells)));
        let (found, wanted) = (cells.len(), heading.len());
        ensure!(
            found == wanted,
            "{}: {found} values for {wanted} columns; look for a stray or missing separator",
            place()
        );
        let task = if is_openb { openb_task(&row) } else { own_task(&row) }.with_context(place)?;
        let missed = skip.saturating_sub(task.at);
        if missed.is_zero() || task.run_time.is_none_or(|run_time| run_time > missed) {
            let at = task.at.saturating_sub(skip);
            tasks.push(Task { at, run_time: task.run_time.map(|run_time| run_time - missed), ..task });
        }
    }
    tasks.sort_by_key(|task| task.at);
    Ok(tasks)
}

/// The reader places a record where the one before it ended, which is ahead of any line breaks between them.
fn line_of(text: &str, record: &StringRecord) -> usize {
    let rest = text[record.position().map_or(0, |at| at.byte() as usize)..].trim_start_matches(['\r', '\n']);
    text[..text.len() - rest.len()].matches('\n').count() + 1
}
