// The chart, the warnings and the tables.

function chartRow(row, label, className) {
  const track = make("div", { className: "track" });
  const figure = make("div", { className: "figure" }, "no score");
  if (row.interval) {
    const { low, high } = row.interval;
    const range = make("div", { className: "range" });
    const point = make("div", { className: "point" });
    Object.assign(range.style, { left: percent(low), width: percent(high - low) });
    point.style.left = percent(row.score);
    track.append(range, point);
    const span = `${(100 * low).toFixed(1)} to ${(100 * high).toFixed(1)}`;
    figure.replaceChildren(make("b", {}, percent(row.score)), make("small", {}, span));
  }
  const name = make("div", { className: "name", title: label }, label);
  return make("div", { className }, name, track, figure);
}

function drawChart(byGroup) {
  const rows = overview.rows.flatMap((row) => [
    chartRow(row, row.name, "whole"),
    ...((byGroup && row.groups) || []).map((group) => chartRow(group, group.group, "group")),
  ]);
  const ticks = [0, 25, 50, 75, 100].map((tick) => make("span", {}, `${tick}%`));
  const axis = make("div", { className: "axis" }, make("div"), make("div", {}, ticks), make("div"));
  byId("chart").replaceChildren(make("div", { className: "rows" }, rows, axis));
}

function tableOf({ columns, rows }) {
  const line = (tag, cells) =>
    make(
      "tr",
      { className: cells[0].startsWith("  ") ? "group" : "" },
      cells.map((cell, at) => make(tag, { className: columns[at].is_left ? "" : "number" }, cell)),
    );
  const headings = columns.map((column) => column.heading);
  const body = make("tbody", {}, rows.map((cells) => line("td", cells)));
  const table = make("table", {}, make("thead", {}, line("th", headings)), body);
  return make("div", { className: "scroll" }, table);
}

function sectionOf(section) {
  const body = section.rows
    ? tableOf(section)
    : make("ul", {}, section.items.map((item) => make("li", {}, item)));
  const className = section.is_warning ? "warning" : "";
  return make("section", { className }, make("h2", {}, section.title), body);
}

document.title = `${overview.title}: sbx-lua report`;
byId("title").textContent = overview.title;
byId("extent").textContent = [
  count(new Set(overview.trials.map((trial) => trial.task)).size, "task"),
  count(overview.trials.length, "trial"),
].join(", ");

byId("by-group").hidden = !overview.rows.some((row) => row.groups);
byId("by-group").onchange = (event) => drawChart(event.target.checked);
drawChart(false);

for (const section of overview.sections) {
  byId(section.is_warning ? "warnings" : "figures").append(sectionOf(section));
}
makeTabs(byId("views"), { tasks: "Tasks", figures: "Figures and comparisons" }, "tasks", (view) => {
  for (const id of ["tasks", "figures"]) byId(id).hidden = id !== view;
});
