//! Functions of lists.

use lake_spec::{Column, Value, fold};

use super::aggregate::of_list;
use super::compare::{order, order_by};
use super::kernel::Row;
use super::text::{characters, count, length, text};
use super::{Function, Nulls, Typed, built, checked_length, each_row, out_of_range, plain, rows};
use crate::{Error, Result};

const SERIES: &str = "BIGINT, BIGINT?, BIGINT? -> BIGINT[]";
const PAIR: &str = "T[], T[] -> BOOLEAN";

pub(super) const FUNCTIONS: &[Function] = &[
    rows("list_value list_pack", "T?... -> T[]", |row| list(row.values.iter().copied()))
        .taking_nulls(),
    rows("length len", "LIST -> BIGINT", |row| count(row.list(0).len())),
    rows("array_length", "LIST -> BIGINT", |row| count(row.list(0).len())),
    rows("list_extract list_element array_extract", "T[], BIGINT -> T", |row| {
        Ok(element(row.list(0), row.integer(1)))
    }),
    rows("list_extract list_element array_extract", "VARCHAR, BIGINT -> VARCHAR", |row| {
        let index = index(length(row.text(0)) as usize, row.integer(1)).map(|index| index as i128);
        text(index.map_or("", |index| characters(row.text(0), index, index + 1)))
    }),
    rows("list_slice array_slice", "LIST, BIGINT, BIGINT, BIGINT? -> FIRST", slice),
    rows("list_slice array_slice", "VARCHAR, BIGINT, BIGINT -> FIRST", |row| {
        let (start, end) = bounds(length(row.text(0)), row.integer(1), row.integer(2));
        text(characters(row.text(0), start, end))
    }),
    rows("list_concat list_cat array_concat array_cat", "T[]... -> T[]", concat).taking_nulls(),
    rows("||[]", "T[], T[] -> T[]", concat),
    rows("list_contains list_has array_contains array_has contains", "T[], T -> BOOLEAN", |row| {
        Ok(Value::Boolean(holds(row.list(0), row.get(1))))
    }),
    rows("list_position list_indexof array_position array_indexof", "T[], T -> INTEGER", |row| {
        let found = row.list(0).iter().position(|item| order(item, row.get(1)).is_eq());
        found.map_or(Ok(Value::Null), |index| count(index + 1))
    })
    .taking_nulls(),
    rows("list_has_any array_has_any &&", PAIR, |row| {
        Ok(Value::Boolean(present(row.list(1)).any(|item| holds(row.list(0), item))))
    }),
    rows("list_has_all array_has_all @>", PAIR, |row| {
        Ok(Value::Boolean(present(row.list(1)).all(|item| holds(row.list(0), item))))
    }),
    rows("<@", PAIR, |row| {
        Ok(Value::Boolean(present(row.list(0)).all(|item| holds(row.list(1), item))))
    }),
    rows("list_intersect array_intersect", "T[], T[] -> T[]", |row| {
        list(distinct(row.list(0)).into_iter().filter(|item| holds(row.list(1), item)))
    }),
    rows("list_distinct array_distinct", "T[] -> T[]", |row| list(distinct(row.list(0)))),
    rows("list_unique array_unique", "LIST -> UBIGINT", |row| count(distinct(row.list(0)).len())),
    rows("list_sort array_sort", "LIST, VARCHAR?, VARCHAR? -> FIRST", |row| {
        sorted(row.list(0), option(row, 1, ["asc", "desc"])?, option(row, 2, NULL_SIDES)?)
    }),
    rows("list_reverse_sort array_reverse_sort", "LIST, VARCHAR? -> FIRST", |row| {
        sorted(row.list(0), true, option(row, 1, NULL_SIDES)?)
    }),
    rows("list_reverse array_reverse", "LIST -> FIRST", |row| list(row.list(0).iter().rev())),
    rows("list_select array_select", "T[], BIGINT[] -> T[]", |row| {
        let pick = |position: &Value| match position {
            Value::Integer(position) => Ok(element(row.list(0), (*position).max(0))),
            _ => Err(Error::invalid("a position cannot be NULL")),
        };
        row.list(1).iter().map(pick).collect::<Result<_>>().map(Value::List)
    }),
    rows("list_where array_where", "T[], BOOLEAN[] -> T[]", |row| {
        if row.list(1).contains(&Value::Null) {
            return Err(Error::invalid("the mask cannot hold NULL"));
        }
        let chosen = row.list(1).iter().zip(1..).filter(|(mask, _)| **mask == Value::Boolean(true));
        Ok(Value::List(chosen.map(|(_, position)| element(row.list(0), position)).collect()))
    }),
    rows("list_resize array_resize", "T[], BIGINT, T? -> T[]", |row| {
        let items = row.list(0).iter().chain(std::iter::repeat(row.get(2)));
        if row.has(0) { list(items.take(checked_length(row.integer(1))?)) } else { Ok(Value::Null) }
    })
    .taking_nulls(),
    rows("repeat", "T[], BIGINT -> T[]", |row| {
        let length = checked_length(row.integer(1).saturating_mul(row.list(0).len() as i128))?;
        list(row.list(0).iter().cycle().take(length))
    }),
    built("flatten", "LIST -> FIRST", flatten),
    built("list_zip array_zip", "LIST... -> FIRST", zip).taking_nulls(),
    rows("range", SERIES, |row| series(row, 0)),
    rows("generate_series", SERIES, |row| series(row, 1)),
    built(
        "list_aggregate list_aggr array_aggregate array_aggr aggregate",
        "LIST, VARCHAR, ANY?... -> FIRST",
        |mut args, _| {
            let name = args.remove(1).constant_text("the aggregate's name")?;
            of_list(&fold(&name.unwrap_or_default()), args)
        },
    ),
];

