//! The edges into a table's columns, from all its steps in turn.
//!
//! An edge starts at what its column has become. Where that is gone, the edge goes on to the columns
//! that it was made from.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use lake_spec::{ColumnId, sql_name};
use uuid::Uuid;

use super::stored::{Input, Origin, table_name};
use super::{EdgeKind, Ledger, NodeKind, Recorded};

/// Where an edge starts.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Start {
    Live(Uuid, ColumnId),
    /// A node that is no table of this lake, its column, and that column's type.
    Other(NodeKind, String, String, Option<String>),
}

/// The edges into one column. The one direct edge from each start is under `None`.
pub(super) type Inflows = BTreeMap<(Start, Option<EdgeKind>), (EdgeKind, Option<String>)>;
pub(super) type Columns = BTreeMap<ColumnId, Inflows>;

pub(super) struct Folder<'a> {
    ledger: &'a Ledger,
    has_indirect: bool,
    /// By table and number of steps.
    known: HashMap<(Uuid, usize), Rc<Columns>>,
}

/// Of two ways from one column the stronger counts, or else the later.
fn add(inflows: &mut Inflows, start: Start, how: (EdgeKind, Option<String>)) {
    let class = Some(how.0).filter(|kind| !kind.is_direct());
    let known = inflows.entry((start, class)).or_insert((how.0, None));
    if known.0 <= how.0 {
        *known = how;
    }
}

/// Has edges from overwritten columns, other than `own`, start at what the old values were made from.
fn bridge(inflows: &mut Inflows, own: Option<Start>, gone: &BTreeMap<Start, Inflows>) {
    let mut passed = BTreeSet::from_iter(own);
    let has_source = |start: &Start| {
        let mut sources = gone.get(start).into_iter().flat_map(Inflows::keys);
        sources.any(|(source, class)| class.is_none() && source != start)
    };
    while let Some((start, _)) =
        inflows.keys().find(|key| !passed.contains(&key.0) && has_source(&key.0)).cloned()
    {
        for (_, how) in inflows.extract_if(.., |key, _| key.0 == start).collect::<Vec<_>>() {
            for ((source, class), inner) in gone[&start].iter().filter(|own| own.0.0 != start) {
                let is_inner = class.is_some() || how.0 == EdgeKind::Identity;
                add(inflows, source.clone(), if is_inner { inner } else { &how }.clone());
            }
        }
        passed.insert(start);
    }
}

/// Whether a step only takes columns of files as they are, which is an import by another name.
fn is_load(step: &Recorded, name_of: impl Fn(ColumnId) -> Option<String>) -> bool {
    step.lineage.edges.iter().all(|(column, Origin(read, id), kind)| {
        let read =
            step.lineage.reads.get(*read).filter(|read| matches!(read.input, Input::Files { .. }));
        let names = read.and_then(|read| read.name_of(*id)).zip(name_of(*column));
        *kind == EdgeKind::Identity && names.is_some_and(|(a, b)| lake_spec::same_name(a, &b))
    }) && step.lineage.reads.iter().all(|read| matches!(read.input, Input::Files { .. }))
}

impl<'a> Folder<'a> {
    pub(super) fn new(ledger: &'a Ledger, has_indirect: bool) -> Self {
        Self { ledger, has_indirect, known: HashMap::new() }
    }

    /// `steps` are of one table.
    pub(super) fn fold(&mut self, steps: &[Recorded]) -> Columns {
        let mut columns = Columns::new();
        for step in steps {
            let name_of = |id| {
                let created = step.lineage.created.iter().flat_map(|created| &created.columns);
                let now = || self.ledger.column_now((step.step.table, id, None), None);
                let mut created = created.filter(|own| own.0 == id).map(|own| own.1.clone());
                created.next().or_else(|| now().map(|(_, column)| column.name.clone()))
            };
            if !step.lineage.overwritten.is_empty() || !is_load(step, name_of) {
                self.apply(step, &mut columns);
            }
        }
        columns
    }

