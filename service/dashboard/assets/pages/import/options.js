// The options of an import, by their names in the API, and the controls that set them.

import { h } from "../../dom.js";
import { checkbox, field, menu } from "../../widgets.js";

export const CONTENTS = { ratings: "Ratings", interactions: "Interactions", items: "Items", users: "Users" };

const EVENTS = ["ratings", "interactions"];
const KINDS = {
  "": "As the file says",
  consumed: "A purchase",
  wanted: "Added to a cart",
  viewed: "A view",
  dismissed: "Dismissed",
};

/** An option is for all contents unless it has `of`. With an `example` it is typed, with `choices` chosen, and else ticked. */
export const OPTIONS = {
  kind: { label: "Every row is", of: ["interactions"], choices: () => KINDS, isMain: true },
  part: {
    label: "Sheet or file",
    choices: ({ parts = [] }) =>
      parts.length > 1 && { "": "Whichever fits", ...Object.fromEntries(parts.map((part) => [part, part])) },
    isMain: true,
  },
  scale: { label: "Set the service’s scale", of: EVENTS, example: "1:10" },
  from_scale: { label: "Convert from the scale", of: EVENTS, example: "1:10" },
  unrated: { label: "Value that means no rating", of: EVENTS, example: "0" },
  kinds: { label: "Meaning of the words", of: EVENTS, example: "buy=consumed,scroll=-" },
  user: { label: "User of every row", of: EVENTS, example: "ann" },
  date_format: { label: "Dates", of: [...EVENTS, "items"], example: "day-first" },
  encoding: { label: "Encoding", example: "cp1250" },
  decimal: { label: "Decimal mark", choices: () => ({ "": "As the file suggests", point: "Point", comma: "Comma" }) },
  wide: { label: "A row for each person and a column for each item", of: EVENTS },
  restore: { label: "Restore what was deleted lately", of: [...EVENTS, "users"] },
  hide_missing: { label: "Hide the items that the file lacks", of: ["items"] },
  skip_bad: { label: "Leave out bad rows", isMain: true },
};

export const applies = (name, contents) => !OPTIONS[name].of || OPTIONS[name].of.includes(contents);

/** `shown` is the preview, or what is known without one. `onChange` is given an option's name and value. */
export function optionControls(shown, values, onChange) {
  function control([name, { label, example, choices }]) {
    const [id, value] = [`option-${name}`, values[name]];
    if (example) {
      const onchange = ({ target }) => onChange(name, target.value.trim());
      return field(label, h("input", { id, value, placeholder: `e.g. ${example}`, autocomplete: "off", onchange }));
    }
    if (!choices)
      return checkbox(label, {
        id,
        checked: Boolean(value),
        onchange: ({ target }) => onChange(name, target.checked || ""),
      });
    return (
      choices(shown) &&
      field(
        label,
        menu(choices(shown), value, (chosen) => onChange(name, chosen), { id }),
      )
    );
  }
  const usable = Object.entries(OPTIONS).filter(([name]) => applies(name, shown.contents));
  const [main, more] = [true, false].map((isMain) => usable.filter(([, option]) => Boolean(option.isMain) === isMain));
  const open = more.some(([name]) => values[name]);
  return [
    h("div.options.wide", main.map(control)),
    h("details", { id: "more-options", open }, h("summary", "More options"), h("div.options.wide", more.map(control))),
  ];
}