const NULL_SIDES: [&str; 2] = ["nulls last", "nulls first"];

fn list<'a>(items: impl IntoIterator<Item = &'a Value>) -> Result<Value> {
    Ok(Value::List(items.into_iter().cloned().collect()))
}

/// Positions count from 1, or back from -1.
pub(super) fn index(length: usize, position: i128) -> Option<usize> {
    let index = if position < 0 { length as i128 + position } else { position - 1 };
    usize::try_from(index).ok().filter(|index| *index < length)
}

fn element(items: &[Value], position: i128) -> Value {
    index(items.len(), position).map_or(Value::Null, |index| items[index].clone())
}

/// From the positions of the first and last element to a range of indexes.
fn bounds(length: i128, first: i128, last: i128) -> (i128, i128) {
    let start = if first < 0 { length + first } else { first - 1 }.clamp(0, length);
    (start, if last < 0 { length + last + 1 } else { last }.clamp(start, length))
}

fn slice(row: &Row) -> Result<Value> {
    let (items, step) = (row.list(0), if row.has(3) { row.integer(3) } else { 1 });
    let (first, last) = if step < 0 { (2, 1) } else { (1, 2) };
    let (start, end) = bounds(items.len() as i128, row.integer(first), row.integer(last));
    let items = items[start as usize..end as usize].iter();
    match usize::try_from(step.abs()) {
        Ok(stride) if step > 0 => list(items.step_by(stride)),
        Ok(stride) if step < 0 => list(items.rev().step_by(stride)),
        _ => Err(out_of_range(format!("the step {step}"))),
    }
}

fn concat(row: &Row) -> Result<Value> {
    list((0..row.values.len()).flat_map(|index| row.list(index)))
}

fn present(items: &[Value]) -> impl Iterator<Item = &Value> {
    items.iter().filter(|item| **item != Value::Null)
}

fn holds(items: &[Value], wanted: &Value) -> bool {
    items.iter().any(|item| order(item, wanted).is_eq())
}

/// The first of each value, in their order, without NULL.
fn distinct(items: &[Value]) -> Vec<&Value> {
    let mut numbered: Vec<_> = present(items).enumerate().collect();
    numbered.sort_by(|a, b| order(a.1, b.1));
    numbered.dedup_by(|a, b| order(a.1, b.1).is_eq());
    numbered.sort_by_key(|(index, _)| *index);
    numbered.into_iter().map(|(_, item)| item).collect()
}

/// Whether an argument, if it is given, is the second of two words.
fn option(row: &Row, index: usize, words: [&str; 2]) -> Result<bool> {
    // DuckDB stores `list(x ORDER BY x)` as a call with its own words for these.
    let given = fold(row.text(index))
        .replace("ending", "")
        .replace("order_default", words[0])
        .replace('_', " ");
    match words.iter().position(|word| *word == given) {
        None if row.has(index) => {
            Err(Error::invalid(format!("the order must be {}", words.join(" or "))))
        }
        found => Ok(found == Some(1)),
    }
}

fn sorted(items: &[Value], descending: bool, nulls_first: bool) -> Result<Value> {
    let mut items = items.to_vec();
    items.sort_by(|a, b| order_by(a, b, descending, nulls_first));
    Ok(Value::List(items))
}

fn flatten(args: Vec<Typed>, outer: Column) -> Result<Typed> {
    let inner = outer.child(0)?;
    let returns = match inner.column_type {
        lake_spec::ColumnType::List => plain(inner),
        lake_spec::ColumnType::Null => outer.clone(),
        _ => return Err(Error::invalid("flatten takes a list of lists")),
    };
    Ok(each_row("flatten", args, returns, Nulls::Propagate, |row| {
        list(
            row.list(0)
                .iter()
                .flat_map(|inner| if let Value::List(items) = inner { &items[..] } else { &[] }),
        )
    }))
}

fn zip(args: Vec<Typed>, _: Column) -> Result<Typed> {
    let fields = args.iter().map(|arg| Ok(plain(arg.ty.child(0)?))).collect::<Result<_>>()?;
    let returns = Column::list("", Column::nested("", lake_spec::ColumnType::Struct, fields));
    Ok(each_row("list_zip", args, returns, Nulls::Pass, |row| {
        let lists = || (0..row.values.len()).map(|index| row.list(index));
        let longest = lists().map(<[_]>::len).max().unwrap_or(0) as i128;
        let tuple =
            |position| Value::Struct(lists().map(|items| element(items, position)).collect());
        Ok(Value::List((1..=longest).map(tuple).collect()))
    }))
}

/// `reach` is 1 if the end is included.
fn series(row: &Row, reach: i128) -> Result<Value> {
    let (start, end) =
        if row.has(1) { (row.integer(0), row.integer(1)) } else { (0, row.integer(0)) };
    let step = if row.has(2) { row.integer(2) } else { 1 };
    let distance = ((end - start) * step.signum() + reach).max(0);
    let length = checked_length((distance + step.abs() - 1).checked_div(step.abs()).unwrap_or(0))?;
    Ok(Value::List((0..length as i128).map(|index| Value::Integer(start + index * step)).collect()))
}
