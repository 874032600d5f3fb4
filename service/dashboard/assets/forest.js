// A list of predictions on one shared axis: a dot for the rating, a band for its error, whiskers for the 90% interval.

import { fill, h, link, place } from "./dom.js";
import { chance, exact, nameOf } from "./format.js";
import { describedLater } from "./widgets.js";

const calm = matchMedia("(prefers-reduced-motion: reduce)");

export const errorOf = (prediction) => Math.sqrt(prediction.variance);

export const legend = (...more) =>
  h(
    "ul.legend",
    h("li", h("i.key.dot"), "expected rating"),
    h("li", h("i.key.band"), "± typical error"),
    h("li", h("i.key.whisker"), "90% interval"),
    more,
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
    );
    this.element = h(explain ? "div.forest.explained" : "div.forest", head, this.#list);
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
      value: h("span.value"),
      liked: h("span.chance"),
    };
    const name = h(
      "span.name",
      h("a", { href: link("items", { item: entry.item_id }) }, nameOf(entry)),
      describedLater(entry.item_id),
    );
    const row = h("div.row", name, Object.values(parts));
    const element = h("li", row);
    if (this.explain) {
      const panel = h("div.why", { hidden: true });
      const onclick = ({ target }) => {
        panel.hidden = !panel.hidden;
        target.ariaExpanded = String(!panel.hidden);
        if (!panel.hidden) this.explain(entry, panel);
      };
      row.append(
        h(
          "button.quiet",
          { type: "button", "aria-expanded": "false", "aria-label": `Why ${nameOf(entry)}?`, onclick },
          "Why?",
        ),
      );
      element.append(panel);
    }
    return { element, ...parts };
  }

  #shares(prediction) {
    const { rating, low, high } = prediction;
    const ends = { at: rating, low, high, from: rating - errorOf(prediction), to: rating + errorOf(prediction) };
    return Object.fromEntries(Object.entries(ends).map(([name, value]) => [name, this.scale.share(value)]));
  }

  #draw({ track, value, liked }, entry, ghost) {
    const { format } = this.scale;
    place(track, this.#shares(entry));
    track.classList.toggle("haunted", Boolean(ghost));
    if (ghost) place(track.querySelector(".ghost"), this.#shares(ghost));
    track.ariaLabel = `90% interval from ${format(entry.low)} to ${format(entry.high)}`;
    track.title = track.ariaLabel;
    fill(value, h("b", format(entry.rating)), " ", h("small", `±${format(errorOf(entry))}`));
    fill(liked, chance(entry.p_like), h("span.unseen", " chance to be liked"));
  }

  /** Show these entries, moving the rows that stay. `ghosts` has an earlier prediction to draw behind each, by item. */
  show(entries, ghosts = new Map()) {
    const before = new Map([...this.#rows].map(([id, row]) => [id, row.element.offsetTop]));
    this.#rows = new Map(entries.map((entry) => [entry.item_id, this.#rows.get(entry.item_id) ?? this.#newRow(entry)]));
    for (const entry of entries) this.#draw(this.#rows.get(entry.item_id), entry, ghosts.get(entry.item_id));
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
