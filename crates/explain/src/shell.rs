//! Commands in which every value stays one word, whatever it holds.

use std::fmt::Write;

use crate::page::is_hidden;

pub fn join(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    words.into_iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" ")
}

fn quote(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:,=@+".contains(c);
    // To zsh, a leading `=` asks for the path of a program.
    if !word.is_empty() && !word.starts_with('=') && word.chars().all(is_plain) {
        return word.into();
    }
    if !word.chars().any(is_hidden) {
        return format!("'{}'", word.replace('\'', r"'\''"));
    }
    let mut quoted = String::from("$'");
    for byte in word.bytes() {
        if is_plain(byte.into()) {
            quoted.push(byte.into());
        } else {
            let _ = write!(quoted, "\\x{byte:02x}");
        }
    }
    quoted + "'"
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_shell_reads_back_the_same_words() {
        let words = ["plain", "", "two words", "it's", "$HOME `id` *", "{\"a\":1}", "=x", "a\nb'\u{1b}é\u{202e}", "~"];
        let line = super::join(words);
        assert!(!line.chars().any(super::is_hidden), "{line:?}");
        let script = format!("printf '%s\\0' {line}");
        let output = std::process::Command::new("bash").args(["-c", &script]).output().expect("the test needs bash");
        assert_eq!(String::from_utf8(output.stdout).unwrap(), words.join("\0") + "\0");
    }
}
