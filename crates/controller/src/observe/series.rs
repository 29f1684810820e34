//! The name and meaning of every metric. Those that start with `cluster_autoscaler_` are the stock ones.

use bellows_client::Metric;

macro_rules! metrics {
    ($prefix:literal; $($constant:ident $name:ident $help:literal)*) => {
        $(pub const $constant: Metric =
            Metric { name: concat!($prefix, stringify!($name)), help: $help };)*
    };
}

metrics! { "cluster_autoscaler_";
    SAFE cluster_safe_to_autoscale "1 while the cluster is healthy, and seen fully enough, to be scaled."
    COOLDOWN scale_down_in_cooldown "1 while a delay holds every removal back."
    NODES nodes_count "Nodes, and machines without one, by state."
    GROUPS node_groups_count "Autoscaled groups."
    UNSCHEDULABLE unschedulable_pods_count "Pods that wait for a node."
    MAX_NODES max_nodes_count "The sum of the groups' maximums, or the cluster's limit if that is lower."
    CORES cluster_cpu_current_cores "Cores of the nodes that are not being removed."
    MEMORY cluster_memory_current_bytes "Memory of the nodes that are not being removed."
    CORE_LIMITS cpu_limits_cores "The cluster's bounds on cores."
    MEMORY_LIMITS memory_limits_bytes "The cluster's bounds on memory."
    GROUP_MIN node_group_min_count "A group's minimum."
    GROUP_MAX node_group_max_count "A group's maximum."
    GROUP_TARGET node_group_target_count "A group's replicas."
    GROUP_HEALTHY node_group_healthiness "1 while a group is healthy enough to grow."
    GROUP_BACKOFF node_group_backoff_status "1 while a group is backed off."
    LAST_ACTIVITY last_activity "When a part of the work was last done, in Unix seconds."
    DURATION function_duration_seconds "The time that a part of the work takes."
    ERRORS errors_total "Failed requests and bad settings."
    SCALED_UP scaled_up_nodes_total "Nodes ordered."
    SCALED_UP_GPU scaled_up_gpu_nodes_total "GPU nodes ordered."
    SCALED_DOWN scaled_down_nodes_total "Nodes removed."
    SCALED_DOWN_GPU scaled_down_gpu_nodes_total "GPU nodes removed."
    FAILED_SCALE_UPS failed_scale_ups_total "Scale-ups that did not deliver."
    FAILED_GPU_SCALE_UPS failed_gpu_scale_ups_total "Scale-ups of GPU groups that did not deliver."
    FAILED_NODES failed_node_creations_total "Machines that did not become nodes."
    EVICTED evicted_pods_total "Evictions asked for."
    SKIPPED skipped_scale_events_count "Groups that a cluster limit held back, counted in each pass."
    UNNEEDED unneeded_nodes_count "Nodes that wait for their removal."
    REMOVING pending_node_deletions "Nodes whose removal is under way."
    UNREMOVABLE unremovable_nodes_count "Nodes that stay, by the number of the reason."
    UNREGISTERED_REMOVED old_unregistered_nodes_removed_count "Machines removed for having no node."
    TAINTS node_taints_count "Taints on nodes."
}

metrics! { "bellows_";
    BUILD build_info "Always 1; the label is the version."
    LEADER leader "1 while this process plans."
    PAUSED paused "1 while the policy pauses all scaling."
    COST cluster_cost_per_hour "The price of all nodes, in the currency of the policy's prices."
    ESTIMATED_COST cluster_estimated_cost_per_hour "The part of that price which is a built-in estimate."
    DERIVED_GROUPS derived_groups "Derived groups: offered, created or retired."
    UNSYNCED unsynced_kinds "1 for each kind that is not seen fully. No node is removed meanwhile."
    UNREADABLE unreadable_objects "Objects that cannot be decoded."
    DISPUTED disputed_pods "Pods that the scheduler keeps refusing where bellows sees room."
    BLOCKED blocked_nodes "Nodes that stay, by the code of the first blocker."
    DISRUPTIONS disruptions "Removals that are proposed with replacements, under way or lately given up."
    ROLLBACKS rollbacks_total "Tainted nodes that were given back, by the code of the reason."
    STEERED_NODES steered_nodes "Nodes that are in line to go, and that pods are steered away from."
    STEERED_PODS steered_pods "Pods that bellows has given a deletion cost."
    OUTDATED outdated_nodes "Nodes that have drifted or expired, by how far their replacement has come."
    STOPPED_ROTATIONS stopped_replacements "Groups whose drifted and expired nodes are not replaced, after a failure."
    DETACHED_PODS detached_pods "Pods that serve outside their ReplicaSets until a new one is Ready."
    CANCELLED cancelled_machines_total "Booting machines that were deleted because no pod needed them any more."
    COSTLIER costlier_scale_ups_total "Scale-ups that passed over the cheapest node that fits, by the reason."
    ACTIONS actions_total "Actions, by what came of them."
    HISTORY_START history_start_timestamp_seconds "How far back the history reaches, in Unix seconds."
    HISTORY_BYTES history_bytes "The size of the compressed history in the status ConfigMap."
    EVENTS_DROPPED events_dropped_total "Events that were not written."
    DRY_ACTIONS dry_run_actions_total "What a dry run would have done."
    DRY_RESIZES dry_run_resizes_total "A dry run's resizes against the real ones."
}
