//! DuckDB's names for types.

use lake_spec::{Column, ColumnType, TimeUnit, fold};

use super::Parser;
use super::tokens::Token;
use crate::{Error, Result};

impl Parser<'_> {
    /// The type that comes next, as a column with no name.
    pub(crate) fn data_type(&mut self) -> Result<Column> {
        self.nested(|parser| {
            let mut column = parser.single_type()?;
            while parser.eat("[") {
                if !parser.eat("]") {
                    return Err(Error::unsupported("DuckLake has no arrays of a fixed size")
                        .with_hint("write [] for a list")
                        .at(parser.here()));
                }
                parser.descend()?;
                column = Column::list("", column);
            }
            Ok(column)
        })
    }

    fn single_type(&mut self) -> Result<Column> {
        let start = self.here();
        let (Token::Word(name) | Token::Quoted(name)) = self.peek() else {
            return self.expected("a type");
        };
        self.advance();
        let refuse = |why: &str| Error::invalid(format!("the type {name} {why}")).at(start);
        match fold(name).as_str() {
            "struct" | "row" => {
                let field = |parser: &mut Self| {
                    let name = parser.label()?;
                    parser.data_type().map(|field| field.named(name))
                };
                Ok(Column::nested("", ColumnType::Struct, self.list_in_parentheses(field)?))
            }
            "map" => match <[_; 2]>::try_from(self.list_in_parentheses(Self::data_type)?) {
                Ok([key, value]) => Ok(Column::map("", key, value)),
                Err(_) => Err(refuse("takes a key type and a value type")),
            },
            "enum" | "union" | "bit" | "bitstring" | "bignum" | "varint" | "variant" => {
                Err(refuse("is not supported"))
            }
            name => (self.scalar_type(name)?.map(|scalar| Column::new("", scalar)))
                .ok_or_else(|| refuse("is unknown, or has no such size")),
        }
    }

    fn scalar_type(&mut self, name: &str) -> Result<Option<ColumnType>> {
        use ColumnType as T;
        match name {
            "double" => self.eat("precision"),
            "char" | "character" => self.eat("varying"),
            _ => false,
        };
        let size = |parser: &mut Self| match parser.peek() {
            Token::Number(digits) if let Ok(size) = digits.parse::<u64>() => {
                parser.advance();
                Ok(size)
            }
            _ => parser.expected("a size"),
        };
        let sizes = if self.at("(") { self.list_in_parentheses(size)? } else { Vec::new() };
        let has_zone = matches!(name, "time" | "timestamp")
            && !self.eat("without time zone")
            && self.eat("with time zone");
        let decimal = |precision: u64, scale: u64| {
            T::decimal(precision.try_into().ok()?, scale.try_into().ok()?)
        };
        Ok(match (name, sizes.as_slice()) {
            ("decimal" | "numeric" | "dec", []) => decimal(18, 3),
            ("decimal" | "numeric" | "dec", [precision]) => decimal(*precision, 0),
            ("decimal" | "numeric" | "dec", [precision, scale]) => decimal(*precision, *scale),
            ("time", []) if has_zone => Some(T::TimeTz),
            ("timestamp", _) if has_zone => Some(T::TimestampTz),
            ("timestamp", [0]) => Some(T::Timestamp(TimeUnit::Second)),
            ("timestamp", [1..=3]) => Some(T::Timestamp(TimeUnit::Milli)),
            ("timestamp", [4..=6]) => Some(T::TIMESTAMP),
            ("timestamp", [7..=9]) => Some(T::Timestamp(TimeUnit::Nano)),
            ("float", [1..=24]) => Some(T::Float32),
            ("float", [25..=53]) => Some(T::Float64),
            (_, []) => T::from_sql_name(name),
            // As in DuckDB, a length limits nothing.
            (_, [_]) => T::from_sql_name(name).filter(|found| *found == T::Varchar),
            _ => None,
        })
    }
}
