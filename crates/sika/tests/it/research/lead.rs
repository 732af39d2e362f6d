//! The lead agent's citations, in its answer and in its files.

use serde_json::json;
use sika_testkit::Turn;

use super::{World, assert_has, output_text, passage};
use crate::SIKA;

#[tokio::test]
async fn an_answer_goes_back_for_repair_and_may_cite_a_subagents_page_and_an_upload() {
    let world = World::new().await;
    let (harvest, invented) = (world.url("harvest"), world.url("invented"));
    let child = world.model.script([world.fetch("harvest"), Turn::say(format!("See {invented}"))]);
    let mended = format!(
        "Up[^1], in our fields too[^2].\n\n[^1]: [Harvest]({harvest}/?utm_source=x#top) “Spring Harvest rose by 12.5%”\n\
         [^2]: [Notes](/mnt/user-data/uploads/my%20notes.txt) “our yield was up”"
    );
    let script = world.model.script([
        Turn::call("task", json!({"prompt": child.prompt()})),
        Turn::say(format!("Up [citation:Harvest]({harvest} \"rose by 21.5%\"), says [a study]({invented}).")),
        Turn::say(&mended),
    ]);
    let server = world.home.serve(SIKA).await;
    let thread = server.thread().await;
    server.upload(&thread, &[("my notes.txt", "Our yield\r\nwas up.")]).await;
    server.settled(&server.start(&thread, &script.prompt(), json!({"context": {"mode": "ultra"}})).await).await;

    let note = script.requests()[2]["messages"].as_array().unwrap().last().unwrap().to_string();
    assert_has(&note, &["rose by 21.5%`: the quote is not in", "/invented`: this source was not read"]);
    assert_eq!(server.messages(&thread).await.last().unwrap()["content"], mended);
    assert_eq!(script.requests().len(), 3);

    let found = passage(&server, &thread, &harvest, "4,800 tonnes the farm ministry").await["passage"].take();
    assert_eq!((&found["title"], &found["quote"]), (&json!("Harvest 2025"), &json!("4,800 tonnes, the farm ministry")));
    assert_has(found["before"].as_str().unwrap(), &["The spring harvest rose"]);
    assert_eq!(passage(&server, &thread, &harvest, "fell by 12.5%").await["flaw"], "quote_not_found");
    assert_eq!(passage(&server, &server.thread().await, &harvest, "").await["flaw"], "not_read");
}

#[tokio::test]
async fn what_still_fails_is_marked_in_the_report_its_export_and_the_streamed_answer() {
    let world = World::new().await;
    let [harvest, down, unread] = ["harvest", "down", "unread"].map(|page| world.url(page));
    let report = format!(
        "# Tea\n\nA[^1] b[^2] c[^3]. Also [a lead]({unread}).\n\n[^1]: [Harvest]({harvest}) “a long running drought”\n\
         [^2]: [Down]({down}) “Exports doubled”\n[^3]: [Unread]({unread}) “anything”\n"
    );
    let write = |name: &str| {
        Turn::call("write_file", json!({"path": format!("/mnt/user-data/outputs/{name}"), "content": report}))
    };
    let export =
        Turn::call("export", json!({"path": "/mnt/user-data/outputs/a.md", "output": "/mnt/user-data/outputs/a.html"}));
    let script = world.model.script([
        Turn::call("web_search", json!({"query": "tea"})),
        world.fetch("harvest").and_call("web_fetch", json!({"url": down})),
        write("a.md"),
        write("b.md"),
        export.clone(),
        export.clone(),
        export,
        Turn::say(format!("今年的出口翻了一番，详见[这篇报道]({down})。")),
    ]);
    let server = world.home.serve(SIKA).await;
    let thread = server.thread().await;
    let answer = server.stream(&thread, &script.prompt(), json!({})).await.answer().await;

    assert_has(&answer, &["**未核实的引用**", "/down`: 这个来源未能读取"]);
    assert_has(&script.results(4)[0], &["not exported"]);
    let marked = report.replace("doubled”", "doubled” (unverified)").replace("anything”", "anything” (unverified)");
    assert_eq!(output_text(&server, &thread, "a.md").await, marked);
    assert_eq!(output_text(&server, &thread, "b.md").await, marked);
    assert_eq!(output_text(&server, &thread, "a.html").await.matches("(unverified)").count(), 2);
}

#[tokio::test]
async fn a_link_in_a_thread_that_was_never_on_the_web_is_left_alone() {
    let world = World::new().await;
    let answer = format!("Get it from [the site]({}).", world.url("download"));
    let script = world.model.script([Turn::say(&answer)]);
    let server = world.home.serve(SIKA).await;
    assert_eq!(server.stream(&server.thread().await, &script.prompt(), json!({})).await.answer().await, answer);
    assert_eq!(script.requests().len(), 1);
}
