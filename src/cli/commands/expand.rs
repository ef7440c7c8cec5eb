//! `tensormeta expand`

use crate::cli::arguments::{Bindings, Symbols};
use crate::cli::ask::{ask, unexpected_answer};
use crate::cli::client::ClientOptions;
use crate::cli::error::{Error, Result};
use crate::cli::output::tensors::add_layout;
use crate::cli::output::{Output, STRONG, Table};
use crate::engine::{Budget, Declaration};
use crate::wire::pb::{self, answer, question};
use crate::wire::{decode_spec, encode_declaration};

#[derive(clap::Args)]
pub(crate) struct Expand {
    /// A tensor such as 'f32[3, 1]', or with --server a stored name
    tensor: String,
    /// The target, such as 3,4 or '[batch<=8, -1, 4]'. -1 keeps a size
    #[arg(allow_hyphen_values = true)]
    shape: String,
    #[command(flatten)]
    symbols: Symbols,
    #[command(flatten)]
    bindings: Bindings,
    #[command(flatten)]
    client: ClientOptions,
}

impl Expand {
    pub(super) fn run(self, out: &mut Output) -> Result {
        if self.shape.starts_with("--") {
            return Err(Error::Usage(format!("`{}` is not a shape; write one such as 3,4", self.shape)));
        }
        let tensor = self.bindings.apply_to(&self.tensor)?;
        let symbols = self.symbols.encode();
        let mut request = pb::ValidateExpandRequest { tensor, symbols, ..Default::default() };
        for size in sizes(&self.shape) {
            match size.parse::<Declaration>() {
                Ok(symbol) if size.contains(['<', '>']) => {
                    request.sym_shape.push(symbol.name.to_string());
                    request.symbols.push(encode_declaration(&symbol));
                }
                _ => request.sym_shape.push(size.into()),
            }
        }
        let locate = |error: Error| if error.subject().contains("shape") { error } else { error.within(&self.tensor) };
        match ask(&self.client, question::Kind::ValidateExpand(request)).map_err(locate)? {
            answer::Kind::ValidateExpand(response) => out.response(&response, |out| print(out, &response)),
            _ => Err(unexpected_answer()),
        }
    }
}

/// The items of `3, 4`, `[3, 4]`, `(3, min(n, 4),)` or `torch.Size([3, 4])`.
fn sizes(shape: &str) -> Vec<&str> {
    let mut shape = shape.trim().trim_start_matches("torch.Size");
    for _ in 0..2 {
        shape = unwrap_brackets(shape).map_or(shape, str::trim);
    }
    let mut depth = 0;
    let is_separator = |c| {
        depth += depth_change(c);
        c == ',' && depth == 0
    };
    shape.split_terminator(is_separator).map(str::trim).collect()
}

/// What a pair of brackets around the whole text holds. `(a + b)*(c + d)` has no such pair.
fn unwrap_brackets(text: &str) -> Option<&str> {
    let inside = |open, close| text.strip_prefix(open)?.strip_suffix(close);
    let inner = inside('[', ']').or_else(|| inside('(', ')'))?;
    let depth = inner.chars().try_fold(0, |depth, c| Some(depth + depth_change(c)).filter(|&depth| depth >= 0));
    depth.map(|_| inner)
}

fn depth_change(c: char) -> i64 {
    i64::from(matches!(c, '(' | '[')) - i64::from(matches!(c, ')' | ']'))
}

fn print(out: &mut Output, response: &pb::ValidateExpandResponse) -> Result {
    let spec = response.spec.as_ref().ok_or_else(unexpected_answer)?;
    let mut table = Table::new(&[]);
    add_layout(&mut table, spec);
    out.line(STRONG, &decode_spec(spec, &Budget::default())?.to_string())?;
    out.blank()?;
    table.print(out)
}
