//! Calls: which kind of function a name is, and those that need more than their arguments' values.

use std::cell::RefCell;

use datafusion::logical_expr::ident;
use lake_spec::{ColumnType, Value, fold};

use super::frame::Derived;
use super::macros::builtin_names;
use super::names::LambdaScope;
use super::windows::WINDOW_FUNCTIONS;
use super::{Binder, Env, Stage};
use crate::names::unknown;
use crate::sql::functions::{self, Lambda, Typed, lambda_function, pack, plain, scalar};
use crate::sql::syntax::ast::{Call, Expr, Kind};
use crate::{Error, Result};

/// Where DuckDB keeps its own functions.
const SYSTEM_SCHEMAS: [&str; 3] = ["main", "system", "pg_catalog"];

impl Binder<'_> {
    pub(super) fn call(&self, call: &Call, whole: &Expr, env: Env) -> Result<Typed> {
        let args = whole.args.as_slice();
        let Some((typed, qualifier)) = call.name.split_last() else { return Ok(Typed::null()) };
        let name = fold(typed);
        let is_plain = !call.distinct
            && call.order_by.is_empty()
            && call.filter.is_none()
            && call.over.is_none();
        if is_plain && let Some(value) = self.scalar_macro(&call.name, args, whole.span, env)? {
            return Ok(value);
        }
        if !qualifier.iter().all(|part| SYSTEM_SCHEMAS.contains(&fold(part).as_str())) {
            // `x.upper()` is `upper(x)`.
            if let Err(error) = self.name(qualifier, whole.span, env) {
                let is_schema = env.catalogs.has_schema(qualifier);
                return Err(if is_schema { self.unknown_function(&call.name, env) } else { error });
            }
            let subject = Expr::leaf(Kind::Name(qualifier.to_vec()), whole.span);
            let call = Call { name: vec![typed.clone()], ..call.clone() };
            return self.call(
                &call,
                &Expr::new(Kind::Null, [&[subject], args].concat(), whole.span),
                env,
            );
        }
        if let Some(window) = &call.over {
            return self.window_call(&name, call, window, args, env);
        }
        if functions::is_aggregate(&name) {
            return self.aggregate_call(&name, call, args, env);
        }
        if WINDOW_FUNCTIONS.contains(&name.as_str()) {
            return Err(Error::invalid(format!("{typed} needs OVER (…)")));
        }
        if !is_plain {
            return Err(Error::not_found(format!("there is no aggregate function {typed}"))
                .with_hint("only an aggregate takes DISTINCT, ORDER BY and FILTER"));
        }
        match (name.as_str(), args) {
            (_, [list, lambda, initial])
                if lambda_function(&name) == Some(Lambda::Reduce) && is_lambda_of_two(lambda) =>
            {
                let list = self.expr(list, env)?;
                let first = functions::call("list_value", vec![self.expr(initial, env)?])?;
                self.lambda(Lambda::Reduce, functions::call("||", vec![first, list])?, lambda, env)
            }
            ("grouping" | "grouping_id", [_, ..]) => {
                let keys = self.exprs(args, env.clause("GROUPING", Stage::Rows))?;
                let grouping = Derived::Grouping(keys.into_iter().map(|key| key.expr).collect());
                Ok(Typed::bigint(self.derive(
                    env.frame_for(Stage::Aggregates)?,
                    "grouping",
                    grouping,
                )))
            }
            ("unnest" | "unlist", _) => match self.unnest(args, env)? {
                (value, 0) => Ok(value),
                _ => Err(Error::invalid(
                    "a struct can be unnested only as a whole item of a select list",
                )),
            },
            ("try", [body]) => {
                let scope = LambdaScope {
                    outer: env,
                    parameters: Vec::new(),
                    captured: RefCell::default(),
                };
                let body = self.expr(
                    body,
                    Env { lambda: Some(&scope), named_lambda: Some(&scope), clause: "TRY", ..env },
                )?;
                functions::attempt(body, scope.captured.take())
            }
            ("struct_pack", [_, ..]) => pack(self.fields(args, env)?),
            ("struct_insert" | "struct_update", [subject, more @ ..]) => {
                let (subject, more) = (self.expr(subject, env)?, self.fields(more, env)?);
                let mut fields = members(&subject)?;
                for (field, value) in more {
                    match fields.iter_mut().find(|known| {
                        name == "struct_update" && lake_spec::same_name(&known.0, &field)
                    }) {
                        Some(known) => *known = (field, value),
                        None => fields.push((field, value)),
                    }
                }
                pack(fields)
            }
            (_, [list, lambda]) if let Some(function) = lambda_function(&name) => {
                self.lambda(function, self.expr(list, env)?, lambda, env)
            }
            _ if let Some(value) = self.builtin_macro(&name, args, whole.span, env)? => Ok(value),
            _ if !functions::is_scalar(&name) && self.of_session(&name, env)?.is_none() => {
                Err(self.unknown_function(&call.name, env))
            }
            _ => self.plain_call(&name, self.exprs(args, env)?, env),
        }
    }

    pub(super) fn plain_call(&self, name: &str, args: Vec<Typed>, env: Env) -> Result<Typed> {
        match self.of_session(name, env)? {
            Some(value) if args.is_empty() => Ok(value),
            // `random()` and its kin. The binder has functions of its own that only claim to be volatile.
            None if args.is_empty() => functions::call(name, args).inspect(|value| {
                self.is_changing.set(self.is_changing.get() || value.expr.is_volatile())
            }),
            _ => functions::call(name, args),
        }
    }

    /// The value of a function that asks about the time or the session.
    fn of_session(&self, name: &str, env: Env) -> Result<Option<Typed>> {
        use ColumnType as T;
        let now = || Typed::value(&Value::Timestamp(self.planner.now.0), &scalar(T::TimestampTz));
        let (value, column_type) = match name {
            "now" | "current_timestamp" | "get_current_timestamp" | "transaction_timestamp" => {
                (now()?, T::TimestampTz)
            }
            "current_date" | "today" => (now()?, T::Date),
            "localtimestamp" | "current_localtimestamp" => (now()?, T::TIMESTAMP),
            "current_time" | "get_current_time" => (now()?, T::TimeTz),
            "localtime" | "current_localtime" => (now()?, T::Time),
            "current_database" | "current_catalog" => {
                (Typed::text(&env.catalogs.current.catalog), T::Varchar)
            }
            "current_schema" => (Typed::text(&env.catalogs.current.schema), T::Varchar),
            _ => return Ok(None),
        };
        self.is_changing.set(true);
        value.cast(&scalar(column_type)).map(Some)
    }

    pub(super) fn unknown_function(&self, name: &[String], env: Env) -> Error {
        let macros = env.catalogs.scopes.iter().flat_map(|scope| &scope.objects().macros);
        let builtin =
            functions::names().chain(builtin_names()).chain(WINDOW_FUNCTIONS).map(str::to_owned);
        let known =
            builtin.chain(macros.map(|found| found.name.clone())).map(|name| (name.clone(), name));
        let wanted = name.last().map_or("", String::as_str);
        let is_near = |known: &(String, String)| {
            known.0.starts_with(char::is_alphabetic)
                && strsim::damerau_levenshtein(&known.0, &fold(wanted)) <= wanted.len().div_ceil(4)
        };
        let error = unknown(
            format!("function {}", name.join(".")),
            wanted,
            known.filter(is_near).collect(),
        );
        if error.hint().is_some() {
            error
        } else {
            error.with_hint("docs/functions.md lists the functions")
        }
    }

    /// The arguments of `struct_pack`, each with a name or a column's.
    fn fields(&self, args: &[Expr], env: Env) -> Result<Vec<(String, Typed)>> {
        let field = |arg: &Expr| match (&arg.kind, arg.args.first()) {
            (Kind::Named(name), Some(value)) => Ok((name.clone(), self.expr(value, env)?)),
            (Kind::Name(_) | Kind::Input(..), _) => {
                Ok((crate::sql::syntax::print::column_name(arg), self.expr(arg, env)?))
            }
            _ => Err(Error::invalid("a field needs a name, as in a := 1").at(arg.span)),
        };
        args.iter().map(field).collect()
    }

    /// The elements of a list, and how many levels of structs are still to be spread over columns.
    pub(super) fn unnest(&self, args: &[Expr], env: Env) -> Result<(Typed, i64)> {
        let frame = env.frame_for(Stage::Unnests)?;
        let (list, options) =
            args.split_first().ok_or_else(|| Error::invalid("unnest needs a list"))?;
        let mut depth = 1;
        for (name, value) in self.fields(options, env)? {
            match (fold(&name).as_str(), value.constant_integer("an option of unnest")?) {
                ("recursive", Some(0)) => {}
                ("recursive", Some(_)) => depth = i64::MAX,
                ("max_depth", Some(most @ 1..)) => depth = most,
                _ => {
                    return Err(Error::invalid(
                        "the options of unnest are recursive and max_depth",
                    ));
                }
            }
        }
        let mut value = self.expr(list, env)?;
        if value.is_null() {
            value = value.cast(&lake_spec::Column::list("", scalar(ColumnType::Int32)))?;
        }
        if !matches!(value.column_type(), ColumnType::List | ColumnType::Struct) {
            return Err(Error::invalid(format!(
                "unnest takes a list or a struct, and not {}",
                value.ty.sql_type()
            )));
        }
        while depth > 0 && *value.column_type() == ColumnType::List {
            let element = plain(value.ty.child(0)?);
            value = Typed::new(self.derive(frame, "unnest", Derived::Unnest(value.expr)), element);
            depth -= 1;
        }
        let is_struct = *value.column_type() == ColumnType::Struct;
        Ok((value, if is_struct { depth } else { 0 }))
    }

    fn lambda(&self, function: Lambda, list: Typed, lambda: &Expr, env: Env) -> Result<Typed> {
        let types = function.parameters(&list.ty)?;
        let (names, body) = match (&lambda.kind, lambda.args.first()) {
            (Kind::Lambda { parameters, .. }, Some(body))
                if (types.len() - 1..=types.len()).contains(&parameters.len()) =>
            {
                (parameters, body)
            }
            _ => {
                let example = if function == Lambda::Reduce {
                    "lambda a, b: a + b"
                } else {
                    "lambda x: x > 1"
                };
                return Err(
                    Error::invalid(format!("expected a lambda such as {example}")).at(lambda.span)
                );
            }
        };
        let values: Vec<_> =
            types.into_iter().map(|ty| Typed::new(ident(self.unique("parameter")), ty)).collect();
        let parameters = names.iter().zip(values.iter().cloned()).collect();
        let scope = LambdaScope { outer: env, parameters, captured: RefCell::default() };
        let body = self.expr(
            body,
            Env { lambda: Some(&scope), named_lambda: Some(&scope), clause: "a lambda", ..env },
        )?;
        functions::apply(function, list, values, body, scope.captured.take())
    }
}

fn is_lambda_of_two(expr: &Expr) -> bool {
    matches!(&expr.kind, Kind::Lambda { parameters, .. } if parameters.len() == 2)
}

/// The fields of a struct.
pub(super) fn members(subject: &Typed) -> Result<Vec<(String, Typed)>> {
    if *subject.column_type() != ColumnType::Struct {
        return Err(Error::invalid(format!(
            "expected a struct, and not {}",
            subject.ty.sql_type()
        )));
    }
    let member = |(field, position): (&lake_spec::Column, usize)| {
        let args = vec![subject.clone(), Typed::number(&position.to_string())?];
        Ok((field.name.clone(), functions::call("struct_extract_at", args)?))
    };
    subject.ty.children.iter().zip(1..).map(member).collect()
}
