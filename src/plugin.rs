//! How the command fits into a shell: its name as a plugin of `oc` or `kubectl`, and its completions.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use bellows_output::Stdout;

/// The words by which the program is called. Both tools run `kubectl-bellows` for `bellows`, and `oc` also `oc-bellows`.
pub fn program() -> &'static [&'static str] {
    let path = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    match path.file_stem().and_then(|name| name.to_str()) {
        Some("oc-bellows") => &["oc", "bellows"],
        Some("kubectl-bellows") => &["kubectl", "bellows"],
        _ => &["bellows"],
    }
}

pub fn complete(shell: clap_complete::Shell, mut command: clap::Command) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "bellows", &mut script);
    Ok(Stdout.write_all(&script)?)
}
