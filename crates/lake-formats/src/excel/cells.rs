//! A cell's value as text.

use calamine::{Data, ExcelDateTime, NumberFormat};

pub(super) struct Cell {
    pub(super) text: String,
    /// Else it is a number, a date or a truth value, with no comma, quote or line end in it.
    pub(super) is_string: bool,
    /// Whether its format says that it is text, whatever it looks like.
    pub(super) is_declared: bool,
}

/// What a number format says of a value.
#[derive(Default)]
pub(super) struct Look {
    /// `000` shows 7 as 007, which makes it an identifier. Each place is a digit, or else this character.
    places: Vec<Option<char>>,
    has_day: bool,
    has_clock: bool,
    is_text: bool,
}

/// The places of a format such as `000`, `000-000` or `"S"000`.
fn identifier(code: &str) -> Option<Vec<Option<char>>> {
    let (mut places, mut chars) = (Vec::new(), code.chars());
    while let Some(c) = chars.next() {
        match c {
            '0' => places.push(None),
            '-' | ' ' => places.push(Some(c)),
            '\\' => places.push(Some(chars.next()?)),
            '"' => places.extend(chars.by_ref().take_while(|c| *c != '"').map(Some)),
            _ => return None,
        }
    }
    (places.iter().filter(|place| place.is_none()).count() > 1).then_some(places)
}

impl Look {
    /// The first place takes the digits that are too many.
    fn fill(&self, number: i64) -> String {
        let wanted = self.places.iter().filter(|place| place.is_none()).count();
        let digits = format!("{number:0wanted$}");
        let (mut rest, mut step) = (digits.chars(), digits.len() - wanted + 1);
        let shown = |place: &Option<char>| {
            place.map_or_else(
                || rest.by_ref().take(std::mem::replace(&mut step, 1)).collect(),
                String::from,
            )
        };
        self.places.iter().map(shown).collect()
    }
    pub(super) fn of(format: Option<&NumberFormat>) -> Self {
        let code = format.map_or("", |format| &format.format_code);
        // What is in quotes or brackets is no part of a date.
        let letters: String = code
            .split(['"', '[', ']'])
            .step_by(2)
            .flat_map(str::chars)
            .flat_map(char::to_lowercase)
            .collect();
        Self {
            places: identifier(code).unwrap_or_default(),
            is_text: code == "@",
            has_day: letters.contains(['d', 'y']),
            has_clock: letters.contains(['h', 's']),
        }
    }
}

impl Cell {
    /// `None` if it shows nothing.
    pub(super) fn of(value: &Data, look: Option<&Look>) -> Option<Self> {
        let typed = |text: String| Some(Self { text, is_string: false, is_declared: false });
        let is_declared = look.is_some_and(|look| look.is_text || !look.places.is_empty());
        let string = |text: String| Some(Self { text, is_string: true, is_declared });
        match value {
            Data::Empty => None,
            Data::String(text) if text.trim().is_empty() => None,
            Data::String(text) | Data::DurationIso(text) => string(text.clone()),
            Data::DateTimeIso(text) if text.contains([',', '"', '\n', '\r']) => {
                string(text.clone())
            }
            Data::DateTimeIso(text) => typed(text.replace('T', " ")),
            Data::Error(error) => string(error.to_string()),
            Data::Bool(flag) => typed(flag.to_string()),
            Data::Int(number) => Self::of(&Data::Float(*number as f64), look),
            Data::Float(number) if number.fract() == 0.0 && number.abs() <= 2_f64.powi(53) => {
                match look.filter(|look| !look.places.is_empty() && *number >= 0.0) {
                    Some(look) => string(look.fill(*number as i64)),
                    None => typed((*number as i64).to_string()),
                }
            }
            Data::Float(number) => typed(format!("{number:?}")),
            Data::DateTime(time) => {
                typed(date(time, look).unwrap_or_else(|| time.as_f64().to_string()))
            }
        }
    }
}

/// `None` for a number that no date has.
fn date(time: &ExcelDateTime, look: Option<&Look>) -> Option<String> {
    let serial = Some(time.as_f64()).filter(|serial| (0.0..2_958_466.0).contains(serial))?;
    let clock = |hours: u64, minutes: u64, seconds: u64, millis: u64| {
        format!(
            "{hours:02}:{minutes:02}:{seconds:02}{}",
            if millis > 0 { format!(".{millis:03}") } else { String::new() }
        )
    };
    if time.is_duration() || (serial < 1.0 && !look.is_some_and(|look| look.has_day)) {
        let millis = (serial * 86_400_000.0).round() as u64;
        return Some(clock(
            millis / 3_600_000,
            millis / 60_000 % 60,
            millis / 1000 % 60,
            millis % 1000,
        ));
    }
    let (year, month, day, hours, minutes, seconds, millis) = time.to_ymd_hms_milli();
    let (day, clock) = (
        format!("{year:04}-{month:02}-{day:02}"),
        clock(hours.into(), minutes.into(), seconds.into(), millis.into()),
    );
    Some(if clock != "00:00:00" || look.is_some_and(|look| look.has_clock) {
        format!("{day} {clock}")
    } else {
        day
    })
}
