//! A Machine's spec, or a group's template for one, as a tree of fields that can be compared.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Str;

pub const LABELS_FIELD: &str = "metadata.labels";
pub const TAINTS_FIELD: &str = "taints";
/// A longer value is cut in a difference, which is shown and saved.
const LONGEST_VALUE: usize = 120;
const HIDDEN: &str = "<value ";

pub type Fields = BTreeMap<Str, Field>;

/// Null, zero and empty values are left out, since a Go client writes them for fields that were never set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSpec {
    #[serde(skip_serializing_if = "Fields::is_empty")]
    pub fields: Fields,
    /// What an upgrade of OpenShift rewrites in a template.
    #[serde(skip_serializing_if = "Fields::is_empty")]
    pub boot_image: Fields,
    /// What makes no difference to a running machine, such as tags and credentials.
    #[serde(skip_serializing_if = "Fields::is_empty")]
    pub minor: Fields,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Field {
    Text(Str),
    List(Vec<Field>),
    Map(Fields),
}

/// A field in which a machine differs from its group's template. An absent value is `None`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpecDifference {
    /// Its path, with dots, within the providerSpec if it is part of that.
    pub field: Str,
    pub machine: Option<Str>,
    pub template: Option<Str>,
    pub kind: DifferenceKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum DifferenceKind {
    Changed,
    BootImage,
    /// Only the machine has the field, as when a webhook fills in a default.
    MachineOnly,
    Minor,
}

impl MachineSpec {
    /// Nothing is known of it, as in a snapshot of an earlier release.
    pub fn is_empty(&self) -> bool {
        *self == MachineSpec::default()
    }

    pub fn differences(&self, template: &MachineSpec) -> Vec<SpecDifference> {
        let mut found = Vec::new();
        if self.is_empty() || template.is_empty() {
            return found;
        }
        for (kind, machine, template) in [
            (DifferenceKind::Changed, &self.fields, &template.fields),
            (DifferenceKind::BootImage, &self.boot_image, &template.boot_image),
            (DifferenceKind::Minor, &self.minor, &template.minor),
        ] {
            Comparison { kind, found: &mut found }.maps("", machine, template);
        }
        found
    }
}

impl SpecDifference {
    /// Whether the field is this one, or within it.
    pub fn is_under(&self, path: &str) -> bool {
        self.field.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}

struct Comparison<'a> {
    kind: DifferenceKind,
    found: &'a mut Vec<SpecDifference>,
}

impl Comparison<'_> {
    fn maps(&mut self, path: &str, machine: &Fields, template: &Fields) {
        for name in template.keys().chain(machine.keys().filter(|name| !template.contains_key(*name))) {
            let path = if path.is_empty() { name.to_string() } else { format!("{path}.{name}") };
            self.fields(&path, machine.get(name), template.get(name));
        }
    }

    fn fields(&mut self, path: &str, machine: Option<&Field>, template: Option<&Field>) {
        match (machine, template) {
            (Some(machine), Some(template)) if machine == template => {}
            (Some(Field::Map(machine)), Some(Field::Map(template))) => self.maps(path, machine, template),
            (Some(Field::Map(machine)), None) => self.maps(path, machine, &Fields::new()),
            (None, Some(Field::Map(template))) => self.maps(path, &Fields::new(), template),
            (Some(Field::List(machine)), Some(Field::List(template))) if machine.len() == template.len() => {
                if !agree_in_any_order(machine, template) {
                    for (at, (machine, template)) in machine.iter().zip(template).enumerate() {
                        self.fields(&format!("{path}.{at}"), Some(machine), Some(template));
                    }
                }
            }
            (Some(only), None) | (None, Some(only)) if only.is_false() => {}
            _ if machine.into_iter().chain(template).any(Field::is_redacted) => {}
            (Some(one), Some(other))
                if one.is_private() && other.is_private() && one.is_hidden() != other.is_hidden() => {}
            _ => self.found.push(SpecDifference {
                field: path.into(),
                machine: machine.map(Field::shown),
                template: template.map(Field::shown),
                kind: if template.is_some() { self.kind } else { DifferenceKind::MachineOnly },
            }),
        }
    }
}

fn agree_in_any_order(machine: &[Field], template: &[Field]) -> bool {
    let agree = |machine: &Field, template: &Field| {
        let mut found = Vec::new();
        Comparison { kind: DifferenceKind::Changed, found: &mut found }.fields("", Some(machine), Some(template));
        found.iter().all(|difference| difference.kind == DifferenceKind::MachineOnly)
    };
    template.iter().all(|wanted| machine.iter().any(|made| agree(made, wanted)))
        && machine.iter().all(|made| template.iter().any(|wanted| agree(made, wanted)))
}

impl Field {
    fn is_false(&self) -> bool {
        matches!(self, Field::Text(text) if &**text == "false")
    }

    /// Stands for a text that a snapshot leaves out. It can only be compared with another of that snapshot.
    pub fn hidden(number: usize) -> Field {
        Field::Text(format!("{HIDDEN}{number}>").into())
    }

    /// Any text but a switch or a size. An account's number is longer than a size.
    pub fn is_private(&self) -> bool {
        let is_plain = |text: &str| {
            matches!(text, "" | "true" | "false" | "none") || text.parse::<u32>().is_ok_and(|n| n < 1 << 24)
        };
        matches!(self, Field::Text(text) if !is_plain(text)) && !self.is_redacted()
    }

    fn is_hidden(&self) -> bool {
        matches!(self, Field::Text(text) if text.starts_with(HIDDEN))
    }

    /// Insights archives overwrite regions, zones and project names with as many `x`.
    fn is_redacted(&self) -> bool {
        matches!(self, Field::Text(text) if text.len() > 3 && text.bytes().all(|byte| byte == b'x'))
    }

    fn shown(&self) -> Str {
        let text = self.to_string();
        match text.len() > LONGEST_VALUE {
            true => format!("{}...", &text[..text.floor_char_boundary(LONGEST_VALUE)]).into(),
            false => text.into(),
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Field::Text(text) => f.write_str(text),
            Field::List(items) => write!(f, "[{}]", items.iter().map(Field::to_string).collect::<Vec<_>>().join(", ")),
            Field::Map(fields) => {
                let fields: Vec<_> = fields.iter().map(|(name, field)| format!("{name}: {field}")).collect();
                write!(f, "{{{}}}", fields.join(", "))
            }
        }
    }
}

impl fmt::Display for SpecDifference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [machine, template] = [&self.machine, &self.template].map(|value| match value.as_deref() {
            None => "not set",
            Some("") => "empty",
            Some(value) => value,
        });
        write!(f, "{} is {machine}, and {template} in the template", self.field)
    }
}
