//! Random graphs, with random delays and kills.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sika_core::{BlobId, Event, FlowEvent, StepChange, Stop};
use sika_workflow::{Edge, Halt, Join, Node, Reducer, Step, Workflow};

use crate::rig::Thread;

#[derive(Deserialize, JsonSchema)]
struct Seen {
    log: Vec<String>,
    total: u64,
    last: Option<String>,
}

/// All of it depends on all that the node saw, so any difference in a view shows in the result.
#[derive(Serialize, JsonSchema)]
struct Written {
    log: String,
    total: u64,
    last: String,
}

/// The id of each step that ran, with the log that it saw.
type Calls = Arc<Mutex<Vec<(String, Vec<String>)>>>;

fn worker(calls: &Calls, timing: &Arc<Mutex<Rng>>, fails: bool) -> Node {
    let (calls, timing) = (calls.clone(), timing.clone());
    Node::function(move |seen: Seen, step: Step| {
        let digest = BlobId::of(format!("{:?}", (&step.id, &seen.log, seen.total, &seen.last)).as_bytes());
        let (total, delay) = (u64::from(digest.as_str().as_bytes()[0]), timing.lock().u64(..50));
        calls.lock().push((step.id.clone(), seen.log));
        async move {
            tokio::time::sleep(Duration::from_millis(delay)).await;
            if fails && total % 2 == 0 {
                return Err(Halt::failed("on purpose"));
            }
            Ok(Written { log: step.id, total, last: digest.as_str()[..8].into() })
        }
    })
}

/// Forks, joins, conditions, error edges, maps, sub-workflows, and cycles that nest and overlap.
fn tangle(rng: &mut Rng, calls: &Calls, timing: &Arc<Mutex<Rng>>, depth: u32) -> Workflow {
    let (size, name) = (rng.usize(1..10), |node: usize| format!("n{node}"));
    let mut builder = Workflow::builder(&format!("w{}", rng.u32(..))).concurrency(rng.usize(1..6));
    let parents: Vec<usize> = (0..size).map(|node| rng.usize(..node.max(1))).collect();
    for place in 0..size {
        let mut node = match rng.u8(..8) {
            0 if depth < 2 => Node::workflow(tangle(rng, calls, timing, depth + 1), &[]).set("log", "{{ result.log }}"),
            1 => worker(calls, timing, true).for_each("range(total % 4) | list").on_error("end"),
            2 if place + 1 < size => worker(calls, timing, true).on_error(&name(rng.usize(place + 1..size))),
            3 => worker(calls, timing, false).join(Join::All),
            _ => worker(calls, timing, false),
        };
        for (target, parent) in parents.iter().enumerate() {
            if (target > place && *parent == place) || rng.u8(..6) == 0 {
                let edge = match rng.u8(..6) {
                    0 => Edge::to(&name(target)).when("total % 2 == 0"),
                    1 => Edge::to(&name(target)).otherwise(),
                    _ => Edge::to(&name(target)),
                };
                node = node.next(if target <= place { edge.at_most(rng.u32(1..3)) } else { edge });
            }
        }
        builder = builder.node(&name(place), node.priority(rng.i32(0..3)));
    }
    builder
        .reducer("log", Reducer::Append)
        .reducer("total", Reducer::Sum)
        .reducer("last", Reducer::Replace)
        .build()
        .unwrap()
}

/// The ids of the steps whose end is in the journal.
fn finished(events: Vec<Event>) -> BTreeSet<String> {
    let (mut ids, mut ended) = (BTreeSet::new(), HashMap::<String, u32>::new());
    for event in events {
        if let Event::Flow { flow, event } = event
            && let FlowEvent::Step { node, item, change: StepChange::Finished(_) } = &*event
        {
            let visits = ended.entry(format!("{flow}/{node}")).or_default();
            let id = format!("{flow}/{node}.{}{}", *visits + 1, item.map_or(String::new(), |item| format!(".{item}")));
            *visits += u32::from(item.is_none());
            assert!(ids.insert(id), "a step finished twice");
        }
    }
    ids
}

