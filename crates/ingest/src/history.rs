//! The journal's older entries, as the status ConfigMap holds them: JSON lines in gzip members, oldest first. This is a
//! stored format.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bellows_core::Time;
use bellows_core::memory::journal::Entry;
use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use serde::Deserialize;

/// Under `binaryData`.
pub const KEY: &str = "history.jsonl.gz";
/// A ConfigMap holds 1 MiB, and all of it is sent with each write.
pub const MOST_BYTES: usize = 600 << 10;
pub const LONGEST: Duration = Duration::from_hours(30 * 24);
/// Of text. The oldest entries are dropped a member at a time, and the newest member is compressed anew as it grows.
const MEMBER_BYTES: usize = 128 << 10;
/// Far more than [`MOST_BYTES`] of entries unpack to.
const MOST_TEXT_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Archive(VecDeque<Member>);

#[derive(Clone, Debug, PartialEq)]
struct Member {
    gzip: Arc<[u8]>,
    oldest: Time,
    newest: Time,
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| *byte == b'\n').filter(|line| !line.is_empty())
}

/// Unpacks the member at the start, and moves on to the next.
fn unpack(gzip: &mut &[u8], most: u64) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    if GzDecoder::new(gzip).take(most).read_to_end(&mut text)? as u64 == most {
        return Err(io::Error::other(format!("it unpacks to more than {} MiB", MOST_TEXT_BYTES >> 20)));
    }
    Ok(text)
}

impl Member {
    /// Reads only the times, so that entries which a later release wrote are kept.
    fn new(gzip: &[u8], text: &[u8]) -> Member {
        #[derive(Deserialize)]
        struct Dated {
            at: Time,
        }
        let times: Vec<_> = lines(text).flat_map(serde_json::from_slice).map(|Dated { at }| at).collect();
        let [oldest, newest] = [times.iter().min(), times.iter().max()].map(|time| time.copied().unwrap_or_default());
        Member { gzip: gzip.into(), oldest, newest }
    }

    fn pack(text: &[u8]) -> Member {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        let gzip = encoder.write_all(text).and_then(|()| encoder.finish()).expect("memory can be written");
        Member::new(&gzip, text)
    }

    fn text(&self) -> Vec<u8> {
        unpack(&mut &self.gzip[..], MOST_TEXT_BYTES).expect("it was packed or unpacked before")
    }
}

impl Archive {
    /// From the ConfigMap's value. If that is damaged, it gives the members before the damage, and the cause.
    pub fn read(base64: &str) -> (Archive, Option<String>) {
        let mut archive = Archive::default();
        let mut read = || {
            let all = STANDARD.decode(base64.split_whitespace().collect::<String>()).map_err(io::Error::other)?;
            let (mut rest, mut room) = (&all[..], MOST_TEXT_BYTES);
            while let start @ [_, ..] = rest {
                let text = unpack(&mut rest, room)?;
                room -= text.len() as u64;
                archive.0.push_back(Member::new(&start[..start.len() - rest.len()], &text));
            }
            Ok(())
        };
        let problem = read().err().map(|error: io::Error| format!("{KEY} is damaged: {error}"));
        (archive, problem)
    }

    /// Adds newer entries, and drops the oldest ones past the limits.
    pub fn append(&mut self, entries: impl IntoIterator<Item = Entry>, now: Time) {
        // A quiet cluster would otherwise keep filling one member for years.
        let last = self.0.pop_back_if(|last| now.since(last.oldest) < LONGEST / 4);
        let mut text = last.map(|last| last.text()).unwrap_or_default();
        for entry in entries {
            if text.len() >= MEMBER_BYTES {
                self.0.push_back(Member::pack(&std::mem::take(&mut text)));
            }
            serde_json::to_writer(&mut text, &entry).expect("an entry is plain data");
            text.push(b'\n');
        }
        self.0.extend((!text.is_empty()).then(|| Member::pack(&text)));
        while self.0.front().is_some_and(|first| now.since(first.newest) > LONGEST) {
            self.0.pop_front();
        }
        self.shrink_to(MOST_BYTES);
    }

    /// This one followed by `later`.
    #[must_use]
    pub fn followed_by(&self, later: &Archive) -> Archive {
        Archive(self.0.iter().chain(&later.0).cloned().collect())
    }

    pub fn shrink_to(&mut self, bytes: usize) {
        while self.bytes() > bytes {
            self.0.pop_front();
        }
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|member| member.gzip.len()).sum()
    }

    pub fn oldest(&self) -> Option<Time> {
        self.0.front().map(|first| first.oldest)
    }

    pub fn to_base64(&self) -> String {
        STANDARD.encode(Vec::from_iter(self.0.iter().map(|member| &*member.gzip)).concat())
    }

    /// Also gives how many lines are no entries that this release knows.
    pub fn entries(&self) -> (Vec<Entry>, usize) {
        let (mut entries, mut unknown) = (Vec::new(), 0);
        for text in self.0.iter().map(Member::text) {
            for line in lines(&text) {
                match serde_json::from_slice(line) {
                    Ok(entry) => entries.push(entry),
                    Err(_) => unknown += 1,
                }
            }
        }
        (entries, unknown)
    }
}
