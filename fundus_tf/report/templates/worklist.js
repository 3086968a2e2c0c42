// Search, filter, turn and print the sheets. Only those of one page are ever in the document.

const PER_PAGE = 15;
const MOST_PRINTED = 200; // sheets at once; more pictures than that exhaust a browser
const TYPING_PAUSE = 200; // milliseconds

const $ = (selector, root = document) => root.querySelector(selector);
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
const copyOf = (template) => template.content.firstElementChild.cloneNode(true);
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

const { prefix, sheets } = JSON.parse($("#index").textContent);
const filters = $$(".filters button");
const search = $("input[type=search]");
const texts = sheets.map((sheet) =>
  folded([sheet.title, sheet.place, ...sheet.cards.map(([, name]) => name)].join("\n")),
);
let group = "";
let found = sheets;
let start = 0;
let typing;

function narrow() {
  typing = clearTimeout(typing);
  const query = folded(search.value).trim();
  const words = query.split(/\s+/);
  const isExact = (sheet) => folded(sheet.title) === query;
  found = sheets.filter(
    (sheet, n) =>
      (!group || sheet.group === group || sheet.also === group) &&
      words.every((word) => texts[n].includes(word)),
  );
  found = [...found.filter(isExact), ...found.filter((sheet) => !isExact(sheet))];
  for (const filter of filters) filter.setAttribute("aria-pressed", filter.dataset.group === group);
  turnTo(0);
}

function turnTo(first) {
  start = first;
  const page = found.slice(start, start + PER_PAGE);
  const status = $("[role=status]");
  const range = page.length < found.length ? `${start + 1}–${start + page.length} of ` : "";
  const unit = status.dataset.unit.slice(0, found.length === 1 ? -1 : undefined);
  status.textContent = `${range}${found.length} ${unit}`;
  $("#previous").disabled = start === 0;
  $("#next").disabled = $("#more").hidden = start + PER_PAGE >= found.length;
  $("#print").textContent = found.length > MOST_PRINTED ? "Print page" : "Print all";
  $("#print").disabled = !found.length;
  $(".worklist").replaceChildren(...page.map(entryOf));
  return showSheets(page);
}

function label(element, sheet) {
  $(".name", element).textContent = sheet.title;
  $(".badge", element).textContent = sheet.group;
  $(".badge", element).classList.add(filters.find((f) => f.dataset.group === sheet.group).dataset.style);
}

function entryOf(sheet, position) {
  const entry = copyOf($("#entry"));
  label(entry, sheet);
  if (sheet.also) $(".badge", entry).append(` + ${sheet.also}`);
  $("a", entry).href = `#sheet-${position}`;
  return entry;
}

function sheetOf(sheet, position) {
  const element = copyOf($("#sheet"));
  element.id = `sheet-${position}`;
  label($("h2", element), sheet);
  $("h2 small", element).textContent = sheet.place;
  $(".reason", element).textContent = sheet.reason;
  $(".position", element).textContent = `${found.indexOf(sheet) + 1} of ${found.length}`;
  $(".weaknesses", element).textContent = $("#weaknesses ul").textContent;
  $("button", element).addEventListener("click", () => printOnly(element));
  for (const [number, name, eye] of sheet.cards) {
    const slot = Object.assign(document.createElement("div"), { className: "slot" });
    Object.assign(slot.dataset, { number, name, eye });
    $(".slots", element).append(slot);
  }
  return element;
}

// Resolves once every card is there, or is known to be missing.
function showSheets(some) {
  $("#sheets").replaceChildren(...some.map(sheetOf));
  return Promise.all($$(".slot").map(load));
}

async function load(slot) {
  const { number, name } = slot.dataset;
  if ($(`#card-${number}`)) return fill(slot, $(`#card-${number}`));
  const script = Object.assign(document.createElement("script"), { src: `${prefix}${number}.js` });
  await new Promise((done) => {
    script.onload = script.onerror = done;
    document.head.append(script);
  });
  script.remove();
  if (!slot.firstChild) {
    slot.classList.add("note");
    slot.textContent = `${name} can't be shown. Keep the folder ${prefix.split("/")[0]} beside this page.`;
  }
}

// The cards' own files call this. Their text was escaped when they were written.
function receiveCard(number, html) {
  const slot = $(`.slot[data-number="${number}"]`);
  if (slot) fill(slot, Object.assign(document.createElement("template"), { innerHTML: html }));
}

function fill(slot, template) {
  const card = copyOf(template);
  if (slot.dataset.eye) $(".eye", card).textContent = `${slot.dataset.eye} eye: `;
  slot.replaceChildren(card);
}

function printOnly(sheet) {
  sheet.classList.add("alone");
  addEventListener("afterprint", () => sheet.classList.remove("alone"), { once: true });
  print();
}

async function printFound() {
  if (found.length <= MOST_PRINTED) await showSheets(found);
  await Promise.all([...document.images].map((image) => image.complete || loaded(image)));
  addEventListener("afterprint", () => turnTo(start), { once: true });
  print();
}

function loaded(image) {
  return new Promise((done) => (image.onload = image.onerror = done));
}

function goTo(sheet) {
  sheet?.focus({ preventScroll: true });
  sheet?.scrollIntoView();
}

async function turn(direction, position = 0) {
  if ($(direction > 0 ? "#next" : "#previous").disabled) return;
  await turnTo(start + direction * PER_PAGE);
  goTo($$(".sheet").at(position));
}

function step(direction) {
  const shown = $$(".sheet");
  const isCurrent = (sheet) => {
    const { top, bottom } = sheet.getBoundingClientRect();
    return bottom > 20 && top < (sheet.matches(":focus-within") ? innerHeight : 20);
  };
  const position = shown.findLastIndex(isCurrent) + direction;
  if (shown[position]) goTo(shown[position]);
  else turn(direction, direction > 0 ? 0 : -1);
}

search.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(narrow, TYPING_PAUSE);
});
search.addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  if (typing) narrow();
  goTo($(".sheet"));
});
for (const filter of filters) {
  filter.addEventListener("click", () => {
    group = group === filter.dataset.group ? "" : filter.dataset.group;
    narrow();
    scrollTo(0, 0);
  });
}
$("#previous").addEventListener("click", () => turn(-1));
$("#next").addEventListener("click", () => turn(1));
$("#more").addEventListener("click", () => turn(1));
$("#print").addEventListener("click", printFound);
document.addEventListener("keydown", (event) => {
  const action = { "/": () => search.select(), j: () => step(1), k: () => step(-1) }[shortcut(event)];
  if (!action) return;
  event.preventDefault();
  action();
});
$(".about").open = matchMedia("(min-width: 901px)").matches;
narrow();
