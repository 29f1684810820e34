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

#[test]
fn comments_and_line_ends_stay_or_the_policy_does() {
    let folder = with_lists();
    let old_list = "priceList:\n  currency: USD\n\n# Old.\n  region: us-east-1\n\n# Next.\npause: true\n";
    for before in [
        format!("{OWN}{old_list}"),
        format!("{OWN}{old_list}").replace('\n', "\r\n"),
        format!("---\n{OWN}# Next.\n---\n"),
    ] {
        folder.write("policy.yaml", &before);
        folder.printed("prices import index.json --policy policy.yaml");
        let after = folder.read("policy.yaml");
        assert!(["finance", "until June", "Next", "0.192"].iter().all(|word| after.contains(word)), "{after}");
        assert_eq!(after.contains("true\r\n"), before.contains('\r'));
    }
    folder.write("policy.yaml", "{pause: true} # Ours.");
    folder.refuses("prices import index.json --policy policy.yaml", &["would lose its comments"]);
    assert_eq!(folder.read("policy.yaml"), "{pause: true} # Ours.");
}

#[test]
fn a_list_may_be_what_makes_the_policy_valid() {
    let folder = Folder::new();
    folder.write("policy.yaml", "prices: {currency: EUR}\npriceList: {currency: USD}\nderivedGroups: [{like: w, instanceTypes: [m12i.xlarge]}]\n");
    folder.write("new.csv", "instance_type,price\nm12i.xlarge,0.2\n");
    folder.printed("prices import new.csv --policy policy.yaml");
    folder.printed("config policy check policy.yaml");
}

#[test]
fn one_page_deletes_no_price_of_another_and_a_page_in_another_currency_is_refused() {
    let folder = Folder::new();
    folder.write("1.json", azure_page("Standard_D4s_v5", 0.2, "USD", Some("?2")));
    folder.write("2.json", azure_page("Standard_E4s_v5", 0.4, "USD", None));
    folder.write("euros.json", azure_page("Standard_E4s_v5", 0.4, "EUR", None));
    folder.printed("prices import 1.json 2.json --policy policy.yaml");
    let whole = folder.read("policy.yaml");
    folder.printed("prices import 2.json --policy policy.yaml");
    assert!(folder.read("policy.yaml").contains("Standard_D4s_v5: 0.2") && whole.contains("Standard_E4s_v5: 0.4"));
    folder.refuses("prices import 1.json euros.json --policy policy.yaml", &["EUR"]);
}
