// The form of a variant. Each control writes into the object that it shows, so options with no control stay as they are.

import { fill, h } from "../../dom.js";
import { strategyLabels } from "../../strategies.js";
import { field, menu, quiet } from "../../widgets.js";

const SEEN = { exclude: "Left out", include: "Included", only: "Only those" };

/** Makes the controls of one object's fields. */
function controlsOf(target, onChange) {
  const set = (name, value) => ((target[name] = value), onChange());
  const control = (tag, name, read, attributes, ...content) =>
    h(tag, { autocomplete: "off", ...attributes, oninput: ({ target }) => set(name, read(target.value)) }, content);
  const asText = (condition) => (typeof condition === "string" ? condition : JSON.stringify(condition));
  return {
    text: (name, attributes) => control("input", name, (text) => text, { value: target[name], ...attributes }),
    /** The API's value is `unit` times what is shown. */
    number: (name, attributes, unit = 1) =>
      control("input", name, (text) => (text ? text * unit : undefined), {
        type: "number",
        value: target[name] ? Number((target[name] / unit).toPrecision(4)) : null,
        ...attributes,
      }),
    conditions: (name, placeholder) =>
      control(
        "textarea",
        name,
        (text) =>
          text
            .split("\n")
            .map((line) => line.trim())
            .filter(Boolean),
        { rows: Math.max(target[name]?.length ?? 0, 2), spellcheck: "false", placeholder },
        target[name]?.map(asText).join("\n"),
      ),
    menu: (name, labels) => menu(labels, target[name], (value) => set(name, value)),
  };
}

const RULES = {
  boost: {
    noun: "boost",
    blank: () => ({ where: [], by: 2 }),
    fields: (rule) => [
      field("Boost items where", rule.conditions("where", "e.g. brand=Acme")),
      field("Times", rule.number("by", { min: 0, step: "any", required: true })),
    ],
  },
  pin: {
    noun: "pin",
    blank: () => ({ item_id: "", place: 1 }),
    fields: (rule) => [
      field("Pin the item", rule.text("item_id", { placeholder: "Its id" })),
      field("At place", rule.number("place", { min: 1, required: true })),
    ],
  },
  cap: {
    noun: "cap",
    blank: () => ({ feature: "", most: 2 }),
    fields: (rule, names) => [
      field(
        "Of the same",
        rule.menu("feature", { "": "Choose a feature", ...Object.fromEntries(names.map((name) => [name, name])) }),
      ),
      field("At most", rule.number("most", { min: 1, required: true })),
    ],
  },
};

function ruleList(options, names, onChange) {
  const list = h("div.stack");
  function change(kind, rules) {
    options[kind] = rules;
    draw();
    onChange();
    [...list.querySelectorAll(`.rule.${kind}`)].at(-1)?.querySelector("input, textarea, select").focus();
  }
  const rows = ([kind, { noun, fields }]) =>
    options[kind]?.map((rule) => {
      const onRemove = () =>
        change(
          kind,
          options[kind].filter((other) => other !== rule),
        );
      return h(
        `div.rule.${kind}`,
        fields(controlsOf(rule, onChange), names),
        quiet("×", onRemove, { "aria-label": `Remove this ${noun}` }),
      );
    });
  const adder = ([kind, { noun, blank }]) =>
    quiet(`Add a ${noun}`, () => change(kind, [...(options[kind] ?? []), blank()]));
  const draw = () => fill(list, Object.entries(RULES).map(rows), h("div.actions", Object.entries(RULES).map(adder)));
  return draw();
}

export function rulesForm(options, features, onChange) {
  const [option, names] = [controlsOf(options, onChange), features.map(({ name }) => name)];
  const known =
    names.length > 0 && ` The features are ${names.slice(0, 12).join(", ")}${names.length > 12 ? " and more" : ""}.`;
  return [
    h(
      "div.options",
      field("Order", option.menu("strategy", strategyLabels())),
      field("Length", option.number("n", { min: 1, placeholder: 10 })),
      field("Items they have had", option.menu("seen", SEEN)),
      field("Variety, in %", option.number("diversity", { min: 0, max: 100, step: "any", placeholder: 0 }, 0.01)),
      field("Fewest ratings", option.number("min_ratings", { min: 0, placeholder: 0 })),
      field("Days before a repeat", option.number("not_shown_for", { min: 0, step: "any", placeholder: 0 }, 86400)),
    ),
    field("Only items where", option.conditions("where", "e.g. price<50"), ["One condition a line.", known]),
    ruleList(options, names, onChange),
  ];
}

export function variantForm(variant, onChange, onRemove) {
  const control = controlsOf(variant, onChange);
  return h(
    "div.rule",
    field("Variant’s name", control.text("name", { required: true })),
    field("% of users", control.number("share", { min: 0.01, max: 100, step: "any", required: true }, 0.01)),
    quiet("×", onRemove, { "aria-label": "Remove this variant" }),
  );
}
