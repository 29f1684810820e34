//! Kubernetes quantities as unsigned numbers, read and written.

use bellows_core::units::quantity;

pub(crate) const MIB: u64 = 1 << 20;
pub(crate) const GIB: u64 = 1 << 30;

/// A quantity in whole units, such as bytes.
pub(crate) fn parse_quantity(text: &str) -> Option<u64> {
    quantity(text, 0)?.try_into().ok()
}

/// A quantity in thousandths, such as millicores.
pub(crate) fn parse_milli(text: &str) -> Option<u64> {
    quantity(text, 3)?.try_into().ok()
}

/// Bytes as a kubelet reports them.
pub(crate) fn format_bytes(bytes: u64) -> String {
    if bytes.is_multiple_of(1024) { format!("{}Ki", bytes / 1024) } else { bytes.to_string() }
}

/// Millicores as a kubelet reports them.
pub(crate) fn format_milli(milli: u64) -> String {
    if milli.is_multiple_of(1000) { (milli / 1000).to_string() } else { format!("{milli}m") }
}
