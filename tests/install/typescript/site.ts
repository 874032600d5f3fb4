// A site's calls through the generated types. It must compile under --strict with no cast, and then run.
import createClient from "openapi-fetch";
import type { components, paths } from "./priorly.js";

declare const process: { argv: string[] };
const [baseUrl, key] = process.argv.slice(2);

const connect = (bearer: string) => createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${bearer}` } });

async function answer<T>(call: Promise<{ data?: T; error?: unknown }>): Promise<T> {
  const { data, error } = await call;
  if (data === undefined) throw new Error(JSON.stringify(error));
  return data;
}

const server = connect(key);
const items = ["a", "b", "c"].map((item_id, place) => ({ item_id, features: { year: 2000 + place, tags: ["new"] } }));
await answer(server.POST("/v1/items", { body: { items } }));
await answer(server.PUT("/v1/users/{user}", { params: { path: { user: "ann/1" } }, body: { features: { since: 2001 } } }));
await answer(
  server.PUT("/v1/admin/scenarios/{name}", {
    params: { path: { name: "home" } },
    body: { options: { where: [{ any: ["year>=user.since", "tags=old"] }], strategy: "newest" } },
  }),
);

const page = connect((await answer(server.POST("/v1/tokens", { body: { user_id: "ann/1" } }))).token);
const list = await answer(
  page.GET("/v1/users/{user}/recommendations", {
    params: { path: { user: "ann/1" }, query: { scenario: "home", features: ["year"] } },
  }),
);
const first: components["schemas"]["Recommendation"] = list.recommendations[0];
const click = { user_id: "ann/1", item_id: first.item_id, kind: "consumed", list_id: list.list_id } as const;
const counts = await answer(page.POST("/v1/interactions", { body: { interactions: [click] } }));
const { rows } = await answer(
  page.POST("/v1/recommendations/rows", {
    body: { user_id: "ann/1", rows: [{ n: 1, pin: [{ item_id: "b", place: 1 }] }, { similar_to: "b" }] },
  }),
);
const refused = await page.GET("/v1/users/{user}", { params: { path: { user: "bo" } } });

export function mistakes() {
  // @ts-expect-error There is no such strategy.
  page.POST("/v1/recommendations", { body: { strategy: "cheapest" } });
  // @ts-expect-error A pin needs a place.
  page.POST("/v1/recommendations", { body: { pin: [{ item_id: "a" }] } });
  // @ts-expect-error A score is a number.
  first.score.toUpperCase();
}

console.log(
  JSON.stringify({
    years: list.recommendations.map((entry) => entry.features?.year),
    created: counts.created,
    rows: rows.map((row) => row.recommendations.map((entry) => entry.item_id)),
    refused: refused.error && typeof refused.error !== "string" ? refused.error.status : null,
  }),
);
