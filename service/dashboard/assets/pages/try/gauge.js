// How far a visitor's list has come from a stranger's.

import { h, place } from "../../dom.js";
import { errorOf } from "../../forest.js";
import { plural } from "../../format.js";

const meanError = (predictions) => predictions.reduce((sum, entry) => sum + errorOf(entry), 0) / predictions.length;

/** How many entries a stranger's list lacks. */
export function novelty(strangers, entries, { ratings, interactions }) {
  const done = [
    ratings.length && plural(ratings.length, "rating"),
    interactions.length && plural(interactions.length, "interaction"),
  ];
  if (!done.some(Boolean)) return h("p", h("b", "A stranger’s list"), " until you do something");
  const own = entries.filter((entry) => !strangers.some(({ item_id }) => item_id === entry.item_id));
  return h("p", h("b", `${own.length} of ${entries.length} changed`), ` after ${done.filter(Boolean).join(" and ")}`);
}

/** The typical error of the same items, for a stranger and for this visitor. */
export function errors(scale, ghosts, entries) {
  const [before, now] = [meanError(ghosts), meanError(entries)];
  const line = (kind, label, error) => {
    const half = error / Math.max(before, now) / 2;
    const track = place(h("div.track.haunted", h(`i.${kind}`), kind === "band" && h("i.dot")), {
      at: 0.5,
      from: 0.5 - half,
      to: 0.5 + half,
    });
    return [h("span", label), track, h("b", `±${scale.format(error)}`)];
  };
  return h("div.widths", line("ghost", "A stranger", before), line("band", "You", now));
}
