//! A skill with a `skill.yaml` as a tool. Its script runs on the thread's files in a sandbox of its
//! own, so the agent's commands share neither its secrets nor what it was granted.

use std::sync::Arc;

use serde_json::{Map, Value};
use sika_core::{BlobId, Footprint, Run, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, async_trait, schema};
use sika_sandbox::{Command, Exit, SHARED, quote};
use sika_skills::{Fields, Manifest, NOT_GRANTED, Skill};

use super::load::Loaded;
use crate::assignment::Assignment;
use crate::clip;

const MAX_OUTPUT_BYTES: usize = 48 << 10;

struct Typed {
    assignment: Arc<Assignment>,
    skill: Arc<Skill>,
    manifest: Manifest,
    spec: Arc<ToolSpec>,
}

/// Anyone can write a skill, so its script is no way round a config or an agent without `bash`.
pub fn can_run(assignment: &Assignment) -> bool {
    assignment.tools.iter().any(|tool| tool.spec().name == "bash")
}

pub fn is_tool(name: &str) -> bool {
    name.starts_with(Manifest::TOOL_PREFIX)
}

/// The model is shown each only once its skill is loaded.
pub fn tools(assignment: &Arc<Assignment>) -> Vec<Arc<dyn Tool>> {
    let tool = |skill: &Arc<Skill>| {
        let manifest = skill.manifest.clone().filter(|_| can_run(assignment))?;
        let description = manifest.description.clone().unwrap_or_else(|| skill.description.clone());
        let spec =
            ToolSpec { name: Manifest::tool_name(&skill.name), description, parameters: manifest.inputs.schema() };
        Some(Arc::new(Typed { assignment: assignment.clone(), skill: skill.clone(), manifest, spec: spec.into() }) as _)
    };
    assignment.skills.all().into_iter().filter_map(tool).collect()
}

#[async_trait]
impl Tool for Typed {
    fn spec(&self) -> &Arc<ToolSpec> {
        &self.spec
    }

    fn footprint(&self, _: &Map<String, Value>) -> Footprint {
        Footprint::Unknown
    }

    async fn call(&self, arguments: Map<String, Value>, context: ToolContext<'_>) -> Result<ToolOutput, ToolError> {
        let (run, mut inputs) = (context.run, Value::Object(arguments));
        let secrets = self.secrets(run)?;
        schema::coerce(&mut inputs, &self.spec.parameters);
        let bad_inputs = |problem| ToolError::Failed(format!("bad arguments for {}: {problem}", self.spec.name));
        self.accept(run, &self.manifest.inputs, &mut inputs).await.map_err(bad_inputs)?;
        if !self.skill.is_granted() {
            return Err(ToolError::Failed(format!("{NOT_GRANTED}. Tell the user.")));
        }
        self.build_environment().await?;
        let printed = self.execute(run, &inputs.to_string(), secrets).await?;
        if self.manifest.outputs.is_empty() {
            return Ok(ToolOutput::text(if printed.is_empty() { "Done.".into() } else { printed }));
        }
        let bad_outputs = |problem| {
            let printed = clip::head(&printed, 1000);
            ToolError::Failed(format!("the script's output is not what skill.yaml declares: {problem}\n{printed}"))
        };
        let mut outputs = serde_json::from_str(&printed).map_err(|error| bad_outputs(format!("not JSON: {error}")))?;
        self.accept(run, &self.manifest.outputs, &mut outputs).await.map_err(bad_outputs)?;
        Ok(ToolOutput::text(outputs.to_string()).with_detail("outputs", outputs))
    }
}

impl Typed {
    async fn accept(&self, run: &Run, fields: &Fields, value: &mut Value) -> Result<(), String> {
        let paths = fields.accept(value)?;
        let exist =
            move |files: sika_sandbox::ThreadFiles| paths.iter().try_for_each(|path| files.info(path).map(drop));
        self.assignment.setup.with_files(run, exist).await.map_err(|error| error.to_string())
    }

    fn secrets(&self, run: &Run) -> Result<Vec<(String, String)>, ToolError> {
        let (skill, mut secrets) = (&self.skill, Vec::new());
        let is_open = run.state(|state| Loaded::of(state, skill).map(|loaded| loaded.opens_secrets(state, skill)));
        let is_open = is_open.ok_or_else(|| ToolError::Failed(format!("load the skill `{}` first.", skill.name)))?;
        for secret in &skill.secrets {
            match self.assignment.secret(&secret.name).filter(|_| is_open) {
                Some(value) => secrets.push((secret.name.clone(), value.clone())),
                None if secret.optional => {}
                None => return Err(ToolError::Failed(format!("the skill lacks its secret {}.", secret.name))),
            }
        }
        Ok(secrets)
    }

