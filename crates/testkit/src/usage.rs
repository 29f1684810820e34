//! What this process has used so far. Linux only.

use std::fs::read_to_string;

/// Of the main thread. Unlike the clock, it does not count what else the machine is busy with.
pub fn cpu_seconds() -> f64 {
    // The kernel brings the count up to date when a thread gives way.
    std::thread::yield_now();
    let nanoseconds: f64 = read_to_string("/proc/self/schedstat").unwrap().split(' ').next().unwrap().parse().unwrap();
    nanoseconds / 1e9
}

pub fn peak_mebibytes() -> f64 {
    let status = read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
}
