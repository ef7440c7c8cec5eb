//! Does it fit?

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::subject::{Subject, bindings, framed, model_field, number, size_fields};
use crate::notation::typed::byte_count;
use crate::notation::units::{bytes, count};
use crate::server::web::page::address::{Address, PROMPT, Screen};
use crate::server::web::page::layout::{Content, Context};
use crate::server::web::page::plot;
use crate::server::web::page::problem::Problem;
use crate::server::web::page::visit::Visit;
use crate::server::web::page::widgets::{assignments, code, input, name, notes, sentence, series, table};
use crate::wire::pb::{self, FitLimit};

const DEFAULT_MEMORY: &str = "24 GiB";
/// Each size in GiB, with cards that have it.
const CARDS: [(i64, &str); 6] =
    [(8, "RTX 4060"), (16, "T4"), (24, "RTX 4090"), (40, "A100"), (48, "L40S"), (80, "H100")];

pub(super) struct Answer {
    subject: Option<Subject>,
    outcome: Result<Fit, Problem>,
}

struct Fit {
    response: pb::FitModelResponse,
    curve: pb::FitCurve,
    /// The sizes that the answer is for, whether the visitor gave them or the server chose them.
    sizes: BTreeMap<String, i64>,
}

pub(super) async fn ask(visit: &mut Visit, address: &Address) -> Answer {
    match Subject::find(visit, address).await {
        Ok(subject) => Answer { outcome: fit(visit, address, &subject).await, subject: Some(subject) },
        Err(problem) => Answer { subject: None, outcome: Err(problem) },
    }
}

async fn fit(visit: &mut Visit, address: &Address, subject: &Subject) -> Result<Fit, Problem> {
    let request = pb::FitModelRequest {
        model: subject.source(),
        memory_nbytes: memory(address)?,
        bindings: bindings(address)?,
        runtime: address.typed("runtime").into(),
        dtype: address.typed("dtype").into(),
        cache_dtype: address.typed("cache_dtype").into(),
        include_curve: true,
        choose_length: true,
        ..Default::default()
    };
    let mut response = visit.ask(&request).await?;
    let curve = response.curve.take().unwrap_or_default();
    let sizes = request.bindings.into_iter().chain(response.chosen_bindings.clone()).collect();
    Ok(Fit { response, curve, sizes })
}

fn memory(address: &Address) -> Result<i64, Problem> {
    let parse = |text: &str| match byte_count(text) {
        // Nobody means 24 bytes.
        Ok(..1024) | Err(_) => Err("write a size with its unit, such as 24 GiB or 500 MB"),
        nbytes => nbytes,
    };
    number("a size of memory", address.get("memory").unwrap_or(DEFAULT_MEMORY), parse)
}

pub(super) fn draw(context: &Context, Answer { subject, outcome }: Answer) -> Content {
    let body = html! {
        .sizing {
            @match &outcome {
                Ok(fit) => (verdict(fit)),
                Err(problem) => (problem.show(context)),
            }
            (form(&context.address, subject.as_ref(), outcome.as_ref().ok()))
            @if let Ok(fit) = &outcome { (curve(fit)) }
        }
        @if let Ok(fit) = &outcome {
            (notes(&[&fit.response.notes[..], &fit.response.diagnostics].concat()))
            (formulas(&fit.response))
        }
    };
    framed(context, &outcome, body)
}

fn form(address: &Address, subject: Option<&Subject>, fit: Option<&Fit>) -> Markup {
    let address = &address.clone().with("memory", address.get("memory").unwrap_or(DEFAULT_MEMORY));
    let mut symbols = subject.map(Subject::symbols).unwrap_or_default();
    if let Some(Fit { curve, .. }) = fit.filter(|fit| symbols.is_empty() && !fit.curve.symbol.is_empty()) {
        symbols = [&curve.symbol].into_iter().chain(&curve.lengths).map(String::as_str).collect();
    }
    let generates = |fit: &Fit| fit.response.runtime == "transformers" && fit.response.cache_nbytes > Some(0);
    if fit.is_some_and(generates) && !symbols.contains(&"target") {
        symbols.push(PROMPT);
    }
    let placeholder = |symbol: &str| match fit {
        Some(fit) if fit.response.symbol == symbol => "largest".into(),
        Some(fit) if let Some(size) = fit.sizes.get(symbol) => size.to_string(),
        Some(_) if symbol == PROMPT => "all of seq".into(),
        _ => String::new(),
    };
    let runtimes: Vec<_> = subject.iter().flat_map(|subject| &subject.facts.runtimes).map(String::as_str).collect();
    let is_checkpoint = !matches!(runtimes.first(), None | Some(&"onnxruntime" | &"pytorch"));
    let has_dtypes = address.get("dtype").or(address.get("cache_dtype")).is_some();
    let chosen_memory = memory(address).ok();
    html! {
        form.card action=(Screen::Fit.link()) {
            (model_field(address, subject.is_some()))
            .row {
                label.field { span { "Memory" } (input(address, "memory", DEFAULT_MEMORY)) }
                (choice(address, "Runtime", "runtime", &runtimes))
                (size_fields(address, symbols, placeholder))
                button.primary { "Update" }
            }
            // These follow the first button, which is the one that the Enter key presses.
            .presets role="group" aria-label="Common cards" {
                @for (gibibytes, cards) in CARDS {
                    @let is_chosen = chosen_memory == Some(gibibytes << 30);
                    button name="memory" value={ (gibibytes) " GiB" } aria-current=[is_chosen.then_some("true")] {
                        (gibibytes) " GiB " small { (cards) }
                    }
                }
            }
            @if has_dtypes || is_checkpoint {
                details open[has_dtypes] {
                    summary { "Other dtypes" }
                    .row {
                        label.field { span { "Weights" } (input(address, "dtype", "such as f16")) }
                        label.field { span { "Cache" } (input(address, "cache_dtype", "such as fp8")) }
                    }
                }
            }
        }
    }
}

