//! Turns proposals into a policy's text, keeping all that an existing policy says.

use toml_edit::{Array, DocumentMut, Item, Table, Value};

use crate::base::{Result, text};

const START: &str = "\
# The operator's policy, for every repository. `ztac policy check` reads it, and `ztac doctor` tries it.

# Commits and pushes wait for a person. The other presets are autonomous, read-only and allow-all.
extends = \"review\"

[cell]
# An agent's API key stays outside its cell, which gets a placeholder.
hold_keys = true
";

pub enum Origin {
    /// The owner's own settings say it, or the owner has said yes. It goes into the policy.
    Owner,
    /// It is commented out, unless the owner says yes to this question.
    NeedsYes(String),
    /// It is commented out, for the owner to finish.
    Suggestion,
}

pub enum Addition {
    /// One more string in the list `key` of `table`.
    Listed { table: &'static str, key: &'static str, value: String },
    /// A whole table, under a heading such as `[signing]`.
    Table { heading: &'static str, keys: Vec<(&'static str, Value)> },
    /// The reason is all that there is to say.
    Nothing,
}

pub struct Proposal {
    /// What was found, as a sentence.
    pub reason: String,
    pub origin: Origin,
    pub addition: Addition,
}

impl Proposal {
    pub fn remark(reason: String) -> Self {
        Self { reason, origin: Origin::Suggestion, addition: Addition::Nothing }
    }
}

pub fn strings<'a>(all: impl IntoIterator<Item = &'a str>) -> Value {
    Value::Array(all.into_iter().collect())
}

impl Addition {
    fn text(&self) -> String {
        match self {
            Self::Listed { table, key, value } => format!("[{table}]\n{key} = {}\n", strings([value.as_str()])),
            Self::Table { heading, keys } => {
                let lines: String = keys.iter().map(|(key, value)| format!("{key} = {value}\n")).collect();
                format!("{heading}\n{lines}")
            }
            Self::Nothing => String::new(),
        }
    }
}

/// Escaped, so that no found text can end the comment.
fn comment(line: &str) -> String {
    format!("# {}\n", text::line(line))
}

pub fn render(existing: Option<&str>, proposals: &[Proposal]) -> Result<String> {
    let start = existing.unwrap_or(START);
    let mut document: DocumentMut = start.parse().map_err(|why| fatal!("cannot edit the policy: {why}"))?;
    let (unedited, mut end) = (document.to_string(), String::new());
    for Proposal { reason, origin, addition } in proposals {
        match (origin, addition) {
            (Origin::Owner, Addition::Listed { table, key, value }) => add(&mut document, table, key, value, reason)?,
            (Origin::Owner, _) => end += &format!("\n{}{}", comment(reason), addition.text()),
            _ => {
                let lines = comment(reason) + &addition.text().lines().map(comment).collect::<String>();
                if !unedited.replace("\r\n", "\n").contains(&lines) && !end.contains(&lines) {
                    end += &format!("\n{lines}");
                }
            }
        }
    }
    let mut edited = document.to_string();
    if edited == unedited && end.is_empty() {
        return Ok(start.to_owned());
    }
    if !edited.ends_with('\n') {
        edited.push('\n');
    }
    Ok(edited + &end)
}

fn add(document: &mut DocumentMut, table: &str, key: &str, value: &str, reason: &str) -> Result {
    let unusual = || fatal!("cannot add to `{key}` in the policy's [{table}] table").hint("edit the policy by hand");
    let table = document.entry(table).or_insert(Item::Table(Table::new())).as_table_like_mut().ok_or_else(unusual)?;
    let list = table.entry(key).or_insert(Item::Value(Array::new().into()));
    // A policy may give one string in place of a list.
    if let Some(only) = list.as_value().filter(|only| only.is_str()) {
        let mut several = strings(only.as_str());
        *several.decor_mut() = only.decor().clone();
        *list = Item::Value(several);
    }
    let list = list.as_array_mut().ok_or_else(unusual)?;
    // A comment after the last entry stays after that entry.
    let trailing = list.trailing().as_str().unwrap_or_default().trim_end().to_owned();
    list.push_formatted(Value::from(value).decorated(format!("{trailing}\n  {}  ", comment(reason)), ""));
    list.set_trailing_comma(true);
    list.set_trailing("\n");
    Ok(())
}
