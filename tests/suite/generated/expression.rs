//! Grows an expression from the grammar.

use super::grammar::{GENERIC, KINDS, Kind, NUMBERS, RESULTS, WORDS};
use crate::support::Random;

const DEPTH: usize = 4;

pub(super) struct Expression {
    pub(super) sql: String,
    operands: Vec<Expression>,
}

impl Expression {
    pub(super) fn random(random: &mut Random) -> Self {
        let (kind, depth) = (kind(random.pick::<&str>(RESULTS)), 1 + random.below(DEPTH));
        Self::compound(random, kind, depth)
    }

    pub(super) fn descendants(&self) -> Vec<&Self> {
        self.operands.iter().flat_map(|part| [vec![part], part.descendants()].concat()).collect()
    }

    fn operand(random: &mut Random, wanted: &Kind, depth: usize) -> Self {
        // A few operands of the wrong type check that both engines cast or refuse alike.
        let kind = if random.percent(1) { random.pick(KINDS) } else { wanted };
        if depth > 0 && random.percent(55) {
            return Self::compound(random, kind, depth);
        }
        let sql = match random.below(100) {
            0..2 => "NULL",
            2..16 => random.pick(kind.edges),
            _ => *random.pick(kind.leaves),
        };
        Self { sql: sql.to_owned(), operands: Vec::new() }
    }

    fn compound(random: &mut Random, result: &Kind, depth: usize) -> Self {
        let forms = if random.percent(12) { GENERIC } else { result.forms };
        let mut rest = *random.pick(forms);
        // In these two alone, DuckDB takes a year for more than 400 days. See docs/differences.md.
        if result.name == "interval" && (rest.starts_with("greatest") || rest.starts_with("least"))
        {
            rest = "coalesce(«same», «same»)";
        }
        let any = kind(random.pick::<&str>(RESULTS));
        let (mut sql, mut operands) = (String::new(), Vec::new());
        while let Some((before, after)) = rest.split_once('«') {
            let (hole, after) = after.split_once('»').unwrap();
            sql.push_str(before);
            rest = after;
            if let Some((_, words)) = WORDS.iter().find(|(name, _)| *name == hole) {
                sql.push_str(random.pick::<&str>(words));
                continue;
            }
            let wanted = match hole {
                "same" => result,
                "any" if !NUMBERS.contains(&any.name) => any,
                "any" | "number" => kind(random.pick::<&str>(NUMBERS)),
                name => kind(name),
            };
            let operand = Self::operand(random, wanted, depth - 1);
            sql.push_str(&operand.sql);
            operands.push(operand);
        }
        Self { sql: sql + rest, operands }
    }
}

fn kind(name: &str) -> &'static Kind {
    KINDS.iter().find(|kind| kind.name == name).unwrap_or_else(|| panic!("no kind {name}"))
}
