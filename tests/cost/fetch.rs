//! `bellows prices fetch`, against a server on loopback that speaks the clouds' formats.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use bellows_ingest::settings::policy;
use bellows_testkit::price_lists::*;
use serde_json::Value;

use crate::Folder;

fn ok(body: Value) -> String {
    format!("200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.to_string().len())
}

fn cut(body: Value) -> String {
    let whole = ok(body);
    whole[..whole.len() - 200].to_owned()
}

fn status(code: u16) -> String {
    format!("{code} No\r\nRetry-After: 0\r\nContent-Length: 0\r\n\r\n")
}

/// Gives these replies in turn. Returns the command that asks it, and the head of each request.
fn serve(replies: Vec<String>) -> (String, Receiver<String>) {
    let (listener, (heard, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let command = format!("prices fetch --policy policy.yaml --mirror http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (reply, stream) in replies.iter().zip(listener.incoming()) {
            let mut stream = stream.unwrap();
            let head = BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            let _ = heard.send(head.collect::<Vec<_>>().join("\n"));
            let _ = write!(stream, "HTTP/1.1 {}", reply.replacen("\r\n", "\r\nConnection: close\r\n", 1));
        }
    });
    (command, requests)
}

fn prices(folder: &Folder, instance_type: &str) -> [f64; 2] {
    let list = policy::parse(&folder.read("policy.yaml")).unwrap().prices.list.unwrap();
    [list.on_demand, list.spot].map(|table| table.unwrap().instance_types[instance_type])
}

#[test]
fn aws_s_two_lists_are_fetched_through_an_error_and_a_cut() {
    let (offers, folder) = (aws_offers("eu-west-1"), Folder::new());
    let (command, requests) = serve(vec![status(503), cut(offers.clone()), ok(offers), ok(aws_spot())]);
    let output = folder.run(&format!("{command} --cloud aws --region eu-west-1"));
    let progress = String::from_utf8(output.stderr).unwrap();
    assert!(
        progress.matches("trying again").count() == 2 && progress.contains("MiB of AWS's spot prices"),
        "{progress}"
    );
    assert_eq!(prices(&folder, "m6i.xlarge"), [0.192, 0.09]);
    assert!(requests.recv().unwrap().starts_with("GET /offers/v1.0/aws/AmazonEC2/current/eu-west-1/index.json "));
}

#[test]
fn azure_s_pages_are_followed_on_the_same_server_in_the_policy_s_currency() {
    let first =
        azure_page("Standard_D4s_v5", 0.2, "EUR", Some("https://prices.invalid:443/api/retail/prices?$skip=1000"));
    let (command, requests) = serve(vec![ok(first), status(429), ok(azure_page("Standard_E4s_v5", 0.4, "EUR", None))]);
    let folder = Folder::new();
    folder.write("policy.yaml", "prices: {currency: EUR}\n");
    folder.printed(&format!("{command} --cloud azure --region eastus"));
    assert_eq!([prices(&folder, "Standard_D4s_v5"), prices(&folder, "Standard_E4s_v5")], [[0.2, 0.05], [0.4, 0.1]]);
    let requests: Vec<_> = requests.try_iter().collect();
    assert!(
        requests[0].contains("EUR") && requests[0].contains("eastus") && requests[2].contains("?$skip=1000 "),
        "{requests:?}"
    );
}

#[test]
fn gcp_s_key_is_sent_in_a_header_and_never_shown() {
    let pages = [gcp_page("Core", 32_000_000, "a/b="), gcp_page("Ram", 4_000_000, "")];
    let ((command, requests), folder) =
        (serve([status(403)].into_iter().chain(pages.map(ok)).collect()), Folder::new());
    let command = format!("{command} --cloud gcp --region us-central1");
    folder.refuses(&command, &["GOOGLE_API_KEY"]);
    let refused = String::from_utf8(folder.run(&format!("{command} --api-key s3cret")).stderr).unwrap();
    assert!(refused.contains("check the API key") && !refused.contains("s3cret"), "{refused}");

    folder.printed(&format!("{command} --api-key s3cret"));
    assert_eq!(prices(&folder, "n2-standard-4"), [0.192, 0.048]);
    let last = requests.try_iter().last().unwrap();
    assert!(last.contains("pageToken=a%2Fb%3D ") && last.contains("x-goog-api-key: s3cret"), "{last}");
}

#[test]
fn a_download_that_stays_cut_or_never_ends_changes_nothing() {
    let page = |next| azure_page("Standard_D4s_v5", 0.2, "USD", Some(next));
    let folder = Folder::new();
    folder.write("policy.yaml", "pause: true\n");
    for (replies, cause) in [
        ([vec![ok(page("?2"))], vec![cut(page("?3")); 5]].concat(), "the download was cut"),
        (vec![ok(page("?2")); 2], "leads back to itself"),
        (vec![status(404)], "check the region's name"),
    ] {
        folder.refuses(&format!("{} --cloud azure --region eastus", serve(replies).0), &[cause]);
        assert_eq!(folder.read("policy.yaml"), "pause: true\n");
    }
}

#[test]
fn aws_s_prices_on_demand_are_kept_without_those_of_spot() {
    let ((command, _), folder) = (serve(vec![ok(aws_offers("eu-west-1")), status(404)]), Folder::new());
    let warnings = String::from_utf8(folder.run(&format!("{command} --cloud aws --region eu-west-1")).stderr).unwrap();
    assert!(warnings.contains("the spot prices stay as they were") && folder.read("policy.yaml").contains("0.192"));
}
