//! Where does it go? Live memory along the graph, and the graph's values.

use maud::{Markup, html};

use super::subject::{Subject, bindings, framed, model_field, size_fields};
use crate::notation::fold::fold;
use crate::notation::tensors::short_dtype_name;
use crate::notation::units::{bytes, count, counted, list};
use crate::server::web::page::address::{Address, Screen};
use crate::server::web::page::layout::{Content, Context};
use crate::server::web::page::plot;
use crate::server::web::page::problem::Problem;
use crate::server::web::page::visit::Visit;
use crate::server::web::page::widgets::{assignments, code, hidden_fields, input, name, notes, table};
use crate::wire::pb::{self, Reason};

/// How many of the tensors at the peak are listed. The others share a row.
const MAX_AT_PEAK: usize = 10;
const VALUES_PER_PAGE: usize = 25;

pub(super) struct Answer {
    subject: Option<Subject>,
    outcome: Result<pb::AnalyzeGraphResponse, Problem>,
}

pub(super) async fn ask(visit: &mut Visit, address: &Address) -> Answer {
    match Subject::find(visit, address).await {
        Ok(subject) => Answer { outcome: analyze(visit, address, &subject).await, subject: Some(subject) },
        Err(problem) => Answer { subject: None, outcome: Err(problem) },
    }
}

async fn analyze(visit: &mut Visit, address: &Address, subject: &Subject) -> Result<pb::AnalyzeGraphResponse, Problem> {
    let request = pb::AnalyzeModelRequest {
        model: subject.source(),
        bindings: bindings(address)?,
        include_values: true,
        include_memory: true,
        ..Default::default()
    };
    Ok(visit.ask(&request).await?.analysis.unwrap_or_default())
}

pub(super) fn draw(context: &Context, Answer { subject, outcome }: Answer) -> Content {
    let address = &context.address;
    let memory = outcome.as_ref().ok().and_then(|analysis| analysis.memory.as_ref());
    let placeholder = |symbol: &str| memory.and_then(|memory| memory.bindings.get(symbol)).map(i64::to_string);
    let symbols = subject.as_ref().map(Subject::symbols).unwrap_or_default();
    let has_fields = subject.is_none() || !symbols.is_empty() || address.sizes().next().is_some();
    let form = html! {
        @if has_fields {
            form.card action=(Screen::Memory.link()) {
                (model_field(address, subject.is_some()))
                input type="hidden" name="find" value=(address.typed("find"));
                .row {
                    (size_fields(address, symbols, |symbol| placeholder(symbol).unwrap_or_default()))
                    button.primary { "Update" }
                }
            }
        }
    };
    let body = html! {
        @match (&outcome, &subject) {
            (Err(problem), Some(subject)) if problem.reason() == Some(Reason::NoAnswer) => (no_nodes(address, subject)),
            (Err(problem), _) => { (problem.show(context)) (form) }
            (Ok(analysis), _) => {
                @if let Some(memory) = memory { (profile(memory)) }
                (form)
                @if let Some(memory) = memory { (at_peak(memory)) }
                (values(address, &analysis.values))
                (notes(&analysis.diagnostics))
            }
        }
    };
    framed(context, &outcome, body)
}

fn no_nodes(address: &Address, subject: &Subject) -> Markup {
    let is_stored = matches!(subject.source().and_then(|model| model.source), Some(pb::model_source::Source::Name(_)));
    let origin = subject.facts.origin.as_ref().filter(|origin| is_stored && origin.uri.starts_with("hf://"));
    html! {
        section.notice.open {
            h2 { "There are no nodes to show" }
            p {
                @if is_stored {
                    "A stored model keeps its limits and its memory as formulas, but not its graph."
                } @else {
                    "The nodes can be listed for an ONNX file, and for a checkpoint whose architecture is known."
                }
                @if let Some(origin) = origin {
                    " " a href=(address.clone().with("model", &origin.uri).link()) { "Read it from the hub" } " to see them."
                }
            }
        }
    }
}

fn profile(memory: &pb::MemoryProfile) -> Markup {
    let peak = memory.live_nbytes.iter().copied().max().unwrap_or(0);
    html! {
        section.card #answer {
            p.headline {
                "Its activations peak at " @if memory.is_lower_bound { "no less than " } strong { (bytes(peak)) } "."
            }
            p {
                @if !memory.bindings.is_empty() { "That is with " (assignments(&memory.bindings)) ". " }
                @if !memory.peak_op.is_empty() {
                    "The peak comes in " (name(&memory.peak_op))
                    @if !memory.peak_node.is_empty() { " at " (code(&memory.peak_node)) }
                    "."
                }
            }
            @if !memory.live_nbytes.is_empty() {
                (plot::profile(&memory.live_nbytes, usize::try_from(memory.peak_index).unwrap_or(0)))
            }
            p.aside {
                "This counts every tensor that is alive at a node, also a decoder's cache. It leaves out the weights and what a runtime adds."
                @if memory.is_lower_bound { " Some sizes have no bound, so the true figures may be higher." }
            }
        }
    }
}

