"use strict";
// Every value reaches the page through `make`, which adds it as a text node. The content security
// policy also refuses any string that is assigned as markup.

const ROWS_AT_ONCE = 50;
const MAX_OTHER_EPISODES = 24;
const MAX_PREVIEW = 300;
const MAX_REASON = 500;
const MAX_CHANGES_UNFOLDED = 6;
const HOUR_PIXELS = 32;
const LINE_PIXELS = 13;
const VERBS = { booked: "Books", moved: "Moves", edited: "Edits", cancelled: "Cancels" };

const byId = (id) => document.getElementById(id);
const index = JSON.parse(byId("index").textContent);
const filters = byId("filters");
const dialog = byId("episode");
const episodes = index.episodes.map((each, place) => ({
  ...each,
  place,
  labels: index.tasks[each.task],
  packed: byId(`packed-${place}`),
}));
const ofTask = index.tasks.map(() => []);
for (const each of episodes) ofTask[each.task].push(each);
// The failures come first, the worst at the top.
const rank = (each) => (each.causes.length ? 0 : 3) + (each.reward ?? 2);
const ordered = [...episodes].sort((a, b) => rank(a) - rank(b) || a.task - b.task);
let matching = [];
let current = null;

function make(tag, properties, ...children) {
  const node = document.createElement(tag);
  if (typeof properties === "string") node.className = properties;
  else Object.assign(node, properties);
  for (const child of children.flat(2)) if (child || child === 0) node.append(child);
  return node;
}

function styled(node, properties) {
  for (const [name, value] of Object.entries(properties)) node.style.setProperty(name, value);
  return node;
}

function toned(node, episode) {
  node.dataset.verdict = episode.verdict;
  return node;
}

const rewardOf = (episode) => episode.reward?.toFixed(3) ?? "none";
const linkTo = (episode, className, ...text) =>
  make("a", { href: `#episode-${episode.place}`, className }, text);
const items = (lines) => lines.map((line) => make("li", "", line));

function runOf(episode) {
  const repeated = ofTask[episode.task].some((e) => e.run === episode.run && e !== episode);
  return index.runs[episode.run] + (repeated ? `, rollout ${episode.rollout}` : "");
}

// The list.

// For each filter, the values under which it lists an episode.
const FACETS = {
  run: (each) => [each.run],
  verdict: (each) => [each.verdict],
  cause: (each) => each.causes,
  family: (each) => [each.labels.family],
  kind: (each) => [each.labels.kind],
  level: (each) => [each.labels.level],
  transcript: (each) => [each.packed ? "included" : "left out"],
};

function meanReward(task, run) {
  const scored = ofTask[task].filter((each) => each.run === run && each.reward !== null);
  return scored.reduce((total, each) => total + each.reward, 0) / scored.length;
}

function fillFilters() {
  const inOrder = new Intl.Collator("en", { numeric: true }).compare;
  const offer = (name, values, textOf) => {
    const select = filters.elements[name];
    for (const value of values) select.add(new Option(textOf(value), value));
    select.parentNode.hidden = values.length < 2;
  };
  for (const [name, valuesOf] of Object.entries(FACETS)) {
    const values = [...new Set(episodes.flatMap(valuesOf))].filter((each) => each !== undefined);
    offer(name, values.sort(inOrder), name === "run" ? (run) => index.runs[run] : String);
  }
  offer("behind", [...index.runs.keys()], (run) => index.runs[run]);
}

function applyFilters() {
  const { search, behind, ...facets } = Object.fromEntries(new FormData(filters));
  const chosen = Object.entries(facets).filter(([, value]) => value);
  const words = search.toLowerCase().split(/\s+/);
  matching = ordered.filter((each) => {
    const text = [each.labels.id, each.id, each.why, ...each.causes].join(" ").toLowerCase();
    const lead = () => meanReward(each.task, Number(behind)) - meanReward(each.task, each.run);
    return (
      chosen.every(([name, value]) => FACETS[name](each).map(String).includes(value)) &&
      words.every((word) => text.includes(word)) &&
      (!behind || lead() > index.tie)
    );
  });
  const [found, all] = [matching, episodes].map((each) => each.length.toLocaleString("en"));
  byId("count").textContent = `${found} of ${all} episodes, the worst first.`;
  byId("rows").replaceChildren();
  addRows();
}

function addRows() {
  const rows = byId("rows");
  const added = matching.slice(rows.children.length, rows.children.length + ROWS_AT_ONCE).map(row);
  rows.append(...added);
  byId("more").hidden = rows.children.length >= matching.length;
  return added;
}

function labelsOf({ labels: { family, kind, level } }) {
  return [family, kind, level && `level ${level}`].filter(Boolean).join(" · ");
}

