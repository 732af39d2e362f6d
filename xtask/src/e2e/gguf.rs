//! Repacks SmolLM2's published weights as GGUF, the only format that llama.cpp loads.
//!
//! llama.cpp's own converter is not in its conda-forge package, and needs PyTorch. This one handles just what
//! the test model is: a bfloat16 Llama with tied embeddings and a byte-level BPE vocabulary.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

/// The files that [`convert`] reads.
pub const SOURCES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];

const ALIGNMENT: usize = 32;

/// Parts of the published tensor names, and llama.cpp's words for them.
const RENAMES: [(&str, &str); 12] = [
    ("model.embed_tokens", "token_embd"),
    ("model.norm", "output_norm"),
    ("model.layers", "blk"),
    ("input_layernorm", "attn_norm"),
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"),
    ("post_attention_layernorm", "ffn_norm"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
];

#[derive(Deserialize)]
struct Config {
    hidden_size: u32,
    intermediate_size: u32,
    max_position_embeddings: u32,
    num_attention_heads: u32,
    num_key_value_heads: u32,
    num_hidden_layers: u32,
    rms_norm_eps: f32,
    rope_theta: f32,
    bos_token_id: u32,
    eos_token_id: u32,
}

#[derive(Deserialize)]
struct Tokenizer {
    added_tokens: Vec<AddedToken>,
    model: Bpe,
}

#[derive(Deserialize)]
struct AddedToken {
    id: u32,
}

#[derive(Deserialize)]
struct Bpe {
    vocab: BTreeMap<String, u32>,
    merges: Vec<String>,
}

#[derive(Deserialize)]
struct Tensor {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: (usize, usize),
}

/// Reads the [`SOURCES`] in `folder` and writes one GGUF file.
pub fn convert(folder: &Path, target: &Path) -> Result<()> {
    let [config, tokenizer, weights] = SOURCES.map(|name| fs::read(folder.join(name)));
    let config: Config = serde_json::from_slice(&config?)?;
    let metadata = metadata(&config, serde_json::from_slice(&tokenizer?)?);

    let weights = weights?;
    let (length, rest) = weights.split_first_chunk().context("the weights are empty")?;
    let (index, values) = rest.split_at_checked(u64::from_le_bytes(*length) as usize).context("the weights are cut")?;
    let mut index: Map<String, Value> = serde_json::from_slice(index)?;
    index.remove("__metadata__");

    let mut head = Encoder(b"GGUF".to_vec());
    head.u32(3).size(index.len()).size(metadata.len());
    for (key, field) in &metadata {
        head.text(key).u32(field.kind()).field(field);
    }
    let mut body = Encoder(Vec::new());
    for (name, tensor) in index {
        let name = RENAMES.iter().fold(name, |name, (published, ours)| name.replace(published, ours));
        let tensor: Tensor = serde_json::from_value(tensor)?;
        let (kind, bytes) = repack(&name, &tensor, values, &config)?;
        head.text(&name).u32(tensor.shape.len() as u32);
        for &extent in tensor.shape.iter().rev() {
            head.size(extent);
        }
        head.u32(kind).size(body.0.len());
        body.bytes(&bytes).align();
    }
    Ok(fs::write(target, &head.align().bytes(&body.0).0)?)
}

fn metadata(config: &Config, tokenizer: Tokenizer) -> Vec<(&'static str, Field)> {
    use Field::{Flag, Float, Integer, List, Text, Unsigned};
    const NORMAL: i32 = 1;
    const CONTROL: i32 = 3;
    let tokens: BTreeMap<u32, String> = tokenizer.model.vocab.into_iter().map(|(token, id)| (id, token)).collect();
    let kind = |id: &u32| if tokenizer.added_tokens.iter().any(|added| added.id == *id) { CONTROL } else { NORMAL };
    vec![
        ("general.architecture", Text("llama".into())),
        ("llama.block_count", Unsigned(config.num_hidden_layers)),
        ("llama.context_length", Unsigned(config.max_position_embeddings)),
        ("llama.embedding_length", Unsigned(config.hidden_size)),
        ("llama.feed_forward_length", Unsigned(config.intermediate_size)),
        ("llama.attention.head_count", Unsigned(config.num_attention_heads)),
        ("llama.attention.head_count_kv", Unsigned(config.num_key_value_heads)),
        ("llama.attention.layer_norm_rms_epsilon", Float(config.rms_norm_eps)),
        ("llama.rope.freq_base", Float(config.rope_theta)),
        ("tokenizer.ggml.model", Text("gpt2".into())),
        ("tokenizer.ggml.pre", Text("smollm".into())),
        ("tokenizer.ggml.token_type", List(tokens.keys().map(kind).map(Integer).collect())),
        ("tokenizer.ggml.tokens", List(tokens.into_values().map(Text).collect())),
        ("tokenizer.ggml.merges", List(tokenizer.model.merges.into_iter().map(Text).collect())),
        ("tokenizer.ggml.bos_token_id", Unsigned(config.bos_token_id)),
        ("tokenizer.ggml.eos_token_id", Unsigned(config.eos_token_id)),
        ("tokenizer.ggml.add_bos_token", Flag(false)),
    ]
}

/// A tensor's GGML type and bytes.
fn repack<'a>(name: &str, tensor: &Tensor, values: &'a [u8], config: &Config) -> Result<(u32, Cow<'a, [u8]>)> {
    const F32: u32 = 0;
    const BF16: u32 = 30;
    ensure!(tensor.dtype == "BF16", "{name} is {}, not BF16", tensor.dtype);
    let bytes = values.get(tensor.data_offsets.0..tensor.data_offsets.1).context("the weights are cut")?;
    Ok(match tensor.shape[..] {
        // Norms must be f32, and a bfloat16 is the upper half of one.
        [_] => (F32, bytes.chunks(2).flat_map(|half| [0, 0, half[0], half[1]]).collect()),
        [_, columns] if name.contains("attn_q") || name.contains("attn_k") => {
            let rows_per_head = (config.hidden_size / config.num_attention_heads) as usize;
            (BF16, interleave(bytes, columns * 2, rows_per_head).into())
        }
        [_, _] => (BF16, bytes.into()),
        _ => bail!("{name} is neither a vector nor a matrix"),
    })
}

