//! Reads bfloat16 tensors from a safetensors file.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use ndarray::{Array1, Array2};
use serde::Deserialize;

pub struct Weights {
    file: File,
    data_start: u64,
    tensors: HashMap<String, Tensor>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tensor {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: [u64; 2],
}

impl Weights {
    pub fn open(path: &Path) -> io::Result<Self> {
        let (mut file, mut length) = (File::open(path)?, [0; 8]);
        file.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length);
        let tensors = serde_json::from_reader(io::BufReader::new((&file).take(length)))?;
        Ok(Self { file, data_start: 8 + length, tensors })
    }

    pub fn matrix(&self, name: &str) -> io::Result<Array2<f32>> {
        let (tensor, width) = self.find(name)?;
        let rows = tensor.shape[0];
        Array2::from_shape_vec((rows, width), self.read(tensor, 0, rows * width)?).map_err(io::Error::other)
    }

    /// A tensor of one dimension is its own row 0.
    pub fn row(&self, name: &str, row: usize) -> io::Result<Array1<f32>> {
        let (tensor, width) = self.find(name)?;
        Ok(self.read(tensor, row * width, width)?.into())
    }

    fn find(&self, name: &str) -> io::Result<(&Tensor, usize)> {
        let tensor = self.tensors.get(name).filter(|tensor| tensor.dtype == "BF16");
        let found = tensor.and_then(|tensor| Some((tensor, *tensor.shape.last()?)));
        found.ok_or_else(|| io::Error::other(format!("the model has no bfloat16 tensor {name}")))
    }

    fn read(&self, tensor: &Tensor, skipped: usize, count: usize) -> io::Result<Vec<f32>> {
        let mut bytes = vec![0; 2 * count];
        self.file.read_exact_at(&mut bytes, self.data_start + tensor.data_offsets[0] + 2 * skipped as u64)?;
        Ok(bytes.as_chunks().0.iter().map(|[low, high]| f32::from_le_bytes([0, 0, *low, *high])).collect())
    }
}
