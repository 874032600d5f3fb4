// The parts that pages share.

import { get, path } from "./api.js";
import { fill, h, link } from "./dom.js";
import { nameOf } from "./format.js";

export const heading = (title, lead, ...beside) =>
  h("header.heading", h("div", h("h1", title), h("p.lead", lead)), beside);

export const card = (title, note, ...content) =>
  h("section.card", { "aria-label": title }, h("header", h("h2", title), note && h("p.note", note)), content);

export const empty = (...content) => h("p.empty", content);

export const button = (label, onclick, attributes) =>
  h("button.button", { type: "button", onclick, ...attributes }, label);

export const quiet = (label, onclick, attributes) =>
  h("button.quiet", { type: "button", onclick, ...attributes }, label);

export const notice = (...content) => h("p.notice", { role: "alert" }, content);

/** Text in which backticks mark code, as in the service's messages. */
export const withCode = (text) => text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));

export const itemLink = (item) => h("a", { href: link("items", { item: item.item_id }) }, nameOf(item));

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

/** A drop-down list. `options` maps each value to its label. */
export function menu(options, chosen, onChange, attributes) {
  const option = ([value, label]) => h("option", { value, selected: value === chosen }, label);
  return h(
    "select",
    { onchange: ({ target }) => onChange(target.value), ...attributes },
    Object.entries(options).map(option),
  );
}

export function exploreHeading(current, lead) {
  const tab = (page, label) => h("a", { href: link(page), "aria-current": page === current && "page" }, label);
  return heading(
    "Explore",
    lead,
    h("nav.choice", { "aria-label": "Explore" }, tab("explore", "Users"), tab("items", "Items")),
  );
}

/** Calls `action` once the calls to it pause. */
export function debounced(action) {
  let timer;
  return (...values) => {
    clearTimeout(timer);
    timer = setTimeout(action, 200, ...values);
  };
}

export function searchBox(label, onSearch, value) {
  const oninput = debounced(({ target }) => onSearch(target.value.trim()));
  return h("input", { type: "search", "aria-label": label, placeholder: label, value, autocomplete: "off", oninput });
}

export const featureText = (value) => [value].flat().join(", ");

/** An item's short features on one line. A number other than a year says nothing without its name. */
export const featureLine = (item) =>
  Object.entries(item.features)
    .map(([name, value]) => (typeof value === "number" && name !== "year" ? `${name} ${value}` : featureText(value)))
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
