//! The table of flags, worded for a terminal and for the manual.

use super::table::{SECTIONS, Sections, Standing};

/// What `--help` prints.
pub fn help() -> String {
    "Runs the autoscaler.\n\nUsage: bellows run [--flag=value]...\n".to_owned() + &describe(&SECTIONS)
}

pub(crate) fn describe<S>(sections: &Sections<S>) -> String {
    let mut text = String::new();
    for &(title, flags) in sections {
        text += &format!("\n{title}:\n");
        for flag in flags {
            text += &format!("  --{}={}", flag.name, flag.value.placeholder());
            text += &match flag.standing {
                Standing::Honoured { default: "", meaning, .. } => format!("\n      {meaning}\n"),
                Standing::Honoured { default, meaning, .. } => format!(" [default: {default}]\n      {meaning}\n"),
                _ => "\n".to_owned(),
            };
        }
    }
    text
}

/// The sections of `docs/flags.md` that list the flags.
#[doc(hidden)]
pub fn markdown() -> String {
    let mut text = String::new();
    for (title, flags) in SECTIONS {
        text += &format!("\n## {title}\n\n");
        if matches!(flags[0].standing, Standing::Honoured { .. }) {
            text += "| Flag | Value | Default | Meaning |\n|---|---|---|---|\n";
        }
        for flag in flags {
            let (name, value) = (flag.name, flag.value.placeholder());
            text += &match flag.standing {
                Standing::Honoured { default, meaning, .. } => {
                    format!("| `--{name}` | {value} | {default} | {meaning} |\n")
                }
                _ => format!("- `--{name}`\n"),
            };
        }
    }
    text
}
