// Starts a session, and shows the view that the URL's fragment names.

import { onUnauthorized, token } from "./data/api.js";
import { watchCluster } from "./data/cluster.js";
import { watchEvents } from "./data/events.js";
import { watchLoad } from "./data/load.js";
import { openAction } from "./ui/dialog.js";
import { html, patch } from "./ui/dom.js";
import { clock } from "./ui/format.js";
import { clusterView } from "./views/cluster.js";
import { entitiesView } from "./views/entities.js";
import { eventsView } from "./views/events.js";
import { groupView } from "./views/group.js";
import { loadView } from "./views/load.js";
import { nodesView } from "./views/nodes.js";
import { signInView } from "./views/signin.js";

// A view takes the feeds and the fragment's parameters, and returns {title, content, update}.
const views = new Map([
  ["cluster", clusterView],
  ["group", groupView],
  ["nodes", nodesView],
  ["load", loadView],
  ["events", eventsView],
  ["entities", entitiesView],
]);
const redrawDelay = 100;

const [main, nav, outage, notices, whereabouts, signOut] =
  ["main", "nav", "#outage", "#notices", "#whereabouts", "#sign-out"].map((selector) => document.querySelector(selector));

let session, feeds, view, redrawTimer;

function start() {
  session = new AbortController();
  const { signal } = session;
  feeds = { cluster: watchCluster(signal, redraw), events: watchEvents(signal, redraw), load: watchLoad(signal, redraw) };
  nav.hidden = false;
  signOut.hidden = !token.get();
  addEventListener("resize", redraw, { signal });
  addEventListener("hashchange", () => {
    route();
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, { signal });
  route();
}

// stop leaves nothing of the cluster on the page.
function stop(refusal) {
  session.abort();
  token.forget();
  feeds = undefined;
  nav.hidden = signOut.hidden = true;
  for (const element of [outage, notices, whereabouts]) element.replaceChildren();
  document.querySelector("dialog")?.remove();
  show(signInView(refusal, start));
  main.querySelector("input").focus();
}

function route() {
  const [, asked, query] = location.hash.match(/^#?([^?]*)(.*)/);
  const name = views.has(asked) ? asked : "cluster";
  for (const link of nav.children) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  show(views.get(name)(feeds, new URLSearchParams(query)));
}

function show(next) {
  view = next;
  document.title = `${view.title} · Troupe`;
  main.replaceChildren(...view.content);
  draw();
}

function redraw() {
  redrawTimer ??= setTimeout(() => {
    redrawTimer = undefined;
    draw();
  }, redrawDelay);
}

function draw() {
  const { error, time } = feeds?.cluster ?? {};
  main.classList.toggle("stale", Boolean(error));
  if (!feeds) return;
  patch(outage, error && html.p(error.message, time && ` — this page shows the cluster as of ${clock(time)}.`));
  patch(whereabouts, feeds.events.node && ["seen from ", html.strong(feeds.events.node)]);
  view.update();
}

onUnauthorized((error) => feeds && stop(token.get() && error));
signOut.addEventListener("click", () => stop());
main.addEventListener("click", ({ target }) => {
  const { action, subject } = target.closest("[data-action]")?.dataset ?? {};
  if (action) openAction(action, subject, feeds.cluster, session.signal);
});
start();
