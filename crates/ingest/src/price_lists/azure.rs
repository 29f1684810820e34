//! One page of Azure's retail prices.

use bellows_core::catalog::Cloud;
use serde::Deserialize;
use serde_json::Value;

use super::{Entry, Listing, Quote, price};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Item {
    currency_code: Option<String>,
    retail_price: Value,
    arm_region_name: Option<String>,
    arm_sku_name: Option<String>,
    service_name: Option<String>,
    product_name: String,
    sku_name: String,
    #[serde(rename = "type")]
    kind: String,
    effective_start_date: String,
}

impl Entry for Item {
    type Kept = Quote;

    fn keep(self, _: String) -> Option<Quote> {
        let others = ["Windows", "CloudServices", "Cloud Services", "Dedicated Host"];
        let is_plain = self.kind == "Consumption"
            && self.service_name.is_none_or(|name| name == "Virtual Machines")
            && !others.iter().any(|word| self.product_name.contains(word))
            && !self.sku_name.contains("Low Priority");
        Some(Quote {
            instance_type: self.arm_sku_name.filter(|name| is_plain && !name.is_empty())?,
            region: self.arm_region_name,
            currency: self.currency_code,
            spot: self.sku_name.ends_with(" Spot"),
            price: price(&self.retail_price)?,
            since: self.effective_start_date,
        })
    }
}

pub fn listing(quotes: Vec<Quote>) -> Listing {
    Listing { source: "Azure's retail prices", cloud: Some(Cloud::Azure), quotes, is_paged: true, ..Listing::default() }
}
