//! Pictures, brought into the two encodings that every format takes.

use std::io::Cursor;

use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult};

/// Ample for print across a page.
const MAX_PIXELS_A_SIDE: u32 = 3000;

pub struct Picture {
    /// A PNG, or an upright RGB JPEG.
    pub bytes: Vec<u8>,
    pub is_jpeg: bool,
    pub width: u32,
    pub height: u32,
}

impl Picture {
    pub fn decode(bytes: &[u8]) -> Result<Self, String> {
        let format = image::guess_format(bytes).map_err(|_| "it is not a PNG, JPEG, GIF or WebP file")?;
        Self::convert(bytes, format).map_err(|error| error.to_string())
    }

    fn convert(original: &[u8], format: ImageFormat) -> ImageResult<Self> {
        let mut decoder = ImageReader::with_format(Cursor::new(original), format).into_decoder()?;
        image::Limits::default().reserve(decoder.total_bytes())?;
        let orientation = decoder.orientation()?;
        let mut image = DynamicImage::from_decoder(decoder)?;
        let is_huge = image.width().max(image.height()) > MAX_PIXELS_A_SIDE;
        if is_huge {
            image = image.thumbnail(MAX_PIXELS_A_SIDE, MAX_PIXELS_A_SIDE);
        }
        let (mut bytes, is_jpeg) = (Vec::new(), format == ImageFormat::Jpeg);
        if is_jpeg {
            image.apply_orientation(orientation);
            JpegEncoder::new_with_quality(&mut bytes, 90).encode_image(&image.to_rgb8())?;
        } else if is_huge || format != ImageFormat::Png {
            image.write_to(Cursor::new(&mut bytes), ImageFormat::Png)?;
        } else {
            bytes.extend(original);
        }
        Ok(Self { bytes, is_jpeg, width: image.width(), height: image.height() })
    }

    pub fn extension(&self) -> &'static str {
        if self.is_jpeg { "jpeg" } else { "png" }
    }

    /// Its size in points within a box. A small picture is not blown up past `points_a_pixel`.
    pub fn fit(&self, width: f32, height: f32, points_a_pixel: f32) -> (f32, f32) {
        let (own_width, own_height) = (self.width as f32, self.height as f32);
        let scale = (width / own_width).min(height / own_height).min(points_a_pixel);
        (own_width * scale, own_height * scale)
    }
}
