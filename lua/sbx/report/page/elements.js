// What the other scripts share. Text only ever enters the page as a text node.
"use strict";

const byId = (id) => document.getElementById(id);
const readData = (id) => JSON.parse(byId(id).textContent);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

const overview = readData("overview");

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) {
    if (child) element.append(child);
  }
  return element;
}

// Fills `nav` with a button for each key of `labels`, and presses the one called `first`.
function makeTabs(nav, labels, first, choose) {
  const buttons = Object.entries(labels).map(([name, label]) => make("button", { name }, label));
  const press = (pressed) => {
    for (const button of buttons) button.ariaPressed = button === pressed;
    choose(pressed.name);
  };
  for (const button of buttons) button.onclick = () => press(button);
  nav.replaceChildren(...buttons);
  press(buttons.find((button) => button.name === first) ?? buttons[0]);
}

const MARKS = { pass: "✓", partial: "◐", fail: "✗", error: "!", skipped: "–", unfinished: "·" };
const markOf = (trial) => (trial.outcome === "fail" && trial.score > 0 ? "partial" : trial.outcome);

function standingOf(trial) {
  const score = markOf(trial) === "partial" && `score ${+trial.score.toPrecision(3)}`;
  return [trial.outcome, score, trial.reason].filter(Boolean).join(", ");
}
