//! Tensors: one tensor, an `expand` of it, or a few lines of PyTorch.

use http::StatusCode;
use maud::{Markup, html};

use crate::notation::tensors::{
    brief, offset, range, shape_items, stride_items, strides, tensor_of, truth, value_text,
};
use crate::notation::typed::{expand_request, tensor_ref};
use crate::notation::units::{count, exact_bytes, quantity};
use crate::server::web::page::address::{Address, Screen};
use crate::server::web::page::examples;
use crate::server::web::page::layout::{Content, Context};
use crate::server::web::page::problem::Problem;
use crate::server::web::page::visit::Visit;
use crate::server::web::page::widgets::{
    MAX_ROWS, bullets, code, input, more_rows, name, series, shape_cells, table, text_area,
};
use crate::wire::Failure;
use crate::wire::pb::{self, Truth};

/// What a program calls the tensor.
const TENSOR_NAME: &str = "x";

/// Each step runs only if it was asked for, and if those before it succeeded.
#[derive(Default)]
pub(super) struct Answer {
    tensor: Option<pb::DescribeResponse>,
    expanded: Option<pb::DescribeResponse>,
    program: Option<pb::EvaluateResponse>,
    /// With the field whose text it is about.
    problem: Option<(Problem, &'static str)>,
}

pub(super) async fn ask(visit: &mut Visit, address: &Address) -> Answer {
    let mut answer = Answer::default();
    answer.problem = fill(&mut answer, visit, address).await.err();
    answer
}

async fn fill(answer: &mut Answer, visit: &mut Visit, address: &Address) -> Result<(), (Problem, &'static str)> {
    let tensor = address.get("tensor").map(tensor_ref);
    if tensor.is_some() {
        let described = visit.ask(&pb::DescribeRequest { tensor: tensor.clone() }).await;
        answer.tensor = Some(described.map_err(|problem| (with_notation(problem), "tensor"))?);
    }
    if let Some(shape) = address.get("expand") {
        answer.expanded = Some(expand(visit, tensor.clone(), shape).await.map_err(|problem| (problem, ""))?);
    }
    if address.get("program").is_some() {
        let request = pb::EvaluateRequest {
            program: address.typed("program").into(),
            inputs: tensor.map(|tensor| (TENSOR_NAME.into(), tensor)).into_iter().collect(),
            trace: true,
            return_partial: true,
            find_conditions: true,
            ..Default::default()
        };
        let response = answer.program.insert(visit.ask(&request).await.map_err(|problem| (problem, "program"))?);
        if let Some(detail) = &response.error {
            return Err((Failure(Box::new(detail.clone())).into(), "program"));
        }
    }
    Ok(())
}

/// Text without brackets is taken as a stored name, but a newcomer who types `3, 1` means a shape.
fn with_notation(mut problem: Problem) -> Problem {
    if let Problem::Failed(failure) = &mut problem
        && failure.reason() == pb::Reason::NotFound
    {
        failure.0.message.push_str("; to describe one, write its dtype and shape, such as `f32[3, 1]`");
    }
    problem
}

async fn expand(
    visit: &mut Visit,
    tensor: Option<pb::TensorRef>,
    shape: &str,
) -> Result<pb::DescribeResponse, Problem> {
    if tensor.is_none() {
        return Err(Failure::new(pb::Reason::InvalidField, "give a tensor to expand, such as `f32[3, 1]`").into());
    }
    let view = visit.ask(&expand_request(tensor, shape)).await?.spec.unwrap_or_default();
    let view = pb::TensorRef { source: Some(pb::tensor_ref::Source::Spec(view.into())), ..Default::default() };
    visit.ask(&pb::DescribeRequest { tensor: Some(view) }).await
}

pub(super) fn draw(context: &Context, answer: Answer) -> Content {
    let address = &context.address;
    let body = html! {
        h1 { "Tensors" }
        p.lead { "See a tensor's shape, strides and bytes, and what an op makes of them. No data is needed." }
        (form(address))
        @if let Some((problem, field)) = &answer.problem {
            // A tensor is sent without the space around it, and a program as it was typed.
            @let text = if *field == "tensor" { address.typed(field).trim() } else { address.typed(field) };
            (problem.show_within(context, text))
        }
        @if let Some(view) = &answer.expanded { (description("The expand is valid, and copies nothing", view)) }
        @if let Some(response) = &answer.program { (program(response)) }
        @if let Some(tensor) = &answer.tensor { (description("The tensor", tensor)) }
        section {
            h2 { "Examples" }
            ul.chips { @for (label, example) in examples::tensors() { li { a href=(example.link()) { (label) } } } }
        }
    };
    let status = answer.problem.map_or(StatusCode::OK, |(problem, _)| Problem::status_of::<()>(&Err(problem)));
    Content { status, title: Screen::Tensors.title().into(), body }
}

fn form(address: &Address) -> Markup {
    html! {
        form.card action=(Screen::Tensors.link()) {
            .row {
                label.field.wide { span { "Tensor" } (input(address, "tensor", "f32[3, 1]")) }
                label.field.wide { span { "Expand it to" } (input(address, "expand", "2, 3, 4")) }
            }
            label.field {
                span { "Or run PyTorch on it, as " code { (TENSOR_NAME) } }
                (text_area("program", address.typed("program"), "x.t().reshape(-1)"))
            }
            .row { button.primary { "Show" } }
        }
    }
}

fn description(heading: &str, tensor: &pb::DescribeResponse) -> Markup {
    let spec = &tensor.spec.clone().unwrap_or_default();
    html! {
        section.card {
            h2.eyebrow { (heading) }
            p.headline { (code(&brief(spec))) }
            (dimensions(spec))
            dl.facts {
                dt { "Elements" } dd { (name(&quantity(tensor.numel.as_ref(), count))) }
                dt { "Bytes" } dd { (name(&quantity(tensor.nbytes.as_ref(), exact_bytes))) }
                dt { "Bytes of storage" } dd { (name(&quantity(tensor.storage_nbytes.as_ref(), exact_bytes))) }
                dt { "Contiguous" } dd { (truth(tensor.is_contiguous())) }
                @if offset(spec) != "0" { dt { "Offset" } dd { (name(&offset(spec))) } }
                @if !spec.symbols.is_empty() {
                    dt { "Where" } dd { (series(spec.symbols.iter().map(|symbol| code(&range(symbol))))) }
                }
            }
        }
    }
}

fn dimensions(spec: &pb::TensorSpec) -> Markup {
    let shape = shape_items(spec);
    html! {
        @if !shape.is_empty() {
            .scroll { table.dims {
                tr { th scope="row" { "dimension" } @for dim in 0..shape.len() { th scope="col" { (dim) } } }
                tr { th scope="row" { "size" } (shape_cells(&shape, None)) }
                tr { th scope="row" { "stride" } (shape_cells(&stride_items(spec), None)) }
            } }
        }
    }
}

fn buffer_text(spec: &pb::TensorSpec) -> String {
    match spec.buffer_nbytes {
        _ if !spec.sym_buffer_nbytes.is_empty() => format!("{} bytes", name(&spec.sym_buffer_nbytes)),
        Some(nbytes) => exact_bytes(nbytes),
        None => "an unknown size".into(),
    }
}

fn program(response: &pb::EvaluateResponse) -> Markup {
    let results = response.steps.iter().flat_map(|step| step.outputs.iter().map(move |output| (step, output)));
    let results: Vec<_> = results.filter_map(|(step, output)| Some((step, tensor_of(output)?))).collect();
    let rows = html! {
        @for (step, spec) in results.iter().take(MAX_ROWS) {
            tr {
                td.number { (step.line) }
                td { (code(&step.op)) }
                td.whole { (code(&brief(spec))) }
                td.whole { (code(&strides(spec))) }
                td.whole {
                    @match step.copies() {
                        Truth::Never => span.aside { "shared" },
                        Truth::Always => { "new, " (buffer_text(spec)) }
                        Truth::Depends | Truth::Unspecified => { "may be new, " (buffer_text(spec)) }
                    }
                }
            }
        }
    };
    html! {
        @if response.error.is_none() {
            section.card {
                h2.eyebrow { "The program gives" }
                @if response.values.is_empty() { p.headline { code { @if response.is_tuple { "()" } @else { "None" } } } }
                @for value in response.values.iter().take(MAX_ROWS) {
                    p.headline { (code(&value_text(value))) }
                    @if let Some(spec) = tensor_of(value) {
                        (dimensions(spec))
                        p { "Its buffer has " (buffer_text(spec)) "." }
                    }
                }
                (more_rows(response.values.len()))
                (bullets(response.findings.iter().map(|finding| html! {
                    @if finding.is_required { "It runs only if " } @else { "This answer assumes that " }
                    (code(&finding.condition)) ", because of " (code(&finding.op)) " on line " (finding.line) "."
                })))
            }
        }
        @if !results.is_empty() {
            section {
                h2 { "Step by step" }
                (table("Steps", &[">Line", "Op", "Result", "Strides", "Storage"], rows))
                (more_rows(results.len()))
            }
        }
    }
}
