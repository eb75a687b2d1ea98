//! The statements, and their grammar.

use datafusion::sql::sqlparser::ast::{Expr, FunctionArg, FunctionArguments, Query};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use lake_spec::{Column, sql_name};

use super::parser::{eat, eat_all, expect, list_in_parentheses, parse_text};
use super::tokens::{Spelling, is_word};
use super::types::parse_type;
use crate::write::Existing;
use crate::{Error, Format, Result, TableName, WriteOptions};

pub(super) enum Command {
    Query(Box<Query>),
    Explain { query: Box<Query>, analyze: bool },
    CreateSchema { name: Vec<String>, existing: Existing },
    CreateTable { name: TableName, existing: Existing, columns: Vec<(Column, Option<Expr>)> },
    CreateTableAs { name: TableName, existing: Existing, names: Vec<String>, query: Box<Query> },
    Insert(Insert),
    DropSchema { name: Vec<String>, if_exists: bool, cascade: bool },
    DropTable { name: TableName, if_exists: bool },
    Comment { table: TableName, column: Option<String>, text: Option<String> },
    CopyTo { source: CopySource, path: String, options: WriteOptions },
    SetCommitMessage(Call),
    Set { name: String, value: String },
}

pub(super) struct Insert {
    pub(super) table: TableName,
    /// The columns that the rows fill, in order. None means all.
    pub(super) columns: Vec<String>,
    pub(super) by_name: bool,
    /// `None` for `DEFAULT VALUES`.
    pub(super) rows: Option<Box<Query>>,
}

pub(super) enum CopySource {
    Table(TableName),
    Query(Box<Query>),
}

/// A call of a table function, by its folded name.
pub(super) struct Call {
    pub(super) name: Vec<String>,
    pub(super) args: Vec<FunctionArg>,
}

/// The first words of DuckDB's statements that are not here.
const UNSUPPORTED: [&str; 18] = [
    "alter",
    "attach",
    "checkpoint",
    "delete",
    "describe",
    "detach",
    "export",
    "install",
    "load",
    "merge",
    "pivot",
    "pragma",
    "show",
    "summarize",
    "truncate",
    "unpivot",
    "update",
    "use",
];

pub(super) fn parse(parser: &mut Parser, spelling: &Spelling) -> Result<Command> {
    if starts_query(parser, 0) {
        return Ok(Command::Query(parser.parse_query()?));
    }
    let first = parser.next_token();
    let word = if let Token::Word(word) = &first.token { word.value.as_str() } else { "" };
    let mut grammar = Grammar { parser, spelling };
    match word {
        "create" => grammar.create(),
        "insert" => grammar.insert(),
        "drop" => grammar.drop(),
        "comment" => grammar.comment(),
        "copy" => grammar.copy(),
        "call" => grammar.call(),
        "set" => grammar.set(),
        "explain" => {
            Ok(Command::Explain { analyze: eat(parser, "analyze"), query: parser.parse_query()? })
        }
        _ if UNSUPPORTED.contains(&word) => Err(unsupported(&word.to_ascii_uppercase())),
        _ => Ok(parser.expected("a statement", first)?),
    }
}

fn unsupported(what: &str) -> Error {
    Error::unsupported(format!("{what} is not supported"))
        .with_hint("docs/sql.md lists the statements; DuckDB can run the others on the same lake")
}

fn starts_query(parser: &Parser, offset: usize) -> bool {
    let token = &parser.peek_nth_token_ref(offset).token;
    *token == Token::LParen
        || ["select", "from", "with", "values"].iter().any(|word| is_word(token, word))
}

struct Grammar<'a, 'b> {
    parser: &'a mut Parser<'b>,
    spelling: &'a Spelling,
}

impl Grammar<'_, '_> {
    /// A name with dots in it, as it was typed.
    fn name(&mut self) -> Result<Vec<String>> {
        let mut parts = vec![self.spelling.of(&self.parser.parse_identifier()?)];
        while self.parser.consume_token(&Token::Period) {
            parts.push(self.spelling.of(&self.parser.parse_identifier()?));
        }
        Ok(parts)
    }

    fn column_names(&mut self) -> Result<Vec<String>> {
        if self.parser.peek_token_ref().token != Token::LParen || starts_query(self.parser, 1) {
            return Ok(Vec::new());
        }
        list_in_parentheses(self.parser, |parser| Ok(self.spelling.of(&parser.parse_identifier()?)))
    }

