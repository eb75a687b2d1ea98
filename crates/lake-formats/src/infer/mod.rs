//! Finds the type of a column from all of its values. When in doubt, it is text.

mod dates;
mod numbers;
mod plain;
mod reading;
mod shape;

use std::sync::Arc;

use lake_spec::{Column, ColumnType, Error, Result, sql_name};

use self::dates::{ORDERS, Order};
pub(crate) use self::dates::{check_format, iso_type};
use self::numbers::{MARKS, Size};
pub(crate) use self::numbers::{Mark, ungrouped};
pub(crate) use self::reading::Reading;
use self::shape::Shape;
use crate::names::quoted;

/// What R, SAS and spreadsheets write for a missing number.
pub(crate) fn is_missing(text: &str) -> bool {
    matches!(text.trim(), "" | "NA" | "N/A" | "n/a" | "#N/A" | "." | "NULL" | "null" | "\\N")
}

/// What the file says of a value's type.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    /// Nothing, as in CSV.
    Written,
    /// That it is a number, a date or a truth value. Its text is ours.
    Typed,
    /// That it is text. Among typed values it may yet be one of them.
    Text,
}

#[derive(Debug, Clone, PartialEq)]
enum Kind {
    Number,
    /// `nan` or `inf`, which are numbers only among other numbers.
    NotFinite,
    /// A truth value, a date or a time.
    Other(ColumnType),
    /// `01/02/24`.
    ShortYear,
    /// `12%` or `$5`.
    Amount,
    Text,
}

/// A line, and the value on it.
type Example = (usize, String);

/// How one of two ways to read a column has fared.
#[derive(Debug, Clone, Copy, Default)]
struct Way {
    is_ruled_out: bool,
    has_fraction: bool,
    has_large: bool,
}

/// What has been seen of a column.
#[derive(Debug, Clone, Default)]
pub(crate) struct Inference {
    kinds: Vec<Kind>,
    /// For each of `MARKS` among numbers, or of `ORDERS` among dates.
    ways: [Way; 2],
    /// The first value that the two ways read differently.
    doubt: Option<Example>,
    first: Option<Example>,
    /// Where it became text.
    misfit: Option<Example>,
    /// How many more of the values have a type than are plain text.
    typed_lead: i64,
    /// Whether any number is spelled otherwise than `1E5`, which may be the name of a well.
    has_plain_number: bool,
    /// The first date that rules out an order of day and month.
    proof: Option<Example>,
    has_typed_date: bool,
    has_plus: bool,
    has_minus: bool,
    is_spaced: bool,
    has_untyped_date: bool,
    /// Whether the file calls any value something other than text.
    has_non_text: bool,
    /// The shapes that have been seen, a bit for each. Another value of one tells nothing new.
    shapes: u8,
}

/// What the user has said, and what holds for the whole file.
#[derive(Debug, Clone, Default)]
pub(crate) struct Habits {
    pub(crate) mark: Option<Mark>,
    pub(crate) date_format: Option<Arc<str>>,
    /// Whether `1.200` may be twelve hundred for all that the file's form says.
    pub(crate) may_group_by_points: bool,
    /// `line` or `row`.
    pub(crate) place: &'static str,
}

impl Inference {
    #[inline]
    pub(crate) fn see(&mut self, line: usize, text: &str, origin: Origin, habits: &Habits) {
        let is_usual =
            origin == Origin::Written && habits.mark.is_none() && habits.date_format.is_none();
        match is_usual.then(|| Shape::of(text)).flatten() {
            Some(shape) if self.shapes & (1 << shape as u8) != 0 => {
                self.typed_lead += if shape == Shape::Words { -1 } else { 1 }
            }
            shape => {
                self.shapes |= shape.map_or(0, |shape| 1 << shape as u8);
                self.study(line, text, origin, habits)
            }
        }
    }

