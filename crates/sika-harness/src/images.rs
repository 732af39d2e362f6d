//! Images on their way into a thread. One that a provider would refuse is caught here, since in
//! the history it would fail every later turn.

use std::io::Cursor;

use bytes::Bytes;
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult};
use sika_core::{BlobId, Image};

pub const MAX_INPUT_BYTES: u64 = 20 << 20;
/// Providers scale larger images down anyway, or refuse them.
const MAX_SIDE: u32 = 2000;
const MAX_SENT_BYTES: usize = 1 << 20;

/// Decodes the image and, unless every provider takes it as it is, makes a smaller one.
pub async fn prepare(content: Bytes) -> Result<(Image, Bytes), String> {
    if content.len() as u64 > MAX_INPUT_BYTES {
        return Err(format!("the image is larger than the limit of {} MiB", MAX_INPUT_BYTES >> 20));
    }
    let fitted = tokio::task::spawn_blocking(move || fit(content).map_err(|error| error.to_string())).await;
    let (format, content) = (fitted.unwrap_or_else(|error| Err(error.to_string())))
        .map_err(|cause| format!("this is not a readable PNG, JPEG, GIF or WebP image ({cause})"))?;
    Ok((Image::Stored { media_type: format.to_mime_type().into(), blob: BlobId::of(&content) }, content))
}

fn fit(content: Bytes) -> ImageResult<(ImageFormat, Bytes)> {
    let format = image::guess_format(&content)?;
    let mut decoder = ImageReader::with_format(Cursor::new(content.clone()), format).into_decoder()?;
    image::Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    let fits = picture.width().max(picture.height()) <= MAX_SIDE;
    if fits && content.len() <= MAX_SENT_BYTES && matches!(format, ImageFormat::Png | ImageFormat::Jpeg) {
        return Ok((format, content));
    }
    if !fits {
        picture = picture.thumbnail(MAX_SIDE, MAX_SIDE);
    }
    picture.apply_orientation(orientation);
    // JPEG has no transparency, and what is drawn on nothing is meant for a white page.
    let mut page = image::RgbaImage::from_pixel(picture.width(), picture.height(), [255; 4].into());
    image::imageops::overlay(&mut page, &picture, 0, 0);
    let mut jpeg = Vec::new();
    DynamicImage::from(page).to_rgb8().write_with_encoder(JpegEncoder::new_with_quality(&mut jpeg, 85))?;
    Ok((ImageFormat::Jpeg, jpeg.into()))
}
