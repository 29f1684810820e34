//! Creates the rush's pods on time, and watches what becomes of them and of the machines.

use std::time::Duration;

use bellows_platform::keys::RUN_TIME;
use bellows_testkit::Rng;
use bellows_testkit::rush::{self, Task};
use futures::{Stream, StreamExt, stream};
use kube::api::{WatchEvent, WatchParams};
use kube::core::Request;
use tokio::sync::mpsc;
use tokio::time::{Instant, interval, sleep_until};

use crate::harness::*;
use crate::history::History;
use crate::host_load;

const PATIENCE: Duration = Duration::from_mins(25);

/// Without an owner, as the runners of GitLab, Jenkins and Prow make them.
pub async fn create_pod(cluster: &TestCluster, number: usize, task: Task) {
    let mut pod = pod(&format!("task-{number}"), json!({ RUN_TIME: format!("{}s", task.run_time.as_secs()) }));
    pod["spec"]["restartPolicy"] = "Never".into();
    pod["spec"]["containers"][0]["resources"]["requests"] = task.size.requests();
    let request = Request::new(PODS).create(&Default::default(), pod.to_string().into()).unwrap();
    cluster.client().request_text(request).await.unwrap();
}

/// Each new version of these objects. A watch that ends is resumed where it was.
fn changes(client: kube::Client, url: &'static str, version: String) -> impl Stream<Item = Value> {
    stream::unfold((client, version, stream::empty().boxed()), move |(client, mut version, mut events)| async move {
        loop {
            match events.next().await {
                Some(Ok(WatchEvent::Added(object) | WatchEvent::Modified(object) | WatchEvent::Deleted(object))) => {
                    let object: Value = object;
                    version = text(&object["metadata"]["resourceVersion"]).into();
                    return Some((object, (client, version, events)));
                }
                Some(Ok(WatchEvent::Bookmark(bookmark))) => version = bookmark.metadata.resource_version,
                Some(Ok(WatchEvent::Error(status))) => panic!("the watch of {url} has lost its place: {status:?}"),
                Some(Err(_)) | None => {
                    let request = Request::new(url).watch(&WatchParams::default(), &version).unwrap();
                    events = client.request_events(request).await.unwrap().boxed();
                }
            }
        }
    })
}

pub async fn play(cluster: &TestCluster, seed: u64) -> History {
    let tasks = rush::tasks(seed, rush::PODS);
    let mut history = History::new(tasks.iter().map(|task| task.size));
    history.note_allocatable(&list(cluster, NODES, "").await[0]);
    let mut watches = Vec::new();
    for url in [PODS, MACHINES, SETS] {
        let request = Request::new(url).list(&Default::default()).unwrap();
        let listed: Value = cluster.client().request(request).await.unwrap();
        items(&listed["items"]).iter().for_each(|object| history.note(object, Duration::ZERO));
        watches.push(changes(cluster.client(), url, text(&listed["metadata"]["resourceVersion"]).into()).boxed());
    }

    let (start, (new_machines, mut to_annotate)) = (Instant::now(), mpsc::unbounded_channel::<String>());
    let create = stream::iter(tasks.into_iter().enumerate()).for_each_concurrent(32, |(number, task)| async move {
        sleep_until(start + task.at).await;
        create_pod(cluster, number, task).await;
    });
    let set_boot_times = async {
        let mut rng = Rng::new(!seed);
        let [shortest, longest] = [rush::BOOT_TIME - rush::BOOT_JITTER, rush::BOOT_TIME + rush::BOOT_JITTER];
        while let Some(machine) = to_annotate.recv().await {
            let seconds = rng.roll(shortest.as_secs() as u32, longest.as_secs() as u32);
            annotate(cluster, MACHINES, &machine, BOOT_TIME, Some(&format!("{seconds}s"))).await;
        }
    };
    let watch = async move {
        let (mut objects, mut minutes) = (stream::select_all(watches), interval(Duration::from_mins(1)));
        while !history.is_over() {
            tokio::select! {
                Some(object) = objects.next() => {
                    if object["kind"] == "Machine" && !history.machines.contains_key(name(&object)) {
                        new_machines.send(name(&object).into()).unwrap();
                    }
                    history.note(&object, start.elapsed());
                }
                _ = minutes.tick() => history.host_loads.push(host_load()),
            }
            assert!(start.elapsed() < PATIENCE, "the rush does not end");
        }
        history.length = start.elapsed();
        history
    };
    tokio::join!(watch, create, set_boot_times).0
}