    fn study(&mut self, line: usize, text: &str, origin: Origin, habits: &Habits) {
        if is_missing(text) {
            return;
        }
        self.has_non_text |= origin != Origin::Text;
        let example = || Some((line, text.chars().take(100).collect()));
        let (kind, is_doubtful) = self.classify(text.trim(), origin, habits);
        self.typed_lead += if kind == Kind::Text { -1 } else { 1 };
        self.has_untyped_date |= origin != Origin::Typed && kind == Kind::Other(ColumnType::Date);
        self.has_typed_date |= origin == Origin::Typed && kind == Kind::Other(ColumnType::Date);
        self.has_plain_number = self.has_plain_number
            || origin == Origin::Typed
            || !text.contains(['e', 'E'])
            || text.contains(['.', ',', '+', '-']);
        let is_proof =
            matches!(kind, Kind::Other(_)) && self.ways.iter().any(|way| way.is_ruled_out);
        if !self.kinds.contains(&kind) {
            self.kinds.push(kind);
        }
        for (slot, is_due) in
            [(&mut self.first, true), (&mut self.doubt, is_doubtful), (&mut self.proof, is_proof)]
        {
            if is_due && slot.is_none() {
                *slot = example();
            }
        }
        if self.misfit.is_none() && !self.is_of_one_kind() {
            self.misfit = example();
        }
    }

    /// Also says whether the two ways differ on it.
    fn classify(&mut self, text: &str, origin: Origin, habits: &Habits) -> (Kind, bool) {
        let (format, is_typed) = (habits.date_format.as_deref(), origin == Origin::Typed);
        if let Some(kind) = (format.is_none() && habits.mark.is_none())
            .then(|| self.classify_plain(text, is_typed))
            .flatten()
        {
            return (kind, false);
        }
        let by_format =
            format.is_some() && !is_typed && dates::to_iso(text, Order::DayFirst, format).is_some();
        if !text.ends_with(|c: char| c.is_ascii_digit() || ".,%€£$ZzMmC".contains(c))
            || text.len() > 400
            || !text.bytes().any(|byte| byte.is_ascii_digit())
        {
            return (word_kind(text), false);
        }
        let numbers = MARKS.map(|mark| match habits.mark {
            _ if is_typed => numbers::read(text, Mark::Point),
            _ if by_format => None,
            given => numbers::read(text, given.unwrap_or(mark)),
        });
        if numbers.iter().any(Option::is_some) {
            let sizes = numbers.each_ref().map(|number| numbers::size_of(&number.as_ref()?.plain));
            if sizes == [None; 2] {
                return (Kind::Text, false);
            }
            for ((way, size), number) in self.ways.iter_mut().zip(sizes).zip(&numbers) {
                way.is_ruled_out |= size.is_none();
                way.has_fraction |= size == Some(Size::Fraction);
                way.has_large |= size == Some(Size::Large);
                let Some(number) = number else { continue };
                self.has_plus |= number.has_plus;
                self.has_minus |= number.plain.starts_with('-');
                self.is_spaced |= number.is_spaced;
            }
            return (Kind::Number, numbers[0] != numbers[1] && !sizes.contains(&None));
        }
        if let Some(found) = iso_type(text).filter(|_| !by_format) {
            return (Kind::Other(found), false);
        }
        let spelled = ORDERS.map(|order| {
            dates::to_iso(text, order, format).and_then(|iso| Some((iso_type(&iso)?, iso)))
        });
        match spelled.iter().flatten().next() {
            Some((found, _)) => {
                self.ways
                    .iter_mut()
                    .zip(&spelled)
                    .for_each(|(way, read)| way.is_ruled_out |= read.is_none());
                (
                    Kind::Other(found.clone()),
                    spelled.iter().all(Option::is_some) && spelled[0] != spelled[1],
                )
            }
            None if dates::has_short_year(text) => (Kind::ShortYear, false),
            None => {
                let bare = text.trim_matches(|c: char| "%$€£".contains(c) || c.is_whitespace());
                let is_amount = bare.len() < text.len()
                    && MARKS.iter().any(|mark| numbers::read(bare, *mark).is_some());
                (if is_amount { Kind::Amount } else { Kind::Text }, false)
            }
        }
    }

