//! What `bellows install` checks first. Each refusal, and a dry run, leaves the cluster as it was.

use super::{INSTALL, installed, stock_operator_deployment};
use crate::harness::*;
use crate::operator_cluster::*;

pub async fn nothing_changes_until_all_is_in_order(cluster: &OperatorCluster) {
    let user = &cluster.user;
    user.refused(INSTALL, "use the Helm chart");
    cluster.add([stock_operator_deployment(0)]).await;
    user.refused(INSTALL, "has no available pod");
    scale(cluster, OWN_DEPLOYMENTS, "cluster-autoscaler-operator", 1).await;
    let dry_run = || user.feed(&format!("{INSTALL} --dry-run"), "");
    eventually("a dry run", true, async || dry_run().succeeded).await;
    let ran = dry_run();
    assert!(
        ran.out.contains("ClusterAutoscaler default would be deleted") && ran.out.contains(r#""maxNodesTotal":40"#),
        "{ran:?}"
    );
    assert!(ran.err.contains("argocd.argoproj.io/tracking-id"), "{ran:?}");

    user.refused("bellows install", "give --image");
    user.refused(&format!("{INSTALL} --extra-arg=--leader-elect=false"), "share the Lease");
    user.refused(&format!("{INSTALL} --extra-arg=--scan-interval=soon"), "--scan-interval");
    let reader = cluster.kubeconfig_of(NAMESPACE, "cluster-autoscaler");
    user.refused(&format!("{INSTALL} --kubeconfig {}", reader.display()), "forbidden");
    user.run("oc create clusterrole bellows-operator --verb=get --resource=pods");
    user.refused(INSTALL, "ClusterRole bellows-operator exists and is not from `bellows install`");
    assert!(user.run("bellows uninstall").contains("nothing to remove"));
    user.run("oc delete clusterrole bellows-operator");
    scale(cluster, OWN_DEPLOYMENTS, AUTOSCALER, 0).await;
    user.refused(INSTALL, "is scaled to 0");
    scale(cluster, OWN_DEPLOYMENTS, AUTOSCALER, 1).await;

    let manifests = user.run(&format!("{INSTALL} --manifests"));
    assert!(manifests.contains("maxNodesTotal: 40") && !manifests.contains("argocd"));
    assert_eq!(installed(cluster), "");
}
