// The list of pairs, and what the mouse and the keys do to it.

// Only one page of pairs is in the document at a time, so thousands cost no more than fifty.
const PAIRS_ON_A_PAGE = 50;
const KEYS = { k: "keep", d: "drop", m: "move", e: "edit", f: "correct", s: "suggest", c: "clear" };
const KEYS_WITH_SHIFT = { k: "keep-all", d: "drop-all" };
const pairOfRow = new Map(data.pairs.map((pair) => [pair.row, pair]));
let shown = [];
let current = 0;
let clicked = null; // the pair that the mouse chose, of which the user may see only an edge
let editing = null; // { pair, field, step, before }. Its text is in the log from the first letter on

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
  byId("undo").disabled = !undoable;
  byId("redo").disabled = !redoable;
  const decided = data.pairs.filter((pair) => decisions[pair.row]).length;
  byId("progress").textContent = `${byId("progress").dataset.pairs}, ${decided} decided`;
}

function rememberPlace() {
  const editor = editing && { step: editing.step, before: editing.before };
  const filters = { code: byId("reason").value, undecided: byId("undecided").checked };
  store("-place", { tab, row: shown[current]?.row, editor, ...filters }, "sessionStorage");
}

function choose(position, scrolls = true) {
  current = Math.max(0, Math.min(position, shown.length - 1));
  clicked = null;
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
  const share = pair === clicked ? 0 : 0.6;
  return box && Math.min(box.bottom, innerHeight) - Math.max(box.top, top) > share * Math.min(box.height, innerHeight - top);
}

// A decided pair stays in the list until the filter changes, so that nothing jumps.
function filter() {
  const [code, undecided] = [byId("reason").value, byId("undecided").checked];
  const isWanted = (pair) => ["*", pair.code, `=${pair.twins}`].includes(code);
  shown = data.pairs.filter((pair) => isWanted(pair) && !(undecided && decisions[pair.row]));
}

function filterByCaption(pair) {
  const label = `The caption of row ${pair.row} (${twinsOf(pair).length})`;
  Object.assign(byId("twins"), { value: `=${pair.twins}`, text: label, hidden: false, selected: true });
}

function show(pair) {
  if (!shown.includes(pair)) {
    [byId("reason").value, byId("undecided").checked] = ["*", false];
    filter();
  }
  choose(shown.indexOf(pair));
}

function decide(pairs, decision, step = newId()) {
  append({ step, tab, rows: pairs.map(({ row }) => row), decision });
}

function reworded(pair, caption) {
  const action = outcomeOf(pair) === "move" ? "move" : "keep";
  return { action, caption: caption === pair.caption ? "" : caption };
}

function edit(pair, { step = newId(), before = decisions[pair.row]?.caption || pair.caption } = {}) {
  show(pair);
  const field = editor(articleOf(pair), log.findLast((entry) => entry.step === step)?.typed ?? before);
  editing = { pair, field, step, before };
  rememberPlace();
  field.oninput = (event) => logTyping(event.inputType !== "historyUndo"); // what Ctrl+Z takes back stays logged
  field.focus();
  field.setSelectionRange(field.value.length, field.value.length);
}

function isChanged({ field, before }) {
  return field.value.trim() && field.value.trim() !== before.replace(/\r\n?/g, "\n").trim();
}

function logTyping(amends) {
  const { pair, field, step } = editing;
  const rows = isChanged(editing) ? [pair.row] : [];
  append({ step, tab, rows, decision: reworded(pair, field.value.trim()), typed: field.value }, amends);
  byId("undo").disabled = !undoable;
  byId("redo").disabled = !redoable;
}

function closeEditor(action) {
  if (!editing) return;
  const { pair, field, step } = editing;
  if (action === "cancel") append({ step, tab, undone: true });
  else if (action === "save" && isChanged(editing)) logTyping(true); // after any other tab's text
  else if (action === "save" && field.value.trim()) decide([pair], { action: reworded(pair).action });
  editing = null;
  choose(current, false);
}

