// The catalogue: search it, and see what is like an item.

import { get, path } from "../api.js";
import { fill, h, link, place } from "../dom.js";
import { fixed, nameOf } from "../format.js";
import { load, paged } from "../loading.js";
import {
  badge,
  card,
  describedLater,
  empty,
  exploreHeading,
  featureLine,
  featureText,
  heading,
  searchBox,
} from "../widgets.js";

function similarList(similar, open) {
  const row = (item) =>
    h(
      "li",
      h("span.name", open(item), describedLater(item.item_id)),
      place(h("div.meter", { "aria-hidden": "true" }), { at: item.score }),
      h("b.score", fixed(2)(item.score)),
    );
  return similar.length ? h("ol.entries.similar", similar.map(row)) : empty("There are no other items.");
}

export function items({ about, may, parameters, remember }) {
  const [results, shown] = [h("div"), h("div", { tabindex: -1 })];
  const layout = h(
    "div.split",
    card("Catalogue", null, searchBox("Search titles and ids", find, parameters.q), results),
    shown,
  );

  /** A link that opens an item beside the search, which stays as it is. */
  function open(item) {
    const onclick = async (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      await show(item.item_id, { isStep: true });
      shown.focus({ preventScroll: true });
      // On a narrow screen it stands above the search.
      if (shown.getBoundingClientRect().top < 0) shown.scrollIntoView();
    };
    return h("a", { href: link("items", { item: item.item_id }), onclick }, nameOf(item));
  }

  /** With no `how`, the item was not chosen, and stays out of the address. */
  function show(id, how) {
    if (how) remember({ item: id }, how);
    layout.classList.toggle("list-first", Boolean(parameters.item));
    return load(shown, async () => {
      const item = await get(path`items/${id}`);
      const similar = about.model_version !== null && (await get(path`items/${id}/similar`)).items;
      const facts = [["id", item.item_id], ...Object.entries(item.features)];
      return card(
        nameOf(item),
        item.hidden && badge("hidden"),
        h(
          "dl.facts",
          facts.map(([name, value]) => [h("dt", name), h("dd", featureText(value))]),
        ),
        h("header", h("h3", "Similar items"), h("p.note", "They appeal to the same people. The score goes up to 1.")),
        similar ? similarList(similar, open) : empty("They come with the first model."),
      );
    });
  }

  let isOpen = Boolean(parameters.item);
  function find(q) {
    remember({ q });
    const row = (item) =>
      h("li", h("span.name", open(item), h("span.features", featureLine(item))), item.hidden && badge("hidden"));
    const read = async (cursor) => {
      const page = await get("items", { q, cursor, limit: 12 });
      if (!isOpen && page.items.length) {
        isOpen = true;
        show(page.items[0].item_id);
      }
      return [page.items.map(row), page.next_cursor];
    };
    load(results, () => paged(h("ul.entries"), read, q ? "No item has those words." : "There are no items yet."));
  }

  if (isOpen) show(parameters.item);
  else fill(shown, empty("Choose an item to see what is like it."));
  find(parameters.q);
  const lead = "Search the catalogue, and see which items go together.";
  return [may("read") ? exploreHeading("items", lead) : heading("Items", lead), layout];
}
