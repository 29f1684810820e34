//! The operator's metrics, under the names that the stock operator's library gives them.

use bellows_client::Metric;

pub const RECONCILES: Metric =
    Metric { name: "controller_runtime_reconcile_total", help: "Passes of each part, by result." };
pub const RECONCILE_ERRORS: Metric =
    Metric { name: "controller_runtime_reconcile_errors_total", help: "Passes that failed." };
pub const RECONCILE_TIME: Metric =
    Metric { name: "controller_runtime_reconcile_time_seconds", help: "The time that a pass takes." };
pub const WEBHOOK_REQUESTS: Metric =
    Metric { name: "controller_runtime_webhook_requests_total", help: "Admission requests." };
pub const LEADER: Metric =
    Metric { name: "leader_election_master_status", help: "1 while this process holds the lease." };
