// The rating scale, whichever it is: stars, half stars, 0 to 10, thumbs, or continuous.

import { h } from "./dom.js";
import { exact, fixed, ticks } from "./format.js";

const MOST_BUTTONS = 11;

export class Scale {
  constructor({ scale, levels }) {
    this.levels = levels;
    [this.low, this.high] = levels ? [levels[0], levels.at(-1)] : [scale.low, scale.high];
    this.span = this.high - this.low;
    this.ticks = levels?.length <= 6 ? levels : ticks(this.low, this.high, 5);
    const magnitude = Math.floor(Math.log10(this.span));
    this.step = 10 ** (magnitude - 2);
    const digits = Math.min(Math.max(2 - magnitude, 0), 12);
    this.format = fixed(digits);
    this.signed = fixed(digits, { signDisplay: "exceptZero" });
  }

  /** How far along the scale a rating lies, from 0 to 1. */
  share(rating) {
    return (rating - this.low) / this.span;
  }

  /** A difference of ratings, with its unit. */
  distance(difference) {
    return `${this.format(difference)} ${this.high === 5 && this.low >= 0 ? "stars" : "points"}`;
  }

  /** A rating that someone gave. */
  label(rating) {
    if (this.levels?.length === 2 && this.levels.includes(rating)) return rating === this.high ? "Like" : "Dislike";
    return exact(rating);
  }

  /** A small control to change a rating that was given. */
  editor(label, rating, onRate) {
    const onchange = ({ target }) => target.reportValidity() && onRate(Number(target.value));
    const attributes = { "aria-label": label, required: true, onchange };
    if (!this.levels)
      return h("input", { type: "number", min: this.low, max: this.high, step: "any", value: rating, ...attributes });
    const option = (level) => h("option", { value: level, selected: level === rating }, this.label(level));
    return h("select", attributes, this.levels.map(option));
  }

  /** A control to rate `name`: a button a level where they fit, and else a slider. */
  control(name, onRate) {
    const group = { role: "group", "aria-label": `Rate ${name}` };
    if (this.levels?.length <= MOST_BUTTONS) {
      const button = (level) => h("button", { type: "button", onclick: () => onRate(level) }, this.label(level));
      return h("div.levels", group, this.levels.map(button));
    }
    const range = this.levels
      ? { min: 0, max: this.levels.length - 1 }
      : { min: this.low, max: this.high, step: this.step };
    const slider = h("input", { type: "range", "aria-label": "Rating", ...range });
    slider.value = (range.min + range.max) / 2;
    const chosen = () => this.levels?.[slider.value] ?? slider.valueAsNumber;
    const confirm = h("button.button", { type: "button", onclick: () => onRate(chosen()) });
    slider.oninput = () => {
      slider.ariaValueText = exact(chosen());
      confirm.textContent = `Rate ${exact(chosen())}`;
    };
    slider.oninput();
    return h("div.slider", group, slider, confirm);
  }
}
