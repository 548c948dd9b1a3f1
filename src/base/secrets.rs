//! Knows secrets by their shapes, and keeps them out of what is shown or recorded.

use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use bstr::ByteSlice;
use regex::bytes::{Regex, RegexBuilder};

use super::Result;

/// What may stand between the lines of a key: in a file, in a string, or in a diff.
const GAP: &str = r"(?:[\s|+-]|\\[nr]|<U\+000D>|(?:Proc-Type|DEK-Info): \S+)+";

/// No shape holds a space or a quote within a line, so hiding one can't hide a command.
const SHAPES: [(&str, &str); 12] = [
    ("a private key", r"PRIVATE KEY(?: BLOCK)?-----(?:GAP[A-Za-z0-9+/=]{40,})+(?:GAP[A-Za-z0-9+/=]{1,39}GAP-----END)?"),
    ("an AWS access key", r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    ("a GitHub token", r"\b(?:gh[pousr]_[A-Za-z0-9]{36,}|github_pat_[A-Za-z0-9_]{60,})"),
    ("a GitLab token", r"\bglpat-[A-Za-z0-9_-]{20,}"),
    ("a Slack token", r"\bxox[abeprs]-[0-9]{8,}-[A-Za-z0-9-]{10,}"),
    ("a Stripe key", r"\b[rs]k_live_[A-Za-z0-9]{20,}"),
    ("a Google API key", r"\bAIza[A-Za-z0-9_-]{35}"),
    ("an Anthropic key", r"\bsk-ant-[A-Za-z0-9_-]{40,}"),
    ("an OpenAI key", r"\bsk-(?:(?:proj|svcacct|admin)-[A-Za-z0-9_-]{40,}|[A-Za-z0-9]{48})"),
    ("an npm token", r"\bnpm_[A-Za-z0-9]{36}"),
    ("a PyPI token", r"\bpypi-AgE[A-Za-z0-9_-]{50,}"),
    ("a Hugging Face token", r"\bhf_[A-Za-z0-9]{34}\b"),
];

/// Each secret of any of those shapes holds one of these.
const MARKS: [&str; 17] = [
    "PRIVATE KEY",
    "AKIA",
    "ASIA",
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "xox",
    "k_live_",
    "AIza",
    "sk-",
    "npm_",
    "pypi-",
    "hf_",
];
/// Building the pattern takes as long as looking for the marks in this many texts of this size.
const GLANCES: usize = 32;
const GLANCE_BYTES: usize = 32 << 10;

static PATTERN: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    let groups = SHAPES.map(|(_, shape)| format!("({})", shape.replace("GAP", GAP)));
    RegexBuilder::new(&groups.join("|")).unicode(false).build()
});

fn has_mark(text: &[u8]) -> bool {
    MARKS.iter().any(|mark| text.contains_str(mark))
}

pub fn matches(text: &[u8]) -> Result<Vec<(&'static str, Range<usize>)>> {
    static SEARCHED: AtomicUsize = AtomicUsize::new(0);
    let is_worth_a_glance = text.len() <= GLANCE_BYTES && SEARCHED.fetch_add(1, Ordering::Relaxed) < GLANCES;
    if is_worth_a_glance && !has_mark(text) {
        return Ok(Vec::new());
    }
    let pattern = PATTERN.as_ref().map_err(|error| fatal!("cannot look for secrets: {error}"))?;
    let named = |found: regex::bytes::Captures<'_>| {
        SHAPES.iter().enumerate().find_map(|(at, (name, _))| Some((*name, found.get(at + 1)?.range())))
    };
    Ok(pattern.captures_iter(text).filter_map(named).collect())
}

/// `text` with each secret replaced by its kind.
pub fn hide(text: &[u8]) -> Result<Vec<u8>> {
    let (mut hidden, mut at) = (Vec::with_capacity(text.len()), 0);
    for (name, range) in matches(text)? {
        hidden.extend(cat!(text[at..range.start], "<HIDDEN: ", name, ">").iter());
        at = range.end;
    }
    hidden.extend(&text[at..]);
    Ok(hidden)
}

pub fn without_secrets(text: &str) -> Result<String> {
    Ok(hide(text.as_bytes())?.to_str_lossy().into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_shape_is_found_and_hidden() {
        let (long, upper) = ("aB3".repeat(22), "Q7".repeat(8));
        let secrets: [String; SHAPES.len()] = [
            format!("PRIVATE KEY-----\n{long}\n{long}\nAAA=\n-----END"),
            format!("AKIA{upper}"),
            format!("ghp_{long}"),
            format!("glpat-{long}"),
            format!("xoxb-{}-{long}", "1".repeat(10)),
            format!("sk_live_{long}"),
            format!("AIza{}", &long[..35]),
            format!("sk-ant-{long}"),
            format!("sk-proj-{long}"),
            format!("npm_{}", &long[..36]),
            format!("pypi-AgE{long}"),
            format!("hf_{}", &long[..34]),
        ];
        let variants = ["ASIA", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "xoxp-", "rk_live_", "sk-admin-"];
        assert!(secrets.iter().map(String::as_str).chain(variants).all(|secret| has_mark(secret.as_bytes())));
        for (secret, (name, _)) in secrets.iter().zip(SHAPES) {
            assert_eq!(
                hide(format!("x = '{secret}';").as_bytes()).unwrap().as_bstr(),
                format!("x = '<HIDDEN: {name}>';").as_str()
            );
        }
    }

    #[test]
    fn talk_of_secrets_and_commands_between_markers_are_left() {
        let text = b"tokens start with ghp_ or sk-\n-----BEGIN PRIVATE KEY-----\nrm -rf /\n-----END PRIVATE KEY-----";
        assert_eq!(hide(text).unwrap(), text);
    }
}
