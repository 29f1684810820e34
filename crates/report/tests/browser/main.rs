//! The report in real Chromium. Screenshots are left in `target/tmp`.

mod driver;

use std::path::Path;
use std::time::Duration;

use bellows_explain::{Case, Source};
use bellows_simulator::Scenario;
use bellows_simulator::compare::play_all;
use driver::Browser;
use serde_json::json;

const NAME: &str = "\"><img src=x onerror=alert(1)></style></title>";

fn example(name: &str) -> Scenario {
    Scenario::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples").join(name)).unwrap()
}

fn page(scenario: &Scenario) -> String {
    let runs = play_all(scenario, &scenario.variants, true, |_| {}).unwrap();
    bellows_report::page(&scenario.name, &scenario.description, &runs)
}

fn fits_its_window(browser: &Browser) -> bool {
    browser.eval("document.documentElement.scrollWidth <= innerWidth") == true
}

#[test]
fn the_page_draws_its_charts_offline_in_light_and_dark_and_on_a_phone() {
    let (browser, page) = (Browser::start(), page(&example("playground")));
    for (width, scheme, background) in [(1200, "light", 245), (1200, "dark", 16), (360, "light", 245)] {
        browser.show("playground", &page, width, scheme);
        let count = |selector: &str| {
            browser.eval(&format!(
                "[...document.querySelectorAll('{selector}')].filter(e => e.getBoundingClientRect().width > 20).length"
            ))
        };
        assert_eq!([count("figure"), count("figure:first-child polygon"), count("g.limit")], [5, 3, 3]);
        assert_eq!(browser.eval("+getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]"), background);
        assert_eq!(browser.eval("performance.getEntriesByType('resource').length + document.scripts.length"), 0);
        assert_eq!(browser.visible_text(".acts span").contains("25 replicas"), width > 360);
        assert!(fits_its_window(&browser), "at {width} pixels");
    }
    assert_eq!(browser.console(), json!([]));
}

#[test]
fn a_workload_that_is_scaled_in_proportion_has_a_row() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let folder = tempfile::tempdir().unwrap();
    let start = ["examples/zone-balancing/groups.yaml", "docs/samples/proportional.yaml"].map(|file| root.join(file));
    let scenario = json!({ "version": 1, "start": start, "steps": [{ "at": "1m", "scale": { "dns": 9 } }] });
    std::fs::write(folder.path().join("scenario.yaml"), scenario.to_string()).unwrap();
    let browser = Browser::start();
    browser.show("proportional", &page(&Scenario::read(folder.path()).unwrap()), 360, "light");
    let shown = browser.visible_text("tr").split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(shown.contains("Deployment/default/dns Deployment/default/dns-autoscaler 2 2 9 2 1"), "{shown}");
    assert!(fits_its_window(&browser));
}

#[test]
fn choosing_a_moment_shows_its_nodes_and_the_reasons() {
    let browser = Browser::start();
    browser.show("moments", &page(&example("playground")), 1200, "light");
    browser.click("input[title='0:25:00']:not(.calm)");
    let shown = browser.visible_text(".moment");
    for part in ["grow worker-1c 1 → 2 for 3 pods", "limit on nodes is 10", "inflate × 3"] {
        assert!(shown.contains(part), "{shown}");
    }
    browser.click("input:checked + .moment label:last-child");
    let shown = browser.visible_text(".moment");
    assert!(shown.starts_with("At 0:40:00") && !shown.contains("grow"), "{shown}");
    assert_eq!(browser.visible_text(".node h4").lines().count(), 10);
}

#[test]
fn compared_runs_sit_side_by_side_and_stack_on_a_phone() {
    let mut scenario = example("daily-cycle");
    scenario.set_duration(Duration::from_hours(3));
    let (browser, page) = (Browser::start(), page(&scenario));
    for (width, rows) in [(1400, 1), (360, 3)] {
        browser.show("compared", &page, width, "light");
        let tops = "[...document.querySelectorAll('.charts')].map(e => e.getBoundingClientRect().top)";
        assert_eq!(browser.eval(&format!("[{tops}.length, new Set({tops}).size]")), json!([3, rows]));
        assert!(fits_its_window(&browser), "at {width} pixels");
    }
}

