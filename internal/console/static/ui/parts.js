// The small pieces that views share.

import { html } from "./dom.js";

export const address = (view, params) => `#${view}?${new URLSearchParams(params)}`;

export const groupLink = (name) => html.a({ href: address("group", { name }) }, name);

export const badge = (tone, text) => html.span({ class: `badge ${tone}` }, text);

export const empty = (text) => html.p({ class: "empty" }, text);

export const failure = (error) => html.p({ class: "failure", role: "alert" }, error.message);

export const waiting = (cluster) => empty(cluster.error ? "Nothing is known of the cluster yet." : "Asking the nodes…");

export const field = (label, control) => html.label({ class: "field" }, html.span(label), control);

export const checkbox = (label, input) => html.label({ class: "check" }, input, label);

export const heading = (title, ...tools) => html.div({ class: "heading" }, html.h1(title), html.div({ class: "tools" }, tools));

export const card = (title, tools, ...body) =>
  html.section({ class: "card" }, html.div({ class: "heading" }, html.h2(title), html.div({ class: "tools" }, tools)), body);

export const facts = (pairs) => html.dl(pairs.map(([name, value]) => [html.dt(name), html.dd(value)]));

// A wide table scrolls by itself, and by keyboard.
export const table = (label, columns, rows) =>
  html.div({ class: "scroller", tabindex: 0, role: "region", "aria-label": label },
    html.table(html.thead(html.tr(columns.map((column) => html.th({ scope: "col" }, column)))), html.tbody(rows)));

// A row is known by the text of its head.
export function row(head, ...cells) {
  const th = html.th({ scope: "row" }, head);
  return html.tr({ "data-key": th.textContent }, th, cells.map((cell) => html.td(cell)));
}
