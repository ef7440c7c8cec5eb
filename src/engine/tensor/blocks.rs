//! ggml's block types. A block is stored as one, so no layout may begin, end or step inside one.

use super::dtype::{Block, Dtype};
use super::layout::Layout;
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::symbolic::{Condition, Size};

/// The conditions under which the layout's rows are whole blocks, each with the message for where it fails.
pub(crate) fn whole_block_rules(cx: &Context, dtype: Dtype, layout: &Layout) -> Result<Vec<(Condition, String)>> {
    let Some(Block { elements, .. }) = dtype.block() else { return Ok(Vec::new()) };
    let rule = |condition, fault: String| (condition, format!("{dtype} comes in blocks of {elements}, but {fault}"));
    let (Some((size, outer_sizes)), Some(stride)) = (layout.shape.split_last(), layout.strides.last()) else {
        return Ok(vec![rule(false.into(), "a scalar is one element".into())]);
    };
    let block = Size::from(elements);
    let is_whole = |count: &Size| Condition::equal(&cx.mul(&cx.quotient(count, &block)?, &block)?, count);
    let is_empty = Condition::try_any(layout.shape.iter().map(|size| Condition::is(size, 0)))?;
    let unless_empty = |condition: Condition, fault| rule(is_empty.clone().or(condition), fault);
    let mut rules = vec![
        rule(is_whole(size)?, format!("the last size is {size}, which cuts one")),
        unless_empty(Condition::is(stride, 1)?, format!("the last stride is {stride}, which splits them up")),
        unless_empty(is_whole(&layout.offset)?, format!("the offset is {}, which cuts one", layout.offset)),
    ];
    for (dim, (size, stride)) in outer_sizes.iter().zip(&layout.strides).enumerate() {
        let fault = format!("the stride of dimension {dim} is {stride}, which cuts one");
        rules.push(unless_empty(Condition::is(size, 1)?.or(is_whole(stride)?), fault));
    }
    Ok(rules)
}
