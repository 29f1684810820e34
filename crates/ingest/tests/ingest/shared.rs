//! The public data beside the checkout.

use std::io::Write;
use std::path::{Path, PathBuf};

/// A path below `../shared`, or `None` with a notice that the test runner does not swallow.
pub fn shared(path: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared").join(path);
    if !path.exists() {
        std::io::stderr().write_all(format!("SKIPPED: {} is absent\n", path.display()).as_bytes()).unwrap();
    }
    path.exists().then_some(path)
}
