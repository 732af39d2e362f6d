//! Runs one conversion in a process of its own.

use sika_child::Failure;
pub use sika_child::Limits;

use crate::{Document, Error, MAX_BYTES, Source, formats};

sika_child::worker!(static CONVERTER: Source => Result<Document, Error> = |source, bytes| {
    let mut converted = formats::convert(&Source { bytes, ..source });
    let markdown = converted.as_mut().map(|document| std::mem::take(&mut document.markdown));
    let markdown = markdown.unwrap_or_default().into_bytes();
    (converted, markdown)
});

/// Converts without a cache. Dropping the future ends the conversion.
pub async fn convert(source: &Source, limits: Limits) -> Result<Document, Error> {
    if source.bytes.len() as u64 > MAX_BYTES {
        return Err(Error::TooLarge);
    }
    let (document, markdown) = CONVERTER.run(source, &source.bytes, limits).await.map_err(|failure| match failure {
        Failure::OutOfTime { seconds } => Error::OutOfTime(seconds),
        Failure::OutOfMemory { mebibytes } => Error::OutOfMemory(mebibytes),
        Failure::OutOfStack => Error::TooComplex("the parser ran out of stack".into()),
        Failure::Crashed(cause) => Error::Crashed(cause),
        Failure::NotStarted(error) => Error::Unavailable(error.to_string()),
    })?;
    let markdown = String::from_utf8(markdown).map_err(|error| Error::Crashed(error.to_string()))?;
    Ok(Document { markdown, ..document? })
}
