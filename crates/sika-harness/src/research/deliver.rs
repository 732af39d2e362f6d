//! The other formats, and the closing message. One that cannot be made is named, and costs no other.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sika_core::Event;
use sika_workflow::{Halt, Step};

use super::findings::{Findings, as_text};
use super::report::{Draft, Made, compose, save};
use super::{Format, assignment, survive, tagged};
use crate::rewind;

#[derive(Deserialize, JsonSchema)]
pub struct Order {
    #[serde(flatten)]
    draft: Draft,
    item: Format,
}

pub async fn export(Order { draft, item }: Order, step: Step) -> Result<Made, Halt> {
    let (mut made, extension) = (Made::default(), format!("{item:?}").to_lowercase());
    if let Err(problem) = survive(make(&draft, item, &extension, &step, &mut made).await)? {
        made.problems.push(problem);
    }
    made.problems.iter_mut().for_each(|problem| *problem = format!("{extension}: {problem}"));
    Ok(made)
}

async fn make(draft: &Draft, format: Format, extension: &str, step: &Step, made: &mut Made) -> Result<(), Halt> {
    let (setup, mut stem) = (&assignment(step)?.setup, draft.stem.clone());
    let adaptation = match format {
        Format::Pptx => Some(("-slides", include_str!("prompts/slides.md"))),
        Format::Wav => Some(("-podcast", include_str!("prompts/podcast.md"))),
        _ => None,
    };
    if let Some((suffix, system)) = adaptation {
        let findings = Findings::of(&draft.dossier.outcomes);
        let material = draft.dossier.brief.shown() + &tagged("report", &draft.body(&findings));
        let text = compose(step, &findings, system, material).await?;
        stem += suffix;
        save(step, &format!("{stem}.md"), findings.with_footnotes(&text, "", draft.dossier.in_chinese())).await?;
        made.files.push(format!("{stem}.md"));
    }
    let (files, source, output) =
        (setup.files(&step.run().workspace), format!("{stem}.md"), format!("{stem}.{extension}"));
    let written = setup.exporter.in_thread(&files, &source, &output).await.map_err(Halt::failed)?;
    made.files.extend(written.paths);
    made.problems.extend(written.warnings);
    Ok(())
}

#[derive(Deserialize, JsonSchema)]
pub struct Finished {
    #[serde(flatten)]
    draft: Draft,
    files: Vec<String>,
    #[serde(default)]
    problems: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Answer {
    answer: String,
}

/// The report's first section answers the question, so it is also the message.
pub async fn finish(Finished { draft, files, problems }: Finished, step: Step) -> Result<Answer, Halt> {
    let (dossier, run) = (&draft.dossier, step.run());
    let link = |path: &String| format!("[{}](<{path}>)", as_text(path.rsplit('/').next().unwrap_or_default()));
    let links: Vec<String> = files.iter().filter(|path| path.starts_with(&draft.stem)).map(link).collect();
    let problems: String = problems.iter().map(|problem| format!("\n- {}", as_text(problem))).collect();
    let opening = draft.sections.first().map_or("", |text| text.trim());
    let text = format!("{opening}\n\n{}{}\n{problems}", dossier.missing(), links.join(" · "));
    let answer = Findings::of(&dossier.outcomes).with_footnotes(&text, "", dossier.in_chinese());

    let known = run.state(|state| state.files().clone());
    run.stage(assignment(&step)?.setup.with_files(run, move |files| rewind::snapshot(&files, &known)).await);
    step.emit(Event::Presented { paths: files });
    step.say(&answer);
    Ok(Answer { answer })
}
