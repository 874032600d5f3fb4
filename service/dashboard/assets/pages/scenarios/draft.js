// A scenario as it is being edited. Until it is saved, it is kept in the tab.

import { kept } from "../../kept.js";

const isBlank = (rule) => rule.item_id === "" || rule.feature === "" || rule.where?.length === 0;

export class Draft {
  #stored;
  #saved;

  constructor(name, saved) {
    this.#stored = kept(`scenario-${name}`);
    this.#saved = saved?.variants;
    this.variants = this.#stored.get() ?? structuredClone(this.#saved) ?? [{ name: "default", share: 1, options: {} }];
  }

  get isExperiment() {
    return this.variants.length > 1;
  }

  get isChanged() {
    return JSON.stringify(this.variants) !== JSON.stringify(this.#saved);
  }

  /** A variant's options, without the rules that are not filled in yet. */
  optionsOf({ options }) {
    const filled = (rules = []) => rules.filter((rule) => !isBlank(rule));
    return { ...options, boost: filled(options.boost), pin: filled(options.pin), cap: filled(options.cap) };
  }

  get body() {
    return { variants: this.variants.map((variant) => ({ ...variant, options: this.optionsOf(variant) })) };
  }

  keep() {
    if (this.isChanged) this.#stored.set(this.variants);
    else this.discard();
  }

  discard() {
    this.#stored.forget();
  }

  /** It starts as a copy of the first. */
  addVariant() {
    let number = this.variants.length + 1;
    while (this.variants.some(({ name }) => name === `variant ${number}`)) number++;
    this.#shareEvenly([...this.variants, { ...structuredClone(this.variants[0]), name: `variant ${number}` }]);
  }

  removeVariant(variant) {
    this.#shareEvenly(this.variants.filter((other) => other !== variant));
  }

  #shareEvenly(variants) {
    this.variants = variants.map((variant) => ({ ...variant, share: 1 / variants.length }));
    this.keep();
  }
}
