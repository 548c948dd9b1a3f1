//! Knows secrets by their shapes, and keeps them out of what is shown or recorded.

use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use bstr::ByteSlice;
use regex::bytes::{Regex, RegexBuilder};

use super::Result;

/// What may stand between the lines of a key: in a file, in a string, or in a diff.
const GAP: &str = r"(?:[\s|+-]|\\[nr]|<U\+000D>|(?:Proc-Type|DEK-Info): \S+)+";

struct Shape {
    name: &'static str,
    /// Each secret of this shape holds one of these.
    marks: &'static [&'static str],
    pattern: &'static str,
}

/// No shape holds a space or a quote within a line, so hiding one can't hide a command.
const SHAPES: [Shape; 12] = [
    Shape {
        name: "a private key",
        marks: &["PRIVATE KEY"],
        pattern: r"PRIVATE KEY(?: BLOCK)?-----(?:GAP[A-Za-z0-9+/=]{40,})+(?:GAP[A-Za-z0-9+/=]{1,39}GAP-----END)?",
    },
    Shape { name: "an AWS access key", marks: &["AKIA", "ASIA"], pattern: r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b" },
    Shape {
        name: "a GitHub token",
        marks: &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"],
        pattern: r"\b(?:gh[pousr]_[A-Za-z0-9]{36,}|github_pat_[A-Za-z0-9_]{60,})",
    },
    Shape { name: "a GitLab token", marks: &["glpat-"], pattern: r"\bglpat-[A-Za-z0-9_-]{20,}" },
    Shape { name: "a Slack token", marks: &["xox"], pattern: r"\bxox[abeprs]-[0-9]{8,}-[A-Za-z0-9-]{10,}" },
    Shape { name: "a Stripe key", marks: &["k_live_"], pattern: r"\b[rs]k_live_[A-Za-z0-9]{20,}" },
    Shape { name: "a Google API key", marks: &["AIza"], pattern: r"\bAIza[A-Za-z0-9_-]{35}" },
    Shape { name: "an Anthropic key", marks: &["sk-ant-"], pattern: r"\bsk-ant-[A-Za-z0-9_-]{40,}" },
    Shape {
        name: "an OpenAI key",
        marks: &["sk-"],
        pattern: r"\bsk-(?:(?:proj|svcacct|admin)-[A-Za-z0-9_-]{40,}|[A-Za-z0-9]{48})",
    },
    Shape { name: "an npm token", marks: &["npm_"], pattern: r"\bnpm_[A-Za-z0-9]{36}" },
    Shape { name: "a PyPI token", marks: &["pypi-"], pattern: r"\bpypi-AgE[A-Za-z0-9_-]{50,}" },
    Shape { name: "a Hugging Face token", marks: &["hf_"], pattern: r"\bhf_[A-Za-z0-9]{34}\b" },
];

/// Building the pattern takes as long as looking for the marks in this many texts of this size.
const GLANCES: usize = 32;
const GLANCE_BYTES: usize = 32 << 10;

static PATTERN: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    let groups = SHAPES.map(|shape| format!("({})", shape.pattern.replace("GAP", GAP)));
    RegexBuilder::new(&groups.join("|")).unicode(false).build()
});

fn has_mark(text: &[u8]) -> bool {
    SHAPES.iter().flat_map(|shape| shape.marks).any(|mark| text.contains_str(mark))
}

pub fn matches(text: &[u8]) -> Result<Vec<(&'static str, Range<usize>)>> {
    static SEARCHED: AtomicUsize = AtomicUsize::new(0);
    let is_worth_a_glance = text.len() <= GLANCE_BYTES && SEARCHED.fetch_add(1, Ordering::Relaxed) < GLANCES;
    if is_worth_a_glance && !has_mark(text) {
        return Ok(Vec::new());
    }
    let pattern = PATTERN.as_ref().map_err(|error| fatal!("cannot look for secrets: {error}"))?;
    let named = |found: regex::bytes::Captures<'_>| {
        SHAPES.iter().enumerate().find_map(|(at, shape)| Some((shape.name, found.get(at + 1)?.range())))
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
        for (secret, Shape { name, .. }) in secrets.iter().zip(SHAPES) {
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
