use super::*;

/// 500 tools, of which a few are about something.
async fn crowded() -> FakeMcp {
    let real = [
        ("createPullRequest", "Opens a pull request in a repository"),
        ("maps_weather", "根据城市名称查询指定城市的天气"),
        ("send_email", "Sends an email to the given recipients"),
    ];
    let filler = (real.len()..500)
        .map(|number| (format!("ledger_{number}"), format!("Reads the entries of ledger number {number}")));
    let tools = real.into_iter().map(|(name, about)| (name.into(), about.into())).chain(filler).collect();
    FakeMcp::start(McpSettings { tools, ..Default::default() }).await
}

fn search(query: &str) -> Turn {
    Turn::call("tool_search", json!({"query": query}))
}

fn shown(played: &Played, step: usize) -> Vec<String> {
    let request = &played.script.requests()[step];
    let names = items(&request["tools"]).iter().map(|tool| text(&tool["function"]["name"]).to_owned());
    names.filter(|name| name.starts_with("s_")).collect()
}

#[tokio::test]
async fn hundreds_of_tools_add_under_two_kilobytes_to_the_first_request() {
    let (server, mut rig) = (crowded().await, Rig::with_mcp(PLAIN, json!({})).await);
    let bare = rig.play([done()], PLAIN).await.script.exchanges()[0].bytes;
    let described = json!({"url": server.url("/mcp"), "description": "很长的说明".repeat(40)});
    for count in [1, 3] {
        rig.set_servers((0..count).map(|number| (format!("server-{number}"), described.clone())).collect());
        rig.thread = rig.server.thread().await;
        let script = rig.play([done()], PLAIN).await.script;
        assert!(offered(&script).contains(&"tool_search".into()));
        let growth = script.exchanges()[0].bytes - bare;
        assert!(growth < 2000, "{growth}");
    }
}

#[tokio::test]
async fn a_search_in_either_language_promotes_the_best_few_for_good() {
    let server = crowded().await;
    let mut rig = Rig::with_mcp(PLAIN, json!({"s": remote(&server)})).await;
    let side_by_side = search("北京天气").and_call("tool_search", json!({"query": "发送邮件"}));
    let turns = [
        search("open pull requests"),
        side_by_side,
        call("s_maps_weather"),
        search("zebra"),
        search("select:s_ledger_7"),
        done(),
    ];
    let played = rig.play(turns, PLAIN).await;
    assert!(shown(&played, 0).is_empty());
    assert_has(played.result(0), "s_createPullRequest (1.00)");
    assert_eq!(shown(&played, 2), ["s_createPullRequest", "s_maps_weather", "s_send_email"]);
    assert_eq!(played.result(2), "ran maps_weather");
    assert_has(played.result(3), "Nothing matches");

    rig.server.restart().await;
    assert_eq!(shown(&rig.play([done()], PLAIN).await, 0).len(), 4);
}

#[tokio::test]
async fn routing_keywords_and_a_right_guess_promote_too() {
    let server = crowded().await;
    let routing = json!({"maps_weather": {"routing": {"mode": "prefer", "keywords": ["下雨"]}}});
    let rig = Rig::with_mcp(PLAIN, json!({"s": {"url": server.url("/mcp"), "tools": routing}})).await;
    let script = rig.model.script([call("s_send_email"), done()]);
    let played = rig.say(&format!("明天下雨吗 {}", script.prompt()), script, PLAIN).await;
    assert_eq!(shown(&played, 0), ["s_maps_weather"]);
    assert_eq!(played.result(0), "ran send_email");
    assert_eq!(shown(&played, 1), ["s_maps_weather", "s_send_email"]);
}
