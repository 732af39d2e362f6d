//! A definition that has been checked, and numbered for the fold.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::check::Checker;
use crate::loops::{self, Link, Unit};
use crate::state::Keys;
use crate::{Definition, Edge, Key, NodeSpec, Problem, Problems, Reducer, Values, shape};

/// The key that tells an error edge's target what went wrong.
pub(crate) const ERROR: &str = "error";
const MAX_NODES: usize = 20_000;
const MAX_KEYS: usize = 1000;
pub(crate) const MAX_DEPTH: usize = 8;
const MAX_UPDATE_BYTES: usize = 16 << 20;

pub struct Graph {
    pub definition: Definition,
    pub(crate) keys: Keys,
    pub(crate) nodes: Vec<Wiring>,
    pub(crate) arrows: Vec<Arrow>,
    pub(crate) starts: Vec<usize>,
    pub(crate) units: Vec<Unit>,
}

#[derive(Default)]
pub(crate) struct Wiring {
    pub outgoing: Range<usize>,
    pub incoming: Vec<usize>,
    /// What its work and its `set` read.
    pub reads: BTreeSet<String>,
    /// What its `for_each` reads.
    pub list_reads: BTreeSet<String>,
    /// What its edges read.
    pub route_reads: BTreeSet<String>,
    pub subgraph: Option<Arc<Graph>>,
}

/// An edge, numbered.
pub struct Arrow {
    pub from: usize,
    /// `None` is the end.
    pub to: Option<usize>,
    pub edge: Edge,
    pub on_error: bool,
    pub(crate) leads_back: bool,
}

impl Arrow {
    /// Says when it is taken, unless that is always.
    pub fn label(&self) -> Option<String> {
        let Edge { when, otherwise, max, .. } = &self.edge;
        let fixed = [(self.on_error, "error"), (*otherwise, "else")].into_iter().find(|(is, _)| *is);
        let parts = [fixed.map(|(_, word)| word.into()), when.clone(), max.map(|max| format!("at most {max}×"))];
        Some(parts.into_iter().flatten().collect::<Vec<_>>().join(", ")).filter(|label| !label.is_empty())
    }
}

impl Graph {
    pub fn new(definition: Definition) -> Result<Self, Problems> {
        Self::nested(definition, 0)
    }

    /// From what the journal keeps.
    pub fn stored(definition: &Value) -> Result<Self, Problems> {
        Self::new(Definition::deserialize(definition).map_err(|error| Problem::at(&[], error))?)
    }

    pub(crate) fn nested(definition: Definition, depth: usize) -> Result<Self, Problems> {
        let keys = keys(&definition);
        if !(1..=MAX_NODES).contains(&definition.nodes.len()) || keys.len() > MAX_KEYS || depth > MAX_DEPTH {
            let limits = format!("1 to {MAX_NODES} nodes, {MAX_KEYS} keys at most, and {MAX_DEPTH} levels at most");
            return Err(Problem::at(&["nodes"], format!("a workflow has {limits}")).into());
        }
        let mut checker = Checker::new(&definition, &keys, depth);
        let (mut nodes, mut arrows) = (Vec::new(), Vec::new());
        for (from, (name, node)) in definition.nodes.iter().enumerate() {
            let (first, mut wiring) = (arrows.len(), checker.node(name, node));
            let error_edge = node.on_error.iter().map(|to| (Edge { to: to.clone(), ..Edge::default() }, true));
            for (edge, on_error) in node.next.iter().map(|edge| (edge.clone(), false)).chain(error_edge) {
                arrows.push(Arrow {
                    from,
                    to: definition.nodes.get_index_of(&edge.to),
                    edge,
                    on_error,
                    leads_back: false,
                });
            }
            wiring.outgoing = first..arrows.len();
            nodes.push(wiring);
        }
        let named = definition.start.iter().filter_map(|name| definition.nodes.get_index_of(name));
        let starts = if definition.start.is_empty() { vec![0] } else { named.collect() };
        let mut problems = checker.problems;
        let mut graph = Self { definition, keys, nodes, arrows, starts, units: Vec::new() };
        problems.extend(graph.connect());
        if problems.is_empty() { Ok(graph) } else { Err(Problems(problems)) }
    }

    fn connect(&mut self) -> Vec<Problem> {
        let link = |(number, arrow): (usize, &Arrow)| Some((number, arrow.from, arrow.to?));
        let links: Vec<Link> = self.arrows.iter().enumerate().filter_map(link).collect();
        links.iter().for_each(|(number, _, to)| self.nodes[*to].incoming.push(*number));
        let rank = self.ranks();
        let unreachable = (0..rank.len()).filter(|node| rank[*node] == usize::MAX).map(|node| self.node(node).0);
        let mut problems: Vec<Problem> = unreachable
            .map(|name| Problem::at(&["nodes", name], format!("node `{name}` is unreachable from the start")))
            .chain(self.unbounded_cycles(&links))
            .collect();
        match loops::units(&rank, links) {
            Some(units) => self.units = units,
            None => problems.push(Problem::at(&["nodes"], format!("cycles nest {} deep at most", loops::MAX_NESTING))),
        }
        self.units.iter().flat_map(|unit| &unit.back_edges).for_each(|back| self.arrows[*back].leads_back = true);
        problems
    }

    /// The order in which a search from the start meets the nodes.
    fn ranks(&self) -> Vec<usize> {
        let (mut rank, mut queue, mut met) =
            (vec![usize::MAX; self.nodes.len()], VecDeque::from(self.starts.clone()), 0);
        while let Some(node) = queue.pop_front() {
            if rank[node] == usize::MAX {
                (rank[node], met) = (met, met + 1);
                queue.extend(self.outgoing(node).iter().filter_map(|arrow| arrow.to));
            }
        }
        rank
    }

