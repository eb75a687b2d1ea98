//! SQL without the values in it.

use crate::lexer::{Kind, tokens};

/// Masks a column's name if it looks like the text of an expression.
pub(super) fn name(name: &str) -> String {
    let is_expression =
        name.contains(['(', '[']) || name.starts_with('\'') || name.parse::<f64>().is_ok();
    if is_expression { literals(name) } else { name.into() }
}

/// Each literal becomes `?`, and comments go.
pub(super) fn literals(sql: &str) -> String {
    let (mut masked, mut end) = (String::new(), 0);
    for token in tokens(sql) {
        masked += &sql[end..token.start];
        end = token.end();
        let is_number =
            token.kind == Kind::Word && token.text.starts_with(|c: char| c.is_ascii_digit());
        match token.kind {
            Kind::Comment => {}
            _ if is_number && masked.ends_with("?.") => drop(masked.pop()),
            Kind::Text | Kind::DotCommand => masked.push('?'),
            _ if is_number || token.is("true") || token.is("false") => masked.push('?'),
            Kind::QuotedName => {
                masked +=
                    &token.name().map_or_else(String::new, |own| super::answers::quote(&name(&own)))
            }
            _ => masked += token.text,
        }
    }
    masked.trim().into()
}

#[cfg(test)]
mod tests {
    use super::literals;

    #[test]
    fn names_stay_and_values_go() {
        for (sql, masked) in [
            (
                "UPDATE t2 SET \"a'b\" = 'it''s', x = 1.5e3 WHERE ok = TRUE",
                "UPDATE t2 SET \"a'b\" = ?, x = ? WHERE ok = ?",
            ),
            (
                "SELECT e'a\\'b', $x$ 'c $x$, DATE '2026-01-01' -- Ada\n/* 63 */ FROM t",
                "SELECT ?, ?, DATE ? \n FROM t",
            ),
            (".5 * dose", "?"),
            ("SELECT \"(v = 'x')\", \"Dose 5\"", "SELECT \"(v = ?)\", \"Dose 5\""),
            ("SELECT 'unclosed", "SELECT ?"),
        ] {
            assert_eq!(literals(sql), masked);
        }
    }
}
