//! The caller's skills. Anyone manages their own; what touches other users or the server's disk,
//! network or git credentials is for admins.

use std::io::Cursor;

use axum::Json;
use axum::extract::{FromRequest, Request};
use serde_json::{Value, json};
use sika_core::ThreadId;
use sika_harness::HarnessError;
use sika_harness::skills::{Category, Install, Listed, Skills, Staged};

use super::blocking;
use crate::auth::Caller;
use crate::error::{ApiError, Result};
use crate::extract::{self, Body, Path, Query, request};
use crate::openapi::{Described, Operation, Routes};
use crate::shapes::skill;

const MAX_UPLOAD_BYTES: usize = 50 << 20;

pub fn routes(routes: Routes) -> Routes {
    routes
        .add("GET /api/skills", "List the skills, and those that did not load", list)
        .add("POST /api/skills/install", "Install from a thread's file or, as an admin, from any source", install)
        .add("POST /api/skills/upload", "Install the .skill file that is the body", upload)
        .add("POST /api/skills/reload", "Read every skill again", reload)
        .add("GET /api/skills/{name}", "Read a skill", read)
        .add("PUT /api/skills/{name}", "Switch a skill on or off; a shared one needs an admin", switch)
        .add("GET /api/skills/custom", "List the caller's own skills", list_own)
        .add("GET /api/skills/custom/{name}", "Read one of them", read_own)
        .add("PUT /api/skills/custom/{name}", "Replace its SKILL.md", edit)
        .add("DELETE /api/skills/custom/{name}", "Delete it", remove)
        .add("GET /api/skills/custom/{name}/history", "The changes to its SKILL.md", history)
        .add("POST /api/skills/custom/{name}/rollback", "Put back the SKILL.md from before a change", roll_back)
        .add("POST /api/threads/{thread_id}/skill", "Save the thread's finished job as a skill", save)
}

request! {
    struct Order {
        thread_id: Option<ThreadId>,
        /// Of a `.skill` file in that thread.
        path: String,
        /// A git URL, or a folder or archive on the server.
        source: Option<String>,
        /// The commit that a preview showed. Any other is refused.
        commit: Option<String>,
        /// Of the one skill to take, if the source has several.
        name: Option<String>,
        preview: bool,
        replace: bool,
        grant: bool,
    }

    struct Terms {
        /// Installs nothing, and says what would be.
        preview: bool,
        replace: bool,
        /// Allows the hosts and folders that a typed skill asks for.
        grant: bool,
    }

    struct Switch {
        enabled: Option<bool>,
    }

    struct Content {
        content: String,
    }

    struct Rollback {
        /// The last change if left out.
        history_index: Option<i64>,
    }

    struct Saving {
        name: Option<String>,
        replace: bool,
    }
}

struct Archive(Vec<u8>);

impl<S: Send + Sync> FromRequest<S> for Archive {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        extract::bytes(request, MAX_UPLOAD_BYTES).await.map(Self)
    }
}

impl Described for Archive {
    fn describe(operation: &mut Operation) {
        operation.takes::<String>("application/zip");
    }
}

impl From<sika_harness::skills::Error> for ApiError {
    fn from(error: sika_harness::skills::Error) -> Self {
        HarnessError::from(error).into()
    }
}

async fn with_skills(
    caller: &Caller,
    work: impl FnOnce(&Skills) -> Result<Value> + Send + 'static,
) -> Result<Json<Value>> {
    let skills = caller.skills();
    blocking(move || work(&skills)).await.map(Json)
}

fn needs_admin(is_admin: bool, action: &str) -> Result<()> {
    is_admin.then_some(()).ok_or_else(|| ApiError::forbidden(format!("only an admin may {action}")))
}

fn own(skills: &Skills, name: &str) -> Result<Listed> {
    let found = skills.get(name).ok().filter(|listed| listed.skill.category == Category::Custom);
    found.ok_or_else(|| ApiError::not_found(format!("you have no skill `{name:.64}` of your own")))
}

fn with_content(skills: &Skills, name: &str) -> Result<Value> {
    let listed = skills.get(name)?;
    let mut shape = skill::listed(&listed, &skills.catalog());
    shape["content"] = listed.skill.text().map_err(|problem| ApiError::conflict(problem.to_string()))?.into();
    Ok(shape)
}

async fn list(caller: Caller) -> Result<Json<Value>> {
    with_skills(&caller, |skills| Ok(skill::list(&skills.catalog(), |_| true))).await
}

async fn list_own(caller: Caller) -> Result<Json<Value>> {
    with_skills(&caller, |skills| Ok(skill::list(&skills.catalog(), |category| category == Category::Custom))).await
}

