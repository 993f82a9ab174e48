//! Reads CAM++ from its PyTorch archive, and folds each batch norm into the matmul before it, where there is one.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::network::{Block, CamPlusPlus, Conv, HEAD_CHANNELS, Layer, Residual};
use crate::Quantization;
use crate::audio::features::MEL_BINS;
use crate::graph::{DenseId, Excitation, Stencil, TableId, Taps};
use crate::model::loader::{Loader, transposed};
use crate::weights::{Element, NotFinite, Tensor, Tensors, read_pytorch};

const EPSILON: f32 = 1e-5;
const THREE: Taps = Taps { count: 3, ..Taps::ONE };
/// The head halves the frequencies three times.
const HEAD_BINS: usize = MEL_BINS / 8;
/// The first convolution takes this many frequencies as the channels of one bin, since kernels read whole vectors.
const GROUPED_BINS: usize = 4;
/// The layers and the dilation of each block.
const BLOCKS: [(usize, usize); 3] = [(12, 1), (24, 2), (16, 2)];
const FIRST_CHANNELS: usize = 128;
const BOTTLENECK: usize = 128;
const GROWTH: usize = 32;

/// A matmul's weights, a row for each output, and its biases.
struct Matmul {
    weights: Vec<f32>,
    biases: Vec<f32>,
}

struct Reader<'a>(Loader<'a>);

impl CamPlusPlus {
    pub(crate) fn open(path: &Path, quantization: Quantization) -> Result<Self> {
        let open = || Self::load(&read_pytorch(path)?, quantization != Quantization::None);
        open().with_context(|| format!("cannot load the speaker model {}", path.display()))
    }

    fn load(tensors: &Tensors, quantize: bool) -> Result<Self> {
        ensure!(tensors.find("xvector.block1.tdnnd1.cam_layer.linear_local.weight").is_some(), "it is not CAM++");
        let mut reader = Reader(Loader::new(tensors, quantize));
        let first = reader.first_conv()?;
        let residuals = ["layer1.0", "layer1.1", "layer2.0", "layer2.1"].map(|name| reader.residual(name));
        let residuals = residuals.into_iter().collect::<Result<_>>()?;
        let last = reader.head_conv("head.conv2", "head.bn2", THREE, 2)?;
        let tdnn = reader.tdnn()?;
        let (mut blocks, mut channels) = (Vec::new(), FIRST_CHANNELS);
        for index in 0..BLOCKS.len() {
            blocks.push(reader.block(index, channels)?);
            channels = blocks[index].channels / 2;
        }
        let size = tensors.rows("xvector.dense.linear.weight")?;
        let matmul = reader.matmul("xvector.dense.linear", &[size, 2 * channels, 1])?;
        let matmul = matmul.then(&reader.standardiser("xvector.dense.nonlinear.batchnorm", size)?);
        // Its few rows cost nothing in floats, and no later layer averages its rounding out.
        let embedding = reader.add("xvector.dense.linear", matmul, 1);
        Ok(Self { weights: Arc::new(reader.0.weights), first, residuals, last, tdnn, blocks, embedding })
    }
}

impl Matmul {
    /// Followed by an affine map: its gains, and then its biases.
    fn then(mut self, map: &[f32]) -> Self {
        let (gains, biases) = map.split_at(self.biases.len());
        let depth = self.weights.len() / gains.len();
        for (row, gain) in self.weights.chunks_mut(depth).zip(gains) {
            row.iter_mut().for_each(|weight| *weight *= gain);
        }
        Self { biases: biases.to_vec(), ..self }
    }

    /// From [outputs, groups, members] to [outputs, members, groups].
    fn transposed(self, groups: usize) -> Self {
        let depth = self.weights.len() / self.biases.len();
        Self { weights: self.weights.chunks(depth).flat_map(|row| transposed(row, depth / groups)).collect(), ..self }
    }
}

