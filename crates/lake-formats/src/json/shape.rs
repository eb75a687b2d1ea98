//! The column that holds all the values that were seen in one place, and those values in it.

use std::collections::HashMap;

use lake_spec::{Column, ColumnType, Error, Result, Value, same_name, sql_name};

use super::parser::Json;
use crate::infer::{Habits, Inference, Origin, Reading, is_missing, iso_type};
use crate::names::{self, quoted};
use crate::{Request, limits};

/// An object with more keys than this is more likely a map than a record.
const MOST_FIELDS: usize = 1000;

#[derive(Default)]
pub(super) struct Shape {
    /// The line of the first value that is neither null nor nested.
    scalar: Option<usize>,
    inference: Inference,
    /// While all strings are dates or times of one type, that.
    dates: Option<ColumnType>,
    has_other_strings: bool,
    has_literals: bool,
    items: Option<Box<Shape>>,
    fields: Option<Fields>,
}

#[derive(Default)]
pub(super) struct Fields {
    /// In the order of their first sight, each with the last object that had it.
    all: Vec<(String, Shape, u64)>,
    places: HashMap<String, usize>,
    objects: u64,
}

/// How the values of a column are found in JSON.
#[derive(Default)]
pub(super) struct Plan {
    reading: Reading,
    /// For each key of an object, the place of its field.
    places: HashMap<String, usize>,
    children: Vec<Plan>,
}

fn habits() -> Habits {
    Habits { place: "line", ..Habits::default() }
}

impl Fields {
    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(super) fn see<'a>(
        &mut self,
        line: usize,
        members: impl IntoIterator<Item = (&'a str, &'a Json)>,
        is_row: bool,
    ) -> Result<()> {
        self.objects += 1;
        for (nth, (key, value)) in members.into_iter().enumerate() {
            let known = self
                .all
                .get(nth)
                .filter(|own| own.0 == key)
                .map(|_| nth)
                .or_else(|| self.places.get(key).copied());
            if known.is_none()
                && self.all.len() > if is_row { limits::COLUMNS } else { MOST_FIELDS }
            {
                return if is_row { Err(limits::too_wide()) } else { Ok(()) };
            }
            let place = known.unwrap_or_else(|| {
                self.places.insert(key.into(), self.all.len());
                self.all.push((key.into(), Shape::default(), 0));
                self.all.len() - 1
            });
            let (_, shape, last) = &mut self.all[place];
            if std::mem::replace(last, self.objects) == self.objects {
                return Err(Error::invalid(format!(
                    "an object on line {line} has the key {} twice",
                    quoted(key)
                )));
            }
            shape.see(line, value)?;
        }
        Ok(())
    }

    pub(super) fn guesses(&self, columns: &[Column]) -> impl Iterator<Item = Column> {
        self.all.iter().zip(columns).map(|((_, shape, _), column)| {
            match shape.items.is_some() || shape.fields.is_some() {
                true => column.clone(),
                false => shape.inference.guess(column),
            }
        })
    }

    /// There is a `request` for the fields of a row, and none for those nested in it.
    pub(super) fn finish(
        &self,
        request: Option<&Request>,
        notes: &mut Vec<String>,
    ) -> Result<(Vec<Column>, Plan)> {
        let given: Vec<_> = self.all.iter().map(|own| names::tidy(&own.0)).enumerate().collect();
        let (mut columns, mut children) = (Vec::new(), Vec::new());
        for (name, (_, shape, _)) in names::distinct(&given, notes).iter().zip(&self.all) {
            let settled =
                request.and_then(|request| Some((request.settled(name)?, request.is_forced(name))));
            let (column, plan) = shape.finish(name, settled, notes)?;
            columns.push(column);
            children.push(plan);
        }
        Ok((columns, Plan { places: self.places.clone(), children, ..Plan::default() }))
    }
}

impl Shape {
    fn see(&mut self, line: usize, value: &Json) -> Result<()> {
        let (text, origin) = match value {
            Json::Null => return Ok(()),
            Json::Array(items) => {
                let shape = self.items.get_or_insert_default();
                return items.iter().try_for_each(|item| shape.see(line, item));
            }
            Json::Object(members) => {
                return self.fields.get_or_insert_default().see(
                    line,
                    members.iter().map(|(key, value)| (key.as_str(), value)),
                    false,
                );
            }
            Json::Boolean(flag) => (if *flag { "true" } else { "false" }, Origin::Typed),
            Json::Number(text) => (text.as_str(), Origin::Typed),
            Json::Text(text) => (text.as_str(), Origin::Text),
        };
        self.scalar.get_or_insert(line);
        self.has_literals |= origin == Origin::Typed;
        if origin == Origin::Text && !self.has_other_strings && !is_missing(text) {
            let found = iso_type(text);
            self.has_other_strings = found.is_none()
                || self.dates.as_ref().is_some_and(|known| Some(known) != found.as_ref());
            self.dates = found;
        }
        self.inference.see(line, text, origin, &habits());
        Ok(())
    }

