// The ways to order a list.

const STRATEGIES = {
  best: { label: "Best", meaning: "What they are most likely to pick and, where there are ratings, to like." },
  safe: { label: "Safe", meaning: "What is least likely to disappoint.", needsRatings: true },
  explore: { label: "Explore", meaning: "Takes a chance on what is uncertain." },
  rating: { label: "Rating", meaning: "The highest expected rating.", needsRatings: true },
  popular: { label: "Popular", meaning: "What most people have picked." },
  trending: { label: "Trending", meaning: "What is picked unusually often lately." },
  newest: { label: "Newest", meaning: "The latest additions to the catalogue." },
};

export const meaningOf = (strategy) => STRATEGIES[strategy].meaning;

/** Each strategy's label, by its name in the API. */
export const strategyLabels = (hasRatings = true) =>
  Object.fromEntries(
    Object.entries(STRATEGIES)
      .filter(([, { needsRatings }]) => hasRatings || !needsRatings)
      .map(([name, { label }]) => [name, label]),
  );
