"use strict";
// Elements that show the same launch share a data-launch, and those that show the same array a data-value.
// A click selects the launch in data-go, if there is one, and otherwise that in data-launch.

const SMALLEST_LEGIBLE = 0.7;
const COMFORTABLE = 0.9;
const AFAR = 0.42;
const PADDING = 16;
const TOOLS_HEIGHT = 44;

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const keyOf = (article) => article.id.replace("launch-", "");
const frameOf = (key) => ofLaunch(key).find((element) => element.matches(`.${level} .frame`));
const canvas = byId("canvas");
const sheets = all(".sheet");
const articles = all("article");
let sheet = sheets.find((element) => !element.hidden);
let level = sheet?.classList[1];
let scale = 1;
let selected;
let matches = articles;

function indexBy(name) {
  const index = new Map();
  for (const element of all(`[data-${name}]`)) {
    const key = element.dataset[name];
    if (!index.has(key)) index.set(key, []);
    index.get(key).push(element);
  }
  return (key) => index.get(key) ?? [];
}
const [ofLaunch, ofValue, leaving] = ["launch", "value", "from"].map(indexBy);

// Moves a class from the elements that had it to others.
const marked = {};
function mark(name, elements) {
  for (const element of marked[name] ?? []) element.classList.remove(name);
  for (const element of (marked[name] = elements)) element.classList.add(name);
}

// Zooming

function fitting() {
  const { width, height } = sheet.firstChild.viewBox.baseVal;
  const room = [canvas.offsetWidth - 2 * PADDING, canvas.offsetHeight - PADDING - TOOLS_HEIGHT];
  return Math.min(room[0] / width, room[1] / height, 1.25);
}

function middleOf(element) {
  const box = element.getBoundingClientRect();
  return [box.left + box.width / 2, box.top + box.height / 2];
}

// The point of the drawing that lies at (x, y) on the screen stays there.
function zoom(wanted, [x, y] = middleOf(canvas)) {
  const svg = sheet.firstChild;
  const before = svg.getBoundingClientRect();
  scale = Math.min(Math.max(wanted, Math.min(fitting(), 0.2), 0.005), 3);
  svg.style.width = `${Math.floor(svg.viewBox.baseVal.width * scale)}px`;
  svg.style.height = `${Math.floor(svg.viewBox.baseVal.height * scale)}px`;
  canvas.classList.toggle("zoomed-out", scale < AFAR);
  const after = svg.getBoundingClientRect();
  canvas.scrollBy(
    after.left + ((x - before.left) / before.width) * after.width - x,
    after.top + ((y - before.top) / before.height) * after.height - y,
  );
}

function showSheet(next) {
  sheet.hidden = true;
  sheet = next;
  sheet.hidden = false;
  byId("sheets").selectedIndex = all(`.sheet.${level}`).indexOf(sheet);
  zoom(fitting() < SMALLEST_LEGIBLE ? COMFORTABLE : fitting());
}

// Scrolls to a frame, unless it is in view. Of one that is too tall, the top is shown.
function reveal(frame) {
  if (frame.closest(".sheet") !== sheet) showSheet(frame.closest(".sheet"));
  const [box, view] = [frame, canvas].map((element) => element.getBoundingClientRect());
  if (box.left >= view.left && box.right <= view.right && box.top >= view.top && box.bottom <= view.bottom) return;
  const [[x, y], [middleX, middleY]] = [frame, canvas].map(middleOf);
  canvas.scrollBy(x - middleX, Math.min(y - middleY, box.top - view.top - TOOLS_HEIGHT));
}

// Selecting

function select(key, scrolls = true) {
  if (selected) selected.hidden = true;
  selected = byId(`launch-${key}`);
  selected.hidden = false;
  selected.parentNode.scrollTop = 0;
  mark("selected", ofLaunch(key));
  mark("leaving", leaving(key));
  mark("used", all("tr[data-value]", selected).flatMap((row) => ofValue(row.dataset.value)));
  // Not scrollIntoView, which would also scroll a notebook that holds the page.
  const item = ofLaunch(key).find((element) => element.matches("nav button"));
  const [box, view] = [item, item.parentNode].map((element) => element.getBoundingClientRect());
  item.parentNode.scrollBy(0, Math.min(box.top - view.top, 0) + Math.max(box.bottom - view.bottom, 0));
  if (scrolls && canvas.offsetWidth) reveal(frameOf(key));
}

function step(by, among = articles) {
  if (!among.length) return;
  const place = among.indexOf(selected);
  select(keyOf(among.at(place < 0 ? 0 : (place + by) % among.length)));
}

function showView(name) {
  for (const button of all("[data-view]")) {
    button.setAttribute("aria-pressed", button.dataset.view === name);
    byId(button.dataset.view).hidden = button.dataset.view !== name;
  }
  if (name === "graph" && selected) reveal(frameOf(keyOf(selected)));
}

