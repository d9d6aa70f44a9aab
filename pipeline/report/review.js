"use strict";
// Only one page of pairs is in the document at a time, so thousands cost no more than fifty.
const PAIRS_ON_A_PAGE = 50;
const OUTCOMES = { keep: "kept", review: "kept", drop: "dropped", move: "moved" };

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const pictures = new Map(data.pictures);
const storageKey = `simicl-review-${data.id}`;
const decisions = { ...data.decisions };
const undoable = [];
let shown = data.pairs;
let current = 0;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children); // as text, never as markup
  return made;
}

function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    byId("unsaved").hidden = false;
  }
}

function figure(name, label) {
  const picture = pictures.get(name);
  const image = picture
    ? Object.assign(new Image(), { src: `data:image/jpeg;base64,${picture}`, alt: name })
    : element("div", "no-photo quiet", "no picture");
  return element("figure", "", image, element("figcaption", "", label));
}

function markedCaption(pair) {
  const parts = pair.caption.split(/([\p{L}\p{N}_]+(?:['\u2019-][\p{L}\p{N}_]+)*)/u);
  return parts.map((part) => {
    const rank = pair.words.indexOf(part);
    return rank < 0 ? part : element("mark", rank ? "" : "first", part);
  });
}

function suggestion(pair, position) {
  const button = element("button", "suggest", "Use it");
  button.title = "Key: S";
  button.setAttribute("aria-pressed", decisions[pair.row]?.caption === pair.suggestion);
  button.onclick = () => act("suggest", position);
  const label = element("span", "quiet", "Model-written, and may be wrong: ");
  return element("p", "suggestion", label, element("bdi", "", pair.suggestion), " ", button);
}

function card(pair, position) {
  const decision = decisions[pair.row];
  const photos = element("div", "photos", figure(pair.image, pair.image));
  if (pair.moved_to) {
    photos.append(figure(pair.moved_to, `belongs to ${pair.moved_to}`));
  } else if (pair.duplicate_of && pair.duplicate_of !== pair.image) {
    photos.append(figure(pair.duplicate_of, `copy of ${pair.duplicate_of}: ${pair.other_caption}`));
  }
  const outcome = decision?.action ?? pair.action;
  const author = decision?.caption === pair.suggestion ? "the model's" : "your";
  const state = decision
    ? `You decided: ${OUTCOMES[outcome]}${decision.caption ? `, with ${author} caption` : ""}.`
    : `It is ${OUTCOMES[outcome]} unless you decide otherwise.`;
  const buttons = ["keep", "drop", ...(pair.moved_to ? ["move"] : []), "edit"].map((action) => {
    const button = element("button", action, action[0].toUpperCase() + action.slice(1));
    button.setAttribute("aria-pressed", decision?.action === action);
    button.onclick = () => act(action, position);
    return button;
  });
  const caption = decision?.caption ? [decision.caption] : markedCaption(pair);
  const text = element(
    "div",
    "text",
    element("p", "reason", pair.reason),
    Object.assign(element("p", "caption", ...caption), { dir: "auto" }),
    ...(pair.suggestion ? [suggestion(pair, position)] : []),
    element("p", "quiet", `Row ${pair.row}, doubt ${pair.doubt.toFixed(2)}. ${state}`),
    element("div", "buttons", ...buttons),
  );
  const article = element("article", position === current ? "current" : "", photos, text);
  Object.assign(article.dataset, { row: pair.row, outcome });
  article.tabIndex = -1;
  article.onclick = (event) => event.target.closest("button, textarea") || choose(position);
  return article;
}

function draw() {
  const start = current - (current % PAIRS_ON_A_PAGE);
  const page = shown.slice(start, start + PAIRS_ON_A_PAGE);
  const cards = page.map((pair, offset) => card(pair, start + offset));
  byId("pairs").replaceChildren(...(cards.length ? cards : ["No pair is in doubt."]));
  byId("page").textContent = page.length ? `${start + 1} to ${start + page.length} of ${shown.length}` : "";
  byId("previous").disabled = start === 0;
  byId("next").disabled = start + PAIRS_ON_A_PAGE >= shown.length;
  byId("undo").disabled = !undoable.length;
  const decided = data.pairs.filter((pair) => decisions[pair.row]).length;
  byId("progress").textContent =
    `${data.pairs.length} of ${byId("progress").dataset.total} pairs in doubt, ${decided} decided`;
}

function choose(position, scrolls = true) {
  current = Math.max(0, Math.min(position, shown.length - 1));
  draw();
  const article = document.querySelector(".current");
  article?.focus({ preventScroll: true });
  if (scrolls) article?.scrollIntoView({ block: "nearest" });
}

function record(pair, decision) {
  if (decision) decisions[pair.row] = decision;
  else delete decisions[pair.row];
  withStorage((storage) => storage.setItem(storageKey, JSON.stringify(decisions)));
}

function decide(position, action, caption, advances) {
  const pair = shown[position];
  undoable.push([pair, decisions[pair.row]]);
  record(pair, { action, caption });
  choose(position + advances, advances);
}

function act(action, position, byKey = false) {
  const pair = shown[position];
  if (!pair || (action === "move" && !pair.moved_to) || (action === "suggest" && !pair.suggestion)) return;
  if (action === "edit") edit(position);
  else if (action === "suggest") decide(position, "keep", pair.suggestion, byKey);
  else decide(position, action, action === "drop" ? "" : (decisions[pair.row]?.caption ?? ""), byKey);
}

function edit(position) {
  choose(position);
  const pair = shown[position];
  const field = element("textarea", "", decisions[pair.row]?.caption || pair.caption);
  Object.assign(field, { rows: 3, dir: "auto", maxLength: 10000, ariaLabel: "Caption" });
  const save = () => {
    const caption = field.value.replace(/\s+/g, " ").trim();
    if (caption) decide(position, "keep", caption === pair.caption ? "" : caption, true);
  };
  const buttons = [["Save", save], ["Cancel", () => choose(position)]].map(([label, onclick]) =>
    Object.assign(element("button", label.toLowerCase(), label), { onclick }),
  );
  field.onkeydown = (event) => {
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    buttons[event.key === "Enter" ? 0 : 1].click();
  };
  document.querySelector(".current .caption").replaceWith(field);
  document.querySelector(".current .buttons").replaceChildren(...buttons);
  field.focus();
  field.setSelectionRange(field.value.length, field.value.length);
}

function undo() {
  if (!undoable.length) return;
  const [pair, before] = undoable.pop();
  record(pair, before);
  choose(shown.includes(pair) ? shown.indexOf(pair) : current);
}

// As formats/delimited.py writes a cell, so that a spreadsheet runs none as a formula.
function cell(value) {
  const guarded = String(value).replace(/(^|[;\t\r\n])(?=['"]*[=+\-@])/g, "$1'");
  return `"${guarded.replaceAll('"', '""')}"`;
}

function download() {
  const rows = data.pairs
    .filter((pair) => decisions[pair.row])
    .sort((a, b) => a.row - b.row)
    .map(({ row, image, check }) => [row, image, decisions[row].action, decisions[row].caption, check]);
  const lines = ["row,image,action,caption,check", ...rows.map((row) => row.map(cell).join(","))];
  const file = new Blob(["\ufeff", lines.join("\r\n"), "\r\n"], { type: "text/csv" });
  Object.assign(element("a", ""), { href: URL.createObjectURL(file), download: "decisions.csv" }).click();
}

document.onkeydown = (event) => {
  if (event.target.closest("textarea, select") || event.altKey) return;
  const commands = {
    arrowdown: () => choose(current + 1),
    arrowup: () => choose(current - 1),
    k: () => act("keep", current, true),
    d: () => act("drop", current, true),
    m: () => act("move", current, true),
    e: () => act("edit", current),
    s: () => act("suggest", current, true),
    u: undo,
  };
  const key = event.key.toLowerCase();
  const command = event.ctrlKey || event.metaKey ? { z: undo }[key] : commands[key];
  if (command) {
    event.preventDefault();
    command();
  }
};

const counts = new Map();
for (const { reason } of data.pairs) counts.set(reason, (counts.get(reason) ?? 0) + 1);
byId("reason").append(
  new Option(`Every reason (${data.pairs.length})`, "*"),
  ...[...counts].map(([reason, count]) => new Option(`${reason || "none"} (${count})`, reason)),
);
byId("reason").onchange = ({ target: { value } }) => {
  shown = data.pairs.filter((pair) => value === "*" || pair.reason === value);
  choose(0);
};
const turnPage = (pages) => choose(current - (current % PAIRS_ON_A_PAGE) + pages * PAIRS_ON_A_PAGE);
byId("previous").onclick = () => turnPage(-1);
byId("next").onclick = () => turnPage(1);
byId("undo").onclick = undo;
byId("download").onclick = download;
withStorage((storage) => Object.assign(decisions, JSON.parse(storage.getItem(storageKey))));
draw();