    fn text(&mut self) -> Result<String> {
        let token = self.parser.next_token();
        match token.token {
            Token::SingleQuotedString(text) => Ok(text),
            _ => Ok(self.parser.expected("text in single quotes", token)?),
        }
    }

    /// Fails for the kind of object that comes next.
    fn other_object(&mut self, verb: &str) -> Result<Command> {
        const KINDS: [&str; 10] = [
            "view",
            "macro",
            "function",
            "temp",
            "temporary",
            "index",
            "sequence",
            "type",
            "secret",
            "schema",
        ];
        let token = self.parser.next_token();
        match KINDS.iter().find(|kind| is_word(&token.token, kind)) {
            Some(kind) => Err(unsupported(&format!("{verb} {}", kind.to_ascii_uppercase()))),
            None => Ok(self.parser.expected("TABLE or another kind of object", token)?),
        }
    }

    fn create(&mut self) -> Result<Command> {
        let replace = eat_all(self.parser, &["or", "replace"]);
        let is_schema = eat(self.parser, "schema");
        if !is_schema && !eat(self.parser, "table") {
            return self.other_object("CREATE");
        }
        let existing = match (replace, eat_all(self.parser, &["if", "not", "exists"])) {
            (false, false) => Existing::Fail,
            (true, false) => Existing::Replace,
            (false, true) => Existing::Keep,
            (true, true) => {
                return Err(Error::invalid("OR REPLACE and IF NOT EXISTS exclude each other"));
            }
        };
        let name = self.name()?;
        if is_schema {
            return Ok(Command::CreateSchema { name, existing });
        }
        let has_types = self.parser.peek_token_ref().token == Token::LParen
            && !matches!(self.parser.peek_nth_token_ref(2).token, Token::Comma | Token::RParen);
        if has_types {
            let columns = list_in_parentheses(self.parser, |parser| column(parser, self.spelling))?;
            return Ok(Command::CreateTable { name: TableName(name), existing, columns });
        }
        let names = self.column_names()?;
        expect(self.parser, "as")?;
        Ok(Command::CreateTableAs {
            name: TableName(name),
            existing,
            names,
            query: self.parser.parse_query()?,
        })
    }

    fn insert(&mut self) -> Result<Command> {
        if eat(self.parser, "or") {
            return Err(no_keys());
        }
        expect(self.parser, "into")?;
        let table = TableName(self.name()?);
        let by_name =
            !eat_all(self.parser, &["by", "position"]) && eat_all(self.parser, &["by", "name"]);
        let columns = if by_name { Vec::new() } else { self.column_names()? };
        let rows = (!eat_all(self.parser, &["default", "values"]))
            .then(|| self.parser.parse_query())
            .transpose()?;
        Ok(Command::Insert(Insert { table, columns, by_name, rows }))
    }

    fn drop(&mut self) -> Result<Command> {
        let is_schema = eat(self.parser, "schema");
        if !is_schema && !eat(self.parser, "table") {
            return self.other_object("DROP");
        }
        let if_exists = eat_all(self.parser, &["if", "exists"]);
        let name = self.name()?;
        let cascade = !eat(self.parser, "restrict") && eat(self.parser, "cascade");
        Ok(match is_schema {
            true => Command::DropSchema { name, if_exists, cascade },
            false => Command::DropTable { name: TableName(name), if_exists },
        })
    }

    fn comment(&mut self) -> Result<Command> {
        expect(self.parser, "on")?;
        let is_column = eat(self.parser, "column");
        if !is_column && !eat(self.parser, "table") {
            return self.other_object("COMMENT ON");
        }
        let mut name = self.name()?;
        let column = if is_column { name.pop() } else { None };
        if name.is_empty() {
            return Err(Error::invalid("COMMENT ON COLUMN needs the table too")
                .with_hint("write table.column"));
        }
        expect(self.parser, "is")?;
        let text = (!eat(self.parser, "null")).then(|| self.text()).transpose()?;
        Ok(Command::Comment { table: TableName(name), column, text })
    }

