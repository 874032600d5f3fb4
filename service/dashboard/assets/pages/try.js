// A visitor rates a few items. The ratings live in this tab's memory alone, and travel with each request.

import { get, post } from "../api.js";
import { fill, h, link, place } from "../dom.js";
import { Forest, errorOf, legend } from "../forest.js";
import { nameOf, percent, plural } from "../format.js";
import { card, describedLater, empty, heading, load, searchBox } from "../widgets.js";

const QUESTIONS = 4;
const LISTED = 8;

const meanError = (predictions) => predictions.reduce((sum, entry) => sum + errorOf(entry), 0) / predictions.length;

/** The typical error of one list, for a stranger and for this visitor. */
function gauge(scale, before, now, rated) {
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

export function tryIt({ about, scale, may, memory }) {
  const top = heading(
    "Try it",
    "Rate a few as a visitor, and watch the list change and the intervals narrow. Nothing is stored.",
  );
  if (about.model_version === null) {
    const advice = may("admin") && [" ", h("a", { href: link("overview") }, "The overview"), " says what to do next."];
    return [top, empty("There is no model yet, so there is nothing to try.", advice)];
  }

  const { rated, skipped } = (memory.visitor ??= { rated: new Map(), skipped: new Set() });
  const ratings = () => [...rated].map(([item_id, { rating }]) => ({ item_id, rating }));
  const forest = new Forest(scale);
  const [asked, found] = [h("ul.questions"), h("div")];
  const [given, list, problem] = [h("div.given"), h("div"), h("div")];
  const summary = h("div.gauge", { role: "status" });
  const search = searchBox("Or search for one you know", find);

  function question(item, isSuggested) {
    const answer = (rating) => {
      if (rating === undefined) skipped.add(item.item_id);
      else rate(item, rating);
      if (!isSuggested) {
        search.value = "";
        search.focus();
        find("");
      }
      ask();
    };
    const skip = h(
      "button.quiet",
      { type: "button", "aria-label": `Skip ${nameOf(item)}`, onclick: () => answer() },
      "Skip",
    );
    return h(
      "li",
      { "data-item": item.item_id },
      h("span.name", h("b", nameOf(item)), describedLater(item.item_id)),
      isSuggested && skip,
      scale.control(nameOf(item), answer),
    );
  }

  function rate(item, rating) {
    rated.set(item.item_id, { item, rating });
    update();
  }

  function takeBack(ids) {
    for (const id of ids) rated.delete(id);
    update();
    (given.querySelector(".chip") ?? asked.querySelector("button") ?? search).focus({ preventScroll: true });
    ask();
  }

  function find(words) {
    load(found, async () => {
      if (!words) return null;
      const { items } = await get("items", { q: words, hidden: false, limit: QUESTIONS });
      return items.length
        ? h(
            "ul.questions",
            items.map((item) => question(item, false)),
          )
        : empty("No item has those words.");
    });
  }

  /** Replace only the questions that were answered, so that the others stay under the hand and the focus in its place. */
  function ask() {
    const isAnswered = (row) => rated.has(row.dataset.item) || skipped.has(row.dataset.item);
    load(problem, async (isNewest) => {
      const exclude = [...skipped, ...[...asked.children].map((row) => row.dataset.item)];
      const { questions } = await post("questions", { ratings: ratings(), exclude, n: QUESTIONS });
      if (!isNewest()) return null;
      const fresh = questions.map((item) => question(item, true));
      const controls = (row) => [...row.querySelectorAll("button, input")];
      for (const row of [...asked.children].filter(isAnswered)) {
        const [focused, next] = [controls(row).indexOf(document.activeElement), fresh.shift()];
        row.replaceWith(...(next ? [next] : []));
        if (focused >= 0) (next ? controls(next)[focused] : search).focus({ preventScroll: true });
      }
      asked.append(...fresh.slice(0, QUESTIONS - asked.children.length));
      return !asked.children.length && empty("There is nothing left to ask.");
    });
  }

  async function update() {
    const chip = ({ item, rating }) =>
      h(
        "button.chip",
        {
          type: "button",
          "aria-label": `Take back ${scale.label(rating)} for ${nameOf(item)}`,
          onclick: () => takeBack([item.item_id]),
        },
        h("b", scale.label(rating)),
        h("span", nameOf(item)),
      );
    const reset = h(
      "button.quiet",
      { type: "button", onclick: () => (skipped.clear(), takeBack([...rated.keys()])) },
      "Start again",
    );
    fill(
      given,
      rated.size > 0 && [h("header", h("h3", "Your ratings"), reset), h("div.chips", [...rated.values()].map(chip))],
    );

    await load(list, async (isNewest) => {
      const { recommendations } = await post("recommendations", { ratings: ratings(), n: LISTED });
      const candidates = recommendations.map((entry) => entry.item_id);
      const strangers = rated.size
        ? (await post("recommendations", { candidates, n: LISTED })).recommendations
        : recommendations;
      if (!isNewest()) return null;
      forest.show(recommendations, new Map(rated.size ? strangers.map((entry) => [entry.item_id, entry]) : []));
      fill(summary, strangers.length > 0 && gauge(scale, meanError(strangers), meanError(recommendations), rated.size));
      return !recommendations.length && empty("There is nothing left to recommend.");
    });
  }

  ask();
  update();
  return [
    top,
    h(
      "div.split",
      card(
        "What do you think of these?",
        "Chosen because they tell the most about the rest.",
        asked,
        problem,
        search,
        found,
      ),
      card(
        "Your list",
        null,
        summary,
        forest.element,
        list,
        legend(h("li", h("i.key.ghost"), "for a stranger")),
        given,
      ),
    ),
  ];
}
