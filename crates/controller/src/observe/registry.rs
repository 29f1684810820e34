//! Series in Prometheus' text format. OpenMetrics libraries would rename the stock counters that lack `_total`.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::{Arc, Mutex};

const BUCKETS: [f64; 14] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 60.0];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Metric {
    pub name: &'static str,
    pub kind: &'static str,
    pub help: &'static str,
}

pub(crate) type Labels<'a> = &'a [(&'a str, &'a str)];

/// Every series of a process.
#[derive(Clone, Default)]
pub struct Registry(Arc<Mutex<BTreeMap<Metric, BTreeMap<String, f64>>>>);

impl Registry {
    pub fn set(&self, metric: Metric, labels: Labels, value: impl Into<f64>) {
        self.0.lock().unwrap().entry(metric).or_default().insert(series("", labels), value.into());
    }

    pub fn add(&self, metric: Metric, labels: Labels, amount: impl Into<f64>) {
        self.add_to(metric, series("", labels), amount.into());
    }

    /// Replaces every series of a gauge at once, so that no scrape sees it half filled.
    pub(crate) fn replace<'a, const N: usize>(
        &self,
        metric: Metric,
        values: impl IntoIterator<Item = ([(&'a str, &'a str); N], f64)>,
    ) {
        let values = values.into_iter().map(|(labels, value)| (series("", &labels), value)).collect();
        self.0.lock().unwrap().insert(metric, values);
    }

    pub fn observe(&self, metric: Metric, labels: Labels, value: f64) {
        for bound in BUCKETS.into_iter().chain([f64::INFINITY]) {
            let name = if bound.is_finite() { bound.to_string() } else { "+Inf".into() };
            self.add_to(metric, series("_bucket", &[labels, &[("le", &name)]].concat()), (value <= bound).into());
        }
        self.add_to(metric, series("_sum", labels), value);
        self.add_to(metric, series("_count", labels), 1.0);
    }

    fn add_to(&self, metric: Metric, series: String, amount: f64) {
        *self.0.lock().unwrap().entry(metric).or_default().entry(series).or_default() += amount;
    }

    pub fn render(&self) -> String {
        let mut text = String::new();
        for (Metric { name, kind, help }, values) in self.0.lock().unwrap().iter() {
            let _ = writeln!(text, "# HELP {name} {help}\n# TYPE {name} {kind}");
            for (series, value) in values {
                let _ = writeln!(text, "{name}{series} {value}");
            }
        }
        text
    }
}

fn series(suffix: &str, labels: Labels) -> String {
    let escape = |value: &str| value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    let pairs: Vec<_> = labels.iter().map(|(name, value)| format!("{name}=\"{}\"", escape(value))).collect();
    if pairs.is_empty() { suffix.into() } else { format!("{suffix}{{{}}}", pairs.join(",")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_value_cannot_end_its_series() {
        let registry = Registry::default();
        registry.add(Metric { name: "n", kind: "counter", help: "H." }, &[("gpu", "a\"} 1\n\\")], 2);
        assert_eq!(registry.render(), "# HELP n H.\n# TYPE n counter\nn{gpu=\"a\\\"} 1\\n\\\\\"} 2\n");
    }
}
