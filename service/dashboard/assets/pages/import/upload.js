// A chosen file, with all that has been said about it. Another file starts afresh.

import { ApiError, upload } from "../../api.js";
import { isRole, isType } from "./columns.js";
import { OPTIONS, applies } from "./options.js";

const SAMPLE_BYTES = 200_000;
const MADE_OF_LINES = /\.(csv|tsv|txt|dat|data|jsonl|ndjson|inter|item)$/i;

const pairs = (object) =>
  Object.entries(object)
    .map((pair) => pair.join("="))
    .join(",");

/** Of a long text, a preview needs only the first lines. Other formats cannot be cut. */
async function sampleOf(file) {
  if (file.size <= SAMPLE_BYTES || !MADE_OF_LINES.test(file.name)) return file;
  const bytes = new Uint8Array(await file.slice(0, SAMPLE_BYTES).arrayBuffer());
  const end = bytes.lastIndexOf(10) + 1;
  // In UTF-16 a character, and so a line, may end one byte later.
  return end ? file.slice(0, end + (end % 2 && bytes[end] === 0 ? 1 : 0)) : file;
}

export class Upload {
  /** What the user says that it holds. Until then the service tells. */
  contents;
  options = {};
  #roles = {};
  #types = {};
  /** The latest preview. */
  shown;

  constructor(file) {
    this.file = file;
  }

  get holds() {
    return this.contents ?? this.shown?.contents;
  }

  get route() {
    return ["items", "users"].includes(this.holds) ? this.holds : "ratings";
  }

  choose(contents) {
    const before = this.route;
    this.contents = contents;
    if (this.route !== before) [this.#roles, this.#types] = [{}, {}];
    const hasKinds = this.shown?.columns.some(({ role }) => ["interaction", "order"].includes(role));
    if (contents === "interactions" && !hasKinds) this.options.kind ||= "consumed";
  }

  set(name, value) {
    this.options[name] = value;
    if (name === "part") [this.contents, this.#roles, this.#types] = [undefined, {}, {}];
    else if (!applies(name, this.holds)) this.choose(OPTIONS[name].of[0]);
  }

  /** Have a column read in a role, as a feature of a type, or with "" not at all. */
  read(column, reading) {
    const { contents, columns } = this.shown;
    this.contents = contents;
    // With no header, naming one column ends the guessing of the others.
    for (const { name, key, role } of columns) if (!name && isRole(contents, role)) this.#roles[role] ??= key;
    for (const [role, key] of Object.entries(this.#roles)) if (key === column.key) this.#roles[role] = "";
    if (isRole(contents, column.role)) this.#roles[column.role] = "";
    delete this.#types[column.feature ?? column.name];
    if (isType(reading)) this.#types[column.feature ?? column.name] = reading;
    else if (isRole(contents, reading)) this.#roles[reading] = column.key;
  }

  get #query() {
    const options = Object.entries(this.options).filter(([name]) => applies(name, this.holds));
    const { name } = this.file;
    return { ...Object.fromEntries(options), columns: pairs(this.#roles), types: pairs(this.#types), filename: name };
  }

  /** A browser will not read a file that has changed since it was chosen, and reports that as a network error. */
  async #checked() {
    try {
      await this.file.slice(0, 1).arrayBuffer();
    } catch {
      throw new ApiError(409, `${this.file.name} has changed or moved since you chose it. Choose it again.`);
    }
    return this.file;
  }

  async preview() {
    const sample = await sampleOf(await this.#checked());
    const seconds = sample.size <= SAMPLE_BYTES ? undefined : 0;
    return upload("admin/imports/preview", sample, { ...this.#query, contents: this.contents }, { seconds });
  }

  async send(isCheck, onProgress) {
    return upload(
      `admin/imports/${this.route}`,
      await this.#checked(),
      { ...this.#query, dry_run: isCheck },
      { onProgress },
    );
  }

  async badRows() {
    return upload(`admin/imports/${this.route}/bad-rows`, await this.#checked(), this.#query, { responseType: "blob" });
  }
}