function showLevel(name) {
  level = name;
  for (const button of all("[data-level]")) button.setAttribute("aria-pressed", button.dataset.level === name);
  reveal(frameOf(keyOf(selected)));
}

function search(text) {
  const wanted = text.trim().toLowerCase();
  // A name such as t1 is not to find t10.
  const escaped = wanted.replace(/[^\w\s]/g, (character) => (character < "\x7f" ? `\\${character}` : character));
  const pattern = new RegExp(escaped + (/\d$/.test(wanted) ? "(?!\\d)" : ""), "i");
  const textOf = (article) => all("h2, .lines li, td code, details pre", article).map((part) => part.textContent);
  matches = articles.filter((article) => textOf(article).some((part) => pattern.test(part)));
  const found = new Set(matches);
  mark("missed", articles.filter((article) => !found.has(article)).flatMap((article) => ofLaunch(keyOf(article))));
  mark("found", wanted ? matches.flatMap((article) => ofLaunch(keyOf(article))) : []);
  byId("found").textContent = wanted ? `${matches.length} found` : "";
  if (wanted && !found.has(selected)) step(1, matches);
}

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

// Events

let hasDragged = false;

document.addEventListener("click", ({ target }) => {
  const control = target.closest("button, [data-go], [data-launch]");
  if (!control || (hasDragged && canvas.contains(target))) return;
  const { view, level: detail, zoom: how, step: by, go, launch } = control.dataset;
  if (view) showView(view);
  else if (detail) showLevel(detail);
  else if (how) zoom({ in: scale * 1.3, out: scale / 1.3, fit: fitting() }[how]);
  else if (by) {
    step(Number(by));
    selected.querySelector(`[data-step="${by}"]`).focus();
  } else if (go || launch) select(go ?? launch, Boolean(go) || !canvas.contains(control));
  else if (control.matches(".widen")) selected.parentNode.classList.toggle("wide");
  else switchTheme();
});

document.addEventListener("mouseover", ({ target }) => {
  mark("pointed", ofValue(target.closest("[data-value]")?.dataset.value));
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || !canvas) return;
  if (event.target === byId("search")) {
    if (event.key === "Enter") step(event.shiftKey ? -1 : 1, matches);
    return;
  }
  const zoomTo = (wanted) => canvas.offsetWidth && zoom(wanted);
  const action = {
    j: () => step(1),
    k: () => step(-1),
    "+": () => zoomTo(scale * 1.3),
    "=": () => zoomTo(scale * 1.3),
    "-": () => zoomTo(scale / 1.3),
    0: () => zoomTo(fitting()),
    "/": () => byId("search").focus(),
  }[event.key];
  if (action) {
    event.preventDefault();
    action();
  }
});

byId("search").addEventListener("input", ({ target }) => search(target.value));

function onWheel(event) {
  if (!event.ctrlKey && !event.metaKey) return; // A pinch arrives as a wheel with Ctrl.
  event.preventDefault();
  zoom(scale * Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 120), [event.clientX, event.clientY]);
}

// A drag that starts on text selects it. Any other moves the drawing.
function onPress(start) {
  hasDragged = false;
  if (start.button || start.pointerType === "touch" || start.target === canvas || start.target.closest("text")) return;
  const { scrollLeft, scrollTop } = canvas;
  const listening = new AbortController();
  const listen = (name, listener) => addEventListener(name, listener, { signal: listening.signal });
  const finish = () => {
    listening.abort();
    canvas.classList.remove("dragged");
  };
  canvas.classList.add("dragged");
  listen("pointermove", ({ clientX, clientY }) => {
    hasDragged ||= Math.hypot(clientX - start.clientX, clientY - start.clientY) > 4;
    if (hasDragged) canvas.scrollTo(scrollLeft + start.clientX - clientX, scrollTop + start.clientY - clientY);
  });
  listen("pointerup", finish);
  listen("pointercancel", finish);
}

if (canvas) {
  canvas.addEventListener("wheel", onWheel, { passive: false });
  canvas.addEventListener("pointerdown", onPress);
  canvas.addEventListener("dblclick", ({ target, clientX, clientY }) => {
    if (level === "kernels" && target.closest("[data-launch]")) showLevel("operations");
    else if (scale < SMALLEST_LEGIBLE) zoom(1, [clientX, clientY]);
  });
  byId("sheets").addEventListener("change", ({ target }) => {
    select(all(`.sheet.${level}`)[target.selectedIndex].querySelector(".frame").dataset.launch);
  });
  select(keyOf(articles[0]), false);
  const start = () => {
    if (!canvas.offsetWidth) return; // A notebook may load the page before it gives it any room.
    observer.disconnect();
    showSheet(sheet);
    reveal(frameOf(keyOf(selected)));
  };
  const observer = new ResizeObserver(start);
  observer.observe(canvas);
  start();
}
