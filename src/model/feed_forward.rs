//! A transformer's feed-forward block, with its norm first.

use crate::graph::{Activation, Builder, DenseId, Norm, Value};

pub(super) struct FeedForward {
    pub norm: Norm,
    pub up: DenseId,
    pub activation: Activation,
    pub down: DenseId,
}

impl FeedForward {
    pub(super) fn build(&self, builder: &mut Builder, x: Value) -> Value {
        let hidden = builder.norm_linear(x, self.norm, self.up, self.activation);
        builder.add_linear(x, hidden, self.down)
    }
}
