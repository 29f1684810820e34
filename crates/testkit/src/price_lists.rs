//! Small price lists in the formats that the clouds publish, each with rows that a reader has to pass over.

use serde_json::{Value, json};

use crate::manifests::Edit;

/// m6i.xlarge costs 0.192, and c6i.xlarge 0.17.
pub fn aws_offers(region: &str) -> Value {
    let rows = [
        ("m6i.xlarge", "0.1920000000", json!({})),
        ("c6i.xlarge", "0.1700000000", json!({})),
        ("m6i.xlarge", "0.376", json!({ "operatingSystem": "Windows" })),
        ("m6i.xlarge", "0.211", json!({ "tenancy": "Dedicated" })),
        ("m6i.xlarge", "0.5", json!({ "capacitystatus": "UnusedCapacityReservation" })),
        ("m6i.xlarge", "0.672", json!({ "preInstalledSw": "SQL Std" })),
        ("u-6tb1.metal", "0.0000000000", json!({})),
    ];
    let mut list = json!({ "formatVersion": "v1.0", "publicationDate": "2026-11-02T18:00:00Z" });
    list["products"]["DISK"] = json!({ "productFamily": "Storage", "attributes": { "volumeApiName": "gp3" } });
    for (at, (instance_type, price, odd)) in rows.into_iter().enumerate() {
        let attributes = json!({
            "instanceType": instance_type, "regionCode": region, "operatingSystem": "Linux", "tenancy": "Shared",
            "capacitystatus": "Used", "preInstalledSw": "NA", "licenseModel": "No License required",
        });
        let term =
            |price| json!({ "T": { "priceDimensions": { "D": { "unit": "Hrs", "pricePerUnit": { "USD": price } } } } });
        let sku = format!("SKU{at}");
        list["products"][&sku] = json!({ "sku": sku, "attributes": attributes.patched(odd) });
        (list["terms"]["OnDemand"][&sku], list["terms"]["Reserved"][&sku]) = (term(price), term("0.01"));
    }
    list
}

/// In us-east-1, m6i.xlarge costs 0.07.
pub fn aws_spot() -> Value {
    let size = |name, linux| {
        let columns = [("linux", linux), ("mswin", "0.3")]
            .map(|(name, price)| json!({ "name": name, "prices": { "USD": price } }));
        json!({ "size": name, "valueColumns": columns })
    };
    let region = |name, price| json!({ "region": name, "instanceTypes": [{ "sizes": [size("m6i.xlarge", price), size("c6i.xlarge", "N/A*")] }] });
    json!({ "vers": 0.01, "config": { "regions": [region("us-east-1", "0.07"), region("eu-west-1", "0.09")] } })
}

/// In eastus the size costs `price`, and a quarter of it as spot.
pub fn azure_page(size: &str, price: f64, currency: &str, next: Option<&str>) -> Value {
    let item = |odd| {
        let plain = json!({
            "currencyCode": currency, "retailPrice": price, "armRegionName": "eastus", "armSkuName": size,
            "serviceName": "Virtual Machines", "productName": "Virtual Machines Dsv5 Series", "skuName": size,
            "type": "Consumption", "effectiveStartDate": "2026-01-01T00:00:00Z",
        });
        plain.patched(odd)
    };
    let items = [
        json!({}),
        json!({ "retailPrice": price / 4.0, "skuName": format!("{size} Spot") }),
        json!({ "retailPrice": 9, "effectiveStartDate": "2024-01-01T00:00:00Z" }),
        json!({ "retailPrice": 9, "skuName": format!("{size} Low Priority") }),
        json!({ "retailPrice": 9, "productName": "Virtual Machines Dsv5 Series Windows" }),
        json!({ "retailPrice": 9, "productName": "Dsv5 Series CloudServices" }),
        json!({ "retailPrice": 9, "type": "Reservation" }),
        json!({ "retailPrice": 0 }),
    ];
    json!({ "BillingCurrency": currency, "Items": items.map(item), "NextPageLink": next, "Count": 8 })
}

/// In us-central1 a `part` of N2, `Core` or `Ram`, costs `nanos`, and a quarter of it as spot.
pub fn gcp_page(part: &str, nanos: u32, next: &str) -> Value {
    let sku = |description: String, usage, nanos| {
        let rate = json!({ "unitPrice": { "currencyCode": "USD", "units": "0", "nanos": nanos } });
        json!({
            "description": description, "category": { "usageType": usage }, "serviceRegions": ["us-central1"],
            "pricingInfo": [{ "pricingExpression": { "tieredRates": [rate] } }],
        })
    };
    let skus = [
        sku(format!("N2 Instance {part} running in Americas"), "OnDemand", nanos),
        sku(format!("Spot Preemptible N2 Instance {part} running in Americas"), "Preemptible", nanos / 4),
        sku(format!("N2 Sole Tenancy Instance {part} running in Americas"), "OnDemand", 9),
        sku(format!("Commitment v1: N2 {part} in Americas for 1 Year"), "Commit1Yr", 9),
    ];
    json!({ "skus": skus, "nextPageToken": next })
}
