//! The grammar of `CREATE`, `DROP` and `COMMENT ON`.

use lake_spec::{Column, sql_name};

use super::Parser;
use super::ast::Expr;
use super::command::{Command, Definition, MacroBody, ObjectKind, Overload, Parameter};
use super::exprs::Level;
use crate::write::Existing;
use crate::{Error, Result};

const KINDS: [(&str, ObjectKind); 6] = [
    ("schema", ObjectKind::Schema),
    ("table", ObjectKind::Table),
    ("view", ObjectKind::View),
    ("macro table", ObjectKind::TableMacro),
    ("macro", ObjectKind::Macro),
    ("function", ObjectKind::Macro),
];

impl Parser<'_> {
    fn object_kind(&mut self, verb: &str) -> Result<ObjectKind> {
        if let Some((_, kind)) = KINDS.iter().find(|(words, _)| self.eat(words)) {
            return Ok(*kind);
        }
        match ["INDEX", "UNIQUE INDEX", "SEQUENCE", "TYPE", "SECRET"].iter().find(|k| self.at(k)) {
            Some(kind) => self.unsupported(&format!("{verb} {kind}")),
            None => self.expected("TABLE, VIEW, MACRO or SCHEMA"),
        }
    }

    pub(super) fn existing(&mut self, replace: bool) -> Result<Existing> {
        let start = self.here();
        match (replace, self.eat("if not exists")) {
            (false, false) => Ok(Existing::Fail),
            (true, false) => Ok(Existing::Replace),
            (false, true) => Ok(Existing::Keep),
            (true, true) => Err(Error::invalid("OR REPLACE and IF NOT EXISTS exclude each other")
                .at(self.since(start))),
        }
    }

    pub(super) fn create(&mut self) -> Result<Command> {
        let replace = self.eat("or replace");
        let is_temporary = self.eat_any(&["temp", "temporary"]).is_some();
        let kind = self.object_kind("CREATE")?;
        let (existing, name) = (self.existing(replace)?, self.object_name()?);
        let has_types = self.at("(") && !self.peek_at(2).is(",") && !self.peek_at(2).is(")");
        let mut layout = Vec::new();
        let definition = match kind {
            ObjectKind::Schema => Definition::Schema,
            ObjectKind::Table if has_types => {
                let columns = self.list_in_parentheses(Self::column)?;
                layout = self.layout_clauses()?;
                Definition::Table(columns)
            }
            ObjectKind::Table | ObjectKind::View => {
                let columns = self.column_names()?;
                if kind == ObjectKind::Table {
                    layout = self.layout_clauses()?;
                }
                self.expect("as")?;
                let query = self.query()?;
                match kind {
                    ObjectKind::View => Definition::View { columns, query },
                    _ => Definition::TableAs { columns, query },
                }
            }
            ObjectKind::Macro | ObjectKind::TableMacro => {
                Definition::Macro(self.list(Self::overload)?)
            }
        };
        if let Some(span) = self.open_pivot.filter(|_| kind != ObjectKind::Table) {
            return Err(Error::invalid("a PIVOT in a view or a macro must list its values")
                .with_hint("write ON column IN (…)")
                .at(span));
        }
        Ok(Command::Create { name, existing, is_temporary, definition, layout })
    }

    fn overload(&mut self) -> Result<Overload> {
        self.expect("(")?;
        let parameters = self.list_until(")", |parser| {
            let name = parser.name()?;
            let is_typed = ![",", ")", ":=", "=>"].iter().any(|symbol| parser.at(symbol));
            let data_type = is_typed.then(|| parser.data_type()).transpose()?;
            let default = parser.eat_any(&[":=", "=>"]).map(|_| parser.expr()).transpose()?;
            Ok(Parameter { name, data_type, default })
        })?;
        self.expect("as")?;
        let body = match self.eat("table") {
            true => MacroBody::Table(Box::new(self.query()?)),
            false => MacroBody::Scalar(self.expr()?),
        };
        Ok(Overload { parameters, body })
    }

    pub(super) fn no_keys(&self) -> Error {
        Error::unsupported("DuckLake has no keys, and no constraint but NOT NULL").at(self.here())
    }

    pub(super) fn at_constraint(&self) -> bool {
        ["primary", "unique", "check", "references", "foreign", "constraint"]
            .iter()
            .any(|word| self.at(word))
    }

    /// A column's definition, and its default.
    fn column(&mut self) -> Result<(Column, Option<Expr>)> {
        if self.at_constraint() {
            return Err(self.no_keys());
        }
        let name = self.name()?;
        self.column_named(name)
    }

    pub(super) fn column_named(&mut self, name: String) -> Result<(Column, Option<Expr>)> {
        let (mut column, mut default) = (self.data_type()?.named(name), None);
        loop {
            if self.eat("not null") {
                column.nulls_allowed = false;
            } else if self.eat("default") {
                // Stops before NOT, which would otherwise continue the expression as `x NOT NULL`.
                default = Some(self.expr_above(Level::Is)?);
            } else if self.at_constraint() {
                return Err(self.no_keys().context(format!("column {}", sql_name(&column.name))));
            } else if !self.eat("null") {
                return Ok((column, default));
            }
        }
    }

    pub(super) fn drop(&mut self) -> Result<Command> {
        Ok(Command::Drop {
            kind: self.object_kind("DROP")?,
            if_exists: self.eat("if exists"),
            name: self.object_name()?,
            cascade: self.eat_any(&["restrict", "cascade"]) == Some("cascade"),
        })
    }

    pub(super) fn comment(&mut self) -> Result<Command> {
        let (start, is_column) = (self.here(), self.eat("column"));
        let kind = if is_column { ObjectKind::Table } else { self.object_kind("COMMENT ON")? };
        if !matches!(kind, ObjectKind::Table | ObjectKind::View) {
            let error =
                Error::unsupported("DuckLake keeps comments on tables, columns and views only");
            return Err(error.at(start));
        }
        let mut name = self.object_name()?;
        let column = if is_column { name.parts.pop() } else { None };
        if name.parts.is_empty() {
            return Err(Error::invalid("COMMENT ON COLUMN needs the table too")
                .with_hint("write table.column")
                .at(name.span));
        }
        self.expect("is")?;
        Ok(Command::Comment { kind, name, column, text: self.expr()? })
    }
}
