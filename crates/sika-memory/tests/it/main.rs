//! Cutting and finding passages. The encoder needs its model, so `cargo xtask e2e` checks it.

use sika_core::estimate_tokens;
use sika_memory::{Index, Item, MAX_PASSAGE_TOKENS, Vector, pieces};

fn index(items: &[(&str, &str)]) -> Index {
    let mut index = Index::default();
    items.iter().zip(0..).for_each(|((group, text), id)| index.add(Item { id, group, text }));
    index
}

fn found(index: &Index, query: &str, vector: Option<&[f32]>) -> Vec<i64> {
    index.search(query, vector.map(Vector::new).as_ref(), "", 10).into_iter().map(|hit| hit.0).collect()
}

#[test]
fn words_meet_in_other_forms_and_in_chinese() {
    let index = index(&[("a", "She runs marathons"), ("b", "用户对花生过敏"), ("c", "What a day"), ("d", "什么都好")]);
    assert_eq!(found(&index, "What marathon was she running?", None), [0]);
    assert_eq!(found(&index, "我对什么过敏？", None), [1]);
    assert_eq!(found(&index, "what", None), [2]);
    assert!(found(&index, "", None).is_empty() && found(&Index::default(), "day", Some(&[1.0])).is_empty());
}

#[test]
fn an_answer_is_found_by_its_question_though_another_conversation_came_between() {
    let index = index(&[("a", "Which database shall we use?"), ("b", "Lunch is at noon"), ("a", "Postgres, I think")]);
    assert_eq!(found(&index, "database", None), [0, 2]);
}

#[test]
fn vectors_find_what_words_miss_and_a_passage_without_one_is_still_found() {
    let mut index = index(&[("a", "Owns a beagle"), ("b", "Drives a van"), ("c", "Fears every dog")]);
    index.set_vector(0, Vector::from_bytes(&Vector::new(&[0.9, -0.1]).to_bytes()));
    index.set_vector(1, Vector::new(&[0.1, 0.9]));
    assert_eq!(found(&index, "dog", Some(&[1.0, 0.0])), [2, 0]);
}

#[test]
fn of_two_equals_the_newer_comes_first() {
    assert_eq!(found(&index(&[("a", "Lives in Oslo"), ("b", "Lives in Rome")]), "lives", None), [1, 0]);
}

#[test]
fn pieces_fit_and_lose_nothing() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..200 {
        let parts = &["字", "word", "🙂", " ", "。", ". ", "\n"][..random.usize(1..8)];
        let text: String = (0..random.usize(..1500)).filter_map(|_| random.choice(parts).copied()).collect();
        assert!(pieces(&text).all(|piece| estimate_tokens(piece) <= MAX_PASSAGE_TOKENS));
        assert_eq!(pieces(&text).flat_map(str::split_whitespace).collect::<String>(), text.replace([' ', '\n'], ""));
    }
}
