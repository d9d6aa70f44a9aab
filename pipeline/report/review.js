// The list of pairs, and what the mouse and the keys do to it.

// Only one page of pairs is in the document at a time, so thousands cost no more than fifty.
const PAIRS_ON_A_PAGE = 50;
const KEYS = { k: "keep", d: "drop", m: "move", e: "edit", f: "correct", s: "suggest", c: "clear" };
const pairOfRow = new Map(data.pairs.map((pair) => [pair.row, pair]));
const undoable = [];
let shown = [];
let current = 0;
let editing = null; // { pair, field }. Only Cancel or Escape ever discards its text

const articleOf = (pair) => document.querySelector(`article[data-row="${pair?.row}"]`);
const pageStart = () => current - (current % PAIRS_ON_A_PAGE);

// A card that has not changed stays in the document, and so keeps any selected text.
function draw() {
  const start = pageStart();
  const page = shown.slice(start, start + PAIRS_ON_A_PAGE);
  const list = byId("pairs");
  const rows = page.map((pair) => pair.row).join();
  if (list.dataset.rows !== rows) list.replaceChildren(...(page.length ? page.map(card) : ["No pair to show."]));
  list.dataset.rows = rows;
  for (const pair of page) {
    const [article, fresh] = [articleOf(pair), card(pair)];
    if (pair !== editing?.pair && article.innerHTML !== fresh.innerHTML) {
      article.lastChild.replaceWith(fresh.lastChild);
      article.dataset.outcome = fresh.dataset.outcome;
    }
    article.classList.toggle("current", pair === shown[current]);
  }
  byId("page").textContent = page.length ? `${start + 1} to ${start + page.length} of ${shown.length}` : "";
  byId("previous").disabled = start === 0;
  byId("next").disabled = start + PAIRS_ON_A_PAGE >= shown.length;
  byId("undo").disabled = !undoable.length;
  const decided = data.pairs.filter((pair) => decisions[pair.row]).length;
  byId("progress").textContent =
    `${data.pairs.length} of ${byId("progress").dataset.total} pairs in doubt, ${decided} decided`;
}

function rememberPlace() {
  const draft = editing && { row: editing.pair.row, text: editing.field.value };
  const filters = { code: byId("reason").value, undecided: byId("undecided").checked };
  store("-place", { row: shown[current]?.row, draft, ...filters }, "sessionStorage");
}

function choose(position, scrolls = true) {
  current = Math.max(0, Math.min(position, shown.length - 1));
  draw();
  rememberPlace();
  const article = articleOf(shown[current]);
  if (!editing) article?.focus({ preventScroll: true });
  document.documentElement.style.scrollPaddingTop = `${document.querySelector("header").offsetHeight}px`;
  if (scrolls) article?.scrollIntoView({ block: "nearest" });
}

function isOnScreen(pair) {
  const box = articleOf(pair)?.getBoundingClientRect();
  const top = document.querySelector("header").getBoundingClientRect().bottom;
  return box && Math.min(box.bottom, innerHeight) - Math.max(box.top, top) > 0.6 * Math.min(box.height, innerHeight - top);
}

// A decided pair stays in the list until the filter changes, so that nothing jumps.
function filter() {
  const [code, undecided] = [byId("reason").value, byId("undecided").checked];
  shown = data.pairs.filter((pair) => (code === "*" || pair.code === code) && !(undecided && decisions[pair.row]));
}

function show(pair) {
  if (!shown.includes(pair)) {
    [byId("reason").value, byId("undecided").checked] = ["*", false];
    filter();
  }
  choose(shown.indexOf(pair));
}

function decide(pair, decision) {
  undoable.push([pair, decisions[pair.row]]);
  record(pair, decision);
}

function reword(pair, caption) {
  const action = outcomeOf(pair) === "move" ? "move" : "keep";
  decide(pair, { action, caption: caption === pair.caption ? "" : caption });
}

function edit(pair, text = decisions[pair.row]?.caption || pair.caption) {
  show(pair);
  const field = editor(articleOf(pair), text);
  editing = { pair, field };
  field.oninput = rememberPlace;
  field.focus();
  field.setSelectionRange(field.value.length, field.value.length);
}

// Whatever closes the editor saves what was typed. `decides` also takes an unchanged caption.
function finishEditing(decides = false) {
  if (!editing) return;
  const { pair, field } = editing;
  const caption = field.value.trim();
  const before = decisions[pair.row]?.caption || pair.caption;
  const isChanged = caption !== before.replace(/\r\n?/g, "\n").trim();
  if (caption && (isChanged || decides)) reword(pair, isChanged ? caption : before);
  editing = null;
  choose(current, false);
}

