//! Live bytes against node order, as an SVG picture.

use std::fmt::Write;

use crate::cli::output::printable;
use crate::cli::output::units::{bytes, count, round_step};
use crate::engine::assignments;
use crate::wire::pb;

const WIDTH: f64 = 960.0;
const HEIGHT: f64 = 440.0;
/// The plot's edges.
const LEFT: f64 = 84.0;
const RIGHT: f64 = WIDTH - 28.0;
const TOP: f64 = 92.0;
const BOTTOM: f64 = HEIGHT - 56.0;
/// Past this many nodes, each column shows the highest of several.
const MOST_COLUMNS: usize = 1600;
/// Characters that fit in a heading, and in the half of the plot that is beside the peak.
const HEADING_CHARS: usize = 110;
const LABEL_CHARS: usize = 40;

const STYLE: &str = "text{font:13px system-ui,sans-serif;fill:#57606a}.title{font-size:17px;font-weight:600;fill:#1f2328}\
    .grid{stroke:#d8dee4}.live{fill:#cfe3fa;stroke:#0969da;stroke-linejoin:round}\
    .peak{fill:#cf222e;font-weight:600}.mark{stroke:#cf222e;stroke-dasharray:3 3}";

/// A user's text as XML's, with its middle left out if it is too long.
fn escaped(text: &str, most: usize) -> String {
    let chars: Vec<char> = printable(text).chars().filter(|c| !matches!(c, '\u{fffe}' | '\u{ffff}')).collect();
    let short: String = match chars.len() > most {
        true => chars[..most / 3].iter().chain(&['…']).chain(&chars[chars.len() - 2 * most / 3..]).collect(),
        false => chars.into_iter().collect(),
    };
    short.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

struct Plot {
    svg: String,
    nodes: f64,
    /// The bytes at its top edge.
    ceiling: f64,
}

impl Plot {
    fn x(&self, node: f64) -> f64 {
        LEFT + (RIGHT - LEFT) * node / self.nodes
    }

    fn y(&self, nbytes: f64) -> f64 {
        BOTTOM - (BOTTOM - TOP) * nbytes / self.ceiling
    }

    fn add(&mut self, element: std::fmt::Arguments) {
        let _ = writeln!(self.svg, "{element}");
    }

    fn text(&mut self, (x, y): (f64, f64), class: &str, anchor: &str, text: &str) {
        self.add(format_args!(r#"<text x="{x:.1}" y="{y:.1}" class="{class}" text-anchor="{anchor}">{text}</text>"#));
    }

    fn line(&mut self, (x1, y1): (f64, f64), (x2, y2): (f64, f64), class: &str) {
        self.add(format_args!(r#"<line x1="{x1:.1}" y1="{y1:.1}" x2="{x2:.1}" y2="{y2:.1}" class="{class}"/>"#));
    }

    /// Sets the ceiling to a round number, and draws both axes.
    fn axes(&mut self, peak: i64) {
        let power = (peak.max(1).ilog2() / 10) as usize;
        let unit = 1024_f64.powi(power as i32);
        let name = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power];
        // In hundredths, so that a peak just above one unit has several lines too.
        let hundredths = peak.max(1) as f64 / unit * 100.0;
        let step = round_step(hundredths, 6.0).max(if power == 0 { 100.0 } else { 1.0 });
        let lines = (hundredths / step).ceil();
        self.ceiling = lines * step / 100.0 * unit;
        for level in (0..=lines as u32).map(|line| f64::from(line) * step / 100.0) {
            let y = self.y(level * unit);
            self.line((LEFT, y), (RIGHT, y), "grid");
            self.text((LEFT - 8.0, y + 4.0), "", "end", &format!("{level} {name}"));
        }
        for node in (0..=self.nodes as i64).step_by(round_step(self.nodes, 10.0) as usize) {
            let x = self.x(node as f64);
            self.line((x, BOTTOM), (x, BOTTOM + 5.0), "grid");
            self.text((x, BOTTOM + 20.0), "", "middle", &count(node));
        }
        self.text(((LEFT + RIGHT) / 2.0, HEIGHT - 14.0), "", "middle", "nodes, in the order that they run");
    }

    fn area(&mut self, live_nbytes: &[i64]) {
        let mut path = format!("M{LEFT} {BOTTOM}");
        let mut done = 0;
        for column in live_nbytes.chunks(live_nbytes.len().div_ceil(MOST_COLUMNS).max(1)) {
            done += column.len();
            let highest = column.iter().copied().max().unwrap_or(0);
            let _ = write!(path, "V{:.1}H{:.1}", self.y(highest as f64), self.x(done as f64));
        }
        self.add(format_args!(r#"<path class="live" d="{path}V{BOTTOM}Z"/>"#));
    }

    fn mark(&mut self, memory: &pb::MemoryProfile, peak: i64) {
        let x = self.x(f64::from(memory.peak_index) + 0.5);
        let y = self.y(peak as f64);
        self.line((x, TOP - 22.0), (x, y), "mark");
        self.add(format_args!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="4" class="peak"/>"#));
        let place = escaped(&format!("{} {}", memory.peak_op, memory.peak_node), LABEL_CHARS);
        let (anchor, shift) = if x < WIDTH / 2.0 { ("start", 8.0) } else { ("end", -8.0) };
        let amount = format!("{}{}", if memory.is_lower_bound { "at least " } else { "" }, bytes(peak));
        self.text((x + shift, TOP - 12.0), "peak", anchor, &format!("peak {amount} at {place}"));
    }
}

pub(super) fn draw(model: &str, memory: &pb::MemoryProfile) -> String {
    let peak = memory.live_nbytes.iter().copied().max().unwrap_or(0);
    let mut plot = Plot { svg: String::new(), nodes: memory.live_nbytes.len().max(1) as f64, ceiling: 1.0 };
    let size = format!(r#"width="{WIDTH}" height="{HEIGHT}""#);
    plot.add(format_args!(r#"<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {HEIGHT}">"#));
    plot.add(format_args!(r#"<style>{STYLE}</style><rect {size} fill="white"/>"#));
    plot.text((LEFT, 28.0), "title", "start", &format!("Live activations of {}", escaped(model, HEADING_CHARS / 2)));
    let lead = if memory.is_lower_bound { "At least these bytes, since some sizes have no bound. " } else { "" };
    plot.text((LEFT, 49.0), "", "start", &escaped(&format!("{lead}{}", assignments(&memory.bindings)), HEADING_CHARS));
    plot.axes(peak);
    if !memory.live_nbytes.is_empty() {
        plot.area(&memory.live_nbytes);
        plot.mark(memory, peak);
    }
    plot.svg + "</svg>\n"
}
