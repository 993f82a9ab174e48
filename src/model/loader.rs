//! Moves a file's tensors into a model's weights, by name and expected shape.

use anyhow::Result;

use crate::graph::{DenseId, Filter, Norm, Weights};
use crate::weights::{Element, Tensor, Tensors};

#[cfg(test)]
impl crate::Quantization {
    pub(crate) fn q8_if(wanted: bool) -> Self {
        if wanted { Self::Q8 } else { Self::None }
    }
}

pub(super) fn transposed(values: &[f32], columns: usize) -> Vec<f32> {
    (0..columns).flat_map(|column| values[column..].iter().step_by(columns).copied()).collect()
}

pub(super) struct Loader<'a> {
    pub tensors: &'a Tensors,
    pub weights: Weights,
    quantize: bool,
}

impl<'a> Loader<'a> {
    pub(super) fn new(tensors: &'a Tensors, quantize: bool) -> Self {
        Self { tensors, weights: Weights::default(), quantize }
    }

    pub(super) fn matrix(&self, name: &str, outputs: usize, inputs: usize) -> Result<Tensor> {
        self.tensors.get(&format!("{name}.weight"), &[outputs, inputs])
    }

    pub(super) fn bias(&self, name: &str, outputs: usize) -> Result<Vec<f32>> {
        self.tensors.values(&format!("{name}.bias"), &[outputs])
    }

    pub(super) fn linear(&mut self, name: &str, outputs: usize, inputs: usize) -> Result<DenseId> {
        let parts = vec![self.matrix(name, outputs, inputs)?];
        Ok(self.matmul(name, parts, self.bias(name, outputs)?, inputs))
    }

    /// Adds a matrix that reads rows of `channels` values, quantised if that was asked for.
    pub(super) fn matmul(&mut self, name: &str, parts: Vec<Tensor>, bias: Vec<f32>, channels: usize) -> DenseId {
        let dense = self.weights.add_dense(name, parts, bias);
        if self.quantize {
            self.weights.quantize(dense, channels);
        }
        dense
    }

    pub(super) fn norm(&mut self, name: &str, width: usize, epsilon: f32) -> Result<Norm> {
        let values = [self.tensors.values(&format!("{name}.weight"), &[width])?, self.bias(name, width)?].concat();
        Ok(Norm { table: self.weights.add_table(name, values), epsilon })
    }

    /// Reads a convolution's weights as a matrix whose rows hold tap after tap.
    pub(super) fn conv_matrix(&self, name: &str, outputs: usize, inputs: usize, taps: usize) -> Result<Tensor> {
        let values = self.tensors.values(&format!("{name}.weight"), &[outputs, inputs, taps])?;
        Ok(tap_after_tap(&values, inputs, &vec![1.0; taps]))
    }

    pub(super) fn filter(&mut self, name: &str, taps: usize, width: usize, lookback: usize) -> Result<Filter> {
        let values = self.tensors.values(&format!("{name}.weight"), &[taps, width])?;
        Ok(Filter { table: self.weights.add_table(name, values), taps, lookback })
    }
}

/// From PyTorch's [outputs, inputs, taps] to [outputs, taps × inputs], with a gain for each tap.
pub(super) fn tap_after_tap(values: &[f32], inputs: usize, gains: &[f32]) -> Tensor {
    let columns = inputs * gains.len();
    let mut permuted = Vec::with_capacity(values.len());
    for row in values.chunks(columns) {
        for (tap, gain) in gains.iter().enumerate() {
            permuted.extend(row.chunks_exact(gains.len()).map(|taps| taps[tap] * gain));
        }
    }
    Tensor::from_values(Element::F32, &[values.len() / columns, columns], &permuted)
}