function row(each) {
  return make(
    "tr",
    "",
    make("td", "", linkTo(each, "id", each.labels.id), make("small", "", labelsOf(each))),
    make("td", "", runOf(each)),
    toned(make("td", "reward", rewardOf(each), " ", make("span", "quiet", each.verdict)), each),
    make("td", "number wide", each.calls),
    make("td", "", each.why, !each.packed && make("small", "", "Transcript left out")),
  );
}

// The calendar.

const clock = (minutes) =>
  [Math.floor(minutes / 60), minutes % 60].map((n) => String(n).padStart(2, "0")).join(":");
const hoursOf = (block) => (block.all_day ? "all day" : `${clock(block.start)}–${clock(block.end)}`);

function dateOf(week, day, parts) {
  const date = new Date(Date.parse(week.monday) + day * 86_400_000);
  return date.toLocaleDateString("en-GB", { timeZone: "UTC", day: "numeric", ...parts });
}

// Both sides show the same days and hours: the working week, and all that an answer touches.
function frameOf(week) {
  const marks = [...week.agent, ...week.best];
  const timed = marks.filter((block) => !block.all_day);
  const days = marks.reduce((most, block) => Math.max(most, block.day + 1), 5);
  const first = timed.reduce((hour, block) => Math.min(hour, Math.floor(block.start / 60)), 8);
  const last = timed.reduce((hour, block) => Math.max(hour, Math.ceil(block.end / 60)), 18);
  // A day that no answer touches gives some of its width to the others.
  const width = (day) => (marks.some((block) => block.day === day) ? 2 : 1);
  const shown = [...Array(days).keys()];
  const columns = shown.map((day) => `minmax(0, ${width(day)}fr)`).join(" ");
  return { days: shown, columns, first, last };
}

// Gives blocks that overlap a lane each.
function inLanes(blocks) {
  const placed = [];
  let group = { ends: [] };
  for (const block of [...blocks].sort((a, b) => a.start - b.start)) {
    if (group.ends.every((end) => end <= block.start)) group = { ends: [] };
    const free = group.ends.findIndex((end) => end <= block.start);
    const lane = free < 0 ? group.ends.length : free;
    group.ends[lane] = Math.max(block.end, block.start + 15);
    placed.push({ block, lane, group });
  }
  return placed;
}

function grid(week, marks, toneOf) {
  const { days, columns, first, last } = frameOf(week);
  const height = (minutes) => `${(100 * minutes) / (60 * (last - first))}%`;
  const draw = (block) => {
    const busy = block.state === "busy";
    const lines = block.all_day ? 1 : ((block.end - block.start) * HOUR_PIXELS) / 60 / LINE_PIXELS;
    const title = block.title && make("span", "", block.title);
    const node = make("div", `block ${block.state} ${busy ? "" : toneOf(block)}`, title);
    node.title = [block.title, hoursOf(block), block.note].filter(Boolean).join("\n");
    return styled(node, { "--share": block.share, "--lines": Math.max(1, Math.floor(lines)) });
  };
  const place = ({ block, lane, group }) => {
    const [start, end] = [Math.max(block.start, 60 * first), Math.min(block.end, 60 * last)];
    const width = 100 / group.ends.length;
    const [top, left] = [height(start - 60 * first), `${lane * width}%`];
    return styled(draw(block), { top, left, height: height(end - start), width: `${width}%` });
  };
  // An answer's block stands in for the event that it changes.
  const key = ({ day, start, end, title }) => JSON.stringify([day, start, end, title]);
  const changed = new Set(marks.map(key));
  const busy = week.busy.filter((block) => !changed.has(key(block)));
  const isGone = (block) => block.state === "vacated" || block.state === "cancelled";
  const layers = [busy, marks.filter(isGone), marks.filter((block) => !isGone(block))];
  const timed = (blocks, day) =>
    blocks.filter((b) => b.day === day && !b.all_day && b.end >= 60 * first && b.start < 60 * last);
  const allDay = (day) => [...busy, ...marks].filter((block) => block.day === day && block.all_day);
  const hours = Array.from({ length: last - first }, (_, n) =>
    styled(make("span", "", clock(60 * (first + n))), { top: height(60 * n) }),
  );
  const node = make(
    "div",
    { className: "week", ariaHidden: "true" },
    [make("b", ""), days.map((day) => make("b", "", dateOf(week, day, { weekday: "short" })))],
    [make("div", ""), days.map((day) => make("div", "", allDay(day).map(draw)))],
    make("div", "hours", hours),
    days.map((day) =>
      make("div", "day", layers.map((blocks) => inLanes(timed(blocks, day)).map(place))),
    ),
  );
  const sizes = { "--hour": `${HOUR_PIXELS}px`, "--line": `${LINE_PIXELS}px` };
  return styled(node, { "--days": columns, "--hours": last - first, ...sizes });
}

