//! The syntax tree of a query. Names are as they were typed.

use lake_spec::Column;

use super::Span;

#[derive(Debug, Clone)]
pub(crate) struct Expr {
    pub(crate) kind: Kind,
    pub(crate) args: Vec<Expr>,
    pub(crate) span: Span,
    /// The depth of the tree from here down, and its number of nodes.
    pub(super) height: usize,
    pub(super) size: usize,
}

/// What an expression is. Its operands are in [`Expr::args`].
#[derive(Debug, Clone)]
pub(crate) enum Kind {
    Null,
    Boolean(bool),
    /// Digits, perhaps with a sign, a point and an exponent.
    Number(String),
    Text(String),
    Parameter(String),
    Default,
    /// A column, perhaps after its table and before fields of a struct.
    Name(Vec<String>),
    /// `#1`, counted from 1.
    Position(usize),
    /// What a star has become: the index of a column in its `FROM` clause, and its name.
    Input(usize, String),
    Star(Box<Star>),
    Columns,
    /// `*COLUMNS(…)`, which stands for several arguments.
    Unpack,
    Cast {
        to: Box<Column>,
        is_try: bool,
    },
    /// With one operand or two.
    Operator(&'static str),
    Call(Box<Call>),
    /// An argument with a name.
    Named(String),
    And,
    Or,
    Not,
    IsNull {
        negated: bool,
    },
    /// The subject, and then the list.
    In {
        negated: bool,
    },
    Between,
    /// Conditions and results in turn, and last the `ELSE`.
    Case,
    Index,
    /// The subject, and then those of start, end and step that are present.
    Slice([bool; 3]),
    Field(String),
    Lambda {
        parameters: Vec<String>,
        is_arrow: bool,
    },
    Subquery(Box<Query>),
    Exists(Box<Query>),
    Any(&'static str, Box<Query>),
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Call {
    pub(crate) name: Vec<String>,
    pub(crate) distinct: bool,
    pub(crate) ignore_nulls: bool,
    pub(crate) order_by: Vec<Order>,
    pub(crate) filter: Option<Expr>,
    pub(crate) over: Option<Window>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Window {
    /// The named window that this one extends, until the parser has filled that in.
    pub(super) base: Option<String>,
    pub(crate) partition_by: Vec<Expr>,
    pub(crate) order_by: Vec<Order>,
    /// `ROWS`, `RANGE` or `GROUPS`, with the start and the end.
    pub(crate) frame: Option<(&'static str, [Bound; 2])>,
}

/// A bound without an offset is unbounded.
#[derive(Debug, Clone)]
pub(crate) enum Bound {
    Preceding(Option<Expr>),
    CurrentRow,
    Following(Option<Expr>),
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Star {
    pub(crate) table: Vec<String>,
    pub(crate) exclude: Vec<Vec<String>>,
    pub(crate) replace: Vec<(String, Expr)>,
    pub(crate) rename: Vec<(Vec<String>, String)>,
}

#[derive(Debug, Clone)]
pub(crate) struct Order {
    pub(crate) expr: Expr,
    pub(crate) descending: Option<bool>,
    pub(crate) nulls_first: Option<bool>,
}

#[derive(Debug, Clone)]
pub(crate) struct Item {
    pub(crate) expr: Expr,
    pub(crate) alias: Option<String>,
}

#[derive(Debug, Clone)]
pub(crate) struct Query {
    pub(crate) ctes: Vec<Cte>,
    pub(crate) body: Body,
    pub(crate) order_by: Vec<Order>,
    pub(crate) limit: Option<Expr>,
    pub(crate) offset: Option<Expr>,
    pub(crate) span: Span,
}

#[derive(Debug, Clone)]
pub(crate) struct Cte {
    pub(crate) name: String,
    pub(crate) columns: Vec<String>,
    pub(crate) is_recursive: bool,
    pub(crate) query: Query,
}

#[derive(Debug, Clone)]
pub(crate) enum Body {
    Select(Box<Select>),
    Set(SetOperator, Vec<Query>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct SetOperator {
    /// `UNION`, `EXCEPT` or `INTERSECT`.
    pub(crate) name: &'static str,
    pub(crate) all: bool,
    pub(crate) by_name: bool,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Select {
    /// The expressions of `DISTINCT ON`; none for a plain `DISTINCT`.
    pub(crate) distinct: Option<Vec<Expr>>,
    pub(crate) items: Vec<Item>,
    pub(crate) from: Option<From>,
    pub(crate) filter: Option<Expr>,
    pub(crate) group_by: GroupBy,
    pub(crate) having: Option<Expr>,
    pub(crate) qualify: Option<Expr>,
    pub(crate) windows: Vec<(String, Window)>,
}

#[derive(Debug, Clone, Default)]
pub(crate) enum GroupBy {
    #[default]
    None,
    All,
    /// A plain list is one set.
    Sets(Vec<Vec<Expr>>),
}

#[derive(Debug, Clone)]
pub(crate) struct From {
    pub(crate) source: Source,
    pub(crate) alias: Option<String>,
    pub(crate) columns: Vec<String>,
    pub(crate) span: Span,
}

#[derive(Debug, Clone)]
pub(crate) enum Source {
    Table { name: Vec<String>, at: Option<At> },
    File(String),
    Function { name: Vec<String>, args: Vec<Expr>, ordinality: bool },
    Query(Box<Query>),
    Values(Vec<Vec<Expr>>),
    Join(Box<Join>),
    Pivot(Box<Pivot>),
    Unpivot(Box<Unpivot>),
    Describe(Box<Query>),
    Summarize(Box<Query>),
    Show(Show),
}

#[derive(Debug, Clone)]
pub(crate) struct At {
    pub(crate) is_time: bool,
    pub(crate) value: Expr,
}

#[derive(Debug, Clone)]
pub(crate) enum Show {
    /// Those of one catalog or schema, or else those that need no qualifier.
    Tables(Vec<String>),
    AllTables,
    Schemas,
    Databases,
}

#[derive(Debug, Clone)]
pub(crate) struct Join {
    pub(crate) left: From,
    pub(crate) right: From,
    pub(crate) kind: JoinKind,
    pub(crate) is_asof: bool,
    pub(crate) condition: Condition,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
    Semi,
    Anti,
}

#[derive(Debug, Clone)]
pub(crate) enum Condition {
    On(Expr),
    Using(Vec<String>),
    Natural,
    Cross,
    Positional,
}

#[derive(Debug, Clone)]
pub(crate) struct Pivot {
    pub(crate) input: From,
    pub(crate) on: Vec<PivotKey>,
    pub(crate) using: Vec<Item>,
    pub(crate) group_by: Vec<String>,
}

#[derive(Debug, Clone)]
pub(crate) struct PivotKey {
    pub(crate) exprs: Vec<Expr>,
    /// If there are none, the data or `query` supplies them.
    pub(crate) values: Vec<Entry>,
    pub(crate) query: Option<Query>,
}

/// The values of one pivoted column, or the columns of one unpivoted row.
#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub(crate) exprs: Vec<Expr>,
    pub(crate) alias: Option<String>,
}

#[derive(Debug, Clone)]
pub(crate) struct Unpivot {
    pub(crate) input: From,
    pub(crate) on: Vec<Entry>,
    pub(crate) name: String,
    pub(crate) values: Vec<String>,
    pub(crate) include_nulls: bool,
}

impl Expr {
    pub(crate) fn new(kind: Kind, args: Vec<Self>, span: Span) -> Self {
        let height = 1 + args.iter().map(|arg| arg.height).max().unwrap_or(0);
        let size = args.iter().fold(1, |size: usize, arg| size.saturating_add(arg.size));
        Self { kind, args, span, height, size }
    }

    pub(crate) fn leaf(kind: Kind, span: Span) -> Self {
        Self::new(kind, Vec::new(), span)
    }

    /// A plain call of the function with this dotted name.
    pub(crate) fn call(name: &str, args: Vec<Self>, span: Span) -> Self {
        let name = name.split('.').map(str::to_owned).collect();
        Self::new(Kind::Call(Box::new(Call { name, ..Call::default() })), args, span)
    }

    pub(crate) fn cast(self, to: Column) -> Self {
        let span = self.span;
        Self::new(Kind::Cast { to: Box::new(to), is_try: false }, vec![self], span)
    }

    pub(crate) fn star(span: Span) -> Self {
        Self::leaf(Kind::Star(Box::default()), span)
    }

    /// Whether it calls the function of this name.
    pub(crate) fn calls(&self, function: &str) -> bool {
        let is_it = |name: &String| name.eq_ignore_ascii_case(function);
        matches!(&self.kind, Kind::Call(call) if call.name.last().is_some_and(is_it))
    }

    /// Visits it, and each expression in it for whose parent `visit` returns true. Subqueries are left out.
    pub(crate) fn visit(&mut self, visit: &mut impl FnMut(&mut Self) -> bool) {
        if !visit(self) {
            return;
        }
        let mut parts: Vec<_> = self.args.iter_mut().collect();
        if let Kind::Call(call) = &mut self.kind {
            parts.extend(call.order_by.iter_mut().map(|order| &mut order.expr));
            parts.extend(&mut call.filter);
            if let Some(window) = &mut call.over {
                parts.extend(&mut window.partition_by);
                parts.extend(window.order_by.iter_mut().map(|order| &mut order.expr));
            }
        }
        parts.into_iter().for_each(|part| part.visit(visit));
    }
}

impl Item {
    pub(crate) fn new(expr: Expr) -> Self {
        Self { expr, alias: None }
    }
}

impl From {
    pub(crate) fn new(source: Source, span: Span) -> Self {
        Self { source, alias: None, columns: Vec::new(), span }
    }
}

impl Query {
    pub(crate) fn new(body: Body, span: Span) -> Self {
        Self { ctes: Vec::new(), body, order_by: Vec::new(), limit: None, offset: None, span }
    }

    pub(crate) fn select(select: Select, span: Span) -> Self {
        Self::new(Body::Select(Box::new(select)), span)
    }

    /// A select list alone.
    pub(crate) fn of(items: Vec<Item>, span: Span) -> Self {
        Self::select(Select { items, ..Select::default() }, span)
    }

    /// `SELECT *` from one source.
    pub(crate) fn all_of(source: Source, span: Span) -> Self {
        let (items, from) = (vec![Item::new(Expr::star(span))], Some(From::new(source, span)));
        Self::select(Select { items, from, ..Select::default() }, span)
    }

    /// Whether it is nothing but its body.
    pub(crate) fn is_bare(&self) -> bool {
        self.ctes.is_empty()
            && self.order_by.is_empty()
            && self.limit.is_none()
            && self.offset.is_none()
    }

    /// The source of a query like those of [`Query::all_of`].
    pub(crate) fn only_source(&self) -> Option<&Source> {
        let Body::Select(select) = &self.body else { return None };
        let Select {
            distinct: None,
            items,
            from: Some(from),
            filter: None,
            group_by: GroupBy::None,
            having: None,
            qualify: None,
            ..
        } = select.as_ref()
        else {
            return None;
        };
        let is_all = matches!(items.as_slice(), [item] if matches!(&item.expr.kind, Kind::Star(star) if star.is_plain()));
        (is_all && self.is_bare() && from.columns.is_empty()).then_some(&from.source)
    }
}

impl Star {
    pub(crate) fn is_plain(&self) -> bool {
        self.table.is_empty()
            && self.exclude.is_empty()
            && self.replace.is_empty()
            && self.rename.is_empty()
    }
}
