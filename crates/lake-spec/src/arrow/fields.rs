//! The Arrow type of each column type, and the way back.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{self, DataType, Field, IntervalUnit, Schema, SchemaRef};

use crate::{Column, ColumnId, ColumnType, Comment, TimeUnit};

/// The metadata key of a label, on a field and on a schema.
pub const LABEL_KEY: &str = "label";

const ATTRIBUTES_KEY: &str = "lake.attributes";
const EXTENSION_KEY: &str = "ARROW:extension:name";
const FIELD_ID_KEY: &str = "PARQUET:field_id";

/// Types that their Arrow type alone does not give away.
const EXTENSIONS: [(ColumnType, &str); 5] = [
    (ColumnType::Uuid, "arrow.uuid"),
    (ColumnType::Json, "arrow.json"),
    (ColumnType::Geometry, "geoarrow.wkb"),
    (ColumnType::TimeTz, "lake.timetz"),
    (ColumnType::UInt128, "lake.uint128"),
];

/// The Arrow type in which a column's values are handed out.
pub fn data_type(column: &Column) -> DataType {
    use ColumnType as T;
    use datatypes::TimeUnit as Unit;
    match (&column.column_type, column.children.as_slice()) {
        (T::Boolean, _) => DataType::Boolean,
        (T::Int8, _) => DataType::Int8,
        (T::Int16, _) => DataType::Int16,
        (T::Int32, _) => DataType::Int32,
        (T::Int64, _) => DataType::Int64,
        (T::UInt8, _) => DataType::UInt8,
        (T::UInt16, _) => DataType::UInt16,
        (T::UInt32, _) => DataType::UInt32,
        (T::UInt64, _) => DataType::UInt64,
        // 128 bits reach 39 digits, one more than `Decimal128` allows.
        (T::Int128 | T::UInt128, _) => DataType::Decimal256(39, 0),
        (T::Float32, _) => DataType::Float32,
        (T::Float64, _) => DataType::Float64,
        (T::Decimal { precision, scale }, _) => {
            DataType::Decimal128(*precision, scale.cast_signed())
        }
        (T::Date, _) => DataType::Date32,
        (T::Time | T::TimeTz, _) => DataType::Time64(Unit::Microsecond),
        (T::TimeNs, _) => DataType::Time64(Unit::Nanosecond),
        (T::Timestamp(TimeUnit::Second), _) => DataType::Timestamp(Unit::Second, None),
        (T::Timestamp(TimeUnit::Milli), _) => DataType::Timestamp(Unit::Millisecond, None),
        (T::Timestamp(TimeUnit::Micro), _) => DataType::Timestamp(Unit::Microsecond, None),
        (T::Timestamp(TimeUnit::Nano), _) => DataType::Timestamp(Unit::Nanosecond, None),
        (T::TimestampTz, _) => DataType::Timestamp(Unit::Microsecond, Some("UTC".into())),
        (T::Interval, _) => DataType::Interval(IntervalUnit::MonthDayNano),
        (T::Varchar | T::Json, _) => DataType::Utf8View,
        (T::Blob | T::Geometry, _) => DataType::Binary,
        (T::Uuid, _) => DataType::FixedSizeBinary(16),
        (T::List, [element]) => DataType::List(element_field(element)),
        (T::Struct, fields) => DataType::Struct(fields.iter().map(field).collect()),
        (T::Map, [key, value]) => DataType::Map(entries_field(key, value), false),
        // A column that cannot be read still has its place; reading it is what fails.
        (T::Unsupported(_), _) => DataType::LargeBinary,
        (T::Null | T::List | T::Map, _) => DataType::Null,
    }
}

pub(super) fn element_field(element: &Column) -> Arc<Field> {
    Arc::new(field(element).with_name(Field::LIST_FIELD_DEFAULT_NAME))
}

pub(super) fn entry_fields(key: &Column, value: &Column) -> datatypes::Fields {
    vec![field(key).with_name("key").with_nullable(false), field(value).with_name("value")].into()
}

pub(super) fn entries_field(key: &Column, value: &Column) -> Arc<Field> {
    Arc::new(Field::new("entries", DataType::Struct(entry_fields(key, value)), false))
}

/// A column as a nullable field, without its label.
pub fn field(column: &Column) -> Field {
    let extension = EXTENSIONS.iter().filter(|(column_type, _)| *column_type == column.column_type);
    let metadata = extension.map(|(_, name)| (EXTENSION_KEY.to_owned(), (*name).to_owned()));
    Field::new(&column.name, data_type(column), true).with_metadata(metadata.collect())
}

/// Columns as a schema, without labels.
pub fn schema(columns: &[Column]) -> SchemaRef {
    Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()))
}

