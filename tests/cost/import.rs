//! `bellows prices import`.

use bellows_ingest::settings::policy;
use bellows_testkit::price_lists::*;

use crate::Folder;

const OWN: &str =
    "# As agreed with finance.\nprices:\n  discount: 20% # until June\n  instanceTypes: {c6i.xlarge: 0.1}\n";

fn with_lists() -> Folder {
    let folder = Folder::new();
    folder.write("policy.yaml", OWN);
    folder.write("index.json", aws_offers("us-east-1"));
    folder.write("spot.json", aws_spot());
    folder
}

#[test]
fn lists_are_written_with_their_source_and_date_and_the_user_s_lines_stay() {
    let folder = with_lists();
    folder.printed("prices import index.json --policy policy.yaml --dry-run");
    assert_eq!(folder.read("policy.yaml"), OWN);

    let said = folder.printed("prices import index.json spot.json --policy policy.yaml");
    assert!(
        said.starts_with("Wrote 2 on-demand and 0 spot prices for us-east-1, from AWS's price list of 2026-11-02"),
        "{said}"
    );
    let written = folder.read("policy.yaml") + "# The end.\npause: true\n";
    let list = policy::parse(&written).unwrap().prices.list.unwrap();
    let prices = [list.on_demand, list.spot].map(|table| table.unwrap().instance_types["m6i.xlarge"]);
    assert!(written.starts_with(OWN) && prices == [0.192, 0.07], "{written}");

    folder.write("policy.yaml", &written);
    folder.write("index.json", aws_offers("us-east-1").to_string().replace("0.192", "0.193"));
    folder.printed("prices import index.json --policy policy.yaml");
    assert_eq!(folder.read("policy.yaml"), written.replace("0.192", "0.193"));
}

#[test]
fn a_bad_list_is_named_and_the_policy_stays_as_it_was() {
    let folder = with_lists();
    folder.printed("prices import index.json --policy policy.yaml");
    let before = folder.read("policy.yaml");
    folder.write("ireland.json", aws_offers("eu-west-1"));
    folder.write("cut.json", &aws_offers("us-east-1").to_string()[..900]);
    folder.write("euros.json", aws_offers("us-east-1").to_string().replace("USD", "EUR"));
    folder.write("azure.json", azure_page("Standard_D4s_v5", 0.2, "USD", None));
    for (file, cause) in [
        ("ireland.json", "no prices for the region us-east-1, only for eu-west-1"),
        ("cut.json", "breaks off after 900 bytes"),
        ("euros.json", "in EUR, and the policy's in USD"),
        ("azure.json", "for Azure, not for AWS"),
        ("absent.json", "cannot open"),
    ] {
        folder.refuses(&format!("prices import spot.json {file} --policy policy.yaml"), &[file, cause]);
        folder
            .refuses(&format!("prices import {file} --policy new.yaml --cloud aws --region us-east-1"), &[file, cause]);
        assert!(folder.read("policy.yaml") == before && !folder.0.path().join("new.yaml").exists(), "{file}");
    }
}
