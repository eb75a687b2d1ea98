//! Functions of structs and maps.

use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, StructArray};
use datafusion::arrow::compute::{is_null, nullif};
use lake_spec::arrow::field;
use lake_spec::{Column, ColumnType, Value, same_name, sql_name};

use super::compare::order;
use super::kernel::{Row, kernel};
use super::text::count;
use super::{Function, Nulls, Typed, built, each_row, exactly, plain, rows, scalar};
use crate::names::unknown;
use crate::{Error, Result};

pub(super) const FUNCTIONS: &[Function] = &[
    built("row", "ANY... -> FIRST", |args, _| {
        pack(args.into_iter().map(|arg| (String::new(), arg)).collect())
    })
    .taking_nulls(),
    built("struct_extract array_extract", "STRUCT, VARCHAR -> FIRST", |args, _| {
        let [subject, name] = exactly(args)?;
        field_of(subject, &name.constant_text("a field's name")?.unwrap_or_default())
    }),
    built(
        "struct_extract struct_extract_at array_extract",
        "STRUCT, BIGINT -> FIRST",
        |args, _| {
            let [subject, position] = exactly(args)?;
            let position = position.constant_integer("a field's position")?.unwrap_or(0);
            let index = super::list::index(subject.ty.children.len(), position.max(0).into());
            field_at(
                subject,
                index
                    .ok_or_else(|| Error::invalid(format!("the struct has no field {position}")))?,
            )
        },
    ),
    built("map", "LIST, LIST -> FIRST", |args, _| {
        let returns = Column::map("", plain(args[0].ty.child(0)?), plain(args[1].ty.child(0)?));
        Ok(each_row("map", args, returns, Nulls::Propagate, |row| {
            match row.list(0).len() == row.list(1).len() {
                true => map(row.list(0).iter().cloned().zip(row.list(1).iter().cloned()).collect()),
                false => Err(Error::invalid("a map needs as many keys as values")),
            }
        }))
    })
    .taking_nulls(),
    built("map", "-> FIRST", |_, null| {
        Typed::value(&Value::Map(Vec::new()), &Column::map("", null.clone(), null))
    }),
    built("map_from_entries", "LIST -> FIRST", |args, list| {
        let [key, value] = list.child(0)?.children.as_slice() else {
            return Err(Error::invalid("map_from_entries takes a list of structs with two fields"));
        };
        Ok(each_row(
            "map_from_entries",
            args,
            Column::map("", plain(key), plain(value)),
            Nulls::Propagate,
            |row| {
                let entry = |item: &Value| match item {
                    Value::Struct(pair) if let [key, value] = pair.as_slice() => {
                        (key.clone(), value.clone())
                    }
                    _ => (Value::Null, Value::Null),
                };
                map(row.list(0).iter().map(entry).collect())
            },
        ))
    }),
    built("map_keys", "MAP -> FIRST", |args, map| {
        Ok(listing("map_keys", args, map.child(0)?, |(key, _)| key.clone()))
    }),
    built("map_values", "MAP -> FIRST", |args, map| {
        Ok(listing("map_values", args, map.child(1)?, |(_, value)| value.clone()))
    }),
    built("map_entries", "MAP -> FIRST", |args, map| {
        let entry = Column::nested("", ColumnType::Struct, map.children);
        Ok(listing("map_entries", args, &entry, |(key, value)| {
            Value::Struct(vec![key.clone(), value.clone()])
        }))
    }),
    rows("cardinality", "MAP -> UBIGINT", |row| count(row.entries(0).len())),
    built("map_extract_value array_extract", "MAP, ANY -> FIRST", |args, map| {
        look_up("map_extract_value", args, plain(map.child(1)?), |found| {
            found.unwrap_or(Value::Null)
        })
    }),
    built("map_extract element_at", "MAP, ANY -> FIRST", |args, map| {
        let returns = Column::list("", plain(map.child(1)?));
        look_up("map_extract", args, returns, |found| Value::List(found.into_iter().collect()))
    }),
    built("map_contains contains", "MAP, ANY -> BOOLEAN", |args, returns| {
        look_up("map_contains", args, returns, |found| Value::Boolean(found.is_some()))
    }),
    rows("map_concat", "T, T... -> T", |row| {
        if row.returns.column_type != ColumnType::Map {
            return Err(Error::invalid("map_concat takes maps"));
        }
        let mut merged: Vec<(Value, Value)> = Vec::new();
        for entry in (0..row.values.len()).flat_map(|index| row.entries(index)) {
            match merged.iter_mut().find(|known| order(&known.0, &entry.0).is_eq()) {
                Some(known) => known.clone_from(entry),
                None => merged.push(entry.clone()),
            }
        }
        Ok(if (0..row.values.len()).any(|index| row.has(index)) {
            Value::Map(merged)
        } else {
            Value::Null
        })
    })
    .taking_nulls(),
];

