"use strict";
const MILLISECONDS_A_MOVE = 700;
const element = (id) => document.getElementById(id);
const moments = [...document.querySelectorAll("template")];
const moves = [...document.querySelectorAll("#moves button")];
const last = moments.length - 1;
let current = 0;
let timer = null;

function show(ply) {
  moves[current - 1]?.removeAttribute("aria-current");
  current = Math.max(0, Math.min(last, ply));
  const moment = moments[current];
  element("position").replaceChildren(moment.content.querySelector("g").cloneNode(true));
  element("fen").textContent = moment.dataset.fen;
  element("label").textContent = moment.dataset.label;
  element("count").textContent = `ply ${current} of ${last}`;
  for (const clock of document.querySelectorAll(".clock")) {
    clock.textContent = moment.dataset[clock.dataset.side];
  }
  for (const [id, end] of [["first", 0], ["previous", 0], ["next", last], ["last", last]]) {
    element(id).setAttribute("aria-disabled", current === end);
  }
  showProbabilities();
  showMove(moves[current - 1]);
}

// The model's last choice stays, faded, while the other side replies.
function showProbabilities() {
  const panel = element("probabilities");
  const table = (ply) => moments[ply]?.content.querySelector("table");
  const latest = table(current) ?? table(current - 1);
  panel?.replaceChildren(...(latest ? [latest.cloneNode(true)] : []));
  panel?.classList.toggle("earlier", !table(current));
}

// Only the list scrolls: on a narrow screen the board must stay in view.
function showMove(move) {
  const list = element("moves");
  const top = move?.offsetTop ?? 0;
  const bottom = top + (move?.offsetHeight ?? 0);
  move?.setAttribute("aria-current", "step");
  list.scrollTop = Math.min(top, Math.max(list.scrollTop, bottom - list.clientHeight));
}

function pause() {
  clearInterval(timer);
  timer = null;
  element("play").textContent = "Play";
}

function go(ply) {
  pause();
  show(ply);
}

const actions = {
  first: () => go(0),
  previous: () => go(current - 1),
  next: () => go(current + 1),
  last: () => go(last),
  play() {
    if (timer !== null) return pause();
    show(current === last ? 0 : current + 1);
    element("play").textContent = "Pause";
    timer = setInterval(() => (current + 1 < last ? show : go)(current + 1), MILLISECONDS_A_MOVE);
  },
};
const keys = { Home: "first", ArrowLeft: "previous", ArrowRight: "next", End: "last", " ": "play" };

for (const [id, action] of Object.entries(actions)) element(id).addEventListener("click", action);
moves.forEach((move, index) => move.addEventListener("click", () => go(index + 1)));
document.addEventListener("keydown", (event) => {
  const pressesButton = event.key === " " && event.target.matches("button");
  if (!keys[event.key] || pressesButton || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  actions[keys[event.key]]();
});
show(Number.parseInt(location.hash.slice(1), 10) || 0);
