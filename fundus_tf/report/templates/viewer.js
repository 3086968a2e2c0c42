// One photograph to zoom into, and the keys that work on it.

const CLOSE = 6; // the zoom at which a finding is shown
const ARROWS = { arrowleft: [1, 0], arrowright: [-1, 0], arrowup: [0, 1], arrowdown: [0, -1] };
const VIEWS = { p: "plain", m: "maps" };

class LesionViewer extends HTMLElement {
  connectedCallback() {
    this.frame = this.querySelector(".frame");
    this.picture = this.querySelector(".picture");
    this.caption = this.querySelector("output");
    this.stops = JSON.parse(this.dataset.stops);
    this.stop = -1;
    this.panzoom = Panzoom(this.picture, {
      minScale: 1, maxScale: 16, step: 0.5, cursor: "", touchAction: "",
    });
    this.panzoom.setOptions({ contain: "outside" }); // above, it would lay the page out each time
    this.picture.addEventListener("panzoomchange", ({ detail }) => {
      this.style.setProperty("--zoom", detail.scale);
      this.classList.toggle("zoomed", detail.scale > 1.01);
    });
    this.frame.addEventListener("click", (event) => {
      this.frame.focus({ preventScroll: true });
      if (!this.classList.contains("zoomed")) this.panzoom.zoomToPoint(CLOSE / 2, event);
    });
    this.frame.addEventListener("wheel", (event) => {
      // Otherwise the wheel scrolls the page, as it does everywhere else.
      if (event.ctrlKey || this.classList.contains("zoomed")) this.panzoom.zoomWithWheel(event);
    });
    this.closest(".card").addEventListener("click", ({ target }) => {
      const { key, stop } = target.closest("button")?.dataset ?? {};
      if (key in VIEWS) toggleView(VIEWS[key]);
      else if (key) this.press(key);
      else if (stop) this.show(JSON.parse(stop), "Strongest point");
    });
    this.closest(".card").addEventListener("change", ({ target }) => {
      for (const mark of this.querySelectorAll(`[data-map="${target.value}"]`)) {
        mark.classList.toggle("off", !target.checked);
      }
    });
    showView(this);
  }

  disconnectedCallback() {
    this.panzoom.destroy();
  }

  // Returns whether the key means anything here.
  press(key, backwards = false) {
    const scale = this.panzoom.getScale();
    if (key === "+" || key === "=") this.panzoom.zoomIn({ animate: false });
    else if (key === "-") this.panzoom.zoomOut({ animate: false });
    else if (key === "0" || key === "escape") this.panzoom.reset({ animate: false, contain: false });
    else if (key in ARROWS && scale > 1.01) {
      const [x, y] = ARROWS[key].map((sign) => (sign * this.frame.clientWidth) / 5 / scale);
      this.panzoom.pan(x, y, { relative: true });
    } else if (key === "n" && this.stops.length) {
      const count = this.stops.length;
      this.stop = backwards ? (Math.max(this.stop, 0) + count - 1) % count : (this.stop + 1) % count;
      this.show(this.stops[this.stop], `${this.stop + 1} of ${count}`);
      return true;
    } else return false;
    this.caption.value = "";
    return true;
  }

  show([map, [x, y]], label) {
    const side = this.frame.clientWidth;
    this.panzoom.zoom(CLOSE, { animate: false });
    this.panzoom.pan((0.5 - x) * side, (0.5 - y) * side, { contain: false });
    this.caption.value = `${label}: ${JSON.parse(this.dataset.keywords)[map]}`;
    this.frame.scrollIntoView({ block: "nearest" });
  }
}

function toggleView(view) {
  document.body.dataset.view = document.body.dataset.view === view ? "" : view;
  showView(document);
}

function showView(root) {
  for (const button of root.querySelectorAll("[data-key][aria-pressed]")) {
    button.setAttribute("aria-pressed", VIEWS[button.dataset.key] === document.body.dataset.view);
  }
}

// The one with the focus, else the one under the pointer, else the first in sight.
function activeViewer() {
  const inSight = [...document.querySelectorAll("lesion-viewer")].filter((viewer) => {
    const { top, bottom } = viewer.getBoundingClientRect();
    return bottom > 100 && top < innerHeight;
  });
  const within = (selector) => inSight.find((viewer) => viewer.closest(selector));
  const chosen = [".card:focus-within", ".sheet:focus", ".card:hover"].map(within);
  return chosen.find(Boolean) ?? inSight[0];
}

// The key in lower case; nothing while the reader types, or uses the browser's own shortcuts.
function shortcut(event) {
  const isTaken = event.ctrlKey || event.metaKey || event.altKey || event.target.matches("[type=search]");
  return isTaken ? "" : event.key.toLowerCase();
}

document.addEventListener("keydown", (event) => {
  const key = shortcut(event);
  if (key in VIEWS) toggleView(VIEWS[key]);
  else if (key && activeViewer()?.press(key, event.shiftKey)) event.preventDefault();
});
customElements.define("lesion-viewer", LesionViewer);
