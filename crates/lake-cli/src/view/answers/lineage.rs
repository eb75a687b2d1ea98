//! The lineage graph, with each column as a number.

use std::collections::HashMap;

use lake_engine::{LineageOptions, NodeKind, Result, Role};
use serde_json::{Value, json};

use super::each;
use crate::view::Viewer;

impl Viewer {
    pub(super) async fn lineage(&self) -> Result<Value> {
        let mut options = LineageOptions::default();
        options.indirect = true;
        let graph = self.reader().lineage(&options).await?;
        let columns = graph
            .nodes()
            .iter()
            .flat_map(|node| node.columns.iter().map(|column| (&node.id, &column.name)));
        let numbers: HashMap<_, _> = columns.zip(0_usize..).collect();
        let notes = each(graph.notes(), |note| {
            self.quoting(note.as_str())
                .unwrap_or("a note is left out, since it may quote a cell")
                .into()
        });
        let nodes = each(graph.nodes(), |node| {
            let kind = match node.kind {
                NodeKind::Table => "table",
                NodeKind::View => "view",
                NodeKind::Unknown => "dropped columns",
                _ => "outside the lake",
            };
            json!({
                "id": node.id,
                "kind": kind,
                "role": node.role.unwrap_or(Role::Source).name(),
                "files": each(&node.files, |file| file.path.clone().into()),
                "columns": each(&node.columns, |own| json!({ "name": self.column(&own.name), "type": own.column_type, "label": own.label })),
            })
        });
        let edges = graph.edges().iter().filter_map(|edge| {
            let source = numbers.get(&(&edge.source, &edge.source_column))?;
            let target = numbers.get(&(&edge.target, &edge.target_column))?;
            let expression = edge.expression.as_ref().map(|sql| self.sql(sql));
            Some(json!([source, target, edge.kind.is_direct(), edge.kind_names(), expression]))
        });
        Ok(json!({ "nodes": nodes, "edges": edges.collect::<Vec<_>>(), "notes": notes }))
    }
}
