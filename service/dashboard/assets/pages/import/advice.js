// The service's messages name the API's parameters and routes. Here each becomes the control that stands for it.

import { h } from "../../dom.js";
import { withCode } from "../../widgets.js";
import { CONTENTS, OPTIONS } from "./options.js";

const MENTION =
  /(the parameter \w+(?:=\S*[^\s.,;)])?|POST \/v1\/admin\/imports\/\w+|the same request to this path plus \/bad-rows)/;
const PLACEHOLDER = /\b(NAME|ID|KIND|WORD|LOW|HIGH|TYPE)\b/;

/** `actions` can `set` an option, `reveal` its control, `choose` the contents and `listBadRows`. */
export function advice(message, actions) {
  const action = (label, onclick) => h("button.advice", { type: "button", onclick }, label);

  function control(mention) {
    const contents = mention.match(/imports\/(\w+)/)?.[1];
    if (contents) return action(`the choice “${CONTENTS[contents]}”`, () => actions.choose(contents));
    const [, name, value] = mention.match(/parameter (\w+)=?(.*)/) ?? [];
    if (!name) return action("this download", actions.listBadRows);
    if (!Object.hasOwn(OPTIONS, name)) return "the menus above the columns";
    const { label, example, choices } = OPTIONS[name];
    if (!value || PLACEHOLDER.test(value))
      return [action(`“${label}”`, () => actions.reveal(name)), value && ` (${value})`];
    const shown = example ? value : choices?.({})[value];
    return action(`“${label}${shown ? `: ${shown}` : ""}”`, () => actions.set(name, value));
  }

  const parts = message.replace("; a number counts from the left", "").split(MENTION);
  return parts.map((part, index) => (index % 2 ? control(part) : withCode(part)));
}