    fn copy(&mut self) -> Result<Command> {
        let source = if self.parser.consume_token(&Token::LParen) {
            let query = self.parser.parse_query()?;
            self.parser.expect_token(&Token::RParen)?;
            CopySource::Query(query)
        } else {
            let (table, columns) = (TableName(self.name()?), self.column_names()?);
            let quoted = |names: &[String]| {
                names.iter().map(|name| lake_spec::quote_name(name)).collect::<Vec<_>>()
            };
            let sql = format!(
                "SELECT {} FROM {}",
                quoted(&columns).join(", "),
                quoted(&table.0).join(".")
            );
            match columns.is_empty() {
                true => CopySource::Table(table),
                false => CopySource::Query(parse_text(&sql, |parser, _| parser.parse_query())?),
            }
        };
        if eat(self.parser, "from") {
            return Err(Error::unsupported("COPY … FROM is not supported")
                .with_hint("use INSERT INTO t FROM 'file', or lake import"));
        }
        expect(self.parser, "to")?;
        let (path, mut options) = (self.text()?, WriteOptions::default());
        if eat(self.parser, "with") || self.parser.peek_token_ref().token == Token::LParen {
            list_in_parentheses(self.parser, |parser| copy_option(parser, &mut options))?;
        }
        Ok(Command::CopyTo { source, path, options })
    }

    fn call(&mut self) -> Result<Command> {
        let name = self.parser.parse_object_name(false)?;
        let Expr::Function(function) = self.parser.parse_function(name)? else {
            return Err(unsupported("this CALL"));
        };
        let name: Vec<_> = function
            .name
            .0
            .iter()
            .filter_map(|part| Some(part.as_ident()?.value.clone()))
            .collect();
        if name
            .last()
            .is_none_or(|name| name.trim_start_matches("ducklake_") != "set_commit_message")
        {
            return Ok(Command::Query(parse_text(&format!("FROM {function}"), |parser, _| {
                parser.parse_query()
            })?));
        }
        let args =
            if let FunctionArguments::List(list) = function.args { list.args } else { Vec::new() };
        Ok(Command::SetCommitMessage(Call { name, args }))
    }

    fn set(&mut self) -> Result<Command> {
        let name = self.parser.parse_identifier()?.value;
        if !self.parser.consume_token(&Token::Eq) {
            expect(self.parser, "to")?;
        }
        Ok(Command::Set { name, value: plain_value(self.parser)? })
    }
}

fn no_keys() -> Error {
    Error::unsupported("DuckLake has no keys, and no constraint but NOT NULL")
}

/// A column's definition, and its default.
fn column(parser: &mut Parser, spelling: &Spelling) -> Result<(Column, Option<Expr>)> {
    let at_constraint = |parser: &Parser| {
        ["primary", "unique", "check", "references", "foreign", "constraint"]
            .iter()
            .any(|word| is_word(&parser.peek_token_ref().token, word))
    };
    if at_constraint(parser) {
        return Err(no_keys());
    }
    let name = spelling.of(&parser.parse_identifier()?);
    let (mut column, mut default) = (parse_type(parser, spelling)?.named(name), None);
    loop {
        if eat_all(parser, &["not", "null"]) {
            column.nulls_allowed = false;
        } else if eat(parser, "default") {
            // Stops before NOT, which would otherwise continue the expression as `x NOT NULL`.
            default = Some(parser.parse_subexpr(20)?);
        } else if at_constraint(parser) {
            return Err(no_keys().context(format!("column {}", sql_name(&column.name))));
        } else if !eat(parser, "null") {
            return Ok((column, default));
        }
    }
}

/// A word, a number or quoted text.
fn plain_value(parser: &mut Parser) -> Result<String> {
    let token = parser.next_token();
    match token.token {
        Token::Word(word) => Ok(word.value),
        Token::Number(text, _) | Token::SingleQuotedString(text) => Ok(text),
        _ => Ok(parser.expected("a value", token)?),
    }
}

fn copy_option(parser: &mut Parser, options: &mut WriteOptions) -> Result<()> {
    let name = parser.parse_identifier()?.value;
    let is_bare = matches!(parser.peek_token_ref().token, Token::Comma | Token::RParen);
    let value = if is_bare { "true".into() } else { plain_value(parser)? };
    let invalid = || {
        Error::invalid(format!(
            "{value} is no valid value for the COPY option {}",
            name.to_ascii_uppercase()
        ))
    };
    match name.as_str() {
        "format" => options.format = Some(Format::from_name(&value).ok_or_else(invalid)?),
        "header" => options.header = Some(super::files::flag(&value).ok_or_else(invalid)?),
        "delimiter" | "delim" | "sep" => {
            options.separator = Some(super::files::separator(&value).ok_or_else(invalid)?)
        }
        "compression" => options.compression = Some(value),
        _ => {
            return Err(Error::unsupported(format!(
                "the COPY option {} is not supported",
                name.to_ascii_uppercase()
            ))
            .with_hint("the options are FORMAT, HEADER, DELIMITER and COMPRESSION"));
        }
    }
    Ok(())
}
