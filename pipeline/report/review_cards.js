// What the page shows of one pair.

const OUTCOMES = { keep: "kept", review: "kept", drop: "dropped", move: "moved", rewrite: "given the model's caption" };
const pictures = new Map(data.pictures);
const unshownCaptions = new Map(data.unshown);
const outcomeOf = (pair) => decisions[pair.row]?.action ?? pair.action;
const pairsByCaption = {};
for (const pair of data.pairs) if (pair.twins !== null) (pairsByCaption[pair.twins] ??= []).push(pair);
const twinsOf = (pair) => pairsByCaption[pair.twins] ?? [pair]; // with the pair itself

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children.filter(Boolean)); // as text, never as markup
  return made;
}

function button(action, label, pressed) {
  const made = element("button", action, label);
  made.dataset.action = action;
  if (pressed !== undefined) made.setAttribute("aria-pressed", pressed);
  return made;
}

function figure(name, ...label) {
  const picture = pictures.get(name);
  const image = picture
    ? Object.assign(new Image(), { src: `data:image/jpeg;base64,${picture}`, alt: name })
    : element("div", "no-photo quiet", "no picture");
  return element("figure", "", image, element("figcaption", "", ...label));
}

function otherCells(row) {
  const cells = data.cells[row] ?? [];
  const items = cells.flatMap(([name, text]) => [element("dt", "", name), element("dd", "", text)]);
  return cells.length ? element("dl", "", ...items) : null;
}

function otherFigure(pair) {
  const repeated = data.repeated[pair.repeats];
  if (pair.moved_to) return figure(pair.moved_to, `The caption belongs to ${pair.moved_to}`);
  if (repeated) {
    const label = `It repeats row ${pair.repeats}, ${repeated.image}:`;
    return figure(repeated.image, label, element("p", "", repeated.caption), otherCells(pair.repeats));
  }
  if (!pair.duplicate_of || pair.duplicate_of === pair.image) return null;
  return figure(pair.duplicate_of, `It is a copy of ${pair.duplicate_of}:`, element("p", "", pair.other_caption));
}

function markedCaption({ caption, words }) {
  const letter = /[\p{L}\p{N}_]/u;
  const patterns = words.filter(Boolean).map((word) => {
    const before = letter.test(word[0]) ? `(?<!${letter.source})` : "";
    const after = letter.test(word.at(-1)) ? `(?!${letter.source})` : "";
    return before + word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&") + after;
  });
  if (!patterns.length) return [caption];
  const isFirst = (part) => part.toLowerCase() === words[0].toLowerCase();
  const parts = caption.split(new RegExp(`(${patterns.join("|")})`, "iu"));
  return parts.map((part, at) => (at % 2 ? element("mark", isFirst(part) ? "first" : "", part) : part));
}

function offer(pair, kind, label, action, text, key) {
  if (!text) return null;
  const use = button(action, "Use it", decisions[pair.row]?.caption === text);
  if (key) use.title = `Key: ${key}`;
  use.dataset.text = text;
  return element("p", `offer ${kind}`, element("span", "quiet", label), element("bdi", "", text), " ", use);
}

// So no text is lost, whatever took its place: an undo, a later edit, another tab or a file.
function earlierCaptions(pair) {
  const typed = [...(captionsOf[pair.row] ?? [])].filter((text) => text !== pair.suggestion && text !== pair.written);
  const isContinued = (text, at) => [decisions[pair.row]?.caption, ...typed.slice(at + 1)].some((own) => own?.startsWith(text));
  const earlier = typed.filter((text, at) => !isContinued(text, at));
  return earlier.map((text) => offer(pair, "earlier", "You typed earlier: ", "restore", text));
}

function twins(pair) {
  const count = twinsOf(pair).length;
  const unshown = data.unshown_twins[pair.twins];
  if (count < 2 && !unshown) return null;
  const all = (action, label) => Object.assign(button(`${action}-all`, `${label} all ${count}`), { title: `Key: Shift+${label[0]}` });
  const said = `${count} rows have this caption${unshown ? `, and ${unshown} more that the page leaves out` : ""}.`;
  return element("div", "same buttons", element("span", "", said), button("twins", "Show them"), all("keep", "Keep"), all("drop", "Drop"));
}

// Moves come in chains, so one that is overruled changes what two photos end up with.
function neighbours(pair) {
  if (!pair.moved_to) return null;
  const homeOf = (own) => outcomeOf(own) !== "drop" && (outcomeOf(own) === "move" ? own.moved_to : own.image);
  const others = data.pairs.filter((own) => own !== pair);
  const isLeftBare = !unshownCaptions.get(pair.moved_to) && !others.some((own) => homeOf(own) === pair.moved_to);
  const arriving = others.find((own) => own.image !== pair.image && homeOf(own) === pair.image);
  return element(
    "p",
    "neighbours",
    outcomeOf(pair) === "move" ? "If you overrule this move, " : "Without this move, ",
    pair.moved_to,
    isLeftBare ? " is left with no caption, and leaves the file." : " keeps only its other captions.",
    arriving && ` This photo still gets the caption of row ${arriving.row}, unless you overrule that move too.`,
  );
}

function state(pair) {
  const decision = decisions[pair.row];
  const about = `Row ${pair.row}${pair.doubt === null ? "" : `, doubt ${pair.doubt.toFixed(2)}`}.`;
  const outcome = OUTCOMES[outcomeOf(pair)];
  if (!decision) return `${about} It is ${outcome} unless you decide otherwise.`;
  const authors = new Map([[pair.written, "the model's"], [pair.suggestion, "the corrected"]]);
  const edited = decision.caption ? `, with ${authors.get(decision.caption) ?? "your"} caption` : "";
  return `${about} You decided: ${outcome}${edited}.`;
}

function card(pair) {
  const decision = decisions[pair.row];
  const buttons = ["keep", "drop", ...(pair.moved_to ? ["move"] : [])].map((action) =>
    button(action, action[0].toUpperCase() + action.slice(1), decision?.action === action),
  );
  const caption = decision?.caption ? [decision.caption] : markedCaption(pair);
  const text = element(
    "div",
    "text",
    element("p", "reason", pair.reason || "nothing was found"),
    otherCells(pair.row),
    Object.assign(element("p", "caption", ...caption), { dir: "auto" }),
    decision?.caption && element("p", "before quiet", "Before: ", element("bdi", "", pair.caption)),
    offer(pair, "correction", "Corrected: ", "correct", pair.suggestion, "F"),
    offer(pair, "written", "Model-written, and may be wrong: ", "suggest", pair.written, "S"),
    ...earlierCaptions(pair),
    neighbours(pair),
    element("p", "state quiet", state(pair)),
    element("div", "buttons", ...buttons, button("edit", "Edit"), decision && button("clear", "Clear")),
    twins(pair),
  );
  const article = element("article", "", element("div", "photos", figure(pair.image, pair.image), otherFigure(pair)), text);
  Object.assign(article.dataset, { row: pair.row, outcome: outcomeOf(pair) });
  article.tabIndex = -1;
  return article;
}

function editor(article, text) {
  const field = element("textarea", "", text);
  Object.assign(field, { rows: 3, dir: "auto", maxLength: data.longest_caption, ariaLabel: "Caption" });
  const hint = element("span", "quiet", "Saved as you type. Enter goes on, and Esc cancels.");
  article.querySelector(".caption").replaceWith(field);
  article.querySelector(".buttons").replaceChildren(button("save", "Save"), button("cancel", "Cancel"), hint);
  return field;
}