/// Runs to the end through any number of deaths, and checks that no life repeats a finished step.
async fn survive(thread: &Thread, calls: &Calls, rng: &mut Rng) -> (Value, usize) {
    for kills in 0.. {
        let (done, called) = (finished(thread.world.events()), calls.lock().len());
        *thread.world.commits_left.lock() = Some(rng.usize(..12));
        let ended = tokio::time::timeout(Duration::from_millis(rng.u64(..300)), thread.go()).await;
        for (id, _) in &calls.lock()[called..] {
            assert!(!done.contains(id), "{id} ran again after it had finished");
        }
        match ended {
            Ok(Ok(state)) => return (state, kills),
            Ok(Err(Halt::Stop(Stop::Journal(_)))) | Err(_) => {}
            Ok(Err(other)) => panic!("{other:?}"),
        }
    }
    unreachable!()
}

#[tokio::test(start_paused = true)]
async fn neither_kills_nor_timing_change_the_result() {
    let (mut all_kills, mut repeats) = (0, 0);
    for seed in 0..60 {
        let (mut rng, calls, timing) =
            (Rng::with_seed(seed), Calls::default(), Arc::new(Mutex::new(Rng::with_seed(seed))));
        let workflow = tangle(&mut rng, &calls, &timing, 0);
        let calm = Thread::new(&workflow, json!({}));
        let expected = calm.go().await.unwrap();
        let expected_calls: BTreeSet<_> = calls.lock().drain(..).collect();

        let troubled = Thread::new(&workflow, json!({}));
        let (state, kills) = survive(&troubled, &calls, &mut rng).await;
        assert_eq!(state, expected, "seed {seed}");
        assert_eq!(calls.lock().drain(..).collect::<BTreeSet<_>>(), expected_calls, "seed {seed}");
        assert_eq!(finished(troubled.world.events()), finished(calm.world.events()), "seed {seed}");
        all_kills += kills;
        repeats += expected_calls.iter().filter(|(id, _)| id.ends_with(".2")).count();
    }
    assert!(all_kills > 200 && repeats > 40, "the graphs were too tame: {all_kills} kills, {repeats} repeats");
}

/// Against a plain model: a node runs if a taken edge leads to it, and sees exactly the nodes upstream that ran.
#[tokio::test(start_paused = true)]
async fn a_node_runs_after_all_that_lead_to_it_and_sees_no_others() {
    for seed in 0..60 {
        let (mut rng, calls, timing) =
            (Rng::with_seed(seed), Calls::default(), Arc::new(Mutex::new(Rng::with_seed(seed))));
        let size = rng.usize(2..16);
        let mut nodes: Vec<Node> = (0..size).map(|_| worker(&calls, &timing, false)).collect();
        let (mut runs, mut upstream) = (vec![true], vec![BTreeSet::new()]);
        for target in 1..size {
            let sources: BTreeSet<usize> = (0..rng.usize(1..4)).map(|_| rng.usize(..target)).collect();
            let (mut called, needs_all) = (Vec::new(), rng.u8(..4) == 0);
            for &source in &sources {
                let holds = rng.u8(..4) > 0;
                nodes[source].spec.next.push(Edge::to(&format!("n{target}")).when(&holds.to_string()));
                called.push(holds && runs[source]);
            }
            nodes[target].spec.join = if needs_all { Join::All } else { Join::Any };
            runs.push(if needs_all { !called.contains(&false) } else { called.contains(&true) });
            upstream
                .push(sources.iter().flat_map(|source| upstream[*source].iter().chain([source]).copied()).collect());
        }
        let builder = Workflow::builder("dag").reducer("log", Reducer::Append).reducer("total", Reducer::Sum);
        let builder = nodes
            .into_iter()
            .enumerate()
            .fold(builder, |builder, (place, node)| builder.node(&format!("n{place}"), node));
        let (state, _) = survive(&Thread::new(&builder.build().unwrap(), json!({})), &calls, &mut rng).await;

        let id = |node: &usize| runs[*node].then(|| format!("/n{node}.1"));
        let sorted = |mut ids: Vec<String>| (ids.sort(), ids).1;
        let expected: BTreeSet<_> = (0..size)
            .filter_map(|node| Some((id(&node)?, sorted(upstream[node].iter().filter_map(id).collect()))))
            .collect();
        let seen: BTreeSet<_> = calls.lock().drain(..).map(|(id, log)| (id, sorted(log))).collect();
        assert_eq!(seen, expected, "seed {seed}");
        assert_eq!(state["log"].as_array().unwrap().len(), expected.len(), "seed {seed}");
    }
}
