//! A model: its inputs, outputs, limits and weights.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::subject::{Subject, framed, model_field};
use crate::notation::fold::fold;
use crate::notation::tensors::{port_form, unsettled};
use crate::notation::units::{bytes, count, counted, natural_order, quantity};
use crate::server::web::page::address::{Address, Screen};
use crate::server::web::page::layout::{Content, Context};
use crate::server::web::page::plot;
use crate::server::web::page::problem::Problem;
use crate::server::web::page::visit::Visit;
use crate::server::web::page::widgets::{MAX_ROWS, bullets, code, more_rows, name, notes, sentence, series, table};
use crate::wire::pb;

/// A sentence that lists more ports than this only counts them.
const MAX_NAMED_PORTS: usize = 6;

pub(super) type Answer = Result<pb::InspectModelResponse, Problem>;

pub(super) async fn ask(visit: &mut Visit, address: &Address) -> Answer {
    let subject = Subject::find(visit, address).await?;
    visit.offer(&subject.request)?;
    Ok(subject.facts)
}

pub(super) fn draw(context: &Context, answer: Answer) -> Content {
    let body = match &answer {
        Ok(facts) => overview(facts),
        Err(problem) => html! {
            form.card action=(Screen::Model.link()) {
                (model_field(&context.address, false))
                .row { button.primary { "Show" } }
            }
            (problem.show(context))
        },
    };
    framed(context, &answer, body)
}

fn overview(facts: &pb::InspectModelResponse) -> Markup {
    html! {
        section.card {
            @if let Some(total) = &facts.total {
                p.headline { "Its weights take " strong { (quantity(total.nbytes.as_ref(), bytes)) } "." }
                p { "They are " (counted(total.count, "tensor")) ", with " (quantity(total.numel.as_ref(), count)) " elements." }
                @let stored = total.nbytes.as_ref().and_then(|nbytes| nbytes.upper_bound);
                @if let Some(loaded) = facts.weight_nbytes.filter(|&loaded| Some(bytes(loaded)) != stored.map(bytes)) {
                    p { "That is in its files. Once they are loaded, they take " (bytes(loaded)) "." }
                }
            } @else if let Some(nbytes) = facts.weight_nbytes {
                p.headline { "Its weights take " strong { (bytes(nbytes)) } "." }
                p { "That follows from its settings." }
            } @else {
                p.headline { "Its weights are not known." }
            }
            @if let Some(signature) = &facts.signature {
                p { "It takes " (port_names(&signature.inputs, "input")) ". It gives " (port_names(&signature.outputs, "output")) "." }
            }
            @if let Some(tokens) = facts.context_length { p { "It was made for up to " (counted(tokens, "token")) "." } }
            @if let Some(origin) = facts.origin.as_ref().filter(|origin| !origin.uri.is_empty()) {
                p.aside { "Read from " (code(&origin.uri)) }
            }
        }
        @if let Some(signature) = &facts.signature {
            section { h2 { "Limits" } (limits(signature)) }
            section { h2 { "Inputs" } (ports("Inputs", &signature.inputs)) }
            section { h2 { "Outputs" } (ports("Outputs", &signature.outputs)) }
        }
        @if !facts.by_dtype.is_empty() {
            section { h2 { "Weights by dtype" } (weights("Dtype", &facts.by_dtype)) }
            section {
                h2 { "Weights by layer" }
                (weights("Layer", &facts.by_layer))
                @if let Some(unnamed) = facts.unnamed.as_ref().filter(|unnamed| unnamed.count > 0) {
                    p.aside { "Constants inside the graph take another " (quantity(unnamed.nbytes.as_ref(), bytes)) "." }
                }
            }
        }
        (notes(&facts.diagnostics))
    }
}

fn port_names(ports: &[pb::Port], noun: &str) -> Markup {
    let names = |is_optional: bool| {
        let ports: Vec<_> = ports.iter().filter(|port| port.is_optional == is_optional).collect();
        let rows = fold(ports.iter().map(|port| (port.name.clone(), [])));
        match rows.len() {
            0 => None,
            1..=MAX_NAMED_PORTS => Some(series(rows.iter().map(|row| code(&row.name)))),
            _ => Some(html! { (counted(ports.len() as i64, noun)) }),
        }
    };
    match (names(false), names(true)) {
        (None, None) => html! { "no " (noun) },
        (Some(needed), None) => needed,
        (None, Some(optional)) => html! { (optional) ", if you like" },
        (Some(needed), Some(optional)) => html! { (needed) ", and optionally " (optional) },
    }
}

