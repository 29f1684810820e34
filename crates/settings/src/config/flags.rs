//! The settings that a command line gives, and what they make of a resource.

use anyhow::{Context, Result, bail, ensure};
use bellows_ingest::units::parse_duration;
use clap::{Arg, ArgAction, ArgMatches, Args, FromArgMatches};
use serde_json::{Value, json};

use super::table::{Rosa, SETTINGS, Setting, Type};
use crate::json::put;

/// Each setting with its values as typed.
#[derive(Debug)]
pub struct Given(Vec<(&'static Setting, Vec<String>)>);

impl Given {
    pub fn rosa_defaults() -> Self {
        let default = |setting: &'static Setting| match setting.rosa {
            Rosa::Classic(value) | Rosa::Hosted(value) => Some((setting, vec![value.to_owned()])),
            Rosa::Lacks => None,
        };
        Given(SETTINGS.iter().filter_map(default).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn applied_to(&self, mut resource: Value) -> Result<Value> {
        for (setting, texts) in &self.0 {
            let value = value(setting.kind, texts).with_context(|| format!("--{}", setting.flag))?;
            put(&mut resource, &["spec"].into_iter().chain(setting.field.split('.')).collect::<Vec<_>>(), value);
        }
        for limit in ["cores", "memory"] {
            let bounds = resource["spec"]["resourceLimits"][limit].as_object();
            ensure!(bounds.is_none_or(|bounds| bounds.len() == 2), "give --min-{limit} and --max-{limit} together");
        }
        // The section needs this field, and without the section nodes were removed.
        if let Some(Value::Object(scale_down)) = resource.pointer_mut("/spec/scaleDown") {
            scale_down.entry("enabled").or_insert(true.into());
        }
        Ok(resource)
    }

    pub fn for_rosa(&self, is_hosted: bool) -> Result<Vec<String>> {
        let has = |flag: String| self.0.iter().any(|(setting, _)| setting.flag == flag);
        for limit in ["cores", "memory"] {
            let is_paired = has(format!("min-{limit}")) == has(format!("max-{limit}"));
            ensure!(is_paired, "give --min-{limit} and --max-{limit} together");
        }
        let mut flags = Vec::new();
        for (Setting { flag, rosa, .. }, texts) in &self.0 {
            match rosa {
                Rosa::Lacks => bail!("this is a managed cluster, and rosa has no --{flag}"),
                Rosa::Classic(_) if is_hosted => bail!("this cluster's control plane is hosted, and takes no --{flag}"),
                _ => flags.extend(texts.iter().map(|text| format!("--{flag}={text}"))),
            }
        }
        Ok(flags)
    }
}

/// `None` removes the field. The last value counts, unless the setting is a list.
fn value(kind: Type, texts: &[String]) -> Result<Option<Value>> {
    let texts: Vec<&str> = texts.iter().map(|text| text.trim()).collect();
    let Some(&text) = texts.last().filter(|text| !text.is_empty()) else { return Ok(None) };
    let entries = texts.iter().flat_map(|text| text.split(',')).map(str::trim).filter(|entry| !entry.is_empty());
    Ok(Some(match kind {
        Type::Bool => boolean(text)?.into(),
        Type::Switch => if boolean(text)? { "Enabled" } else { "Disabled" }.into(),
        Type::Count => count(text)?.into(),
        Type::Integer => text.parse::<i32>().ok().with_context(|| format!("{text:?} is not a 32-bit integer"))?.into(),
        Type::Duration => parse_duration(text).map(|_| if text == "0" { "0s" } else { text })?.into(),
        Type::Share => {
            format!("{:.6}", text.parse::<f64>().ok().with_context(|| format!("{text:?} is not a number such as 0.5"))?)
                .into()
        }
        Type::Labels => entries.map(label).collect::<Result<_>>()?,
        Type::Expanders => entries.map(expander).collect::<Result<_>>()?,
        Type::Gpus => texts.iter().copied().filter(|text| !text.is_empty()).map(gpu_limit).collect::<Result<_>>()?,
    }))
}

pub fn boolean(text: &str) -> Result<bool> {
    match &*text.to_lowercase() {
        "true" | "t" | "1" => Ok(true),
        "false" | "f" | "0" => Ok(false),
        _ => bail!("{text:?} is neither true nor false"),
    }
}

fn count(text: &str) -> Result<i32> {
    let count = text.trim().parse().ok().filter(|count| *count >= 0);
    count.with_context(|| format!("{text:?} is not a whole number from 0 to {}", i32::MAX))
}

fn label(text: &str) -> Result<Value> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric();
    let is_key = text.starts_with(is_plain) && text.chars().all(|letter| is_plain(letter) || "-_./".contains(letter));
    let (prefix, name) = text.split_once('/').unwrap_or(("", text));
    ensure!(
        is_key && prefix.len() <= 253 && name.len() <= 63,
        "{text:?} is not a key of at most 63 letters, digits and -_. after an optional prefix/"
    );
    Ok(text.into())
}

fn expander(text: &str) -> Result<Value> {
    let known = ["LeastWaste", "Priority", "Random"]
        .into_iter()
        .find(|name| name.eq_ignore_ascii_case(&text.replace(['-', '_'], "")));
    Ok(known.with_context(|| format!("{text:?} is not least-waste, priority or random"))?.into())
}

fn gpu_limit(text: &str) -> Result<Value> {
    let [accelerator, min, max] = text.split(',').collect::<Vec<_>>()[..] else {
        bail!("{text:?} is not of the form TYPE,MIN,MAX, such as t4,0,8");
    };
    Ok(json!({ "type": accelerator.trim(), "min": count(min)?, "max": count(max)? }))
}

impl Args for Given {
    fn augment_args(command: clap::Command) -> clap::Command {
        command.args(SETTINGS.iter().map(|Setting { flag, kind, rosa, help, .. }| {
            let help = match rosa {
                Rosa::Classic("") | Rosa::Hosted("") => (*help).to_owned(),
                Rosa::Classic(default) | Rosa::Hosted(default) => format!("{help} [create: {default}]"),
                Rosa::Lacks => format!("{help} (not in rosa)"),
            };
            let flag = Arg::new(flag).long(flag).help(help).action(ArgAction::Append).allow_negative_numbers(true);
            match kind {
                Type::Bool | Type::Switch => {
                    flag.value_name("BOOL").num_args(0..=1).require_equals(true).default_missing_value("true")
                }
                Type::Count | Type::Integer | Type::Share => flag.value_name("NUMBER"),
                Type::Duration => flag.value_name("DURATION"),
                Type::Labels | Type::Expanders => flag.value_name("A,B"),
                Type::Gpus => flag.value_name("TYPE,MIN,MAX"),
            }
        }))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Given {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |setting: &'static Setting| Some((setting, matches.get_many(setting.flag)?.cloned().collect()));
        Ok(Given(SETTINGS.iter().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|given| *self = given)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(spec: Value, line: &str) -> Result<Value> {
        let matches =
            Given::augment_args(clap::Command::new("").no_binary_name(true)).try_get_matches_from(line.split(' '))?;
        let edited =
            Given::from_arg_matches(&matches)?.applied_to(json!({ "metadata": { "name": "default" }, "spec": spec }));
        Ok(super::super::checked(edited?)?["spec"].take())
    }

    #[test]
    fn an_edit_keeps_what_it_was_not_given() {
        let gpus = json!([{ "type": "t4", "min": 0, "max": 2 }]);
        let spec = json!({ "resourceLimits": { "gpus": gpus, "cores": { "min": 8, "max": 80 } }, "scanInterval": "5s", "new": 1 });
        let line = "--max-cores 96 --scan-interval= --pod-priority-threshold -5 --scale-down-unneeded-time 5m \
                    --expanders=Priority,least-waste --balance-similar-node-groups";
        let expected = json!({
            "resourceLimits": { "gpus": gpus, "cores": { "min": 8, "max": 96 } }, "new": 1, "podPriorityThreshold": -5,
            "scaleDown": { "enabled": true, "unneededTime": "5m" }, "expanders": ["Priority", "LeastWaste"],
            "balanceSimilarNodeGroups": true,
        });
        assert_eq!(edit(spec, line).unwrap(), expected);
    }

    #[test]
    fn only_the_name_of_a_key_is_held_to_63_letters() {
        let key = |letters| format!("startup-taint.cluster-autoscaler.kubernetes.io/{}", "a".repeat(letters));
        assert_eq!([63, 64].map(|letters| label(&key(letters)).is_ok()), [true, false]);
    }

    #[test]
    fn a_bad_value_is_refused_by_name() {
        for (line, named) in [
            ("--max-cores=5", "--min-cores and --max-cores"),
            ("--min-memory=9 --max-memory=8", "spec.resourceLimits.memory"),
            ("--max-nodes-total=-1", "--max-nodes-total"),
            ("--scale-down-utilization-threshold=1", "spec.scaleDown.utilizationThreshold"),
            ("--scale-down-utilization-threshold=NaN", "spec.scaleDown.utilizationThreshold"),
            ("--scale-down-delay-after-add=10", "--scale-down-delay-after-add"),
            ("--scan-interval=0", "spec.scanInterval"),
            ("--gpu-limit=t4,1", "--gpu-limit"),
            ("--expanders=cheapest", "--expanders"),
            ("--balancing-ignored-labels=a,$b", "--balancing-ignored-labels"),
            ("--scale-down-enabled=maybe", "--scale-down-enabled"),
        ] {
            let error = format!("{:#}", edit(json!({}), line).unwrap_err());
            assert!(error.contains(named), "{line}: {error}");
        }
    }
}
