//! The statements, and the grammar of those that define nothing.

use lake_spec::{Column, fold};

use super::Parser;
use super::alter::Alteration;
use super::ast::{Body, Expr, From, Item, Kind, Query, Source};
use super::dml::{Edit, Insert};
use super::tokens::{Span, Token};
use crate::write::Existing;
use crate::{Error, Result};

pub(crate) enum Command {
    Query(Query),
    Explain {
        command: Box<Command>,
        analyze: bool,
    },
    Create {
        name: Name,
        existing: Existing,
        is_temporary: bool,
        definition: Definition,
        /// For a table, its partition keys, sort keys and options.
        layout: Vec<Alteration>,
    },
    Alter {
        name: Name,
        if_exists: bool,
        alteration: Alteration,
    },
    Drop {
        kind: ObjectKind,
        name: Name,
        if_exists: bool,
        cascade: bool,
    },
    Comment {
        kind: ObjectKind,
        name: Name,
        column: Option<String>,
        text: Expr,
    },
    Insert(Insert),
    Edit(Box<Edit>),
    CopyTo {
        query: Query,
        path: String,
        options: Vec<Setting>,
    },
    Call {
        procedure: Procedure,
        name: Vec<String>,
        args: Vec<Expr>,
    },
    /// A query of what a step of maintenance does.
    Maintain(StepCall, Query),
    /// With the name of a lake.
    Checkpoint(Option<String>),
    Set(Setting),
    Attach {
        location: String,
        alias: Option<String>,
        existing: Existing,
        options: Vec<Setting>,
    },
    Detach {
        name: String,
        if_exists: bool,
    },
    Use(Name),
    CreateSecret {
        name: Option<String>,
        existing: Existing,
        options: Vec<Setting>,
    },
    DropSecret {
        name: String,
        if_exists: bool,
    },
    /// `INSTALL` or `LOAD` of an extension whose work is built in.
    Load,
}

/// The dotted name of what a statement is about.
#[derive(Debug, Clone)]
pub(crate) struct Name {
    pub(crate) parts: Vec<String>,
    pub(crate) span: Span,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ObjectKind {
    Schema,
    Table,
    View,
    Macro,
    TableMacro,
}

pub(crate) enum Definition {
    Schema,
    /// Each column with its default.
    Table(Vec<(Column, Option<Expr>)>),
    TableAs {
        columns: Vec<String>,
        query: Query,
    },
    View {
        columns: Vec<String>,
        query: Query,
    },
    Macro(Vec<Overload>),
}

pub(crate) struct Overload {
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) body: MacroBody,
}

pub(crate) struct Parameter {
    pub(crate) name: String,
    pub(crate) data_type: Option<Column>,
    pub(crate) default: Option<Expr>,
}

pub(crate) enum MacroBody {
    Scalar(Expr),
    Table(Box<Query>),
}

/// A function for maintenance.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Step {
    Flush,
    Merge,
    Rewrite,
    Expire,
    DeleteReleased,
    DeleteOrphans,
}

impl Step {
    pub(crate) fn named(name: &[String]) -> Option<Self> {
        Some(match fold(name.last()?).trim_start_matches("ducklake_") {
            "flush_inlined_data" => Self::Flush,
            "merge_adjacent_files" => Self::Merge,
            "rewrite_data_files" => Self::Rewrite,
            "expire_snapshots" => Self::Expire,
            "cleanup_old_files" => Self::DeleteReleased,
            "delete_orphaned_files" => Self::DeleteOrphans,
            _ => return None,
        })
    }
}

#[derive(Debug, Clone)]
pub(crate) struct StepCall {
    pub(crate) step: Step,
    pub(crate) name: Vec<String>,
    pub(crate) args: Vec<Expr>,
    pub(crate) span: Span,
}

