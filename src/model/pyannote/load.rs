//! Reads the segmentation model from its ONNX file, under the names that the export gave its weights.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::network::{CLASSES, EPSILON, Pyannote, SINC_FILTERS};
use crate::graph::{DenseId, TableId};
use crate::model::loader::{Loader, tap_after_tap, transposed};
use crate::weights::{Element, Tensor, Tensors, read_onnx};

pub(super) const SINC: &str = "/sincnet/conv1d.0/Concat_2_output_0";
pub(super) const SINC_TAPS: usize = 251;
pub(super) const CHANNELS: usize = 60;
pub(super) const TAPS: usize = 5;
pub(super) const HIDDEN: usize = 128;
/// The number in the name of each LSTM layer's biases. Its weights and recurrent weights have the next two.
pub(super) const LSTMS: [usize; 4] = [783, 826, 869, 912];
/// Where each of our gates lies among ONNX's, which are input, output, forget and cell.
const GATES: [usize; 4] = [0, 2, 3, 1];

impl Pyannote {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let open = || Self::load(&read_onnx(path)?);
        open().with_context(|| format!("cannot load the segmentation model {}", path.display()))
    }

    fn load(tensors: &Tensors) -> Result<Self> {
        ensure!(tensors.find(SINC).is_some(), "it is not onnx-community/pyannote-segmentation-3.0's model.onnx");
        let mut loader = Loader::new(tensors, false);
        let [gain, bias] = ["weight", "bias"].map(|part| tensors.values(&format!("sincnet.wav_norm1d.{part}"), &[1]));
        let filters = tap_after_tap(&tensors.values(SINC, &[SINC_FILTERS, 1, SINC_TAPS])?, 1, &[1.0; SINC_TAPS]);
        let sinc = loader.matmul("sincnet.conv1d.0", vec![filters], vec![0.0; SINC_FILTERS], 1);
        let mut convolutions = vec![(sinc, loader.norm("sincnet.norm1d.0", SINC_FILTERS, EPSILON)?)];
        for (index, inputs) in [(1, SINC_FILTERS), (2, CHANNELS)] {
            let name = format!("sincnet.conv1d.{index}");
            let (matrix, biases) = (loader.conv_matrix(&name, CHANNELS, inputs, TAPS)?, loader.bias(&name, CHANNELS)?);
            let dense = loader.matmul(&name, vec![matrix], biases, inputs);
            convolutions.push((dense, loader.norm(&format!("sincnet.norm1d.{index}"), CHANNELS, EPSILON)?));
        }
        let inputs = |number| if number == LSTMS[0] { CHANNELS } else { 2 * HIDDEN };
        let lstms = LSTMS.map(|number| lstm(&mut loader, number, inputs(number)));
        Ok(Self {
            waveform: [gain?[0], bias?[0]],
            convolutions,
            lstms: lstms.into_iter().collect::<Result<_>>()?,
            linears: [
                linear(&mut loader, "linear.0", 915, [2 * HIDDEN, HIDDEN])?,
                linear(&mut loader, "linear.1", 916, [HIDDEN, HIDDEN])?,
            ],
            classifier: linear(&mut loader, "classifier", 917, [HIDDEN, CLASSES])?,
            // So that segments and turns are the same on every device.
            weights: Arc::new(loader.weights.exact()),
        })
    }
}

fn lstm(loader: &mut Loader, number: usize, inputs: usize) -> Result<(DenseId, TableId)> {
    let name = |offset: usize| format!("onnx::LSTM_{}", number + offset);
    let read = |offset: usize, shape: &[usize], row: usize| {
        let values = loader.tensors.values(&name(offset), shape)?;
        let gates = values
            .chunks(4 * HIDDEN * row)
            .flat_map(|all| GATES.map(|gate| &all[gate * HIDDEN * row..][..HIDDEN * row]));
        anyhow::Ok(Vec::from_iter(gates).concat())
    };
    // Each direction has biases for its inputs, and then for its own outputs.
    let biases = read(0, &[2, 8 * HIDDEN], 1)?;
    let biases =
        biases.chunks(8 * HIDDEN).flat_map(|both| (0..4 * HIDDEN).map(|row| both[row] + both[4 * HIDDEN + row]));
    let matrix = Tensor::from_values(Element::F32, &[8 * HIDDEN, inputs], &read(1, &[2, 4 * HIDDEN, inputs], inputs)?);
    let recurrent = read(2, &[2, 4 * HIDDEN, HIDDEN], HIDDEN)?;
    let recurrent = recurrent.chunks(4 * HIDDEN * HIDDEN).flat_map(|direction| transposed(direction, HIDDEN));
    let dense = loader.matmul(&name(1), vec![matrix], biases.collect(), inputs);
    Ok((dense, loader.weights.add_table(&name(2), recurrent.collect())))
}

/// Its outputs are padded to whole vectors.
fn linear(loader: &mut Loader, name: &str, number: usize, [inputs, outputs]: [usize; 2]) -> Result<DenseId> {
    let values = loader.tensors.values(&format!("onnx::MatMul_{number}"), &[inputs, outputs])?;
    let matrix = Tensor::from_values(Element::F32, &[outputs, inputs], &transposed(&values, outputs));
    let mut biases = loader.bias(name, outputs)?;
    biases.resize(outputs.next_multiple_of(4), 0.0);
    Ok(loader.matmul(name, vec![matrix.padded(biases.len())], biases, inputs))
}
