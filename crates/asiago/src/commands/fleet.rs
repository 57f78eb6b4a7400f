//! `asiago status --fleet`.

use anyhow::Result;
use asiago_campaign::Fleet;
use asiago_fleet::overview;

use super::Exit;
use crate::terminal::{out, out_json};
use crate::units::{clock, count, number, share};

pub fn fleet_status(fleet: &Fleet, as_json: bool) -> Result<Exit> {
    let whole = overview(&fleet.server, fleet.name.as_deref())?;
    if as_json {
        out_json(&whole)?;
        return Ok(Exit::Success);
    }
    let (all, gone) = (&whole.figures, whole.nodes.len() - whole.nodes_alive);
    let mut rows = vec![
        ("campaign", whole.name.clone()),
        (
            "nodes",
            format!(
                "{} alive with {}, {gone} gone",
                whole.nodes_alive,
                count(all.workers as usize, "worker")
            ),
        ),
        ("runs", number(all.execs)),
        ("corpus", count(all.corpus as usize, "input")),
        ("edges", share(all.edges_covered as usize, all.edges_total as usize)),
        ("targets", share(all.targets_reached as usize, all.targets_total as usize)),
        ("findings", number(all.findings)),
    ];
    rows.extend(
        whole.bugs.iter().map(|bug| ("finding", format!("{}: {} in {}", bug.id, bug.kind, bug.place))),
    );
    for node in whole.nodes.iter().filter(|node| node.alive) {
        let own = &node.figures;
        let text = format!(
            "{}: {}, {} runs/s, {} edges, {}, targets {}/{}",
            node.id,
            clock(own.elapsed_s),
            number((own.execs as f64 / own.elapsed_s.max(0.001)) as u64),
            number(own.edges_covered),
            count(own.findings as usize, "finding"),
            u64::from(node.seat) + 1,
            node.seats,
        );
        rows.push(("node", text));
    }
    rows.iter().try_for_each(|(name, value)| out(&format!("{name:<12}{value}")))?;
    Ok(Exit::Success)
}