impl StepCall {
    /// The one that is all that a query reads from.
    fn of(query: &Query) -> Option<Self> {
        let Body::Select(select) = &query.body else { return None };
        let From { source: Source::Function { name, args, .. }, span, .. } =
            select.from.as_ref()?
        else {
            return None;
        };
        Some(Self { step: Step::named(name)?, name: name.clone(), args: args.clone(), span: *span })
    }
}

/// A function that changes something.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Procedure {
    SetCommitMessage,
    SetOption,
    AddDataFiles,
    RestoreTable,
    AmendSnapshot,
    Rebuild,
    DeclareLineage,
    AttachLineage,
    RequireChecks,
    RecordChecks,
}

impl Procedure {
    pub(crate) fn named(name: &[String]) -> Option<Self> {
        Some(match fold(name.last()?).trim_start_matches("ducklake_") {
            "set_commit_message" => Self::SetCommitMessage,
            "set_option" => Self::SetOption,
            "add_data_files" => Self::AddDataFiles,
            "restore_table" => Self::RestoreTable,
            "amend_snapshot" => Self::AmendSnapshot,
            "rebuild" => Self::Rebuild,
            "declare_lineage" => Self::DeclareLineage,
            "attach_lineage" => Self::AttachLineage,
            "require_checks" => Self::RequireChecks,
            "record_checks" => Self::RecordChecks,
            _ => return None,
        })
    }

    /// Whether it writes nothing, and only says how the open transaction is to be committed.
    pub(crate) fn is_about_commit(self) -> bool {
        matches!(
            self,
            Self::SetCommitMessage | Self::AttachLineage | Self::RequireChecks | Self::RecordChecks
        )
    }
}

/// A setting or an option, by its folded name.
pub(crate) struct Setting {
    pub(crate) name: String,
    pub(crate) value: Expr,
    pub(crate) span: Span,
}

/// The first words of DuckDB's statements that are not here.
const UNSUPPORTED: &str = "ANALYZE EXECUTE EXPORT IMPORT PRAGMA PREPARE RESET VACUUM INSTALL LOAD";

const BUILT_IN: &str = "ducklake sqlite sqlite_scanner postgres postgres_scanner mysql mysql_scanner httpfs aws azure parquet icu";

