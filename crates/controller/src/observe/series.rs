//! The name, type and meaning of every metric. Those that start with `cluster_autoscaler_` are the stock ones.

use super::registry::Metric;

macro_rules! metrics {
    ($prefix:literal; $($constant:ident $kind:ident $name:ident $help:literal)*) => {
        $(pub const $constant: Metric =
            Metric { name: concat!($prefix, stringify!($name)), kind: stringify!($kind), help: $help };)*
    };
}

metrics! { "cluster_autoscaler_";
    SAFE gauge cluster_safe_to_autoscale "1 while the cluster is healthy, and seen fully enough, to be scaled."
    COOLDOWN gauge scale_down_in_cooldown "1 while a delay holds every removal back."
    NODES gauge nodes_count "Nodes, and machines without one, by state."
    GROUPS gauge node_groups_count "Autoscaled groups."
    UNSCHEDULABLE gauge unschedulable_pods_count "Pods that wait for a node."
    MAX_NODES gauge max_nodes_count "The sum of the groups' maximums, or the cluster's limit if that is lower."
    CORES gauge cluster_cpu_current_cores "Cores of the nodes that are not being removed."
    MEMORY gauge cluster_memory_current_bytes "Memory of the nodes that are not being removed."
    CORE_LIMITS gauge cpu_limits_cores "The cluster's bounds on cores."
    MEMORY_LIMITS gauge memory_limits_bytes "The cluster's bounds on memory."
    GROUP_MIN gauge node_group_min_count "A group's minimum."
    GROUP_MAX gauge node_group_max_count "A group's maximum."
    GROUP_TARGET gauge node_group_target_count "A group's replicas."
    GROUP_HEALTHY gauge node_group_healthiness "1 while a group is healthy enough to grow."
    GROUP_BACKOFF gauge node_group_backoff_status "1 while a group is backed off."
    LAST_ACTIVITY gauge last_activity "When a part of the work was last done, in Unix seconds."
    DURATION histogram function_duration_seconds "The time that a part of the work takes."
    ERRORS counter errors_total "Failed requests and bad settings."
    SCALED_UP counter scaled_up_nodes_total "Nodes ordered."
    SCALED_UP_GPU counter scaled_up_gpu_nodes_total "GPU nodes ordered."
    SCALED_DOWN counter scaled_down_nodes_total "Nodes removed."
    SCALED_DOWN_GPU counter scaled_down_gpu_nodes_total "GPU nodes removed."
    FAILED_SCALE_UPS counter failed_scale_ups_total "Scale-ups that did not deliver."
    FAILED_GPU_SCALE_UPS counter failed_gpu_scale_ups_total "Scale-ups of GPU groups that did not deliver."
    FAILED_NODES counter failed_node_creations_total "Machines that did not become nodes."
    EVICTED counter evicted_pods_total "Evictions asked for."
    SKIPPED counter skipped_scale_events_count "Groups that a cluster limit held back, counted in each pass."
    UNNEEDED gauge unneeded_nodes_count "Nodes that wait for their removal."
    REMOVING gauge pending_node_deletions "Nodes whose removal is under way."
    UNREMOVABLE gauge unremovable_nodes_count "Nodes that stay, by the number of the reason."
    UNREGISTERED_REMOVED counter old_unregistered_nodes_removed_count "Machines removed for having no node."
    TAINTS gauge node_taints_count "Taints on nodes."
}

metrics! { "bellows_";
    BUILD gauge build_info "Always 1; the label is the version."
    LEADER gauge leader "1 while this process plans."
    PAUSED gauge paused "1 while the policy pauses all scaling."
    COST gauge cluster_cost_per_hour "The price of all nodes, in the currency of the policy's prices."
    UNSYNCED gauge unsynced_kinds "1 for each kind that is not seen fully. No node is removed meanwhile."
    UNREADABLE gauge unreadable_objects "Objects that cannot be decoded."
    DISPUTED gauge disputed_pods "Pods that the scheduler keeps refusing where bellows sees room."
    ACTIONS counter actions_total "Actions, by what came of them."
    EVENTS_DROPPED counter events_dropped_total "Events that were not written."
    DRY_ACTIONS counter dry_run_actions_total "What a dry run would have done."
    DRY_RESIZES counter dry_run_resizes_total "A dry run's resizes against the real ones."
}
