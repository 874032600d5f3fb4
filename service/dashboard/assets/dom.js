// Building the page. Children are nodes or text, and nothing is ever parsed as HTML.

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

function build(element, classes, parts) {
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, parts);
}

/** `h("a.big", { href }, "text")`. The attributes are optional. */
export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), classes, parts);
}

export function svg(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, parts);
}

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

/** Set custom properties to shares of a width. The content security policy forbids style attributes. */
export function place(element, shares) {
  for (const [name, share] of Object.entries(shares)) {
    element.style.setProperty(`--${name}`, `${100 * Math.min(Math.max(share, 0), 1)}%`);
  }
  return element;
}

const steadying = new WeakMap();

/** Ignore the pointer for a moment, so that a double tap cannot hit what has just moved under the finger. */
export function steady(element) {
  element.classList.add("steady");
  clearTimeout(steadying.get(element));
  steadying.set(
    element,
    setTimeout(() => element.classList.remove("steady"), 450),
  );
}

/** The address of a page, with its state. */
export function link(page, parameters = {}) {
  const query = String(new URLSearchParams(parameters));
  return query ? `#${page}?${query}` : `#${page}`;
}
