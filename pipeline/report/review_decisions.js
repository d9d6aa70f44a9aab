"use strict";
// The user's decisions: those that the page was given, those in the browser, and their download.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const prefix = `simicl-review-${data.id}`;
const decisions = {}; // by row: { action, caption }
const unstored = new Map(); // what the browser refused to keep

function stored(key, storage = "localStorage") {
  if (unstored.has(key)) return unstored.get(key);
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
    unstored.set(key, value);
    byId("unsaved").hidden = false;
  }
}

// Each row has an entry of its own, so that no tab writes over another tab's decisions.
function record(pair, decision) {
  store(`-${pair.row}`, { decision, time: Date.now() });
  decisions[pair.row] = decision;
}

// What --decisions gave is newer than all that the browser knew when it first saw that file.
// Of those older entries, only work that had not been downloaded by then still counts.
function recall() {
  const key = `-given-${data.given_id}`;
  if (!stored(key)) store(key, Date.now());
  const givenAt = Object.keys(data.given).length ? stored(key) : 0;
  const allInOne = stored("") ?? {}; // as the pages of simicl 0.2 keep them
  for (const { row } of data.pairs) {
    const entry = stored(`-${row}`) ?? (allInOne[row] && { decision: allInOne[row], time: 0 });
    const counts = entry && (entry.time >= givenAt || !(entry.downloaded < givenAt || data.given[row]));
    decisions[row] = counts ? entry.decision : data.given[row];
  }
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
    const entry = stored(`-${pair.row}`);
    if (entry) store(`-${pair.row}`, { downloaded: Date.now(), ...entry });
  }
  const file = new Blob(["\ufeff", lines.join("\r\n"), "\r\n"], { type: "text/csv" });
  const link = { href: URL.createObjectURL(file), download: "decisions.csv" };
  Object.assign(document.createElement("a"), link).click();
}
