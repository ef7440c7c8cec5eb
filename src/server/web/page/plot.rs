//! Plots, as inline SVG.
//!
//! Positions are percentages and no `viewBox` scales the text, so a plot fills any width and stays legible. The
//! stylesheet gives it its colours, and room around it for its labels.

use std::fmt::Write;

use maud::{Markup, html};

use crate::notation::units::{bytes, count, round_step};

/// Past this many nodes, each column shows the highest of several.
const MAX_COLUMNS: usize = 1000;

/// A place on an axis, from 0 to 1, and what is written there.
type Tick = (f64, String);

fn percent(share: f64) -> String {
    format!("{:.2}%", 100.0 * share)
}

/// `part` as a share of `whole`, from 0 to 1.
fn share(part: i64, whole: i64) -> f64 {
    (part as f64 / whole.max(1) as f64).clamp(0.0, 1.0)
}

/// A small bar for a row of a table, which has the figure beside it.
pub(super) fn bar(part: i64, whole: i64) -> Markup {
    html! { svg.bar aria-hidden="true" { rect width=(percent(share(part, whole))) height="100%" rx="2" {} } }
}

/// The parts side by side, each in the colour that its name has in the stylesheet. A line marks `room` if they pass it.
pub(super) fn stack(parts: &[(&str, i64)], room: i64) -> Markup {
    let total = parts.iter().fold(0_i64, |sum, (_, part)| sum.saturating_add(*part));
    let whole = total.max(room);
    let mut end = 0.0;
    let mut start_of = |width: f64| {
        end += width;
        end - width
    };
    html! {
        svg.stack role="img" aria-label={ (bytes(total)) " of " (bytes(room)) } {
            @for &(name, part) in parts {
                @let width = share(part, whole);
                rect class=(name) x=(percent(start_of(width))) width=(percent(width)) height="100%" {
                    title { (name) ": " (bytes(part)) }
                }
            }
            @if total > room {
                @let x = percent(share(room, whole));
                line.room x1=(x) x2=(x) y2="100%" {}
            }
        }
    }
}

/// An axis on which each doubling takes the same room.
struct Doublings {
    first: u32,
    last: u32,
}

impl Doublings {
    fn around(values: impl Iterator<Item = i64> + Clone) -> Self {
        let first = values.clone().min().unwrap_or(1).max(1).ilog2();
        let last = values.max().unwrap_or(1).max(1).unsigned_abs().next_power_of_two().ilog2();
        Self { first, last: last.max(first + 1) }
    }

    fn place(&self, value: i64) -> f64 {
        ((value.max(1) as f64).log2() - f64::from(self.first)) / f64::from(self.last - self.first)
    }

    fn ticks(&self, most: u32) -> Vec<Tick> {
        let span = self.last - self.first;
        let powers = (self.first..=self.last).rev().step_by(span.div_ceil(most - 1) as usize);
        powers.map(|power| (f64::from(power - self.first) / f64::from(span), power_of_two(power))).collect()
    }
}

/// `512`, `8,192`, `128K`, `2M`
fn power_of_two(power: u32) -> String {
    match power {
        ..14 => count(1 << power),
        _ => format!("{}{}", 1 << (power % 10), ["K", "M", "G", "T", "P", "E"][power as usize / 10 - 1]),
    }
}

/// A line through points whose coordinates are positive, on axes of doublings. `asked` is marked, with its label.
pub(super) fn curve(points: &[(i64, i64)], asked: Option<(i64, i64)>, x_title: &str, y_title: &str) -> Markup {
    let all = points.iter().copied().chain(asked);
    let (x_axis, y_axis) = (Doublings::around(all.clone().map(|(x, _)| x)), Doublings::around(all.map(|(_, y)| y)));
    let place = |(x, y)| (x_axis.place(x), 1.0 - y_axis.place(y));
    let drawing = html! {
        @for pair in points.windows(2) {
            @let ((x1, y1), (x2, y2)) = (place(pair[0]), place(pair[1]));
            line.curve x1=(percent(x1)) y1=(percent(y1)) x2=(percent(x2)) y2=(percent(y2)) {}
        }
        @for &point in points {
            @let (x, y) = place(point);
            circle.point cx=(percent(x)) cy=(percent(y)) r="3.5" { title { (count(point.1)) " at " (count(point.0)) } }
        }
        @if let Some(point) = asked { (mark(place(point), &format!("{} at {}", count(point.1), count(point.0)))) }
    };
    axes(&x_axis.ticks(6), &y_axis.ticks(6), x_title, y_title, drawing)
}