fn form_of(value: &pb::GraphValue) -> String {
    if value.unknown.is_empty() {
        short_dtype_name(value.dtype()) + &list(&value.shape)
    } else {
        format!("unknown: {}", value.unknown)
    }
}

fn value_cells(value: &pb::GraphValue) -> Markup {
    html! {
        td.name { (code(&value.name)) " " span.aside { @if value.op.is_empty() { "input" } @else { (name(&value.op)) } } }
        td.name { (code(&form_of(value))) }
    }
}

/// Tensors that differ only in their number, as the layers' caches do, share a row.
fn at_peak(memory: &pb::MemoryProfile) -> Markup {
    let live = &memory.live_at_peak;
    let value_of = |live: &pb::LiveValue| live.value.clone().unwrap_or_default();
    let folded = fold(live.iter().map(|live| {
        let value = value_of(live);
        (value.name.clone(), [format!("{} {} {}", value.op, form_of(&value), live.nbytes)])
    }));
    let mut groups: Vec<(pb::GraphValue, i64, i64)> = Vec::new();
    for row in folded {
        let (first, tensors) = (&live[row.first], row.count as i64);
        groups.push((
            pb::GraphValue { name: row.name, ..value_of(first) },
            tensors,
            first.nbytes.saturating_mul(tensors),
        ));
    }
    groups.sort_by_key(|&(_, _, nbytes)| std::cmp::Reverse(nbytes));
    let sum =
        |groups: &[(pb::GraphValue, i64, i64)]| groups.iter().fold(0_i64, |sum, group| sum.saturating_add(group.2));
    let whole = sum(&groups);
    let (largest, others) = groups.split_at(groups.len().min(MAX_AT_PEAK));
    let other_tensors: i64 = others.iter().map(|(_, tensors, _)| tensors).sum();
    let size_cells = |nbytes| html! { td.number { (bytes(nbytes)) } td.share { (plot::bar(nbytes, whole)) } };
    let rows = html! {
        @for (value, _, nbytes) in largest { tr { (value_cells(value)) (size_cells(*nbytes)) } }
        @if !others.is_empty() {
            tr { td.name { (counted(other_tensors, "more tensor")) } td {} (size_cells(sum(others))) }
        }
    };
    html! { section { h2 { "The tensors at the peak" } (table("At the peak", &["Value", "Tensor", ">Size", ""], rows)) } }
}

/// The values that have every word of the search, in their name, op or shape.
fn values(address: &Address, values: &[pb::GraphValue]) -> Markup {
    const MAX_WORDS: usize = 8;
    let search = address.typed("find").to_lowercase();
    let words: Vec<_> = search.split_whitespace().take(MAX_WORDS).collect();
    let is_found = |value: &&pb::GraphValue| {
        let text = format!("{} {} {}", value.name, value.op, form_of(value)).to_lowercase();
        words.iter().all(|word| text.contains(word))
    };
    let found: Vec<_> = values.iter().filter(|value| words.is_empty() || is_found(value)).collect();
    let pages = found.len().div_ceil(VALUES_PER_PAGE).max(1);
    let page = address.get("page").and_then(|page| page.parse().ok()).unwrap_or(1).clamp(1, pages);
    let link_to = |page: usize| address.clone().with("page", &page.to_string()).link() + "#values";
    let shown = found.iter().skip((page - 1) * VALUES_PER_PAGE).take(VALUES_PER_PAGE);
    html! {
        section #values {
            h2 { "Every value" }
            form.row action={ (Screen::Memory.link()) "#values" } role="search" {
                (hidden_fields(&address.clone().with("find", "").with("page", "")))
                label.field.wide { span { "Search by name, op or shape" } (input(address, "find", "layers.0")) }
                button { "Search" }
            }
            p.aside {
                @if !words.is_empty() { (count(found.len() as i64)) " of " }
                (counted(values.len() as i64, "value")) ", in the order that they are made."
            }
            @if !found.is_empty() {
                (table("Values", &["Value", "Tensor"], html! { @for value in shown { tr { (value_cells(value)) } } }))
            }
            @if pages > 1 {
                nav.pager aria-label="Pages of values" {
                    @if page > 1 { a href=(link_to(page - 1)) rel="prev" { "Earlier" } }
                    span.aside { "Page " (page) " of " (pages) }
                    @if page < pages { a href=(link_to(page + 1)) rel="next" { "Later" } }
                }
            }
        }
    }
}
