//! What surrounds every screen.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use http::StatusCode;
use maud::{DOCTYPE, Markup, html};

use super::address::{Address, Screen};
use super::commands::{self, Command, Endpoint};
use super::sign_in::sign_out_form;

pub(super) struct Asset {
    pub(super) name: &'static str,
    pub(super) media_type: &'static str,
    pub(super) text: &'static str,
    link: String,
}

impl Asset {
    fn new(name: &'static str, media_type: &'static str, text: &'static str) -> Self {
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        Self { name, media_type, text, link: format!("./{name}?{:x}", hasher.finish()) }
    }
}

pub(super) static ASSETS: LazyLock<[Asset; 3]> = LazyLock::new(|| {
    [
        Asset::new("page.css", "text/css; charset=utf-8", include_str!("assets/page.css")),
        Asset::new("page.js", "text/javascript; charset=utf-8", include_str!("assets/page.js")),
        Asset::new("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
    ]
});

/// What a screen is drawn from, beside the responses to its calls.
pub(super) struct Context {
    pub(super) address: Address,
    pub(super) commands: Vec<Command>,
    pub(super) endpoint: Endpoint,
    pub(super) is_signed_in: bool,
}

pub(super) struct Content {
    pub(super) status: StatusCode,
    pub(super) title: String,
    pub(super) body: Markup,
}

pub(super) fn frame(context: &Context, Content { title, body, .. }: Content) -> Markup {
    let [style, script, icon] = &*ASSETS;
    let section = if context.address.screen == Screen::Tensors { Screen::Tensors } else { Screen::Start };
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { (title) " · tensormeta" }
                link rel="stylesheet" href=(style.link);
                link rel="icon" href=(icon.link);
                script src=(script.link) defer {}
            }
            body {
                a.skip href="#main" { "Skip to the content" }
                header {
                    a.brand href=(Screen::Start.link()) { img src=(icon.link) alt="" width="22" height="22"; "tensormeta" }
                    nav aria-label="Sections" {
                        @for screen in [Screen::Start, Screen::Tensors] {
                            a href=(screen.link()) aria-current=[(screen == section).then_some("true")] { (screen.title()) }
                        }
                    }
                }
                main #main {
                    (body)
                    @if !context.commands.is_empty() { (commands::show(&context.commands, &context.endpoint)) }
                }
                footer {
                    p { "tensormeta " (env!("CARGO_PKG_VERSION")) ". This page only reads." }
                    @if context.is_signed_in { (sign_out_form(&context.address)) }
                }
                p #busy role="status" {}
            }
        }
    }
}
