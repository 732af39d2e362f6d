//! The embedded model: a small XLM-RoBERTa encoder, run on the CPU.

mod layer;
mod tokenizer;
mod weights;

use std::io;
use std::path::Path;

use ndarray::{Array1, Array2};

use layer::{Layer, Norm};
use tokenizer::Tokenizer;
use weights::Weights;

pub struct LocalModel {
    /// On the Hugging Face hub.
    pub name: &'static str,
    pub revision: &'static str,
    /// Names, sizes and SHA-256 digests.
    pub files: [(&'static str, u64, &'static str); 2],
}

pub const LOCAL_MODEL: LocalModel = LocalModel {
    name: "ibm-granite/granite-embedding-107m-multilingual",
    revision: "d6cffd338414d6a1c1f5decfad5fec62eebc90d5",
    files: [
        (TOKENIZER, 9_081_382, "7fc9e475f2ac473f070052d92b0c46ec2b91d9cd672935feb6fd837a65d33f78"),
        (WEIGHTS, 214_000_232, "ae6f20cc5dc433041118c900b652d87532e1335dade78c37765f0b94d1161283"),
    ],
};

const TOKENIZER: &str = "tokenizer.json";
const WEIGHTS: &str = "model.safetensors";
const LAYERS: usize = 6;
const MAX_TOKENS: usize = 512;
/// RoBERTa counts positions from after its padding token.
const FIRST_POSITION: usize = 2;

pub struct Encoder {
    tokenizer: Tokenizer,
    /// The words' rows are nine tenths of the model, so they are read as they are needed.
    weights: Weights,
    positions: Array2<f32>,
    norm: Norm,
    layers: Vec<Layer>,
}

impl Encoder {
    /// `folder` holds the files of [`LOCAL_MODEL`].
    pub fn load(folder: &Path) -> io::Result<Self> {
        let weights = Weights::open(&folder.join(WEIGHTS))?;
        let first_type = weights.row("embeddings.token_type_embeddings.weight", 0)?;
        let layer = |number| Layer::load(&weights, &format!("encoder.layer.{number}"));
        Ok(Self {
            tokenizer: Tokenizer::load(&folder.join(TOKENIZER))?,
            positions: weights.matrix("embeddings.position_embeddings.weight")? + first_type,
            norm: Norm::load(&weights, "embeddings.LayerNorm")?,
            layers: (0..LAYERS).map(layer).collect::<io::Result<_>>()?,
            weights,
        })
    }

    /// One vector for each text, of whose tokens the first 512 count. It blocks.
    pub fn embed(&self, texts: &[impl AsRef<str>]) -> io::Result<Vec<Vec<f32>>> {
        // The texts lie end to end as the rows of one matrix, so none is padded.
        let (mut states, mut spans) = (Array2::zeros((0, self.positions.ncols())), Vec::new());
        for text in texts {
            let start = states.nrows();
            for (token, position) in self.tokenizer.encode(text.as_ref(), MAX_TOKENS).into_iter().zip(FIRST_POSITION..)
            {
                let word: Array1<f32> = self.weights.row("embeddings.word_embeddings.weight", token)?;
                states.push_row((word + self.positions.row(position)).view()).map_err(io::Error::other)?;
            }
            spans.push(start..states.nrows());
        }
        let states = self.layers.iter().fold(self.norm.apply(states), |states, layer| layer.apply(states, &spans));
        // The model was trained to gather the meaning in the opening token.
        Ok(spans.iter().map(|span| states.row(span.start).to_vec()).collect())
    }
}
