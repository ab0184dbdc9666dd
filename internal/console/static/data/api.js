// Calls the node that served this page.

const root = new URL("../../", import.meta.url);
const tokenKey = "troupe-token";

export const token = {
  get: () => sessionStorage.getItem(tokenKey),
  set: (value) => sessionStorage.setItem(tokenKey, value),
  forget: () => sessionStorage.removeItem(tokenKey),
};

export class NoAnswer extends Error {}

let unauthorized = () => {};

export function onUnauthorized(listener) {
  unauthorized = listener;
}

export const groupPath = (group, rest) => `v1/groups/${encodeURIComponent(group)}/${rest}`;

// call returns a successful response, or throws an error fit to show. With a body it is a POST.
export async function call(path, { query = {}, body, signal, bearer = token.get() } = {}) {
  const url = new URL(path, root);
  url.search = new URLSearchParams(query);
  const response = await fetch(url, {
    method: body ? "POST" : "GET",
    headers: bearer ? { Authorization: `Bearer ${bearer}` } : {},
    body: body && JSON.stringify(body),
    cache: "no-store",
    signal,
  }).catch((cause) => {
    throw new NoAnswer(`${root.host} does not answer`, { cause });
  });
  if (response.ok) return response;

  // A proxy's refusal is not in the API's form.
  const { code = response.status, message = response.statusText } = await response.json().catch(() => ({}));
  const error = new Error(`${code}: ${message}`);
  if (response.status === 401) unauthorized(error);
  throw error;
}

export const callJSON = async (path, options) => (await call(path, options)).json();

// callExact leaves each number as it was written, since a double would round a
// 64-bit one. JSON.stringify gives the digits back.
export async function callExact(path, options) {
  if (!JSON.rawJSON) throw new Error("this browser would round large numbers, since it lacks JSON.rawJSON; use a newer one");
  const text = await (await call(path, options)).text();
  return JSON.parse(text, (_, value, { source }) => (typeof value === "number" ? JSON.rawJSON(source) : value));
}

export async function* lines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ;) {
    const { value, done } = await reader.read();
    if (done) return;
    const parts = (rest + value).split("\n");
    rest = parts.pop();
    yield* parts;
  }
}
