//! Two versions of a table side by side: for a diff, and to bring the earlier one back.

use std::sync::Arc;

use datafusion::logical_expr::{Expr, JoinType, LogicalPlan, LogicalPlanBuilder, lit};
use lake_catalog::Table;
use lake_spec::ColumnType;

use super::target::Target;
use super::{Binder, Field, Relation, plans};
use crate::Result;
use crate::scope::Scope;
use crate::sql::functions::{self, Typed, any_differ, common_type, scalar};

/// A table at a snapshot.
pub(crate) type Version = (Scope, Arc<Table>);

/// What two versions are compared by.
#[derive(Debug, Clone)]
pub(crate) struct Comparison {
    /// The places in the old and the new table of each column that both have.
    pub(crate) columns: Vec<[usize; 2]>,
    /// Those among `columns` that pair the rows. `None` pairs them by row id.
    pub(crate) keys: Option<Vec<usize>>,
    /// Whether a key that occurs twice is of interest.
    pub(crate) are_keys_unique: bool,
}

impl Binder<'_> {
    /// Joins the nth row with a key on one side to the nth on the other, and returns those numbers.
    fn paired(
        &self,
        sides: [&Target; 2],
        keys: [Vec<Typed>; 2],
    ) -> Result<(LogicalPlan, [Expr; 2])> {
        let number = |side: &Target, keys: &[Typed]| {
            let partition_by = keys.iter().map(|key| key.clone().sort_key().expr).collect();
            let order_by =
                side.address[..2].iter().map(|place| place.expr.clone().sort(true, false));
            let (plan, number) =
                self.number_rows(side.rows.plan.clone(), partition_by, order_by.collect())?;
            self.computed(plan, "nth", Typed::bigint(number))
        };
        let [(left, ours), (right, theirs)] =
            [number(sides[0], &keys[0])?, number(sides[1], &keys[1])?];
        let mut on = vec![ours.expr.clone().eq(theirs.expr.clone())];
        for (ours, theirs) in keys[0].iter().zip(&keys[1]) {
            on.push(ours.clone().null_safe()?.eq(theirs.clone().null_safe()?));
        }
        Ok((plans::join(left, right, JoinType::Full, on)?, [ours.expr, theirs.expr]))
    }

    /// The edits that give `now` the rows of `then`, which has the same columns.
    pub(crate) fn restoration(&self, now: &Version, then: &Version) -> Result<Relation> {
        let (now, then) = (self.target(&now.0, &now.1)?, self.target(&then.0, &then.1)?);
        let (plan, _) =
            self.paired([&now, &then], [&now, &then].map(|side| vec![side.address[2].clone()]))?;
        let differs = any_differ(now.values().into_iter().zip(then.values()))?;
        let plan = plans::filter(
            plan,
            vec![(!now.is_there().expr).or(!then.is_there().expr).or(differs.expr)],
        )?;
        let [part, position, _] = now.address;
        self.edits(plan, [part, position, then.address[2].clone()], then.is_there(), then.values())
    }

    /// For each pair of rows that differ: the two numbers of [`Binder::paired`], the keys, whether
    /// each pair of columns differs, and then the old row and the new. Repeated keys come first.
    pub(crate) fn differences(&self, versions: &[Version; 2], by: &Comparison) -> Result<Relation> {
        let [old, new] = [
            self.target(&versions[0].0, &versions[0].1)?,
            self.target(&versions[1].0, &versions[1].1)?,
        ];
        let values = [old.values(), new.values()];
        let given =
            by.columns.iter().map(|places| [0, 1].map(|side| values[side][places[side]].clone()));
        let pairs = given.clone().map(in_one_type).collect::<Result<Vec<_>>>()?;
        let cells = given.map(differ).collect::<Result<Vec<_>>>()?;
        let keys_of = |side: usize| match &by.keys {
            Some(keys) => keys.iter().map(|key| pairs[*key][side].clone()).collect(),
            None => vec![[&old, &new][side].address[2].clone()],
        };
        let (plan, numbers) = self.paired([&old, &new], [keys_of(0), keys_of(1)])?;

        let is_repeated =
            numbers[0].clone().gt(lit(1_i64)).or(numbers[1].clone().gt(lit(1_i64))).is_true();
        let is_repeated = is_repeated.and(lit(by.are_keys_unique));
        let differs =
            any_differ(cells.iter().map(|cell| (cell.clone(), Typed::boolean(lit(false)))))?;
        let is_alone = (!old.is_there().expr).or(!new.is_there().expr);
        let plan = plans::filter(plan, vec![is_alone.or(is_repeated.clone()).or(differs.expr)])?;

        let either = |(old, new)| {
            functions::case(vec![Typed::boolean(numbers[1].clone().is_null()), old, new])
        };
        let keys =
            keys_of(0).into_iter().zip(keys_of(1)).map(either).collect::<Result<Vec<_>>>()?;
        let order = keys.iter().map(|key| key.clone().sort_key().expr.sort(true, false));
        let plan = LogicalPlanBuilder::from(plan)
            .sort([is_repeated.sort(false, false)].into_iter().chain(order))?
            .build()?;
        let all = numbers
            .clone()
            .map(Typed::bigint)
            .into_iter()
            .chain(keys)
            .chain(cells)
            .chain(values.into_iter().flatten());
        self.project(plan, all.map(|value| Field::new("value", value)).collect())
    }
}

fn differ(pair: [Typed; 2]) -> Result<Typed> {
    let [old, new] = in_one_type(pair.clone())?;
    let differs = any_differ([(old, new)])?;
    let types = pair.each_ref().map(Typed::column_type);
    if types[0] == types[1] || !types.iter().all(|of| of.is_numeric()) {
        return Ok(differs);
    }
    // In one type, a number can equal what it was rounded to. So the other side has to give it back.
    let mut differs = differs.expr;
    for [exact, other] in [[&pair[0], &pair[1]], [&pair[1], &pair[0]]] {
        if !exact.column_type().is_float() {
            let is_lost =
                |from: Typed| any_differ([(exact.clone(), from.cast_or_null(&exact.ty, true)?)]);
            let as_text = other.clone().cast(&scalar(ColumnType::Varchar))?;
            differs = differs.or(is_lost(other.clone())?.expr.and(is_lost(as_text)?.expr));
        }
    }
    Ok(Typed::boolean(differs))
}

/// Numbers and times compare by value across a change of type, and all else as text.
fn in_one_type([old, new]: [Typed; 2]) -> Result<[Typed; 2]> {
    let (from, to) = (old.column_type(), new.column_type());
    let is_instant = |of: &ColumnType| {
        matches!(of, ColumnType::Date | ColumnType::Timestamp(_) | ColumnType::TimestampTz)
    };
    let ty = if old.ty == new.ty {
        old.ty.clone()
    } else if (from.is_numeric() && to.is_numeric()) && (from.is_float() || to.is_float()) {
        scalar(ColumnType::Float64)
    } else if (from.is_numeric() && to.is_numeric()) || (is_instant(from) && is_instant(to)) {
        common_type([old.operand(), new.operand()], "a diff")
            .unwrap_or_else(|_| scalar(ColumnType::Varchar))
    } else {
        scalar(ColumnType::Varchar)
    };
    Ok([old.cast(&ty)?, new.cast(&ty)?])
}
