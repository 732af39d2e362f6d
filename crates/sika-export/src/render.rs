//! One export, from the source to the bytes of its files.

use serde::{Deserialize, Serialize};

use crate::podcast::{self, Script};
use crate::{Error, Format, Limits, Source, Speech, html, latex, markdown, office, pdf};

#[derive(Debug, Default)]
pub struct Exported {
    /// Names and contents. The first is the one asked for; the rest, such as a podcast's transcript, go beside it.
    pub files: Vec<(String, Vec<u8>)>,
    pub warnings: Vec<String>,
}

const MAX_WARNINGS: usize = 20;

#[derive(Serialize, Deserialize)]
enum Rendered {
    /// Each file's name and length, and the warnings.
    Files(Vec<(String, usize)>, Vec<String>),
    /// Speaking takes the network and keys, which the child is not given.
    Script(Script),
}

sika_child::worker!(static RENDERER: (Source, String) => Result<Rendered, Error> = |(source, name), bytes| {
    let mut output = Vec::new();
    (render(&Source { bytes, ..source }, &name, &mut output), output)
});

/// Makes the file called `name`, whose extension picks the format. Dropping the future ends the work.
pub async fn export(mut source: Source, name: &str, speech: &Speech, limits: Limits) -> Result<Exported, Error> {
    let pictures = std::mem::take(&mut source.bytes);
    let (rendered, bytes) = RENDERER.run(&(source, name.to_owned()), &pictures, limits).await?;
    match rendered? {
        Rendered::Files(lengths, warnings) => {
            let mut rest = bytes.as_slice();
            let cut = |(name, length)| Some((name, rest.split_off(..length)?.to_vec()));
            let files = lengths.into_iter().map(cut).collect::<Option<_>>();
            Ok(Exported { files: files.ok_or(Error::crashed("its output was cut short"))?, warnings })
        }
        Rendered::Script(script) => {
            let (sound, transcript) = podcast::record(&script, speech).await?;
            let files = vec![(name.into(), sound), (format!("{}.transcript.md", stem(name)), transcript.into())];
            Ok(Exported { files, warnings: Vec::new() })
        }
    }
}

fn render(source: &Source, name: &str, output: &mut Vec<u8>) -> Result<Rendered, Error> {
    let format = Format::of_file(name)?;
    let (document, mut warnings) = markdown::parse(source, format == Format::Podcast)?;
    let mut files = Vec::new();
    let main = match format {
        Format::Pdf => pdf::write(&document, &mut warnings)?,
        Format::Docx => office::docx(&document).map_err(Error::crashed)?,
        Format::Pptx => office::pptx(&document).map_err(Error::crashed)?,
        Format::Html => html::write(&document, stem(name)).into(),
        Format::Latex => latex::write(&document, stem(name), &mut files).into(),
        Format::Podcast => return Script::read(&document).map(Rendered::Script),
    };
    files.insert(0, (name.to_owned(), main));
    files.iter().for_each(|(_, bytes)| output.extend(bytes));
    if warnings.len() > MAX_WARNINGS {
        let more = warnings.split_off(MAX_WARNINGS).len();
        warnings.push(format!("and {more} more"));
    }
    Ok(Rendered::Files(files.into_iter().map(|(name, bytes)| (name, bytes.len())).collect(), warnings))
}

fn stem(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}
