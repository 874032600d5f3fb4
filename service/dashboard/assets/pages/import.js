// Upload a file of ratings or items, and read what became of it.

import { upload } from "../api.js";
import { fill, h, link } from "../dom.js";
import { bytes, count, exact, percent } from "../format.js";
import { card, checkbox, choice, empty, field, heading, load, stats } from "../widgets.js";

// An option's hint starts with its name in the API, which is what the service's messages call it.
const option = (label, name, example, hint) =>
  field(label, h("input", { name, placeholder: example && `e.g. ${example}`, autocomplete: "off" }), [
    h("code", name),
    ` ${hint}`,
  ]);
const flag = (label, name) => checkbox(label, { name, value: "true" });

const FOR_ANY_FILE = () => [
  option("Sheet or file", "part", "", "of a workbook or a zip"),
  option("Encoding", "encoding", "cp1250", "where it is not recognised"),
  option("Decimal mark", "decimal", "comma", "point or comma"),
];
const KINDS = {
  ratings: {
    holds: "Ratings, reviews, orders or a log of events: a user, an item, a rating or a kind and, if you have it, a time.",
    options: (scale) => [
      option("Scale", "scale", "1:10", `sets it; now ${exact(scale.low)} to ${exact(scale.high)}`),
      option("File's scale", "from_scale", "1:10", "converted to the service's"),
      option("Kind", "kind", "consumed", "of every row: viewed, wanted, consumed or dismissed"),
      option("Kinds", "kinds", "buy=consumed,scroll=-", "what a column's words mean"),
      option("User", "user", "", "if the file has no users"),
      option("No rating", "unrated", "0", "a value that means none"),
      option("Dates", "date_format", "day-first", "or a pattern: %d/%m/%Y"),
      option("Columns", "columns", "user=reader,item=isbn", "by name or number"),
    ],
    flags: () => [
      flag("A row for each person and a column for each item", "wide"),
      flag("Restore rows that were deleted lately", "restore"),
    ],
  },
  items: {
    holds: "A row for each item: an id, a title, and every other column as a feature.",
    options: () => [
      option("Columns", "columns", "item=sku,title=name", "by name or number"),
      option("Types", "types", "size=label,tags=labels", "of new features"),
      option("Dates", "date_format", "day-first", "or a pattern: %d/%m/%Y"),
    ],
    flags: () => [flag("Hide the items that the file lacks", "hide_missing")],
  },
};

function counts(title, summary) {
  const reasons = ["unrated", "unapproved", "cancelled", "ignored", "repeated", "deleted", "bad"]
    .filter((why) => summary[why])
    .map((why) => `${count(summary[why])} ${why}`);
  const features = Object.entries(summary.features ?? {}).map(([name, type]) => `${name} (${type})`);
  const remarks = [
    ...(summary.notes ?? []),
    summary.hidden > 0 && `Hidden, since the file lacks them: ${count(summary.hidden)}.`,
    features.length > 0 && `Features: ${features.join(", ")}.`,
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

const report = (kind, name, summary) => [
  h("p.verdict", summary.dry_run ? `${name} was checked, and nothing was stored.` : `${name} is imported.`),
  counts(kind === "items" ? "Items" : "Ratings", summary),
  summary.interactions && counts("Interactions", summary.interactions),
  summary.items && counts("Items", summary.items),
  !summary.dry_run && h("p", h("a", { href: link("training") }, "See the training")),
];

export function importing({ about }) {
  let kind;
  const [holds, options, flags] = [h("p.note"), h("div.options"), h("div")];
  const result = h(
    "div.stack",
    { role: "status" },
    empty("A file is stored whole or not at all. Its summary appears here."),
  );
  const chosen = h("b", "Choose a file, or drop it here");
  // The input covers the drop zone, so the browser itself takes what is dropped.
  const input = h("input", { type: "file", required: true, "aria-label": "File" });
  input.onchange = () => input.files.length && fill(chosen, `${input.files[0].name} (${bytes(input.files[0].size)})`);

  function choose(name) {
    kind = name;
    fill(holds, KINDS[kind].holds);
    fill(options, KINDS[kind].options(about.scale), FOR_ANY_FILE());
    fill(flags, flag("Leave out bad rows, instead of storing nothing", "skip_bad"), KINDS[kind].flags());
  }
  choose("ratings");

  let isBusy = false;
  async function onsubmit(event) {
    event.preventDefault();
    if (isBusy) return;
    const [[file], sent] = [input.files, kind];
    const { Contents, ...query } = Object.fromEntries(new FormData(event.target, event.submitter));
    const [stage, bar] = [h("p", "Uploading"), h("progress", { "aria-label": "Progress" })];
    const onProgress = (share) => {
      fill(stage, share < 1 ? `Uploading: ${percent(share)}` : "Reading the file");
      if (share < 1) bar.value = share;
      else bar.removeAttribute("value");
    };
    fill(result, stage, bar);
    isBusy = true;
    await load(result, async () =>
      report(
        sent,
        file.name,
        await upload(`admin/imports/${sent}`, file, { ...query, filename: file.name }, onProgress),
      ),
    );
    isBusy = false;
    // The service's advice on a refused file names the options.
    if (result.querySelector(".notice")) options.parentElement.open = true;
    result.scrollIntoView({ block: "nearest" });
  }

  return [
    heading("Import", "Bring a file as it is. Its format, columns and encoding are worked out."),
    h(
      "div.split.even",
      h(
        "form.card",
        { onsubmit },
        choice("Contents", { ratings: "Ratings", items: "Items" }, kind, choose),
        holds,
        h("div.drop", input, chosen, h("span.note", "CSV, TSV, JSON, JSON Lines, Parquet or xlsx; plain, gzip or zip")),
        flags,
        h("details", h("summary", "Options"), options),
        h(
          "div.actions",
          h("button.button.primary", "Import"),
          h("button.button", { name: "dry_run", value: "true" }, "Check only"),
        ),
      ),
      card("Result", null, result),
    ),
  ];
}
