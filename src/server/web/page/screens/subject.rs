//! The model that a screen is about: how it is found from what was typed, and what all its screens show.

use std::collections::BTreeMap;
use std::path::Path;

use maud::{Markup, html};

use crate::notation::typed::integer;
use crate::server::web::page::address::{Address, MAX_SIZE_FIELDS, Screen};
use crate::server::web::page::examples::{BUILT_IN, BuiltIn, EXAMPLE_PREFIX};
use crate::server::web::page::layout::{Content, Context};
use crate::server::web::page::problem::Problem;
use crate::server::web::page::visit::Visit;
use crate::server::web::page::widgets::{input, name, size_field};
use crate::source::{is_remote, without_secrets};
use crate::wire::pb::model_source::Source;
use crate::wire::pb::{self, Reason};

const TABS: [Screen; 4] = [Screen::Fit, Screen::Model, Screen::Memory, Screen::Request];
/// A number is parsed before the visitor's token is checked, so it must be quick to parse.
const MAX_NUMBER_BYTES: usize = 64;

pub(super) struct Subject {
    /// The call that found the model.
    pub(super) request: pb::InspectModelRequest,
    pub(super) facts: pb::InspectModelResponse,
}

impl Subject {
    /// Tries each thing that the address may mean, until one exists.
    pub(super) async fn find(visit: &mut Visit, address: &Address) -> Result<Self, Problem> {
        let include_example = address.screen == Screen::Request && address.get("inputs").is_none();
        let (first, second) = meanings(address.typed("model"));
        let inspect = |source| {
            let model = Some(pb::ModelSource { source: Some(source), ..Default::default() });
            pb::InspectModelRequest { model, include_example, ..Default::default() }
        };
        let mut request = inspect(first);
        let mut outcome = visit.look_up(&request).await;
        // Text that cannot be a stored name is not one, and the hub is of use even while the store is down.
        let is_not_stored = |problem: &Problem| {
            matches!(problem.reason(), Some(Reason::NotFound | Reason::InvalidField | Reason::StoreUnavailable))
        };
        if let Some(second) = second
            && outcome.as_ref().is_err_and(is_not_stored)
        {
            request = inspect(second);
            outcome = visit.look_up(&request).await;
        }
        Ok(Self { request, facts: outcome? })
    }

    pub(super) fn source(&self) -> Option<pb::ModelSource> {
        self.request.model.clone()
    }

    /// The sizes that a request sets, in the order of the inputs.
    pub(super) fn symbols(&self) -> Vec<&str> {
        let mut symbols = Vec::new();
        for port in self.facts.signature.iter().flat_map(|signature| &signature.inputs) {
            let Some(pb::port::Source::Spec(spec)) = &port.source else { continue };
            let words = spec.sym_shape.iter().flat_map(|size| size.split(|c: char| !c.is_alphanumeric() && c != '_'));
            for word in words.filter(|word| spec.symbols.iter().any(|symbol| symbol.name == *word)) {
                if symbols.len() == MAX_SIZE_FIELDS {
                    return symbols;
                }
                if !symbols.contains(&word) {
                    symbols.push(word);
                }
            }
        }
        symbols
    }
}

/// What the text names, and what it names if there is no such thing. A stored model comes first, so that its name is
/// never sent to the hub.
fn meanings(typed: &str) -> (Source, Option<Source>) {
    let text = unquoted(typed);
    if let Some(example) = built_in(text) {
        (Source::ConfigJson(example.config_json.split_whitespace().collect()), None)
    } else if text.starts_with('{') {
        (Source::ConfigJson(text.into()), None)
    } else if let Some(stored) = text.strip_prefix('@') {
        (Source::Name(stored.into()), None)
    } else if is_link(text) || text.starts_with(['.', '/']) {
        (Source::Uri(text.into()), None)
    } else {
        (Source::Name(text.into()), Some(Source::Uri(format!("hf://{text}"))))
    }
}

/// A name is often copied from code or from a chat, with what surrounded it there.
fn unquoted(typed: &str) -> &str {
    typed.trim_matches(|c: char| c.is_whitespace() || "\"'`<>“”‘’\u{200b}\u{feff}".contains(c))
}

fn is_link(text: &str) -> bool {
    is_remote(Path::new(text))
}

fn built_in(text: &str) -> Option<&'static BuiltIn> {
    let name = text.strip_prefix(EXAMPLE_PREFIX)?;
    BUILT_IN.iter().find(|example| example.name == name)
}

fn title(typed: &str) -> String {
    let text = unquoted(typed);
    if let Some(example) = built_in(text) {
        return example.title.into();
    }
    if text.starts_with('{') {
        return "A config.json".into();
    }
    let shown = without_secrets(Path::new(text));
    let prefixes = ["@", "hf://", "https://huggingface.co/", "https://hf.co/"];
    name(prefixes.iter().find_map(|prefix| shown.strip_prefix(prefix)).unwrap_or(&shown))
}

/// Reads a number with `parse`, whose error is advice.
pub(super) fn number(label: &str, typed: &str, parse: fn(&str) -> Result<i64, &'static str>) -> Result<i64, Problem> {
    let outcome = if typed.len() <= MAX_NUMBER_BYTES { parse(typed.trim()) } else { Err("it is too long") };
    outcome.map_err(|advice| Problem::mistyped(label, typed, advice))
}

/// The values that the address gives to symbols.
pub(super) fn bindings(address: &Address) -> Result<BTreeMap<String, i64>, Problem> {
    address.sizes().map(|(symbol, typed)| Ok((symbol.to_owned(), number(symbol, typed, size)?))).collect()
}

/// The page writes 4,096, so it reads that too.
fn size(text: &str) -> Result<i64, &'static str> {
    let mut groups = text.split(',');
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let has_thousands =
        groups.next().is_some_and(is_digits) && groups.all(|group| group.len() == 3 && is_digits(group));
    if has_thousands { integer(&text.replace(',', "")) } else { integer(text) }
}

/// A field for each of the model's `symbols`, and for any other that the address has.
pub(super) fn size_fields<'a>(
    address: &'a Address,
    mut symbols: Vec<&'a str>,
    placeholder: impl Fn(&str) -> String,
) -> Markup {
    for (symbol, _) in address.sizes() {
        if !symbols.contains(&symbol) {
            symbols.push(symbol);
        }
    }
    html! { @for symbol in symbols { (size_field(address, symbol, &placeholder(symbol))) } }
}

/// Carries the model along in a screen's form. If it could not be read, it can be corrected there.
pub(super) fn model_field(address: &Address, is_found: bool) -> Markup {
    html! {
        @if is_found {
            input type="hidden" name="model" value=(address.typed("model"));
        } @else {
            label.field { span { "Model" } (input(address, "model", "org/name")) }
        }
    }
}

/// Puts the model's name and its tabs above `body`.
pub(super) fn framed<T>(context: &Context, outcome: &Result<T, Problem>, body: Markup) -> Content {
    let address = &context.address;
    let title = title(address.typed("model"));
    let body = html! {
        h1 { (title) }
        nav.tabs aria-label="Questions about the model" {
            @for screen in TABS {
                @let is_current = screen == address.screen;
                a href=(address.turn_to(screen).link()) aria-current=[is_current.then_some("page")] { (screen.title()) }
            }
        }
        (body)
    };
    Content { status: Problem::status_of(outcome), title: format!("{} · {title}", address.screen.title()), body }
}