function act(action, pair, advances) {
  const offered = { correct: pair.suggestion, suggest: pair.written };
  if ((action === "move" && !pair.moved_to) || (action in offered && !offered[action])) return;
  if (action === "cancel") editing = null;
  finishEditing(action === "save");
  if (action === "edit") return edit(pair);
  if (action in offered) reword(pair, offered[action]);
  else if (action === "clear" && decisions[pair.row]) decide(pair, undefined);
  else if (action in OUTCOMES) decide(pair, { action, caption: decisions[pair.row]?.caption ?? "" });
  const goesOn = advances && action !== "clear" && action !== "cancel";
  choose(shown.indexOf(pair) + goesOn, goesOn);
}

function undo() {
  if (!undoable.length) return;
  const [pair, before] = undoable.pop();
  record(pair, before);
  show(pair);
}

// The letter on the key, or where that is not Latin, the one in its place on a US keyboard.
function letterOf({ key, code }) {
  const isForeign = /^[^\p{Script=Latin}\p{ASCII}]+$/u.test(key) || ["Process", "Unidentified"].includes(key);
  return (isForeign ? code.replace(/^Key/, "") : key).toLowerCase();
}

function typeOn(event) {
  if (event.isComposing || event.ctrlKey || event.metaKey) return;
  const isEnter = event.key === "Enter" && !event.shiftKey && !event.target.closest("button");
  if (isEnter || event.key === "Escape") {
    event.preventDefault();
    act(isEnter ? "save" : "cancel", editing.pair, true);
  } else if (event.key.length === 1 ? event.key !== " " || !event.target.closest("button") : event.key === "Backspace") {
    editing.field.focus(); // wherever a click has put the focus, the letters go on into the caption
  }
}

document.onkeydown = (event) => {
  if (editing) return typeOn(event);
  const key = letterOf(event);
  const step = { arrowdown: 1, arrowup: -1 }[key];
  const isUndo = key === (event.ctrlKey || event.metaKey ? "z" : "u");
  const isOurs = isUndo || (!event.ctrlKey && !event.metaKey && (step || key in KEYS));
  if (!isOurs || event.altKey || event.target.closest("select") || !shown.length) return;
  event.preventDefault();
  if (event.repeat && !step) return; // a key that is held down must not decide on unseen pairs
  if (isUndo) undo();
  else if (!isOnScreen(shown[current])) {
    const visible = shown.slice(pageStart(), pageStart() + PAIRS_ON_A_PAGE).find(isOnScreen);
    choose(visible ? shown.indexOf(visible) : current);
  } else if (step) choose(current + step);
  else act(KEYS[key], shown[current], true);
};

byId("pairs").onclick = ({ target }) => {
  const pair = pairOfRow.get(Number(target.closest("article")?.dataset.row));
  const action = target.closest("button")?.dataset.action;
  if (pair && action) act(action, pair, action === "save");
  else if (pair && !editing) choose(shown.indexOf(pair), false);
};

const afterEditing = (command) => () => {
  finishEditing();
  command();
};
byId("reason").onchange = byId("undecided").onchange = afterEditing(() => {
  filter();
  choose(0);
});
byId("previous").onclick = afterEditing(() => choose(pageStart() - PAIRS_ON_A_PAGE));
byId("next").onclick = afterEditing(() => choose(pageStart() + PAIRS_ON_A_PAGE));
byId("undo").onclick = afterEditing(undo);
byId("download").onclick = afterEditing(download);
let redrawing; // another tab may change thousands of entries at once
function catchUp() {
  clearTimeout(redrawing);
  redrawing = setTimeout(() => {
    recall();
    draw();
  }, 50);
}

function start() {
  const byCode = new Map();
  for (const { code, reason } of data.pairs) {
    byCode.set(code, { reason: reason || "nothing was found", count: (byCode.get(code)?.count ?? 0) + 1 });
  }
  const options = [...byCode].map(([code, { reason, count }]) => new Option(`${reason} (${count})`, code));
  byId("reason").append(new Option(`Every reason (${data.pairs.length})`, "*"), ...options);

  const place = stored("-place", "sessionStorage") ?? {};
  byId("reason").value = byCode.has(place.code) ? place.code : "*";
  byId("undecided").checked = place.undecided;
  history.scrollRestoration = "manual";
  recall();
  filter();
  choose(shown.indexOf(pairOfRow.get(place.row)));
  if (pairOfRow.has(place.draft?.row)) edit(pairOfRow.get(place.draft.row), place.draft.text);
  rememberPlace();
  window.onstorage = window.onfocus = catchUp;
}

// Chromium may give a file that asks too early a storage which is empty and silently keeps nothing.
// It answers this question only once it knows the page.
Promise.resolve(navigator.storage?.persisted()).finally(start);
