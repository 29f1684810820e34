//! One step, given on the command line.

use std::path::PathBuf;

use anyhow::{Context, Result};
use bellows_core::model::Bounds;
use bellows_simulator::compare::setting;
use bellows_simulator::scenario::{Change, NewGroup, Period, Step, build};
use clap::Args;
use serde::Deserialize;
use serde_json::{Map, Value, json};

#[derive(Args)]
pub struct WhatIf {
    /// When the what-ifs and the compared settings take effect.
    #[arg(long, value_name = "TIME", default_value = "0s")]
    pub at: Period,
    /// Apply a manifest file, folder, kustomization or chart, or - for standard input.
    #[arg(long, value_name = "PATH")]
    pub apply: Vec<PathBuf>,
    /// Set a field of the ClusterAutoscaler's spec, or of the policy under "policy.", or a flag, such as max-nodes-total=20.
    #[arg(long, value_name = "PATH=VALUE", allow_hyphen_values = true)]
    set: Vec<String>,
    /// Add an empty group. The keys are name, max, and any of min, like, type and zone.
    #[arg(long, value_name = "KEY=VALUE,...")]
    add_group: Vec<String>,
    /// Change a group's minimum and maximum.
    #[arg(long, value_name = "GROUP=MIN:MAX")]
    bounds: Vec<String>,
    /// Give a group a fault, such as out-of-stock, quota or never-joins.
    #[arg(long, value_name = "GROUP=FAULT")]
    fail: Vec<String>,
    /// Lose every instance of a zone, and get no new ones there.
    #[arg(long, value_name = "ZONE")]
    lose_zone: Vec<String>,
    /// Scale a workload or a group, such as deployment/web=40.
    #[arg(long, value_name = "NAME=REPLICAS")]
    scale: Vec<String>,
}

fn pair(text: &str, separator: char) -> Result<(String, &str)> {
    let (name, value) = text.split_once(separator).with_context(|| format!("{separator:?} is missing; see --help"))?;
    Ok((name.trim().into(), value.trim()))
}

fn number(text: &str) -> Result<u32> {
    text.parse().ok().with_context(|| format!("{text:?} is not a whole number of 0 or more"))
}

fn new_group(text: &str) -> Result<Change> {
    let field = |text| {
        let (key, value) = pair(text, '=')?;
        let value = if key == "min" || key == "max" { json!(number(value)?) } else { json!(value) };
        Ok((key, value))
    };
    let fields = text.split(',').map(field).collect::<Result<Map<_, _>>>()?;
    Ok(Change::AddGroup(NewGroup::deserialize(Value::Object(fields))?))
}

fn bounds(text: &str) -> Result<Change> {
    let (group, range) = pair(text, '=')?;
    let (min, max) = pair(range, ':')?;
    Ok(Change::Bounds(group, Bounds { min: number(&min)?, max: number(max)? }))
}

type Reader = fn(&str) -> Result<Change>;

impl WhatIf {
    pub fn step(&self) -> Result<Option<Step>> {
        let (mut words, mut changes) = (Vec::new(), Vec::new());
        for path in &self.apply {
            changes.push(Change::Apply(build(path)?.into()));
            words.push(format!("--apply {}", path.display()));
        }
        let options: [(&str, &[String], Reader); 6] = [
            ("set", &self.set, setting),
            ("add-group", &self.add_group, new_group),
            ("bounds", &self.bounds, bounds),
            ("fail", &self.fail, |text| {
                pair(text, '=')
                    .and_then(|(name, fault)| Ok(Change::Fail(name, Deserialize::deserialize(json!(fault))?)))
            }),
            ("lose-zone", &self.lose_zone, |zone| Ok(Change::LoseZone(zone.into()))),
            ("scale", &self.scale, |text| {
                pair(text, '=').and_then(|(name, count)| Ok(Change::Scale(name, number(count)?)))
            }),
        ];
        for (option, values, read) in options {
            for value in values {
                let written = format!("--{option} {value}");
                changes.push(read(value).with_context(|| written.clone())?);
                words.push(written);
            }
        }
        Ok((!changes.is_empty()).then(|| Step::new(self.at.0, words.join(" "), changes)))
    }
}
