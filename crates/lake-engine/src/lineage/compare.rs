//! What has changed between two graphs, and whether that breaks anything.

use std::collections::{HashMap, HashSet};

use lake_spec::fold;

use super::walk::{ends, shown};
use super::{Edge, EdgeKind, Graph, NodeKind, Role};

/// One difference between two graphs.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// Whether something relied on what has gone or changed.
    pub is_breaking: bool,
    /// What happened.
    pub change: LineageChange,
    /// The column, or the target of the edge, as `table.column`.
    pub column: String,
    /// The source of the edge.
    pub source: Option<String>,
    /// How the edge was made, such as `aggregation: sum(amount)`.
    pub old: Option<String>,
    /// How it is made now.
    pub new: Option<String>,
}

/// What a [`Finding`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum LineageChange {
    ColumnRemoved,
    EdgeRemoved,
    /// It has the same ends, and another kind or expression.
    EdgeChanged,
    ColumnAdded,
    EdgeAdded,
}

impl LineageChange {
    /// In words, such as `edge removed`.
    pub fn name(self) -> &'static str {
        match self {
            Self::ColumnRemoved => "column removed",
            Self::EdgeRemoved => "edge removed",
            Self::EdgeChanged => "edge changed",
            Self::ColumnAdded => "column added",
            Self::EdgeAdded => "edge added",
        }
    }
}

/// Names match without regard to case.
fn key((table, column): (&str, &str)) -> [String; 2] {
    [fold(table), fold(column)]
}

fn how(edge: &Edge) -> Option<String> {
    let (kinds, expression) =
        (edge.kind_names()?, edge.expression.as_ref().filter(|_| edge.kind != EdgeKind::Identity));
    Some(expression.map_or_else(|| kinds.clone(), |expression| format!("{kinds}: {expression}")))
}

/// What one side does not say, such as an expression that has expired, is no difference.
fn differs(old: &Edge, new: &Edge) -> bool {
    let texts = old
        .expression
        .as_ref()
        .zip(new.expression.as_ref())
        .filter(|_| old.kind != EdgeKind::Identity);
    ![old.kind, new.kind].contains(&EdgeKind::Unspecified)
        && (!old.kinds().eq(new.kinds())
            || texts.is_some_and(|(old, new)| !same_expression(old, new)))
}

/// Names may be typed in any case, but text in quotes may not.
fn same_expression(a: &str, b: &str) -> bool {
    let parts = |text: &str| -> Vec<String> {
        text.split('\'')
            .zip([true, false].into_iter().cycle())
            .map(|(part, is_code)| if is_code { fold(part) } else { part.into() })
            .collect()
    };
    parts(a) == parts(b)
}

impl Graph {
    /// All that differs in `new`, breaking changes first.
    ///
    /// A removal or a change breaks if, in this graph, its column feeds another or is in a target.
    pub fn compare(&self, new: &Self) -> Vec<Finding> {
        use LineageChange as C;
        let feeding = self.edges.iter().filter(|edge| edge.from() != edge.to()).map(Edge::from);
        let last =
            self.nodes.iter().filter(|node| node.role.is_none_or(|role| role == Role::Target));
        let relied_on: HashSet<_> = feeding.chain(last.flat_map(ends)).map(key).collect();
        let finding = |change, column: (&str, &str), [old, new]: [Option<&Edge>; 2]| Finding {
            is_breaking: !matches!(change, C::ColumnAdded | C::EdgeAdded)
                && relied_on.contains(&key(column)),
            change,
            column: shown(column),
            source: old.or(new).map(|edge| shown(edge.from())),
            old: old.and_then(how),
            new: new.and_then(how),
        };
        let edges = |graph: &'_ Self| -> HashMap<_, usize> {
            graph
                .edges
                .iter()
                .enumerate()
                .map(|(index, edge)| ([key(edge.from()), key(edge.to())], index))
                .collect()
        };
        let columns =
            |graph: &Self| -> HashSet<_> { graph.nodes.iter().flat_map(ends).map(key).collect() };
        let ([old_edges, new_edges], [old_columns, new_columns]) =
            ([self, new].map(edges), [self, new].map(columns));

        let removed =
            self.nodes.iter().filter(|node| node.kind != NodeKind::Unknown).flat_map(ends);
        let removed = removed.filter(|end| !new_columns.contains(&key(*end)));
        let mut findings: Vec<_> =
            removed.map(|end| finding(C::ColumnRemoved, end, [None; 2])).collect();
        for old in &self.edges {
            match new_edges.get(&[key(old.from()), key(old.to())]).map(|index| &new.edges[*index]) {
                None => findings.push(finding(C::EdgeRemoved, old.to(), [Some(old), None])),
                Some(now) if differs(old, now) => {
                    findings.push(finding(C::EdgeChanged, old.to(), [Some(old), Some(now)]))
                }
                Some(_) => {}
            }
        }
        // A saved graph lacks the columns that nothing reads.
        let listed = new.trimmed();
        let added =
            listed.nodes.iter().filter(|node| node.kind != NodeKind::Unknown).flat_map(ends);
        let added = added.filter(|end| !old_columns.contains(&key(*end)));
        findings.extend(added.map(|end| finding(C::ColumnAdded, end, [None; 2])));
        let added = new
            .edges
            .iter()
            .filter(|edge| !old_edges.contains_key(&[key(edge.from()), key(edge.to())]));
        findings.extend(added.map(|edge| finding(C::EdgeAdded, edge.to(), [None, Some(edge)])));
        findings.sort_by_key(|finding| !finding.is_breaking);
        findings
    }
}
