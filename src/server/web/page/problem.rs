//! Why a screen has no answer to show, and what the visitor can do about it.

use http::StatusCode;
use maud::{Markup, html};
use tonic::Code;

use super::address::Screen;
use super::layout::Context;
use super::sign_in::token_form;
use super::widgets::{MAX_ROWS, assignments, code, hidden_fields, name, sentence, shape_cells};
use crate::notation::units::bytes;
use crate::server::web::json::http_status;
use crate::wire::Failure;
use crate::wire::pb::{ErrorDetail, Reason};

pub(super) enum Problem {
    /// The request may be another site's doing, so no call was made.
    Unconfirmed,
    Failed(Failure),
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl Problem {
    /// For a field that the page itself cannot read.
    pub(super) fn mistyped(label: &str, typed: &str, advice: &str) -> Self {
        Failure::new(Reason::InvalidField, format!("cannot read `{}` as {label}; {advice}", name(typed))).into()
    }

    pub(super) fn detail(&self) -> Option<&ErrorDetail> {
        match self {
            Self::Unconfirmed => None,
            Self::Failed(failure) => Some(&failure.0),
        }
    }

    pub(super) fn reason(&self) -> Option<Reason> {
        self.detail().map(ErrorDetail::reason)
    }

    fn code(&self) -> Code {
        self.detail().map_or(Code::Ok, |detail| detail.code.into())
    }

    /// Whether the server judged the question, and would say the same again.
    pub(super) fn is_answer(&self) -> bool {
        matches!(self.code(), Code::InvalidArgument | Code::OutOfRange | Code::FailedPrecondition)
    }

    /// The status that the same call has in JSON.
    pub(super) fn status_of<T>(outcome: &Result<T, Self>) -> StatusCode {
        outcome.as_ref().err().map_or(StatusCode::OK, |problem| http_status(problem.code()))
    }

    pub(super) fn show(&self, context: &Context) -> Markup {
        self.show_within(context, "")
    }

    /// `text` is what a line and a column of the failure refer to.
    pub(super) fn show_within(&self, context: &Context, text: &str) -> Markup {
        let Some(detail) = self.detail() else { return confirmation(context) };
        if detail.reason() == Reason::Unauthenticated {
            return token_form(&context.address, context.is_signed_in);
        }
        if !detail.candidates.is_empty() {
            return candidates(context, detail);
        }
        let may_pass = matches!(self.code(), Code::Unavailable | Code::DeadlineExceeded | Code::Aborted);
        let is_open = detail.reason() == Reason::DependsOnSymbols || detail.is_unsupported;
        html! {
            section.notice.bad[!is_open].open[is_open] role="alert" {
                h2 { (heading(detail)) }
                @if detail.violations.is_empty() { p { (sentence(&detail.message)) } }
                @for violation in detail.violations.iter().take(MAX_ROWS) { p { (sentence(&violation.message)) } }
                (excerpt(text, detail))
                (shapes(detail))
                @if !detail.holds_at.is_empty() && !detail.message.contains("holds at") {
                    p { "It works at " (assignments(&detail.holds_at)) "." }
                }
                @if may_pass || detail.reason() == Reason::SourceNotAllowed {
                    p {
                        @if may_pass { a href=(context.address.link()) { "Try again" } ", or open " } @else { "You can still open " }
                        a href={ (Screen::Start.link()) "#examples" } { "an example that needs no network" } "."
                    }
                }
            }
        }
    }
}

fn heading(detail: &ErrorDetail) -> &'static str {
    match (detail.reason(), Code::from(detail.code)) {
        _ if detail.is_unsupported => "That code is not run here",
        (Reason::DependsOnSymbols, _) => "It depends on the sizes",
        (Reason::Syntax | Reason::UnknownName, _) => "That could not be read",
        (Reason::NoAnswer, _) => "This model gives no answer to that",
        (Reason::InvalidModel, _) => "That is not a model that can be read",
        (Reason::SourceDenied, _) => "That model is private, gated or missing",
        (Reason::Overloaded, _) => "The server is busy",
        (Reason::LimitExceeded | Reason::MessageTooLarge, _) => "That is too large",
        (_, Code::NotFound) => "Not found",
        (_, Code::PermissionDenied) => "Not allowed",
        (_, Code::Unavailable | Code::DeadlineExceeded) => "That could not be reached",
        (_, Code::Internal) => "The server failed",
        _ => "That does not work",
    }
}

