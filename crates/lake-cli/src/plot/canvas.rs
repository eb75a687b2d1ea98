//! Shapes, which `templates/plot.svg` spells out.

use askama::Template;
use lake_engine::ChangeClass;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::failure::{Failure, Result};
use crate::output::printable;

pub(super) const INK: &str = "#1b2430";
pub(super) const MUTED: &str = "#5a6675";
pub(super) const RULE: &str = "#d9dee5";
pub(super) const BLUE: &str = "#1f6fd1";
pub(super) const GREEN: &str = "#1a8a55";
pub(super) const AMBER: &str = "#d99100";
pub(super) const RED: &str = "#cf3a3a";

pub(super) const MARGIN: f64 = 24.0;
/// Where the legend is, below the titles.
pub(super) const LEGEND: f64 = 76.0;
/// Of a character, on the generous side, since the reader's font is unknown.
const CHARACTER_WIDTH: f64 = 6.8;

pub(super) type Point = (f64, f64);

enum Shape {
    Text { x: f64, y: f64, text: String, colour: &'static str, anchor: &'static str, turn: i16 },
    Line { from: Point, to: Point, colour: &'static str },
    Bar { x: f64, y: f64, width: f64, height: f64, colour: &'static str, title: String },
    Mark { x: f64, y: f64, class: ChangeClass, title: String },
}

#[derive(Template)]
#[template(path = "plot.svg")]
pub(super) struct Canvas {
    title: String,
    subtitle: String,
    /// These grow to hold what is drawn.
    width: f64,
    height: f64,
    shapes: Vec<Shape>,
}

/// Without the characters that XML forbids.
fn legal(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

pub(super) fn width_of(text: &str) -> f64 {
    let capitals = text.chars().filter(|c| c.is_uppercase()).count();
    (text.width() as f64 + capitals as f64 / 4.0) * CHARACTER_WIDTH
}

/// On one line, and no wider than so many characters.
pub(super) fn cut(text: &str, most: usize) -> String {
    let line = legal(&text.split_whitespace().collect::<Vec<_>>().join(" "));
    if line.width() <= most {
        return line;
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < most
    };
    line.chars().take_while(fits).chain(['…']).collect()
}

impl Canvas {
    pub(super) fn new(title: &str, subtitle: &str) -> Self {
        let (title, subtitle) = (legal(title), legal(subtitle));
        let width = MARGIN + (width_of(&title) * 1.4).max(width_of(&subtitle));
        Self { title, subtitle, width, height: LEGEND, shapes: Vec::new() }
    }

    fn add(&mut self, (right, bottom): Point, shape: Shape) {
        (self.width, self.height) = (self.width.max(right), self.height.max(bottom));
        self.shapes.push(shape);
    }

    /// `anchor` is `start`, `middle` or `end`.
    pub(super) fn text(
        &mut self,
        (x, y): Point,
        text: &str,
        colour: &'static str,
        anchor: &'static str,
    ) {
        let right = x + if anchor == "start" { width_of(text) } else { 0.0 };
        self.add((right, y), Shape::Text { x, y, text: legal(text), colour, anchor, turn: 0 });
    }

    /// Rising from its start, by so many degrees.
    pub(super) fn turned_text(
        &mut self,
        (x, y): Point,
        text: &str,
        colour: &'static str,
        degrees: i16,
    ) {
        let right = x + width_of(text) * f64::from(degrees).to_radians().cos();
        self.add(
            (right, y),
            Shape::Text { x, y, text: legal(text), colour, anchor: "start", turn: -degrees },
        );
    }

    pub(super) fn line(&mut self, from: Point, to: Point, colour: &'static str) {
        self.add(to, Shape::Line { from, to, colour });
    }

    pub(super) fn bar(
        &mut self,
        (x, y): Point,
        (width, height): Point,
        colour: &'static str,
        title: &str,
    ) {
        self.add(
            (x + width, y + height),
            Shape::Bar { x, y, width, height, colour, title: legal(title) },
        );
    }

    pub(super) fn mark(&mut self, (x, y): Point, class: ChangeClass, title: &str) {
        self.add((x, y), Shape::Mark { x, y, class, title: legal(title) });
    }

    pub(super) fn legend(&mut self, entries: &[(&'static str, &str)]) {
        let mut x = MARGIN;
        for (colour, name) in entries {
            self.bar((x, LEGEND - 5.0), (10.0, 10.0), colour, name);
            self.text((x + 16.0, LEGEND), name, MUTED, "start");
            x += 32.0 + width_of(name);
        }
    }

    pub(super) fn finish(mut self) -> Result<String> {
        (self.width, self.height) = ((self.width + MARGIN).ceil(), (self.height + MARGIN).ceil());
        self.render().map_err(|error| Failure::new(format!("internal error: {error}")))
    }
}
