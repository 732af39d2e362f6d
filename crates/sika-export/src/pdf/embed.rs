//! Puts fonts and pictures into the file.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use pdf_writer::types::{CidFontType, FontFlags, SystemInfo, UnicodeCmap};
use pdf_writer::{Filter, Finish, Name, Pdf, Rect, Ref, Str};
use subsetter::GlyphRemapper;

use super::fonts::Font;
use crate::Error;
use crate::picture::Picture;

const IDENTITY: SystemInfo = SystemInfo { registry: Str(b"Adobe"), ordering: Str(b"Identity"), supplement: 0 };

pub struct Writer {
    pub pdf: Pdf,
    next: Ref,
}

pub fn deflate(bytes: &[u8]) -> Result<Vec<u8>, Error> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::new(4));
    encoder.write_all(bytes).and_then(|()| encoder.finish()).map_err(Error::crashed)
}

impl Writer {
    pub fn new() -> Self {
        Self { pdf: Pdf::new(), next: Ref::new(1) }
    }

    pub fn id(&mut self) -> Ref {
        self.next.bump()
    }

    /// Embeds the glyphs that are used, under the new ids that `ids` gives them.
    pub fn font(&mut self, font: &Font, ids: &GlyphRemapper) -> Result<Ref, Error> {
        let [whole, glyphs, descriptor, file, texts] = [(); 5].map(|()| self.id());
        let (subset, is_cff) =
            (subsetter::subset(font.data, font.index, ids).map_err(Error::crashed)?, font.face.tables().cff.is_some());
        let name = subset_name(font);
        let name = Name(name.as_bytes());
        self.pdf
            .type0_font(whole)
            .base_font(name)
            .encoding_predefined(Name(b"Identity-H"))
            .descendant_font(glyphs)
            .to_unicode(texts);

        let mut cid = self.pdf.cid_font(glyphs);
        cid.subtype(if is_cff { CidFontType::Type0 } else { CidFontType::Type2 });
        cid.base_font(name).system_info(IDENTITY).font_descriptor(descriptor);
        if !is_cff {
            cid.cid_to_gid_map_predefined(Name(b"Identity"));
        }
        cid.widths().consecutive(0, ids.remapped_gids().map(|old| font.advance(old) * 1000.0));
        cid.finish();

        let mut cmap = UnicodeCmap::<u16>::new(Name(b"Custom"), IDENTITY);
        font.used.iter().for_each(|(old, text)| cmap.pair_with_multiple(ids.get(*old).unwrap_or(0), text.chars()));
        self.pdf.cmap(texts, &deflate(&cmap.finish())?).filter(Filter::FlateDecode);

        let subset = deflate(&subset)?;
        let mut stream = self.pdf.stream(file, &subset);
        stream.filter(Filter::FlateDecode);
        if is_cff {
            stream.pair(Name(b"Subtype"), Name(b"OpenType"));
        }
        stream.finish();
        let mut description = self.describe(descriptor, name);
        if is_cff {
            description.font_file3(file)
        } else {
            description.font_file2(file)
        };
        Ok(whole)
    }

    /// Adobe's standard Chinese font, for which every reader has a stand-in.
    pub fn readers_font(&mut self) -> Ref {
        let ([whole, glyphs, descriptor], name) = ([(); 3].map(|()| self.id()), Name(b"STSong-Light"));
        self.pdf.type0_font(whole).base_font(name).encoding_predefined(Name(b"UniGB-UCS2-H")).descendant_font(glyphs);
        let characters = SystemInfo { ordering: Str(b"GB1"), supplement: 4, ..IDENTITY };
        self.pdf
            .cid_font(glyphs)
            .subtype(CidFontType::Type0)
            .base_font(name)
            .system_info(characters)
            .font_descriptor(descriptor);
        self.describe(descriptor, name);
        whole
    }

    /// Readers use these measures only to draw selections.
    fn describe(&mut self, id: Ref, name: Name) -> pdf_writer::writers::FontDescriptor<'_> {
        let mut description = self.pdf.font_descriptor(id);
        description
            .name(name)
            .flags(FontFlags::SYMBOLIC | FontFlags::SERIF)
            .bbox(Rect::new(-1000.0, -1800.0, 4000.0, 1800.0));
        description.italic_angle(0.0).ascent(880.0).descent(-220.0).cap_height(700.0).stem_v(80.0);
        description
    }

    pub fn picture(&mut self, picture: &Picture) -> Result<Ref, Error> {
        let (filter, data) = if picture.is_jpeg {
            (Filter::DctDecode, picture.bytes.clone())
        } else {
            // The page is white, so what is transparent is blended with white.
            let pixels = image::load_from_memory(&picture.bytes).map_err(Error::crashed)?.into_rgba8().into_raw();
            let mut opaque = Vec::with_capacity(pixels.len());
            for &[red, green, blue, alpha] in pixels.as_chunks().0 {
                let blend = |value: u8| 255 - (u16::from(255 - value) * u16::from(alpha) / 255) as u8;
                opaque.extend_from_slice(&[blend(red), blend(green), blend(blue)]);
            }
            (Filter::FlateDecode, deflate(&opaque)?)
        };
        let id = self.id();
        let mut image = self.pdf.image_xobject(id, &data);
        image.width(picture.width as i32).height(picture.height as i32).bits_per_component(8).filter(filter);
        image.color_space().device_rgb();
        Ok(id)
    }
}

/// Six capitals that tell this subset from others, and the font's own name.
fn subset_name(font: &Font) -> String {
    let mut hasher = DefaultHasher::new();
    font.used.hash(&mut hasher);
    let tag: String =
        Hasher::finish(&hasher).to_le_bytes()[..6].iter().map(|byte| char::from(b'A' + byte % 26)).collect();
    let names =
        font.face.names().into_iter().filter(|name| name.name_id == rustybuzz::ttf_parser::name_id::POST_SCRIPT_NAME);
    format!("{tag}+{}", names.filter_map(|name| name.to_string()).next().unwrap_or("Font".into()))
}
