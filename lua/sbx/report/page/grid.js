// The grid of tasks by models, with a button for each trial. It draws a page of rows at a time.

const TRIALS_IN_A_PAGE = 1500;

const columns = new Map(overview.rows.map((row, at) => [row.name, at]));
const filters = byId("filters").elements;

function gatherTasks() {
  const tasks = new Map();
  overview.trials.forEach((trial, number) => {
    if (!tasks.has(trial.task)) {
      tasks.set(trial.task, { id: trial.task, cells: overview.rows.map(() => []), trials: [] });
    }
    const task = tasks.get(trial.task);
    task.group ??= trial.group;
    task.cells[columns.get(trial.name)].push(Object.assign(trial, { number }));
    task.trials.push(trial);
  });
  return [...tasks.values()];
}

function meansOf(task) {
  return task.cells
    .map((trials) => trials.filter((trial) => "score" in trial))
    .filter((trials) => trials.length > 0)
    .map((trials) => (trials.reduce((sum, { score }) => sum + score, 0) / trials.length).toFixed(9));
}

const has = (...outcomes) => (task) => task.trials.some(({ outcome }) => outcomes.includes(outcome));
const SHOWS = {
  all: () => true,
  failed: has("fail"),
  unsolved: (task) => !has("pass")(task),
  differing: (task) => new Set(meansOf(task)).size > 1,
  unscored: has("error", "unfinished"),
  flagged: (task) => task.trials.some((trial) => trial.flagged),
};

function isWanted(task) {
  const words = filters.words.value.trim().toLowerCase();
  const holdsWords = (text) => text?.toLowerCase().includes(words);
  return (
    (filters.group.value === "" || filters.group.value === task.group) &&
    SHOWS[filters.show.value](task) &&
    (holdsWords(task.id) || task.trials.some((trial) => holdsWords(trial.reason)))
  );
}

function buttonOf(trial) {
  const label = `Attempt ${trial.attempt}: ${standingOf(trial)}${trial.flagged ? "; flagged" : ""}`;
  const className = `mark ${markOf(trial)}${trial.flagged ? " flagged" : ""}`;
  const properties = { className, title: label, ariaLabel: label, value: trial.number };
  return make("button", properties, MARKS[markOf(trial)]);
}

function cellOf(trials) {
  const reason = trials.find((trial) => trial.outcome !== "pass" && trial.reason)?.reason;
  return make("td", {}, trials.map(buttonOf), reason && make("small", { title: reason }, reason));
}

const tasks = gatherTasks();
const gridBody = byId("grid").tBodies[0];
let wanted = [];

function drawMore() {
  for (let drawn = 0; drawn < TRIALS_IN_A_PAGE && gridBody.rows.length < wanted.length; ) {
    const task = wanted[gridBody.rows.length];
    gridBody.append(make("tr", {}, make("th", { scope: "row" }, task.id), task.cells.map(cellOf)));
    drawn += task.trials.length;
  }
  const left = wanted.length - gridBody.rows.length;
  Object.assign(byId("more"), { hidden: left === 0, textContent: `Show more (${left} left)` });
}

function drawGrid() {
  wanted = tasks.filter(isWanted);
  filters.count.value = `${wanted.length} of ${count(tasks.length, "task")}`;
  gridBody.replaceChildren();
  drawMore();
}

const groups = [...new Set(tasks.map((task) => task.group))].filter(Boolean);
filters.group.append(...groups.map((group) => make("option", { value: group }, group)));
filters.group.hidden = groups.length < 2;

for (const mark of Object.keys(MARKS)) {
  if (overview.trials.some((trial) => markOf(trial) === mark)) {
    byId("legend").append(make("span", { className: `mark ${mark}` }, MARKS[mark]), mark);
  }
}

const headings = ["task", ...columns.keys()].map((name) => make("th", { scope: "col" }, name));
byId("grid").tHead.append(make("tr", {}, headings));
byId("filters").oninput = drawGrid;
byId("filters").onsubmit = (event) => event.preventDefault();
byId("more").onclick = drawMore;
gridBody.onclick = ({ target }) => target.matches("button") && openTrial(Number(target.value));
panel.neighbours = () => wanted.flatMap((task) => task.trials.map((trial) => trial.number));

drawGrid();
openLinkedTrial();
