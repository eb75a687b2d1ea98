//! Tables, and the edges between their columns.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::SourceFile;

/// Tables, and the edges between their columns.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Graph {
    pub(crate) nodes: Vec<Node>,
    pub(crate) edges: Vec<Edge>,
    pub(crate) notes: Vec<String>,
}

/// A table, or something else with columns.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Node {
    /// A table's name as SQL has it, without `main.`.
    pub id: String,
    /// What it is.
    pub kind: NodeKind,
    /// Its place in the graph. A document may leave that open.
    pub role: Option<Role>,
    /// In order.
    pub columns: Vec<NodeColumn>,
    /// The statements that give it its edges, as far as their text is kept.
    pub sql: Option<String>,
    /// The files that its rows were read from.
    pub files: Vec<SourceFile>,
    /// For a table of the lake, the last snapshot that changed its rows or columns.
    pub version: Option<i64>,
}

/// A column of a [`Node`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct NodeColumn {
    /// Its name.
    pub name: String,
    /// Its type in SQL.
    pub column_type: Option<String>,
    /// Its own label, or else that of the column whose values it has unchanged.
    pub label: Option<String>,
}

/// What a [`Node`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum NodeKind {
    /// A table, of this lake or of another.
    Table,
    /// A view.
    View,
    /// The result of a query that is stored nowhere.
    Query,
    /// A file that a query reads, or a source outside any lake that was declared.
    Outside,
    /// The node `unknown`, whose columns are those that have been dropped, by their full names.
    Unknown,
}

/// A node's place in its graph.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It is made from no other.
    Source,
    /// It is made from others, and another is made from it.
    Transform,
    /// It is made from others, and none is made from it.
    Target,
}

/// One column's part in another.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Edge {
    /// The id of the node that is read.
    pub source: String,
    /// The column that is read.
    pub source_column: String,
    /// The id of the node that is written.
    pub target: String,
    /// The column that is written.
    pub target_column: String,
    /// How.
    pub kind: EdgeKind,
    /// Further kinds of an indirect edge.
    pub more_kinds: Vec<EdgeKind>,
    /// For a direct edge, the outermost expression that computes the target, as far as its text is kept.
    pub expression: Option<String>,
}

/// How one column bears on another. Of the direct kinds, a later one is the stronger.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EdgeKind {
    /// A direct edge of which its document says no more.
    Unspecified,
    /// The values pass unchanged.
    Identity,
    /// They are computed row by row.
    Transformation,
    /// They are computed from many rows.
    Aggregation,
    /// The column chooses rows.
    Filter,
    /// It pairs rows.
    Join,
    /// It groups rows.
    GroupBy,
    /// It orders rows.
    Sort,
}

impl Role {
    /// `source`, `transform` or `target`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Source => "source",
            Self::Transform => "transform",
            Self::Target => "target",
        }
    }
}

impl EdgeKind {
    /// Whether the source's values go into the target's.
    pub fn is_direct(self) -> bool {
        self <= Self::Aggregation
    }

    /// Its word in a document, such as `group_by`.
    pub fn name(self) -> Option<&'static str> {
        Some(match self {
            Self::Unspecified => return None,
            Self::Identity => "identity",
            Self::Transformation => "transformation",
            Self::Aggregation => "aggregation",
            Self::Filter => "filter",
            Self::Join => "join",
            Self::GroupBy => "group_by",
            Self::Sort => "sort",
        })
    }
}

impl Edge {
    /// An edge between two columns, each given as its table and its name.
    pub fn new(source: (&str, &str), target: (&str, &str), kind: EdgeKind) -> Self {
        Self {
            source: source.0.into(),
            source_column: source.1.into(),
            target: target.0.into(),
            target_column: target.1.into(),
            kind,
            more_kinds: Vec::new(),
            expression: None,
        }
    }

    /// The words for its kinds, such as `filter, join`.
    pub fn kind_names(&self) -> Option<String> {
        let names: Vec<_> = self.kinds().filter_map(EdgeKind::name).collect();
        (!names.is_empty()).then(|| names.join(", "))
    }

    pub(super) fn kinds(&self) -> impl Iterator<Item = EdgeKind> {
        std::iter::once(self.kind).chain(self.more_kinds.iter().copied())
    }

    pub(super) fn from(&self) -> (&str, &str) {
        (&self.source, &self.source_column)
    }

    pub(super) fn to(&self) -> (&str, &str) {
        (&self.target, &self.target_column)
    }
}

impl Node {
    pub(super) fn new(id: impl Into<String>, kind: NodeKind) -> Self {
        let (id, columns, files) = (id.into(), Vec::new(), Vec::new());
        Self { id, kind, role: None, columns, sql: None, files, version: None }
    }

    /// Unless it is there.
    pub(super) fn add_column(&mut self, name: &str) -> &mut NodeColumn {
        let index = self.columns.iter().position(|known| known.name == name).unwrap_or_else(|| {
            self.columns.push(NodeColumn { name: name.into(), column_type: None, label: None });
            self.columns.len() - 1
        });
        &mut self.columns[index]
    }
}

impl Graph {
    /// A graph of these edges, and of the tables and columns that they name.
    pub fn from_edges(edges: impl IntoIterator<Item = Edge>) -> Self {
        let mut graph = Self { edges: edges.into_iter().collect(), ..Self::default() };
        graph.add_ends();
        graph.assign_roles();
        graph
    }

    /// Every table with all its columns, whether an edge touches them or not.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// By target.
    pub fn edges(&self) -> &[Edge] {
        &self.edges
    }

    /// What the user should know, such as which views could not be read.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The graph as it is exported: a source has only the columns that are read, and goes if none is.
    pub fn trimmed(&self) -> Self {
        let used: HashSet<_> =
            self.edges.iter().flat_map(|edge| [edge.from(), edge.to()]).collect();
        let mut nodes = self.nodes.clone();
        nodes.retain_mut(|node| {
            let (id, is_source) = (node.id.as_str(), node.role == Some(Role::Source));
            node.columns.retain(|column| !is_source || used.contains(&(id, &column.name)));
            !node.columns.is_empty()
        });
        Self { nodes, edges: self.edges.clone(), notes: self.notes.clone() }
    }

    pub(super) fn node(&self, id: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.id == id)
    }

    /// Adds the nodes and columns that only edges name.
    pub(super) fn add_ends(&mut self) {
        for (id, column) in self.edges.iter().flat_map(|edge| [edge.from(), edge.to()]) {
            let index = self.nodes.iter().position(|node| node.id == id).unwrap_or_else(|| {
                self.nodes.push(Node::new(id, NodeKind::Table));
                self.nodes.len() - 1
            });
            self.nodes[index].add_column(column);
        }
    }

    /// A node that has a role already is made from others, though no column of it need be.
    pub(super) fn assign_roles(&mut self) {
        let between = || self.edges.iter().filter(|edge| edge.source != edge.target);
        let read: HashSet<_> = between().map(|edge| &edge.source).collect();
        let made: HashSet<_> = between().map(|edge| &edge.target).collect();
        for node in &mut self.nodes {
            let is_made =
                made.contains(&node.id) || node.role.is_some_and(|role| role != Role::Source);
            node.role = Some(match (is_made, read.contains(&node.id)) {
                (false, _) => Role::Source,
                (true, true) => Role::Transform,
                (true, false) => Role::Target,
            });
        }
    }
}
