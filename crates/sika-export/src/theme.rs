//! The colours that every format shares. The style sheet and the Office parts take them by name.

#[derive(Clone, Copy, PartialEq)]
pub struct Colour(pub u32);

pub const INK: Colour = Colour(0x1F2933);
pub const ACCENT: Colour = Colour(0x1F4E79);
pub const MUTED: Colour = Colour(0x5F6B78);
pub const RULE: Colour = Colour(0xCDD4DC);
pub const TINT: Colour = Colour(0xF2F5F8);

impl Colour {
    pub fn channels(self) -> [f32; 3] {
        [16, 8, 0].map(|shift| f32::from((self.0 >> shift) as u8) / 255.0)
    }
}

/// Fills in `@INK@` and its like.
pub fn paint(template: &str) -> String {
    let colours = [("@INK@", INK), ("@ACCENT@", ACCENT), ("@MUTED@", MUTED), ("@RULE@", RULE), ("@TINT@", TINT)];
    colours.iter().fold(template.into(), |text, (name, colour)| text.replace(name, &format!("{:06X}", colour.0)))
}