/// A list to choose from, which also has the address's own choice.
fn choice(address: &Address, label: &str, field: &str, options: &[&str]) -> Markup {
    let chosen = address.get(field);
    let other = chosen.filter(|chosen| !options.contains(chosen));
    html! {
        @if !options.is_empty() || other.is_some() {
            label.field {
                span { (label) }
                select name=(field) {
                    @for option in options.iter().copied().chain(other) {
                        option value=(option) selected[chosen == Some(option)] { (name(option)) }
                    }
                }
            }
        }
    }
}

/// `24 GiB`, without the zeros of `24.00 GiB`.
fn round_bytes(nbytes: i64) -> String {
    bytes(nbytes).replace(".00 ", " ")
}

fn verdict(fit: &Fit) -> Markup {
    let response = &fit.response;
    let memory = round_bytes(response.memory_nbytes);
    let tone = match response.fits {
        Some(true) => "card good",
        Some(false) => "card bad",
        None => "card open",
    };
    let sizes: Vec<_> = fit.sizes.iter().map(|(symbol, size)| size_in_words(symbol, *size)).collect();
    let is_open = |symbol: &String| !fit.sizes.contains_key(symbol) && *symbol != response.symbol;
    let has_open_sizes = response.largest.is_some() && fit.curve.lengths.iter().any(is_open);
    let trade = response.trade.iter().map(|row| (row.bound, row.largest));
    html! {
        section #answer class=(tone) {
            p.headline { (headline(response, &memory)) }
            p {
                "That is in " (runtime_in_words(&response.runtime))
                @if !sizes.is_empty() { ", with " (series(sizes)) }
                ". " @if has_open_sizes { "The other sizes are as large as the model allows. " } (explanation(response))
            }
            (parts(response))
            @if !response.trade.is_empty() { (points(&response.symbol, &format!("{} up to", response.traded_symbols.join(" and ")), trade)) }
        }
    }
}

fn size_in_words(symbol: &str, size: i64) -> Markup {
    html! {
        @match symbol {
            "batch" | "batch_size" => { "a batch of " (count(size)) }
            "seq" | "sequence_length" => { "sequences of length " (count(size)) }
            _ => { (code(symbol)) " at " (count(size)) }
        }
    }
}

/// The presets name cards, so a runtime that is sized for a CPU says so.
fn runtime_in_words(runtime: &str) -> &str {
    match runtime {
        "onnxruntime" => "ONNX Runtime on a CPU",
        "llama.cpp" => "llama.cpp on a CPU",
        "pytorch" => "PyTorch",
        "ideal" => "an ideal runtime, which wastes nothing",
        other => other,
    }
}

fn headline(response: &pb::FitModelResponse, memory: &str) -> Markup {
    let symbol = &response.symbol;
    let is_batch = matches!(symbol.as_str(), "batch" | "batch_size");
    html! {
        @match (response.fits, response.largest) {
            (None, _) => { "Whether it fits in " (memory) " is " strong { "not known" } "." }
            (Some(false), _) => { "It " strong { "does not fit" } " in " (memory) "." }
            (Some(true), Some(largest)) if is_batch => { "A batch of up to " strong { (count(largest)) } " fits in " (memory) "." }
            (Some(true), Some(largest)) => { (code(symbol)) " up to " strong { (count(largest)) } " fits in " (memory) "." }
            (Some(true), None) if !response.trade.is_empty() => { "It " strong { "fits" } " in " (memory) " at these sizes." }
            (Some(true), None) if !symbol.is_empty() => { "It " strong { "fits" } " in " (memory) " at any " (code(symbol)) "." }
            (Some(true), None) => { "It " strong { "fits" } " in " (memory) "." }
        }
    }
}

