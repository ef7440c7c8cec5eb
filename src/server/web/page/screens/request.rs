//! Try a request: shapes in, and the verdict out.

use maud::{Markup, html};

use super::subject::{Subject, framed, model_field, number};
use crate::notation::fold::{fold, unfold};
use crate::notation::tensors::brief;
use crate::notation::typed::integer;
use crate::notation::units::{bytes, quantity};
use crate::server::web::page::address::{Address, Screen};
use crate::server::web::page::layout::{Content, Context};
use crate::server::web::page::problem::Problem;
use crate::server::web::page::visit::Visit;
use crate::server::web::page::widgets::{
    MAX_ROWS, assignments, bullets, code, more_rows, name, sentence, series, table, text_area,
};
use crate::wire::pb::{self, Reason};

/// The most inputs that the lines may stand for. The caches of a decoder of 200 layers are fewer.
const MAX_INPUTS: usize = 1024;
/// The most bytes of a name that stands for several.
const MAX_PATTERN_BYTES: usize = 128;

pub(super) struct Answer {
    is_found: bool,
    /// The lines that were checked: the visitor's, or else an example.
    text: String,
    inputs: Vec<pb::InputText>,
    outcome: Result<pb::CheckInputsResponse, Problem>,
}

pub(super) async fn ask(visit: &mut Visit, address: &Address) -> Answer {
    let mut text = address.typed("inputs").to_owned();
    let subject = match Subject::find(visit, address).await {
        Ok(subject) => subject,
        Err(problem) => return Answer { is_found: false, text, inputs: Vec::new(), outcome: Err(problem) },
    };
    if text.is_empty() {
        text = lines_of(&subject.facts.example_inputs);
    }
    let inputs = match parse(&text) {
        Ok(inputs) => inputs,
        Err(problem) => return Answer { is_found: true, text, inputs: Vec::new(), outcome: Err(problem) },
    };
    let request = pb::CheckModelRequest { model: subject.source(), inputs, ..Default::default() };
    let outcome = visit.ask(&request).await.map(|response| response.check.unwrap_or_default());
    Answer { is_found: true, text, inputs: request.inputs, outcome }
}

/// A line for each input, or for each set of inputs that differ only in a number.
fn lines_of(inputs: &[pb::InputText]) -> String {
    let inputs = &inputs[..inputs.len().min(MAX_INPUTS)];
    let line = |name: &str, text: &str| format!("{name} = {text}");
    let rows = fold(inputs.iter().map(|input| (input.name.clone(), [input.text.clone()])));
    let lines: Vec<_> = if rows.iter().all(|row| row.count == 1 || names_in(&row.name).len() == row.count) {
        rows.iter().map(|row| line(&row.name, &row.cells[0])).collect()
    } else {
        inputs.iter().map(|input| line(&input.name, &input.text)).collect()
    };
    lines.join("\n")
}

fn names_in(pattern: &str) -> Vec<String> {
    let names = if pattern.len() <= MAX_PATTERN_BYTES { unfold(pattern, MAX_INPUTS) } else { None };
    names.unwrap_or_else(|| vec![pattern.into()])
}

/// Reads lines such as `ids = i64[2, 7]`, or `ids = i64[2, 7] 0..30521` with the least and greatest value.
fn parse(text: &str) -> Result<Vec<pb::InputText>, Problem> {
    let mut inputs = Vec::new();
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let mistyped = |advice| Problem::mistyped("an input", line, advice);
        let Some((pattern, tensor, values)) = split_line(line) else {
            return Err(mistyped("write one on each line, such as `input_ids = i64[1, 128]`"));
        };
        let (min_value, max_value) = match values.split_once("..") {
            Some((min, max)) => (Some(number("a value", min, integer)?), Some(number("a value", max, integer)?)),
            None if values.is_empty() => (None, None),
            None => return Err(mistyped("only the range of its values may follow the shape, such as `0..30521`")),
        };
        let input = |name| pb::InputText { name, text: tensor.into(), min_value, max_value };
        inputs.extend(names_in(pattern).into_iter().map(input));
        if inputs.len() > MAX_INPUTS {
            return Err(mistyped("there are too many inputs for the page"));
        }
    }
    Ok(inputs)
}

/// A line's name, its tensor and what follows. A name may hold any character, so the line is read from its end.
fn split_line(line: &str) -> Option<(&str, &str, &str)> {
    // A command line's arguments are in quotes, and a dictionary's entries end in commas.
    let line = line.trim_end_matches([',', ';', '\\', ' ']).trim_matches(['\'', '"']);
    let (named_tensor, values) = line.split_at(line.rfind(']')? + 1);
    let before_shape = &named_tensor[..named_tensor.rfind('[')?];
    let separator = before_shape.rfind('=').or_else(|| before_shape.rfind(':'))?;
    let name = named_tensor[..separator].trim().trim_matches(['\'', '"']);
    let tensor = named_tensor[separator + 1..].trim();
    // The bracket that was found is that of another input on the same line.
    let has_two = ["] ", "],", "];"].iter().any(|end| name.contains(end));
    (!name.is_empty() && !has_two).then_some((name, tensor, values.trim()))
}

