//! `tensormeta summary`

use std::cmp::Reverse;

use crate::cli::client::{Client, ClientOptions};
use crate::cli::error::Result;
use crate::cli::output::tensors::totals;
use crate::cli::output::units::{bar, bytes, count, natural_order, quantity};
use crate::cli::output::{ACCENT, Output, STRONG, Table, show_diagnostics};
use crate::wire::pb;

#[derive(clap::Args)]
pub(crate) struct Summary {
    /// A model's name, or the start of the names to add up. Left out, everything
    #[arg(default_value = "", hide_default_value = true)]
    prefix: String,
    /// Group by this many parts of the name. The default reaches the layers' numbers
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(0..))]
    depth: Option<i32>,
    #[command(flatten)]
    client: ClientOptions,
}

impl Summary {
    pub(super) fn run(self, out: &mut Output) -> Result {
        let client = self.client.connect()?;
        let (prefix, names) = choose_prefix(&client, self.prefix)?;
        // With no prefix, the groups are the models.
        let group_depth = self.depth.unwrap_or(if prefix.is_empty() { 1 } else { layer_depth(&names) });
        let request = pb::SummarizeTensorsRequest { prefix: prefix.clone(), group_depth };
        let response = client.call(client.tensors().summarize_tensors(request))?;
        let total = response.total.clone().unwrap_or_default();
        show_diagnostics(&response.diagnostics);
        out.response(&response, |out| {
            out.labelled(STRONG, if prefix.is_empty() { "all" } else { &prefix }, &totals(&total))?;
            let mut by_dtype = Vec::from_iter(&response.by_dtype);
            let mut by_group = Vec::from_iter(&response.by_group);
            by_dtype.sort_by_key(|(_, totals)| Reverse(most_bytes(totals)));
            by_group.sort_by_cached_key(|(name, _)| natural_order(name));
            print_groups(out, "dtype", &by_dtype, &total)?;
            print_groups(out, "group", &by_group, &total)
        })
    }
}

/// The prefix to add up, and some of the names after it. `gpt2` means `gpt2/` if there is such a
/// model, so that `gpt2-large/` stays out.
fn choose_prefix(client: &Client, typed: String) -> Result<(String, Vec<String>)> {
    let sample = |prefix: String| -> Result<_> {
        let request = pb::ListTensorsRequest { prefix: prefix.clone(), page_size: 1000, ..Default::default() };
        let tensors = client.call(client.tensors().list_tensors(request))?.tensors;
        let names: Vec<_> =
            tensors.iter().filter_map(|tensor| Some(tensor.name.strip_prefix(&prefix)?.into())).collect();
        Ok((prefix, names))
    };
    if !typed.is_empty() && !typed.ends_with('/') {
        let (prefix, names) = sample(format!("{typed}/"))?;
        if !names.is_empty() {
            return Ok((prefix, names));
        }
    }
    sample(typed)
}

/// How many parts a typical name has up to its first number: 3 for `transformer.h.0.attn.bias`.
fn layer_depth(names: &[String]) -> i32 {
    let depth = |name: &String| {
        (1..).zip(name.split(['.', '/'])).find_map(|(depth, part)| part.parse::<u32>().ok().and(Some(depth)))
    };
    let mut depths: Vec<i32> = names.iter().filter_map(depth).collect();
    depths.sort_unstable();
    depths.get(depths.len() / 2).copied().unwrap_or(1)
}

fn most_bytes(totals: &pb::TensorTotals) -> Option<i64> {
    totals.nbytes.as_ref()?.upper_bound
}

fn print_groups(
    out: &mut Output,
    heading: &str,
    groups: &[(&String, &pb::TensorTotals)],
    total: &pb::TensorTotals,
) -> Result {
    let Some(largest) = groups.iter().map(|(_, totals)| most_bytes(totals).unwrap_or(0)).max() else { return Ok(()) };
    let mut table = Table::new(&[heading, ">tensors", ">bytes", ">share"]);
    for (name, totals) in groups {
        let share = match (most_bytes(totals), most_bytes(total)) {
            (Some(part), Some(whole @ 1..)) => format!("{:.1}%", 100.0 * part as f64 / whole as f64),
            _ => String::new(),
        };
        let cells = [name, &count(totals.count), &quantity(totals.nbytes.as_ref(), bytes), &share];
        table.marked_row(cells, ACCENT, &bar(most_bytes(totals).unwrap_or(0), largest));
    }
    out.blank()?;
    table.print(out)
}
