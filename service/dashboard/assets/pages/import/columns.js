// A file's first rows, under a menu for each column that says how it will be read.

import { h } from "../../dom.js";
import { menu } from "../../widgets.js";

const EVENT_ROLES = {
  user: "User",
  item: "Item",
  rating: "Rating",
  time: "Time",
  interaction: "What they did",
  amount: "Quantity",
  order: "Order",
  status: "Status",
};
const ROLES = {
  ratings: EVENT_ROLES,
  interactions: EVENT_ROLES,
  items: { item: "Item’s id", title: "Title", hidden: "Hidden", parent: "Parent product", status: "Status" },
  users: { user: "User’s id" },
};
/** Roles that the importer gives, but that cannot be chosen. */
const HELPING = { name: "Tells guests apart", identifying: "Tells items apart", value: "Rating, in some rows" };
const TYPES = { number: "A number", date: "A date", label: "A label", labels: "A list of labels", text: "Text" };

export const isType = (reading) => Object.hasOwn(TYPES, reading);
export const isRole = (contents, reading) => Object.hasOwn(ROLES[contents], reading);

/**
 * `isFixed` is for columns that are not the file's own, as those made from a wide sheet.
 * `onChange` is given a column, and a role, a feature's type or "" for neither.
 */
export function columnTable({ contents, source, columns, rows, features }, isFixed, onChange) {
  const hasFeatures = ROLES[contents] !== EVENT_ROLES;

  function head(column, place) {
    const { role, feature } = column;
    const name = column.name ?? `Column ${place + 1}`;
    const readings = {
      ...(!hasFeatures ? { "": "Not read" } : !role && { "": source ? `As ${source} means it` : "Automatic" }),
      ...(Object.hasOwn(HELPING, role) && { [role]: HELPING[role] }),
      ...ROLES[contents],
      ...(hasFeatures && column.name && TYPES),
    };
    const attributes = { id: `column-${place}`, "aria-label": `Read ${name} as`, disabled: isFixed };
    const reading = feature ? features[feature] : (role ?? "");
    return h(
      "th",
      { scope: "col" },
      menu(readings, reading, (chosen) => onChange(column, chosen), attributes),
      h("span", name),
    );
  }

  const isRead = (place) => hasFeatures || columns[place].role;
  const row = (cells) =>
    h(
      "tr",
      cells.map((cell, place) => h(isRead(place) ? "td" : "td.unread", cell)),
    );
  return h("table", { "aria-label": "First rows" }, h("thead", h("tr", columns.map(head))), h("tbody", rows.map(row)));
}
