//! Start: a field for a model, the stored ones, and examples.

use maud::{Markup, html};

use crate::server::web::page::address::{Address, Screen};
use crate::server::web::page::examples::{self, EXAMPLE_PREFIX};
use crate::server::web::page::layout::{Content, Context};
use crate::server::web::page::problem::Problem;
use crate::server::web::page::visit::Visit;
use crate::server::web::page::widgets::{MAX_ROWS, code, name};
use crate::wire::pb;

pub(super) type Answer = Result<pb::ListSignaturesResponse, Problem>;

pub(super) async fn ask(visit: &mut Visit, address: &Address) -> Answer {
    let page_token = address.typed("after").into();
    visit.ask(&pb::ListSignaturesRequest { page_size: MAX_ROWS as i32, page_token, ..Default::default() }).await
}

pub(super) fn draw(context: &Context, stored: Answer) -> Content {
    let body = html! {
        section.hero {
            h1 { "Will your model fit?" }
            p.lead {
                "Name a model and see how large a batch fits, which inputs it takes and where its memory goes. "
                "Its weights are never downloaded."
            }
            form action=(Screen::Fit.link()) {
                .row {
                    label.field.wide {
                        span { "A model on Hugging Face, by name or link" }
                        input type="text" name="model" placeholder="distilbert/distilgpt2" required autofocus
                            autocapitalize="off" spellcheck="false";
                    }
                    button.primary { "See what fits" }
                }
            }
        }
        section #examples {
            h2 { "Or try an example" }
            ul.tiles {
                @for model in &examples::BUILT_IN {
                    (tile(&format!("{EXAMPLE_PREFIX}{}", model.name), model.title, model.summary, "Needs no network"))
                }
                @for (model, summary) in examples::ON_THE_HUB {
                    (tile(model, model.split('/').nth(1).unwrap_or(model), summary, "From the hub"))
                }
            }
            p { "No model at hand? " a href=(examples::tensors()[0].1.link()) { "Expand a tensor" } " instead." }
        }
        section {
            h2 { "Stored models" }
            @match &stored {
                Ok(stored) => (stored_models(stored)),
                Err(problem) => (problem.show(context)),
            }
        }
    };
    Content { status: Problem::status_of(&stored), title: "Will your model fit?".into(), body }
}

fn tile(model: &str, title: &str, summary: &str, origin: &str) -> Markup {
    html! {
        li { a href=(Address::of(Screen::Fit).with("model", model).link()) {
            strong { (title) } " " span { (summary) } " " small { (origin) }
        } }
    }
}

fn stored_models(stored: &pb::ListSignaturesResponse) -> Markup {
    html! {
        @if stored.names.is_empty() {
            p.aside { "None yet. " (code("tensormeta import MODEL")) " stores one." }
        }
        ul.chips {
            @for stored_name in &stored.names {
                li { a href=(Address::of(Screen::Model).with("model", &format!("@{stored_name}")).link()) { (name(stored_name)) } }
            }
        }
        @if !stored.next_page_token.is_empty() {
            p { a href=(Address::of(Screen::Start).with("after", &stored.next_page_token).link()) { "More stored models" } }
        }
    }
}
