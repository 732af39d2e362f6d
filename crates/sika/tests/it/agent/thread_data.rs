use super::rig::*;

#[tokio::test]
async fn the_date_is_a_note_so_that_threads_share_their_system_prompt() {
    let mut rig = Rig::start(PLAIN).await;
    let first = rig.play([write("a", "x"), done()], PLAIN).await.script;
    rig.thread = rig.server.thread().await;
    let second = rig.play([read("a"), done()], PLAIN).await;
    let system = &first.requests()[0]["messages"][0];
    assert_eq!(*system, second.script.requests()[0]["messages"][0]);
    assert_lacks(system.to_string(), "Today is");
    assert_has(last_seen(&first), "Today is");
    assert_has(second.result(0), "Error");
}
