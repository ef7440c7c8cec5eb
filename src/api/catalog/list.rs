//! Lists tensors and signatures by pages. A page token holds the last name given, so any replica can go on from it.

use std::ops::ControlFlow;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::context::Context;
use super::limits::{MAX_PAGE_SIZE, MAX_RESPONSE_BYTES};
use super::rows::read_tensor;
use crate::api::error::Error;
use crate::api::inspect::NamedTensor;
use crate::api::session::{check_name, check_prefix};
use crate::engine::Budget;
use crate::engine::limits::{MAX_QUESTION_STEPS, MAX_STEPS};
use crate::store::{MAX_NAME_BYTES, NameRange, Table};

const DEFAULT_PAGE_SIZE: u32 = 1000;

// So a page of names alone need not be cut by bytes.
const _: () = assert!(MAX_PAGE_SIZE as usize * (MAX_NAME_BYTES + 3) <= MAX_RESPONSE_BYTES);

/// A page ends once it has taken this many steps, since one more row could take two questions' worth.
const PAGE_STEPS: u64 = MAX_STEPS - 2 * MAX_QUESTION_STEPS;

pub(crate) struct PageRequest<'a> {
    pub(crate) prefix: &'a str,
    /// 0 picks a default, and a size above the limit is lowered to it.
    pub(crate) size: i32,
    /// The `next_token` of the page before. Empty for the first page.
    pub(crate) token: &'a str,
}

pub(crate) struct Page<T> {
    /// In byte order of their names.
    pub(crate) items: Vec<T>,
    /// Empty on the last page.
    pub(crate) next_token: String,
}

/// A page of tensors while it fills.
struct Scan<T> {
    items: Vec<T>,
    last_name: String,
    bytes: usize,
    steps: u64,
    has_more: bool,
}

/// A page is also cut by its bytes. So `present` gives each tensor in the form that is sent, with its bytes in that form.
pub(crate) async fn list_tensors<T: Send + 'static>(
    context: &Context,
    request: PageRequest<'_>,
    present: fn(NamedTensor) -> (T, usize),
) -> Result<Page<T>, Error> {
    let listing = Listing { table: Table::Tensors, prefix: request.prefix };
    let names = listing.rest(request.token)?;
    let size = page_size(request.size)?;
    let add = move |scan: &mut Scan<T>, name: &str, row: &[u8]| -> Result<_, Error> {
        // The row past the page is the last of the scan, which ends more cheaply by itself than by a break.
        if scan.items.len() == size as usize {
            scan.has_more = true;
            return Ok(ControlFlow::Continue(()));
        }
        if scan.steps >= PAGE_STEPS {
            scan.has_more = true;
            return Ok(ControlFlow::Break(()));
        }
        let reading = Budget::default();
        let measuring = Budget::default();
        let (item, bytes) = present(NamedTensor::measure(name.into(), read_tensor(name, row, &reading)?, &measuring)?);
        scan.steps += reading.used() + measuring.used();
        scan.bytes += bytes;
        if scan.bytes > MAX_RESPONSE_BYTES && !scan.items.is_empty() {
            scan.has_more = true;
            return Ok(ControlFlow::Break(()));
        }
        scan.items.push(item);
        name.clone_into(&mut scan.last_name);
        Ok(ControlFlow::Continue(()))
    };
    let empty = Scan { items: Vec::new(), last_name: String::new(), bytes: 0, steps: 0, has_more: false };
    let scan = context.store.scan_tensors(names, Some(size + 1), empty, add).await?;
    let next_token = if scan.has_more { listing.token(&scan.last_name) } else { String::new() };
    Ok(Page { items: scan.items, next_token })
}

pub(crate) async fn list_signatures(context: &Context, request: PageRequest<'_>) -> Result<Page<String>, Error> {
    let listing = Listing { table: Table::Signatures, prefix: request.prefix };
    let names = listing.rest(request.token)?;
    let size = page_size(request.size)?;
    let mut items = context.store.list_signatures(names, size + 1).await?;
    let has_more = items.len() > size as usize;
    items.truncate(size as usize);
    let next_token = match items.last() {
        Some(last) if has_more => listing.token(last),
        _ => String::new(),
    };
    Ok(Page { items, next_token })
}

fn page_size(asked: i32) -> Result<u32, Error> {
    match u32::try_from(asked) {
        Ok(0) => Ok(DEFAULT_PAGE_SIZE),
        Ok(size) => Ok(size.min(MAX_PAGE_SIZE)),
        Err(_) => {
            let message = format!("page_size is {asked}; give 1 to {MAX_PAGE_SIZE}, or 0 for {DEFAULT_PAGE_SIZE}");
            Err(Error::invalid(message).subject("page_size"))
        }
    }
}

struct Listing<'a> {
    table: Table,
    prefix: &'a str,
}

impl Listing<'_> {
    /// The names that follow the page that gave `token`.
    fn rest(&self, token: &str) -> Result<NameRange, Error> {
        check_prefix(self.prefix)?;
        let names = NameRange::with_prefix(self.prefix);
        if token.is_empty() {
            return Ok(names);
        }
        let last = self.last_name(token.trim()).ok_or_else(|| {
            let message = format!(
                "page_token is not from a listing of {}s with the prefix {:?}; \
                 send next_page_token as it came, with the same prefix, or leave it out to start again",
                self.table.noun(),
                self.prefix
            );
            Error::invalid(message).subject("page_token")
        })?;
        Ok(names.after(&last))
    }

    fn token(&self, last: &str) -> String {
        URL_SAFE_NO_PAD.encode([&self.checksum(last), last.as_bytes()].concat())
    }

    fn last_name(&self, token: &str) -> Option<String> {
        let bytes = URL_SAFE_NO_PAD.decode(token).ok()?;
        let (checksum, last) = bytes.split_first_chunk()?;
        let last = str::from_utf8(last).ok()?;
        (check_name(last).is_ok() && *checksum == self.checksum(last)).then(|| last.to_owned())
    }

    /// Detects a token that was cut short or is from another listing. Such a token would skip or repeat names.
    fn checksum(&self, last: &str) -> [u8; 4] {
        let mut crc = flate2::Crc::new();
        crc.update([self.table.noun(), self.prefix, last].join("\n").as_bytes());
        crc.sum().to_be_bytes()
    }
}
