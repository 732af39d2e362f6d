//! Finding, reading, installing and showing skills, on real folders.

mod fixture;
mod installing;
mod loading;
mod typed;
mod viewing;
