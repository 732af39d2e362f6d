//! Times one graph over the real store, and prints the seconds: `speed loop|chain|map|branches SIZE`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sika_core::{Run, RunId, ThreadId, ThreadState, async_trait};
use sika_store::{NewThread, Store};
use sika_workflow::{Breakpoints, Builder, Edge, Engine, Halt, Host, Node, Reducer, Step, Values, Work, Workflow};

#[derive(Serialize, Deserialize, JsonSchema)]
struct Count {
    count: u32,
}

#[derive(Deserialize, JsonSchema)]
struct Item {
    item: u32,
}

#[derive(Serialize, JsonSchema)]
struct Square {
    squares: u32,
    count: u32,
}

/// These graphs ask nothing of the outside.
struct Closed;

#[async_trait]
impl Host for Closed {
    async fn perform(&self, _: Work, _: &Step) -> Result<Value, Halt> {
        Err(Halt::failed("only functions run here"))
    }

    async fn recall(&self, _: &str) -> Result<Option<Value>, Halt> {
        Ok(None)
    }

    async fn remember(&self, _: &str, _: &Value, _: Duration) -> Result<(), Halt> {
        Ok(())
    }
}

fn counter(millis: u64) -> Node {
    Node::function(move |_: Count, _| async move {
        if millis > 0 {
            tokio::time::sleep(Duration::from_millis(millis)).await;
        }
        Ok(Count { count: 1 })
    })
}

/// Each graph counts to `size`.
fn graph(shape: &str, size: u32) -> Option<Builder> {
    let builder = Workflow::builder(shape).reducer("count", Reducer::Sum);
    Some(match shape {
        "loop" => {
            builder.node("step", counter(0).next(Edge::to("step").when(&format!("count < {size}")).at_most(size)))
        }
        "chain" => (1..=size).fold(builder, |builder, place| {
            let next = if place < size { (place + 1).to_string() } else { "end".into() };
            builder.node(&place.to_string(), counter(0).next(next.as_str()))
        }),
        "map" => {
            let square = Node::function(async |Item { item }, _| Ok(Square { squares: item * item, count: 1 }));
            builder
                .reducer("squares", Reducer::Append)
                .node("square", square.for_each(&format!("range({size}) | list")))
        }
        "branches" => {
            let first = builder.start("a1").node("a1", counter(1000).next("a2")).node("a2", counter(100));
            first.start("b1").node("b1", counter(100).next("b2")).node("b2", counter(1000))
        }
        _ => return None,
    })
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [shape, size] = arguments.as_slice() else { return Err("give a shape and a size".into()) };
    let (size, folder, thread): (u32, _, _) = (size.parse()?, tempfile::tempdir()?, ThreadId::random());
    let workflow = graph(shape, size).ok_or("there is no such shape")?.build()?;
    let store = Store::open(folder.path())?;
    store.create_thread(thread.clone(), NewThread::default()).await?;

    let began = Instant::now();
    let run = Run::new(RunId::random(), thread, ThreadState::default(), Arc::new(store), Default::default());
    run.append([workflow.begin(Values::new())?]).await?;
    let ended = Engine::new(run, Arc::new(Closed)).resume(workflow.functions.clone(), &Breakpoints::default()).await;
    let took = began.elapsed();
    assert_eq!(ended.map_err(|halt| format!("{halt:?}"))?["count"], size);
    println!("{}", took.as_secs_f64());
    Ok(())
}
