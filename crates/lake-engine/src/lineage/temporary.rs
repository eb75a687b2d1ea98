//! Lineage through temporary tables, which are gone by the time that anyone asks.

use std::collections::BTreeMap;

use lake_catalog::Step;
use lake_spec::ColumnId;
use uuid::Uuid;

use super::stored::{Input, Lineage, Origin, Read};
use super::{EdgeKind, Ledger, Recorded};
use crate::Result;
use crate::catalogs::Catalogs;
use crate::names::TEMPORARY_CATALOG;

type Way = (Origin, EdgeKind, Option<String>);

/// Blocks. Puts in the place of each temporary table, other than `own`, all that it was made from.
///
/// The steps of a temporary table have been through this too, and so read no other.
pub(crate) fn through_temporary_tables(
    catalogs: &Catalogs,
    own: Uuid,
    lineage: &mut Lineage,
    expressions: &mut Vec<Option<String>>,
) -> Result<()> {
    let reads = lineage.reads.iter().enumerate();
    let reads = reads.filter_map(|(index, read)| Some((index, read.temporary()?.clone())));
    let reads: Vec<_> = reads.filter(|(_, read)| read.uuid != own).collect();
    if reads.is_empty() {
        return Ok(());
    }
    let ledger = Ledger::load(catalogs.scope(TEMPORARY_CATALOG)?)?;
    for (index, read) in reads {
        let name = lake_spec::sql_name(&read.name[1]);
        lineage.obstacle = Some(format!("reads the temporary table {name}"));
        let outside = Input::Outside(format!("{TEMPORARY_CATALOG}.{name}"));
        lineage.reads[index] = Read { input: outside, columns: Vec::new() };
        let mut columns = BTreeMap::new();
        ledger.steps(read.uuid).iter().for_each(|step| take_in(step, lineage, &mut columns));

        let edges = std::mem::take(&mut lineage.edges).into_iter().zip(std::mem::take(expressions));
        for ((column, origin, kind), expression) in edges {
            let way = (origin, kind, expression);
            let ways = if origin.0 == index { behind(way, &columns) } else { vec![way] };
            for (origin, kind, expression) in ways {
                lineage.edges.push((column, origin, kind));
                expressions.push(expression);
            }
        }
        for (origin, kind) in
            lineage.indirect.extract_if(.., |own| own.0.0 == index).collect::<Vec<_>>()
        {
            lineage
                .indirect
                .extend(behind((origin, kind, None), &columns).iter().map(|way| (way.0, kind)));
        }
    }
    Ok(())
}

/// The ways into a column of the temporary table, continued by one out of it.
fn behind((origin, kind, expression): Way, columns: &BTreeMap<ColumnId, Vec<Way>>) -> Vec<Way> {
    let continued = |inner: &Way| match kind {
        EdgeKind::Identity => inner.clone(),
        _ => (inner.0, kind, expression.clone()),
    };
    columns.get(&origin.1).into_iter().flatten().map(continued).collect()
}

/// Adds the reads of a temporary table's step to `lineage`, and its edges to `columns`.
fn take_in(step: &Recorded, lineage: &mut Lineage, columns: &mut BTreeMap<ColumnId, Vec<Way>>) {
    let index = |read: &Read| {
        let mut read = read.clone();
        match &mut read.input {
            Input::Own => return None,
            // That position is one in another transaction.
            Input::Table(read) if step.step.snapshot != Step::PENDING => read.position = 0,
            _ => {}
        }
        Some(lineage.read(read))
    };
    let indexes: Vec<_> = step.lineage.reads.iter().map(index).collect();
    let before = columns.clone();
    let ways = |(origin, kind, expression): Way| match indexes.get(origin.0) {
        Some(Some(index)) => vec![(Origin(*index, origin.1), kind, expression)],
        _ => behind((origin, kind, expression), &before),
    };
    columns.retain(|column, _| !step.lineage.overwritten.contains(column));
    let expressions = step.text.iter().flat_map(|text| &text.expressions);
    for ((column, origin, kind), expression) in step.lineage.edges.iter().zip(expressions) {
        let known = columns.entry(*column).or_default();
        known.extend(ways((*origin, *kind, expression.clone())));
        known.sort();
        known.dedup();
    }
    for (origin, kind) in &step.lineage.indirect {
        lineage.indirect.extend(ways((*origin, *kind, None)).iter().map(|way| (way.0, *kind)));
    }
}
