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
// selection and scrolling survive a refresh. A child with a data-key keeps its
// element when the order changes. Listeners are not copied.
export function patch(parent, ...children) {
  const focused = document.activeElement;
  const spares = Map.groupBy([...parent.childNodes], identity);
  const kept = nodesOf(children).map((next) => mend(spares.get(identity(next))?.shift(), next));
  for (const unused of [...spares.values()].flat()) unused.remove();
  let place = parent.firstChild;
  for (const child of kept) {
    if (child === place) place = place.nextSibling;
    else parent.insertBefore(child, place);
  }
  if (document.activeElement !== focused) focused?.focus({ preventScroll: true });
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key}`;

function mend(old, next) {
  if (!old || old.isEqualNode(next)) return old ?? next;
  if (old instanceof Text) return Object.assign(old, { data: next.data });
  for (const name of old.getAttributeNames()) if (!next.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of next.attributes) old.setAttribute(name, value);
  patch(old, ...next.childNodes);
  return old;
}
