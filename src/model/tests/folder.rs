//! A small wav2vec2 folder with random weights, which tests can change before they write it.

use std::collections::BTreeMap;

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::testing::noise;

const CHANNELS: usize = 32;
const WIDTH: usize = 64;
const HIDDEN: usize = 96;
const KERNELS: [usize; 3] = [10, 3, 2];
const TOKENS: usize = 5;

pub(crate) struct Folder {
    pub config: Value,
    /// Shapes and values by name.
    pub tensors: BTreeMap<String, (Vec<usize>, Vec<f32>)>,
}

impl Folder {
    /// `stable` chooses the layout of the large and multilingual models, and the newer tensor names.
    pub(crate) fn new(stable: bool) -> Self {
        let config = json!({
            "model_type": "wav2vec2", "vocab_size": TOKENS, "hidden_size": WIDTH, "intermediate_size": HIDDEN,
            "num_hidden_layers": 1, "num_attention_heads": 2, "pad_token_id": 0,
            "conv_dim": [CHANNELS, CHANNELS, CHANNELS], "conv_kernel": KERNELS, "conv_stride": [5, 2, 2],
            "num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 4,
            "do_stable_layer_norm": stable, "conv_bias": stable,
            "feat_extract_norm": if stable { "layer" } else { "group" },
        });
        let mut folder = Self { config, tensors: BTreeMap::new() };
        for (index, kernel) in KERNELS.into_iter().enumerate() {
            let name = format!("wav2vec2.feature_extractor.conv_layers.{index}");
            folder.add_pair(&format!("{name}.conv"), &[CHANNELS, if index == 0 { 1 } else { CHANNELS }, kernel]);
            folder.add_pair(&format!("{name}.layer_norm"), &[CHANNELS]);
        }
        let newer = ["parametrizations.weight.original0", "parametrizations.weight.original1"];
        let [lengths, direction] = if stable { newer } else { ["weight_g", "weight_v"] };
        for (part, shape) in [(lengths, &[1, 1, 8][..]), (direction, &[WIDTH, WIDTH / 4, 8]), ("bias", &[WIDTH])] {
            folder.add(format!("wav2vec2.encoder.pos_conv_embed.conv.{part}"), shape);
        }
        for (name, shape) in [
            ("feature_projection.layer_norm", &[CHANNELS][..]),
            ("feature_projection.projection", &[WIDTH, CHANNELS]),
            ("encoder.layer_norm", &[WIDTH]),
            ("encoder.layers.0.attention.q_proj", &[WIDTH, WIDTH]),
            ("encoder.layers.0.attention.k_proj", &[WIDTH, WIDTH]),
            ("encoder.layers.0.attention.v_proj", &[WIDTH, WIDTH]),
            ("encoder.layers.0.attention.out_proj", &[WIDTH, WIDTH]),
            ("encoder.layers.0.layer_norm", &[WIDTH]),
            ("encoder.layers.0.feed_forward.intermediate_dense", &[HIDDEN, WIDTH]),
            ("encoder.layers.0.feed_forward.output_dense", &[WIDTH, HIDDEN]),
            ("encoder.layers.0.final_layer_norm", &[WIDTH]),
        ] {
            folder.add_pair(&format!("wav2vec2.{name}"), shape);
        }
        folder.add_pair("lm_head", &[TOKENS, WIDTH]);
        folder
    }

    pub(crate) fn write(&self) -> TempDir {
        let views = self.tensors.iter().map(|(name, (shape, values))| {
            (name, TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values)).unwrap())
        });
        let folder = tempfile::tempdir().unwrap();
        for (name, content) in [
            ("model.safetensors", safetensors::serialize(views, None).unwrap()),
            ("config.json", self.config.to_string().into()),
            ("preprocessor_config.json", r#"{"do_normalize": true, "sampling_rate": 16000}"#.into()),
            ("vocab.json", r#"{"<pad>": 0, "<unk>": 1, "|": 2, "A": 3, "B": 4}"#.into()),
        ] {
            std::fs::write(folder.path().join(name), content).unwrap();
        }
        folder
    }

    fn add_pair(&mut self, name: &str, shape: &[usize]) {
        self.add(format!("{name}.weight"), shape);
        self.add(format!("{name}.bias"), &shape[..1]);
    }

    fn add(&mut self, name: String, shape: &[usize]) {
        let gain = (shape[1..].iter().product::<usize>() as f32).sqrt().recip();
        let values = noise(self.tensors.len() as u64).map(|value| gain * value).take(shape.iter().product());
        self.tensors.insert(name, (shape.to_vec(), values.collect()));
    }
}