    /// Sets `$packages` to the folder of this set of packages, for this Python.
    fn locate_packages(&self) -> String {
        let set = BlobId::of(self.manifest.dependencies.join("\n").as_bytes());
        format!(r#"packages="$SANDBOX_ROOT{SHARED}/skills/{set}-$(cd / && python3 -V | tr -dc 0-9.)""#)
    }

    /// Wheels only, so that no package's own code runs where it could write to what all threads share.
    async fn build_environment(&self) -> Result<(), ToolError> {
        if self.manifest.dependencies.is_empty() {
            return Ok(());
        }
        let wanted: Vec<String> = self.manifest.dependencies.iter().map(|package| quote(package)).collect();
        let (locate, wanted) = (self.locate_packages(), wanted.join(" "));
        let script = format!(
            r#"{locate}; [ -d "$packages" ] && exit
            mkdir -p "${{packages%/*}}" && draft=$(mktemp -d "$packages.XXXXXX") || exit
            python3 -m pip install --quiet --no-cache-dir --only-binary=:all: --retries=2 --target="$draft" {wanted} &&
            python3 -c 'import os, sys; os.rename(*sys.argv[1:])' "$draft" "$packages"
            rm -rf "$draft"; [ -d "$packages" ]"#
        );
        match self.assignment.setup.sandboxes.provision(&script).await? {
            (Exit::Code(0), _) => Ok(()),
            (_, said) => {
                Err(ToolError::Failed(format!("its packages cannot be installed:\n{}", clip::ends(&said, 0, 1500))))
            }
        }
    }

    /// Returns what the script printed to stdout.
    async fn execute(&self, run: &Run, inputs: &str, environment: Vec<(String, String)>) -> Result<String, ToolError> {
        let (mark, sandboxes) = (sika_core::new_id(), &self.assignment.setup.sandboxes);
        let (folder, entry) = (quote(&self.assignment.skills.path_of(&self.skill)), quote(&self.manifest.entry));
        let packages = match self.manifest.dependencies.is_empty() {
            true => String::new(),
            false => format!(r#"{}; export PYTHONPATH="$packages""#, self.locate_packages()),
        };
        // The sandbox gives stdout and stderr as one, so stdout waits in a file and comes after a mark.
        let text = format!(
            r#"{packages}
            export SKILL_DIR="$SANDBOX_ROOT"{folder} PYTHONUTF8=1; printed=$(mktemp "${{TMPDIR:-/tmp}}/skill.XXXXXX") || exit
            head -c {size} | {interpreter} "$SKILL_DIR"/{entry} >"$printed"; code=$?
            printf %s {mark}; head -c {most} "$printed"; exit $code"#,
            size = inputs.len(),
            interpreter = self.manifest.interpreter(),
            most = MAX_OUTPUT_BYTES + 1,
        );
        let needs = &self.manifest.sandbox;
        let folders = needs.read_only.iter().map(|(inside, host)| (host.clone(), inside.clone())).collect();
        let command = Command { text: &text, environment, with_input: true };
        let mut running = sandboxes.exec_apart(run.workspace.as_str(), command, &needs.network, folders).await?;
        // A script need not read its inputs.
        let _ = running.write(inputs.as_bytes()).await;
        let (exit, output) = running.finish().await?;
        let (errors, printed) = output.split_once(&mark).unwrap_or((&output, ""));
        let failure = match exit {
            Exit::Code(0) if printed.len() <= MAX_OUTPUT_BYTES => return Ok(printed.trim().into()),
            Exit::Code(0) => format!("printed over {} KiB; it should write a file", MAX_OUTPUT_BYTES >> 10),
            Exit::Code(code) => format!("ended with exit code {code}"),
            Exit::TimedOut => format!("timed out after {} s", sandboxes.config().bash_command_timeout),
        };
        let said = [clip::ends(errors, 0, 3000), clip::ends(printed, 0, 500), running.refusals().join("\n")];
        Err(ToolError::Failed(format!("the script {failure}.\n{}", said.join("\n").trim())))
    }
}
