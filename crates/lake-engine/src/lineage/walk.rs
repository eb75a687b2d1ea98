//! Following a graph's edges.

use std::collections::{HashMap, HashSet};
use std::fmt;

use lake_spec::{fold, split_name, sql_name};

use super::{Graph, Node, NodeKind, Role};
use crate::Result;
use crate::names::{CATALOG_NAME, DEFAULT_SCHEMA, unknown};

/// A node's id, and the name of one of its columns.
type End<'a> = (&'a str, &'a str);

/// A column that a walk has come to. It displays as `schema.table.column`, without `main.`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reached {
    /// The id of its node.
    pub table: String,
    /// Its name.
    pub column: String,
    /// What its node is.
    pub kind: NodeKind,
    /// Its label.
    pub label: Option<String>,
    /// The number of edges on the shortest way there.
    pub hops: usize,
    /// The files that its table's rows were read from.
    pub files: Vec<String>,
}

impl Reached {
    /// Whether it is no column of a file or of an outside source, and has not been dropped.
    pub fn is_in_lake(&self) -> bool {
        !matches!(self.kind, NodeKind::Outside | NodeKind::Unknown)
    }
}

impl fmt::Display for Reached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            NodeKind::Unknown => f.write_str(&self.column),
            _ => f.write_str(&shown((&self.table, &self.column))),
        }
    }
}

pub(super) fn shown((table, column): End) -> String {
    format!("{table}.{}", sql_name(column))
}

impl Graph {
    /// All columns that `table.column`, or any of a whole table, is made from, sorted by name.
    pub fn upstream(&self, name: &str) -> Result<Vec<Reached>> {
        Ok(self.described(self.walk(&self.find(name)?, true).into_iter().filter(|own| own.1 > 0)))
    }

    /// All that are made from it.
    pub fn downstream(&self, name: &str) -> Result<Vec<Reached>> {
        Ok(self.described(self.walk(&self.find(name)?, false).into_iter().filter(|own| own.1 > 0)))
    }

    /// The columns that reach no target, in the tables that others are made from.
    pub fn unused(&self) -> Vec<Reached> {
        let targets = self.nodes.iter().filter(|node| node.role == Some(Role::Target));
        let used = self.walk(&targets.flat_map(ends).collect::<Vec<_>>(), true);
        let between = self.edges.iter().filter(|edge| edge.source != edge.target);
        let read: HashSet<_> = between.map(|edge| &edge.source).collect();
        let all = self.nodes.iter().filter(|node| read.contains(&node.id)).flat_map(ends);
        let mut unused =
            self.described(all.filter(|end| !used.contains_key(end)).map(|end| (end, 0)));
        unused.retain(Reached::is_in_lake);
        unused
    }

    /// The part of the graph that is upstream or downstream of these tables or columns.
    pub fn around(&self, names: &[impl AsRef<str>]) -> Result<Self> {
        let starts = names.iter().map(|name| self.find(name.as_ref()));
        let starts = starts.collect::<Result<Vec<_>>>()?.concat();
        let (up, down) = (self.walk(&starts, true), self.walk(&starts, false));
        let mut part = self.clone();
        part.edges.retain(|edge| up.contains_key(&edge.to()) || down.contains_key(&edge.from()));
        part.nodes.retain_mut(|node| {
            let is_near = |end: End| up.contains_key(&end) || down.contains_key(&end);
            node.columns.retain(|column| is_near((&node.id, &column.name)));
            !node.columns.is_empty()
        });
        Ok(part)
    }

    /// Each column that is reached, with its number of hops. The starts have none.
    fn walk<'a>(&'a self, starts: &[End<'a>], is_upstream: bool) -> HashMap<End<'a>, usize> {
        let mut next: HashMap<End, Vec<End>> = HashMap::new();
        for edge in &self.edges {
            let (from, to) =
                if is_upstream { (edge.to(), edge.from()) } else { (edge.from(), edge.to()) };
            next.entry(from).or_default().push(to);
        }
        let (mut reached, mut frontier, mut hops) = (HashMap::new(), starts.to_vec(), 0);
        while !frontier.is_empty() {
            frontier.retain(|end| *reached.entry(*end).or_insert(hops) == hops);
            frontier = frontier.iter().filter_map(|end| next.remove(end)).flatten().collect();
            hops += 1;
        }
        reached
    }

    fn described<'a>(&self, ends: impl Iterator<Item = (End<'a>, usize)>) -> Vec<Reached> {
        let describe = |((table, column), hops): (End, usize)| {
            let node = self.node(table)?;
            let label = node.columns.iter().find(|own| own.name == column)?.label.clone();
            let mut files: Vec<_> = node.files.iter().map(|file| file.path.clone()).collect();
            files.dedup();
            Some(Reached {
                table: table.into(),
                column: column.into(),
                kind: node.kind,
                label,
                hops,
                files,
            })
        };
        let mut all: Vec<_> = ends.filter_map(describe).collect();
        all.sort_by_cached_key(|own| (fold(&own.to_string()), own.to_string()));
        all
    }

    /// One column, or all of a table. Where a name could be either, it is the column.
    fn find(&self, name: &str) -> Result<Vec<End<'_>>> {
        let parts: Vec<_> = split_name(name.trim()).iter().map(|part| fold(part)).collect();
        let node = |parts: &[String]| {
            let without = |first: &str, parts: &[String]| -> Option<Vec<String>> {
                parts.split_first().filter(|own| own.0 == first).map(|own| own.1.to_vec())
            };
            let local = without(CATALOG_NAME, parts);
            let mut spellings: Vec<_> =
                [Some(parts.to_vec()), local].into_iter().flatten().collect();
            spellings.extend(
                spellings.clone().iter().filter_map(|parts| without(DEFAULT_SCHEMA, parts)),
            );
            let is_it = |node: &Node, parts: &[String]| split_name(&fold(&node.id)) == parts;
            spellings.iter().find_map(|parts| self.nodes.iter().find(|node| is_it(node, parts)))
        };
        let (column, table) = parts.split_last().map_or(("", &[][..]), |(own, rest)| (own, rest));
        let found = node(table).and_then(|node| ends(node).find(|end| fold(end.1) == column));
        if let Some(ends) =
            found.map(|end| vec![end]).or(node(&parts).map(|node| ends(node).collect()))
        {
            return Ok(ends);
        }
        Err(match node(table) {
            Some(node) => {
                let known = ends(node).map(|end| (end.1.to_owned(), shown(end)));
                unknown(format!("column {name}"), column, known.collect())
            }
            None => {
                let tables = self.nodes.iter().map(|node| node.id.clone());
                let known = tables.chain(self.nodes.iter().flat_map(ends).map(shown));
                unknown(
                    format!("table or column {name}"),
                    name,
                    known.map(|own| (own.clone(), own)).collect(),
                )
            }
        })
    }
}

pub(super) fn ends(node: &Node) -> impl Iterator<Item = End<'_>> {
    node.columns.iter().map(|column| (node.id.as_str(), column.name.as_str()))
}
