//! What a Parquet file holds, from its footer.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Schema, TimeUnit};
use lake_spec::arrow::columns_of;
use lake_spec::{Column, ColumnType, ErrorKind, Result};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{ConvertedType, LogicalType, Type as PhysicalType};
use parquet::errors::ParquetError;
use parquet::file::metadata::{FileMetaData, ParquetMetaData};
use parquet::schema::types::{ColumnDescriptor, SchemaDescriptor, Type, TypePtr};

use super::explain;

/// A footer, made ready for reading.
#[derive(Debug, Clone)]
pub struct Layout {
    /// The file's own columns, with their field ids.
    pub columns: Vec<Column>,
    metadata: ArrowReaderMetadata,
}

impl Layout {
    /// Interprets a footer. An embedded Arrow schema brings labels, but may hide the field ids.
    pub fn new(footer: ParquetMetaData, use_arrow_schema: bool) -> Result<Self> {
        Self::build(footer, use_arrow_schema).map_err(|error| explain(error, ErrorKind::Corrupt))
    }

    fn build(footer: ParquetMetaData, use_arrow_schema: bool) -> Result<Self, ParquetError> {
        let stored = footer.file_metadata().schema_descr_ptr();
        let footer = with_plain_intervals(footer)?;
        let file = footer.file_metadata();
        let schema = parquet_to_arrow_schema(
            file.schema_descr(),
            file.key_value_metadata().filter(|_| use_arrow_schema),
        )?;

        let mut leaves = stored.columns().iter();
        let fields = schema.fields().iter().map(|field| {
            retype(
                field,
                read_as(field.data_type(), &mut || leaves.next().map(|leaf| leaf.physical_type())),
            )
        });
        let schema =
            Schema::new_with_metadata(fields.collect::<Vec<_>>(), schema.metadata().clone());

        let mut columns = columns_of(&schema);
        let mut leaves = stored.columns().iter();
        for (column, root) in columns.iter_mut().zip(stored.root_schema().get_fields()) {
            column.walk_mut(&mut |column| {
                if let Some(leaf) =
                    (!column.column_type.is_nested()).then(|| leaves.next()).flatten()
                {
                    column.column_type = leaf_type(leaf, &column.column_type);
                }
            });
            if matches!(root.get_basic_info().logical_type_ref(), Some(LogicalType::Variant(_))) {
                column.column_type = ColumnType::Unsupported("variant".into());
            }
        }
        let options = ArrowReaderOptions::new().with_schema(Arc::new(schema));
        Ok(Self { columns, metadata: ArrowReaderMetadata::try_new(Arc::new(footer), options)? })
    }

    /// What Parquet's readers need. Pass what they return through [`super::decode_intervals`].
    pub fn reader_metadata(&self) -> ArrowReaderMetadata {
        self.metadata.clone()
    }
}

/// The types that Parquet names and Arrow's conversion does not.
fn leaf_type(leaf: &ColumnDescriptor, converted: &ColumnType) -> ColumnType {
    match (leaf.logical_type_ref(), leaf.converted_type(), converted) {
        (Some(LogicalType::Uuid), ..) => ColumnType::Uuid,
        (_, _, ColumnType::Uuid) => ColumnType::Blob,
        (_, ConvertedType::INTERVAL, _) => ColumnType::Interval,
        (Some(LogicalType::Json), ..) | (_, ConvertedType::JSON, _) => ColumnType::Json,
        (_, ConvertedType::ENUM, _) => ColumnType::Varchar,
        (Some(LogicalType::Geometry(_)), ..) => ColumnType::Geometry,
        (Some(LogicalType::Time(time)), _, ColumnType::Time) if time.is_adjusted_to_u_t_c => {
            ColumnType::TimeTz
        }
        _ => converted.clone(),
    }
}

/// The Arrow type to ask the reader for, so that no cast has to follow.
fn read_as(data_type: &DataType, next_leaf: &mut dyn FnMut() -> Option<PhysicalType>) -> DataType {
    if data_type.is_nested() {
        return map_children(data_type, &mut |child| read_as(child, next_leaf));
    }
    match (data_type, next_leaf()) {
        (DataType::Utf8 | DataType::LargeUtf8, _) => DataType::Utf8View,
        // As nanoseconds, dates after 2262 would wrap around.
        (DataType::Timestamp(_, zone), Some(PhysicalType::INT96)) => {
            DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
        }
        _ => data_type.clone(),
    }
}

fn retype(field: &FieldRef, data_type: DataType) -> FieldRef {
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

/// A nested type with `map` applied to the type of each direct child.
pub(super) fn map_children(
    data_type: &DataType,
    map: &mut dyn FnMut(&DataType) -> DataType,
) -> DataType {
    let mut child = |field: &FieldRef| retype(field, map(field.data_type()));
    match data_type {
        DataType::List(element) => DataType::List(child(element)),
        DataType::LargeList(element) => DataType::LargeList(child(element)),
        DataType::FixedSizeList(element, size) => DataType::FixedSizeList(child(element), *size),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(child).collect()),
        DataType::Map(entries, sorted) => DataType::Map(child(entries), *sorted),
        other => other.clone(),
    }
}

fn with_plain_intervals(footer: ParquetMetaData) -> Result<ParquetMetaData, ParquetError> {
    let file = footer.file_metadata();
    if !file
        .schema_descr()
        .columns()
        .iter()
        .any(|leaf| leaf.converted_type() == ConvertedType::INTERVAL)
    {
        return Ok(footer);
    }
    let file = FileMetaData::new(
        file.version(),
        file.num_rows(),
        file.created_by().map(str::to_owned),
        file.key_value_metadata().cloned(),
        Arc::new(SchemaDescriptor::new(plain_intervals(&file.schema_descr().root_schema_ptr())?)),
        file.column_orders().cloned(),
    );
    Ok(ParquetMetaData::new(file, footer.row_groups().to_vec()))
}

fn plain_intervals(node: &TypePtr) -> Result<TypePtr, ParquetError> {
    let info = node.get_basic_info();
    Ok(Arc::new(match node.as_ref() {
        Type::GroupType { basic_info, fields } => Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.iter().map(plain_intervals).collect::<Result<_, _>>()?,
        },
        _ if info.converted_type() == ConvertedType::INTERVAL => {
            Type::primitive_type_builder(info.name(), PhysicalType::FIXED_LEN_BYTE_ARRAY)
                .with_length(12)
                .with_repetition(info.repetition())
                .with_id(info.has_id().then(|| info.id()))
                .build()?
        }
        other => other.clone(),
    }))
}