    fn classify_plain(&mut self, text: &str, is_typed: bool) -> Option<Kind> {
        // Three decimals may be a group of thousands.
        let Some(decimals) = plain::decimals(text).filter(|decimals| *decimals != 3) else {
            return plain::date(text).map(|_| Kind::Other(ColumnType::Date));
        };
        self.has_minus |= text.starts_with('-');
        if decimals > 0 {
            self.ways[0].has_fraction = true;
            self.ways[1].has_fraction |= is_typed;
            self.ways[1].is_ruled_out |= !is_typed;
        }
        Some(Kind::Number)
    }

    fn is_of_one_kind(&self) -> bool {
        let all_among = |kinds: &[Kind]| self.kinds.iter().all(|kind| kinds.contains(kind));
        let agree = match &self.kinds[..] {
            [only] => *only != Kind::Text,
            // Midnight is not what an unknown time means, but a spreadsheet has no other way to hold it.
            _ => {
                all_among(&[Kind::Number, Kind::NotFinite])
                    || (!self.has_untyped_date
                        && all_among(&[ColumnType::Date, ColumnType::TIMESTAMP].map(Kind::Other)))
            }
        };
        agree
            && self.ways.iter().any(|way| {
                !(way.is_ruled_out || (way.has_large && (way.has_fraction || self.kinds.len() > 1)))
            })
    }

    /// The decimal mark, if its numbers have one and allow only one reading.
    fn proven_mark(&self) -> Option<Mark> {
        let way =
            (0..2).find(|way| self.ways[1 - way].is_ruled_out && self.ways[*way].has_fraction);
        way.filter(|_| self.misfit.is_none() && self.kinds.contains(&Kind::Number))
            .map(|way| MARKS[way])
    }

    /// Lets it have a type though the file calls all its values text, and says whether the file does.
    pub(crate) fn doubt_strings(&mut self) -> bool {
        !std::mem::replace(&mut self.has_non_text, true)
    }

    pub(crate) fn has_numbers(&self) -> bool {
        self.kinds.contains(&Kind::Number)
    }

    /// Whether this and its first value are both identifiers such as `007`, of one length.
    pub(crate) fn starts_with_code_like(&self, text: &str) -> bool {
        let is_code =
            |own: &str| own.len() == text.len() && own.bytes().all(|byte| byte.is_ascii_digit());
        is_code(text) && self.first.as_ref().is_some_and(|first| is_code(&first.1))
    }

    /// The column as it would be among those of other files.
    pub(crate) fn guess(&self, column: &Column) -> Column {
        if self.kinds.is_empty() {
            Column::new(&column.name, ColumnType::Null)
        } else {
            column.clone()
        }
    }

    /// Whether its values have a type, whichever way they are read.
    pub(crate) fn is_typed(&self) -> bool {
        self.misfit.is_none()
            && self.kinds.iter().any(|kind| matches!(kind, Kind::Number | Kind::Other(_)))
    }

    /// Which way to read it, or else why that is unknown. `proven` are the marks that other columns have.
    fn way(&self, habits: &Habits, proven: &[Mark]) -> Result<usize, (&Example, String, String)> {
        let (Some(example), [false, false]) = (&self.doubt, self.ways.map(|way| way.is_ruled_out))
        else {
            return Ok(usize::from(self.ways[0].is_ruled_out));
        };
        let value = example.1.trim();
        if !self.kinds.contains(&Kind::Number) {
            let between = value.chars().find(|c| !c.is_ascii_digit()).unwrap_or('/');
            let [day_first, month_first] =
                ["%d/%m/%Y", "%m/%d/%Y"].map(|format| format.replace('/', &between.to_string()));
            return Err((
                example,
                format!("in {value} either the day or the month may come first"),
                format!("--date-format {day_first} or {month_first}"),
            ));
        }
        // Other columns can vouch for a decimal mark, but not for one between thousands.
        let (way, word) = if value.contains('.') { (0, "point") } else { (1, "comma") };
        let is_usual = way == 0 && !habits.may_group_by_points && !proven.contains(&Mark::Comma);
        if is_usual || proven.contains(&MARKS[way]) {
            return Ok(way);
        }
        Err((
            example,
            format!("the {word} in {value} may stand between thousands"),
            "--decimal . or --decimal ,".into(),
        ))
    }

