use bellows_core::model::Kind;
use bellows_ingest::dump::{self, Gap};

use crate::dumps::{bytes, stream};

#[test]
fn dumps_of_real_clusters_give_their_known_counts() {
    let Some(dumps) = crate::shared("data/dumps") else { return };
    for (folder, expected) in [
        ("must-gather-clean/must-gather-aws", [6, 237, 2, 6, 8]),
        ("must-gather-clean/must-gather-vsphere", [6, 247, 1, 6, 7]),
        ("must-gather-clean/must-gather-metal", [6, 234, 0, 0, 10]),
        ("insights-operator", [2, 33, 3, 6, 1]),
        ("oc", [84, 0, 0, 0, 0]),
        // Its two lists have 13 nodes, of which six are in both.
        ("troubleshoot", [7, 11, 0, 0, 0]),
        ("static-kas", [1, 3, 0, 0, 0]),
    ] {
        let dump = dump::read(&[dumps.join(folder)], |_| {}).unwrap();
        let kinds = [Kind::Node, Kind::Pod, Kind::MachineSet, Kind::Machine, Kind::PodDisruptionBudget];
        assert_eq!(kinds.map(|kind| dump.counts.get(&kind).copied().unwrap_or(0)), expected, "{folder}");
        assert_eq!((&dump.broken[..], dump.snapshot.unreadable().next()), (&[][..], None), "{folder}");
        assert!(dump.snapshot.pods().all(|pod| pod.attributes.unreadable.is_none()), "{folder}");
        assert!(dump.snapshot.unsynced().next().is_some(), "{folder} is partial, so no node may be called removable");
        assert!(bytes(&stream("saved", &bytes(&dump)).unwrap()) == bytes(&dump), "{folder}");
        if folder.starts_with("must-gather") {
            assert!(dump.gaps.contains(&Gap::NoApplicationPods) && dump.context.platform.is_some());
            // The real scheduler placed these pods, so by our sums they must fit.
            assert!(
                dump.snapshot.nodes().all(|node| node.allocatable.covers(&dump.snapshot.load(&node.name).requested))
            );
        }
    }
}