pub(super) fn draw(context: &Context, Answer { is_found, text, inputs, outcome }: Answer) -> Content {
    let body = html! {
        form.card action=(Screen::Request.link()) {
            (model_field(&context.address, is_found))
            label.field {
                span { "The request's inputs, one on each line" }
                (text_area("inputs", &text, "input_ids = i64[1, 128]"))
            }
            p.aside {
                "A size may be a range, as in " (code("i64[b<=32, s<=512]")) ". The least and greatest value may follow, as in "
                (code("0..30521")) "."
            }
            .row { button.primary { "Check" } }
        }
        @match &outcome {
            Ok(check) => (acceptance(check, inputs.iter().any(is_range))),
            Err(Problem::Failed(failure)) if failure.reason() == Reason::SignatureMismatch => (refusal(&failure.0, &inputs)),
            Err(problem) => (problem.show(context)),
        }
    };
    framed(context, &outcome, body)
}

fn sizes_of(input: &pb::InputText) -> Option<(&str, &str)> {
    input.text.strip_suffix(']')?.split_once('[')
}

fn is_range(input: &pb::InputText) -> bool {
    sizes_of(input).is_some_and(|(_, sizes)| sizes.contains(|c: char| c.is_alphabetic()))
}

fn acceptance(check: &pb::CheckInputsResponse, is_range: bool) -> Markup {
    let is_proved = check.unchecked.is_empty();
    let rows = fold(check.outputs.iter().map(|output| {
        let form = output.spec.as_ref().map(brief).unwrap_or_default();
        (output.name.clone(), [form, amount(output.nbytes.as_ref())])
    }));
    let outputs = html! {
        @for row in rows.iter().take(MAX_ROWS) {
            tr {
                td.name { (code(&row.name)) }
                td.name { (code(&row.cells[0])) }
                td.number { @if row.count > 1 { (row.count) " × " } (row.cells[1]) }
            }
        }
    };
    let totals = [
        ("Inputs", &check.input_nbytes),
        ("Outputs", &check.output_nbytes),
        ("Peak of activations", &check.peak_nbytes),
        ("Added in its runtime", &check.working_nbytes),
    ];
    html! {
        section.card.good[is_proved].open[!is_proved] #answer {
            p.headline {
                @match (is_proved, is_range) {
                    (true, false) => { "This request " strong { "runs" } "." }
                    (true, true) => { "Every request in this range " strong { "runs" } "." }
                    (false, _) => { "Nothing is known to fail, but it is " strong { "not proved" } " to run." }
                }
            }
            @if !check.bindings.is_empty() { p { "It has " (assignments(&check.bindings)) "." } }
            (bullets(check.unchecked.iter().map(|entry| sentence(entry))))
            @if !check.unchecked_values.is_empty() {
                p {
                    "The values of " (series(check.unchecked_values.iter().map(|input| code(input))))
                    " matter too, and were not checked."
                }
            }
            dl.facts {
                @for (label, nbytes) in totals { @if nbytes.is_some() { dt { (label) } dd { (amount(nbytes.as_ref())) } } }
            }
        }
        @if !rows.is_empty() {
            section { h2 { "Outputs" } (table("Outputs", &["Name", "Tensor", ">Size"], outputs)) (more_rows(rows.len())) }
        }
    }
}

/// Bytes, or their bound in place of a formula.
fn amount(nbytes: Option<&pb::Quantity>) -> String {
    let without_formula = nbytes.map(|nbytes| {
        let kind = nbytes.kind.clone().filter(|kind| matches!(kind, pb::quantity::Kind::Value(_)));
        pb::Quantity { kind, ..*nbytes }
    });
    quantity(without_formula.as_ref(), bytes)
}

fn refusal(detail: &pb::ErrorDetail, inputs: &[pb::InputText]) -> Markup {
    let unlisted = usize::try_from(detail.violation_count).unwrap_or(0).saturating_sub(detail.violations.len());
    html! {
        section.card.bad #answer {
            p.headline {
                @if detail.example.is_empty() { "This request is " } @else { "A request in this range is " }
                strong { "refused" } "."
            }
            @if !detail.example.is_empty() {
                p { "For example, " (series(detail.example.iter().map(|input| code(input)))) "." }
            }
            @if detail.violations.is_empty() { p { (sentence(&detail.message)) } }
            @for violation in detail.violations.iter().take(MAX_ROWS) {
                p { (sentence(&violation.message)) }
                @if let Some(marked) = marked_input(violation, inputs) { (marked) }
            }
            @if unlisted > 0 { p.aside { "And " (unlisted) " more." } }
        }
    }
}

/// The input that a violation is about, with the size at fault marked.
fn marked_input(violation: &pb::ErrorDetail, inputs: &[pb::InputText]) -> Option<Markup> {
    let input = inputs.iter().find(|input| input.name == violation.subject)?;
    let dim = usize::try_from(violation.dim?).ok()?;
    // The commas of `min(a, b)` do not separate sizes.
    let (dtype, sizes) = sizes_of(input).filter(|(_, sizes)| !sizes.contains('('))?;
    Some(html! {
        pre.excerpt {
            (name(&input.name)) " = " (name(dtype)) "["
            @for (index, size) in sizes.split(',').map(str::trim).enumerate() {
                @if index > 0 { ", " }
                @if index == dim { mark { (name(size)) } } @else { (name(size)) }
            }
            "]"
        }
    })
}
