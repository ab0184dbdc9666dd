// Asks before a maintenance action, runs it, and tells how it ended.

import { actions } from "./actions.js";
import { html } from "./dom.js";
import { failure, field } from "./parts.js";

const keptNotices = 3;

export function openAction(name, subject, cluster, signal) {
  const { label, destroys } = actions[name];
  const { title, about, fields, run } = actions[name].form(subject, cluster);

  const go = html.button({ type: "submit", class: destroys ? "primary danger" : "primary", disabled: destroys }, label);
  const close = html.button({ type: "button", click: () => dialog.close() }, "Cancel");
  const confirmation = destroys && field(["This cannot be undone. To confirm, type ", html.strong(subject)], html.input({
    name: "confirmation", autocomplete: "off", spellcheck: "false", input: ({ target }) => (go.disabled = target.value !== subject),
  }));
  const controls = html.fieldset(fields, confirmation);
  const outcome = html.div();
  const form = html.form({ submit }, html.h2(title), html.p({ class: "muted" }, about), controls, outcome, html.div({ class: "tools" }, close, go));
  const dialog = html.dialog({ "aria-label": title, close: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();

  async function submit(event) {
    event.preventDefault();
    const data = new FormData(form);
    close.textContent = "Close";
    close.focus();
    controls.disabled = go.disabled = true;
    outcome.replaceChildren(html.p({ role: "status" }, "Working… It goes on if you close this."));
    try {
      notify("good", await run(data, signal));
      dialog.close();
    } catch (error) {
      if (signal.aborted) return;
      if (!dialog.open) notify("bad", `${title}: ${error.message}`);
      outcome.replaceChildren(failure(error));
      controls.disabled = go.disabled = false;
    }
    cluster.refresh();
  }
}

function notify(tone, text) {
  const notices = document.querySelector("#notices");
  const notice = html.div({ class: tone }, html.p(text), html.button({ type: "button", click: () => notice.remove() }, "Dismiss"));
  notices.replaceChildren(...[...notices.children, notice].slice(-keptNotices));
}
