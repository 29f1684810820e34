//! Amounts in whole cents a month, so that the parts that are shown add up to the total that is shown.

use std::fmt;
use std::iter::Sum;

use serde::ser::{Serialize, SerializeStruct, Serializer};

const HOURS_A_MONTH: f64 = 730.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Money(i64);

impl Money {
    pub fn hourly(per_hour: f64) -> Money {
        Money((per_hour * HOURS_A_MONTH * 100.0).round() as i64)
    }

    pub fn per_month(self) -> f64 {
        self.0 as f64 / 100.0
    }

    pub fn per_hour(self) -> f64 {
        self.per_month() / HOURS_A_MONTH
    }

    pub fn is_zero(self) -> bool {
        self.0 == 0
    }

    pub fn share_of(self, whole: Money) -> f64 {
        if whole.is_zero() { 0.0 } else { self.0 as f64 / whole.0 as f64 }
    }

    /// Splits it in proportion to the weights. The running sum is rounded, so each part is within a cent of its share.
    pub fn split(self, weights: &[f64]) -> Vec<Money> {
        let (all, mut so_far, mut given) = (weights.iter().sum::<f64>(), 0.0, 0);
        let part = |weight: &f64| {
            so_far += weight;
            let due = (self.0 as f64 * (so_far / all)).round() as i64;
            Money(due - std::mem::replace(&mut given, due))
        };
        weights.iter().map(part).collect()
    }
}

impl Sum for Money {
    fn sum<I: Iterator<Item = Money>>(parts: I) -> Money {
        Money(parts.fold(0, |sum, part| sum.saturating_add(part.0)))
    }
}

/// A month's, such as `1,234.50`.
impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = format!("{}.{:02}", self.0 / 100, self.0 % 100);
        for at in (1..text.len() - 3).rev().skip(2).step_by(3) {
            text.insert(at, ',');
        }
        f.pad(&text)
    }
}

impl Serialize for Money {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Money", 2)?;
        fields.serialize_field("perHour", &self.per_hour())?;
        fields.serialize_field("perMonth", &self.per_month())?;
        fields.end()
    }
}

#[test]
fn parts_add_up_and_thousands_are_parted() {
    assert_eq!(Money(100).split(&[1.0, 1.0, 0.0, 1.0]), [33, 34, 0, 33].map(Money));
    assert_eq!(Money(0).split(&[0.0]), [Money(0)]);
    let shown = [5, 99_999, 100_000, 123_456_789].map(|cents| Money(cents).to_string());
    assert_eq!(shown, ["0.05", "999.99", "1,000.00", "1,234,567.89"]);
}
