//! Unpacks the fonts that PDFs are set in, so that only those that are used end up in the binary.

use std::path::PathBuf;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let folder = PathBuf::from(std::env::var("OUT_DIR")?);
    for font in typst_assets::fonts() {
        let names = ttf_parser::Face::parse(font, 0)?.names().into_iter();
        let name = names
            .filter(|name| name.name_id == ttf_parser::name_id::POST_SCRIPT_NAME)
            .find_map(|name| name.to_string());
        std::fs::write(folder.join(name.ok_or("a font has no name")?), font)?;
    }
    Ok(())
}