/// A struct of these fields, all named or none.
pub(crate) fn pack(fields: Vec<(String, Typed)>) -> Result<Typed> {
    let children: Vec<_> =
        fields.iter().map(|(name, value)| value.ty.clone().named(name)).collect();
    for (index, child) in children.iter().enumerate().filter(|(_, child)| !child.name.is_empty()) {
        if children[..index].iter().any(|other| same_name(&other.name, &child.name)) {
            return Err(Error::invalid(format!("two fields are named {}", sql_name(&child.name))));
        }
    }
    let arrow_fields: datafusion::arrow::datatypes::Fields = children.iter().map(field).collect();
    let args = fields.into_iter().map(|(_, value)| value).collect();
    Ok(kernel(
        "struct_pack",
        args,
        Column { children, ..scalar(ColumnType::Struct) },
        move |args, rows| {
            let arrays = args.iter().map(|arg| arg.to_array(rows)).collect::<Result<_, _>>()?;
            Ok(Arc::new(StructArray::try_new(arrow_fields.clone(), arrays, None)?))
        },
    ))
}

pub(crate) fn field_of(subject: Typed, name: &str) -> Result<Typed> {
    let fields = &subject.ty.children;
    match (subject.column_type(), fields.iter().position(|field| same_name(&field.name, name))) {
        (ColumnType::Null, _) => Ok(subject),
        (ColumnType::Map, _) => super::call("map_extract_value", vec![subject, Typed::text(name)]),
        (ColumnType::Struct, Some(index)) => field_at(subject, index),
        (ColumnType::Struct, None) => {
            let known = fields.iter().map(|field| (field.name.clone(), sql_name(&field.name)));
            Err(unknown(format!("field {}", sql_name(name)), name, known.collect()))
        }
        _ => Err(Error::invalid(format!(
            "{} has no field {}",
            subject.ty.sql_type(),
            sql_name(name)
        ))),
    }
}

pub(super) fn field_at(subject: Typed, index: usize) -> Result<Typed> {
    let returns = plain(subject.ty.child(index)?);
    if returns.column_type == ColumnType::Null {
        return Ok(Typed::null());
    }
    Ok(kernel(format!("field_{index}"), vec![subject], returns, move |args, rows| {
        let array = args[0].to_array(rows)?;
        let member = array.as_struct_opt().and_then(|array| array.columns().get(index));
        let member = member.ok_or_else(|| Error::invalid("a struct lacks one of its fields"))?;
        Ok(if array.null_count() == 0 {
            Arc::clone(member)
        } else {
            nullif(member, &is_null(&array)?)?
        })
    }))
}

fn map(entries: Vec<(Value, Value)>) -> Result<Value> {
    let mut keys: Vec<_> = entries.iter().map(|(key, _)| key).collect();
    keys.sort_by(|a, b| order(a, b));
    if keys.last() == Some(&&Value::Null)
        || keys.windows(2).any(|pair| order(pair[0], pair[1]).is_eq())
    {
        return Err(Error::invalid("the keys of a map must differ, and cannot be NULL"));
    }
    Ok(Value::Map(entries))
}

fn listing(
    name: &str,
    args: Vec<Typed>,
    element: &Column,
    pick: fn(&(Value, Value)) -> Value,
) -> Typed {
    each_row(name, args, Column::list("", plain(element)), Nulls::Propagate, move |row| {
        Ok(Value::List(row.entries(0).iter().map(pick).collect()))
    })
}

fn look_up(
    name: &str,
    args: Vec<Typed>,
    returns: Column,
    finish: fn(Option<Value>) -> Value,
) -> Result<Typed> {
    let [map, key] = exactly(args)?;
    let key_type = super::common_type([map.ty.child(0)?.into(), key.operand()], name)?;
    let map_type = Column::map("", key_type.clone(), map.ty.child(1)?.clone());
    let args = vec![map.cast(&map_type)?, key.cast(&key_type)?];
    Ok(each_row(name, args, returns, Nulls::Propagate, move |row: &Row| {
        let found = row.entries(0).iter().find(|(key, _)| order(key, row.get(1)).is_eq());
        Ok(finish(found.map(|(_, value)| value.clone())))
    }))
}
