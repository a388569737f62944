// Shows an answer, a note or an error. Labels and messages reach the page as text nodes only.
const MARKUP = `
  <div class="verdict">
    <div aria-live="polite">
      <div id="label"></div>
      <p id="note"></p>
    </div>
    <figure id="seen" hidden>
      <img alt="The model's input" />
      <figcaption>What the model saw</figcaption>
    </figure>
  </div>
  <table aria-label="Probabilities"><tbody id="ranking"></tbody></table>`;

// A file's own threshold rejects what is none of the classes. A guess under this is too often wrong to show as sure.
const LEAST_SURE = 0.6;

const percent = (share) => `${(100 * share).toFixed(1)}%`;

/** A name that may break after a separator, or between the words of camelCase. */
const breakable = (name) =>
  name.split(/(?<=[_/])|(?<=[a-z])(?=[A-Z][a-z])/).flatMap((word) => [document.createElement("wbr"), word]).slice(1);

export class AnswerView {
  #root;

  constructor(root) {
    root.innerHTML = MARKUP;
    this.#root = root;
    root.querySelector("img").onload = ({ target }) => target.classList.toggle("tiny", target.naturalWidth <= 64);
  }

  show(answer) {
    const { label, confidence, unsure } = answer;
    if (label === null) return this.#render("note", "The picture is blank.", answer);
    if (!unsure && confidence >= LEAST_SURE) return this.#render("sure", `${percent(confidence)} sure`, answer);
    const guess = `The best guess is ${label}, at ${percent(confidence)}.`;
    this.#render("unsure", unsure ? `It may be none of the classes. ${guess}` : guess, { ...answer, label: "Unsure" });
  }

  say(note) {
    this.#render("note", note);
  }

  fail(reason) {
    this.#render("error", reason);
  }

  #render(kind, note, { label, top = [], seen } = {}) {
    const find = (selector) => this.#root.querySelector(selector);
    this.#root.dataset.shows = kind;
    find("#label").replaceChildren(...breakable(label ?? ""));
    find("#label").classList.toggle("long", label?.length > 4);
    find("#note").replaceChildren(...breakable(note));
    find("#seen").hidden = !seen;
    if (seen) find("#seen img").src = seen;
    find("#ranking").replaceChildren();
    for (const entry of top) {
      const row = find("#ranking").insertRow();
      row.appendChild(document.createElement("th")).append(...breakable(entry.label));
      const bar = row.insertCell().appendChild(document.createElement("div"));
      bar.className = "bar";
      bar.style.width = percent(entry.confidence);
      row.insertCell().textContent = percent(entry.confidence);
    }
  }
}