    /// The column, and how to read it. `settled` has its type, if that is not to be inferred.
    pub(crate) fn finish(
        &self,
        name: &str,
        settled: Option<(Column, bool)>,
        (habits, proven): (&Habits, &[Mark]),
        notes: &mut Vec<String>,
    ) -> Result<(Column, Reading)> {
        let (way, place, shown) = (self.way(habits, proven), habits.place, sql_name(name));
        let chosen = *way.as_ref().unwrap_or(&0);
        let has_fraction = self.ways[chosen].has_fraction;
        let reading = Reading {
            mark: habits.mark.unwrap_or(MARKS[chosen]),
            order: ORDERS[chosen],
            date_format: habits.date_format.clone(),
            // Else it may be that of a telephone number.
            takes_plus: self.has_minus || has_fraction,
            is_forced: settled.as_ref().is_some_and(|settled| settled.1),
        };
        if let Some((line, value)) =
            self.proof.as_ref().filter(|_| self.misfit.is_none() && habits.date_format.is_none())
        {
            let first = if chosen == 0 { "day" } else { "month" };
            notes.extend(self.doubt.as_ref().map(|_| {
                format!("column {shown} has the {first} first, as {value} on {place} {line} shows")
            }));
            notes.extend(self.has_typed_date.then(|| format!("column {shown} has dates beside texts such as {value} on {place} {line}; if the spreadsheet made those of such texts, it may have swapped day and month")));
        }
        let is_unspaced = !self.is_spaced || has_fraction || habits.mark.is_some();
        if let Some((column, _)) = settled {
            return match way {
                Err(((line, _), why, how))
                    if !matches!(column.column_type, ColumnType::Varchar | ColumnType::Json) =>
                {
                    Err(Error::invalid(format!("{place} {line}, column {shown}: {why}"))
                        .hint(format!("say which with {how}")))
                }
                _ => Ok((column, reading)),
            };
        }
        let (line, first) = self.first.clone().unwrap_or_default();
        let mut stays_text = |why: String| {
            notes.push(format!("column {shown} is text, because {why}"));
            ColumnType::Varchar
        };
        let column_type = match (&self.misfit, way, &self.kinds[..]) {
            _ if !self.has_non_text => ColumnType::Varchar,
            (Some((line, value)), ..) if self.typed_lead > 0 || (self.typed_lead == 0 && *line > self.first.as_ref().map_or(0, |first| first.0)) => stays_text(format!("of {} on {place} {line}", quoted(value))),
            (Some(_), ..) | (.., [] | [Kind::NotFinite]) => ColumnType::Varchar,
            (_, Err(((line, _), why, how)), _) => stays_text(format!("on {place} {line} {why}; say which with {how}")),
            (.., [Kind::ShortYear]) => stays_text(format!("the year in {} on {place} {line} has two digits; say how to read it, as in --date-format {}", quoted(&first), dates::likely_format(&first))),
            (.., [Kind::Amount]) => stays_text(format!("a number would lose the unit of {} on {place} {line}", quoted(&first))),
            (.., [Kind::Other(only)]) => only.clone(),
            (.., [Kind::Other(_), ..]) => ColumnType::TIMESTAMP,
            _ if !self.has_plain_number => stays_text(format!("{} on {place} {line} may be a name; --types {shown}=DOUBLE says that it is a number", quoted(&first))),
            _ if self.has_plus && !reading.takes_plus => ColumnType::Varchar,
            _ if !is_unspaced => stays_text("its blanks may or may not stand between thousands; --decimal . or --decimal , says that they do".into()),
            (.., [Kind::Number]) if !has_fraction => ColumnType::Int64,
            _ => ColumnType::Float64,
        };
        Ok((Column::new(name, column_type), reading))
    }

    pub(crate) fn proven_marks(all: &[Self]) -> Vec<Mark> {
        all.iter().filter_map(Self::proven_mark).collect()
    }
}

fn word_kind(text: &str) -> Kind {
    let is_among =
        |text: &str, words: &[&str]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    match text {
        _ if is_among(text, &["true", "false"]) => Kind::Other(ColumnType::Boolean),
        _ if is_among(text.trim_start_matches('-'), &["nan", "inf", "infinity"]) => Kind::NotFinite,
        _ => Kind::Text,
    }
}
