//! What must not be remembered: secrets, and words that are not the user's.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use sika_core::rank::terms;

static SECRET: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = [
        r"\b(?:sk|pk|rk|xox[a-z]|glpat|tvly)-[A-Za-z0-9_-]{16,}",
        r"\b(?:gh[pousr]|github_pat|hf|sk_live|sk_test|gsk|sika)_[A-Za-z0-9_]{20,}",
        r"\b(?:AKIA|ASIA|LTAI|AKID|AIza)[A-Za-z0-9_-]{12,}",
        r"\beyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_.-]{16,}",
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----[A-Za-z0-9+/=\s]*",
        r"://[!-.0-9;-~]+:[!-.0-~]+@",
        r"(?i:bearer) [A-Za-z0-9._~+/-]{20,}",
        // A card's number, or a Chinese identity card's.
        r"\b[3-6][0-9]{3}(?:[ -]?[0-9]{4}){3}\b|\b[0-9]{6}(?:19|20)[0-9]{9}[0-9Xx]\b",
        r"(?i:password|passwd|passphrase|passcode)(?: for [ -~]{1,40}?)?(?: is | *[:=] *)[!-~]{4,}",
        r"(?i:api[ _-]?key|secret|token|\bpin)(?: is | *[:=] *)[!-~]*[0-9][!-~]{3,}",
        r"(?u:密码|口令|密钥|秘钥|令牌|验证码)(?u:是|为|：|[:= ])+[!-~]{4,}",
    ];
    // Word edges are ASCII's, since Chinese puts no space before a key.
    Regex::new(&format!("(?-u:{})", shapes.join("|"))).expect("the pattern is valid")
});

pub fn without_secrets(text: &str) -> Cow<'_, str> {
    SECRET.replace_all(text, "[secret]")
}

pub fn has_secret(text: &str) -> bool {
    SECRET.is_match(text)
}

/// Who has used which words in a conversation.
#[derive(Default)]
pub struct Voices {
    user: HashSet<String>,
    others: HashSet<String>,
}

impl Voices {
    pub fn user_said(&mut self, text: &str) {
        self.user.extend(telling_terms(text));
    }

    pub fn other_said(&mut self, text: &str) {
        self.others.extend(telling_terms(text));
    }

    /// False for a text that owes more of its words to a page, a file or a reply than to the user.
    pub fn is_users(&self, text: &str) -> bool {
        let terms = telling_terms(text);
        let own = terms.iter().filter(|term| self.user.contains(*term)).count();
        own >= terms.iter().filter(|term| !self.user.contains(*term) && self.others.contains(*term)).count()
    }
}

/// How much of `fact` a text repeats, from 0 to 1.
pub fn overlap(fact: &str, text: &str) -> f32 {
    let fact = telling_terms(fact);
    fact.intersection(&telling_terms(text)).count() as f32 / fact.len().max(1) as f32
}

/// Without the word that nearly every fact starts with.
fn telling_terms(text: &str) -> HashSet<String> {
    terms(&text.replace("用户", " ")).into_iter().filter(|term| term != "user").collect()
}
