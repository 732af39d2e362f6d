//! A text's meaning as a direction, at one byte for each dimension.

#[derive(Clone, Debug, PartialEq)]
pub struct Vector {
    parts: Box<[i8]>,
    length: f32,
}

impl Vector {
    pub fn new(values: &[f32]) -> Self {
        let largest = values.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
        Self::of(values.iter().map(|value| (value / largest * 127.0).round() as i8).collect())
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self::of(bytes.iter().map(|byte| byte.cast_signed()).collect())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.parts.iter().map(|part| part.cast_unsigned()).collect()
    }

    pub fn cosine(&self, other: &Self) -> f32 {
        dot(&self.parts, &other.parts) / (self.length * other.length)
    }

    fn of(parts: Box<[i8]>) -> Self {
        Self { length: dot(&parts, &parts).sqrt().max(1.0), parts }
    }
}

fn dot(a: &[i8], b: &[i8]) -> f32 {
    let product = |a: &[i8], b: &[i8]| a.iter().zip(b).map(|(a, b)| i32::from(*a) * i32::from(*b)).sum::<i32>();
    // Blocks of a fixed size compile to wider instructions.
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<32>(), b.as_chunks::<32>());
    let blocks = a_blocks.iter().zip(b_blocks).map(|(a, b)| product(a, b));
    blocks.fold(product(a_rest, b_rest), i32::wrapping_add) as f32
}