// The same changes in words, for a screen reader and for titles that a block cuts short.
function changes(week, marks, toneOf) {
  const listed = marks.filter((block) => block.state !== "vacated");
  listed.sort((a, b) => a.day - b.day || a.start - b.start);
  const line = (block) => {
    const when = `${dateOf(week, block.day, { weekday: "short" })}, ${hoursOf(block)}`;
    const what = `${VERBS[block.state]} “${block.title}”${block.state === "moved" ? " to" : ":"}`;
    const note = make("span", "quiet", block.note && ` · ${block.note}`);
    return make("li", toneOf(block), `${what} ${when}`, note);
  };
  if (!listed.length) return make("p", "quiet", "No event changes this week.");
  const list = make("ul", "changes", listed.map(line));
  if (listed.length <= MAX_CHANGES_UNFOLDED) return list;
  return folded(`List the ${listed.length} changes`, () => list);
}

function calendarView(episode, detail, number = detail.calendar.first) {
  const { calendar } = detail;
  const week = calendar.weeks[number];
  // Answers may tie, so the differences of an optimal one are no mistakes.
  const optimal = episode.verdict === "optimal";
  const contrasted = calendar.has_agent && calendar.has_best && !optimal;
  const key = ({ day, start, end, title, state, note }) =>
    JSON.stringify([day, start, end, title.trim().toLowerCase(), state, note]);
  const side = (title, name, other) => {
    const shared = new Set(week[other].map(key));
    const toneOf = (block) => (contrasted && !shared.has(key(block)) ? `only-${name}` : "same");
    const body = calendar[`has_${name}`]
      ? [grid(week, week[name], toneOf), changes(week, week[name], toneOf)]
      : make("div", "unknown", "Not known for this episode.");
    return make("div", name, make("h4", "", title), body);
  };
  const choices = calendar.weeks.map((each, n) => {
    const text = dateOf(each, 0, { month: "short", year: "numeric" });
    const onclick = () => {
      byId("calendar").replaceWith(calendarView(episode, detail, n));
      byId("calendar").querySelector("[aria-pressed=true]").focus();
    };
    return make("button", { onclick, ariaPressed: String(n === number) }, text);
  });
  const legend = Object.entries({
    same: contrasted && "In both",
    "only-agent": contrasted && "Only the agent",
    "only-best": contrasted && "Only the best answer",
    vacated: "Moved away or cancelled",
    busy: calendar.legend,
  }).map(([name, text]) => text && make("span", name, text));
  const best = detail.proved ? "An optimal answer" : "The best answer found in time";
  return make(
    "div",
    { id: "calendar" },
    make(
      "div",
      "heading",
      make("h3", "", `Calendar, in ${calendar.zone}`),
      make("div", "weeks", make("span", "quiet", "Week of"), choices),
    ),
    make("p", "legend", legend),
    make("div", "columns", side("What the agent did", "agent", "best"), side(best, "best", "agent")),
    optimal && make("p", "quiet", "If the two differ, they tie."),
    calendar.left_out > 0 &&
      make("p", "quiet", `Weeks with changes that are not drawn: ${calendar.left_out}.`),
  );
}

// One episode.

// Its body is built when it first opens, since a transcript may have thousands of calls.
function folded(summary, body) {
  const node = make("details", "", make("summary", "", summary));
  node.addEventListener("toggle", () => node.append(make("div", "", body())), { once: true });
  return node;
}

const code = (text) => make("pre", { tabIndex: 0 }, text);
const json = (value) => code(JSON.stringify(value, null, 2));

function callView([tool, written, reply]) {
  const refused = reply?.ok === false;
  const name = make("code", refused ? "refused" : "", make("b", "", tool || "(no name)"));
  // The arguments stay as they were written, since parsing them could hide the mistake.
  const body = () => [
    written !== null && [make("small", "", "Arguments"), code(written)],
    reply && [make("small", "", "Reply"), json(reply)],
  ];
  return [
    folded([name, make("code", "", written?.slice(0, MAX_PREVIEW))], body),
    refused && make("p", "refused text", `Refused: ${reply.message}`),
    reply?.user_message && make("p", "text", `The user: ${reply.user_message}`),
  ];
}

function turnView([reasoning, text, calls], number) {
  const parts = [
    reasoning && folded("Reasoning", () => code(reasoning)),
    text && make("p", "text", text),
    calls.length ? calls.flatMap(callView) : make("p", "quiet", "No call."),
  ];
  return make("div", "turn", make("small", "", `Turn ${number + 1}`), make("div", "", parts));
}

function transcriptView(turns) {
  const view = make("div", { id: "turns" }, turns.map(turnView));
  const all = make("button", "", "Open all");
  all.onclick = () => {
    const open = all.textContent === "Open all";
    for (const each of view.querySelectorAll("details")) each.open = open;
    all.textContent = open ? "Close all" : "Open all";
  };
  const empty = !turns.length && make("p", "quiet", "The agent took no turn.");
  return [make("div", "heading", make("h3", "", "Calls and replies"), !empty && all), empty || view];
}

