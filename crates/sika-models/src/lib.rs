//! Adapters for model providers: five wire protocols behind [`sika_core::Model`].
//!
//! A [`ModelConfig`] comes from a config entry or from the environment, and [`connect`] makes a
//! model of it. An adapter reads leniently, sends strictly and makes one attempt per request.

mod client;
mod config;
mod discover;
mod family;
mod fault;
mod frames;
mod http;
mod json;
mod names;
mod preset;
mod replay;
mod report;
mod schema;
mod settings;
mod sink;
mod think;
mod turns;
mod vendor;
mod wire;

pub use client::connect;
pub use config::{ConfigError, ModelConfig};
pub use discover::{KEY_VARIABLES, discover_ollama, models_from_env, survey_ollama};
pub use http::Http;
pub use preset::{ModelForm, Preset, presets};
