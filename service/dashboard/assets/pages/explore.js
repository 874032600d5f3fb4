// One user: their list, why each entry is on it, and their own ratings.

import { get, path, post } from "../api.js";
import { fill, h, link, place } from "../dom.js";
import { Forest, legend } from "../forest.js";
import { day, nameOf, plural } from "../format.js";
import { card, choice, empty, exploreHeading, field, load, paged } from "../widgets.js";

const LISTED = 10;
const STRATEGIES = {
  best: ["Best", "What they are likely both to pick and to like."],
  safe: ["Safe", "What is least likely to disappoint."],
  explore: ["Explore", "Takes a chance on what is uncertain."],
  rating: ["Rating", "The highest expected rating."],
  popular: ["Popular", "What most people have rated."],
  newest: ["Newest", "The latest additions to the catalogue."],
};
const BASES = {
  no_model: "There is no model yet, so these come from the scale alone.",
  new_user: "This user has no ratings, so this is the list for a stranger.",
};

const itemLink = (item) => h("a", { href: link("items", { item: item.item_id }) }, nameOf(item));

/** From the baseline to the prediction, a rating at a time. */
function waterfall(scale, { baseline, because, other, rating }) {
  const steps = [
    ...because.map((reason) => [
      ["Gave ", h("b", scale.label(reason.rating)), " to ", itemLink(reason)],
      reason.effect,
    ]),
    ["Everything else", other],
  ];
  const line = (label, mark, ends, text) =>
    h("li.row", h("span.name", label), place(h("div.track", h(`i.${mark}`)), ends), h("span.value", text));
  let reached = baseline;
  return h(
    "ol",
    line("Before their ratings", "dot.start", { at: scale.share(baseline) }, scale.format(baseline)),
    steps.map(([label, effect]) => {
      const [from, to] = [reached, (reached += effect)].sort((a, b) => a - b).map((end) => scale.share(end));
      return line(label, effect < 0 ? "step.down" : "step", { from, to }, scale.signed(effect));
    }),
    line(h("b", "Expected rating"), "dot", { at: scale.share(rating) }, h("b", scale.format(rating))),
  );
}

function recommendations(user, { scale, may, parameters, remember }) {
  const explain = (entry, panel) =>
    load(panel, async () => waterfall(scale, await get(path`users/${user}/explanations/${entry.item_id}`, { n: 5 })));
  const forest = new Forest(scale, may("write") && explain);
  const [meaning, remark] = [h("p.note"), h("div")];

  function show(strategy) {
    fill(meaning, STRATEGIES[strategy][1]);
    load(remark, async (isNewest) => {
      const { recommendations } = await post("recommendations", { user_id: user, strategy, n: LISTED });
      if (isNewest()) forest.show(recommendations);
      if (!recommendations.length) return empty("There is nothing left to recommend.");
      const [{ basis, user_ratings }] = recommendations;
      return h("p.note", BASES[basis] ?? `These rest on ${plural(user_ratings, "rating")} of this user.`);
    });
  }

  const first = Object.hasOwn(STRATEGIES, parameters.strategy) ? parameters.strategy : "best";
  show(first);
  const labels = Object.fromEntries(Object.entries(STRATEGIES).map(([name, [label]]) => [name, label]));
  const strategies = choice("Strategy", labels, first, (strategy) => (remember({ strategy }), show(strategy)));
  return card("Recommendations", null, strategies, meaning, forest.element, legend(), remark);
}

function ratings(user, { scale, may }) {
  if (!may("write")) return empty("A user’s own ratings, and the explanations that name them, need a write key.");
  const row = (rating) =>
    h(
      "li",
      h("span.name", itemLink(rating), rating.rated_at && h("span.features", day(rating.rated_at))),
      h("b.score", scale.label(rating.rating)),
    );
  const read = async (cursor) => {
    const page = await get(path`users/${user}/ratings`, { cursor, limit: 12 });
    return [page.ratings.map(row), page.next_cursor];
  };
  const region = h("div");
  load(region, () => paged(h("ul.entries"), read, "This user has rated nothing."));
  return region;
}

export function explore(context) {
  const { may, parameters, remember } = context;
  const input = h("input", { required: true, maxlength: 255, autocomplete: "off", value: parameters.user });
  const [examples, shown] = [h("div.chips"), h("div")];

  function show(user) {
    input.value = user;
    // A browser would rewrite these in a path, and ask another route.
    if ([".", ".."].includes(user)) return fill(shown, empty("“.” and “..” cannot be ids."));
    const chosen = {
      ...context,
      parameters: { strategy: shown.querySelector(":checked")?.value ?? parameters.strategy },
    };
    remember({ user });
    fill(
      shown,
      h("div.split.list-first", card("Their ratings", null, ratings(user, context)), recommendations(user, chosen)),
    );
  }

  if (parameters.user) show(parameters.user);
  else fill(shown, empty("Give a user’s id to see their list."));
  if (may("admin")) {
    load(examples, async () => {
      const { users } = await get("users", { limit: 6 });
      if (users.length && !input.value) show(users[0].user_id);
      return users.map(({ user_id }) =>
        h("button.chip", { type: "button", onclick: () => show(user_id) }, h("span", user_id)),
      );
    });
  }

  const onsubmit = (event) => (event.preventDefault(), show(input.value));
  return [
    exploreHeading("explore", "See what one user would be shown, how sure that is, and why."),
    h("form.picker", { onsubmit }, field("User id", input), h("button.button.primary", "Show"), examples),
    shown,
  ];
}
