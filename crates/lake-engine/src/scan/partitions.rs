//! Skips files by their buckets, and by filters such as `month(day) = 3`.
//!
//! Plain comparisons on a partition column need nothing here: its statistics skip those files.

use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use lake_catalog::DataFile;
use lake_spec::arrow::{data_type, to_values};
use lake_spec::{Column, ColumnType, Transform, Value, fold};

use crate::sql::as_kernel;

const CALENDAR: [Transform; 4] =
    [Transform::Year, Transform::Month, Transform::Day, Transform::Hour];

type Find<'a> = &'a dyn Fn(&str) -> Option<&'a Column>;

/// Whether the file may hold a row that passes `filter`.
pub(super) fn may_match(filter: &Expr, file: &DataFile, find: Find) -> bool {
    let test = |subject, operator, constant| {
        by_bucket(subject, operator, constant, file, find)
            .or_else(|| by_calendar(subject, operator, constant, file, find))
            .unwrap_or(true)
    };
    match filter {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            Operator::And => may_match(left, file, find) && may_match(right, file, find),
            Operator::Or => may_match(left, file, find) || may_match(right, file, find),
            _ => test(left, *op, right),
        },
        Expr::InList(list) if !list.negated => {
            list.list.iter().any(|item| test(&list.expr, Operator::Eq, item))
        }
        _ => true,
    }
}

fn by_bucket(
    subject: &Expr,
    operator: Operator,
    constant: &Expr,
    file: &DataFile,
    find: Find,
) -> Option<bool> {
    let (column, constant) = (find(&subject.try_as_col()?.name)?, constant.as_literal()?);
    // For the other types, equal values can have different hashes.
    let is_exact = match column.column_type {
        ColumnType::Blob => true,
        ref other => other.has_bounds() && !other.is_float(),
    };
    (operator == Operator::Eq && is_exact && data_type(column) == constant.data_type())
        .then_some(())?;
    let (key, stored) = (file.partition.iter()).find(|(key, _)| {
        key.column == column.id && matches!(key.transform, Transform::Bucket(_))
    })?;
    let value = to_values(&constant.to_array().ok()?, column).ok()?.pop()?;
    Some(key.transform.number(&value, column)? == stored.as_ref()?.parse::<i64>().ok()?)
}

fn by_calendar(
    subject: &Expr,
    operator: Operator,
    constant: &Expr,
    file: &DataFile,
    find: Find,
) -> Option<bool> {
    let (part, argument) = match as_kernel(subject)? {
        ("date_part", [part, argument]) => (fold(part.as_literal()?.try_as_str()??), argument),
        (name, [argument]) => (name.to_owned(), argument),
        _ => return None,
    };
    let level = CALENDAR.iter().position(|transform| transform.name() == part)?;
    let (least, greatest) = range(level, find(&argument.try_as_col()?.name)?, file)?;
    let constant = constant.as_literal().filter(|constant| constant.data_type().is_integer())?;
    let constant: i64 = constant.to_string().parse().ok()?;
    Some(match operator {
        Operator::Eq => (least..=greatest).contains(&constant),
        Operator::NotEq => (least, greatest) != (constant, constant),
        Operator::Lt => least < constant,
        Operator::LtEq => least <= constant,
        Operator::Gt => greatest > constant,
        Operator::GtEq => greatest >= constant,
        _ => return None,
    })
}

/// The least and the greatest that one part of the calendar is in a file's column.
fn range(level: usize, column: &Column, file: &DataFile) -> Option<(i64, i64)> {
    let transform = &CALENDAR[level];
    // DuckDB takes the parts of a `timestamptz` in the time zone of whoever writes.
    let stored = (file.partition.iter())
        .find(|(key, _)| key.column == column.id && key.transform == *transform)
        .filter(|_| column.column_type != ColumnType::TimestampTz)
        .and_then(|(_, value)| value.as_ref()?.parse().ok());
    stored.map(|number| (number, number)).or_else(|| {
        let (min, max): &(Value, Value) = file.stats.get(&column.id)?.bounds.as_ref()?;
        let ends = |part: &Transform| part.number(min, column).zip(part.number(max, column));
        let is_one = |coarser| ends(coarser).is_some_and(|(least, greatest)| least == greatest);
        ends(transform).filter(|_| CALENDAR[..level].iter().all(is_one))
    })
}
