//! Expressions as text, in the normalised form that DuckDB prints and stores.

use lake_spec::{Column, ColumnType, Value, fold, quote_name, quote_text, same_name};

use super::ast::{Bound, Call, Expr, Kind, Order, Star, Window};
use super::keywords::keyword;

/// The name of a result column that has no alias.
pub(crate) fn column_name(expr: &Expr) -> String {
    match &expr.kind {
        Kind::Name(parts) => parts.last().cloned().unwrap_or_default(),
        Kind::Input(_, name) => name.clone(),
        _ => Printer::NAMES.expr(expr),
    }
}

/// A name as DuckDB prints it.
pub(crate) fn name(name: &str) -> String {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_plain && keyword(name).is_none() { name.to_owned() } else { quote_name(name) }
}

/// A type as `DESCRIBE` shows it.
pub(crate) fn type_name(column: &Column) -> String {
    nested_type(column, &ColumnType::sql_name)
}

fn nested_type(column: &Column, scalar: &dyn Fn(&ColumnType) -> String) -> String {
    let member = |child: &Column| match (&column.column_type, child.name.is_empty()) {
        (ColumnType::Struct, false) => {
            format!("{} {}", name(&child.name), nested_type(child, scalar))
        }
        _ => nested_type(child, scalar),
    };
    let members = list(&column.children, member);
    match &column.column_type {
        ColumnType::List => format!("{members}[]"),
        ColumnType::Struct => format!("STRUCT({members})"),
        ColumnType::Map => format!("MAP({members})"),
        ColumnType::Null => "\"NULL\"".into(),
        other => scalar(other),
    }
}

pub(super) fn list<T>(items: &[T], print: impl FnMut(&T) -> String) -> String {
    items.iter().map(print).collect::<Vec<_>>().join(", ")
}

/// `items` after `words`, or nothing if there are none.
pub(super) fn clause<T>(words: &str, items: &[T], print: impl FnMut(&T) -> String) -> String {
    if items.is_empty() { String::new() } else { format!("{words}{}", list(items, print)) }
}

pub(super) fn dotted(parts: &[String]) -> String {
    parts.iter().map(|part| name(part)).collect::<Vec<_>>().join(".")
}

#[derive(Clone, Copy)]
pub(crate) struct Printer<'a> {
    /// DuckDB's names lose what its stored SQL must not, such as the exponent that makes `1e3` a double.
    pub(super) is_stored: bool,
    /// The lake that holds the SQL, which others may know by another name, and whether a schema
    /// has its name too.
    catalog: Option<(&'a str, bool)>,
    /// For people, who need no more parentheses and casts than they would write.
    is_shown: bool,
    /// The tables and views that get the name of the main schema before theirs.
    pub(super) in_main: &'a [&'a str],
}

impl<'a> Printer<'a> {
    const NAMES: Self = Self { is_stored: false, catalog: None, is_shown: false, in_main: &[] };
    pub(crate) const SHOWN: Self = Self { is_shown: true, ..Self::STORED };
    pub(crate) const STORED: Self = Self { is_stored: true, ..Self::NAMES };

    pub(crate) fn for_view(catalog: &'a str, has_namesake_schema: bool) -> Self {
        Self { catalog: Some((catalog, has_namesake_schema)), ..Self::STORED }
    }

