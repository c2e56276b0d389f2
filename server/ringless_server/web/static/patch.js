// Brings a page up to date in place, so that open details, typed text, focus and scrolling all stay as they are.

const OWN_ATTRIBUTES = ["open", "data-edited"];

const identity = (node) => [node.nodeName, node.id, node.name, node.dataset?.api].join();

// Elements that match `spared` are left alone. Returns the node that now stands for `fresh`.
export function patch(old, fresh, spared) {
  if (!(old instanceof Element)) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  if (spared && old.matches(spared)) return old;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (OWN_ATTRIBUTES.includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const unused = Map.groupBy(old.childNodes, identity);
  const children = [...fresh.childNodes].map((child) => {
    const match = unused.get(identity(child))?.shift();
    return match ? patch(match, child, spared) : child;
  });
  for (const nodes of unused.values()) nodes.forEach((node) => node.remove());
  children.forEach((child, index) => old.childNodes[index] === child || old.insertBefore(child, old.childNodes[index] ?? null));
  return old;
}
