// The maintenance actions. Each turns a subject, which is a group or a node, into a form:
//   title, about  what it does
//   fields        its controls, if any
//   run           takes the form's data and a signal, and returns the news of its success

import { call, callJSON, groupPath, NoAnswer } from "../data/api.js";
import { html } from "./dom.js";
import { clock, day, plural, whole } from "./format.js";
import { checkbox, field } from "./parts.js";

const allGroups = "*";

const named = (group) => (group === allGroups ? "all groups" : group);
const find = (cluster, name) => cluster.groups.find(({ group }) => group === name);
const choice = (name, values, chosen) =>
  html.select({ name, required: true }, values.map((value) => html.option({ value, selected: value === chosen }, value)));

// change is a run that posts body(data), and has nothing to tell but that it is done.
const change = (path, body, news) => async (data, signal) => {
  await call(path, { body: body(data), signal }).catch((error) => {
    throw error instanceof NoAnswer ? new Error(`unknown: ${error.message}; the change may have been recorded`) : error;
  });
  return news(data);
};

const transfer = (group, cluster) => {
  const { voters = cluster.nodes.map(({ id }) => id), leader } = find(cluster, group) ?? {};
  return {
    title: `Transfer the leadership of ${named(group)}`,
    about: "The voter leads until the cluster next rebalances. Writes pause during the handover.",
    fields: field("New leader", choice("to", voters, voters.find((id) => id !== leader))),
    run: change(groupPath(group, "transfer"), (data) => ({ to: data.get("to") }), (data) => `${data.get("to")} leads ${named(group)}.`),
  };
};

const snapshot = (group) => ({
  title: `Snapshot ${named(group)}`,
  about: "Each member in turn saves a snapshot and compacts its log.",
  async run(_, signal) {
    const reports = await callJSON(groupPath(group, "snapshot"), { body: {}, signal });
    const failed = reports.filter(({ error }) => error).map((report) => `${report.group} on ${report.node}: ${report.error}`);
    if (failed.length > 0) throw new Error([`${failed.length} of ${plural(reports.length, "snapshot")} failed.`, ...failed].join("\n"));
    return `Saved ${plural(reports.length, "snapshot")} of ${named(group)}.`;
  },
});

const place = (group, cluster) => {
  const { voters = [], learners = [] } = find(cluster, group) ?? {};
  const seatOf = (id) => (voters.includes(id) ? "voter" : learners.includes(id) ? "learner" : "none");
  const seats = html.fieldset({ "aria-label": "Seats" },
    cluster.nodes.map(({ id }) => field(id, choice(`seat:${id}`, ["voter", "learner", "none"], seatOf(id)))));
  const auto = html.input({ type: "checkbox", name: "auto", change: () => (seats.disabled = auto.checked) });
  const given = (data, seat) => cluster.nodes.map(({ id }) => id).filter((id) => data.get(`seat:${id}`) === seat);
  return {
    title: `Place ${named(group)}`,
    about: "Seats that you choose are pinned. A node that loses its seat deletes its replica once the move is over.",
    fields: [seats, checkbox("Let the cluster choose", auto)],
    run: change(groupPath(group, "place"),
      (data) => (data.has("auto") ? { auto: true } : { voters: given(data, "voter"), learners: given(data, "learner") }),
      () => `Placed ${named(group)}.`),
  };
};

const skip = (group, cluster) => {
  const halt = find(cluster, group)?.replicas.find((replica) => replica.halt)?.halt;
  return {
    title: `Skip a command of ${group}`,
    about: "Every replica passes over the failing command, for good, and its caller is told that it was rejected. " +
      "The better cure is to restart the nodes with code that can apply it.",
    fields: field("Log index", html.input({ name: "index", type: "number", min: 1, required: true, value: halt?.index })),
    run: change(groupPath(group, "skip"), (data) => ({ index: Number(data.get("index")) }),
      (data) => `${group} skips the failing command of entry ${data.get("index")}.`),
  };
};

const recreate = (group) => ({
  title: `Recreate ${group}`,
  about: "A group that a recovery has lost starts again, empty. To have its data back, restore a backup instead.",
  run: change(groupPath(group, "recreate"), () => ({}), () => `Recreated ${group}, empty.`),
});

const drain = (node) => ({
  title: `Drain ${node}`,
  about: "Every group moves off the node, which stays in the cluster and routes calls.",
  run: change("v1/members/drain", () => ({ node }), () => `Drained ${node}.`),
});

const activate = (node) => ({
  title: `Activate ${node}`,
  about: "The node takes groups again. This ends a draining, or calls off a removal that has not finished.",
  run: change("v1/members/activate", () => ({ node }), () => `Activated ${node}.`),
});

const remove = (node) => ({
  title: `Remove ${node}`,
  about: "Every group moves off the node, and its data directory is shut out of the cluster for good.",
  run: change("v1/members/remove", () => ({ nodes: [node] }), () => `Removed ${node}.`),
});

const replace = (node, cluster) => ({
  title: `Replace ${node}`,
  about: "The node's votes go to one that has joined, and its data directory is shut out of the cluster for good.",
  fields: field("Heir", choice("heir", cluster.nodes.map(({ id }) => id).filter((id) => id !== node))),
  run: change("v1/members/replace", (data) => ({ node, heir: data.get("heir") }), (data) => `Replaced ${node} with ${data.get("heir")}.`),
});

const backup = () => ({
  title: "Back up the cluster",
  about: "The browser saves the file once it has all of it, so keep this page open. Unlike “troupe backup”, it does not verify the file.",
  async run(_, signal) {
    const response = await call("v1/backup", { body: {}, signal });
    const blob = await response.blob().catch((cause) => {
      throw new Error("the backup was cut off, by the browser's storage or by the node, whose log would say why", { cause });
    });
    const now = Date.now();
    const link = html.a({ href: URL.createObjectURL(blob), download: `troupe-${day(now)}-${clock(now).replaceAll(":", "")}.bak` });
    link.click();
    URL.revokeObjectURL(link.href);
    return `Received ${link.download}, ${whole(blob.size)} bytes.`;
  },
});

// One that destroys is confirmed by typing the name of its subject.
export const actions = {
  transfer: { label: "Transfer", form: transfer },
  snapshot: { label: "Snapshot", form: snapshot },
  place: { label: "Place", form: place },
  skip: { label: "Skip", form: skip, destroys: true },
  recreate: { label: "Recreate", form: recreate, destroys: true },
  drain: { label: "Drain", form: drain },
  activate: { label: "Activate", form: activate },
  replace: { label: "Replace", form: replace, destroys: true },
  remove: { label: "Remove", form: remove, destroys: true },
  backup: { label: "Back up", form: backup },
};

export function actionButton(action, subject) {
  const { label, destroys } = actions[action];
  return html.button({
    type: "button", class: destroys && "danger", "data-action": action, "data-subject": subject,
    "aria-label": subject && `${label} ${named(subject)}`,
  }, subject === allGroups ? `${label} all` : label);
}

export const clusterButtons = () => [...["transfer", "place", "snapshot"].map((action) => actionButton(action, allGroups)), actionButton("backup")];
