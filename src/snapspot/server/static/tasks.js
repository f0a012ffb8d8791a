// Changes to the collection, one after another, each with a row that shows its progress and how it ended.

import { ApiError, call, session } from "./api.js";
import { $, html, pause } from "./dom.js";

let queue = Promise.resolve();
let unfinished = 0;

export class Task {
  #status = html("span", { class: "muted" }, "Waiting");
  #extras = [];

  constructor(name) {
    if (!unfinished) for (const row of $("tasks").querySelectorAll(".done")) row.remove();
    this.name = name;
    this.bar = html("progress", { "aria-label": name, hidden: true });
    this.row = $("tasks").appendChild(html("li", {}, html("strong", {}, name), this.#status, this.bar));
  }

  /** Runs `work` in its turn. It returns the words to end on. */
  start(work) {
    unfinished++;
    for (const extra of this.#extras.splice(0)) extra.remove();
    queue = queue.then(async () => {
      try {
        this.#show("muted", await work(this));
        this.row.classList.add("done");
      } catch (error) {
        this.#show("problem", error.message.replace(`${this.name}: `, ""));
      }
      this.bar.hidden = true;
      unfinished--;
    });
    return queue;
  }

  /** Adds to the row, until the task is started again. */
  append(node) {
    this.#extras.push(this.row.appendChild(node));
  }

  /** Calls the API, showing first the upload and then the server's own progress. */
  async send(method, url, { body, headers } = {}) {
    const size = [...(body?.values() ?? [])].reduce((sum, file) => sum + (file.size ?? 0), 0);
    if (size > session.max_upload) throw new ApiError(413, `Larger than the limit of ${session.max_upload >> 20} MB`);
    let uploaded = !body;
    let finished = false;
    const onUpload = (share) => {
      uploaded = share >= 1;
      this.#progress(uploaded ? "Working" : "Uploading", uploaded ? null : share);
    };
    const poll = async () => {
      for (await pause(300); !finished; await pause(300)) {
        const { done, total } = uploaded ? await call("GET", "v1/progress").catch(() => ({})) : {};
        if (total && !finished) this.#progress("Working", done / total);
      }
    };
    this.#progress(body ? "Uploading" : "Working", null);
    poll();
    try {
      return await call(method, url, { body, headers, onUpload });
    } finally {
      finished = true;
    }
  }

  #progress(words, share) {
    this.#show("muted", words);
    this.bar.hidden = false;
    if (share === null) this.bar.removeAttribute("value");
    else this.bar.value = share;
  }

  #show(style, words) {
    if (this.#status.textContent !== words) Object.assign(this.#status, { className: style, textContent: words });
  }
}

addEventListener("beforeunload", (event) => unfinished && event.preventDefault());
