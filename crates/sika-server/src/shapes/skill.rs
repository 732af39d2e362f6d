//! A skill as DeerFlow's clients know it, with what it asks for and what is amiss with it.

use serde_json::{Value, json};
use sika_harness::skills::{Candidate, Catalog, Category, Listed, Manifest, Skill, Source, Staged};

fn described(skill: &Skill, warnings: Value) -> Value {
    let tool = skill.manifest.as_ref().map(|manifest| {
        json!({
            "name": Manifest::tool_name(&skill.name),
            "dependencies": manifest.dependencies,
            "network": manifest.sandbox.network,
            "read_only": manifest.sandbox.read_only,
        })
    });
    json!({
        "name": skill.name,
        "description": skill.description,
        "license": skill.license,
        "version": skill.version,
        "allowed_tools": skill.allowed_tools,
        "required_secrets": skill.secrets,
        "depends_on": skill.depends_on,
        "tool": tool,
        "warnings": warnings,
    })
}

pub fn listed(Listed { skill, enabled }: &Listed, catalog: &Catalog) -> Value {
    let (mut shape, receipt) = (described(skill, json!(catalog.warnings(skill))), skill.receipt().unwrap_or_default());
    shape["category"] = skill.category.as_str().into();
    shape["enabled"] = (*enabled).into();
    shape["editable"] = (skill.category == Category::Custom).into();
    // A folder's path on the server is not for clients.
    shape["source"] =
        receipt.source.filter(|source| matches!(source, Source::Git { .. })).map(|url| url.to_string()).into();
    shape["commit"] = receipt.commit.into();
    shape
}

pub fn list(catalog: &Catalog, wanted: impl Fn(Category) -> bool) -> Value {
    let skills = catalog.skills.iter().filter(|one| wanted(one.skill.category)).map(|one| listed(one, catalog));
    let problems: Vec<_> = catalog.problems.iter().chain(&catalog.unknown_switches).collect();
    json!({"skills": skills.collect::<Value>(), "problems": problems})
}

pub fn staged(staged: &Staged, catalog: &Catalog, is_preview: bool) -> Value {
    let candidate = |Candidate { skill, .. }: &Candidate| {
        let mut shape = described(skill, json!(skill.warnings));
        shape["files"] = json!(skill.files().unwrap_or_default());
        shape["replaces"] = catalog.find(&skill.name).map(|old| old.skill.category.as_str()).into();
        shape
    };
    let names: Vec<&str> = staged.candidates.iter().map(|candidate| candidate.skill.name.as_str()).collect();
    json!({
        "success": true,
        "skill_name": names.first(),
        "message": format!("{} {}", if is_preview { "Would install" } else { "Installed" }, names.join(", ")),
        "skills": staged.candidates.iter().map(candidate).collect::<Value>(),
        "problems": staged.problems,
        "commit": staged.receipt.commit,
    })
}
