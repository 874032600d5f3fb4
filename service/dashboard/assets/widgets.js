// The parts that pages share.

import { ApiError, get, path } from "./api.js";
import { fill, h, link } from "./dom.js";

export const heading = (title, lead, ...beside) =>
  h("header.heading", h("div", h("h1", title), h("p.lead", lead)), beside);

export const card = (title, note, ...content) =>
  h("section.card", { "aria-label": title }, h("header", h("h2", title), note && h("p.note", note)), content);

export const empty = (...content) => h("p.empty", content);

export const button = (label, onclick, attributes) =>
  h("button.button", { type: "button", onclick, ...attributes }, label);

export const field = (label, input, hint) => h("label.field", h("span", label), input, hint && h("small", hint));

export const checkbox = (label, attributes) => h("label.check", h("input", { type: "checkbox", ...attributes }), label);

export const badge = (word) => h(`span.badge.${word}`, word);

/** Pairs of a label and a value, each with a remark if it has one. */
export const stats = (...entries) =>
  h(
    "dl.stats",
    entries.map(([label, value, remark]) => h("div", h("dt", label), h("dd", value), remark && h("dd.note", remark))),
  );

export function table(caption, columns, rows) {
  const head = h(
    "thead",
    h(
      "tr",
      columns.map((column) => h("th", { scope: "col" }, column)),
    ),
  );
  const body = h(
    "tbody",
    rows.map((cells) =>
      h(
        "tr",
        cells.map((cell, at) => h("td", { "data-label": columns[at] }, cell)),
      ),
    ),
  );
  return h("table", { "aria-label": caption }, head, body);
}

/** Radio buttons that look like one switch. `options` maps each value to its label. */
export function choice(name, options, chosen, onChange) {
  const option = ([value, label]) =>
    h(
      "label",
      h("input", { type: "radio", name, value, checked: value === chosen, onchange: () => onChange(value) }),
      label,
    );
  return h("div.choice", { role: "radiogroup", "aria-label": name }, Object.entries(options).map(option));
}

export function exploreHeading(current, lead) {
  const tab = (page, label) => h("a", { href: link(page), "aria-current": page === current && "page" }, label);
  return heading(
    "Explore",
    lead,
    h("nav.choice", { "aria-label": "Explore" }, tab("explore", "Users"), tab("items", "Items")),
  );
}

/** The service's own words for what went wrong. Any other error is a fault of the dashboard, and is thrown on. */
export function notice(error) {
  if (!(error instanceof ApiError)) throw error;
  return h("p.notice", { role: "alert" }, error.message);
}

const newest = new WeakMap();

/** Fill `region` with what `make` gives, or with its error. An answer that a later one overtook is dropped. */
export async function load(region, make) {
  newest.set(region, make);
  region.ariaBusy = "true";
  const isNewest = () => newest.get(region) === make;
  const content = await make(isNewest).catch(notice);
  if (!isNewest()) return;
  fill(region, content);
  region.ariaBusy = "false";
}

/** Keep `region` drawn from `read()` until `signal` aborts. Returns a function that reads again at once. */
export function follow(region, signal, read, draw, isBusy) {
  let timer,
    turn = 0,
    shown;
  region.tabIndex = -1;
  async function refresh() {
    const mine = ++turn;
    clearTimeout(timer);
    if (signal.aborted) return;
    const { data, error } = await read().then(
      (data) => ({ data }),
      (error) => ({ error }),
    );
    if (mine !== turn) return;
    timer = setTimeout(refresh, data && isBusy(data) ? 1000 : 10_000);
    const fresh = fill(h("div"), error ? notice(error) : draw(data));
    if (fresh.textContent === shown) return;
    shown = fresh.textContent;
    const focused = region.contains(document.activeElement) && document.activeElement;
    const opened = [...region.querySelectorAll("details[open]")].map((details) => details.id);
    fill(region, [...fresh.childNodes]);
    for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
    if (focused) (document.getElementById(focused.id) ?? region).focus({ preventScroll: true });
  }
  refresh();
  return refresh;
}

/** A list that grows a page at a time. `read(cursor)` gives the nodes of a page, and the next cursor. */
export async function paged(list, read, whenEmpty) {
  const footer = h("div.more");
  async function extend(cursor) {
    const [nodes, next] = await read(cursor);
    list.append(...nodes);
    if (cursor) nodes[0]?.querySelector("a")?.focus();
    const more = () => extend(next).catch((error) => fill(footer, notice(error)));
    fill(footer, next && button("Show more", (event) => ((event.target.disabled = true), more())));
  }
  await extend();
  return list.children.length ? [list, footer] : empty(whenEmpty);
}

/** Calls `onSearch` with the words once the typing pauses. */
export function searchBox(label, onSearch, value) {
  let timer;
  const oninput = (event) => {
    clearTimeout(timer);
    timer = setTimeout(() => onSearch(event.target.value.trim()), 150);
  };
  return h("input", { type: "search", "aria-label": label, placeholder: label, value, autocomplete: "off", oninput });
}

export const featureText = (value) => [value].flat().join(", ");

/** An item's short features on one line. */
export const featureLine = (item) =>
  Object.values(item.features)
    .map(featureText)
    .filter((text) => text && text.length < 80)
    .slice(0, 3)
    .join(" · ");

/** The same line for an item of a list, which carries no features. It is a nicety, so a failure leaves it blank. */
export function describedLater(id) {
  const line = h("span.features");
  get(path`items/${id}`).then(
    (item) => fill(line, featureLine(item)),
    () => {},
  );
  return line;
}
