//! Prometheus metrics by name. The `prometheus` crate writes names as given, where an OpenMetrics library would rename
//! the stock counters that lack `_total`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use prometheus::core::Collector;
use prometheus::{CounterVec, GaugeVec, HistogramOpts, HistogramVec, Opts, TextEncoder};

const BUCKETS: [f64; 14] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 60.0];

/// Its type follows from the method that it is passed to. Every use must give the same label names, in one order.
#[derive(Clone, Copy, Debug)]
pub struct Metric {
    pub name: &'static str,
    pub help: &'static str,
}

pub type Labels<'a> = &'a [(&'a str, &'a str)];

/// Every series of a process.
#[derive(Clone, Default)]
pub struct Registry(Arc<Mutex<Families>>);

#[derive(Default)]
struct Families {
    registry: prometheus::Registry,
    gauges: BTreeMap<&'static str, GaugeVec>,
    counters: BTreeMap<&'static str, CounterVec>,
    histograms: BTreeMap<&'static str, HistogramVec>,
}

impl Families {
    fn gauge(&mut self, metric: Metric, labels: Labels) -> &GaugeVec {
        self.gauges.entry(metric.name).or_insert_with(|| register(&self.registry, GaugeVec::new, metric, labels))
    }
}

fn register<T: Collector + Clone + 'static>(
    registry: &prometheus::Registry,
    new: impl FnOnce(Opts, &[&str]) -> prometheus::Result<T>,
    metric: Metric,
    labels: Labels,
) -> T {
    let names: Vec<_> = labels.iter().map(|(name, _)| *name).collect();
    let family = new(Opts::new(metric.name, metric.help), &names).expect("the names are valid constants");
    registry.register(Box::new(family.clone())).expect("a metric has one type");
    family
}

fn values<'a>(labels: Labels<'a>) -> Vec<&'a str> {
    labels.iter().map(|(_, value)| *value).collect()
}

impl Registry {
    /// Sets a gauge.
    pub fn set(&self, metric: Metric, labels: Labels, value: impl Into<f64>) {
        self.0.lock().unwrap().gauge(metric, labels).with_label_values(&values(labels)).set(value.into());
    }

    /// Replaces every series of a gauge at once, so that no scrape sees it half filled.
    pub fn replace<'a, const N: usize>(
        &self,
        metric: Metric,
        series: impl IntoIterator<Item = ([(&'a str, &'a str); N], f64)>,
    ) {
        let mut families = self.0.lock().unwrap();
        if let Some(gauge) = families.gauges.get(metric.name) {
            gauge.reset();
        }
        for (labels, value) in series {
            families.gauge(metric, &labels).with_label_values(&values(&labels)).set(value);
        }
    }

    /// Raises a counter.
    pub fn add(&self, metric: Metric, labels: Labels, amount: impl Into<f64>) {
        let Families { registry, counters, .. } = &mut *self.0.lock().unwrap();
        let counter =
            counters.entry(metric.name).or_insert_with(|| register(registry, CounterVec::new, metric, labels));
        counter.with_label_values(&values(labels)).inc_by(amount.into());
    }

    /// Adds a number of seconds to a histogram.
    pub fn observe(&self, metric: Metric, labels: Labels, seconds: f64) {
        let Families { registry, histograms, .. } = &mut *self.0.lock().unwrap();
        let new =
            |options, names: &[&str]| HistogramVec::new(HistogramOpts::from(options).buckets(BUCKETS.into()), names);
        let histogram = histograms.entry(metric.name).or_insert_with(|| register(registry, new, metric, labels));
        histogram.with_label_values(&values(labels)).observe(seconds);
    }

    /// In Prometheus' text format.
    pub fn render(&self) -> String {
        let families = self.0.lock().unwrap().registry.gather();
        TextEncoder::new().encode_to_string(&families).expect("gathered families have names and series")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const METRIC: Metric = Metric { name: "n", help: "H." };

    #[test]
    fn a_counter_keeps_its_name_and_a_label_value_cannot_end_its_series() {
        let registry = Registry::default();
        registry.add(METRIC, &[("gpu", "a\"} 1\n\\")], 2);
        assert_eq!(registry.render(), "# HELP n H.\n# TYPE n counter\nn{gpu=\"a\\\"} 1\\n\\\\\"} 2\n");
    }

    #[test]
    fn a_replaced_gauge_loses_its_old_series() {
        let registry = Registry::default();
        registry.replace(METRIC, [([("kind", "old")], 1.0)]);
        registry.replace(METRIC, [([("kind", "new")], 2.0)]);
        assert_eq!(registry.render(), "# HELP n H.\n# TYPE n gauge\nn{kind=\"new\"} 2\n");
    }
}