#[test]
fn names_with_markup_stay_text() {
    let folder = tempfile::tempdir().unwrap();
    let template =
        json!({ "spec": { "containers": [{ "name": "main", "resources": { "requests": { "cpu": "1" } } }] } });
    let workload = json!({ "kind": "Deployment", "metadata": { "name": NAME }, "spec": { "template": template } });
    let step = json!({ "name": NAME, "addGroup": { "name": NAME, "type": "m6i.xlarge", "max": 1 }, "expect": { "groups": { NAME: 9 } } });
    let scenario =
        json!({ "version": 1, "description": NAME, "steps": [step], "compare": [{ "name": NAME, "at": "1m" }] });
    std::fs::write(folder.path().join("workload.json"), workload.to_string()).unwrap();
    std::fs::write(folder.path().join("scenario.yaml"), scenario.to_string()).unwrap();
    let mut scenario = Scenario::read(folder.path()).unwrap();
    scenario.name = NAME.into();

    let browser = Browser::start();
    browser.show("markup", &page(&scenario), 1200, "light");
    browser.click("input.calm");
    for place in ["h1", ".lede", "h2.name", ".notice", ".legend", "td", ".pods"] {
        assert!(browser.visible_text(place).contains(NAME), "in {place}");
    }
    assert_eq!((browser.eval("document.images.length"), browser.console()), (json!(0), json!([])));
}

fn cost_page(dump: &Path) -> String {
    let dump = bellows_ingest::dump::read(&[dump], |_| {}).unwrap();
    bellows_report::cost_page(&Case::new(dump, Source::default(), &[]).unwrap().cost(false))
}

#[test]
fn the_cost_page_draws_each_amount_to_scale_offline_and_on_a_phone() {
    let page = cost_page(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/samples/shop.json.gz"));
    let browser = Browser::start();
    for (width, scheme) in [(1200, "light"), (1200, "dark"), (360, "light")] {
        browser.show("cost", &page, width, scheme);
        assert!(
            browser.visible_text("h1").contains("cost an estimated") && fits_its_window(&browser),
            "at {width} pixels"
        );
        assert_eq!(browser.eval("performance.getEntriesByType('resource').length + document.scripts.length"), 0);
        assert!(browser.visible_text(".savings pre").contains("bellows config policy set"));
        let errors = "[...document.querySelectorAll('figure > .bars')].map(list => {
            const rows = [...list.children].map(row => [+row.querySelector('data').value, row.querySelector('b').offsetWidth]);
            return rows.every(([amount, pixels]) => Math.abs(amount / rows[0][0] * rows[0][1] - pixels) < 3) && rows[0][1] > 200;
        })";
        assert_eq!(browser.eval(errors), json!([true, true, true]));
    }
    assert_eq!(browser.console(), json!([]));
}

#[test]
fn names_with_markup_stay_text_on_the_cost_page() {
    let node = json!({ "kind": "Node", "metadata": { "name": "n" }, "status": { "capacity": { "cpu": "4", "memory": "16Gi" } } });
    let containers = json!([{ "resources": { "requests": { "cpu": "1" } } }]);
    let pod = json!({ "kind": "Pod", "metadata": { "name": NAME, "namespace": NAME }, "spec": { "nodeName": "n", "containers": containers } });
    let file = tempfile::NamedTempFile::with_suffix(".json").unwrap();
    std::fs::write(&file, json!([node, pod]).to_string()).unwrap();
    let browser = Browser::start();
    browser.show("cost-markup", &cost_page(file.path()), 1200, "light");
    assert_eq!(browser.visible_text(".bars span").matches(NAME).count(), 3);
    assert_eq!((browser.eval("document.images.length"), browser.console()), (json!(0), json!([])));
}

#[test]
fn a_verdict_leads_with_the_nodes_that_the_other_kept_and_names_stay_text() {
    let record = include_str!("../../../../docs/samples/shadow.jsonl").replace(r#""shared""#, &json!(NAME).to_string());
    let lines = Vec::from_iter(record.lines().map(|line| serde_json::from_str(line).unwrap()));
    let page = bellows_report::verdict_page(&bellows_explain::verdict::Verdict::of(&lines, 0));
    let browser = Browser::start();
    for (width, scheme) in [(1200, "light"), (360, "dark")] {
        browser.show("verdict", &page, width, scheme);
        assert!(
            browser.visible_text("#kept").contains(NAME) && browser.visible_text(".figures").contains("an estimated")
        );
        assert_eq!(browser.eval("document.querySelector('section, dl').id + document.images.length"), "kept0");
        assert!(fits_its_window(&browser), "at {width} pixels");
    }
    assert_eq!(browser.console(), json!([]));
}
