//! Mono 16-bit sound, in WAV files.

pub struct Sound {
    pub rate: u32,
    pub samples: Vec<i16>,
}

impl Sound {
    /// A file that was streamed states no true length, so the samples run to its end at most.
    pub fn from_wav(file: &[u8]) -> Option<Self> {
        let mut rest = file.strip_prefix(b"RIFF")?.get(4..)?.strip_prefix(b"WAVE")?;
        let mut rate = None;
        loop {
            let (header, body) = rest.split_first_chunk::<8>()?;
            let length = u32::from_le_bytes(*header.last_chunk()?) as usize;
            match (&header[..4], body) {
                (b"fmt ", &[1, 0, 1, 0, a, b, c, d, _, _, _, _, _, _, 16, 0, ..]) => {
                    rate = Some(u32::from_le_bytes([a, b, c, d])).filter(|rate| (8000..=48_000).contains(rate));
                }
                (b"data", _) => {
                    let data = body.get(..length).filter(|data| !data.is_empty()).unwrap_or(body);
                    let samples = data.as_chunks().0.iter().map(|pair| i16::from_le_bytes(*pair)).collect();
                    return Some(Self { rate: rate?, samples });
                }
                _ => {}
            }
            rest = body.get(length.next_multiple_of(2)..)?;
        }
    }

    pub fn to_wav(&self) -> Vec<u8> {
        let length = self.samples.len() as u32 * 2;
        let format = [16, 1 << 16 | 1, self.rate, self.rate * 2, 16 << 16 | 2].map(u32::to_le_bytes).concat();
        let mut file =
            [b"RIFF", &(length + 36).to_le_bytes()[..], b"WAVEfmt ", &format, b"data", &length.to_le_bytes()].concat();
        file.extend(self.samples.iter().flat_map(|sample| sample.to_le_bytes()));
        file
    }

    pub fn seconds(&self) -> usize {
        self.samples.len() / self.rate as usize
    }

    pub fn pause(&mut self, milliseconds: usize) {
        self.samples.resize(self.samples.len() + self.rate as usize * milliseconds / 1000, 0);
    }

    /// Two voices need not share a rate; the newcomer is interpolated.
    pub fn append(&mut self, other: &Self) {
        let step = f64::from(other.rate) / f64::from(self.rate);
        let sample = |index: usize| f64::from(other.samples.get(index).copied().unwrap_or(0));
        self.samples.extend((0..(other.samples.len() as f64 / step) as usize).map(|index| {
            let at = index as f64 * step;
            (sample(at as usize) * (1.0 - at.fract()) + sample(at as usize + 1) * at.fract()) as i16
        }));
    }
}
