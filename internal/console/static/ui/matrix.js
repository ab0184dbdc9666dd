// The table of groups by nodes.

import { worryingLag } from "../data/cluster.js";
import { html } from "./dom.js";
import { brief, whole } from "./format.js";
import { badge, groupLink, row, table } from "./parts.js";

export const condition = (group) => badge(group.condition.tone, group.condition.name);

export const role = (replica) => html.span({ class: `role ${replica.role}` }, replica.role);

export function matrix(nodes, groups) {
  const columns = ["Group", "State", ...nodes.map(nodeHead), "Term", "Applied"];
  return table("Groups by nodes", columns, groups.map((group) => [
    row(groupLink(group.group), condition(group),
      ...nodes.map(({ id }) => seat(group.replicas.find(({ node }) => node === id))),
      whole(group.term), whole(group.applied)),
    causes(group).map((cause) => html.tr({ class: "cause" }, html.td({ colspan: columns.length }, html.div(cause)))),
  ]));
}

function nodeHead({ id, state, reachable }) {
  if (!reachable) return [id, " ", badge("bad", "unreachable")];
  return [id, state !== "active" && [" ", badge("info", state)]];
}

function seat(replica) {
  if (!replica) return html.span({ class: "muted", title: "no replica" }, "–");
  const [tone, text] = standing(replica);
  return html.span({ class: "seat" }, role(replica), " ", html.span({ class: `standing ${tone}` }, text));
}

function standing({ silent, halt, error, lag, role }) {
  if (silent) return ["bad", "silent"];
  if (halt) return ["bad", "halted"];
  if (error) return ["bad", "stopped"];
  return [lag >= worryingLag ? "warn" : "plain", role === "leader" && lag === 0 ? "" : `lag ${brief(lag)}`];
}

// causes gives each trouble once, with the nodes that have it.
function causes({ replicas }) {
  const troubled = Map.groupBy(replicas.filter(({ trouble }) => trouble), ({ trouble }) => trouble);
  return Array.from(troubled, ([trouble, same]) => `${same.map(({ node }) => node).join(", ")}: ${trouble}`);
}
