//! The cloud that a lab stands in for.

use std::fmt;
use std::str::FromStr;

use bellows_platform::cloud::{self, Cloud};
use serde::{Deserialize, Serialize};

/// One of the clouds that `bellows-platform` can write Machines for, by its name in any letter case.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Platform(pub &'static dyn Cloud);

impl Default for Platform {
    fn default() -> Self {
        Platform(cloud::DEFAULT)
    }
}

impl fmt::Debug for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.name())
    }
}

impl FromStr for Platform {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let names = cloud::PLATFORMS.map(|cloud| cloud.name().to_lowercase());
        cloud::named(name).map(Platform).ok_or_else(|| format!("use one of {}", names.join(", ")))
    }
}

impl TryFrom<String> for Platform {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl From<Platform> for String {
    fn from(platform: Platform) -> String {
        platform.0.name().to_owned()
    }
}
