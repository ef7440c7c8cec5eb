//! A tensor as the shortest literal that reads back as the same descriptor.

use std::collections::BTreeSet;
use std::fmt::Display;

use crate::engine::context::Context;
use crate::engine::symbolic::{Declaration, Name, Size};
use crate::engine::tensor::{MemoryFormat, Tensor, format_strides};
use crate::engine::wording::{joined, listed};

fn tuple<T: Display>(items: &[T]) -> String {
    format!("({}{})", joined(items), if items.len() == 1 { "," } else { "" })
}

pub(crate) fn tensor_text(cx: &Context, tensor: &Tensor) -> String {
    let mut declared = BTreeSet::new();
    // A symbol's range as text. `None` if the range is the default, or was printed already.
    let mut range_of = |name: &Name| {
        let range = cx.scope.get(name).filter(|_| declared.insert(name.clone()))?;
        let symbol = Declaration { name: name.clone(), min: Some(range.min).filter(|&min| min != 1), max: range.max };
        symbol.min.or(symbol.max).map(|_| symbol.to_string())
    };
    let sizes =
        tensor.shape().iter().map(|size| size.as_symbol().and_then(&mut range_of).unwrap_or_else(|| size.to_string()));
    let mut text = format!("{}{}", tensor.dtype.short_name(), listed(&sizes.collect::<Vec<_>>()));

    let layout = &tensor.layout;
    let mut options = Vec::new();
    let gives_strides = |format: &MemoryFormat| {
        format_strides(cx, &layout.shape, *format).is_ok_and(|strides| strides == layout.strides)
    };
    if !tensor.kept_order.is_empty() {
        options.push(format!("dim_order={}", tuple(&tensor.kept_order)));
    } else if !gives_strides(&MemoryFormat::Contiguous) {
        options.push(match MemoryFormat::channels_last(tensor.rank()).filter(gives_strides) {
            Some(format) => format!("memory_format={}", format.name()),
            None => format!("strides={}", tuple(&layout.strides)),
        });
    }
    if layout.offset != Size::ZERO {
        options.push(format!("offset={}", layout.offset));
    }
    if let Some(buffer) = &tensor.buffer
        && tensor.storage_nbytes(cx).ok().flatten().as_ref() != Some(buffer)
    {
        options.push(format!("buffer={buffer}"));
    }
    let ranges: Vec<_> = tensor.symbols().into_iter().filter_map(range_of).collect();
    if !ranges.is_empty() {
        options.push(format!("symbols={}", tuple(&ranges)));
    }
    if !options.is_empty() {
        text += &format!("({})", joined(&options));
    }
    text
}
