// How an experiment stands, as a sentence and a picture.

import { get, path } from "../../api.js";
import { h, place } from "../../dom.js";
import { exact, finePercent, moment, plural, ticks } from "../../format.js";
import { follow } from "../../loading.js";
import { badge, card, choice, quiet } from "../../widgets.js";

const GOALS = {
  consumed: ["Bought", "bought something from it"],
  wanted: ["Added to the cart", "added something from it to the cart"],
  viewed: ["Viewed", "viewed something from it"],
  liked: ["Rated highly", "rated something from it highly"],
};

function sentence({ goal, winner, variants }) {
  const [best, second] = variants.toSorted((a, b) => b.rate - a.rate);
  const did = GOALS[goal][1];
  if (!variants.some(({ users }) => users)) return "No user has been shown one of its lists yet.";
  if (!best.rate) return `There is no winner yet: nobody who was shown a list has ${did}.`;
  const rates = `${finePercent(best.rate)} of its users ${did}, against ${finePercent(second.rate)} for ${second.name}`;
  if (winner) return [h("b", `${winner} wins`), `: ${rates}. That is too much to be chance.`];
  const standing = best.rate > second.rate ? "is ahead" : "is level";
  return [h("b", "There is no winner yet."), ` ${best.name} ${standing}: ${rates}. That could still be chance.`];
}

/** Each variant's rate, with its interval, on one axis from zero. */
function picture({ winner, variants }, onKeep) {
  const top = Math.max(...variants.map(({ users, high }) => (users ? high : 0))) || 1;
  const marks = (tag, label) =>
    ticks(0, top, 5).map((tick) => place(h(`${tag}.tick`, label?.(tick)), { at: tick / top }));
  const row = ({ name, users, rate, low, high }) =>
    h(
      "li.row",
      h(
        "span.name",
        h("b", name),
        name === winner && [" ", badge("winner")],
        h("span.features", plural(users, "user")),
      ),
      place(
        h(
          "div.track",
          { role: "img", "aria-label": users ? `From ${finePercent(low)} to ${finePercent(high)}` : "No users" },
          marks("i"),
          users > 0 && [h("i.band"), h("i.dot")],
        ),
        { at: rate / top, from: low / top, to: high / top },
      ),
      h("b.value", finePercent(users ? rate : null)),
      quiet("Keep", () => onKeep(name), { "aria-label": `Keep ${name}` }),
    );
  const axis = h(
    "div.track",
    marks("span", (tick) => `${exact(100 * tick)}%`),
  );
  return [
    h("div.forest.rates", h("div.row.axis", { "aria-hidden": "true" }, h("span"), axis), h("ol", variants.map(row))),
    h(
      "ul.legend",
      h("li", h("i.key.dot"), "share of users"),
      h("li", h("i.key.band"), "where the true share lies, with 95% confidence"),
    ),
  ];
}

/** `onKeep` is given the variant that is to stay. */
export function results({ name, variants, changed_at }, onKeep, { parameters, remember, signal, usualGoal }) {
  const goal = () => (Object.hasOwn(GOALS, parameters.goal) ? parameters.goal : usualGoal);
  const keep = (kept) => onKeep(variants.find((variant) => variant.name === kept));
  const { element, restart } = follow(
    signal,
    () => get(path`admin/scenarios/${name}/results`, { goal: goal() }),
    (found) => [h("p.verdict", sentence(found)), picture(found, keep)],
  );
  const labels = Object.fromEntries(Object.entries(GOALS).map(([goal, [label]]) => [goal, label]));
  return card(
    "Experiment",
    `Since ${moment(changed_at)}. Look as often as you like, but settle on one goal beforehand.`,
    choice("Goal", labels, goal(), (goal) => (remember({ goal }), restart())),
    element,
  );
}
