//! `tensormeta list`

use crate::cli::ask::signature_names;
use crate::cli::client::{Client, ClientOptions};
use crate::cli::error::Result;
use crate::cli::output::tensors::print_tensors;
use crate::cli::output::{FAINT, Output, PLAIN, remark};
use crate::wire::pb;

/// The server lowers this to its limit.
const PAGE_SIZE: i32 = i32::MAX;
/// Rows that are aligned together. A longer list comes as several tables, and takes no more memory.
const TABLE_ROWS: usize = 10_000;

#[derive(clap::Args)]
pub(crate) struct List {
    /// List only the names that start with this
    #[arg(default_value = "", hide_default_value = true)]
    prefix: String,
    /// List signatures instead of tensors
    #[arg(long)]
    signatures: bool,
    #[command(flatten)]
    client: ClientOptions,
}

impl List {
    pub(super) fn run(self, out: &mut Output) -> Result {
        let client = self.client.connect()?;
        if self.signatures { self.list_signatures(&client, out) } else { self.list_tensors(&client, out) }
    }

    fn list_tensors(&self, client: &Client, out: &mut Output) -> Result {
        let mut list = pb::ListTensorsResponse::default();
        loop {
            let prefix = self.prefix.clone();
            let page_token = list.next_page_token;
            let request = pb::ListTensorsRequest { prefix, page_size: PAGE_SIZE, page_token };
            let page = client.call(client.tensors().list_tensors(request))?;
            if list.tensors.len() >= TABLE_ROWS && !page.tensors.is_empty() && !out.is_json() {
                print_tensors(out, "name", &std::mem::take(&mut list.tensors))?;
            }
            list.tensors.extend(page.tensors);
            list.next_page_token = page.next_page_token;
            if list.next_page_token.is_empty() {
                break;
            }
        }
        out.response(&list, |out| match list.tensors.is_empty() {
            true => self.none_found("tensor"),
            false => print_tensors(out, "name", &list.tensors),
        })
    }

    fn list_signatures(&self, client: &Client, out: &mut Output) -> Result {
        let list = pb::ListSignaturesResponse { names: signature_names(client, &self.prefix)?, ..Default::default() };
        out.response(&list, |out| match list.names.is_empty() {
            true => self.none_found("signature"),
            false => list.names.iter().try_for_each(|name| out.line(PLAIN, name)),
        })
    }

    fn none_found(&self, what: &str) -> Result {
        let place = if self.prefix.is_empty() { String::new() } else { format!(" under `{}`", self.prefix) };
        remark(FAINT, "note", &format!("no {what} is stored{place}"));
        Ok(())
    }
}