impl Reader<'_> {
    fn matmul(&self, name: &str, shape: &[usize]) -> Result<Matmul> {
        Ok(Matmul { weights: self.0.tensors.values(&format!("{name}.weight"), shape)?, biases: vec![0.0; shape[0]] })
    }

    /// It is quantised if that was asked for and its input's `channels` allow.
    fn add(&mut self, name: &str, Matmul { weights, biases }: Matmul, channels: usize) -> DenseId {
        let matrix = Tensor::from_values(Element::F32, &[biases.len(), weights.len() / biases.len()], &weights);
        self.0.matmul(name, vec![matrix], biases, channels)
    }

    /// A batch norm's statistics as gains, and then biases.
    fn standardiser(&self, name: &str, width: usize) -> Result<Vec<f32>> {
        let values = |part: &str| self.0.tensors.values(&format!("{name}.{part}"), &[width]);
        let gains: Vec<f32> =
            values("running_var")?.iter().map(|variance| (variance + EPSILON).sqrt().recip()).collect();
        ensure!(gains.iter().all(|gain| gain.is_finite()), NotFinite(format!("{name}.running_var")));
        let biases: Vec<f32> = values("running_mean")?.iter().zip(&gains).map(|(mean, gain)| -mean * gain).collect();
        Ok([gains, biases].concat())
    }

    fn batch_norm(&self, name: &str, width: usize) -> Result<Vec<f32>> {
        let (mut map, weights) = (self.standardiser(name, width)?, self.matmul(name, &[width])?.weights);
        map.iter_mut().zip(weights.iter().cycle()).for_each(|(term, weight)| *term *= weight);
        map[width..].iter_mut().zip(self.0.bias(name, width)?).for_each(|(term, bias)| *term += bias);
        Ok(map)
    }

    /// A norm that follows no matmul of its own.
    fn affine(&mut self, name: &str, width: usize) -> Result<TableId> {
        let map = self.batch_norm(&format!("{name}.batchnorm"), width)?;
        Ok(self.0.weights.add_table(name, map))
    }

    /// The file's order is channel, frequency, time, and a stencil's is the reverse.
    fn head_matmul(&self, name: &str, norm: &str, channels: usize, taps: usize) -> Result<Matmul> {
        let Matmul { weights, biases } = self.matmul(name, &[HEAD_CHANNELS, channels, taps, taps])?;
        let depth = channels * taps * taps;
        let source =
            |index: usize| (index % channels * taps + index / channels % taps) * taps + index / channels / taps;
        let weights = weights.chunks(depth).flat_map(|row| (0..depth).map(|index| row[source(index)])).collect();
        Ok(Matmul { weights, biases }.then(&self.batch_norm(norm, HEAD_CHANNELS)?))
    }

    fn head_conv(&mut self, name: &str, norm: &str, taps: Taps, stride: usize) -> Result<Conv> {
        let matmul = self.head_matmul(name, norm, HEAD_CHANNELS, taps.count)?;
        let stencil = Stencil { time: taps, frequency: Taps { stride, ..taps }, channels: HEAD_CHANNELS };
        Ok(Conv { dense: self.add(name, matmul, HEAD_CHANNELS), stencil })
    }

    /// Each frequency of a group has the same filters, shifted by its place.
    fn first_conv(&mut self) -> Result<Conv> {
        let single = self.head_matmul("head.conv1", "head.bn1", 1, THREE.count)?;
        let mut weights = Vec::new();
        for place in 0..GROUPED_BINS {
            for taps in single.weights.chunks(THREE.count) {
                let mut run = [0.0; THREE.count * GROUPED_BINS];
                run[GROUPED_BINS + place - THREE.reach()..][..THREE.count].copy_from_slice(taps);
                weights.extend(run);
            }
        }
        let dense =
            self.add("head.conv1", Matmul { weights, biases: single.biases.repeat(GROUPED_BINS) }, GROUPED_BINS);
        Ok(Conv { dense, stencil: Stencil { time: THREE, frequency: THREE, channels: GROUPED_BINS } })
    }

    fn residual(&mut self, name: &str) -> Result<Residual> {
        let (name, halves) = (format!("head.{name}"), name.ends_with(".0"));
        let mut conv = |conv: &str, norm: &str, taps, stride| {
            self.head_conv(&format!("{name}.{conv}"), &format!("{name}.{norm}"), taps, stride)
        };
        let convs = [conv("conv1", "bn1", THREE, if halves { 2 } else { 1 })?, conv("conv2", "bn2", THREE, 1)?];
        let shortcut = halves.then(|| conv("shortcut.0", "shortcut.1", Taps::ONE, 2)).transpose()?;
        Ok(Residual { name: name.into(), convs, shortcut })
    }

    fn tdnn(&mut self) -> Result<Conv> {
        let (time, channels) = (Taps { count: 5, stride: 2, dilation: 1 }, HEAD_CHANNELS * HEAD_BINS);
        let matmul = self.matmul("xvector.tdnn.linear", &[FIRST_CHANNELS, channels, time.count])?;
        // The file has each channel's frequencies together, and the head's output each frequency's channels.
        let by_tap = Matmul { biases: vec![0.0; FIRST_CHANNELS * time.count], ..matmul.transposed(channels) };
        let matmul = Matmul { biases: vec![0.0; FIRST_CHANNELS], ..by_tap.transposed(HEAD_CHANNELS) };
        let matmul = matmul.then(&self.batch_norm("xvector.tdnn.nonlinear.batchnorm", FIRST_CHANNELS)?);
        let dense = self.add("xvector.tdnn.linear", matmul, channels);
        Ok(Conv { dense, stencil: Stencil { time, frequency: Taps::ONE, channels } })
    }

    fn block(&mut self, index: usize, first_channels: usize) -> Result<Block> {
        let ((count, dilation), name) = (BLOCKS[index], format!("xvector.block{}", index + 1));
        let layer = |layer| self.layer(format!("{name}.tdnnd{}", layer + 1), first_channels + layer * GROWTH, dilation);
        let layers = (0..count).map(layer).collect::<Result<_>>()?;
        let (channels, transit) = (first_channels + count * GROWTH, format!("xvector.transit{}", index + 1));
        let mut matmul = self.matmul(&format!("{transit}.linear"), &[channels / 2, channels, 1])?;
        if index + 1 == BLOCKS.len() {
            matmul = matmul.then(&self.batch_norm("xvector.out_nonlinear.batchnorm", channels / 2)?);
        }
        Ok(Block {
            identity: self.0.weights.add_table(&name, [1.0, 0.0].map(|term| vec![term; first_channels]).concat()),
            name: name.into(),
            layers,
            channels,
            transit_norm: self.affine(&format!("{transit}.nonlinear"), channels)?,
            transit: self.add(&format!("{transit}.linear"), matmul, channels),
        })
    }

    fn layer(&mut self, name: String, channels: usize, dilation: usize) -> Result<Layer> {
        let [bottleneck, local] = ["linear1", "cam_layer.linear_local"].map(|part| format!("{name}.{part}"));
        let norm = self.batch_norm(&format!("{name}.nonlinear2.batchnorm"), BOTTLENECK)?;
        let narrowing = self.matmul(&bottleneck, &[BOTTLENECK, channels, 1])?.then(&norm);
        let filters = self.matmul(&local, &[GROWTH, BOTTLENECK, THREE.count])?.transposed(BOTTLENECK);
        let stencil = Stencil { time: Taps { dilation, ..THREE }, frequency: Taps::ONE, channels: BOTTLENECK };
        Ok(Layer {
            channels,
            norm: self.affine(&format!("{name}.nonlinear1"), channels)?,
            bottleneck: self.add(&bottleneck, narrowing, channels),
            local: Conv { dense: self.add(&local, filters, BOTTLENECK), stencil },
            context: self.excitation(&format!("{name}.cam_layer"))?,
            name: name.into(),
        })
    }

    fn excitation(&mut self, name: &str) -> Result<Excitation> {
        let (hidden, mut table) = (BOTTLENECK / 2, Vec::new());
        // The context is the window's mean plus that of a piece, and a short window is one piece.
        for (layer, inputs, outputs, gain) in [("linear1", BOTTLENECK, hidden, 2.0), ("linear2", hidden, GROWTH, 1.0)] {
            let layer = format!("{name}.{layer}");
            let weights = self.matmul(&layer, &[outputs, inputs, 1])?.weights;
            table.extend((0..weights.len()).map(|index| gain * weights[index % outputs * inputs + index / outputs]));
            table.extend(self.0.bias(&layer, outputs)?);
        }
        Ok(Excitation { table: self.0.weights.add_table(name, table), hidden, outputs: GROWTH })
    }
}
