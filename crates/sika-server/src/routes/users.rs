//! Managing users, and one's own API keys.

use axum::Json;
use axum::http::StatusCode;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use sika_store::{Credential, CredentialKind, Role, User};

use crate::auth::{Admin, Caller};
use crate::error::{ApiError, Result};
use crate::extract::{Body, Path, request};
use crate::openapi::Routes;

pub fn routes(routes: Routes) -> Routes {
    routes
        .add("GET /api/users", "List the users", list)
        .add("POST /api/users", "Add a user", add)
        .add("PATCH /api/users/{user_id}", "Change a user's email, password or role", change)
        .add("DELETE /api/users/{user_id}", "Remove a user with all that is theirs", remove)
        .add("POST /api/users/{user_id}/link", "Make a one-time sign-in link for a user", link)
        .add("GET /api/keys", "List the caller's API keys", keys)
        .add("POST /api/keys", "Make an API key, which is shown this once", add_key)
        .add("DELETE /api/keys/{key_id}", "Revoke an API key", revoke_key)
}

#[derive(Serialize, JsonSchema)]
pub struct Account {
    id: String,
    email: String,
    /// `admin` or `user`.
    #[schemars(with = "String")]
    system_role: Role,
    has_password: bool,
    needs_setup: bool,
}

impl From<User> for Account {
    fn from(user: User) -> Self {
        let has_password = user.password.is_some();
        Self { id: user.id.to_string(), email: user.email, system_role: user.role, has_password, needs_setup: false }
    }
}

#[derive(Serialize, JsonSchema)]
struct Key {
    id: String,
    name: String,
    #[schemars(with = "String")]
    created_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
}

impl From<Credential> for Key {
    fn from(Credential { id, name, created_at, .. }: Credential) -> Self {
        Self { id, name, created_at, key: None }
    }
}

request! {
    struct AccountChanges {
        email: Option<String>,
        password: Option<String>,
        /// `admin` or `user`.
        #[schemars(with = "Option<String>")]
        system_role: Option<Role>,
    }

    struct NewKey {
        name: String,
    }
}

async fn list(admin: Admin) -> Result<Json<Vec<Account>>> {
    Ok(Json(admin.store().users().await?.into_iter().map(Into::into).collect()))
}

async fn add(Admin(admin): Admin, Body(new): Body<AccountChanges>) -> Result<(StatusCode, Json<Account>)> {
    let (email, role) = (new.email.unwrap_or_default(), new.system_role.unwrap_or(Role::User));
    Ok((StatusCode::CREATED, Json(admin.gate.accounts().add(&email, new.password, role).await?.into())))
}

async fn change(admin: Admin, Path(id): Path<String>, Body(new): Body<AccountChanges>) -> Result<Json<Account>> {
    let user = admin.store().find_user(&id).await?;
    Ok(Json(admin.0.gate.accounts().change(user, new.email.as_deref(), new.password, new.system_role).await?.into()))
}

async fn remove(admin: Admin, Path(id): Path<String>) -> Result<StatusCode> {
    admin.0.as_user(admin.store().find_user(&id).await?.id).delete_user().await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn link(admin: Admin, Path(id): Path<String>) -> Result<Json<Value>> {
    let user = admin.store().find_user(&id).await?;
    let (secret, link) = admin.0.gate.accounts().issue(&user.id, CredentialKind::Link, "").await?;
    Ok(Json(json!({"path": crate::link_path(&secret), "expires_at": link.expires_at})))
}

async fn keys(caller: Caller) -> Result<Json<Vec<Key>>> {
    Ok(Json(caller.store().credentials(CredentialKind::Key).await?.into_iter().map(Into::into).collect()))
}

async fn add_key(caller: Caller, Body(new): Body<NewKey>) -> Result<(StatusCode, Json<Key>)> {
    let (secret, key) = caller.accounts().issue(&caller.store().user(), CredentialKind::Key, &new.name).await?;
    Ok((StatusCode::CREATED, Json(Key { key: Some(secret), ..key.into() })))
}

async fn revoke_key(caller: Caller, Path(id): Path<String>) -> Result<StatusCode> {
    let was_there = caller.store().revoke(CredentialKind::Key, Some(id)).await?;
    was_there.then_some(StatusCode::NO_CONTENT).ok_or_else(|| ApiError::not_found("there is no such key"))
}
