//! From an address to its screen.

use axum::response::Response;

use super::{fit, memory, overview, request, start, tensors};
use crate::server::web::page::address::{Address, Screen};
use crate::server::web::page::visit::Visit;
use crate::wire::Failure;

pub(in crate::server::web::page) async fn show(mut visit: Visit, address: Address) -> Result<Response, Failure> {
    macro_rules! show {
        ($screen:ident, $address:expr) => {{
            let address = $address;
            let answer = $screen::ask(&mut visit, &address).await;
            visit.draw(address, move |context| $screen::draw(context, answer)).await
        }};
    }
    match address.screen {
        Screen::Start => show!(start, address),
        Screen::Tensors => show!(tensors, address),
        _ if address.get("model").is_none() => show!(start, Address::of(Screen::Start)),
        Screen::Model => show!(overview, address),
        Screen::Fit => show!(fit, address),
        Screen::Memory => show!(memory, address),
        Screen::Request => show!(request, address),
    }
}
