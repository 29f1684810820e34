//! A minor release of OpenShift. The stock operator's arguments, variables and rights depend on it.

/// Ordered by age. 5.0 has the same operator as 4.23.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release {
    major: u32,
    minor: u32,
}

impl Release {
    /// Stands for the main branch, and for a cluster that is not OpenShift.
    pub const NEWEST: Release = Release { major: u32::MAX, minor: 0 };

    pub const fn v4(minor: u32) -> Self {
        Release { major: 4, minor }
    }

    /// From a version such as `4.20.3` or `4.21.0-rc.1`. `None` for any other text, such as `0.0.1-snapshot`.
    pub fn of(version: &str) -> Option<Self> {
        let mut numbers = version.trim_start_matches('v').split(['.', '-']).map(str::parse);
        let (major, minor) = (numbers.next()?.ok()?, numbers.next()?.ok()?);
        (major >= 4).then_some(Release { major, minor })
    }

    /// The operator's default for `--cloud-provider`.
    pub fn cloud_provider(self) -> &'static str {
        if self >= Release::v4(23) { "openshift" } else { "clusterapi" }
    }
}