    fn unbounded_cycles(&self, links: &[Link]) -> Vec<Problem> {
        let free: Vec<Link> = links.iter().copied().filter(|link| self.arrows[link.0].edge.max.is_none()).collect();
        let cycle = |mut group: Vec<usize>| {
            group.sort_unstable();
            let last = *group.last()?;
            let closes = |arrow: &Arrow| arrow.edge.max.is_none() && arrow.to.is_some_and(|to| group.contains(&to));
            let place = self.outgoing(last).iter().position(closes)?;
            let names: Vec<&str> = group.iter().take(10).map(|node| self.node(*node).0).collect();
            let field = if self.outgoing(last)[place].on_error { "on_error" } else { "next" };
            let message =
                format!("the cycle through `{}` is unbounded; give one of its edges a `max`", names.join("`, `"));
            Some(Problem::at(&["nodes", self.node(last).0, field, &place.to_string()], message))
        };
        loops::components(&Vec::from_iter(0..self.nodes.len()), &free).into_iter().filter_map(cycle).collect()
    }

    pub fn node(&self, index: usize) -> (&str, &NodeSpec) {
        let (name, node) = self.definition.nodes.get_index(index).expect("nodes are numbered from the definition");
        (name, node)
    }

    pub fn starts(&self) -> &[usize] {
        &self.starts
    }

    pub fn outgoing(&self, node: usize) -> &[Arrow] {
        &self.arrows[self.nodes[node].outgoing.clone()]
    }

    pub fn subgraph(&self, node: usize) -> Option<&Arc<Graph>> {
        self.nodes[node].subgraph.as_ref()
    }

    pub fn input_schema(&self) -> Value {
        let input = &self.definition.input;
        let required: Vec<&String> = input.keys().filter(|name| input[*name].get("default").is_none()).collect();
        json!({"type": "object", "properties": input, "required": required, "additionalProperties": false})
    }

    pub fn state_schema(&self) -> Value {
        self.schema_of(self.keys.keys())
    }

    pub fn output_schema(&self) -> Value {
        self.schema_of(self.output_keys())
    }

    fn schema_of<'a>(&self, names: impl Iterator<Item = &'a String>) -> Value {
        let property = |name: &String| {
            let key = &self.keys[name];
            let by_reducer = match key.reducer {
                Reducer::Replace => json!({}),
                Reducer::Append | Reducer::Union => json!({"type": "array"}),
                Reducer::Merge => json!({"type": "object"}),
                Reducer::Sum | Reducer::Min | Reducer::Max => json!({"type": "number"}),
            };
            (name.clone(), key.schema.clone().unwrap_or(by_reducer))
        };
        json!({"type": "object", "properties": names.map(property).collect::<Values>()})
    }

    fn output_keys(&self) -> impl Iterator<Item = &String> {
        let listed = &self.definition.output;
        self.keys.keys().filter(|name| listed.is_empty() || listed.contains(name))
    }

    /// The part of the final state that a caller gets.
    pub fn output(&self, mut state: Values) -> Values {
        self.output_keys().filter_map(|name| state.remove_entry(name)).collect()
    }

    /// The input as a run starts with it, or why it cannot.
    pub fn admit(&self, input: Values) -> Result<Values, String> {
        let given = shape::fit(input.into(), &self.input_schema());
        let given = given.map_err(|problem| format!("bad input for `{}`: {problem}", self.definition.name))?;
        let defaults = self.definition.input.iter().filter_map(|(name, key)| Some((name, key.get("default")?)));
        let input = defaults.chain(given.as_object().into_iter().flatten());
        let input = input.map(|(name, value)| (name.clone(), value.clone())).collect();
        self.check_update(&input).map(|()| input)
    }

    pub fn check_update(&self, update: &Values) -> Result<(), String> {
        for (name, value) in update {
            let key = self.keys.get(name).ok_or_else(|| format!("the state has no key `{name}`"))?;
            key.reducer
                .accepts(value)
                .map_err(|wanted| format!("`{name}` takes {wanted}, not {}", shape::brief(value)))?;
            let declared = self.definition.state.get(name).and_then(|key| key.schema.as_ref());
            if let Some(schema) = declared.filter(|_| key.reducer == Reducer::Replace && !value.is_null()) {
                shape::check(value, schema, name)?;
            }
        }
        if serde_json::to_vec(update).map_or(0, |bytes| bytes.len()) > MAX_UPDATE_BYTES {
            return Err(format!(
                "one write to the state holds {} MB at most; keep it in a file",
                MAX_UPDATE_BYTES >> 20
            ));
        }
        Ok(())
    }
}

/// The input, the declared keys, and whatever a node writes.
fn keys(definition: &Definition) -> Keys {
    let with_schema = |schema: Option<&Value>| Key { schema: schema.cloned(), ..Key::default() };
    let mut keys: Keys =
        definition.input.iter().map(|(name, schema)| (name.clone(), with_schema(Some(schema)))).collect();
    keys.extend(definition.state.clone());
    for (name, node) in &definition.nodes {
        let of_model =
            node.model.as_ref().map(|model| &model.schema).or(node.agent.as_ref().map(|agent| &agent.schema));
        let schema = of_model.and_then(Option::as_ref).filter(|_| node.for_each.is_none());
        let result = node.result_key(name).map(|key| (key, schema));
        let set = node.set.keys().map(|key| (key.as_str(), None));
        let typed = node.function.iter().flat_map(|f| &f.writes).map(|(key, schema)| (key.as_str(), Some(schema)));
        for (key, schema) in
            result.into_iter().chain(set).chain(typed).chain(node.on_error.as_ref().map(|_| (ERROR, None)))
        {
            keys.entry(key.into()).or_insert_with(|| with_schema(schema));
        }
    }
    keys
}