// `text` is that of an offer's button.
function act(action, pair, advances, text = { correct: pair.suggestion, suggest: pair.written }[action]) {
  const [outcome, all] = action.split("-");
  if ((action === "move" && !pair.moved_to) || (["correct", "suggest"].includes(action) && !text)) return;
  closeEditor(action);
  if (action === "edit") return edit(pair);
  if (action === "twins") {
    filterByCaption(pair);
    filter();
    return show(pair);
  }
  const pairs = all ? twinsOf(pair) : [pair];
  if (text) decide(pairs, reworded(pair, text));
  else if (action === "clear" && decisions[pair.row]) decide(pairs, null);
  else if (outcome in OUTCOMES) decide(pairs, { action: outcome });
  const [at, goesOn] = [shown.indexOf(pair), advances && action !== "clear" && action !== "cancel"];
  const next = shown.findIndex((own, position) => position > at && !pairs.includes(own));
  choose(goesOn && next >= 0 ? next : at, goesOn);
}

function setUndone(change, undone) {
  if (!change) return;
  append({ step: change.step, tab, undone });
  const pair = change.rows.map((row) => pairOfRow.get(row)).find(Boolean);
  if (pair) show(pair);
  else draw();
}
const undo = () => setUndone(undoable, true);
const redo = () => setUndone(redoable, false);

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
  const hasControl = event.ctrlKey || event.metaKey;
  const command = (hasControl ? { z: event.shiftKey ? redo : undo, y: redo } : { u: undo, r: redo })[key];
  const action = (event.shiftKey && KEYS_WITH_SHIFT[key]) || KEYS[key];
  const isOurs = command || (!hasControl && (step || action) && shown.length);
  if (!isOurs || event.altKey || event.target.closest("select")) return;
  event.preventDefault();
  if (event.repeat && !step) return; // a key that is held down must not decide on unseen pairs
  if (command) command();
  else if (!isOnScreen(shown[current])) {
    const visible = shown.slice(pageStart(), pageStart() + PAIRS_ON_A_PAGE).find(isOnScreen);
    choose(visible ? shown.indexOf(visible) : current);
  } else if (step) choose(current + step);
  else act(action, shown[current], true);
};

byId("pairs").onclick = ({ target }) => {
  const pair = pairOfRow.get(Number(target.closest("article")?.dataset.row));
  const { action, text } = target.closest("button")?.dataset ?? {};
  if (!pair || (!action && pair === editing?.pair)) return;
  act(action ?? "choose", pair, action === "save", text);
  if (pair === shown[current]) clicked = pair;
};

const afterEditing = (command) => () => {
  closeEditor();
  command();
};
byId("reason").onchange = byId("undecided").onchange = afterEditing(() => {
  filter();
  choose(0);
});
byId("previous").onclick = afterEditing(() => choose(pageStart() - PAIRS_ON_A_PAGE));
byId("next").onclick = afterEditing(() => choose(pageStart() + PAIRS_ON_A_PAGE));
byId("undo").onclick = afterEditing(undo);
byId("redo").onclick = afterEditing(redo);
byId("download").onclick = afterEditing(download);

function catchUp(event) {
  load(event.key);
  replay();
  draw();
}

function start() {
  const byCode = new Map();
  for (const { code, reason } of data.pairs) {
    byCode.set(code, { reason: reason || "nothing was found", count: (byCode.get(code)?.count ?? 0) + 1 });
  }
  const options = [...byCode].map(([code, { reason, count }]) => new Option(`${reason} (${count})`, code));
  byId("reason").append(new Option(`Every reason (${data.pairs.length})`, "*"), ...options);

  byId("reason").append(Object.assign(new Option(), { id: "twins", hidden: true }));

  const place = stored("-place", "sessionStorage") ?? {};
  const pair = pairOfRow.get(place.row);
  tab = place.tab ?? newId();
  byId("reason").value = byCode.has(place.code) ? place.code : "*";
  if (pair && place.code === `=${pair.twins}`) filterByCaption(pair);
  byId("undecided").checked = place.undecided;
  history.scrollRestoration = "manual";
  recall();
  if (!log.some((entry) => entry.given === data.given_id)) append({ given: data.given_id });
  filter();
  choose(shown.indexOf(pair));
  if (pair && place.editor) edit(pair, place.editor);
  window.onstorage = catchUp;
  window.onfocus = window.onpageshow = () => {
    recall(); // a tab that slept may have missed changes
    draw();
  };
}

// Chromium may give a file that asks too early a storage which is empty and silently keeps nothing.
// It answers this question only once it knows the page.
Promise.resolve(navigator.storage?.persisted()).finally(start);
