// @ts-check
"use strict";

/**
 * @typedef {{item: ?string, status: string, message: string, source: string, effects: string[], diff: string,
 *   warnings: string[]}} Part
 * @typedef {{status: string, delegate: ?string, parts: Part[]}} Outcome
 * @typedef {{play: string, name: string, module: string, place: string}} Task
 * @typedef {{hosts: number[], title: string, lines: string[], diff: string}} Block
 * @typedef {{host: number, task: number, outcome: number, start: number, length: number}} Result
 * @typedef {{title: string, started: string, seconds: number, exitCode: number, verdict: string, gap: ?string,
 *   totals: string[], errors: string[], undone: string[], hosts: string[], tasks: Task[], outcomes: Outcome[],
 *   results: number[][], sections: {title: string, isGrave: boolean, blocks: Block[]}[]}} Data
 */

/** The gravest comes first. */
const STATUSES = ["failed", "unreachable", "interrupted", "unknown", "changed", "rescued", "ignored", "ok", "skipped"];
const FAILURES = STATUSES.slice(0, 3);
/** Long lists grow by this much at each press of a button. */
const ROWS = 200;
const COLUMNS = 25;
const ARTICLES = 50;
const HOSTS_NAMED = 6;

/** @param {string} selector */
const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
/** @type {Data} */
const data = JSON.parse(find("#data").textContent ?? "");
/** @type {Result[]} */
const results = data.results.map(([host, task, outcome, start, length]) => ({ host, task, outcome, start, length }));
const words = /** @type {HTMLInputElement} */ (find("#words"));
const wantedStatus = /** @type {HTMLSelectElement} */ (find("#status"));
const searchable = {
  hosts: data.hosts.map((host) => host.toLowerCase()),
  tasks: data.tasks.map((task) => Object.values(task).join("\n").toLowerCase()),
  outcomes: data.outcomes.map((outcome) => outcome.parts.map(textOf).join("\n").toLowerCase()),
};

/** @param {Part} part */
function textOf(part) {
  return [part.item, part.message, part.source, part.diff, ...part.effects, ...part.warnings].join("\n");
}

/**
 * Every node of the page is made here, and a string only ever becomes text.
 * @param {string} tag @param {string} className @param {(Node | string)[]} children
 */
function element(tag, className, children = []) {
  const node = document.createElement(tag);
  node.className = className;
  children.forEach((child) => node.append(child));
  return node;
}

/** @template T, K @param {T[]} items @param {(item: T) => K} keyOf @returns {Map<K, T[]>} */
function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

/** @param {Result} result */
const statusOf = (result) => data.outcomes[result.outcome].status;
/** @param {number} count @param {string} noun */
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
/** @param {number} milliseconds */
const duration = (milliseconds) => (milliseconds < 1000 ? `${milliseconds} ms` : `${(milliseconds / 1000).toFixed(1)} s`);

/**
 * Draws the first items, and a button for more.
 * @template T @param {T[]} items @param {number} size @param {(item: T) => HTMLElement} draw
 */
function paged(items, size, draw) {
  const list = element("div", "");
  const more = element("button", "");
  let shown = 0;
  const grow = () => {
    const nodes = items.slice(shown, shown + size).map(draw);
    shown += nodes.length;
    list.append(...nodes);
    more.textContent = `Show more (${items.length - shown} left)`;
    more.hidden = shown === items.length;
    return nodes[0];
  };
  more.addEventListener("click", () => {
    const first = grow();
    first.tabIndex = -1;
    first.focus();
  });
  grow();
  return element("div", "", items.length ? [list, more] : [element("p", "faint", ["None."])]);
}

/** @param {number[]} hosts */
function drawHosts(hosts) {
  const names = hosts.map((host) => data.hosts[host]).join(", ");
  if (hosts.length <= HOSTS_NAMED) return element("p", "faint name", [`on ${names}`]);
  const all = hosts.length === data.hosts.length ? "all " : "";
  return element("details", "faint", [element("summary", "", [`on ${all}${counted(hosts.length, "host")}`]), names]);
}

/** @param {string} diff */
function drawDiff(diff) {
  /** @param {string} line */
  const toneOf = (line) => {
    if (/^(--- |\+\+\+ |@@)/.test(line)) return "faint";
    if (line.startsWith("+")) return "added";
    return line.startsWith("-") ? "removed" : "";
  };
  return element("pre", "diff", diff.split("\n").map((line) => element("span", toneOf(line), [line])));
}

/** @param {Part} part */
function drawPart(part) {
  const nodes = [];
  if (part.item !== null) nodes.push(element("p", `${part.status} name`, [`${part.status}: ${part.item}`]));
  if (part.message) nodes.push(element("pre", "message", [part.message]));
  if (part.source) nodes.push(element("pre", "source", [part.source]));
  if (part.effects.length) nodes.push(element("pre", "", [part.effects.join("\n")]));
  if (part.diff) nodes.push(drawDiff(part.diff));
  if (part.warnings.length) nodes.push(element("pre", "changed", [part.warnings.join("\n")]));
  return element("div", "", nodes);
}

