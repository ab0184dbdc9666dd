// The cluster's nodes, and their maintenance.

import { actionButton } from "../ui/actions.js";
import { html, patch } from "../ui/dom.js";
import { whole } from "../ui/format.js";
import { badge, heading, row, table, waiting } from "../ui/parts.js";

const columns = ["Node", "Peer address", "Contact", "State", "Leads", "Votes in", "Learns", "Actions"];

export function nodesView({ cluster }) {
  const list = html.section({ class: "card", id: "nodes" });
  return {
    title: "Nodes",
    content: [heading("Nodes"), list],
    update: () => patch(list, cluster.time ? table("Nodes", columns, cluster.nodes.map(nodeRow)) : waiting(cluster)),
  };
}

function nodeRow({ id, address, reachable, state, leading, voting, learning }) {
  const departing = state === "draining" || state === "removing";
  return row(id, html.code(address), reachable ? badge("good", "reachable") : badge("bad", "unreachable"), state,
    whole(leading), whole(voting), whole(learning),
    html.div({ class: "tools" }, [departing ? "activate" : "drain", "replace", "remove"].map((action) => actionButton(action, id))));
}
