// Why an item is on a user's list, and how their ratings moved its prediction.

import { get, path } from "./api.js";
import { h, place } from "./dom.js";
import { pickChance, plural } from "./format.js";
import { itemLink } from "./widgets.js";

const REASONS = 3;
const EFFECTS = 5;

/** The API's kinds of interaction, in a shop's words. */
export const DONE = { viewed: "viewed", wanted: "added to the cart", consumed: "bought", dismissed: "dismissed" };

function reasonsFor(scale, reasons) {
  if (!reasons.length) return h("p", "Nothing that this user did speaks for it: it is here on its general appeal.");
  function reason({ kind, rating, ...item }) {
    if (kind === "wanted") return h("li", "added ", itemLink(item), " to the cart");
    return h("li", kind === "rated" ? ["gave ", h("b", scale.label(rating)), " to"] : DONE[kind], " ", itemLink(item));
  }
  return h("div", h("h3", "Because they"), h("ul.reasons", reasons.slice(0, REASONS).map(reason)));
}

/** Each rating's effect, as a bar to the left or the right of a common middle. */
function effects(scale, { baseline, because, other, rating }, ratings) {
  const longest = Math.max(...because.map(({ effect }) => Math.abs(effect)));
  function bar({ effect, rating, ...item }) {
    const [from, to] = [0.5, 0.5 + effect / longest / 2].sort((a, b) => a - b);
    return h(
      "li.row",
      h("span.name", "Gave ", h("b", scale.label(rating)), " to ", itemLink(item)),
      place(h("div.track", h("i.tick"), h(effect < 0 ? "i.step.down" : "i.step")), { at: 0.5, from, to }),
      h("span.value", scale.signed(effect)),
    );
  }
  const rest = ratings - because.length;
  const others = rest > 0 ? `Their ${plural(rest, "other rating")} and calibration together add` : "Calibration adds";
  return h(
    "div.effects",
    h(
      "h3",
      ["A stranger would give it ", h("b", scale.format(baseline))],
      [", and this user ", h("b", scale.format(rating))],
    ),
    h("ol", because.map(bar)),
    Math.abs(other) >= scale.step / 2 && h("p.note", `${others} `, h("span.value", scale.signed(other)), "."),
  );
}

export async function why(scale, user, entry) {
  const explanation = await get(path`users/${user}/explanations/${entry.item_id}`, { n: EFFECTS });
  return [
    reasonsFor(scale, explanation.reasons),
    h("p.note", `The chance that it is their next pick is ${pickChance(entry.p_pick)}.`),
    explanation.because.length > 0 && effects(scale, explanation, entry.user_ratings),
  ];
}