function reasonView(episode, headline, details) {
  let length = 0;
  const brief = details.filter((line, n) => (length += line.length) <= MAX_REASON || n === 0);
  const rest = details.slice(brief.length);
  const more = rest.length > 0 && folded(`${rest.length} more`, () => make("ul", "", items(rest)));
  const box = make("div", "reason", make("p", "", headline), make("ul", "", items(brief)), more);
  return make("div", "", make("h3", "", `Reward: ${rewardOf(episode)}`), toned(box, episode));
}

function detailView(episode, detail) {
  const request = make("div", { className: "request text", tabIndex: 0 }, detail.request);
  const goals = make("ul", "goals", items(detail.goals));
  return [
    make(
      "div",
      "columns opening",
      detail.request && make("div", "", make("h3", "", "Request"), request),
      reasonView(episode, detail.headline, detail.details),
    ),
    detail.notes.map((note) => make("p", "warning", note)),
    detail.calendar && calendarView(episode, detail),
    detail.goals.length > 0 && [make("h3", "", "What the best answer does"), goals],
    detail.turns && transcriptView(detail.turns),
    detail.prompt && folded("The whole prompt", () => code(detail.prompt)),
    folded("Metrics and settings", () => [json(detail.metrics), json(detail.settings)]),
  ];
}

function leftOutView(episode) {
  const advice =
    "This transcript is left out, to keep the page small. Raise --max-megabytes, or run: ";
  return [
    reasonView(episode, episode.why, episode.causes),
    make("p", "warning", advice, make("code", "", "slotproof episodes show RUN TASK_ID")),
  ];
}

async function unpack(node) {
  const bytes = Uint8Array.from(atob(node.textContent), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

// Shows the episode that the address names, so that a link to one can be passed on.
async function route() {
  const episode = (current = episodes[/^#episode-(\d+)$/.exec(location.hash)?.[1]]);
  if (!episode) return dialog.close();
  const detail = episode.packed && (await unpack(episode.packed));
  if (episode !== current) return;
  const others = ofTask[episode.task].slice(0, MAX_OTHER_EPISODES).map((each) => {
    const link = toned(linkTo(each, "reward", `${runOf(each)}: ${rewardOf(each)}`), each);
    if (each === episode) link.ariaCurrent = "true";
    return link;
  });
  const about = [runOf(episode), labelsOf(episode), episode.id].filter(Boolean).join(" · ");
  byId("title").replaceChildren(episode.labels.id, make("small", "", about));
  const runs = make("nav", { className: "runs", ariaLabel: "This task's episodes" }, others);
  runs.hidden = others.length < 2;
  const body = detail ? detailView(episode, detail) : leftOutView(episode);
  byId("detail").replaceChildren(make("div", "", runs, ...body));
  byId("previous").disabled = !neighbour(-1);
  byId("next").disabled = !neighbour(1);
  if (!dialog.open) dialog.showModal();
  if (!document.activeElement.matches("#previous:enabled, #next:enabled")) byId("title").focus();
  dialog.scrollTop = 0;
}

// An episode that the filters hide stands where its task first does.
function neighbour(step) {
  const at = matching.indexOf(current);
  return matching[(at < 0 ? matching.findIndex((each) => each.task === current.task) : at) + step];
}

function move(step) {
  if (neighbour(step)) location.replace(`#episode-${neighbour(step).place}`);
}

byId("previous").onclick = () => move(-1);
byId("next").onclick = () => move(1);
byId("close").onclick = () => dialog.close();
byId("more").onclick = () => addRows()[0].querySelector("a").focus();
dialog.onclose = () => {
  if (current && !dialog.open) history.replaceState(null, "", "#episodes");
};
dialog.onkeydown = (event) => {
  const step = { j: 1, k: -1 }[event.key];
  if (step && !event.ctrlKey && !event.metaKey && !event.altKey) move(step);
};
filters.oninput = applyFilters;
filters.onsubmit = (event) => event.preventDefault();
// The fields are cleared only after this event.
filters.onreset = () => setTimeout(applyFilters);
for (const button of document.querySelectorAll("button[data-run], button[data-transcript]")) {
  button.onclick = () => {
    for (const field of filters.querySelectorAll("[name]")) field.value = button.dataset[field.name] ?? "";
    applyFilters();
    byId("episodes").scrollIntoView();
    byId("rows").querySelector("a")?.focus({ preventScroll: true });
  };
}
byId("pair")?.addEventListener("change", ({ target }) => {
  document.querySelectorAll(".pair").forEach((each, n) => (each.hidden = n !== target.selectedIndex));
});
addEventListener("hashchange", route);
fillFilters();
applyFilters();
route();
