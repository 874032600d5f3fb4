// What a visitor has done. It is kept in this tab alone, and travels with each request.

import { h } from "../../dom.js";
import { nameOf } from "../../format.js";
import { kept } from "../../kept.js";
import { menu, quiet } from "../../widgets.js";

const KINDS = { viewed: "Viewed", wanted: "In the cart" };

/** An answer is an item's `item_id` and `title`, with a `rating`, a `kind` of interaction, or neither for a skip. */
export class Visitor {
  #stored = kept("visitor");
  answers = this.#stored.get() ?? [];

  #save(answers) {
    this.#stored.set((this.answers = answers));
  }

  has(id) {
    return this.answers.some(({ item_id }) => item_id === id);
  }

  /** A second answer on an item takes the place of the first. */
  answer({ item_id, title }, what) {
    const answer = { item_id, title, ...what };
    const changed = this.answers.map((other) => (other.item_id === item_id ? answer : other));
    this.#save(this.has(item_id) ? changed : [...changed, answer]);
  }

  takeBack(answers) {
    this.#save(this.answers.filter((answer) => !answers.includes(answer)));
  }

  get ratings() {
    return this.answers.filter((answer) => "rating" in answer).map(({ item_id, rating }) => ({ item_id, rating }));
  }

  get interactions() {
    return this.answers.filter((answer) => "kind" in answer).map(({ item_id, kind }) => ({ item_id, kind }));
  }
}

/** An answer that can be changed in place, or taken back. */
export function answerChip(scale, answer, onChange, onTakeBack) {
  const name = nameOf(answer);
  const control =
    "rating" in answer
      ? scale.editor(`Your rating of ${name}`, answer.rating, (rating) => onChange({ rating }))
      : "kind" in answer
        ? menu(KINDS, answer.kind, (kind) => onChange({ kind }), { "aria-label": `What you did with ${name}` })
        : h("b", "Skipped");
  return h("li.chip", control, h("span", name), quiet("×", onTakeBack, { "aria-label": `Take back ${name}` }));
}
