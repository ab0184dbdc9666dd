// The cluster's nodes, groups and replicas, in three requests however many there are.

import { callJSON, groupPath } from "./api.js";
import { poll } from "./poll.js";

const minPause = 2000;
const pausePerGroup = 20;

// Replicas are not sampled at one instant, so under load a small lag means nothing.
export const worryingLag = 1000;

// A group has the first of these that fits. The worst come first.
const conditions = [
  { name: "halted", tone: "bad", fits: (g) => g.replicas.some((r) => r.halt) },
  { name: "leaderless", tone: "bad", fits: (g) => !g.leader },
  { name: "degraded", tone: "warn", fits: (g) => g.replicas.some((r) => r.error) },
  { name: "lagging", tone: "warn", fits: (g) => g.replicas.some((r) => r.lag >= worryingLag) },
  { name: "moving", tone: "info", fits: (g) => g.moving },
  { name: "healthy", tone: "good", fits: () => true },
];

export const naturally = new Intl.Collator("en", { numeric: true }).compare;

export function watchCluster(signal, changed) {
  const feed = { nodes: [], groups: [] };
  poll(feed, signal, changed, async (signal) => {
    // Without a quorum the node waits for the catalogue, and then for silent peers.
    const ask = (path) => callJSON(path, { query: { timeout: "20s" }, signal });
    const [nodes, placements, reports] = await Promise.all(["v1/members", groupPath("*", "members"), groupPath("*", "inspect")].map(ask));
    const reportsOf = Map.groupBy(reports, (report) => report.group);
    feed.nodes = nodes.sort((a, b) => naturally(a.id, b.id));
    feed.groups = placements
      .map((placement) => describe(placement, reportsOf.get(placement.group) ?? []))
      .sort((a, b) => conditions.indexOf(a.condition) - conditions.indexOf(b.condition) || naturally(a.group, b.group));
    return Math.max(minPause, pausePerGroup * placements.length);
  });
  return feed;
}

function describe(placement, reports) {
  const furthest = Math.max(0, ...reports.map((report) => report.applied));
  const group = {
    ...placement,
    applied: furthest,
    term: Math.max(0, ...reports.map((report) => report.term)),
    replicas: reports.map((report) => ({
      ...report,
      role: roleOf(report.node, placement),
      lag: report.silent ? undefined : furthest - report.applied,
      trouble: report.halt?.cause ?? (report.silent ? undefined : report.error),
    })),
  };
  return { ...group, condition: conditions.find(({ fits }) => fits(group)) };
}

function roleOf(node, { leader, voters, learners }) {
  if (node === leader) return "leader";
  if (voters.includes(node)) return "voter";
  return learners.includes(node) ? "learner" : "leaving";
}
