//! `ListTensors` and `ListSignatures`. A page token holds the last name given, so any replica can go on from it.

use std::ops::ControlFlow;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use prost::Message;

use super::context::Context;
use super::limits::{MAX_PAGE_SIZE, MAX_RESPONSE_BYTES};
use super::rows::decode_tensor;
use crate::engine::Budget;
use crate::engine::limits::{MAX_QUESTION_STEPS, MAX_STEPS};
use crate::questions::{check_name, check_prefix};
use crate::store::{MAX_NAME_BYTES, NameRange, Table};
use crate::wire::Failure;
use crate::wire::pb::{self, Reason};

const DEFAULT_PAGE_SIZE: u32 = 1000;

// So a page of names alone need not be cut by bytes.
const _: () = assert!(MAX_PAGE_SIZE as usize * (MAX_NAME_BYTES + 3) <= MAX_RESPONSE_BYTES);

/// A page ends once it has taken this many steps, since one more row could take two questions' worth.
const PAGE_STEPS: u64 = MAX_STEPS - 2 * MAX_QUESTION_STEPS;

#[derive(Default)]
struct Page {
    tensors: Vec<pb::NamedTensor>,
    bytes: usize,
    steps: u64,
    has_more: bool,
}

pub(crate) async fn list_tensors(
    context: &Context,
    request: pb::ListTensorsRequest,
) -> Result<pb::ListTensorsResponse, Failure> {
    let listing = Listing { table: Table::Tensors, prefix: &request.prefix };
    let names = listing.rest(&request.page_token)?;
    let size = page_size(request.page_size)?;
    let add = move |page: &mut Page, name: &str, value: &[u8]| -> Result<_, Failure> {
        // The row past the page is the last of the scan, which ends more cheaply by itself than by a break.
        if page.tensors.len() == size as usize {
            page.has_more = true;
            return Ok(ControlFlow::Continue(()));
        }
        if page.steps >= PAGE_STEPS {
            page.has_more = true;
            return Ok(ControlFlow::Break(()));
        }
        let reading = Budget::default();
        let measuring = Budget::default();
        let tensor = pb::NamedTensor::of(name.to_owned(), &decode_tensor(name, value, &reading)?, &measuring)?;
        page.steps += reading.used() + measuring.used();
        let length = tensor.encoded_len();
        page.bytes += 1 + prost::length_delimiter_len(length) + length;
        if page.bytes > MAX_RESPONSE_BYTES && !page.tensors.is_empty() {
            page.has_more = true;
            return Ok(ControlFlow::Break(()));
        }
        page.tensors.push(tensor);
        Ok(ControlFlow::Continue(()))
    };
    let page = context.store.scan_tensors(names, Some(size + 1), Page::default(), add).await?;
    let last = page.tensors.last().filter(|_| page.has_more);
    let next_page_token = last.map(|last| listing.token(&last.name)).unwrap_or_default();
    Ok(pb::ListTensorsResponse { tensors: page.tensors, next_page_token })
}

pub(crate) async fn list_signatures(
    context: &Context,
    request: pb::ListSignaturesRequest,
) -> Result<pb::ListSignaturesResponse, Failure> {
    let listing = Listing { table: Table::Signatures, prefix: &request.prefix };
    let names = listing.rest(&request.page_token)?;
    let size = page_size(request.page_size)?;
    let mut names = context.store.list_signatures(names, size + 1).await?;
    let has_more = names.len() > size as usize;
    names.truncate(size as usize);
    let next_page_token = names.last().filter(|_| has_more).map(|last| listing.token(last)).unwrap_or_default();
    Ok(pb::ListSignaturesResponse { names, next_page_token })
}

fn page_size(asked: i32) -> Result<u32, Failure> {
    match u32::try_from(asked) {
        Ok(0) => Ok(DEFAULT_PAGE_SIZE),
        Ok(size) => Ok(size.min(MAX_PAGE_SIZE)),
        Err(_) => {
            let message = format!("page_size is {asked}; give 1 to {MAX_PAGE_SIZE}, or 0 for {DEFAULT_PAGE_SIZE}");
            Err(Failure::new(Reason::InvalidField, message).subject("page_size"))
        }
    }
}

struct Listing<'a> {
    table: Table,
    prefix: &'a str,
}

impl Listing<'_> {
    /// The names that follow the page that gave `token`.
    fn rest(&self, token: &str) -> Result<NameRange, Failure> {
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
            Failure::new(Reason::InvalidField, message).subject("page_token")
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

    /// Tells a token that was cut short, or is from another listing, which would otherwise skip or repeat names.
    fn checksum(&self, last: &str) -> [u8; 4] {
        let mut crc = flate2::Crc::new();
        crc.update([self.table.noun(), self.prefix, last].join("\n").as_bytes());
        crc.sum().to_be_bytes()
    }
}
