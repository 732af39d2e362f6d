//! Word and PowerPoint files, both of which are XML parts in a zip file.

mod deck;
mod docx;
mod omml;
mod package;
mod pptx;
mod shapes;

pub use docx::docx;
pub use pptx::pptx;

/// Office's unit for drawings, from points.
fn emu(points: f32) -> i64 {
    (points * 12_700.0) as i64
}
