//! How many rows a plan may return, supposing that values are even and that joins follow keys.

use std::collections::HashMap;

use datafusion::common::{Column, ScalarValue, TableReference};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{
    BinaryExpr, Expr, FetchType, JoinType, LogicalPlan, Operator, TableScan,
};

use crate::scan::LakeTable;

/// The share of rows that equal a value, or are like a pattern, where nothing else is known.
const EQUAL: f64 = 0.1;
/// And the share that meet any other condition.
const OTHER: f64 = 0.3;
/// Such conditions often go together, so all those of one filter leave at least this share.
const LEAST_GUESS: f64 = 0.04;
/// A range with more than so many places for each row says nothing of how many are taken.
const SPARSE: f64 = 8.0;

#[derive(Debug, Clone, Default)]
pub(super) struct Estimate {
    pub(super) rows: f64,
    domains: HashMap<Column, Domain>,
}

/// The values that a column has in its table.
#[derive(Debug, Clone)]
struct Domain {
    table: TableReference,
    table_rows: f64,
    /// For what can be counted, as integers and days can: the least, and one more than the greatest.
    range: Option<(f64, f64)>,
}

impl Domain {
    fn distinct(&self) -> f64 {
        self.range.map_or(self.table_rows, |(low, high)| self.table_rows.min(high - low)).max(1.0)
    }
}

fn number(value: &ScalarValue) -> Option<f64> {
    match value {
        ScalarValue::Date32(days) => days.map(f64::from),
        ScalarValue::Decimal128(digits, ..) => digits.map(|digits| digits as f64),
        ScalarValue::TimestampMicrosecond(ticks, _) => ticks.map(|ticks| ticks as f64),
        _ if value.data_type().is_integer() => value.to_string().parse().ok(),
        _ => None,
    }
}

impl Estimate {
    /// Before its filters, which the plan applies above it.
    pub(super) fn of_scan(scan: &TableScan) -> Option<Self> {
        let statistics = match LakeTable::of(scan) {
            Some(table) => table.estimate()?.clone(),
            None => source_as_provider(&scan.source).ok()?.statistics()?,
        };
        let (rows, all) = (*statistics.num_rows.get_value()? as f64, scan.source.schema());
        let range = |column: &Column| {
            let own = statistics.column_statistics.get(all.index_of(&column.name).ok()?)?;
            Some((number(own.min_value.get_value()?)?, number(own.max_value.get_value()?)? + 1.0))
        };
        let domain = |column: Column| {
            let (table, range) = (scan.table_name.clone(), range(&column));
            (column, Domain { table, table_rows: rows, range })
        };
        let domains = scan.projected_schema.columns().into_iter().map(domain).collect();
        Some(Self { rows, domains })
    }

    /// For anything but a scan or a join.
    pub(super) fn of_step(plan: &LogicalPlan, mut inputs: Vec<Self>) -> Self {
        let total = inputs.iter().map(|input| input.rows).sum::<f64>().max(1.0);
        let Some(mut input) = inputs.pop().filter(|_| inputs.is_empty()) else {
            return Self { rows: total, ..Self::default() };
        };
        let renamed = |input: &Self, exprs: &[Expr]| {
            let pairs = plan.schema().columns().into_iter().zip(exprs);
            pairs.filter_map(|(new, old)| Some((new, input.domain(old)?.clone()))).collect()
        };
        match plan {
            LogicalPlan::Filter(filter) => {
                let (mut narrowed, mut shares) = (input.clone(), [1.0_f64; 2]);
                for part in split_conjunction(&filter.predicate) {
                    let has_range = input.domain(part).is_some_and(|own| own.range.is_some());
                    let is_plain =
                        matches!(part, Expr::BinaryExpr(own) if own.left.try_as_col().is_some());
                    shares[usize::from(has_range && is_plain)] *= narrowed.share(part);
                }
                let [guessed, measured] = shares;
                Self { rows: input.rows * guessed.max(LEAST_GUESS) * measured, ..input }
            }
            LogicalPlan::Projection(own) => Self { domains: renamed(&input, &own.expr), ..input },
            LogicalPlan::SubqueryAlias(own) => {
                let old: Vec<_> =
                    own.input.schema().columns().into_iter().map(Expr::Column).collect();
                Self { domains: renamed(&input, &old), ..input }
            }
            LogicalPlan::Aggregate(own) => {
                let groups = own.group_expr.iter().map(|key| input.distinct(key)).product();
                Self { rows: total.min(groups), domains: renamed(&input, &own.group_expr) }
            }
            LogicalPlan::Limit(limit) => {
                if let Ok(FetchType::Literal(Some(rows))) = limit.get_fetch_type() {
                    input.rows = total.min(rows as f64);
                }
                input
            }
            // A list may be of any length.
            LogicalPlan::Unnest(_) => Self { rows: total * 10.0, ..input },
            _ => input,
        }
    }

