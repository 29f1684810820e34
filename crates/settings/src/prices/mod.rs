//! `bellows prices`: puts a published price list into the policy's `priceList`, and leaves the rest of it as it is.

mod download;
mod edit;
mod fetch;
mod place;

use std::fs::File;
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use bellows_core::catalog::Cloud;
use bellows_core::policy::KEY;
use bellows_ingest::manifests::read_text;
use bellows_ingest::price_lists::{self, Listing, Wanted};
use bellows_output::file::{Readers, save};
use clap::{Args, Subcommand};

use self::edit::Import;
use self::place::Place;
use crate::config::policy::{change, stored};
use crate::json::text;
use crate::session::Common;

/// Put a cloud's price list into the policy
#[derive(Debug, Args)]
#[command(after_help = "Examples:
  bellows prices fetch
  bellows prices import index.json spot.json
  bellows prices fetch --policy policy.yaml --cloud azure --region westeurope")]
pub struct Command {
    #[command(subcommand)]
    action: Action,
    /// Write to this policy file, which is made if need be, and leave the cluster alone
    #[arg(long, global = true, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// aws, azure or gcp [default: the cluster's, or that of the policy's list]
    #[arg(long, global = true, value_parser = cloud)]
    cloud: Option<Cloud>,
    /// [default: the cluster's, or that of the policy's list]
    #[arg(long, global = true)]
    region: Option<String>,
    #[command(flatten)]
    common: Common,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Read price lists of AWS, Azure, GCP, Vantage or OpenCost from files
    Import {
        /// Or - for standard input
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Download the prices of the cluster's cloud and region
    Fetch(fetch::Options),
}

fn cloud(name: &str) -> Result<Cloud, &'static str> {
    Cloud::named(name).ok_or("prices are known for aws, azure and gcp")
}

/// Runs `bellows prices`. Call it outside any async runtime.
pub fn run(command: Command) -> Result<()> {
    let Some(file) = &command.policy else {
        return command.common.with_cluster(async |session| {
            let (place, before) = (Place::of_cluster(session).await?, stored(session).await?);
            let imports = command.read(text(&before["data"][KEY]), Some(place))?;
            // A download takes minutes, in which the policy may have been edited.
            session.write(vec![change(session, |old| edit::apply(old, &imports)).await?]).await?;
            command.report(&imports, "the cluster's policy")
        });
    };
    let existing = || match file.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        _ => read_text(file),
    };
    let imports = command.read(&existing()?, None)?;
    let written = edit::apply(&existing()?, &imports)?;
    if !command.common.dry_run {
        save(file, Readers::ByUmask, |output| output.write_all(written.as_bytes()))?;
    }
    command.report(&imports, &file.display().to_string())
}

impl Command {
    fn read(&self, policy: &str, cluster: Option<Place>) -> Result<Vec<Import>> {
        let prices = edit::prices_of(policy).context("the policy has to be mended first")?;
        let mut wanted: Wanted = place::wanted(self.cloud, self.region.clone(), cluster, &prices)?;
        let listings = match &self.action {
            Action::Import { files } => read_files(files)?,
            Action::Fetch(options) => options.fetch(&wanted)?,
        };
        let mut imports = Vec::new();
        for (name, listing) in listings {
            let import = Import::of(&listing, &wanted).map_err(|why| anyhow!("{name}: {why}"))?;
            if listing.next_page.is_some() {
                eprintln!("warning: this is part of a longer list, so the policy's other prices stay");
            }
            (wanted.cloud, wanted.region) = (import.prices.cloud, import.prices.region.clone());
            imports.push(import);
        }
        Ok(imports)
    }

    fn report(&self, imports: &[Import], target: &str) -> Result<()> {
        let verb = if self.common.dry_run { "Would write" } else { "Wrote" };
        let lines: String = imports.iter().map(|import| format!("{verb} {import} to {target}.\n")).collect();
        self.common.print(lines, &imports.iter().map(Import::summary).collect::<Vec<_>>())
    }
}

/// The pages of one source make one listing, under the first one's name.
fn read_files(files: &[PathBuf]) -> Result<Vec<(String, Listing)>> {
    let mut listings = Vec::<(String, Listing)>::new();
    for file in files {
        let name = file.display().to_string();
        let read = match name.as_str() {
            "-" => price_lists::read(std::io::stdin().lock()),
            _ => price_lists::read(File::open(file).with_context(|| format!("cannot open {name}"))?),
        };
        let listing = read.with_context(|| name.clone())?;
        match listings.iter_mut().find(|(_, known)| known.source == listing.source) {
            Some((_, known)) => known.extend(listing),
            None => listings.push((name, listing)),
        }
    }
    Ok(listings)
}
