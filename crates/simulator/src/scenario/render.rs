//! From a path to manifests: files as they are, charts through `helm`, and kustomizations through `kustomize` if need be.

use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use bellows_ingest::manifests::{self, Manifest};

use super::kustomize;
use crate::outcome::printable;

/// Stands for standard input.
pub(super) const STANDARD_INPUT: &str = "-";

pub(super) fn is_rendered(folder: &Path) -> bool {
    is_chart(folder) || kustomize::file_in(folder).is_some()
}

fn is_chart(folder: &Path) -> bool {
    folder.join("Chart.yaml").is_file()
}

/// A warning for each folder within a plain one, since [`build`] does not descend.
pub fn left_out(path: &Path) -> Vec<String> {
    let entries = path.read_dir().into_iter().flatten().flatten().filter(|_| !is_rendered(path));
    let visible = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let folders = visible.map(|entry| entry.path()).filter(|entry| entry.is_dir());
    folders.map(|folder| format!("the folder {} is left out; name it too, to play it", folder.display())).collect()
}

/// The objects of a manifest file, a folder of them, a kustomization, a chart or standard input.
pub fn build(path: &Path) -> Result<Vec<Manifest>> {
    if path == Path::new(STANDARD_INPUT) {
        let text = manifests::read_text(Path::new("/dev/stdin"))?;
        let objects = manifests::parse(Path::new("standard input"), &text)?;
        // The program before the pipe has most likely failed.
        ensure!(!objects.is_empty(), "standard input has no manifests");
        return Ok(objects);
    }
    if kustomize::file_in(path).is_some() {
        return kustomize::build(path).or_else(|beyond_us| {
            let programs = [["kustomize", "build"], ["oc", "kustomize"], ["kubectl", "kustomize"]];
            let rendered =
                programs.into_iter().find_map(|[program, verb]| run(program, &[verb, "--enable-helm"], path));
            rendered
                .unwrap_or_else(|| bail!("{beyond_us:#} (put kustomize, oc or kubectl on PATH to have it built there)"))
        });
    }
    if is_chart(path) {
        let release = std::path::absolute(path)?.file_name().unwrap_or_default().display().to_string().to_lowercase();
        let release = release.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let rendered = run("helm", &["template", "--skip-tests", release.trim_matches('-')], path);
        return rendered.with_context(|| format!("{} is a chart; put helm on PATH to render it", path.display()))?;
    }
    Ok(manifests::read(path)?)
}

/// `None` if there is no such program.
fn run(program: &str, arguments: &[&str], folder: &Path) -> Option<Result<Vec<Manifest>>> {
    // A relative path could be taken for an option or for a repository's chart.
    let output = std::path::absolute(folder)
        .and_then(|folder| Command::new(program).args(arguments).arg(folder).stdin(Stdio::null()).output());
    let shown = format!("{} (as {program} renders it)", folder.display());
    Some(match output {
        Err(error) if error.kind() == ErrorKind::NotFound => return None,
        Err(error) => Err(error).with_context(|| format!("cannot run {program}")),
        Ok(output) if output.status.success() => {
            manifests::parse(Path::new(&shown), &String::from_utf8_lossy(&output.stdout)).map_err(Into::into)
        }
        Ok(output) => {
            let said = String::from_utf8_lossy(&output.stderr);
            Err(anyhow::anyhow!("{}: {program} failed: {}", folder.display(), printable(said.trim())))
        }
    })
}
