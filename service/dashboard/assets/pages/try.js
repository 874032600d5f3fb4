// A visitor rates, views or adds to a cart, and watches their list change.

import { get, post } from "../api.js";
import { fill, h, link, steady } from "../dom.js";
import { Forest, predictsRatings } from "../forest.js";
import { nameOf } from "../format.js";
import { load, paged } from "../loading.js";
import { card, choice, describedLater, empty, heading, quiet, searchBox } from "../widgets.js";
import { errors, novelty } from "./try/gauge.js";
import { Visitor, answerChip } from "./try/visitor.js";

const QUESTIONS = 4;
const LISTED = 8;

const listFor = async (request) => (await post("recommendations", { ...request, n: LISTED })).recommendations;

function shopControl(name, onAnswer) {
  const action = (label, kind) => h("button", { type: "button", onclick: () => onAnswer({ kind }) }, label);
  return h(
    "div.levels",
    { role: "group", "aria-label": name },
    action("View", "viewed"),
    action("Add to cart", "wanted"),
  );
}

/** `strangers` is the list of someone who has done nothing. */
function trial({ scale, parameters, remember }, strangers) {
  const hasRatings = predictsRatings(strangers);
  const isRating = () => hasRatings && parameters.by !== "shopping";
  const [visitor, forest] = [new Visitor(), new Forest(scale)];
  const [asked, found, problem] = [h("ul.questions"), h("div"), h("div")];
  const [given, list, summary] = [h("div.given"), h("div"), h("div.gauge", { role: "status" })];
  const search = searchBox("Or search for one you know", find, parameters.q);

  function question(item, isSuggested) {
    const name = nameOf(item);
    const answer = (what) => {
      visitor.answer(item, what);
      steady(asked);
      if (!isSuggested) {
        search.value = "";
        search.focus();
        find("");
      }
      update();
      ask();
    };
    return h(
      "li",
      { "data-item": item.item_id },
      h("span.name", h("b", name), describedLater(item.item_id)),
      isSuggested && quiet("Skip", () => answer({}), { "aria-label": `Skip ${name}` }),
      isRating() ? scale.control(name, (rating) => answer({ rating })) : shopControl(name, answer),
    );
  }

  function find(q) {
    remember({ q });
    const read = async (cursor) => {
      const page = await get("items", { q, cursor, hidden: false, limit: QUESTIONS });
      return [page.items.map((item) => question(item, false)), page.next_cursor];
    };
    load(found, async () => (q ? paged(h("ul.questions"), read, "No item has those words.") : null));
  }

  /** Replace only the questions that were answered, so that the others stay under the hand and the focus in its place. */
  function ask() {
    load(problem, async (isNewest) => {
      const { ratings, interactions, answers } = visitor;
      const exclude = [...answers.map(({ item_id }) => item_id), ...[...asked.children].map((row) => row.dataset.item)];
      const { questions } = await post("questions", { ratings, interactions, exclude, n: QUESTIONS });
      if (!isNewest()) return null;
      const fresh = questions.map((item) => question(item, true));
      const controls = (row) => [...row.querySelectorAll("button, input")];
      for (const row of [...asked.children].filter((row) => visitor.has(row.dataset.item))) {
        const [focused, next] = [controls(row).indexOf(document.activeElement), fresh.shift()];
        row.replaceWith(...(next ? [next] : []));
        steady(asked);
        if (focused >= 0) (next ? controls(next)[focused] : search).focus({ preventScroll: true });
      }
      asked.append(...fresh.slice(0, QUESTIONS - asked.children.length));
      return !asked.children.length && empty("There is nothing left to ask.");
    });
  }

  /** What is taken back becomes the first question again. */
  function takeBack(answers) {
    visitor.takeBack(answers);
    const staying = [...asked.children].filter((row) => !answers.some(({ item_id }) => item_id === row.dataset.item));
    fill(asked, answers.length === 1 && [question(answers[0], true), ...staying].slice(0, QUESTIONS));
    update();
    steady(given);
    (given.querySelector(".chip button") ?? search).focus({ preventScroll: true });
    ask();
  }

  function update() {
    const chip = (answer) =>
      answerChip(
        scale,
        answer,
        (what) => (visitor.answer(answer, what), recommend()),
        () => takeBack(visitor.answers.filter(({ item_id }) => item_id === answer.item_id)),
      );
    const reset = quiet("Start again", () => takeBack(visitor.answers));
    const chips = visitor.answers.map(chip);
    fill(given, chips.length > 0 && [h("header", h("h3", "What you did"), reset), h("ul.chips", chips)]);
    recommend();
  }

  function recommend() {
    load(list, async (isNewest) => {
      const { ratings, interactions } = visitor;
      const entries = await listFor({ ratings, interactions, exclude: interactions.map(({ item_id }) => item_id) });
      if (!entries.length) return empty("There is nothing left to recommend.");
      const isRated = hasRatings && ratings.length > 0;
      const ghosts = isRated ? await listFor({ candidates: entries.map(({ item_id }) => item_id) }) : [];
      if (!isNewest()) return null;
      forest.show(entries, new Map(ghosts.map((entry) => [entry.item_id, entry])));
      fill(summary, novelty(strangers, entries, visitor), isRated && errors(scale, ghosts, entries));
      return [summary, forest.element];
    });
  }

  function start() {
    fill(asked);
    ask();
    find(parameters.q);
    update();
  }

  start();
  const ways = { rating: "Rate", shopping: "View and add to a cart" };
  const way = choice("What to do", ways, isRating() ? "rating" : "shopping", (by) => (remember({ by }), start()));
  return h(
    "div.split",
    card("What do you think of these?", null, hasRatings && way, asked, problem, search, found),
    card("Your list", null, list, given),
  );
}

export function tryIt(context) {
  const top = heading("Try it", "Act as a visitor, and watch your list change. The service stores none of it.");
  if (context.about.model_version === null) {
    const overview = h("a", { href: link("overview") }, "The overview");
    const advice = context.may("admin") && [" ", overview, " says what to do next."];
    return [top, empty("There is no model yet, so there is nothing to try.", advice)];
  }
  const region = h("div");
  load(region, async () => trial(context, await listFor({})));
  return [top, region];
}
