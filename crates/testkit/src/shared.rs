//! The public data beside the checkout.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

static REPORTED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// A path below `../shared`, or `None` with a notice that the test runner does not swallow.
pub fn shared(path: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared").join(path);
    if !path.exists() && REPORTED.lock().unwrap().insert(path.clone()) {
        std::io::stderr().write_all(format!("SKIPPED: {} is absent\n", path.display()).as_bytes()).unwrap();
    }
    path.exists().then_some(path)
}
