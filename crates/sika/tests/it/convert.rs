//! `sika convert`.

use std::process::Command;

use sika_samples::{Page, pdf};

/// The exit code, stdout and stderr.
fn convert(pages: &[Page]) -> (Option<i32>, String, String) {
    let folder = tempfile::tempdir().expect("a temporary folder");
    std::fs::write(folder.path().join("报告.pdf"), pdf("", pages)).expect("a file");
    let output =
        Command::new(crate::SIKA).args(["convert", "报告.pdf"]).current_dir(&folder).output().expect("it runs");
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    (output.status.code(), text(&output.stdout), text(&output.stderr))
}

#[test]
fn markdown_goes_to_stdout_and_what_it_lacks_to_stderr() {
    let (code, markdown, said) = convert(&[Page::Text("摘要".into(), vec!["收入持续增长。".into()]), Page::Scan]);
    assert_eq!(code, Some(0));
    assert!(markdown.starts_with("<!-- Page 1 -->\n\n# 摘要\n\n收入持续增长。\n\n<!-- Page 2 -->\n"), "{markdown}");
    assert_eq!(said, "warning: It takes OCR to read all of page 2 of 2\n");
}

#[test]
fn a_scan_fails_with_the_cause() {
    let (code, markdown, said) = convert(&[Page::Scan]);
    assert_eq!((code, markdown.as_str()), (Some(1), ""));
    assert!(said.starts_with("error: cannot convert 报告.pdf: it has no text"), "{said}");
}
