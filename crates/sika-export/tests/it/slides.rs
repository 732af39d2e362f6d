use super::*;

async fn slides(markdown: &str) -> Vec<String> {
    let mut parts = parts(markdown, "a.pptx").await;
    (1..).map_while(|number| parts.remove(&format!("ppt/slides/slide{number}.xml"))).collect()
}

#[tokio::test]
async fn headings_and_rules_start_slides_and_comments_are_notes() {
    let markdown = "# Deck\n\nBy us\n\n## Part\n\n## One\n\n- a\n\n<!-- Notes: Say hello -->\n\n---\n\nUntitled\n\n---\n\n## Two\n\nb";
    let texts: Vec<String> = slides(markdown).await.iter().map(|xml| words(xml)).collect();
    assert_eq!(texts, ["DeckBy us", "Part", "Onea3", "Untitled4", "Twob5"]);
    assert_eq!(words(&parts(markdown, "a.pptx").await["ppt/notesSlides/notesSlide3.xml"]), "Say hello");
    assert!(!text(markdown, "a.html").await.contains("hello"));
}

#[tokio::test]
async fn what_does_not_fit_goes_on_and_nothing_is_lost_or_repeated() {
    let each = |line: fn(usize) -> String| (0..60).map(line).collect::<String>();
    let bodies = [
        each(|n| format!("1. w{n}w\n")),
        each(|n| format!("w{n}w is one of many sentences in a single paragraph. ")),
        each(|n| format!("w{n}w是同一个很长的段落里的许多句子之一。")),
        format!("|Head|\n|-|\n{}", each(|n| format!("|w{n}w|\n"))),
        format!("```\n{}```", each(|n| format!("w{n}w\n"))),
    ];
    for body in bodies {
        let slides = slides(&format!("## Long\n\n{body}")).await;
        assert!((2..=8).contains(&slides.len()), "{} slides for {body}", slides.len());
        let all: String = slides.iter().map(|xml| words(xml)).collect();
        assert!((0..60).all(|n| all.matches(&format!("w{n}w")).count() == 1), "{all}");
        assert_eq!(all.matches("Long").count(), slides.len());
        assert_eq!(all.matches("Head").count(), if body.starts_with('|') { slides.len() } else { 0 });
        assert!(!slides[1].contains("startAt=\"1\""), "the numbers start again");
    }
}

#[tokio::test]
async fn many_formulas_with_chinese_share_one_copy_of_its_font() {
    let source = Source::new(&"$$\\text{成本} = 1$$\n\n".repeat(100), |_| Ok(Vec::new())).unwrap();
    let limits = Limits { memory_bytes: 256 << 20, ..Limits::default() };
    assert_eq!(export(source, "a.pptx", &Speech::default(), limits).await.err(), None);
}
