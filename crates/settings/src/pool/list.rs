//! `bellows pool list`, in the layout of `rosa list machinepools`.

use std::collections::BTreeSet;

use anyhow::Result;
use bellows_core::model::{GIB, keys};
use bellows_core::report::printable;
use serde::Serialize;
use serde_json::Value;

use super::edit::total_bounds;
use super::members::{Member, Pools};
use crate::json::{items, text};
use crate::session::Session;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row<'a> {
    id: &'a str,
    autoscaling: bool,
    replicas: u32,
    min_replicas: Option<i64>,
    max_replicas: Option<i64>,
    instance_types: BTreeSet<String>,
    labels: BTreeSet<String>,
    taints: BTreeSet<String>,
    availability_zones: BTreeSet<String>,
    subnets: BTreeSet<String>,
    spot: bool,
    disk_sizes: BTreeSet<String>,
    security_group_ids: BTreeSet<String>,
    groups: Vec<&'a str>,
}

const HEADINGS: [&str; 11] = [
    "ID",
    "AUTOSCALING",
    "REPLICAS",
    "INSTANCE TYPE",
    "LABELS",
    "TAINTS",
    "AVAILABILITY ZONES",
    "SUBNETS",
    "SPOT INSTANCES",
    "DISK SIZE",
    "SG IDS",
];

pub fn print(session: &Session, pools: &Pools, all: bool) -> Result<()> {
    let rows: Vec<Row> = pools.iter().map(|(id, members)| row(id, members)).collect();
    let cells: Vec<[String; 11]> =
        [HEADINGS.map(String::from)].into_iter().chain(rows.iter().map(Row::cells)).collect();
    let is_shown = |column: &usize| all || cells[1..].iter().any(|row| !row[*column].is_empty());
    let width = |column: usize| cells.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let columns: Vec<_> = (0..HEADINGS.len()).filter(is_shown).map(|column| (column, width(column))).collect();
    let line = |row: &[String; 11]| {
        let padded: String = columns.iter().map(|(column, width)| format!("{:width$}  ", row[*column])).collect();
        padded.trim_end().to_owned() + "\n"
    };
    let table = match rows.is_empty() {
        true => format!("There are no pools in {}.\n", session.options.namespace),
        false => cells.iter().map(line).collect(),
    };
    session.options.print(table, &rows)
}

fn row<'a>(id: &'a str, members: &'a [Member]) -> Row<'a> {
    let each = |read: &dyn Fn(&Member, &Value) -> Vec<String>| -> BTreeSet<String> {
        members.iter().flat_map(|member| read(member, &member.object["spec"]["template"]["spec"])).collect()
    };
    let id_of = |reference: &Value| reference["id"].as_str().map(String::from);
    let bounds = total_bounds(members);
    Row {
        id,
        autoscaling: bounds.is_some(),
        replicas: members.iter().map(|member| member.group.replicas).sum(),
        min_replicas: bounds.map(|(min, _)| min),
        max_replicas: bounds.map(|(_, max)| max),
        instance_types: each(&|member, _| {
            member.group.declared.instance_type.iter().map(ToString::to_string).collect()
        }),
        labels: each(&|_, machine| {
            let labels = machine["metadata"]["labels"].as_object().into_iter().flatten();
            labels.map(|(key, value)| format!("{key}={}", text(value))).collect()
        }),
        taints: each(&|_, machine| {
            let word =
                |taint: &Value| format!("{}={}:{}", text(&taint["key"]), text(&taint["value"]), text(&taint["effect"]));
            items(&machine["taints"]).iter().map(word).collect()
        }),
        availability_zones: each(&|member, _| member.group.declared.zone.iter().map(ToString::to_string).collect()),
        subnets: each(&|_, machine| id_of(&machine["providerSpec"]["value"]["subnet"]).into_iter().collect()),
        spot: members.iter().any(|member| member.group.declared.labels.get(keys::SPOT).is_some()),
        disk_sizes: each(&|member, _| {
            member.group.declared.root_disk.iter().map(|size| format!("{} GiB", size / GIB)).collect()
        }),
        security_group_ids: each(&|_, machine| {
            items(&machine["providerSpec"]["value"]["securityGroups"]).iter().filter_map(id_of).collect()
        }),
        groups: members.iter().map(Member::name).collect(),
    }
}

impl Row<'_> {
    fn cells(&self) -> [String; 11] {
        let list =
            |entries: &BTreeSet<String>| printable(Vec::from_iter(entries.iter().map(String::as_str)).join(", "));
        let yes = |is: bool| if is { "Yes" } else { "No" }.to_owned();
        let range = self.min_replicas.zip(self.max_replicas).map(|(min, max)| format!("{min}-{max}"));
        [
            printable(self.id),
            yes(self.autoscaling),
            range.unwrap_or_else(|| self.replicas.to_string()),
            list(&self.instance_types),
            list(&self.labels),
            list(&self.taints),
            list(&self.availability_zones),
            list(&self.subnets),
            yes(self.spot),
            list(&self.disk_sizes),
            list(&self.security_group_ids),
        ]
    }
}
