//! Reads the dumps named as arguments, says on standard error what they hold and lack, and prints them as a snapshot.

use std::error::Error;
use std::process::ExitCode;

fn run() -> Result<(), Box<dyn Error>> {
    let paths: Vec<_> = std::env::args_os().skip(1).collect();
    let dump = bellows_ingest::dump::read(&paths, |_| {})?;
    eprintln!("{:?}", dump.counts);
    dump.broken.iter().for_each(|fault| eprintln!("broken: {fault}"));
    dump.gaps.iter().for_each(|gap| eprintln!("incomplete: {gap}"));
    Ok(dump.write(std::io::stdout().lock())?)
}

fn main() -> ExitCode {
    run().inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
