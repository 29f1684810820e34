//! Headless Chromium, through chromedriver on loopback.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use base64::prelude::*;
use serde_json::{Value, json};

pub struct Browser {
    driver: Child,
    session: String,
}

fn post(url: &str, body: Value) -> Value {
    let request = ureq::post(url).config().proxy(None).http_status_as_error(false).build();
    let mut reply = request.send(body.to_string()).unwrap();
    let value = serde_json::from_reader::<_, Value>(reply.body_mut().as_reader()).unwrap()["value"].take();
    assert!(reply.status().is_success(), "{url}: {value}");
    value
}

impl Browser {
    pub fn start() -> Browser {
        let started = Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn();
        let mut driver =
            started.expect("chromedriver must be on PATH; on Debian, install chromium and chromium-driver");
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port =
            lines.find_map(|line| Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned()));
        let mut browser = Browser { driver, session: format!("http://127.0.0.1:{}/session", port.expect("a port")) };
        // The sandbox does not start as root, which CI often is.
        let options = json!({ "args": ["--headless", "--no-sandbox", "--hide-scrollbars", "--disable-dev-shm-usage"] });
        let capabilities = json!({ "goog:chromeOptions": options, "goog:loggingPrefs": { "browser": "ALL" } });
        let session = post(&browser.session, json!({ "capabilities": { "alwaysMatch": capabilities } }));
        browser.session = format!("{}/{}", browser.session, session["sessionId"].as_str().unwrap());
        browser
    }

    fn call(&self, path: &str, body: Value) -> Value {
        post(&format!("{}/{path}", self.session), body)
    }

    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.call("goog/cdp/execute", json!({ "cmd": command, "params": parameters }))
    }

    /// Shows a page from a file, in a window of this width and the colour scheme `light` or `dark`.
    pub fn show(&self, name: &str, page: &str, width: u32, scheme: &str) {
        let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.html"));
        std::fs::write(&file, page).unwrap();
        let size = json!({ "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false });
        self.devtools("Emulation.setDeviceMetricsOverride", size);
        self.devtools(
            "Emulation.setEmulatedMedia",
            json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }),
        );
        self.call("url", json!({ "url": format!("file://{}", file.display()) }));
        let picture = self.devtools("Page.captureScreenshot", json!({ "captureBeyondViewport": true }));
        let picture = BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap();
        std::fs::write(file.with_file_name(format!("{name}-{width}-{scheme}.png")), picture).unwrap();
    }

    pub fn eval(&self, expression: &str) -> Value {
        self.call("execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    /// The text that is shown in the elements that match.
    pub fn visible_text(&self, selector: &str) -> String {
        let shown = format!("[...document.querySelectorAll({})].filter(e => e.checkVisibility())", json!(selector));
        self.eval(&format!("{shown}.map(e => e.innerText).join('\\n')")).as_str().unwrap().to_owned()
    }

    pub fn click(&self, selector: &str) {
        let found = self.call("element", json!({ "using": "css selector", "value": selector }));
        let id = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.call(&format!("element/{id}/click"), json!({}));
    }

    /// Errors and blocked loads show here.
    pub fn console(&self) -> Value {
        self.call("se/log", json!({ "type": "browser" }))
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = ureq::delete(&self.session).config().proxy(None).build().call();
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}
