//! One layer of a BERT encoder. Each row of a matrix is a token.

use std::f32::consts::FRAC_1_SQRT_2;
use std::io;
use std::ops::Range;

use ndarray::{Array1, Array2, s};

use super::weights::Weights;

const HEAD_WIDTH: usize = 32;
const EPSILON: f32 = 1e-12;

pub struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    merge: Linear,
    attention_norm: Norm,
    widen: Linear,
    narrow: Linear,
    norm: Norm,
}

impl Layer {
    pub fn load(weights: &Weights, name: &str) -> io::Result<Self> {
        let linear = |part| Linear::load(weights, &format!("{name}.{part}"));
        Ok(Self {
            query: linear("attention.self.query")?,
            key: linear("attention.self.key")?,
            value: linear("attention.self.value")?,
            merge: linear("attention.output.dense")?,
            attention_norm: Norm::load(weights, &format!("{name}.attention.output.LayerNorm"))?,
            widen: linear("intermediate.dense")?,
            narrow: linear("output.dense")?,
            norm: Norm::load(weights, &format!("{name}.output.LayerNorm"))?,
        })
    }

    /// A token attends only to those of its own span.
    pub fn apply(&self, states: Array2<f32>, spans: &[Range<usize>]) -> Array2<f32> {
        let states = self.attention_norm.apply(self.merge.apply(&self.attend(&states, spans)) + states);
        let wide = self.widen.apply(&states).mapv_into(|x| 0.5 * x * (1.0 + libm::erff(x * FRAC_1_SQRT_2)));
        self.norm.apply(self.narrow.apply(&wide) + states)
    }

    fn attend(&self, states: &Array2<f32>, spans: &[Range<usize>]) -> Array2<f32> {
        let queries = self.query.apply(states) / (HEAD_WIDTH as f32).sqrt();
        let (keys, mut values) = (self.key.apply(states), self.value.apply(states));
        for span in spans {
            for head in (0..states.ncols()).step_by(HEAD_WIDTH) {
                let part = s![span.clone(), head..head + HEAD_WIDTH];
                let mut shares = queries.slice(part).dot(&keys.slice(part).t());
                for mut row in shares.rows_mut() {
                    let highest = row.fold(f32::MIN, |highest, score| highest.max(*score));
                    row.mapv_inplace(|score| (score - highest).exp());
                    row /= row.sum();
                }
                let mixed = shares.dot(&values.slice(part));
                values.slice_mut(part).assign(&mixed);
            }
        }
        values
    }
}

struct Linear(Array2<f32>, Array1<f32>);

impl Linear {
    fn load(weights: &Weights, name: &str) -> io::Result<Self> {
        Ok(Self(weights.matrix(&format!("{name}.weight"))?, weights.row(&format!("{name}.bias"), 0)?))
    }

    fn apply(&self, states: &Array2<f32>) -> Array2<f32> {
        states.dot(&self.0.t()) + &self.1
    }
}

pub struct Norm(Array1<f32>, Array1<f32>);

impl Norm {
    pub fn load(weights: &Weights, name: &str) -> io::Result<Self> {
        Ok(Self(weights.row(&format!("{name}.weight"), 0)?, weights.row(&format!("{name}.bias"), 0)?))
    }

    pub fn apply(&self, mut states: Array2<f32>) -> Array2<f32> {
        for mut row in states.rows_mut() {
            let width = row.len() as f32;
            row -= row.sum() / width;
            row /= (row.dot(&row) / width + EPSILON).sqrt();
        }
        states * &self.0 + &self.1
    }
}
