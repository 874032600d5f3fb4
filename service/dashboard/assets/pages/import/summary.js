// What became of a file.

import { h, link } from "../../dom.js";
import { count } from "../../format.js";
import { stats } from "../../widgets.js";
import { CONTENTS } from "./options.js";

const REASONS = ["unrated", "unapproved", "cancelled", "ignored", "repeated", "deleted", "bad"];

export const featureList = (features = {}) =>
  Object.keys(features).length > 0 &&
  `Features: ${Object.entries(features)
    .map(([name, type]) => `${name} (${type})`)
    .join(", ")}.`;

function counts(title, summary, explain) {
  const reasons = REASONS.filter((why) => summary[why]).map((why) => `${count(summary[why])} ${why}`);
  const remarks = [
    ...(summary.notes ?? []).map(explain),
    summary.hidden > 0 && `Hidden, since the file lacks them: ${count(summary.hidden)}.`,
    featureList(summary.features),
  ];
  return [
    h("h3", title),
    stats(
      ["New", count(summary.created)],
      ["Changed", count(summary.updated)],
      ["Unchanged", count(summary.unchanged)],
      ["Skipped", count(summary.skipped ?? 0), reasons.join(", ")],
    ),
    remarks.filter(Boolean).map((remark) => h("p.note", remark)),
    summary.bad_rows?.length > 0 &&
      h(
        "ul.cause",
        summary.bad_rows.map((row) => h("li", row)),
      ),
  ];
}

/** `explain` puts one of the service's notes into the page's terms. */
export function summaryOf({ name, route, summary }, explain) {
  const { interactions, items, created, updated, unchanged, dry_run } = summary;
  const hasOnlyInteractions = interactions && !(created + updated + unchanged);
  return [
    h("p.verdict", dry_run ? `${name} was checked, and nothing was stored.` : `${name} is imported.`),
    hasOnlyInteractions
      ? counts(CONTENTS.interactions, { ...summary, ...interactions }, explain)
      : [counts(CONTENTS[route], summary, explain), interactions && counts(CONTENTS.interactions, interactions)],
    items && counts(CONTENTS.items, items, explain),
    !dry_run && h("p", h("a", { href: link("overview") }, "See what to do next")),
  ];
}
