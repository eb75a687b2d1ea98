//! `ALTER`, and the clauses on layout that it shares with `CREATE TABLE`.

use lake_spec::{Column, Transform, fold};

use super::Parser;
use super::ast::{Expr, Kind, Order};
use super::command::{Command, Name, Setting};
use crate::{Error, Result};

pub(crate) enum Alteration {
    RenameTable(String),
    RenameView(String),
    /// With `is_optional`, a column that is there already, or is not there to drop, is no error.
    Column {
        path: Name,
        is_optional: bool,
        action: ColumnAction,
    },
    PartitionBy(Vec<(String, Transform)>),
    SortBy(Vec<Order>),
    SetOptions(Vec<Setting>),
}

pub(crate) enum ColumnAction {
    Add(Box<Column>, Option<Expr>),
    Drop,
    Rename(String),
    SetType(Box<Column>),
    SetDefault(Option<Expr>),
    SetNotNull(bool),
}

/// How many levels of fields a name may reach down.
const DEEPEST_PATH: usize = 32;

impl Parser<'_> {
    pub(super) fn alter(&mut self) -> Result<Command> {
        let is_view = match self.eat_any(&["table", "view"]) {
            Some(kind) => kind == "view",
            None if self.at("schema") => {
                return Err(Error::unsupported("DuckLake cannot rename a schema").at(self.here()));
            }
            None => return self.expected("TABLE or VIEW"),
        };
        let (if_exists, name) = (self.eat("if exists"), self.object_name()?);
        let alteration = if is_view {
            self.expect("rename to")?;
            Alteration::RenameView(self.new_name()?)
        } else {
            self.alteration()?
        };
        if self.at(",") {
            return Err(Error::invalid("ALTER TABLE makes one change at a time")
                .with_hint("write a statement for each, between BEGIN and COMMIT")
                .at(self.here()));
        }
        Ok(Command::Alter { name, if_exists, alteration })
    }

    fn new_name(&mut self) -> Result<String> {
        let name = self.name()?;
        if self.at(".") {
            return Err(Error::invalid(
                "a new name has one part: what is renamed stays where it is",
            )
            .at(self.here()));
        }
        Ok(name)
    }

    fn alteration(&mut self) -> Result<Alteration> {
        let verbs = [
            "rename to",
            "reset partitioned by",
            "reset sorted by",
            "set",
            "add",
            "drop",
            "rename",
            "alter",
        ];
        let verb = match self.eat_any(&verbs) {
            Some("rename to") => return self.new_name().map(Alteration::RenameTable),
            Some("reset partitioned by") => return Ok(Alteration::PartitionBy(Vec::new())),
            Some("reset sorted by") => return Ok(Alteration::SortBy(Vec::new())),
            Some("set") if self.at("(") => return self.options().map(Alteration::SetOptions),
            Some("set") => {
                return self
                    .layout_clause()?
                    .map_or_else(|| self.expected("PARTITIONED BY or SORTED BY"), Ok);
            }
            Some(verb) => verb,
            None => return self.expected("ADD, DROP, RENAME, ALTER, SET or RESET"),
        };
        if self.at_constraint() {
            return Err(self.no_keys());
        }
        self.eat("column");
        let is_optional = (verb == "add" && self.eat("if not exists"))
            || (verb == "drop" && self.eat("if exists"));
        let (start, parts) = (self.here(), self.dotted_name(DEEPEST_PATH)?);
        let path = Name { parts, span: self.since(start) };
        let action = match verb {
            "add" => {
                let (column, default) =
                    self.column_named(path.parts.last().cloned().unwrap_or_default())?;
                ColumnAction::Add(Box::new(column), default)
            }
            "drop" => {
                self.eat_any(&["restrict", "cascade"]);
                ColumnAction::Drop
            }
            "rename" => {
                self.expect("to").and_then(|()| self.new_name()).map(ColumnAction::Rename)?
            }
            _ => self.column_action()?,
        };
        Ok(Alteration::Column { path, is_optional, action })
    }

    fn column_action(&mut self) -> Result<ColumnAction> {
        let actions = [
            "set default",
            "drop default",
            "set not null",
            "drop not null",
            "set data type",
            "set type",
            "type",
        ];
        Ok(match self.eat_any(&actions) {
            Some("set default") => ColumnAction::SetDefault(Some(self.expr()?)),
            Some("drop default") => ColumnAction::SetDefault(None),
            Some("set not null") => ColumnAction::SetNotNull(true),
            Some("drop not null") => ColumnAction::SetNotNull(false),
            Some(_) => {
                let to = self.data_type()?;
                if self.at("using") {
                    return Err(Error::unsupported("a change of type rewrites no file, so it takes no USING")
                        .with_hint("in one transaction: ADD COLUMN new, UPDATE … SET new = …, DROP COLUMN old, and RENAME COLUMN new TO old")
                        .at(self.here()));
                }
                ColumnAction::SetType(Box::new(to))
            }
            None => {
                return self
                    .expected("TYPE, SET DEFAULT, DROP DEFAULT, SET NOT NULL or DROP NOT NULL");
            }
        })
    }

    /// `PARTITIONED BY`, `SORTED BY` and `WITH`, in any order.
    pub(super) fn layout_clauses(&mut self) -> Result<Vec<Alteration>> {
        std::iter::from_fn(|| self.layout_clause().transpose()).collect()
    }

    fn layout_clause(&mut self) -> Result<Option<Alteration>> {
        Ok(Some(if self.eat("partitioned by") {
            Alteration::PartitionBy(self.list_in_parentheses(Self::partition_key)?)
        } else if self.eat("sorted by") {
            Alteration::SortBy(self.list_in_parentheses(Self::order)?)
        } else if self.at("with (") && self.eat("with") {
            Alteration::SetOptions(self.options()?)
        } else {
            return Ok(None);
        }))
    }

    fn partition_key(&mut self) -> Result<(String, Transform)> {
        let key = self.expr()?;
        let (transform, column) = match (&key.kind, key.args.as_slice()) {
            (Kind::Call(call), [column]) => (Transform::parse(&fold(&call.name.join("."))), column),
            (_, [Expr { kind: Kind::Number(count), .. }, column]) if key.calls("bucket") => {
                (Transform::parse(&format!("bucket({count})")), column)
            }
            _ => (Transform::Identity, &key),
        };
        match &column.kind {
            Kind::Name(name) if name.len() == 1 && !matches!(transform, Transform::Unknown(_)) => Ok((name.concat(), transform)),
            _ => Err(Error::invalid("this is no partition key")
                .with_hint("use a column c, year(c), month(c), day(c), hour(c), or bucket(n, c) with n above 0")
                .at(key.span)),
        }
    }
}
