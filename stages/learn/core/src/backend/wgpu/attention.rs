//! Attention, as products over all heads of all sequences at once. Heads are read where they lie.

use arbiter_kernels::attention::Heads;

use super::launch::Wgpu;
use super::product::{Matrices, Products};
use crate::backend::buffer::Buffer;

fn by_head(buffer: &Buffer, heads: Heads) -> Matrices<'_> {
    let stride = heads.count * heads.width;
    Matrices::of(buffer, stride).apart([heads.tokens * stride, heads.width])
}

fn batch(buffer: &Buffer, heads: Heads) -> [usize; 2] {
    [buffer.size() / (heads.tokens * heads.count * heads.width), heads.count]
}

impl Wgpu {
    /// For each head, the product of every token of `left` with every one of `right`.
    pub(super) fn pair_tokens(&self, left: &Buffer, right: &Buffer, heads: Heads) -> Buffer {
        let sizes = [heads.tokens, heads.width, heads.tokens];
        let products =
            Products::of(by_head(left, heads), by_head(right, heads).transposed(), sizes);
        self.multiply(products.batch(batch(left, heads)))
    }

    /// For each head, its matrix of `pairs`, or the transpose of that, times its `values`.
    pub(super) fn mix_tokens(
        &self,
        pairs: &Buffer,
        transposed: bool,
        values: &Buffer,
        heads: Heads,
    ) -> Buffer {
        let Heads { tokens, count, width } = heads;
        let pairs = Matrices::of(pairs, tokens).apart([count * tokens * tokens, tokens * tokens]);
        let pairs = if transposed { pairs.transposed() } else { pairs };
        let products = Products::of(pairs, by_head(values, heads), [tokens, tokens, width]);
        let output = self.empty(values.size());
        self.multiply_into(products.batch(batch(values, heads)), by_head(&output, heads));
        output
    }
}
