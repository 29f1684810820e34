//! The API server's own record of what the autoscaler and the operator asked for.

use std::fs;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::NAMESPACE;
use crate::folder::{AUDIT, Folder};
use crate::setup::ACCOUNTS;

const POLICY: &str = "policy.json";

/// Writes the audit policy, and returns the API server's flags for it.
pub fn enable(folder: &Folder) -> Result<Vec<String>> {
    let policy = json!({
        "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
        "rules": [{ "level": "Metadata", "users": ACCOUNTS.map(user) }],
    });
    fs::create_dir_all(folder.file(AUDIT))?;
    folder.write(&format!("{AUDIT}/{POLICY}"), policy.to_string())?;
    Ok(vec![
        format!("--audit-policy-file={AUDIT}/{POLICY}"),
        format!("--audit-log-path={AUDIT}/audit.log"),
        "--audit-log-maxsize=100".into(),
        "--audit-log-maxbackup=1".into(),
    ])
}

/// The audit events of one service account, oldest first.
pub fn events(folder: &Folder, account: &str) -> Result<Vec<Value>> {
    let log = fs::read_to_string(folder.file(AUDIT).join("audit.log"))
        .context("cannot read the audit log, which only a lab with a release keeps")?;
    // The last line may be half written.
    let lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    let mut events = lines.map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
    events.retain(|event| event["user"]["username"] == user(account));
    Ok(events)
}

fn user(account: &str) -> String {
    format!("system:serviceaccount:{NAMESPACE}:{account}")
}