    fn finish(
        &self,
        name: &str,
        settled: Option<(Column, bool)>,
        notes: &mut Vec<String>,
    ) -> Result<(Column, Plan)> {
        let nested = |column: Column, children, places| {
            Ok((column, Plan { children, places, ..Plan::default() }))
        };
        match (settled, &self.items, &self.fields) {
            (Some((column, _)), ..) if column.column_type.is_nested() => {
                Ok((column.clone(), Plan::by_name(&column)))
            }
            (None, Some(items), None) if self.scalar.is_none() => {
                let (element, plan) = items.finish(name, None, notes)?;
                nested(Column::list(name, element), vec![plan], HashMap::new())
            }
            (None, None, Some(fields))
                if self.scalar.is_none() && (1..=MOST_FIELDS).contains(&fields.all.len()) =>
            {
                let (children, plan) = fields.finish(None, notes)?;
                Ok((Column::nested(name, ColumnType::Struct, children), plan))
            }
            (None, items, fields) if items.is_some() || fields.is_some() => {
                let is_mixed = self.scalar.is_some() || (items.is_some() && fields.is_some());
                notes.extend(is_mixed.then(|| {
                    format!(
                        "column {} is JSON, because its values are of several shapes",
                        sql_name(name)
                    )
                }));
                nested(Column::new(name, ColumnType::Json), Vec::new(), HashMap::new())
            }
            (settled, ..) => {
                let dates =
                    self.dates.clone().filter(|_| !self.has_other_strings && !self.has_literals);
                let settled = settled.or(dates.map(|of| (Column::new(name, of), false)));
                let (column, reading) =
                    self.inference.finish(name, settled, (&habits(), &[]), notes)?;
                Ok((column, Plan { reading, ..Plan::default() }))
            }
        }
    }
}

impl Plan {
    /// For a type that was not inferred, whose fields go by their names.
    fn by_name(column: &Column) -> Self {
        Self { children: column.children.iter().map(Self::by_name).collect(), ..Self::default() }
    }

    pub(super) fn members<'a>(
        &self,
        members: impl IntoIterator<Item = (&'a str, &'a Json)>,
        columns: &[Column],
    ) -> Result<Vec<Value>> {
        let mut values = vec![Value::Null; columns.len()];
        for (key, value) in members {
            let place = self
                .places
                .get(key)
                .copied()
                .or_else(|| columns.iter().position(|column| same_name(&column.name, key)));
            let place = place.ok_or_else(|| {
                Error::invalid(format!("there is no field for the key {}", quoted(key)))
            })?;
            let converted = self.children[place].value(value, &columns[place]);
            values[place] = converted.map_err(|error| {
                error.context(format!("column {}", sql_name(&columns[place].name)))
            })?;
        }
        Ok(values)
    }

    fn value(&self, json: &Json, column: &Column) -> Result<Value> {
        match (json, &column.column_type, &column.children[..]) {
            (Json::Null, ..) => Ok(Value::Null),
            (_, ColumnType::Json, _) => Ok(Value::Text(json.to_string())),
            (Json::Array(items), ColumnType::List, [element]) => items
                .iter()
                .map(|item| self.children[0].value(item, element))
                .collect::<Result<_>>()
                .map(Value::List),
            (Json::Object(members), ColumnType::Struct, fields) => self
                .members(members.iter().map(|(key, value)| (key.as_str(), value)), fields)
                .map(Value::Struct),
            (Json::Object(members), ColumnType::Map, [keys, values]) => {
                let entry = |(key, value): &(String, Json)| {
                    Ok((Value::parse_exactly(key, keys)?, self.children[1].value(value, values)?))
                };
                members.iter().map(entry).collect::<Result<_>>().map(Value::Map)
            }
            (Json::Text(text), ..) => self.reading.parse(text, false, column),
            (Json::Number(text), ..) => self.reading.parse(text, true, column),
            _ => self.reading.parse(&json.to_text(), true, column),
        }
    }
}
