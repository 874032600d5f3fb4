// Choose a file, see how it will be read, and only then store it.

import { fill, h } from "../dom.js";
import { bytes, percent } from "../format.js";
import { kept } from "../kept.js";
import { act, load } from "../loading.js";
import { button, card, choice, heading, notice } from "../widgets.js";
import { advice } from "./import/advice.js";
import { columnTable } from "./import/columns.js";
import { CONTENTS, optionControls } from "./import/options.js";
import { featureList, summaryOf } from "./import/summary.js";
import { Upload } from "./import/upload.js";

const lastImport = kept("import");

function progressBar() {
  const [stage, bar] = [h("p", "Uploading"), h("progress", { "aria-label": "Progress" })];
  function onProgress(share) {
    fill(stage, share < 1 ? `Uploading: ${percent(share)}` : "Reading the file. You can leave this page meanwhile.");
    if (share < 1) bar.value = share;
    else bar.removeAttribute("value");
  }
  return { parts: [stage, bar], onProgress };
}

function download(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function page() {
  let current;
  const [contents, rows, options] = [h("div"), h("div.stack"), h("div.stack")];
  const [result, listing] = [h("div.stack.working", { role: "status" }), h("div")];
  const chosen = h("b", "Choose a file, or drop it here");
  // The input covers the drop zone, so the browser itself takes what is dropped.
  const input = h("input", { type: "file", "aria-label": "File", onchange: onFile });
  const actions = h(
    "div.actions",
    h("button.button.primary", { type: "button", onclick: () => send(false) }, "Import"),
    button("Check only", () => send(true)),
    h("span.note", "A file is stored whole or not at all."),
  );
  const reading = card(
    "How it will be read",
    "Nothing is stored until you import it.",
    contents,
    rows,
    options,
    actions,
  );
  const outcome = card("Result", null, result, listing);
  const form = h(
    "fieldset.stack",
    h("div.drop", input, chosen, h("span.note", "CSV, TSV, JSON, JSON Lines, Parquet or xlsx; plain, gzip or zip")),
    reading,
  );

  const choose = (name) => (current.choose(name), drawControls(), preview());
  const explain = (message) =>
    advice(message, {
      choose,
      set: (name, value) => current && (current.set(name, value), (outcome.hidden = true), drawControls(), preview()),
      reveal(name) {
        options.querySelector("details")?.setAttribute("open", "");
        document.getElementById(`option-${name}`)?.focus();
      },
      listBadRows: () => act(listing, async () => download(await current.badRows(), "bad-rows.csv")),
    });
  const refusal = (error) => notice(explain(error.message));

  function drawControls() {
    const onChange = (name, value) => (current.set(name, value), preview());
    fill(contents, choice("It holds", CONTENTS, current.holds, choose));
    fill(options, optionControls({ ...current.shown, contents: current.holds }, current.options, onChange));
  }

  async function preview() {
    const [upload, focused] = [current, document.activeElement.id];
    const scrolled = rows.querySelector(".sheet")?.scrollLeft;
    await load(
      rows,
      async (isNewest) => {
        const shown = await upload.preview();
        if (!isNewest()) return null;
        const isNew = shown.contents !== upload.shown?.contents;
        upload.shown = shown;
        if (isNew) drawControls();
        return [
          shown.source && h("p.note", `This is a file from ${shown.source}.`),
          h(
            "div.sheet",
            { tabindex: 0 },
            columnTable(
              shown,
              Boolean(upload.options.wide),
              (column, reading) => (upload.read(column, reading), preview()),
            ),
          ),
          shown.source && h("p.note", featureList(shown.features)),
          shown.problem && notice(explain(shown.problem)),
        ];
      },
      refusal,
    );
    rows.querySelector(".sheet")?.scrollTo(scrolled ?? 0, 0);
    if (document.activeElement === document.body) document.getElementById(focused)?.focus({ preventScroll: true });
  }

  function onFile() {
    if (!input.files.length) return;
    current = new Upload(input.files[0]);
    // Choosing the same file again, once it is mended, must count as a change.
    input.value = "";
    fill(chosen, `${current.file.name} (${bytes(current.file.size)})`);
    [reading.hidden, outcome.hidden] = [false, true];
    fill(rows);
    drawControls();
    preview();
  }

  async function send(isCheck) {
    const { parts, onProgress } = progressBar();
    const warn = (event) => event.preventDefault();
    [form.disabled, outcome.hidden] = [true, false];
    fill(listing);
    fill(result, parts).scrollIntoView({ block: "nearest" });
    addEventListener("beforeunload", warn);
    await act(
      result,
      async () => {
        // The service tells what the file holds, and so where it goes.
        if (!current.holds) {
          current.shown = await current.preview();
          drawControls();
        }
        const done = {
          name: current.file.name,
          route: current.route,
          summary: await current.send(isCheck, onProgress),
        };
        if (!isCheck) lastImport.set(done);
        return summaryOf(done, explain);
      },
      refusal,
    );
    removeEventListener("beforeunload", warn);
    form.disabled = false;
  }

  [reading.hidden, outcome.hidden] = [true, !lastImport.get()];
  fill(result, lastImport.get() && summaryOf(lastImport.get(), explain));
  return [
    heading("Import", "Bring ratings, orders, views, items or users in a file as it is."),
    h("div.stack", form, outcome),
  ];
}

/** The page is made once, so that a file and its import outlast a visit to another. */
export const importing = ({ memory }) => (memory.import ??= page());
