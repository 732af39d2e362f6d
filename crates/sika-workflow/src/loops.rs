//! Cuts a graph with cycles into nested graphs without any. A unit is a node, or a loop of units.
//! Seen from outside, a loop is like a node. Inside, it makes passes over its members for as long as
//! an edge back to its head is taken. So a join always knows which edges it still has to wait for.

use std::collections::HashMap;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

pub const MAX_NESTING: usize = 32;

#[derive(Default)]
pub struct Unit {
    pub parent: usize,
    /// The members of the same loop that wait for it, once for each edge.
    pub successors: Vec<usize>,
    pub predecessors: usize,
    pub members: Vec<usize>,
    /// The edges that start another pass.
    pub back_edges: Vec<usize>,
}

/// An edge's number, source and target.
pub type Link = (usize, usize, usize);

/// The nodes' units come first, and the whole graph's follows them. `rank` says how soon each node
/// is reached from the start. `None` if loops are nested too deeply.
pub fn units(rank: &[usize], links: Vec<Link>) -> Option<Vec<Unit>> {
    let mut units: Vec<Unit> = (0..=rank.len()).map(|_| Unit::default()).collect();
    let mut unfilled = vec![(rank.len(), (0..rank.len()).collect::<Vec<_>>(), links, 0)];
    while let Some((parent, nodes, links, depth)) = unfilled.pop() {
        let groups = components(&nodes, &links);
        let group_of: HashMap<usize, usize> =
            groups.iter().enumerate().flat_map(|(group, nodes)| nodes.iter().map(move |node| (*node, group))).collect();
        let (within, between): (Vec<Link>, Vec<Link>) =
            links.into_iter().partition(|(_, from, to)| group_of[from] == group_of[to]);
        let mut inner = vec![Vec::new(); groups.len()];
        within.into_iter().for_each(|link| inner[group_of[&link.1]].push(link));

        for (nodes, links) in groups.into_iter().zip(inner) {
            let head = nodes.iter().copied().min_by_key(|node| rank[*node])?;
            let unit = if links.is_empty() { head } else { units.len() };
            if !links.is_empty() {
                let (back, forward): (Vec<Link>, _) = links.into_iter().partition(|link| link.2 == head);
                units.push(Unit { back_edges: back.into_iter().map(|link| link.0).collect(), ..Unit::default() });
                unfilled.push((unit, nodes, forward, (depth < MAX_NESTING).then_some(depth + 1)?));
            }
            units[unit].parent = parent;
            units[parent].members.push(unit);
        }
        for (_, from, to) in between {
            let [from, to] = [from, to].map(|node| units[parent].members[group_of[&node]]);
            units[from].successors.push(to);
            units[to].predecessors += 1;
        }
    }
    Some(units)
}

/// The groups of nodes that can all reach one another.
pub fn components(nodes: &[usize], links: &[Link]) -> Vec<Vec<usize>> {
    let mut graph = DiGraph::<usize, ()>::new();
    let places: HashMap<usize, _> = nodes.iter().map(|node| (*node, graph.add_node(*node))).collect();
    graph.extend_with_edges(links.iter().map(|(_, from, to)| (places[from], places[to])));
    kosaraju_scc(&graph).into_iter().map(|group| group.into_iter().map(|place| graph[place]).collect()).collect()
}
