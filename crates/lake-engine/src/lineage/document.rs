//! The JSON document of the R package dplyneage, in its version 1.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Edge, EdgeKind, Graph, Node, NodeKind, Role, SourceFile};
use crate::{Error, Result};

const VERSION: i64 = 1;

/// A struct, so that the keys keep this order.
#[derive(Serialize)]
struct Document<'a> {
    format_version: i64,
    metadata: Value,
    nodes: Vec<NodeRecord<'a>>,
    edges: Vec<EdgeRecord<'a>>,
}

#[derive(Serialize)]
struct NodeRecord<'a> {
    id: &'a str,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    role: Option<&'a str>,
    columns: Vec<&'a str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    types: BTreeMap<&'a str, &'a str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    labels: BTreeMap<&'a str, &'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    files: &'a [SourceFile],
}

#[derive(Serialize)]
struct EdgeRecord<'a> {
    source: &'a str,
    source_column: &'a str,
    target: &'a str,
    target_column: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    transformation: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    transformations: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expression: Option<&'a str>,
}

impl Graph {
    /// The [trimmed](Graph::trimmed) graph as dplyneage's JSON document, indented.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(&self.trimmed().document()).unwrap_or_default() + "\n"
    }

    /// The members of that document.
    pub(crate) fn to_members(&self) -> Map<String, Value> {
        match serde_json::to_value(self.trimmed().document()) {
            Ok(Value::Object(members)) => members,
            _ => Map::new(),
        }
    }

    fn document(&self) -> Document<'_> {
        let model = |node: &Node| {
            Some((
                node.id.clone(),
                json!({"sql": node.sql.as_ref()?, "engine": "lake", "dialect": "duckdb"}),
            ))
        };
        let made = self.nodes.iter().filter(|node| node.role != Some(Role::Source));
        let metadata = json!({
            "dialect": "duckdb",
            "engine": "lake",
            "models": made.filter_map(model).collect::<Map<_, _>>(),
            "node_count": self.nodes.len(),
            "edge_count": self.edges.len(),
        });
        let nodes = self.nodes.iter().map(|node| NodeRecord {
            id: &node.id,
            role: node.role.map(Role::name),
            columns: node.columns.iter().map(|own| &*own.name).collect(),
            types: node
                .columns
                .iter()
                .filter_map(|own| Some((&*own.name, own.column_type.as_deref()?)))
                .collect(),
            labels: node
                .columns
                .iter()
                .filter_map(|own| Some((&*own.name, own.label.as_deref()?)))
                .collect(),
            files: &node.files,
        });
        let edges = self.edges.iter().map(|edge| EdgeRecord {
            source: &edge.source,
            source_column: &edge.source_column,
            target: &edge.target,
            target_column: &edge.target_column,
            transformation: edge.kind.name(),
            transformations: edge
                .kinds()
                .filter(|_| !edge.more_kinds.is_empty())
                .filter_map(EdgeKind::name)
                .collect(),
            expression: edge.expression.as_deref(),
        });
        Document {
            format_version: VERSION,
            metadata,
            nodes: nodes.collect(),
            edges: edges.collect(),
        }
    }

    /// Reads a document that dplyneage or [`Graph::to_json`] has written. Other keys are passed over.
    pub fn from_json(text: &str) -> Result<Self> {
        let read = || {
            let document: Value = serde_json::from_str(text.trim_start_matches('\u{FEFF}'))
                .map_err(|error| Error::invalid(format!("it is not JSON ({error})")))?;
            if let Some(version) =
                document.get("format_version").filter(|own| own.as_f64() != Some(VERSION as f64))
            {
                return Err(Error::unsupported(format!(
                    "it is in format version {version}, and only {VERSION} is known"
                )));
            }
            let list = |key| {
                document[key]
                    .as_array()
                    .ok_or_else(|| Error::invalid(format!("it has no list \"{key}\"")))
            };
            let nodes = list("nodes")?.iter().map(|node| read_node(node, &document["metadata"]));
            let (nodes, edges) =
                (nodes.collect::<Result<_>>()?, list("edges")?.iter().map(read_edge));
            let mut graph = Self { nodes, edges: edges.collect::<Result<_>>()?, notes: Vec::new() };
            graph.add_ends();
            Ok(graph)
        };
        read().map_err(|error: Error| error.context("this is no lineage document"))
    }
}

fn required<'a>(record: &'a Value, thing: &str, key: &str) -> Result<&'a str> {
    record[key].as_str().ok_or_else(|| Error::invalid(format!("{thing} has no text \"{key}\"")))
}

/// R writes a list of one as its member.
fn members(value: &Value) -> &[Value] {
    match value {
        Value::Array(members) => members,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

fn read_node(record: &Value, metadata: &Value) -> Result<Node> {
    let (id, text) =
        (required(record, "a node", "id")?, |value: &Value| value.as_str().map(Into::into));
    let mut node = Node::new(id, if id == "unknown" { NodeKind::Unknown } else { NodeKind::Table });
    node.role = [Role::Source, Role::Transform, Role::Target]
        .into_iter()
        .find(|role| record["type"] == role.name());
    node.sql = text(&metadata["models"][id]["sql"]);
    node.files = serde_json::from_value(record["files"].clone()).unwrap_or_default();
    for name in members(&record["columns"]) {
        let name =
            name.as_str().ok_or_else(|| Error::invalid(format!("a column of {id} is not text")))?;
        let column = node.add_column(name);
        (column.column_type, column.label) =
            (text(&record["types"][name]), text(&record["labels"][name]));
    }
    Ok(node)
}

fn read_edge(record: &Value) -> Result<Edge> {
    let text = |key| required(record, "an edge", key);
    let mut kinds = Vec::new();
    for name in members(&record["transformation"]).iter().chain(members(&record["transformations"]))
    {
        let kind: EdgeKind = serde_json::from_value(name.clone())
            .map_err(|_| Error::invalid(format!("{name} is no kind of edge")))?;
        kinds.push(kind);
    }
    kinds.sort_unstable();
    kinds.dedup();
    let (kind, more) =
        kinds.split_first().map_or((EdgeKind::Unspecified, &[][..]), |own| (*own.0, own.1));
    let edge = Edge::new(
        (text("source")?, text("source_column")?),
        (text("target")?, text("target_column")?),
        kind,
    );
    Ok(Edge {
        more_kinds: more.into(),
        expression: record["expression"].as_str().map(Into::into),
        ..edge
    })
}
