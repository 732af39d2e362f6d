//! A client's proof of who it is by a private key (RFC 7523), with ES256 or RS256 as the key allows.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;

use super::Grant;
use crate::McpError;

pub const TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
const LIFE_SECONDS: i64 = 300;

pub fn signed(grant: &Grant, pem: &str) -> Result<String, McpError> {
    sign(grant, pem).ok_or_else(|| "`oauth.private_key` must be a P-256 or RSA key in PKCS #8 PEM".into())
}

fn sign(grant: &Grant, pem: &str) -> Option<String> {
    let (now, random) = (jiff::Timestamp::now().as_second(), SystemRandom::new());
    let claims = json!({
        "iss": grant.client_id,
        "sub": grant.client_id,
        "aud": grant.issuer.as_ref().unwrap_or(&grant.token_url),
        "jti": sika_core::new_id(),
        "iat": now,
        "exp": now + LIFE_SECONDS,
    });
    let key = PrivatePkcs8KeyDer::from_pem_slice(pem.as_bytes()).ok()?;
    let curve = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, key.secret_pkcs8_der(), &random);
    let header = json!({"typ": "JWT", "alg": if curve.is_ok() { "ES256" } else { "RS256" }});
    let message = [header, claims].map(|part| BASE64.encode(part.to_string())).join(".");
    let signature = if let Ok(curve) = curve {
        curve.sign(&random, message.as_bytes()).ok()?.as_ref().to_vec()
    } else {
        let rsa = RsaKeyPair::from_pkcs8(key.secret_pkcs8_der()).ok()?;
        let mut signature = vec![0; rsa.public().modulus_len()];
        rsa.sign(&RSA_PKCS1_SHA256, &random, message.as_bytes(), &mut signature).ok()?;
        signature
    };
    Some(format!("{message}.{}", BASE64.encode(signature)))
}