fn limits(signature: &pb::Signature) -> Markup {
    let mut sentences: Vec<_> = signature.symbols.iter().filter_map(symbol_limit).collect();
    sentences.extend(signature.constraints.iter().map(|constraint| html! { "It needs " (code(constraint)) "." }));
    // A definition only names a size.
    let findings = signature.findings.iter().filter(|finding| finding.op != "define");
    let (required, assumed): (Vec<_>, Vec<_>) = findings.partition(|finding| finding.is_required);
    sentences.extend(required.into_iter().map(|finding| condition("It runs only if", finding)));
    for port in &signature.inputs {
        if let (Some(min), Some(max), false) = (port.min_value, port.max_value, port.is_range_assumed) {
            sentences.push(
                html! { "The values of " (code(&port.name)) " must be from " (count(min)) " to " (count(max)) "." },
            );
        }
    }
    let mut doubts: Vec<_> = assumed.into_iter().map(|finding| condition("The analysis assumes", finding)).collect();
    doubts.extend(
        unsettled(signature).iter().flatten().map(|entry| html! { "Unchecked: " (sentence(&entry.to_string())) }),
    );
    html! {
        @if sentences.is_empty() { p { "No limit on its sizes is known." } }
        (bullets(sentences))
        @if !doubts.is_empty() {
            details { summary { "What was assumed or could not be checked (" (doubts.len()) ")" } (bullets(doubts)) }
        }
    }
}

fn condition(lead: &str, finding: &pb::Finding) -> Markup {
    html! {
        (lead) " " (code(&finding.condition)) "."
        @if !finding.op.is_empty() {
            " " span.aside {
                "That comes from " (name(&finding.op))
                @if !finding.node.is_empty() { " at " (code(&finding.node)) }
                "."
            }
        }
    }
}

fn symbol_limit(symbol: &pb::SymbolRange) -> Option<Markup> {
    let limit = match (symbol.min.unwrap_or(1), symbol.max) {
        (..=1, None) => return None,
        (min, Some(max)) if min == max => format!("must be {}", count(max)),
        (..=1, Some(max)) => format!("can be at most {}", count(max)),
        (min, Some(max)) => format!("can be from {} to {}", count(min), count(max)),
        (min, None) => format!("must be at least {}", count(min)),
    };
    Some(html! { (code(&symbol.name)) " " (limit) "." })
}

fn ports(label: &str, ports: &[pb::Port]) -> Markup {
    let remark = |port: &pb::Port| if port.is_optional { "optional".into() } else { String::new() };
    let rows = fold(ports.iter().map(|port| (port.name.clone(), [port_form(port), remark(port)])));
    let cells = html! {
        @for row in rows.iter().take(MAX_ROWS) {
            @let [form, remark] = &row.cells;
            tr { td.name { (code(&row.name)) " " span.aside { (remark) } } td.name { (code(form)) } }
        }
    };
    html! { (table(label, &["Name", "Tensor"], cells)) (more_rows(rows.len())) }
}

/// Settings give no count of tensors, so their groups are counted in elements.
fn contents(each: &pb::TensorTotals, copies: i64) -> String {
    match each.numel.as_ref().and_then(|numel| numel.lower_bound) {
        Some(elements) if each.count == 0 => counted(elements.saturating_mul(copies), "element"),
        _ => counted(each.count.saturating_mul(copies), "tensor"),
    }
}

/// Groups that differ only in their number share a row.
fn weights(heading: &str, groups: &BTreeMap<String, pb::TensorTotals>) -> Markup {
    let nbytes = |totals: &pb::TensorTotals| totals.nbytes.as_ref().and_then(|nbytes| nbytes.lower_bound).unwrap_or(0);
    let mut groups: Vec<_> = groups.iter().collect();
    groups.sort_by_cached_key(|(group, _)| natural_order(group));
    let cells =
        groups.iter().map(|(group, totals)| ((*group).clone(), [format!("{} {}", totals.count, nbytes(totals))]));
    let mut rows: Vec<_> = fold(cells)
        .into_iter()
        .map(|row| {
            let (each, copies) = (groups[row.first].1, row.count as i64);
            (nbytes(each).saturating_mul(copies), contents(each, copies), copies, row.name)
        })
        .collect();
    rows.sort_by_key(|&(nbytes, ..)| std::cmp::Reverse(nbytes));
    let whole = rows.iter().fold(0_i64, |sum, (nbytes, ..)| sum.saturating_add(*nbytes));
    let cells = html! {
        @for (nbytes, holds, copies, group) in rows.iter().take(MAX_ROWS) {
            tr {
                td.name {
                    @if group.is_empty() { "All others" } @else { (code(group)) }
                    @if *copies > 1 { " " span.aside.whole { (count(*copies)) " × " (bytes(nbytes / copies)) } }
                }
                td.number { (holds) }
                td.number { (bytes(*nbytes)) }
                td.share { (plot::bar(*nbytes, whole)) }
            }
        }
    };
    html! { (table(heading, &[heading, ">Holds", ">Size", ""], cells)) (more_rows(rows.len())) }
}