    /// For SQL that is to mean the same in another schema.
    pub(crate) fn with(self, in_main: &'a [&'a str]) -> Self {
        Self { in_main, ..self }
    }

    /// A name whose last `own` parts cannot be a catalog or a schema.
    pub(super) fn qualified(self, parts: &[String], own: usize) -> String {
        match (self.catalog, parts) {
            (Some((catalog, has_namesake)), [first, rest @ ..])
                if same_name(first, catalog) && rest.len() >= own + usize::from(has_namesake) =>
            {
                format!("{{DUCKLAKE_CATALOG}}.{}", dotted(rest))
            }
            _ => dotted(parts),
        }
    }

    pub(super) fn exprs(self, exprs: &[Expr]) -> String {
        list(exprs, |expr| self.expr(expr))
    }

    /// An expression where it stands alone, which for people needs no parentheses around it.
    pub(crate) fn bare(self, expr: &Expr) -> String {
        use Kind as K;
        let text = self.expr(expr);
        let is_wrapped = matches!(
            expr.kind,
            K::Operator(_)
                | K::And
                | K::Or
                | K::Not
                | K::IsNull { .. }
                | K::In { .. }
                | K::Between
                | K::Any(..)
        );
        let inner = text.strip_prefix('(').and_then(|text| text.strip_suffix(')'));
        inner.filter(|_| self.is_shown && is_wrapped).unwrap_or(&text).to_owned()
    }

    pub(crate) fn expr(self, expr: &Expr) -> String {
        let stands_alone = matches!(expr.kind, Kind::Call(_) | Kind::Cast { .. } | Kind::Case);
        let print = if stands_alone { Self::bare } else { Self::expr };
        let args: Vec<_> = expr.args.iter().map(|arg| print(self, arg)).collect();
        let first = args.first().map_or("", String::as_str);
        let rest = args.get(1..).unwrap_or_default();
        let not = |negated: &bool| if *negated { "NOT " } else { "" };
        match &expr.kind {
            Kind::Null => "NULL".into(),
            Kind::Boolean(value) if self.is_shown => value.to_string(),
            Kind::Boolean(value) => {
                format!("CAST('{}' AS BOOLEAN)", if *value { 't' } else { 'f' })
            }
            Kind::Number(digits) => self.number(digits),
            Kind::Text(text) => quote_text(text),
            Kind::Parameter(name) => format!("${name}"),
            Kind::Default => "DEFAULT".into(),
            Kind::Name(parts) => self.qualified(parts, 2),
            Kind::Position(position) => format!("#{position}"),
            Kind::Input(_, column) => name(column),
            Kind::Star(star) => self.star(star),
            Kind::Columns => format!("COLUMNS({first})"),
            Kind::Unpack => format!("UNPACK({first})"),
            Kind::Cast { to, is_try } => {
                let to = nested_type(to, &|scalar| self.cast_type(scalar));
                format!("{}CAST({first} AS {to})", if *is_try { "TRY_" } else { "" })
            }
            Kind::Operator(operator) if rest.is_empty() && self.is_stored => {
                format!("({operator}({first}))")
            }
            Kind::Operator(operator) if rest.is_empty() => format!("{operator}({first})"),
            Kind::Operator(operator) => format!("({})", args.join(&format!(" {operator} "))),
            Kind::Call(call) => self.call(call, &args.join(", ")),
            Kind::Named(argument) => format!("{} := {first}", name(argument)),
            Kind::And => format!("({})", args.join(" AND ")),
            Kind::Or => format!("({})", args.join(" OR ")),
            Kind::Not => format!("(NOT {first})"),
            Kind::IsNull { negated } => format!("({first} IS {}NULL)", not(negated)),
            Kind::In { negated } => format!("({first} {}IN ({}))", not(negated), rest.join(", ")),
            Kind::Between => format!("({first} BETWEEN {})", rest.join(" AND ")),
            Kind::Case if self.is_shown => {
                let branches = args.chunks(2).map(|branch| match branch {
                    [when, then] => format!(" WHEN {when} THEN {then}"),
                    [null] if null == "NULL" => String::new(),
                    _ => format!(" ELSE {}", branch.concat()),
                });
                format!("CASE{} END", branches.collect::<String>())
            }
            Kind::Case => {
                let branches = args.chunks(2).map(|branch| match branch {
                    [when, then] => format!(" WHEN ({when}) THEN ({then})"),
                    _ => format!(" ELSE {} END", branch.concat()),
                });
                format!("CASE {}", branches.collect::<String>())
            }
            Kind::Index => format!("{}[{}]", self.subject(expr, first), rest.concat()),
            Kind::Slice(present) => {
                let mut given = rest.iter().map(String::as_str);
                let parts = present.map(|is_present| is_present.then(|| given.next()).flatten());
                let subject = self.subject(expr, first);
                match parts.map(Option::unwrap_or_default) {
                    [from, to, ""] => format!("{subject}[{from}:{to}]"),
                    [from, "", step] => format!("{subject}[{from}:-:{step}]"),
                    [from, to, step] => format!("{subject}[{from}:{to}:{step}]"),
                }
            }
            Kind::Field(field) => format!("({first}).{}", name(field)),
            Kind::Lambda { parameters, is_arrow } => {
                match (list(parameters, |p| name(p)), is_arrow) {
                    (names, _) if self.is_stored => format!("lambda {names}: {first}"),
                    (names, false) => format!("(lambda {names}: {first})"),
                    (names, true) if parameters.len() > 1 => {
                        format!("(main.\"row\"({names}) -> {first})")
                    }
                    (names, true) => format!("({names} -> {first})"),
                }
            }
            Kind::Subquery(query) => format!("({})", self.query(query)),
            Kind::Exists(query) => format!("EXISTS({})", self.query(query)),
            Kind::Any(operator, query) => {
                format!("({first} {operator} ANY({}))", self.query(query))
            }
        }
    }

    /// What a subscript is applied to.
    fn subject(self, expr: &Expr, text: &str) -> String {
        let is_name = matches!(expr.args.first(), Some(Expr { kind: Kind::Name(_), .. }));
        if self.is_stored && !is_name { format!("({text})") } else { text.to_owned() }
    }

    fn number(self, digits: &str) -> String {
        let double = digits.parse().ok().filter(|_| !self.is_stored && digits.contains(['e', 'E']));
        let text =
            double.and_then(|value| Value::Float(value).to_scalar_text(&ColumnType::Float64));
        text.unwrap_or_else(|| digits.to_owned())
    }

    fn cast_type(self, scalar: &ColumnType) -> String {
        use ColumnType as T;
        match scalar {
            _ if self.is_stored => scalar.sql_name(),
            T::Decimal { precision, scale } => format!("DECIMAL({precision}, {scale})"),
            T::Boolean | T::Int16 | T::Int32 | T::Int64 | T::Float32 | T::Varchar | T::Time => {
                scalar.sql_name()
            }
            _ if [T::TIMESTAMP, T::Interval].contains(scalar) => scalar.sql_name(),
            _ => quote_name(&scalar.sql_name()),
        }
    }

    fn star(self, star: &Star) -> String {
        let table = if star.table.is_empty() {
            String::new()
        } else {
            self.qualified(&star.table, 1) + "."
        };
        let replace =
            |(column, expr): &(String, Expr)| format!("{} AS {}", self.expr(expr), name(column));
        let rename =
            |(old, new): &(Vec<String>, String)| format!("{} AS {}", dotted(old), name(new));
        let options = [
            clause(" EXCLUDE (", &star.exclude, |parts| dotted(parts)),
            clause(" REPLACE (", &star.replace, replace),
            clause(" RENAME (", &star.rename, rename),
        ];
        let closed = options.into_iter().filter(|text| !text.is_empty()).map(|text| text + ")");
        format!("{table}*{}", closed.collect::<String>())
    }

    fn call(self, call: &Call, args: &str) -> String {
        let mut parts = call.name.clone();
        parts.last_mut().into_iter().for_each(|last| *last = fold(last));
        let is_count = self.is_shown && parts == ["count_star"];
        let args = if is_count { "*" } else { args };
        let function = match parts.as_slice() {
            _ if is_count => "count".into(),
            [.., own] if self.is_shown && parts.len() <= 1 + usize::from(parts[0] == "main") => {
                own.clone()
            }
            [only] if matches!(only.as_str(), "coalesce" | "grouping" | "try") => {
                only.to_ascii_uppercase()
            }
            _ => self.qualified(&parts, 2),
        };
        let mut text = format!("{function}({}{args}", if call.distinct { "DISTINCT " } else { "" });
        text += &self.order_by(" ORDER BY ", &call.order_by);
        text += if call.ignore_nulls { " IGNORE NULLS)" } else { ")" };
        if let Some(filter) = &call.filter {
            text += &format!(" FILTER (WHERE {})", self.bare(filter));
        }
        if let Some(window) = &call.over {
            text += &format!(" OVER ({})", self.window(window).trim_start());
        }
        text
    }

    pub(super) fn order_by(self, words: &str, orders: &[Order]) -> String {
        clause(words, orders, |order| {
            let direction = order.descending.map_or("", |down| if down { " DESC" } else { " ASC" });
            let nulls =
                order.nulls_first.map(|first| if first { " NULLS FIRST" } else { " NULLS LAST" });
            format!("{}{direction}{}", self.expr(&order.expr), nulls.unwrap_or_default())
        })
    }

    fn window(self, window: &Window) -> String {
        let offset =
            |offset: &Option<Expr>| offset.as_ref().map_or("UNBOUNDED".into(), |e| self.expr(e));
        let bound = |bound: &Bound| match bound {
            Bound::Preceding(amount) => format!("{} PRECEDING", offset(amount)),
            Bound::CurrentRow => "CURRENT ROW".into(),
            Bound::Following(amount) => format!("{} FOLLOWING", offset(amount)),
        };
        let frame = window.frame.as_ref().map(|(units, [first, last])| {
            format!(" {units} BETWEEN {} AND {}", bound(first), bound(last))
        });
        clause(" PARTITION BY ", &window.partition_by, |expr| self.expr(expr))
            + &self.order_by(" ORDER BY ", &window.order_by)
            + &frame.unwrap_or_default()
    }
}
