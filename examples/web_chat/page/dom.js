// Makes elements, and brings the ones on the page up to date without replacing them.

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children); // A string becomes text, never markup.
  return node;
}

// Gives `live` the content of `fresh`, and uses `fresh` up.
// Nodes that are on the page stay there, so focus, a selection and a click under way survive.
export function patch(live, fresh) {
  let next = live.firstChild;
  for (const wanted of [...fresh.childNodes]) {
    if (next && isSameThing(next, wanted)) {
      update(next, wanted);
      next = next.nextSibling;
    } else {
      live.insertBefore(wanted, next);
    }
  }
  while (next) {
    const leftover = next;
    next = next.nextSibling;
    leftover.remove();
  }
}

// A link never changes its target under the reader's pointer.
const isSameThing = (live, wanted) => live.nodeName === wanted.nodeName && live.href === wanted.href;

function update(live, wanted) {
  if (live.isEqualNode(wanted)) return;
  if (live.nodeType === Node.TEXT_NODE) {
    updateText(live, wanted.data);
  } else {
    updateAttributes(live, wanted);
    patch(live, wanted);
  }
}

function updateText(live, text) {
  // Appending keeps a selection, and assigning would clear it.
  if (text.startsWith(live.data)) live.appendData(text.slice(live.length));
  else live.data = text;
}

function updateAttributes(live, wanted) {
  const names = new Set([...live.getAttributeNames(), ...wanted.getAttributeNames()]);
  names.delete("open"); // The reader decides whether a box is open.
  for (const name of names) {
    const value = wanted.getAttribute(name);
    if (value === null) live.removeAttribute(name);
    else if (value !== live.getAttribute(name)) live.setAttribute(name, value);
  }
}
