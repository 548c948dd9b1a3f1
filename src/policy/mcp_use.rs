//! A call to another MCP server, in the terms that rules match.

use std::sync::Arc;

use serde_json::Value;

/// An effect's part in the use of a server.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct McpUse {
    pub server: String,
    /// There is none when the server is only started.
    pub tool: Option<String>,
    pub arguments: Arc<Value>,
    /// It may do what the broker can neither see nor undo.
    pub changes: bool,
    /// The tool is new, or no longer as it was pinned.
    pub redefines: bool,
}

impl McpUse {
    /// Each value of an argument, as text. Dots in `name` lead into objects, and a list stands for its items.
    pub(super) fn values_of(&self, name: &str) -> Vec<String> {
        let mut values = Vec::new();
        collect(&self.arguments, name, &mut values);
        values
    }
}

fn collect(value: &Value, name: &str, values: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect(item, name, values)),
        Value::String(text) if name.is_empty() => values.push(text.clone()),
        other if name.is_empty() => values.push(other.to_string()),
        Value::Object(fields) => {
            // A key can have a dot in it, too.
            for (key, inner) in fields {
                match name.strip_prefix(key.as_str()) {
                    Some("") => collect(inner, "", values),
                    Some(rest) if rest.starts_with('.') => collect(inner, &rest[1..], values),
                    _ => {}
                }
            }
        }
        _ => {}
    }
}
