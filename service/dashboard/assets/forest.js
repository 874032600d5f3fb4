// A list of predictions on one shared axis: a dot for the rating, a band for its error, whiskers for the 90% interval.
// Where no ratings are predicted, each entry has a bar for its chance to be picked.

import { fill, h, place } from "./dom.js";
import { chance, exact, nameOf, pickChance } from "./format.js";
import { load } from "./loading.js";
import { describedLater, itemLink, quiet } from "./widgets.js";

const calm = matchMedia("(prefers-reduced-motion: reduce)");

export const errorOf = (prediction) => Math.sqrt(prediction.variance);

export const predictsRatings = (entries) => entries.some(({ basis }) => basis !== "no_model");

const legend = () =>
  h(
    "ul.legend",
    h("li", h("i.key.dot"), "expected rating"),
    h("li", h("i.key.band"), "± typical error"),
    h("li", h("i.key.whisker"), "90% interval"),
    h("li.stranger", h("i.key.ghost"), "for a stranger"),
  );

export class Forest {
  #rows = new Map();
  #list = h("ol");

  /** `explain(entry)`, if given, makes the content of a panel under each row. */
  constructor(scale, explain) {
    this.scale = scale;
    this.explain = explain;
    const axis = h("div.track", this.#marks("span", exact));
    const head = h(
      "div.row.axis",
      { "aria-hidden": "true" },
      h("span.name"),
      axis,
      h("span.value", "rating"),
      h("span.chance", "liked"),
      h("span.pick", "next pick"),
    );
    this.element = h(explain ? "div.forest.explained" : "div.forest", head, this.#list, legend());
  }

  #marks(tag, label) {
    return this.scale.ticks.map((tick) => place(h(`${tag}.tick`, label?.(tick)), { at: this.scale.share(tick) }));
  }

  #newRow(entry) {
    const parts = {
      track: h(
        "div.track",
        { role: "img" },
        this.#marks("i"),
        ["ghost", "whisker", "band", "dot"].map((part) => h(`i.${part}`)),
      ),
      meter: h("div.meter", { "aria-hidden": "true" }),
      value: h("span.value"),
      liked: h("span.chance"),
      pick: h("span.pick"),
    };
    const line = h("div.row", h("span.name", itemLink(entry), describedLater(entry.item_id)), Object.values(parts));
    const row = { element: h("li", line), panel: h("div.why", { hidden: true }), ...parts };
    if (this.explain) {
      const onclick = ({ target }) => {
        row.panel.hidden = !row.panel.hidden;
        target.ariaExpanded = String(!row.panel.hidden);
        this.#explainIfOpen(row);
      };
      line.append(quiet("Why?", onclick, { "aria-expanded": "false", "aria-label": `Why ${nameOf(entry)}?` }));
      row.element.append(row.panel);
    }
    return row;
  }

  #explainIfOpen({ panel, entry }) {
    if (!panel.hidden) load(panel, () => this.explain(entry));
  }

  #shares(prediction) {
    const { rating, low, high } = prediction;
    const ends = { at: rating, low, high, from: rating - errorOf(prediction), to: rating + errorOf(prediction) };
    return Object.fromEntries(Object.entries(ends).map(([name, value]) => [name, this.scale.share(value)]));
  }

  #draw({ entry, track, meter, value, liked, pick }, ghost, likeliest) {
    const { format } = this.scale;
    place(track, this.#shares(entry));
    track.classList.toggle("haunted", Boolean(ghost));
    if (ghost) place(track.querySelector(".ghost"), this.#shares(ghost));
    track.ariaLabel = `90% interval from ${format(entry.low)} to ${format(entry.high)}`;
    track.title = track.ariaLabel;
    fill(value, h("b", format(entry.rating)), " ", h("small", `±${format(errorOf(entry))}`));
    fill(liked, chance(entry.p_like), h("span.unseen", " chance to be liked"));
    place(meter, { at: entry.p_pick / likeliest || 0 });
    fill(pick, pickChance(entry.p_pick), h("span.unseen", " chance to be picked next"));
  }

  /** Show these entries, moving the rows that stay. `ghosts` has an earlier prediction to draw behind each, by item. */
  show(entries, ghosts = new Map()) {
    const before = new Map([...this.#rows].map(([id, row]) => [id, row.element.offsetTop]));
    this.#rows = new Map(entries.map((entry) => [entry.item_id, this.#rows.get(entry.item_id) ?? this.#newRow(entry)]));
    this.element.classList.toggle("unrated", !predictsRatings(entries));
    const likeliest = Math.max(...entries.map((entry) => entry.p_pick));
    for (const entry of entries) {
      const row = Object.assign(this.#rows.get(entry.item_id), { entry });
      this.#draw(row, ghosts.get(entry.item_id), likeliest);
      this.#explainIfOpen(row);
    }
    fill(
      this.#list,
      [...this.#rows.values()].map((row) => row.element),
    );
    if (calm.matches || !before.size) return;
    const timing = { duration: 550, easing: "cubic-bezier(.2, .8, .2, 1)" };
    for (const [id, { element, track }] of this.#rows) {
      const start = before.has(id) ? { translate: `0 ${before.get(id) - element.offsetTop}px` } : { opacity: 0 };
      element.animate([{ ...start, offset: 0 }], timing);
      if (!ghosts.has(id)) continue;
      // Each band closes in from where it would be for a stranger.
      const { at, from, to } = this.#shares(ghosts.get(id));
      track
        .querySelector(".band")
        .animate([{ left: `${100 * from}%`, right: `${Math.max(100 * (1 - to), 0)}%`, offset: 0 }], timing);
      track.querySelector(".dot").animate([{ left: `${100 * at}%`, offset: 0 }], timing);
    }
  }
}
