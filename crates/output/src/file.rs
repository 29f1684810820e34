//! An output file is written whole or not at all, and never over an input.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// Who may read a new file. One that exists keeps its permissions.
#[derive(Clone, Copy)]
pub enum Readers {
    Owner = 0o600,
    ByUmask = 0o666,
}

pub fn save(file: &Path, readers: Readers, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let save = || {
        let old = file.metadata().ok();
        // A pipe or a device has nothing to lose, and must not be replaced.
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return write(&mut File::create(file)?);
        }
        // A symbolic link stays one.
        let file = if old.is_some() { file.canonicalize()? } else { std::path::absolute(file)? };
        let mut draft = tempfile::Builder::new()
            .permissions(Permissions::from_mode(readers as u32))
            .tempfile_in(file.parent().unwrap_or(Path::new("/")))?;
        if let Some(old) = old {
            File::options().append(true).open(&file)?;
            draft.as_file().set_permissions(old.permissions())?;
        }
        write(&mut draft)?;
        draft.as_file().sync_all()?;
        Ok(draft.persist(file).map(drop)?)
    };
    save().with_context(|| format!("cannot write {}", file.display()))
}

/// Fails if `output` is one of the inputs under any name, or is a manifest, dump or table that exists in one of them.
pub fn ensure_no_input<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    let Some((found, path)) = output.metadata().ok().filter(|found| found.is_file()).zip(output.canonicalize().ok())
    else {
        return Ok(());
    };
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let is_read_in_folders = ["yaml", "yml", "json", "csv", "gz", "tgz", "tar"].iter().any(|read| extension == *read);
    for input in inputs {
        let input = if input == Path::new("-") { Path::new("/dev/stdin") } else { input };
        let is_same = input.metadata().is_ok_and(|read| (read.dev(), read.ino()) == (found.dev(), found.ino()));
        let is_within = is_read_in_folders && input.canonicalize().is_ok_and(|folder| path.starts_with(folder));
        ensure!(!is_same && !is_within, "{} may be an input; write to another file", output.display());
    }
    Ok(())
}
