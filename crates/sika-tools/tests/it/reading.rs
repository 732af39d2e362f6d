use proptest::prelude::*;
use serde_json::json;
use sika_sandbox::SandboxConfig;

use crate::fixture::{CHINESE, Fixture, block_on, encodings, seeded};

pub fn with_pages_of(read_file_output_max_chars: usize) -> Fixture {
    Fixture::with(SandboxConfig { read_file_output_max_chars, ..SandboxConfig::default() })
}

#[tokio::test]
async fn either_end_of_a_range_may_be_left_out() {
    let fixture = Fixture::new();
    fixture.put("f", "one\r\ntwo\nthree");
    fixture.put("empty", "");
    for (arguments, text) in [
        (json!({"path": "f"}), "one\ntwo\nthree"),
        (json!({"path": "f", "start_line": 2}), "two\nthree"),
        (json!({"path": "f", "end_line": 1}), "one\n"),
        (json!({"path": "f", "start_line": 2, "end_line": 2}), "two\n"),
        (json!({"path": "f", "start_line": 0, "end_line": -1}), "one\ntwo\nthree"),
        (json!({"path": "empty"}), "[The file is empty]"),
    ] {
        assert_eq!(fixture.ok("read_file", arguments).await, text);
    }
    fixture.fails("read_file", json!({"path": "f", "start_line": 9}), "ends at line 3").await;
    fixture.fails("read_file", json!({"path": "f", "start_line": 3, "end_line": 2}), "before start_line").await;
    fixture.fails("read_file", json!({"path": "gone"}), "does not exist").await;
}

#[tokio::test]
async fn text_is_read_in_the_encoding_that_it_has() {
    let fixture = Fixture::new();
    for bytes in encodings(CHINESE) {
        fixture.put("f", bytes);
        assert!(fixture.ok("read_file", json!({"path": "f"})).await.starts_with(CHINESE));
    }
    fixture.put("f", b"Le caf\xe9 est ferm\xe9");
    assert_eq!(fixture.ok("read_file", json!({"path": "f"})).await, "Le café est fermé\n[Read as windows-1252]");

    fixture.put("f", encoding_rs::GBK.encode(&format!("{}{CHINESE}", "ascii\n".repeat(50_000))).0);
    let late = fixture.ok("read_file", json!({"path": "f", "start_line": 50_001})).await;
    assert_eq!(late, format!("{CHINESE}[Read as GBK]"));
}

#[tokio::test]
async fn a_binary_file_is_called_so() {
    let fixture = Fixture::new();
    for bytes in [&b"PK\x03\x04\x14\0\0\0"[..], b"\x89PNG\r\n\x1a\n\0\0"] {
        fixture.put("f", bytes);
        fixture.fails("read_file", json!({"path": "f"}), "is binary").await;
    }
}

#[tokio::test]
async fn an_endless_line_is_cut_between_characters() {
    let fixture = with_pages_of(5);
    fixture.put("f", format!("{}\nnext", "码".repeat(100_000)));
    let note = "[Line 1 is cut at 5 characters. Use bash for the rest of it, or continue with start_line=2]";
    assert_eq!(fixture.ok("read_file", json!({"path": "f"})).await, format!("码码码码码\n{note}"));
    assert_eq!(fixture.ok("read_file", json!({"path": "f", "start_line": 2})).await, "next");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn following_the_notes_gives_the_whole_file(text in "([a码😀]{0,8}\n){1,20}[a码]{0,3}", page in 8..30usize) {
        let fixture = with_pages_of(page);
        fixture.put("f", &text);
        let (mut seen, mut next) = (String::new(), Some(1));
        while let Some(start_line) = next {
            let output = block_on(fixture.ok("read_file", json!({"path": "f", "start_line": start_line})));
            let (lines, note) = output.split_once('[').unwrap_or((&output, ""));
            prop_assert!(lines.chars().count() <= page + 1);
            seen.push_str(lines);
            next = note.split_once('=').map(|(_, line)| line.trim_end_matches(']').parse::<u64>().unwrap());
        }
        prop_assert_eq!(seen, text);
    }
}