/** @param {Result[]} alike Those of one task with one outcome. @param {(part: Part) => boolean} isShown */
function drawOutcome(alike, isShown) {
  const [task, outcome] = [data.tasks[alike[0].task], data.outcomes[alike[0].outcome]];
  const delegate = outcome.delegate ? `, delegated to ${outcome.delegate}` : "";
  return element("article", FAILURES.includes(outcome.status) ? "grave" : "", [
    element("p", "", [element("span", outcome.status, [`${outcome.status}: `]), element("strong", "", [task.name])]),
    element("p", "faint name", [`${task.module} at ${task.place}${delegate}`]),
    drawHosts(alike.map((result) => result.host)),
    paged(outcome.parts.filter(isShown), ARTICLES, drawPart),
  ]);
}

/** @param {Result[]} some */
const alikeAmong = (some) => [...grouped(some, (result) => `${result.task} ${result.outcome}`).values()];

function drawSummary() {
  document.title = find("#title").textContent = data.title;
  const byStatus = grouped(results, statusOf);
  const present = STATUSES.filter((status) => byStatus.has(status));
  wantedStatus.append(...present.map((status) => new Option(status)));
  const verdict = element("strong", data.verdict, [data.verdict]);
  find("#summary").append(
    element("p", "faint", [verdict, `, exit code ${data.exitCode}. Started ${data.started}, took ${data.seconds} s.`]),
    ...(data.gap ? [element("p", "failed", [`Incomplete: ${data.gap}.`])] : []),
    ...data.totals.map((sentence) => element("p", "", [sentence])),
    element("p", "counts", present.map((status) => element("span", status, [`${byStatus.get(status)?.length} ${status}`]))),
  );
}

/** @param {Result[]} shown */
function drawFailures(shown) {
  const failed = alikeAmong(shown.filter((result) => FAILURES.includes(statusOf(result))));
  const texts = [...data.errors, ...data.undone].map((text) => element("article", "grave", [element("pre", "", [text])]));
  const list = paged(failed, ARTICLES, (alike) => drawOutcome(alike, (part) => FAILURES.includes(part.status)));
  find("#failures > div").replaceChildren(...texts, ...(failed.length || !texts.length ? [list] : []));
}

/** @param {string[]} terms @param {Result[]} shown */
function drawChanges(terms, shown) {
  const nodes = [];
  const hostsWithStatus = new Set(shown.map((result) => result.host));
  for (const section of data.sections) {
    const narrowed = section.blocks.map((block) => {
      const text = [block.title, ...block.lines, block.diff].join("\n").toLowerCase();
      const open = terms.filter((term) => !text.includes(term));
      /** @param {number} host */
      const isWanted = (host) =>
        open.every((term) => searchable.hosts[host].includes(term)) && (!wantedStatus.value || hostsWithStatus.has(host));
      return { ...block, hosts: block.hosts.filter(isWanted) };
    });
    const blocks = narrowed.filter((block) => block.hosts.length);
    if (!blocks.length) continue;
    const list = paged(blocks, ARTICLES, (block) =>
      element("article", section.isGrave ? "grave" : "", [
        element("strong", "", [block.title]),
        drawHosts(block.hosts),
        element("pre", "", [block.lines.join("\n")]),
        block.diff ? drawDiff(block.diff) : "",
      ]),
    );
    nodes.push(element("h3", "", [section.title]), list);
  }
  find("#changes > div").replaceChildren(...(nodes.length ? nodes : [element("p", "faint", ["None."])]));
}

/** @param {number} task @param {Result[]} some */
function openDetails(task, some) {
  find("#details-title").textContent = data.tasks[task].name;
  find("#details > div").replaceChildren(paged(alikeAmong(some), ARTICLES, (alike) => drawOutcome(alike, () => true)));
  /** @type {HTMLDialogElement} */ (find("#details")).showModal();
}

/** Hosts with the same statuses, those with failures first. @param {Result[]} shown */
function columnsOf(shown) {
  const hosts = [...grouped(shown, (result) => result.host).values()];
  const alike = grouped(hosts, (own) => own.map((result) => `${result.task} ${statusOf(result)}`).join());
  const columns = [...alike.values()].map((group) => ({
    hosts: group.map((own) => own[0].host).sort((one, other) => one - other),
    byTask: grouped(group.flat(), (result) => result.task),
    hasFailed: group[0].some((result) => FAILURES.includes(statusOf(result))),
  }));
  return columns.sort((one, other) => +other.hasFailed - +one.hasFailed || other.hosts.length - one.hosts.length);
}

