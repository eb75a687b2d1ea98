//! A keyed change: what is to become of each row that is given, and of each that is missing.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{
    Expr, JoinType, LogicalPlanBuilder, WindowFrame, WindowFrameBound, WindowFrameUnits, lit,
};
use datafusion::scalar::ScalarValue;
use lake_catalog::Table;
use lake_spec::{Column, ColumnType};

use super::{Binder, Field, Relation, plans};
use crate::keyed::Fate;
use crate::scope::Scope;
use crate::sql::functions::{Typed, all_of, any_differ, case, compare};
use crate::{ApplyMode, Result};

pub(crate) struct Keyed {
    /// Its last column numbers the rows.
    pub(crate) rows: Arc<dyn TableProvider>,
    /// The place in the table of each of the others, keys first.
    pub(crate) columns: Vec<usize>,
    pub(crate) keys: usize,
    pub(crate) mode: ApplyMode,
    pub(crate) with_old_rows: bool,
}

impl Binder<'_> {
    /// An edit with all its values, and then its fate, the number of the given row, and perhaps the
    /// old values. The fates that can be errors come first.
    pub(crate) fn keyed(
        &self,
        scope: &Scope,
        table: &Arc<Table>,
        keyed: &Keyed,
    ) -> Result<Relation> {
        let (target, mode) = (self.target(scope, table)?, keyed.mode);
        let columns = keyed.columns.iter().map(|index| table.columns[*index].clone());
        let columns: Vec<_> = columns.chain([Column::new("number", ColumnType::Int64)]).collect();
        let source = self.scan("given", Arc::clone(&keyed.rows), &columns)?;
        let (given, old) = (
            source.fields.iter().map(|field| field.value.clone()).collect::<Vec<_>>(),
            target.values(),
        );
        let (keys, number) = (&given[..keyed.keys], given[keyed.columns.len()].clone());
        let pairs =
            || keyed.columns.iter().map(|index| old[*index].clone()).zip(given.iter().cloned());

        let partition_by = keys.iter().map(|key| key.clone().sort_key().expr).collect();
        let mut count = plans::window(
            WindowFunction::new(count_udaf(), vec![number.expr.clone()]),
            partition_by,
            vec![number.expr.clone().sort(true, false)],
        );
        // Neighbours are enough to tell, and a whole partition would hold all the rows in memory.
        if let Expr::WindowFunction(count) = &mut count {
            let one = || ScalarValue::UInt64(Some(1));
            count.params.window_frame = WindowFrame::new_bounds(
                WindowFrameUnits::Rows,
                WindowFrameBound::Preceding(one()),
                WindowFrameBound::Following(one()),
            );
        }
        let (count, copies) = self.named("copies", count);
        let kind = if mode == ApplyMode::Mirror { JoinType::Full } else { JoinType::Right };
        let on = pairs()
            .take(keyed.keys)
            .map(|(old, new)| Ok(compare("=", old.sort_key(), new.sort_key())?.expr));
        let plan = plans::join(
            target.rows.plan.clone(),
            self.windows(source.plan, vec![count])?,
            kind,
            on.collect::<Result<_>>()?,
        )?;

        let fate = |fate: Fate| Typed::bigint(lit(fate as i64));
        let is_whole = keys.iter().map(|key| Ok(Typed::boolean(key.expr.clone().is_not_null())));
        let is_repeated = all_of(is_whole.chain([Ok(Typed::boolean(copies.gt(lit(1_i64))))]))?;
        let if_matched = match mode {
            ApplyMode::Insert => fate(Fate::Taken),
            ApplyMode::Delete => fate(Fate::Deleted),
            _ => case(vec![
                any_differ(pairs().skip(keyed.keys))?,
                fate(Fate::Updated),
                fate(Fate::Unchanged),
            ])?,
        };
        let inserts = !matches!(mode, ApplyMode::Update | ApplyMode::Delete);
        let is_missing = Typed::boolean(number.expr.clone().is_null());
        let if_new = fate(if inserts { Fate::Inserted } else { Fate::Unmatched });
        let fates = vec![
            is_missing,
            fate(Fate::Deleted),
            is_repeated,
            fate(Fate::Repeated),
            target.is_there(),
            if_matched,
            if_new,
        ];
        let (plan, chosen) = self.computed(plan, "fate", case(fates)?)?;

        let is = |fate: Fate| Typed::boolean(chosen.expr.clone().eq(lit(fate as i64)));
        let updates = !matches!(mode, ApplyMode::Insert | ApplyMode::Delete);
        let value = |(index, column): (usize, &Column)| {
            let place = keyed.columns.iter().position(|known| *known == index);
            // A key stays as it is stored, where an equal one is given.
            let if_updated = place
                .filter(|place| *place >= keyed.keys)
                .map_or(&old[index], |place| &given[place]);
            let mut branches =
                if updates { vec![is(Fate::Updated), if_updated.clone()] } else { Vec::new() };
            match place {
                Some(place) => branches.push(given[place].clone()),
                None if inserts => {
                    branches.extend([is(Fate::Inserted), target.default(column)?, Typed::null()])
                }
                None => branches.push(Typed::null()),
            }
            case(branches)?.cast(column)
        };
        let values = table.columns.iter().enumerate().map(value).collect::<Result<Vec<_>>>()?;
        let has_new_row = Typed::boolean(is(Fate::Inserted).expr.or(is(Fate::Updated).expr));
        let old = if keyed.with_old_rows { old.clone() } else { Vec::new() };
        let first_extra = crate::write::EDIT_COLUMNS + values.len();
        let mut edits = self.edits(
            plan,
            target.address.clone(),
            has_new_row,
            [values, vec![chosen, number], old].concat(),
        )?;

        let column = |index: usize| -> Expr { Field::clone(&edits.fields[index]).value.expr };
        let order = [
            column(first_extra).gt_eq(lit(Fate::Inserted as i64)),
            column(first_extra + 1),
            column(2),
        ];
        edits.plan = LogicalPlanBuilder::from(edits.plan.clone())
            .sort(order.map(|key| key.sort(true, false)))?
            .build()?;
        Ok(edits)
    }
}
