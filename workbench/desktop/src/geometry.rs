//! Points and rectangles on the desktop, in the pointer's units. Coordinates may be negative.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Point {
    /// Pixels from the left.
    pub x: i32,
    /// Pixels from the top.
    pub y: i32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rect {
    /// The left edge.
    pub x: i32,
    /// The top edge.
    pub y: i32,
    /// In pixels.
    pub width: i32,
    /// In pixels.
    pub height: i32,
}

impl Rect {
    pub const fn new(x: i32, y: i32, width: i32, height: i32) -> Self {
        Self {
            x,
            y,
            width,
            height,
        }
    }

    fn between(left: i32, top: i32, right: i32, bottom: i32) -> Self {
        Self::new(
            left,
            top,
            right.saturating_sub(left),
            bottom.saturating_sub(top),
        )
    }

    pub fn right(self) -> i32 {
        self.x.saturating_add(self.width)
    }

    pub fn bottom(self) -> i32 {
        self.y.saturating_add(self.height)
    }

    pub fn is_empty(self) -> bool {
        self.width <= 0 || self.height <= 0
    }

    pub fn center(self) -> Point {
        Point {
            x: self.x.saturating_add(self.width / 2),
            y: self.y.saturating_add(self.height / 2),
        }
    }

    pub fn contains(self, point: Point) -> bool {
        (self.x..self.right()).contains(&point.x) && (self.y..self.bottom()).contains(&point.y)
    }

    pub fn overlap(self, other: Self) -> Option<Self> {
        let shared = Self::between(
            self.x.max(other.x),
            self.y.max(other.y),
            self.right().min(other.right()),
            self.bottom().min(other.bottom()),
        );
        (!shared.is_empty()).then_some(shared)
    }

    pub fn union(self, other: Self) -> Self {
        Self::between(
            self.x.min(other.x),
            self.y.min(other.y),
            self.right().max(other.right()),
            self.bottom().max(other.bottom()),
        )
    }

    /// Maps the centre of the pixel at `point` from `self` to `onto`.
    pub fn map_point(self, point: Point, onto: Self) -> Point {
        let map = |offset: i32, from: i32, to: i32| {
            ((f64::from(offset) + 0.5) * f64::from(to) / f64::from(from)).floor() as i32
        };
        Point {
            x: onto.x + map(point.x - self.x, self.width, onto.width),
            y: onto.y + map(point.y - self.y, self.height, onto.height),
        }
    }

    /// Maps `part` from `self` to `onto`. Adjacent rectangles stay adjacent.
    pub fn map_rect(self, part: Self, onto: Self) -> Self {
        let map = |offset: i32, from: i32, to: i32| {
            (f64::from(offset) * f64::from(to) / f64::from(from)).round() as i32
        };
        let x = |edge: i32| onto.x + map(edge - self.x, self.width, onto.width);
        let y = |edge: i32| onto.y + map(edge - self.y, self.height, onto.height);
        Self::between(x(part.x), y(part.y), x(part.right()), y(part.bottom()))
    }
}

impl fmt::Display for Point {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{},{}", self.x, self.y)
    }
}

impl fmt::Display for Rect {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{},{} {}x{}", self.x, self.y, self.width, self.height)
    }
}
