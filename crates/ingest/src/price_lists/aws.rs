//! AWS's offer file for EC2, and the file behind its page of spot prices.

use std::collections::BTreeMap;

use bellows_core::catalog::Cloud;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::Value;

use super::{Entry, Kept, Listing, Quote, price};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Product {
    attributes: Attributes,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Attributes {
    instance_type: String,
    region_code: Option<String>,
    operating_system: String,
    tenancy: String,
    capacitystatus: Option<String>,
    pre_installed_sw: Option<String>,
    license_model: Option<String>,
    marketoption: Option<String>,
}

impl Entry for Product {
    /// The SKU, the type and the region.
    type Kept = (String, String, Option<String>);

    fn keep(self, sku: String) -> Option<Self::Kept> {
        let found = self.attributes;
        let is = |field: &Option<String>, wanted: &str| field.as_ref().is_none_or(|value| value == wanted);
        let is_plain = (&*found.operating_system, &*found.tenancy) == ("Linux", "Shared")
            && is(&found.capacitystatus, "Used")
            && is(&found.pre_installed_sw, "NA")
            && is(&found.license_model, "No License required")
            && is(&found.marketoption, "OnDemand");
        (is_plain && !found.instance_type.is_empty()).then_some((sku, found.instance_type, found.region_code))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Terms {
    #[serde(rename = "OnDemand")]
    on_demand: Kept<Offers>,
}

#[derive(Deserialize)]
struct Offers(BTreeMap<String, Offer>);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Offer {
    price_dimensions: BTreeMap<String, Dimension>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Dimension {
    price_per_unit: BTreeMap<String, Value>,
}

impl Entry for Offers {
    /// The SKU, with the currency and the price.
    type Kept = (String, (String, f64));

    fn keep(self, sku: String) -> Option<Self::Kept> {
        let dimensions = self.0.into_values().flat_map(|offer| offer.price_dimensions.into_values());
        let mut prices = dimensions.flat_map(|dimension| dimension.price_per_unit);
        prices.find_map(|(currency, written)| Some((currency, price(&written)?))).map(|found| (sku, found))
    }
}

pub fn on_demand(products: Vec<<Product as Entry>::Kept>, terms: Terms) -> Listing {
    let mut prices: FxHashMap<_, _> = terms.on_demand.0.into_iter().collect();
    let quote = |(sku, instance_type, region)| {
        let (currency, price) = prices.remove(&sku)?;
        Some(Quote { instance_type, region, currency: Some(currency), price, ..Quote::default() })
    };
    let quotes = products.into_iter().filter_map(quote).collect();
    Listing { source: "AWS's price list", cloud: Some(Cloud::Aws), quotes, ..Listing::default() }
}

#[derive(Deserialize)]
pub struct SpotPrices {
    regions: Vec<Region>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Region {
    region: String,
    instance_types: Vec<Family>,
}

#[derive(Deserialize)]
struct Family {
    sizes: Vec<Size>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Size {
    size: String,
    value_columns: Vec<Column>,
}

#[derive(Deserialize)]
struct Column {
    name: String,
    prices: BTreeMap<String, Value>,
}

pub fn spot(prices: SpotPrices) -> Listing {
    let mut quotes = Vec::new();
    for Region { region, instance_types } in prices.regions {
        for Size { size, value_columns } in instance_types.into_iter().flat_map(|family| family.sizes) {
            let linux =
                value_columns.into_iter().filter(|column| column.name == "linux").flat_map(|column| column.prices);
            quotes.extend(linux.filter_map(|(currency, written)| {
                let (instance_type, region, currency) = (size.clone(), Some(region.clone()), Some(currency));
                Some(Quote { instance_type, region, currency, spot: true, price: price(&written)?, ..Quote::default() })
            }));
        }
    }
    Listing { source: "AWS's spot prices", cloud: Some(Cloud::Aws), quotes, ..Listing::default() }
}
