// One photo under review: its pictures, and whether a person has been shown them.

import { request } from "./api.js";
import { el, say } from "./dom.js";
import { onceSeen } from "./review-sight.js";
import { isFlagged } from "./standing.js";
import { capital } from "./words.js";

export class Entry {
  marks = {};
  seen = false;
  cleared = false;

  constructor(photo, onChange) {
    Object.assign(this, { photo, onChange, blurred: isFlagged(photo), path: `/v1/photos/${photo.id}` });
    this.asks = photo.awaiting;
    this.sheet = `${this.path}/review-sheet`;
    this.before = `${this.path}/thumbnail?of=before`;
  }

  get decided() {
    return (
      this.marks.moderation === "rejected" || (this.asks.length > 0 && this.asks.every((field) => this.marks[field]))
    );
  }

  get note() {
    if (this.broken) return "Cannot be shown";
    if (this.blurred) return "Flagged: unblur it";
    if (this.several && !this.seen) return "Several pictures: enlarge";
    return this.photo.doubtful && "Doubtful cutout";
  }

  /** Making the tile starts the download of its pictures. */
  get tile() {
    if (this.button) return this.button.parentNode;
    const first = this.asks.includes("moderation") ? this.sheet : this.before;
    const frame = this.#frame(first, this.photo.doubtful && `${this.path}/thumbnail`, () => !this.several);
    [this.stamp, this.flag] = [el("span", { hidden: true }), el("span", { class: "badge review", hidden: true })];
    this.button = el(
      "button",
      { tabindex: -1 },
      frame,
      el("span", { class: "name" }, this.photo.name),
      this.flag,
      this.stamp,
    );
    this.frame = frame;
    return el("li", { class: this.photo.doubtful && "pair" }, this.button);
  }

  enlarged() {
    const output = this.photo.doubtful && `${this.path}/outputs/${encodeURIComponent(this.photo.outputs[0].rendition)}`;
    return this.#frame(this.blurred ? this.before : this.sheet, !this.blurred && output, () => true);
  }

  reveal() {
    this.blurred = false;
    this.frame.watch();
  }

  paint() {
    const mark =
      this.marks.moderation === "rejected"
        ? "rejected"
        : this.marks.cutout_check === "refused"
          ? "cutout refused"
          : this.decided && "approved";
    this.stamp.className = `badge stamp ${mark === "approved" ? "published" : "failed"}`;
    say(this.stamp, mark && capital(mark));
    say(this.flag, !mark && this.note);
    this.frame.classList.toggle("blurred", this.blurred);
    this.button.classList.toggle("decided", this.decided);
    this.button.toggleAttribute("data-seen", this.seen);
  }

  #frame(first, second, showsAll) {
    const pictures = [first, second]
      .filter(Boolean)
      .map((src, at) => el("img", { src, alt: "", class: at > 0 && "chequered" }));
    const frame = el("span", { class: this.blurred ? "frame blurred" : "frame" }, pictures);
    const covers = () => showsAll() && (first === this.sheet || !this.asks.includes("moderation"));
    const lookFor = onceSeen(frame, () => {
      this.seen ||= !this.blurred && covers();
      this.onChange();
    });
    const loaded = Promise.all(
      pictures.map((picture) => new Promise((done, fail) => Object.assign(picture, { onload: done, onerror: fail }))),
    ).then(() => first === this.sheet && this.#countViews());
    frame.watch = async () => {
      this.broken = await loaded.then(
        () => false,
        () => true,
      );
      if (!this.broken) lookFor();
      this.onChange();
    };
    frame.watch();
    return frame;
  }

  /** An img tells nothing of its headers, so they are read from the copy that it left in the browser's cache. */
  async #countViews() {
    const response = await request(this.sheet, { cache: "force-cache" });
    await response.body.cancel();
    this.several = response.headers.get("photomill-views") !== "1";
  }
}
