// Asks for a token, and keeps it once the node has accepted it.

import { call, token } from "../data/api.js";
import { html, patch } from "../ui/dom.js";
import { failure, field } from "../ui/parts.js";

export function signInView(refusal, signedIn) {
  // With no name, the input is in no submission of the form.
  const input = html.input({ type: "password", required: true, autocomplete: "off", pattern: "\\s*[!-~]+\\s*", title: "A token is one word of ASCII." });
  const outcome = html.div(refusal && failure(refusal));
  const go = html.button({ class: "primary" }, "Sign in");

  async function submit(event) {
    event.preventDefault();
    const bearer = input.value.trim();
    go.disabled = true;
    try {
      await call("v1/groups", { bearer });
      token.set(bearer);
      signedIn();
    } catch (error) {
      patch(outcome, failure(error));
      go.disabled = false;
      input.select();
    }
  }

  return {
    title: "Sign in",
    content: [html.form({ class: "card", id: "sign-in", submit },
      html.h1("Sign in"),
      html.p({ class: "muted" }, "A read token shows everything, and maintenance needs an admin token. Only this tab keeps it."),
      field("Token", input), outcome, go)],
  };
}