fn explanation(response: &pb::FitModelResponse) -> Markup {
    html! {
        @if response.fits.is_none() {
            (sentence(&response.unknown_cause))
            @if !response.advice.is_empty() { " The command line can settle it: " (sentence(&response.advice)) }
        } @else if response.weight_nbytes() > response.memory_nbytes {
            "The weights alone take " (bytes(response.weight_nbytes())) "."
        } @else if let Some(spare) = response.spare_nbytes {
            @if spare < 0 { "It needs " (bytes(spare)) " more." } @else { (bytes(spare)) " is left." }
        } @else if response.fits == Some(false) {
            "Even the smallest " (code(&response.symbol)) " needs more."
        } @else if matches!(response.limit(), FitLimit::Refused | FitLimit::Unchecked) {
            "There is room for more, but "
            @if response.limit() == FitLimit::Refused { "the model takes no more" } @else { "more is not known to run" }
            @if !response.limit_cause.is_empty() { ": " (name(&response.limit_cause)) }
            "."
        }
    }
}

fn parts(response: &pb::FitModelResponse) -> Markup {
    let parts = [
        ("weights", "Weights", response.weight_nbytes),
        ("cache", "Cache", response.cache_nbytes),
        ("activations", "Activations", response.activation_nbytes),
        ("overhead", "Overhead", response.overhead_nbytes),
    ];
    let known: Vec<_> = parts.iter().filter_map(|&(part, _, nbytes)| Some((part, nbytes?))).collect();
    let missing = if response.fits.is_none() { "unknown" } else { "depends on the sizes" };
    let spare = response.total_nbytes.map(|total| response.memory_nbytes.saturating_sub(total));
    html! {
        (plot::stack(&known, response.memory_nbytes))
        dl.legend {
            @for (part, label, nbytes) in parts {
                div class=(part) {
                    dt { (label) }
                    dd {
                        @match nbytes {
                            Some(nbytes) => (bytes(nbytes)),
                            None => span.aside { (name(response.remarks.get(part).map_or(missing, String::as_str))) },
                        }
                    }
                }
            }
            @if let Some(spare) = spare {
                div { dt { @if spare < 0 { "Too much by" } @else { "Free" } } dd { (bytes(spare)) } }
            }
        }
    }
}

fn curve(Fit { curve, response, sizes }: &Fit) -> Markup {
    let fitting = curve.points.iter().filter_map(|point| Some((point.length, point.largest.filter(|&most| most > 0)?)));
    let fitting: Vec<_> = fitting.collect();
    let length = curve.lengths.first().and_then(|symbol| sizes.get(symbol)).copied();
    // With several lengths, the visitor may have left some open, where the curve gives each a value.
    let is_on_curve = curve.lengths.iter().all(|symbol| sizes.contains_key(symbol));
    let asked = match (length, response.largest) {
        (Some(length @ 1..), Some(largest @ 1..)) if response.symbol == curve.symbol && is_on_curve => {
            Some((length, largest))
        }
        _ => None,
    };
    let length_name = name(curve.lengths.first().map_or("", String::as_str));
    let rows = curve.points.iter().map(|point| (point.length, point.largest));
    let symbol = name(&curve.symbol);
    html! {
        @if !fitting.is_empty() {
            section.card {
                h2 { "The largest " (symbol) " at each length" }
                (plot::curve(&fitting, asked, &length_name, &format!("largest {symbol} in {}", round_bytes(response.memory_nbytes))))
                @if let Some(end) = curve.points.last().filter(|point| point.largest == Some(0)) {
                    p.aside { "At " (count(end.length)) ", nothing fits." }
                }
                @if let (Some(point), 2..) = (curve.points.first(), curve.lengths.len()) {
                    p.aside { "The other sizes follow the length. The first point has " (assignments(&point.bindings)) "." }
                }
                details { summary { "The same as a table" } (points(&curve.symbol, &length_name, rows)) }
            }
        }
    }
}

fn points(symbol: &str, length: &str, points: impl Iterator<Item = (i64, Option<i64>)>) -> Markup {
    let headings = [format!(">{}", name(length)), format!(">Largest {}", name(symbol))];
    let rows = html! {
        @for (length, largest) in points {
            tr { td.number { (count(length)) } td.number { (largest.map_or("any".into(), count)) } }
        }
    };
    html! { .narrow { (table("What fits at each length", &[&headings[0], &headings[1]], rows)) } }
}

fn formulas(response: &pb::FitModelResponse) -> Markup {
    html! {
        @if !response.formulas.is_empty() {
            details {
                summary { "The bytes as formulas" }
                dl.facts { @for (part, formula) in &response.formulas { dt { (part) } dd { (code(formula)) } } }
            }
        }
    }
}
