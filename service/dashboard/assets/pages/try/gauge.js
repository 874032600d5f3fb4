// How far a visitor's list has come from a stranger's.

import { h, place } from "../../dom.js";
import { errorOf } from "../../forest.js";
import { percent, plural } from "../../format.js";

const meanError = (predictions) => predictions.reduce((sum, entry) => sum + errorOf(entry), 0) / predictions.length;

/** The typical error of the same items, for a stranger and for this visitor. */
export function narrowing(scale, strangers, entries, rated) {
  const [before, now] = [meanError(strangers), meanError(entries)];
  const widest = Math.max(before, now);
  const line = (kind, label, error) => {
    const half = error / widest / 2;
    const track = place(h("div.track.haunted", h(`i.${kind}`), kind === "band" && h("i.dot")), {
      at: 0.5,
      from: 0.5 - half,
      to: 0.5 + half,
    });
    return [h("span", label), track, h("b", `±${scale.format(error)}`)];
  };
  const change = Math.abs(1 - now / before);
  const verdict = rated
    ? [h("b", `${percent(change)} ${now <= before ? "narrower" : "wider"}`), ` after ${plural(rated, "rating")}`]
    : [h("b", "A stranger’s list"), " until you rate"];
  return [h("p", verdict), h("div.widths", line("ghost", "A stranger", before), line("band", "You", now))];
}

/** How many entries a stranger's list lacks. */
export function novelty(strangers, entries, hasAnswered) {
  if (!hasAnswered) return h("p", h("b", "A stranger’s list"), " until you look at something");
  const own = entries.filter((entry) => !strangers.some(({ item_id }) => item_id === entry.item_id));
  return h("p", h("b", `${own.length} of ${entries.length}`), " differ from a stranger’s list");
}
