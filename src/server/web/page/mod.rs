//! The page that a browser gets.
//!
//! The page is a client of this server that lives in its process. A screen reads its question from the `address`, asks
//! it through a `visit`, and draws the response. So it has the tokens, limits and workers of any other caller, and it
//! shows nothing that the `commands` beside an answer do not give.

mod address;
mod commands;
mod examples;
mod layout;
mod plot;
mod problem;
mod provenance;
mod routes;
mod screens;
mod sign_in;
mod visit;
mod widgets;

pub(super) use routes::{screen_routes, sign_in_route};
pub(crate) use visit::Site;
