//! A graph as a Mermaid flowchart.

use std::fmt::Write;

use crate::Graph;

impl Graph {
    pub fn mermaid(&self) -> String {
        let mut chart = String::from("flowchart TD\n    __start__([start])\n");
        for (index, (name, node)) in self.definition.nodes.iter().enumerate() {
            let (open, close) = match node.kind() {
                "ask" | "wait" => ("[/", "/]"),
                "workflow" | "plan" => ("[[", "]]"),
                _ => ("[", "]"),
            };
            let each = node.for_each.as_ref().map_or_else(String::new, |list| format!(" for each of {list}"));
            let _ = writeln!(
                chart,
                "    n{index}{open}\"{}<br>{}\"{close}",
                plain(name),
                plain(&format!("({}{each})", node.kind()))
            );
        }
        chart += "    __end__([end])\n";
        self.starts.iter().for_each(|start| _ = writeln!(chart, "    __start__ --> n{start}"));
        for index in 0..self.nodes.len() {
            for arrow in self.outgoing(index) {
                let line = arrow.label().map_or_else(|| "-->".into(), |label| format!("-.->|\"{}\"|", plain(&label)));
                let target = arrow.to.map_or_else(|| "__end__".into(), |to| format!("n{to}"));
                let _ = writeln!(chart, "    n{index} {line} {target}");
            }
            if self.node(index).1.next.is_empty() {
                let _ = writeln!(chart, "    n{index} --> __end__");
            }
        }
        chart
    }
}

/// Keeps text from being read as Mermaid or HTML.
fn plain(text: &str) -> String {
    let escape = |c: char| if "\"#&<>|`\\\n%".contains(c) { format!("#{};", c as u32) } else { c.into() };
    text.chars().map(escape).collect()
}
