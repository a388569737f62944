// Shows an answer, a note or an error. Labels and messages reach the page through textContent only.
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

const percent = (share) => `${(100 * share).toFixed(1)}%`;

export class AnswerView {
  #root;

  constructor(root) {
    root.innerHTML = MARKUP;
    this.#root = root;
    root.querySelector("img").onload = ({ target }) => target.classList.toggle("tiny", target.naturalWidth <= 64);
  }

  show(answer) {
    if (answer.label === null) this.#render("note", "The picture is blank.", answer);
    else if (answer.unsure) this.#render("unsure", `Unsure: a best guess, at ${percent(answer.confidence)}`, answer);
    else this.#render("sure", `${percent(answer.confidence)} sure`, answer);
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
    find("#label").textContent = label ?? "";
    find("#label").classList.toggle("long", label?.length > 4);
    find("#note").textContent = note;
    find("#seen").hidden = !seen;
    if (seen) find("#seen img").src = seen;
    find("#ranking").replaceChildren();
    for (const entry of top) {
      const row = find("#ranking").insertRow();
      row.appendChild(document.createElement("th")).textContent = entry.label;
      const bar = row.insertCell().appendChild(document.createElement("div"));
      bar.className = "bar";
      bar.style.width = percent(entry.confidence);
      row.insertCell().textContent = percent(entry.confidence);
    }
  }
}