    fn apply(&mut self, step: &Recorded, columns: &mut Columns) {
        let (lineage, mut new) = (&step.lineage, Columns::new());
        let expressions = step.text.iter().flat_map(|text| &text.expressions).cloned();
        let direct = lineage.edges.iter().copied().zip(expressions.chain(std::iter::repeat(None)));
        let indirect =
            lineage.indirect.iter().filter(|_| self.has_indirect).flat_map(|(origin, kind)| {
                lineage.shaped.iter().map(|column| ((*column, *origin, *kind), None))
            });
        let ledger = self.ledger;
        let live = |column| ledger.column_now((step.step.table, column, None), None);
        let live = |column| live(column).map(|(table, column)| Start::Live(table.uuid, column.id));
        let edges: Vec<_> = direct.chain(indirect).map(|edge| (live(edge.0.0), edge)).collect();
        for (own, ((column, origin, kind), expression)) in edges {
            let inflows = new.entry(column).or_default();
            self.follow(step, (column, own, origin), (kind, expression), columns, inflows);
        }
        let gone = columns.extract_if(.., |column, _| lineage.overwritten.contains(column));
        let gone: BTreeMap<_, _> =
            gone.filter_map(|(column, inflows)| Some((live(column)?, inflows))).collect();
        for (column, inflows) in new {
            let known = columns.entry(column).or_default();
            inflows.into_iter().for_each(|((start, _), how)| add(known, start, how));
        }
        // Another column of the table may have taken the values that are gone from this one.
        if !gone.is_empty() && step.step.kind != lake_catalog::Step::RESTORE {
            let mut bridged = gone.clone();
            bridged.iter_mut().for_each(|(own, inflows)| bridge(inflows, Some(own.clone()), &gone));
            for (column, inflows) in columns {
                bridge(inflows, live(*column), &bridged);
            }
        }
    }

    /// Adds to `inflows` what one edge of `step` stands for now. `before` is the table before the step.
    fn follow(
        &mut self,
        step: &Recorded,
        (column, own, Origin(read, id)): (ColumnId, Option<Start>, Origin),
        how: (EdgeKind, Option<String>),
        before: &Columns,
        inflows: &mut Inflows,
    ) {
        let Some(read) = step.lineage.reads.get(read) else { return };
        let Some((_, name, column_type)) = read.columns.iter().find(|own| own.0 == id) else {
            return;
        };
        let other = |kind, node: String| {
            Start::Other(
                kind,
                node,
                name.clone(),
                Some(column_type.clone()).filter(|own| !own.is_empty()),
            )
        };
        let source = match &read.input {
            Input::Files { pattern: node, .. } | Input::Outside(node) => {
                return add(inflows, other(NodeKind::Outside, node.clone()), how);
            }
            Input::Table(read) if let Some(lake) = &read.lake => {
                let node =
                    [lake, &read.name[0], &read.name[1]].map(|part| sql_name(part)).join(".");
                return add(inflows, other(NodeKind::Table, node), how);
            }
            Input::Table(read) => Some(read),
            Input::Own => None,
        };
        let (ledger, table) = (self.ledger, source.map_or(step.step.table, |read| read.uuid));
        let now = ledger.column_now((table, id, Some(name)), source);
        let now = now.map(|(table, column)| Start::Live(table.uuid, column.id));
        // A restore takes all from the past, in which another column may have had this one's name.
        let is_itself = (source.is_none() && id == column)
            || (now.is_some() && now == own)
            || step.step.kind == lake_catalog::Step::RESTORE;
        if let Some(now) = now.clone().filter(|_| !is_itself) {
            return add(inflows, now, how);
        }
        let earlier = match source {
            Some(read) => self.earlier(table, ledger.seen(step, read)).get(&id).cloned(),
            None => before.get(&id).cloned(),
        };
        let earlier = earlier.unwrap_or_default();
        if is_itself {
            if how.0.is_direct() {
                earlier.into_iter().for_each(|((start, _), how)| add(inflows, start, how));
            }
            if let Some(now) = now.filter(|_| how.0.is_direct() && how.0 != EdgeKind::Identity) {
                add(inflows, now, how);
            }
            return;
        }
        if !earlier.keys().any(|(_, class)| class.is_none()) {
            let live = ledger.heir(table).map(|table| ledger.scope.name_of(table).to_string());
            let written = source.map(|read| table_name(&read.name).to_string());
            let table = live.or(written).or_else(|| ledger.last_name(table)).unwrap_or_default();
            let gone = format!("{table}.{}", sql_name(name));
            add(
                inflows,
                Start::Other(NodeKind::Unknown, "unknown".into(), gone, None),
                how.clone(),
            );
        }
        for ((start, class), inner) in earlier {
            // The outermost step that computes decides.
            let is_inner = class.is_some() || how.0 == EdgeKind::Identity;
            add(inflows, start, if is_inner { inner } else { how.clone() });
        }
    }

    fn earlier(&mut self, table: Uuid, steps: &[Recorded]) -> Rc<Columns> {
        let key = (table, steps.len());
        if let Some(known) = self.known.get(&key) {
            return Rc::clone(known);
        }
        // Only a damaged catalog could lead back here.
        self.known.insert(key, Rc::default());
        // A table that is replaced from itself every day goes as many levels down.
        let columns = Rc::new(stacker::maybe_grow(256 << 10, 4 << 20, || self.fold(steps)));
        self.known.insert(key, Rc::clone(&columns));
        columns
    }

    /// The edges of a view or a query.
    pub(super) fn unstored(&mut self, step: &Recorded) -> Columns {
        let mut columns = Columns::new();
        self.apply(step, &mut columns);
        columns
    }
}