    pub(super) fn of_join(
        [left, right]: [&Self; 2],
        kind: JoinType,
        on: &[(Expr, Expr)],
        filters: &[Expr],
    ) -> Self {
        let domains = left.domains.iter().chain(&right.domains);
        let domains = domains.map(|(column, domain)| (column.clone(), domain.clone())).collect();
        let mut joined = Self { rows: 0.0, domains };
        let share: f64 = filters.iter().map(|filter| joined.clone().share(filter)).product();
        let matches = left.rows * right.rows / key_values([left, right], on) * share;
        // The share of its own keys that the other side still has.
        let found = |other: &Self, key: fn(&(Expr, Expr)) -> &Expr| {
            let all = on.iter().map(|pair| other.distinct(key(pair))).fold(1.0, f64::max);
            (other.rows / all).min(1.0)
        };
        let rows = match kind {
            JoinType::Inner => matches,
            JoinType::Left => matches.max(left.rows),
            JoinType::Right => matches.max(right.rows),
            JoinType::Full => matches.max(left.rows + right.rows),
            JoinType::LeftSemi => left.rows * found(right, |pair| &pair.1),
            JoinType::RightSemi => right.rows * found(left, |pair| &pair.0),
            JoinType::LeftAnti | JoinType::LeftMark => left.rows,
            JoinType::RightAnti | JoinType::RightMark => right.rows,
        };
        joined.rows = rows.max(1.0);
        joined
    }

    /// Whether its bounds say about how many values a key has.
    pub(super) fn knows_values_of(&self, key: &Expr) -> bool {
        let is_dense = |own: &Domain| {
            own.range.is_some_and(|(low, high)| high - low <= own.table_rows * SPARSE)
        };
        self.domain(key).is_some_and(is_dense)
    }

    /// That of the one column that `expr` reads.
    fn domain(&self, expr: &Expr) -> Option<&Domain> {
        let columns = expr.column_refs();
        self.domains.get(columns.iter().next().filter(|_| columns.len() == 1)?)
    }

    fn distinct(&self, expr: &Expr) -> f64 {
        self.domain(expr).map_or(self.rows.max(1.0), Domain::distinct)
    }

    /// The share of rows that meet a condition. It narrows the ranges, for the next of an `AND`.
    fn share(&mut self, condition: &Expr) -> f64 {
        match condition {
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
                Operator::And => self.share(left) * self.share(right),
                Operator::Or => (self.clone().share(left) + self.clone().share(right)).min(1.0),
                Operator::Eq => self.share_equal(left),
                Operator::NotEq => 1.0 - self.share_equal(left).min(0.5),
                _ => self.share_within(left, *op, right).unwrap_or(OTHER),
            },
            Expr::InList(list) => {
                let share = (self.share_equal(&list.expr) * list.list.len() as f64).min(0.9);
                if list.negated { 1.0 - share } else { share }
            }
            Expr::Like(like) if !like.negated => EQUAL,
            Expr::IsNull(_) => EQUAL,
            Expr::Like(_) | Expr::IsNotNull(_) => 1.0 - EQUAL,
            Expr::Not(inner) => (1.0 - self.clone().share(inner)).max(EQUAL),
            _ => OTHER,
        }
    }

    fn share_equal(&self, subject: &Expr) -> f64 {
        let domain = subject.try_as_col().and_then(|column| self.domains.get(column));
        domain.filter(|own| own.range.is_some()).map_or(EQUAL, |own| 1.0 / own.distinct())
    }

    fn share_within(&mut self, subject: &Expr, op: Operator, limit: &Expr) -> Option<f64> {
        let (low, high) = self.domains.get_mut(subject.try_as_col()?)?.range.as_mut()?;
        let (limit, width) = (number(limit.as_literal()?)?, *high - *low);
        match op {
            Operator::Lt => *high = high.min(limit),
            Operator::LtEq => *high = high.min(limit + 1.0),
            Operator::Gt => *low = low.max(limit + 1.0),
            Operator::GtEq => *low = low.max(limit),
            _ => return None,
        }
        Some((*high - *low).max(1.0) / width.max(1.0))
    }
}

/// How many values the keys can have together. Those between two tables have no more than the smaller has rows.
fn key_values([left, right]: [&Estimate; 2], on: &[(Expr, Expr)]) -> f64 {
    let mut by_tables = HashMap::new();
    for (ours, theirs) in on {
        let domains = [left.domain(ours), right.domain(theirs)];
        let rows = domains.iter().flatten().map(|own| own.table_rows).fold(f64::MAX, f64::min);
        let values = by_tables.entry(domains.map(|own| own.map(|own| &own.table))).or_insert(1.0);
        *values = rows.min(*values * left.distinct(ours).min(right.distinct(theirs))).max(1.0);
    }
    by_tables.into_values().product()
}