/// The published weights rotate a head's first half against its second; llama.cpp rotates neighbours.
fn interleave(bytes: &[u8], row_bytes: usize, rows_per_head: usize) -> Vec<u8> {
    let heads = bytes.chunks(row_bytes * rows_per_head).map(|head| head.split_at(head.len() / 2));
    let pairs = heads.flat_map(|(first, second)| first.chunks(row_bytes).zip(second.chunks(row_bytes)));
    pairs.flat_map(<[_; 2]>::from).collect::<Vec<_>>().concat()
}

enum Field {
    Unsigned(u32),
    Integer(i32),
    Float(f32),
    Flag(bool),
    Text(String),
    List(Vec<Field>),
}

impl Field {
    fn kind(&self) -> u32 {
        match self {
            Self::Unsigned(_) => 4,
            Self::Integer(_) => 5,
            Self::Float(_) => 6,
            Self::Flag(_) => 7,
            Self::Text(_) => 8,
            Self::List(_) => 9,
        }
    }
}

struct Encoder(Vec<u8>);

impl Encoder {
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    fn u32(&mut self, number: u32) -> &mut Self {
        self.bytes(&number.to_le_bytes())
    }

    fn size(&mut self, size: usize) -> &mut Self {
        self.bytes(&(size as u64).to_le_bytes())
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.size(text.len()).bytes(text.as_bytes())
    }

    fn field(&mut self, field: &Field) -> &mut Self {
        match field {
            Field::Unsigned(number) => self.u32(*number),
            Field::Integer(number) => self.bytes(&number.to_le_bytes()),
            Field::Float(number) => self.bytes(&number.to_le_bytes()),
            Field::Flag(flag) => self.bytes(&[u8::from(*flag)]),
            Field::Text(text) => self.text(text),
            Field::List(items) => {
                items.iter().fold(self.u32(items.first().map_or(0, Field::kind)).size(items.len()), Self::field)
            }
        }
    }

    fn align(&mut self) -> &mut Self {
        self.0.resize(self.0.len().next_multiple_of(ALIGNMENT), 0);
        self
    }
}