/// Columns as a schema that carries their labels, and the table's.
pub fn labelled_schema(columns: &[Column], label: Option<&str>) -> SchemaRef {
    let entry = |label: Option<&str>| label.map(|label| (LABEL_KEY.to_owned(), label.to_owned()));
    let fields = columns.iter().map(|column| {
        let mut field = field(column);
        field.metadata_mut().extend(entry(column.comment.text()));
        let attributes = column.attributes.as_ref().and_then(|own| serde_json::to_string(own).ok());
        field.metadata_mut().extend(attributes.map(|json| (ATTRIBUTES_KEY.into(), json)));
        field
    });
    let metadata: HashMap<_, _> = entry(label).into_iter().collect();
    Arc::new(Schema::new_with_metadata(fields.collect::<Vec<_>>(), metadata))
}

/// The columns that hold a schema's values.
pub fn columns_of(schema: &Schema) -> Vec<Column> {
    schema.fields().iter().map(|field| column_of(field)).collect()
}

/// The column that holds a field's values, with the field's label and Parquet field id.
pub fn column_of(field: &Field) -> Column {
    let metadata = |key| field.metadata().get(key);
    let mut column = shape_of(field.name(), field.data_type());
    let extension =
        EXTENSIONS.iter().find(|(_, name)| metadata(EXTENSION_KEY).is_some_and(|n| n == name));
    if let Some((column_type, _)) = extension {
        // An expression may hand on the extension of an input whose type it has changed.
        if data_type(&Column::new("", column_type.clone())) == data_type(&column) {
            column.column_type = column_type.clone();
        }
    }
    column.id =
        metadata(FIELD_ID_KEY).and_then(|id| id.parse().ok()).map_or(ColumnId::NONE, ColumnId);
    column.attributes = metadata(ATTRIBUTES_KEY).and_then(|json| serde_json::from_str(json).ok());
    if let Some(label) = metadata(LABEL_KEY).filter(|label| !label.is_empty()) {
        column.comment = Comment::Own(Some(label.clone()));
    }
    column
}

fn shape_of(name: &str, data_type: &DataType) -> Column {
    use ColumnType as T;
    use DataType as D;
    use datatypes::TimeUnit as Unit;
    let unsupported = || T::Unsupported(data_type.to_string());
    let column_type = match data_type {
        D::Null => T::Null,
        D::Boolean => T::Boolean,
        D::Int8 => T::Int8,
        D::Int16 => T::Int16,
        D::Int32 => T::Int32,
        D::Int64 => T::Int64,
        D::UInt8 => T::UInt8,
        D::UInt16 => T::UInt16,
        D::UInt32 => T::UInt32,
        D::UInt64 => T::UInt64,
        D::Float16 | D::Float32 => T::Float32,
        D::Float64 => T::Float64,
        D::Decimal256(39.., 0) => T::Int128,
        D::Decimal32(precision, scale)
        | D::Decimal64(precision, scale)
        | D::Decimal128(precision, scale)
        | D::Decimal256(precision, scale) => {
            let precision = precision.saturating_add(scale.min(&0).unsigned_abs()).min(38);
            T::decimal(precision, scale.max(&0).unsigned_abs()).unwrap_or_else(unsupported)
        }
        D::Date32 | D::Date64 => T::Date,
        D::Time64(Unit::Nanosecond) => T::TimeNs,
        D::Time32(_) | D::Time64(_) => T::Time,
        D::Timestamp(_, Some(_)) => T::TimestampTz,
        D::Timestamp(unit, None) => T::Timestamp(time_unit(*unit)),
        D::Interval(_) | D::Duration(_) => T::Interval,
        D::Utf8 | D::LargeUtf8 | D::Utf8View => T::Varchar,
        D::FixedSizeBinary(16) => T::Uuid,
        D::Binary | D::LargeBinary | D::BinaryView | D::FixedSizeBinary(_) => T::Blob,
        D::Dictionary(_, values) => return shape_of(name, values),
        D::RunEndEncoded(_, values) => return shape_of(name, values.data_type()),
        D::List(element)
        | D::LargeList(element)
        | D::FixedSizeList(element, _)
        | D::ListView(element)
        | D::LargeListView(element) => return Column::list(name, column_of(element)),
        D::Struct(fields) if !fields.is_empty() => {
            return Column::nested(name, T::Struct, fields.iter().map(|f| column_of(f)).collect());
        }
        D::Map(entries, _) => match column_of(entries).children.as_slice() {
            [key, value] => return Column::map(name, key.clone(), value.clone()),
            _ => unsupported(),
        },
        D::Struct(_) | D::Union(..) => unsupported(),
    };
    Column::new(name, column_type)
}

pub(super) fn time_unit(unit: datatypes::TimeUnit) -> TimeUnit {
    match unit {
        datatypes::TimeUnit::Second => TimeUnit::Second,
        datatypes::TimeUnit::Millisecond => TimeUnit::Milli,
        datatypes::TimeUnit::Microsecond => TimeUnit::Micro,
        datatypes::TimeUnit::Nanosecond => TimeUnit::Nano,
    }
}
