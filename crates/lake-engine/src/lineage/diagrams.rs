//! A graph as Mermaid and as GraphML.

use std::collections::HashMap;

use super::walk::{ends, shown};
use super::{EdgeKind, Graph, Role};

/// A longer expression would hide the edges beside it.
const LONGEST_LABEL: usize = 60;

/// In quotes, with all that Mermaid, Markdown or HTML could take for its own as an entity.
fn mermaid_text(text: &str) -> String {
    let escaped = |(index, c): (usize, char)| match c {
        '*' if matches!(text.get(index.saturating_sub(1)..index + 2), Some(" * " | "(*)")) => {
            c.into()
        }
        '"' | '#' | '&' | '<' | '`' | '%' | '$' | '\\' | '*' | '~' | ':' => {
            format!("#{};", u32::from(c))
        }
        _ if c.is_control() => " ".into(),
        _ => c.into(),
    };
    format!("\"{}\"", text.char_indices().map(escaped).collect::<String>())
}

fn xml_text(text: &str) -> String {
    let escaped = |c: char| match c {
        '"' | '&' | '<' | '>' | '\t' | '\n' | '\r' => format!("&#{};", u32::from(c)),
        // XML 1.0 has no way to write these.
        '\0'..='\u{1F}' | '\u{FFFE}' | '\u{FFFF}' => char::REPLACEMENT_CHARACTER.into(),
        _ => c.into(),
    };
    text.chars().map(escaped).collect()
}

impl Graph {
    /// The [trimmed](Graph::trimmed) graph as a Mermaid flowchart, with a subgraph for each table.
    pub fn to_mermaid(&self) -> String {
        let (graph, mut lines) = (self.trimmed(), vec!["flowchart LR".to_owned()]);
        let mut ids = HashMap::new();
        for (node, table) in graph.nodes.iter().zip(1..) {
            lines.push(format!("  subgraph t{table}[{}]", mermaid_text(&node.id)));
            for (end, column) in ends(node).zip(1..) {
                lines.push(format!("    t{table}c{column}[{}]", mermaid_text(end.1)));
                ids.insert(end, format!("t{table}c{column}"));
            }
            lines.push("  end".into());
            lines.extend(node.role.map(|role| format!("  class t{table} {}", role.name())));
        }
        for edge in &graph.edges {
            let arrow = match edge.expression.as_ref().filter(|_| edge.kind != EdgeKind::Identity) {
                _ if !edge.kind.is_direct() => "-.->".into(),
                Some(text) if text.chars().count() > LONGEST_LABEL => {
                    let start: String = text.chars().take(LONGEST_LABEL - 1).collect();
                    format!("-->|{}|", mermaid_text(&(start + "…")))
                }
                Some(text) if !text.is_empty() => format!("-->|{}|", mermaid_text(text)),
                _ => "-->".into(),
            };
            let ends = ids.get(&edge.from()).zip(ids.get(&edge.to()));
            lines.extend(ends.map(|(from, to)| format!("  {from} {arrow} {to}")));
        }
        let colours = [
            (Role::Source, "e8f1fc", "2f6fbd"),
            (Role::Transform, "fdf1e2", "b86a0e"),
            (Role::Target, "e9f7ec", "2c8644"),
        ];
        for (role, fill, line) in colours {
            lines.push(format!(
                "  classDef {} fill:#{fill},stroke:#{line},color:#{line}",
                role.name()
            ));
        }
        lines.join("\n") + "\n"
    }

    /// The [trimmed](Graph::trimmed) graph as GraphML, with a node `table.column` for each column.
    pub fn to_graphml(&self) -> String {
        const OF_NODE: [&str; 6] = ["name", "table", "column", "node_type", "type", "label"];
        const OF_EDGE: [&str; 2] = ["transformation", "expression"];
        let data = |keys: &[&str], values: &[Option<&str>]| -> String {
            let given =
                keys.iter().zip(values).filter_map(|(key, value)| Some((key, xml_text((*value)?))));
            given.map(|(key, text)| format!("<data key=\"{key}\">{text}</data>")).collect()
        };
        let mut lines = vec![
            r#"<?xml version="1.0" encoding="UTF-8"?>"#.to_owned(),
            r#"<graphml xmlns="http://graphml.graphdrawing.org/xmlns">"#.into(),
        ];
        for (of, keys) in [("node", &OF_NODE[..]), ("edge", &OF_EDGE)] {
            let key = |key| {
                format!(r#"  <key id="{key}" for="{of}" attr.name="{key}" attr.type="string"/>"#)
            };
            lines.extend(keys.iter().map(key));
        }
        lines.push(r#"  <graph id="lineage" edgedefault="directed">"#.into());
        let graph = self.trimmed();
        for node in &graph.nodes {
            for column in &node.columns {
                let (id, role) = (shown((&node.id, &column.name)), node.role.map(Role::name));
                let (column_type, label) = (column.column_type.as_deref(), column.label.as_deref());
                let values =
                    [Some(&*id), Some(&node.id), Some(&column.name), role, column_type, label];
                lines.push(format!(
                    "    <node id=\"{}\">{}</node>",
                    xml_text(&id),
                    data(&OF_NODE, &values)
                ));
            }
        }
        for edge in &graph.edges {
            let [source, target] = [edge.from(), edge.to()].map(|end| xml_text(&shown(end)));
            let data = data(&OF_EDGE, &[edge.kind_names().as_deref(), edge.expression.as_deref()]);
            lines.push(format!("    <edge source=\"{source}\" target=\"{target}\">{data}</edge>"));
        }
        lines.join("\n") + "\n  </graph>\n</graphml>\n"
    }
}
