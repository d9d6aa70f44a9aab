"use strict";
// One log of the user's changes, which all tabs share. The decisions are what its replay gives.
//
// Every entry has a `time`, and is one of these:
//   { step, tab, rows, decision }  a change. A null decision clears the rows. Typing may take several
//                                  entries of one step, of which the last counts
//   { step, tab, undone }          an undo, or with `undone` false a redo
//   { downloaded: true }
//   { given }                      a page that starts from this file of decisions was first opened

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const prefix = `simicl-review-${data.id}`;
const newId = () => Math.random().toString(36).slice(2, 10);
const entriesByKey = new Map(); // with a key for each entry, no tab writes over another's
let tab; // which undoes only its own changes
let lastWritten;

// What `replay` derives. Nothing else writes to these.
let log, undoable, redoable;
let decisions; // by row: { action, caption }
let captionsOf; // by row: every caption that it was ever given, whether or not that still counts

function stored(key, storage = "localStorage") {
  try {
    return JSON.parse(window[storage].getItem(`${prefix}${key}`));
  } catch {
    return null;
  }
}

function store(key, value, storage = "localStorage") {
  try {
    window[storage].setItem(`${prefix}${key}`, JSON.stringify(value));
  } catch {
    byId("unsaved").hidden = false;
    window.onbeforeunload = (event) => {
      if (log.findLast((entry) => entry.step || entry.downloaded)?.step) event.preventDefault();
    };
  }
}

// Pages before simicl 0.4 kept only each row's last decision, under the keys "" and "-ROW".
function entriesOf(key, value) {
  const change = (row, { time = 0, decision = null }) => ({ time, step: `row ${row}`, rows: [Number(row)], decision });
  if (key.startsWith("-log-")) return [value];
  if (key.startsWith("-given-")) return [{ time: value, given: key.slice("-given-".length) }];
  if (key === "") return Object.entries(value).map(([row, decision]) => change(row, { decision }));
  return [change(key.slice(1), value), ...(value.downloaded ? [{ time: value.downloaded, downloaded: true }] : [])];
}

function load(name) {
  const key = name?.startsWith(prefix) ? name.slice(prefix.length) : null;
  const value = key !== null && stored(key);
  if (value) entriesByKey.set(key, entriesOf(key, value));
}

function recall() {
  try {
    Object.keys(localStorage).forEach(load);
  } catch {
    // The browser refuses its storage, which the first change reports.
  }
  replay();
}

// `amends` replaces the step's entry if that ends the log, so that a caption is not logged letter by letter.
function append(entry, amends = false) {
  const last = log.at(-1);
  const replaces = amends && last.time === lastWritten?.entry.time && last.tab === tab && last.rows && last.step === entry.step;
  const time = Math.max(Date.now(), (last?.time ?? 0) + 1);
  lastWritten = { key: replaces ? lastWritten.key : `-log-${newId()}`, entry: { time, ...entry } };
  entriesByKey.set(lastWritten.key, [lastWritten.entry]);
  store(lastWritten.key, lastWritten.entry);
  replay();
}

// The file of --decisions stands for the last download before it was opened, and so replaces all
// changes up to that. If there was none, it overrules only the rows that it names.
function givenChanges() {
  const opened = log.findIndex((entry) => entry.given === data.given_id);
  if (opened < 0 || !Object.keys(data.given).length) return [];
  const download = log.slice(0, opened).findLast((entry) => entry.downloaded);
  const { time } = download ?? log[opened];
  const changes = Object.entries(data.given).map(([row, decision]) => ({ time, rows: [row], decision }));
  return [{ time, rows: download ? data.pairs.map(({ row }) => row) : [], decision: null }, ...changes];
}

function replay() {
  const byTime = (one, other) => one.time - other.time;
  log = [...entriesByKey.values()].flat().sort(byTime);
  const [steps, undone, given] = [new Map(), new Map(), givenChanges()];
  for (const entry of log.filter(({ step }) => step)) {
    undone.delete(entry.step);
    if (entry.undone) undone.set(entry.step, entry.time);
    if (entry.rows) steps.set(entry.step, entry);
  }

  const changes = [...steps.values(), ...given].sort(byTime);
  decisions = {};
  for (const { rows, decision } of changes.filter(({ step }) => !undone.has(step))) {
    for (const row of rows) decisions[row] = decision && { caption: "", ...decisions[row], ...decision };
  }
  captionsOf = {};
  for (const { rows, decision } of [...given, ...log].filter((entry) => entry.decision?.caption)) {
    for (const row of rows) (captionsOf[row] ??= new Set()).add(decision.caption);
  }

  const own = changes.filter((change) => change.tab === tab && change.rows.length && change.time > (given[0]?.time ?? 0));
  undoable = own.findLast(({ step }) => !undone.has(step));
  redoable = own.find(({ step }) => undone.get(step) > own.at(-1).time);
}

// As formats/delimited.py writes a cell, so that a spreadsheet runs none as a formula.
function cell(value) {
  const guarded = String(value).replace(/(^|[;\t\r\n])(?=['"]*[=+\-@])/g, "$1'");
  return `"${guarded.replaceAll('"', '""')}"`;
}

function download() {
  recall();
  const lines = ["row,image,action,caption,check,occurrence,moved_to"];
  for (const pair of data.pairs.filter(({ row }) => decisions[row]).sort((a, b) => a.row - b.row)) {
    const { action, caption } = decisions[pair.row];
    const target = (action === "move" && pair.moved_to) || "";
    lines.push([pair.row, pair.image, action, caption, pair.check, pair.occurrence, target].map(cell).join(","));
  }
  append({ downloaded: true });
  const file = new Blob(["\ufeff", lines.join("\r\n"), "\r\n"], { type: "text/csv" });
  const link = { href: URL.createObjectURL(file), download: "decisions.csv" };
  Object.assign(document.createElement("a"), link).click();
}