impl Parser<'_> {
    pub(crate) fn command(&mut self) -> Result<Command> {
        Ok(match self.any_command()? {
            Command::Query(query) if let Some(call) = StepCall::of(&query) => {
                Command::Maintain(call, query)
            }
            other => other,
        })
    }

    fn any_command(&mut self) -> Result<Command> {
        if self.eat_any(&["checkpoint", "force checkpoint"]).is_some() {
            return (!self.is_done()).then(|| self.label()).transpose().map(Command::Checkpoint);
        }
        if self.at_query() || self.at_change_of_rows() {
            return self.query_or_change_of_rows();
        }
        if let Some(command) = self.secret_statement()? {
            return Ok(command);
        }
        let is_built_in = BUILT_IN.split(' ').any(|name| self.peek_at(1).is(name));
        if is_built_in && self.eat_any(&["install", "load"]).is_some() {
            self.advance();
            return Ok(Command::Load);
        }
        if let Some(word) = UNSUPPORTED.split(' ').find(|word| self.at(word)) {
            return self.unsupported(word);
        }
        let verbs = [
            "create",
            "drop",
            "comment on",
            "alter",
            "copy",
            "call",
            "set",
            "explain",
            "attach",
            "detach",
            "use",
        ];
        match self.eat_any(&verbs).unwrap_or_default() {
            "create" => self.create(),
            "drop" => self.drop(),
            "comment on" => self.comment(),
            "alter" => self.alter(),
            "copy" => self.copy(),
            "call" => self.call_statement(),
            "set" => self.set_statement(),
            "explain" => {
                let analyze = self.eat_any(&["analyze", "analyse", "( analyze )"]).is_some();
                Ok(Command::Explain { analyze, command: Box::new(self.query_or_change_of_rows()?) })
            }
            "attach" => self.attach(),
            "detach" => {
                self.eat("database");
                Ok(Command::Detach { if_exists: self.eat("if exists"), name: self.label()? })
            }
            "use" => self.object_name().map(Command::Use),
            _ => self.expected("a statement"),
        }
    }

    pub(super) fn object_name(&mut self) -> Result<Name> {
        let (start, parts) = (self.here(), self.dotted_name(4)?);
        Ok(Name { parts, span: self.since(start) })
    }

    fn query_or_change_of_rows(&mut self) -> Result<Command> {
        let (start, ctes) = (self.position, self.ctes()?);
        if self.at_change_of_rows() {
            return self.change_of_rows(ctes);
        }
        self.position = start;
        self.parameters.clear();
        self.query().map(Command::Query)
    }

    fn copy(&mut self) -> Result<Command> {
        let query = if self.at("(") {
            self.in_parentheses(Self::query)?
        } else {
            let (Name { parts, span }, columns) = (self.object_name()?, self.column_names()?);
            let mut query = Query::all_of(Source::Table { name: parts, at: None }, span);
            if let (super::ast::Body::Select(select), false) = (&mut query.body, columns.is_empty())
            {
                let item = |name| Item::new(Expr::leaf(Kind::Name(vec![name]), span));
                select.items = columns.into_iter().map(item).collect();
            }
            query
        };
        if self.at("from") {
            return Err(Error::unsupported("COPY … FROM is not supported")
                .with_hint("use INSERT INTO t FROM 'file', or lake import")
                .at(self.here()));
        }
        self.expect("to")?;
        let path = self.text()?;
        self.eat("with");
        Ok(Command::CopyTo { query, path, options: self.options()? })
    }

    fn call_statement(&mut self) -> Result<Command> {
        let start = self.here();
        match self.table_or_function()? {
            Source::Function { name, args, .. }
                if let Some(procedure) = Procedure::named(&name) =>
            {
                Ok(Command::Call { procedure, name, args })
            }
            function @ Source::Function { .. } => {
                Ok(Command::Query(Query::all_of(function, self.since(start))))
            }
            _ => self.expected("("),
        }
    }

    fn set_statement(&mut self) -> Result<Command> {
        if self.at("variable") {
            return self.unsupported("SET VARIABLE");
        }
        self.eat_any(&["session", "global"]);
        let span = self.here();
        let name = if self.eat("time zone") { "timezone".to_owned() } else { fold(&self.label()?) };
        self.eat_any(&["=", "to"]);
        Ok(Command::Set(Setting { name, value: self.setting_value()?, span }))
    }

    fn attach(&mut self) -> Result<Command> {
        let replace = self.eat("or replace");
        self.eat("database");
        let (existing, location) = (self.existing(replace)?, self.text()?);
        Ok(Command::Attach { location, alias: self.alias()?, existing, options: self.options()? })
    }

    pub(super) fn options(&mut self) -> Result<Vec<Setting>> {
        let option = |parser: &mut Self| {
            let (span, name) = (parser.here(), fold(&parser.label()?));
            parser.eat("=");
            let is_bare = parser.at(",") || parser.at(")");
            let value = if is_bare {
                Expr::leaf(Kind::Boolean(true), span)
            } else {
                parser.setting_value()?
            };
            Ok(Setting { name, value, span })
        };
        if self.at("(") { self.list_in_parentheses(option) } else { Ok(Vec::new()) }
    }

    /// A constant, for which a bare word is text.
    pub(super) fn setting_value(&mut self) -> Result<Expr> {
        let (span, next) = (self.here(), self.peek_at(1));
        match self.peek() {
            Token::Word(word) | Token::Quoted(word)
                if next.is(",") || next.is(")") || *next == Token::End =>
            {
                self.advance();
                Ok(Expr::leaf(Kind::Text(word.clone()), span))
            }
            _ => self.expr(),
        }
    }
}
