use super::rig::*;

#[tokio::test]
async fn the_agent_is_told_of_each_upload_once() {
    let rig = Rig::start(PLAIN).await;
    rig.server.upload(&rig.thread, &[("销售.csv", "a,b\n")]).await;
    rig.play([done()], PLAIN).await;
    rig.server.upload(&rig.thread, &[("notes.txt", "x")]).await;
    let context = last_seen(&rig.play([done()], PLAIN).await.script);
    for path in ["/mnt/user-data/uploads/销售.csv", "/mnt/user-data/uploads/notes.txt"] {
        assert_eq!(context.matches(path).count(), 1, "{context}");
    }
    assert_lacks(rig.state().await["values"]["messages"].to_string(), "has uploaded");
}

#[tokio::test]
async fn a_long_list_is_cut_short_with_a_count_of_the_rest() {
    let rig = Rig::start(PLAIN).await;
    for number in 0..23 {
        rig.server.upload(&rig.thread, &[(&format!("{number}.txt"), "x")]).await;
    }
    assert_has(last_seen(&rig.play([done()], PLAIN).await.script), "and 3 more");
}
