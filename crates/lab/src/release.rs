//! The OpenShift releases that a lab can stand in for, and the Kubernetes that it runs for each.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use bellows_ingest::settings::resources::{self, Installation};
use serde::{Deserialize, Serialize};

const MINORS: RangeInclusive<u32> = 14..=23;
/// The minor versions of Kubernetes that conda-forge has without a gap. It has none from 1.26 to 1.28.
const PACKAGED: RangeInclusive<u32> = 29..=34;

/// Written `4.20` or `main`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Release {
    /// `None` for the main branch.
    minor: Option<u32>,
}

impl Release {
    pub const MAIN: Release = Release { minor: None };

    /// From the oldest to the main branch.
    pub fn all() -> impl Iterator<Item = Release> {
        MINORS.map(|minor| Release { minor: Some(minor) }).chain([Release::MAIN])
    }

    /// Whether it is `4.<minor>` or later.
    pub fn includes(self, minor: u32) -> bool {
        self.minor.is_none_or(|own| own >= minor)
    }

    /// The minor version of the Kubernetes in it.
    pub fn kubernetes(self) -> u32 {
        self.minor.unwrap_or(*MINORS.end()) + 13
    }

    /// The conda-forge package with that Kubernetes, or else with the nearest.
    pub fn package(self) -> String {
        format!("kubernetes-server=1.{}", self.kubernetes().clamp(*PACKAGED.start(), *PACKAGED.end()))
    }

    /// The operator's `RELEASE_VERSION`. Without one it acts as the main branch does.
    pub(crate) fn version(self) -> Option<String> {
        self.minor.map(|minor| format!("4.{minor}.0"))
    }

    pub(crate) fn installation(self) -> Installation {
        Installation::default().at(self.minor.map_or(resources::Release::NEWEST, resources::Release::v4))
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.minor {
            Some(minor) => write!(f, "4.{minor}"),
            None => f.write_str("main"),
        }
    }
}

impl FromStr for Release {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Release::all().find(|release| release.to_string() == text);
        found.ok_or_else(|| format!("use a release from 4.{} to 4.{}, or main", MINORS.start(), MINORS.end()))
    }
}
