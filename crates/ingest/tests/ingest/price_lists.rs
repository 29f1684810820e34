//! Published price lists.

use bellows_core::catalog::Cloud;
use bellows_ingest::price_lists::{self, Error, Selection, Wanted};
use bellows_testkit::price_lists::*;
use serde_json::json;

const OPENCOST: &str = "\
EndTimestamp,InstanceID,Region,AssetClass,InstanceIDField,InstanceType,MarketPriceHourly,Version
2026-01-01 00:00:00 UTC,i-1,us-east-1,node,spec.providerID,m6i.xlarge,0.18,
2026-01-01 00:00:00 UTC,i-2,us-east-1,node,spec.providerID,m6i.xlarge,0.20,
2026-01-01 00:00:00 UTC,,,node,,c6i.xlarge,0.17,
2026-01-01 00:00:00 UTC,i-3,eu-west-1,node,spec.providerID,m6i.xlarge,9,
2026-01-01 00:00:00 UTC,pvc-1,,pv,metadata.name,,0.01,
";

fn select(pages: &[String], region: &str) -> Result<Selection, String> {
    let mut pages = pages.iter().map(|page| price_lists::read(page.as_bytes()).unwrap());
    let mut all = pages.next().unwrap();
    pages.for_each(|page| all.extend(page));
    let region = Some(region.to_owned()).filter(|region| !region.is_empty());
    all.select(&Wanted { region, currency: "USD".into(), ..Wanted::default() })
}

/// A list's pages, its region, one of its types, and that type's prices on demand and as spot.
type Sample = (Vec<String>, &'static str, &'static str, [Option<f64>; 2]);

fn lists() -> Vec<Sample> {
    let vantage = |name, region: &str, linux| {
        let pricing = json!({ region: { "linux": linux, "mswin": { "ondemand": "9" } }, "other": {} });
        json!([{ "instance_type": name, "vCPU": 4, "pricing": pricing }]).to_string()
    };
    let gcp = [gcp_page("Core", 32_000_000, "2"), gcp_page("Ram", 4_000_000, "")].map(|page| page.to_string());
    let on_aws = vantage("m6i.xlarge", "us-east-1", json!({ "ondemand": "0.192", "spot_avg": "0.07", "reserved": {} }));
    let on_azure = vantage("d4sv5", "us-east-2", json!({ "ondemand": 0.2, "spot_min": 0.05 }));
    let azure = azure_page("Standard_D4s_v5", 0.2, "USD", None);
    vec![
        (vec![aws_offers("us-east-1").to_string()], "us-east-1", "m6i.xlarge", [Some(0.192), None]),
        (vec![aws_spot().to_string()], "us-east-1", "m6i.xlarge", [None, Some(0.07)]),
        (vec![azure.to_string()], "eastus", "Standard_D4s_v5", [Some(0.2), Some(0.05)]),
        (gcp.into(), "us-central1", "n2-standard-4", [Some(0.192), Some(0.048)]),
        (vec![on_aws], "us-east-1", "m6i.xlarge", [Some(0.192), Some(0.07)]),
        (vec![on_azure], "eastus2", "Standard_D4s_v5", [Some(0.2), Some(0.05)]),
        (vec![OPENCOST.into()], "us-east-1", "m6i.xlarge", [Some(0.19), None]),
    ]
}

#[test]
fn each_format_gives_the_price_of_a_plain_linux_machine_however_it_was_saved() {
    let savings: [fn(&String) -> String; 3] =
        [String::clone, |text| format!("\u{feff}{text}"), |text| format!("\n\n\n{text}\n").replace('\n', "\r\n")];
    for ((pages, region, name, expected), save) in lists().iter().flat_map(|list| savings.map(|save| (list, save))) {
        let found = select(&Vec::from_iter(pages.iter().map(save)), region).unwrap();
        assert_eq!(&[found.on_demand, found.spot].map(|prices| prices.get(*name).copied()), expected, "{}", pages[0]);
    }
}

#[test]
fn a_list_for_another_region_is_refused_by_name() {
    for (pages, ..) in lists().into_iter().filter(|(pages, ..)| pages[0] != OPENCOST) {
        let error = select(&pages, "ap-south-1").unwrap_err();
        assert!(error.contains("no prices for the region ap-south-1, only for"), "{error}");
    }
    assert!(select(&[aws_spot().to_string()], "").unwrap_err().contains("--region: eu-west-1, us-east-1"));
}

#[test]
fn a_list_of_another_currency_or_cloud_is_refused_by_name() {
    let euros = azure_page("Standard_D4s_v5", 0.2, "EUR", None).to_string();
    assert!(select(std::slice::from_ref(&euros), "eastus").unwrap_err().contains("in EUR, and the policy's in USD"));
    let wanted = Wanted { cloud: Some(Cloud::Aws), currency: "EUR".into(), ..Wanted::default() };
    assert_eq!(
        price_lists::read(euros.as_bytes()).unwrap().select(&wanted).unwrap_err(),
        "it is for Azure, not for AWS"
    );
}

#[test]
fn json_that_is_cut_anywhere_is_refused_as_cut() {
    for page in lists().into_iter().flat_map(|(pages, ..)| pages).filter(|page| page != OPENCOST) {
        for length in (0..page.len()).step_by(13).chain([page.len() - 1]) {
            let read = price_lists::read(&page.as_bytes()[..length]).map(drop);
            assert!(matches!(read, Err(Error::Cut(bytes)) if bytes == length as u64), "{read:?}: {}", &page[..length]);
        }
    }
}

#[test]
fn what_is_no_price_list_is_refused_with_the_cause() {
    for (text, cause) in [
        ("<html><body>Access denied</body></html>", "no price list that bellows reads"),
        (r#"{"kind": "List", "items": []}"#, "no price list that bellows reads"),
        (r#"{"error": {"code": 403}}"#, "a server's error"),
        ("InstanceType;MarketPriceHourly\nm6i.xlarge;0,192\n", "line 2: the price \"0,192\""),
        ("InstanceType,MarketPriceHourly\nm6i.xlarge,0,192\n", "line 2: the price \"0\" of \"m6i.xlarge\""),
        (&OPENCOST[..150], "line 2 breaks off"),
        (OPENCOST.split("8,\n").next().unwrap(), "line 2 breaks off"),
        (
            "instance_type,price,os\nm6i.xlarge,0.192,Linux\nM6I.xlarge,0.376,Windows\n",
            "line 3: \"M6I.xlarge\" has a second price",
        ),
        ("\u{1f}\u{8b}", "it is compressed"),
    ] {
        let error = price_lists::read(text.as_bytes()).map(drop).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_table_may_have_other_separators_and_a_total() {
    for separator in [",", ";", "\t"] {
        let table = "# Ours, of 2026\nInstance Type,Price\nM6I.xlarge,0.192\nTotal,0.192\n".replace(',', separator);
        assert_eq!(select(&[table], "").unwrap().on_demand, [("m6i.xlarge".into(), 0.192)].into());
    }
}