/// Live bytes against the order of the nodes, with the peak marked.
pub(super) fn profile(live_nbytes: &[i64], peak_index: usize) -> Markup {
    let peak = live_nbytes.iter().copied().max().unwrap_or(0);
    let nodes = live_nbytes.len().max(1) as f64;
    let (ceiling, y_ticks) = byte_ticks(peak);
    let steps = (0..=nodes as i64).step_by(round_step(nodes, 5.0) as usize);
    let x_ticks: Vec<_> = steps.map(|node| (node as f64 / nodes, count(node))).collect();
    let depth = |nbytes: i64| 1.0 - nbytes as f64 / ceiling;

    let mut path = String::from("M0 1000");
    let mut done = 0;
    for column in live_nbytes.chunks(live_nbytes.len().div_ceil(MAX_COLUMNS).max(1)) {
        done += column.len();
        let highest = column.iter().copied().max().unwrap_or(0);
        let _ = write!(path, "V{:.0}H{:.1}", 1000.0 * depth(highest), 1000.0 * done as f64 / nodes);
    }
    let drawing = html! {
        svg viewBox="0 0 1000 1000" preserveAspectRatio="none" { path.area d={ (path) "V1000" } {} }
        (mark(((peak_index as f64 + 0.5) / nodes, depth(peak)), &format!("peak {}", bytes(peak))))
    };
    axes(&x_ticks, &y_ticks, "nodes, in the order that they run", "live memory", drawing)
}

/// The bytes at the top of an axis that reaches `peak`, and the axis's ticks.
fn byte_ticks(peak: i64) -> (f64, Vec<Tick>) {
    // The unit is one of which the peak is at least 4, so that the steps are whole.
    let power = (peak / 4).max(1).ilog2() / 10;
    let unit = 1024_f64.powi(power as i32);
    let name = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize];
    let units = peak.max(1) as f64 / unit;
    let step = round_step(units, 5.0);
    let lines = (units / step).ceil();
    let ticks = (0..=lines as u32).map(f64::from).map(|line| (line / lines, format!("{} {name}", line * step)));
    (lines * step * unit, ticks.collect())
}

/// The label stands above the plot, where nothing crosses it.
fn mark((x, y): (f64, f64), label: &str) -> Markup {
    let anchor = match x {
        ..0.2 => "start",
        0.8.. => "end",
        _ => "middle",
    };
    html! {
        line.mark x1=(percent(x)) x2=(percent(x)) y1="-6" y2=(percent(y)) {}
        circle.mark cx=(percent(x)) cy=(percent(y)) r="6" {}
        text.mark x=(percent(x)) y="-12" text-anchor=(anchor) { (label) }
    }
}

fn axes(x_ticks: &[Tick], y_ticks: &[Tick], x_title: &str, y_title: &str, drawing: Markup) -> Markup {
    html! {
        figure.plot {
            .y-title aria-hidden="true" { (y_title) }
            svg role="img" aria-label={ "A plot of " (y_title) " against " (x_title) } {
                @for (place, label) in y_ticks {
                    @let y = percent(1.0 - place);
                    line.grid x2="100%" y1=(y) y2=(y) {}
                    text x="-8" y=(y) dy="4" text-anchor="end" { (label) }
                }
                @for (place, label) in x_ticks {
                    text x=(percent(*place)) y="100%" dy="20" text-anchor="middle" { (label) }
                }
                (drawing)
            }
            .x-title aria-hidden="true" { (x_title) }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Of every magnitude, up to the largest.
    fn numbers() -> impl Strategy<Value = i64> {
        (0..=i64::MAX, 0..64_u32).prop_map(|(number, shift)| number >> shift)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_position_is_within_the_plot(points in prop::collection::vec((numbers(), numbers()), 1..9)) {
            let heights: Vec<_> = points.iter().map(|&(_, y)| y).collect();
            let drawings = [curve(&points, Some(points[0]), "x", "y"), profile(&heights, heights.len() - 1)];
            for drawing in drawings.map(Markup::into_string) {
                for position in drawing.split('"').filter_map(|value| value.strip_suffix('%')) {
                    prop_assert!((0.0..=100.0).contains(&position.parse::<f64>().unwrap()), "{drawing}");
                }
            }
        }
    }
}
