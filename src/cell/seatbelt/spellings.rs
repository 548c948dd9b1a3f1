//! Patterns that match a path however it is spelt.
//!
//! APFS takes `.GIT` for `.git`, and `é` for an `e` with a combining accent. Apple doesn't say that Seatbelt's path
//! filters do the same, so what is denied below an allowed folder is also denied by one of these patterns.

use std::collections::BTreeSet;
use std::path::Path;

use gix_utils::str::{decompose, precompose};

/// Letters that Unicode folds to another, though that one's upper and lower case don't lead back to them.
const ODD_FOLDS: [(char, char); 3] = [('s', '\u{17f}'), ('k', '\u{212a}'), ('σ', 'ς')];

/// Matches `folder`, spelt exactly, followed by `below` in any spelling. The caller says what may come next.
pub fn pattern(folder: &Path, below: &Path) -> String {
    let mut pattern = format!("^{}/", escape(&folder.to_string_lossy()));
    for letter in precompose(below.to_string_lossy()).chars() {
        let forms: Vec<String> = forms(letter).iter().map(|form| escape(form)).collect();
        match forms.as_slice() {
            [only] => pattern += only,
            _ if forms.iter().all(|form| form.len() == 1) => pattern += &format!("[{}]", forms.concat()),
            // Seatbelt matches bytes, so a letter of several can't be in a class.
            _ => pattern += &format!("({})", forms.join("|")),
        }
    }
    pattern
}

fn forms(letter: char) -> BTreeSet<String> {
    let mut cases = vec![letter.to_string(), letter.to_lowercase().collect(), letter.to_uppercase().collect()];
    for (usual, odd) in ODD_FOLDS {
        if letter.to_lowercase().eq([usual]) {
            cases.push(odd.into());
        }
    }
    let decomposed: Vec<String> = cases.iter().map(|case| decompose(case.into()).into_owned()).collect();
    cases.into_iter().chain(decomposed).collect()
}

/// Only what is special in every dialect, since an escaped ordinary character may mean something to Seatbelt.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for letter in text.chars() {
        if r"\.+*?()|[]{}^$".contains(letter) {
            escaped.push('\\');
        }
        escaped.push(letter);
    }
    escaped
}