fn confirmation(context: &Context) -> Markup {
    let address = &context.address;
    html! {
        form.notice action=(address.screen.link()) {
            (hidden_fields(address))
            @if address.screen == Screen::Start {
                p { "The store is read only when you ask." }
                button { "Show the stored models" }
            } @else {
                h2 { "Ready when you are" }
                p { "This link may come from another site, so the server has not fetched or read anything for it yet." }
                button.primary { "Show the answer" }
            }
        }
    }
}

fn candidates(context: &Context, detail: &ErrorDetail) -> Markup {
    html! {
        section.notice {
            h2 { "Which one?" }
            p { "There are several models here." }
            ul.choices {
                @for candidate in detail.candidates.iter().take(MAX_ROWS) {
                    li {
                        a href=(context.address.clone().with("model", &candidate.uri).link()) { (code(&candidate.uri)) }
                        @if let Some(nbytes) = candidate.nbytes { " " span.aside.whole { (bytes(nbytes)) } }
                    }
                }
            }
        }
    }
}

/// The line of `text` at which the failure is, with the word at its column marked.
fn excerpt(text: &str, detail: &ErrorDetail) -> Markup {
    let from_zero = |position: i32| usize::try_from(position).ok()?.checked_sub(1);
    let line = from_zero(detail.line).and_then(|index| text.split('\n').nth(index));
    let (Some(line), Some(column)) = (line.filter(|line| !line.trim().is_empty()), from_zero(detail.column)) else {
        return html! {};
    };
    let (before, rest) = line.split_at(line.char_indices().nth(column).map_or(line.len(), |(start, _)| start));
    let word_end = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
    let (word, after) = rest.split_at(rest.ceil_char_boundary(word_end.max(1)));
    html! {
        pre.excerpt {
            @if text.trim().contains('\n') { span.aside { "line " (detail.line) "  " } }
            (before) mark { @if word.is_empty() { " " } @else { (word) } } (after)
        }
    }
}

/// The failure's two shapes, lined up at their last dimensions as broadcasting does, with the one at fault marked.
fn shapes(detail: &ErrorDetail) -> Markup {
    let Some(dim) = detail.dim.and_then(|dim| usize::try_from(dim).ok()) else { return html! {} };
    let (tensor, other) = (&detail.shape, &detail.target_shape);
    let rows: &[(&str, &Vec<String>)] = match detail.reason() {
        Reason::ExpandSizeMismatch | Reason::ExpandInferredNewDim => &[("tensor", tensor), ("target", other)],
        Reason::BroadcastMismatch => &[("first", tensor), ("second", other)],
        Reason::NegativeSize => &[("target", other)],
        Reason::ViewNeedsCopy | Reason::IndexOutOfRange | Reason::DynamicSizeAccess => &[("tensor", tensor)],
        // Without a size that was expected there, `dim` may only be the op's argument.
        Reason::InvalidOpArgument if !detail.expected.is_empty() => &[("tensor", tensor)],
        _ => &[],
    };
    let rank = rows.iter().map(|(_, shape)| shape.len()).max().unwrap_or(0);
    html! {
        @if dim < rank {
            .scroll { table.dims {
                tr { th scope="row" { "dimension" } @for dim in 0..rank { th scope="col" { (dim) } } }
                @for (label, shape) in rows {
                    @let missing = rank - shape.len();
                    tr {
                        th scope="row" { (label) }
                        @for _ in 0..missing { td {} }
                        (shape_cells(shape, dim.checked_sub(missing)))
                    }
                }
            } }
        }
    }
}
