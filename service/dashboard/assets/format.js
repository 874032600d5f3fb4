// Numbers and times as people read them.

const formatter = (options) => new Intl.NumberFormat("en", options).format;
const orDash = (format) => (value) => (value == null ? "–" : format(value).replace("-", "−"));

export const count = orDash(formatter());
export const percent = orDash(formatter({ style: "percent" }));
export const finePercent = orDash(formatter({ style: "percent", minimumFractionDigits: 1 }));
export const figure = orDash(formatter({ minimumSignificantDigits: 3, maximumSignificantDigits: 3 }));
export const exact = orDash(formatter({ maximumSignificantDigits: 6 }));
export const fixed = (digits, options) =>
  orDash(formatter({ minimumFractionDigits: digits, maximumFractionDigits: digits, ...options }));

/** Rounding must not make a chance look like a certainty. */
export const chance = (share) => (share > 0.99 ? ">99%" : share < 0.01 ? "<1%" : percent(share));

/** A chance to be picked, which in a large catalogue is small. */
export const pickChance = (share) => (share < 0.001 ? "<0.1%" : share < 0.1 ? finePercent(share) : chance(share));

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

function largestUnit(value, units) {
  const [unit, size] = units.find(([, size]) => value >= size) ?? units.at(-1);
  return formatter({ style: "unit", unit, unitDisplay: "long", maximumFractionDigits: 0 })(value / size);
}

export const duration = (seconds) =>
  largestUnit(seconds, [
    ["day", 86400],
    ["hour", 3600],
    ["minute", 60],
    ["second", 1],
  ]);
export const bytes = (size) =>
  largestUnit(size, [
    ["megabyte", 1e6],
    ["kilobyte", 1e3],
    ["byte", 1],
  ]);

export const day = (time) => new Date(time).toLocaleDateString(undefined, { dateStyle: "medium" });
export const clock = (time) => new Date(time).toLocaleTimeString();
export const moment = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const nameOf = (item) => item.title || item.item_id;

/** Round numbers from `low` to `high`, about `wanted` steps apart. */
export function ticks(low, high, wanted) {
  const rough = (high - low) / wanted;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough * 0.999);
  const [first, last] = [Math.ceil(low / step - 1e-9), Math.floor(high / step + 1e-9)];
  return Array.from({ length: last - first + 1 }, (_, index) => Number(((first + index) * step).toPrecision(12)));
}