async fn read(caller: Caller, Path(name): Path<String>) -> Result<Json<Value>> {
    with_skills(&caller, move |skills| with_content(skills, &name)).await
}

async fn read_own(caller: Caller, Path(name): Path<String>) -> Result<Json<Value>> {
    with_skills(&caller, move |skills| with_content(skills, &own(skills, &name)?.skill.name)).await
}

async fn switch(caller: Caller, Path(name): Path<String>, Body(switch): Body<Switch>) -> Result<Json<Value>> {
    let (enabled, is_admin) = (switch.enabled.ok_or(ApiError::unprocessable("`enabled` is missing"))?, caller.is_admin);
    with_skills(&caller, move |skills| {
        let Listed { skill, .. } = skills.get(&name)?;
        needs_admin(is_admin || skill.category.is_personal(), "switch a skill that all users share")?;
        skills.switch(&skill, enabled)?;
        Ok(skill::listed(&skills.get(&name)?, &skills.catalog()))
    })
    .await
}

async fn reload(caller: Caller) -> Result<Json<Value>> {
    needs_admin(caller.is_admin, "reload the skills")?;
    caller.skills().forget();
    Ok(Json(json!({"success": true, "scope": "process", "message": "The next run reads every skill again"})))
}

async fn edit(caller: Caller, Path(name): Path<String>, Body(new): Body<Content>) -> Result<Json<Value>> {
    with_skills(&caller, move |skills| {
        skills.own_folder().write(&own(skills, &name)?.skill.name, &new.content, "human_edit")?;
        with_content(skills, &name)
    })
    .await
}

async fn remove(caller: Caller, Path(name): Path<String>) -> Result<Json<Value>> {
    with_skills(&caller, move |skills| Ok(skills.own_folder().remove(&name).map(|()| json!({"success": true}))?)).await
}

async fn history(caller: Caller, Path(name): Path<String>) -> Result<Json<Value>> {
    with_skills(&caller, move |skills| {
        let history = skills.own_folder().history(&name);
        if history.is_empty() {
            own(skills, &name)?;
        }
        Ok(json!({"history": history}))
    })
    .await
}

async fn roll_back(caller: Caller, Path(name): Path<String>, Body(to): Body<Rollback>) -> Result<Json<Value>> {
    with_skills(&caller, move |skills| {
        if skills.own_folder().history(&name).is_empty() {
            own(skills, &name)?;
        }
        skills.own_folder().roll_back(&name, to.history_index.unwrap_or(-1))?;
        with_content(skills, &name)
    })
    .await
}

async fn install(caller: Caller, Body(order): Body<Order>) -> Result<Json<Value>> {
    let Order { thread_id, path, source, commit, name, preview, replace, grant } = order;
    let mut staged = match (thread_id, source) {
        (Some(thread), None) => {
            let files = caller.files(&thread).await?;
            blocking(move || Ok::<_, ApiError>(Staged::unpack(files.open(&format!("/{path}"))?)?)).await?
        }
        (None, Some(source)) => {
            needs_admin(caller.is_admin, "install from a URL or the server's disk; upload a .skill file")?;
            blocking(move || Staged::fetch(&source.parse()?)).await?
        }
        _ => return Err(ApiError::unprocessable("give either `thread_id` and `path`, or `source`")),
    };
    if commit.is_some() && commit != staged.receipt.commit {
        return Err(ApiError::conflict("the source has moved to another commit; look at it again"));
    }
    name.iter().try_for_each(|name| staged.keep_only(name))?;
    finish(&caller, staged, Terms { preview, replace, grant }).await
}

async fn upload(caller: Caller, Query(terms): Query<Terms>, Archive(bytes): Archive) -> Result<Json<Value>> {
    finish(&caller, blocking(|| Staged::unpack(Cursor::new(bytes))).await?, terms).await
}

async fn save(caller: Caller, Path(thread): Path<ThreadId>, Body(saving): Body<Saving>) -> Result<Json<Value>> {
    let staged = caller.draft_skill(&thread, saving.name.as_deref()).await?;
    finish(&caller, staged, Terms { replace: saving.replace, ..Terms::default() }).await
}

async fn finish(caller: &Caller, staged: Staged, Terms { preview, replace, grant }: Terms) -> Result<Json<Value>> {
    needs_admin(caller.is_admin || !grant, "allow a skill hosts or folders")?;
    with_skills(caller, move |skills| {
        let shape = skill::staged(&staged, &skills.catalog(), preview);
        if !preview {
            skills.install(&staged, Install { shared: false, replace, grant })?;
        }
        Ok(shape)
    })
    .await
}
