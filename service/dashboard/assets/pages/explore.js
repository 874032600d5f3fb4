// One user: their list, why each entry is on it, and what they have rated and done.

import { get, path, post } from "../api.js";
import { fill, h } from "../dom.js";
import { Forest, predictsRatings } from "../forest.js";
import { day, plural } from "../format.js";
import { load, paged } from "../loading.js";
import { meaningOf, strategyLabels } from "../strategies.js";
import { DONE, why } from "../why.js";
import { card, choice, empty, exploreHeading, field, itemLink } from "../widgets.js";

const LISTED = 10;
const PAGE = 8;

function basisOf(entries, about) {
  const [{ user_ratings }] = entries;
  if (about.model_version === null) return "There is no model yet, so this list is the same for everyone.";
  if (!predictsRatings(entries)) return "There are no ratings, so this rests on what people view and buy.";
  return user_ratings
    ? `The predicted ratings rest on ${plural(user_ratings, "rating")} of this user.`
    : "This user has rated nothing, so the predicted ratings are a stranger’s.";
}

function recommendations(user, hasRatings, { about, scale, may, parameters, remember }) {
  const forest = new Forest(scale, may("write") && ((entry) => why(scale, user, entry)));
  const [meaning, list] = [h("p.note"), h("div.stack")];

  function show(strategy) {
    fill(meaning, meaningOf(strategy));
    load(list, async (isNewest) => {
      const { recommendations } = await post("recommendations", { user_id: user, strategy, n: LISTED });
      if (!recommendations.length) return empty("There is nothing left to recommend.");
      if (isNewest()) forest.show(recommendations);
      return [forest.element, h("p.note", basisOf(recommendations, about))];
    });
  }

  const labels = strategyLabels(hasRatings);
  const first = Object.hasOwn(labels, parameters.strategy) ? parameters.strategy : "best";
  show(first);
  const strategies = choice("Strategy", labels, first, (strategy) => (remember({ strategy }), show(strategy)));
  return card("Recommendations", null, strategies, meaning, list);
}

/** A card of a user's own `ratings` or `interactions`. `describe` gives an entry's time and its label. */
function history(user, what, describe, may) {
  const title = `Their ${what}`;
  if (!may("write")) return card(title, `A user’s own ${what}, and the explanations that name them, need a write key.`);
  function row(entry) {
    const [time, label] = describe(entry);
    return h("li", h("span.name", itemLink(entry), time && h("span.features", day(time))), h("b.score", label));
  }
  const read = async (cursor) => {
    const page = await get(path`users/${user}/${what}`, { cursor, limit: PAGE });
    return [page[what].map(row), page.next_cursor];
  };
  const region = h("div");
  load(region, () => paged(h("ul.entries"), read, `This user has no ${what}.`));
  return card(title, null, region);
}

async function profile(user, context) {
  // A browser would rewrite these in a path, and ask another route.
  if ([".", ".."].includes(user)) return empty("“.” and “..” cannot be ids.");
  const { about, scale, may } = context;
  const hasRatings = predictsRatings((await post("recommendations", { n: 1 })).recommendations);
  const rated = ({ rated_at, rating }) => [rated_at, scale.label(rating)];
  const done = ({ at, kind, count }) => [at, count > 1 ? `${DONE[kind]} × ${count}` : DONE[kind]];
  return h(
    "div.split.list-first",
    h(
      "div.stack",
      (hasRatings || about.model_version === null) && history(user, "ratings", rated, may),
      history(user, "interactions", done, may),
    ),
    recommendations(user, hasRatings, context),
  );
}

export function explore(context) {
  const { may, parameters, remember } = context;
  const input = h("input", { required: true, maxlength: 255, autocomplete: "off", value: parameters.user });
  const [examples, shown] = [h("div.chips"), h("div")];

  function show(user, how) {
    input.value = user;
    remember({ user }, how);
    load(shown, () => profile(user, context));
  }
  const visit = (user) => show(user, { isStep: true });

  if (parameters.user) show(parameters.user);
  else fill(shown, empty("Give a user’s id to see their list."));
  if (may("admin")) {
    load(examples, async () => {
      const { users } = await get("users", { limit: 6 });
      if (users.length && !input.value) show(users[0].user_id);
      return users.map(({ user_id }) =>
        h("button.chip", { type: "button", onclick: () => visit(user_id) }, h("span", user_id)),
      );
    });
  }

  const onsubmit = (event) => (event.preventDefault(), visit(input.value));
  return [
    exploreHeading("explore", "See what one user would be shown, and why."),
    h("form.picker", { onsubmit }, field("User id", input), h("button.button.primary", "Show"), examples),
    shown,
  ];
}
