//! Finds the type of a column from all of its values. When in doubt, it is text.

use lake_spec::{ColumnType, Value};

/// What R and SAS write for a missing number.
pub(super) fn is_missing(text: &str) -> bool {
    matches!(text.trim(), "" | "NA" | "N/A" | "n/a" | "#N/A" | "." | "NULL")
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Boolean,
    /// `exact` says that a double holds it too.
    Integer {
        exact: bool,
    },
    /// `certain` says that its point cannot be one between thousands, as that of `1.200` can.
    Double {
        certain: bool,
    },
    /// `nan` or `inf`, which are numbers only among other numbers.
    NotFinite,
    /// `1,5`. `certain` says that the comma cannot be one between thousands.
    DecimalComma {
        certain: bool,
    },
    Date,
    Time,
    Timestamp,
    TimestampTz,
    Text,
}

/// The kinds of value seen in a column.
#[derive(Debug, Clone, Default)]
pub(super) struct Inference {
    kinds: Vec<Kind>,
    /// How many more of the values have a type than are plain text.
    typed_lead: i64,
    /// The line and value at which it became text.
    first_misfit: Option<(usize, String)>,
    /// The first number with a point, if all of those could be thousands.
    first_point: Option<(usize, String)>,
    is_point_in_doubt: bool,
}

impl Inference {
    pub(super) fn see(&mut self, line: usize, text: &str) {
        if is_missing(text) {
            return;
        }
        let kind = kind_of(text.trim());
        self.typed_lead += if kind == Kind::Text { -1 } else { 1 };
        if !self.kinds.contains(&kind) {
            self.kinds.push(kind);
            let is_text = self.column_type() == ColumnType::Varchar;
            self.first_misfit =
                is_text.then(|| self.first_misfit.take().unwrap_or((line, text.into())));
            if kind == (Kind::Double { certain: false }) {
                self.first_point = Some((line, text.into()));
            }
        }
    }

    /// Where a comma may be the decimal mark, `1.200` may be twelve hundred, and so stays text.
    pub(super) fn settle_points(columns: &mut [Self], separator: u8) {
        let any = |kind| columns.iter().any(|column| column.kinds.contains(&kind));
        if (separator == b';' || any(Kind::DecimalComma { certain: true }))
            && !any(Kind::Double { certain: true })
        {
            for column in columns.iter_mut().filter(|column| column.first_point.is_some()) {
                column.kinds.push(Kind::Text);
                column.is_point_in_doubt = true;
                column.first_misfit = column.first_misfit.take().or(column.first_point.clone());
            }
        }
    }

    /// The line and value of a number whose point may stand between thousands.
    pub(super) fn doubtful_point(&self) -> Option<&(usize, String)> {
        self.first_point.as_ref().filter(|_| self.is_point_in_doubt)
    }

    /// The line and value that made text of a column whose values mostly have a type.
    pub(super) fn misfit(&self) -> Option<&(usize, String)> {
        self.first_misfit.as_ref().filter(|_| self.typed_lead > 0)
    }

    /// Whether the column's numbers have a comma for a point.
    pub(super) fn has_decimal_commas(&self) -> bool {
        self.kinds.contains(&Kind::DecimalComma { certain: true })
            && self.all(|kind| {
                matches!(kind, Kind::DecimalComma { .. } | Kind::Integer { exact: true })
            })
    }

    fn all(&self, test: impl Fn(Kind) -> bool) -> bool {
        !self.kinds.is_empty() && self.kinds.iter().copied().all(test)
    }

    pub(super) fn column_type(&self) -> ColumnType {
        let is_double = |kind| {
            matches!(kind, Kind::Double { .. } | Kind::NotFinite | Kind::Integer { exact: true })
        };
        match self.kinds[..] {
            [Kind::Boolean] => ColumnType::Boolean,
            [Kind::Date] => ColumnType::Date,
            [Kind::Time] => ColumnType::Time,
            [Kind::TimestampTz] => ColumnType::TimestampTz,
            [Kind::NotFinite] => ColumnType::Varchar,
            _ if self.all(|kind| matches!(kind, Kind::Integer { .. })) => ColumnType::Int64,
            _ if self.all(is_double) || self.has_decimal_commas() => ColumnType::Float64,
            // Dates among timestamps stay text: midnight is not what an unknown time means.
            [Kind::Timestamp] => ColumnType::TIMESTAMP,
            _ => ColumnType::Varchar,
        }
    }
}

fn kind_of(text: &str) -> Kind {
    let fits = |column_type| Value::parse_scalar(text, &column_type).is_some();
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    if ["true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word)) {
        Kind::Boolean
    } else if ["nan", "NaN", "inf", "Inf", "Infinity"].contains(&unsigned) {
        Kind::NotFinite
    } else if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        Kind::Text
    } else if let Some(kind) = number_kind(text, unsigned) {
        kind
    } else if text.split_once('.').is_some_and(|(_, part)| {
        part.bytes().take_while(u8::is_ascii_digit).skip(6).any(|d| d != b'0')
    }) {
        // Finer than the microseconds that would be stored.
        Kind::Text
    } else if text.len() == "HH:MM:SS".len() + text.find('.').map_or(0, |point| text.len() - point)
        && fits(ColumnType::Time)
    {
        Kind::Time
    } else if !fits(ColumnType::TIMESTAMP) {
        Kind::Text
    } else {
        match text.split_once(':') {
            None => Kind::Date,
            Some((_, rest))
                if rest.contains(|c: char| !c.is_ascii_digit() && c != ':' && c != '.') =>
            {
                Kind::TimestampTz
            }
            Some(_) => Kind::Timestamp,
        }
    }
}

fn number_kind(text: &str, unsigned: &str) -> Option<Kind> {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_number = text.replacen(',', ".", 1).parse::<f64>().is_ok_and(f64::is_finite);
    is_number.then_some(())?;
    let mantissa = unsigned.split(['e', 'E']).next()?;
    let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
    let significant = format!("{whole}{fraction}").trim_matches('0').len();
    let certain = fraction.len() != 3
        || !(1..=3).contains(&whole.len())
        || whole == "0"
        || mantissa != unsigned;
    // `007` is an identifier, and so is a run of digits that no number type holds.
    Some(if whole.len() > 1 && whole.starts_with('0') {
        Kind::Text
    } else if is_digits(unsigned) {
        text.parse::<i64>()
            .map_or(Kind::Text, |value| Kind::Integer { exact: value.unsigned_abs() <= 1 << 53 })
    } else if significant > 17 {
        Kind::Text
    } else if text.contains(',') {
        Kind::DecimalComma { certain }
    } else {
        Kind::Double { certain }
    })
}
