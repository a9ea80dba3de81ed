// The panel that shows one trial. The address ends in #trial=N while it is open.

const TOPICS = {
  verdict: "Verdict",
  trajectory: "Trajectory",
  submission: "Submission",
  grader: "Grader's log",
  files: "Other files",
};
const LINE_CLASSES = {
  diff: [[/^(\+\+\+ |--- |diff )/, "file"], [/^@@/, "hunk"], [/^\+/, "added"], [/^-/, "removed"]],
  checkpoints: [[/^✓/, "added"], [/^✗/, "removed"]],
};

const panel = { number: null, topic: "verdict", neighbours: () => [] };

// Neighbouring lines of one class share an element, which keeps a long diff light.
function colouredLines(text, classes) {
  const runs = [];
  for (const line of text.replace(/\n$/, "").split("\n")) {
    const className = classes.find(([pattern]) => pattern.test(line))?.[1] ?? "";
    if (runs.at(-1)?.className !== className) runs.push({ className, lines: [] });
    runs.at(-1).lines.push(line);
  }
  return runs.map(({ className, lines }) => make("span", { className }, `${lines.join("\n")}\n`));
}

function factsOf(text) {
  const rows = text.split("\n").map((line) => {
    const [, name, value] = line.match(/^(.*?): (.*)$/s) ?? [line, "", line];
    return [make("dt", {}, name), make("dd", {}, value)];
  });
  return make("dl", {}, rows.flat());
}

function bodyOf({ kind, title, text }) {
  if (kind === "picture") return make("img", { src: `data:image/png;base64,${text}`, alt: title });
  if (kind === "facts") return factsOf(text);
  return make("pre", {}, LINE_CLASSES[kind] ? colouredLines(text, LINE_CLASSES[kind]) : text);
}

const partOf = (part) =>
  make("figure", { className: part.kind }, make("figcaption", {}, part.title), bodyOf(part));

function showTopic({ topics, shortened }, topic) {
  const pictures = topic === "verdict" && topics.pictures;
  const notice = "Shortened to fit the page. sbx-lua report --task ID --full prints all of it.";
  byId("parts").replaceChildren(
    make(
      "div",
      {},
      pictures && make("div", { className: "pictures" }, pictures.map(partOf)),
      topics[topic].map(partOf),
      shortened && make("p", { className: "shortened" }, notice),
    ),
  );
  byId("parts").scrollTop = 0;
}

function neighbour(step) {
  const numbers = panel.neighbours();
  return numbers[numbers.indexOf(panel.number) + step];
}

function openTrial(number) {
  const trial = overview.trials[number];
  if (!trial) return;
  if (document.readyState === "loading" && !byId(`trial-${number + 1}`)) {
    return addEventListener("DOMContentLoaded", () => openTrial(number));
  }
  const evidence = readData(`trial-${number}`);
  panel.number = number;
  byId("trial-title").textContent = trial.task;
  byId("trial-standing").replaceChildren(
    make("span", { className: `badge ${markOf(trial)}` }, standingOf(trial)),
    `${trial.name}, attempt ${trial.attempt}`,
  );
  const present = Object.entries(TOPICS).filter(([topic]) => evidence.topics[topic]);
  makeTabs(byId("topics"), Object.fromEntries(present), panel.topic, (topic) => {
    panel.topic = topic;
    showTopic(evidence, topic);
  });
  byId("previous").disabled = neighbour(-1) === undefined;
  byId("next").disabled = neighbour(1) === undefined;
  if (!byId("trial").open) byId("trial").showModal();
  history.replaceState(null, "", `#trial=${number}`);
}

function openLinkedTrial() {
  openTrial(Number(location.hash.match(/^#trial=(\d+)$/)?.[1]));
}

byId("previous").onclick = () => openTrial(neighbour(-1));
byId("next").onclick = () => openTrial(neighbour(1));
byId("close").onclick = () => byId("trial").close();
byId("trial").onclose = () => history.replaceState(null, "", location.href.split("#")[0]);
byId("trial").onclick = (event) => event.target === byId("trial") && byId("trial").close();
document.onkeydown = (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step && byId("trial").open) openTrial(neighbour(step));
};
window.onhashchange = openLinkedTrial;
