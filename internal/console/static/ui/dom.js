// Builds and updates elements. A string only ever becomes a text node or an attribute's value.

const absent = (value) => value === undefined || value === null || value === false;

const nodesOf = (children) =>
  children.flat(Infinity).filter((child) => !absent(child) && child !== "").map((child) => (child instanceof Node ? child : new Text(child)));

// html.p({class: "muted"}, "text", child) makes a <p>. The attributes are optional,
// and a function among them is a listener.
const builders = (namespace) => new Proxy({}, {
  get: (_, tag) => (...args) => {
    const element = document.createElementNS(namespace, tag);
    const attributes = args[0]?.constructor === Object ? args.shift() : {};
    for (const [name, value] of Object.entries(attributes)) {
      if (typeof value === "function") element.addEventListener(name, value);
      else if (!absent(value)) element.setAttribute(name, value === true ? "" : value);
    }
    element.append(...nodesOf(args));
    return element;
  },
});

export const html = builders("http://www.w3.org/1999/xhtml");
export const svg = builders("http://www.w3.org/2000/svg");

// patch gives parent these children, changing only what differs, so that focus,
// selection and scrolling survive a refresh. It copies no listeners.
export function patch(parent, ...children) {
  const wanted = nodesOf(children);
  const present = [...parent.childNodes];
  for (const extra of present.slice(wanted.length)) extra.remove();
  wanted.forEach((next, i) => {
    const old = present[i];
    if (!old) parent.append(next);
    else if (old.nodeName !== next.nodeName) old.replaceWith(next);
    else if (!old.isEqualNode(next)) mend(old, next);
  });
}

function mend(old, next) {
  if (old instanceof Text) {
    old.data = next.data;
    return;
  }
  for (const name of old.getAttributeNames()) if (!next.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of next.attributes) old.setAttribute(name, value);
  patch(old, ...next.childNodes);
}