/** @param {Result[]} shown @param {number} rowCount @param {number} columnCount */
function drawMatrix(shown, rowCount = ROWS, columnCount = COLUMNS) {
  const tasks = [...new Set(shown.map((result) => result.task))].sort((one, other) => one - other);
  const allColumns = columnsOf(shown);
  const columns = allColumns.slice(0, columnCount);
  const heads = columns.map(({ hosts }) => data.hosts[hosts[0]] + (hosts.length > 1 ? ` and ${hosts.length - 1} more` : ""));
  const rows = tasks.slice(0, rowCount).map((task) => {
    const cells = columns.map((column, place) => {
      const some = column.byTask.get(task);
      if (!some) return element("td", "");
      const button = element("button", statusOf(some[0]), [statusOf(some[0])]);
      button.setAttribute("aria-label", `${statusOf(some[0])}: ${data.tasks[task].name}, on ${heads[place]}`);
      button.tabIndex = -1;
      button.addEventListener("click", () => openDetails(task, some));
      return element("td", "", [button]);
    });
    return element("tr", "", [element("th", "", [data.tasks[task].name]), ...cells]);
  });
  const head = element("tr", "", ["Task", ...heads].map((text) => element("th", "", [text])));
  const table = element("table", "", [element("thead", "", [head]), element("tbody", "", rows)]);
  table.querySelector("button")?.setAttribute("tabindex", "0");
  table.addEventListener("keydown", moveInMatrix);

  /** @param {number} left @param {string} noun @param {number} rows @param {number} columns */
  const more = (left, noun, rows, columns) => {
    const button = element("button", "", [`Show more (${counted(left, noun)} left)`]);
    button.addEventListener("click", () => {
      drawMatrix(shown, rows, columns);
      find("#matrix").focus({ preventScroll: true });
    });
    return left > 0 ? button : "";
  };
  find("#matrix > div").replaceChildren(
    shown.length ? element("div", "scroller", [table]) : element("p", "faint", ["None."]),
    more(tasks.length - rowCount, "task", rowCount + ROWS, columnCount),
    more(allColumns.length - columnCount, "column", rowCount, columnCount + COLUMNS),
  );
}

/** The table is one stop for the Tab key. @param {KeyboardEvent} event */
function moveInMatrix(event) {
  const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  const from = /** @type {HTMLElement} */ (event.target);
  const [cell, row, table] = [from.closest("td"), from.closest("tr"), from.closest("table")];
  if (!step || !cell || !row || !table) return;
  event.preventDefault();
  for (let distance = 1; ; distance++) {
    const next = table.rows[row.rowIndex + step[0] * distance]?.cells[cell.cellIndex + step[1] * distance];
    if (!next) return;
    const button = next.querySelector("button");
    if (button) {
      [from.tabIndex, button.tabIndex] = [-1, 0];
      return button.focus();
    }
  }
}

/** @param {Result[]} shown */
function drawTimeline(shown) {
  const total = results.reduce((end, result) => Math.max(end, result.start + result.length), 1);
  const list = paged([...grouped(shown, (result) => result.task)], ROWS, ([task, some]) => {
    const start = some.reduce((least, result) => Math.min(least, result.start), total);
    const end = some.reduce((most, result) => Math.max(most, result.start + result.length), 0);
    const statuses = new Set(some.map(statusOf));
    const bar = element("div", `bar ${STATUSES.find((status) => statuses.has(status))}`);
    bar.style.marginLeft = `min(${(100 * start) / total}%, 100% - 2px)`;
    bar.style.width = `${(100 * (end - start)) / total}%`;
    const name = element("span", "name", [data.tasks[task].name]);
    return element("div", "span", [name, element("div", "track", [bar]), element("span", "", [duration(end - start)])]);
  });
  find("#timeline > div").replaceChildren(list);
}

/** A result is shown if each word is in its host's name, in its task, or in what it says. */
function drawFiltered() {
  const terms = words.value.toLowerCase().split(/\s+/).filter(Boolean);
  let shown = results.filter((result) => !wantedStatus.value || statusOf(result) === wantedStatus.value);
  for (const term of terms) {
    const [hosts, tasks, outcomes] = Object.values(searchable).map((texts) => texts.map((text) => text.includes(term)));
    shown = shown.filter((result) => hosts[result.host] || tasks[result.task] || outcomes[result.outcome]);
  }
  const hostCount = new Set(shown.map((result) => result.host)).size;
  find("#matches").textContent = `${counted(shown.length, "result")} on ${counted(hostCount, "host")}`;
  drawFailures(shown);
  drawChanges(terms, shown);
  drawMatrix(shown);
  drawTimeline(shown);
}

find("#filter").addEventListener("input", drawFiltered);
find("#filter").addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== words && !find("#details").hasAttribute("open")) {
    event.preventDefault();
    words.focus();
  }
});
drawSummary();
drawFiltered();
