// Shows a stored result on a big screen, one step at a time. Nothing here decides who wins.
"use strict";

const stage = document.querySelector(".stage");
const board = document.getElementById("board");
const reel = JSON.parse(stage.dataset.reel);

// The address holds the step and the choices, so that a reload or another language stays in place.
const state = new URLSearchParams(location.hash.slice(1));
const isOn = (choice) => state.has(choice);

// A page has few enough names to read from the back of a hall.
const mostOnAPage = 20;

// plan returns the steps. A step shows a slide; for a prize it may show some of the winners, rolling or stopped.
function plan() {
  const steps = [{ slide: stage.querySelector(".slide") }];
  for (const slide of all(".round")) {
    const winners = all("li", slide);
    const size = isOn("single") ? 1 : Math.ceil(winners.length / Math.ceil(winners.length / mostOnAPage));
    steps.push({ slide, winners, from: 0, to: 0 });
    for (let from = 0; from < winners.length; from += size) {
      const to = Math.min(from + size, winners.length);
      steps.push({ slide, winners, from, to, rolling: true }, { slide, winners, from, to });
    }
  }
  return [...steps, { slide: document.getElementById("closing") }];
}

let steps = plan();
let at = Math.min(Number(state.get("step")) || 0, steps.length - 1);

// fit gives each name an equal cell, and the largest type in which it has room there.
function fit() {
  const cells = all("li", board);
  const wide = board.clientWidth / Math.max(board.clientHeight, 1);
  const columns = Math.min(Math.max(Math.round(Math.sqrt(cells.length * wide / 2.4)), 1), cells.length || 1);
  board.style.setProperty("--columns", columns);
  board.style.setProperty("--rows", Math.ceil(cells.length / columns));
  for (const cell of cells) {
    let size = Math.min(cell.clientHeight / 2.4, cell.clientWidth / 6);
    const text = cell.firstElementChild;
    do {
      cell.style.fontSize = `${size}px`;
      size *= 0.92;
    } while (size > 6 && (text.offsetHeight > cell.clientHeight * 0.94 || text.scrollWidth > text.clientWidth));
  }
}

function cellOf(content) {
  const cell = document.createElement("li");
  cell.append(content);
  return cell;
}

function roll() {
  const names = reel ?? all(".round .masked strong").map((name) => name.textContent);
  for (const name of all(".rolling", board)) name.textContent = names[Math.floor(Math.random() * names.length)];
}

function draw() {
  const { slide, winners = [], from = 0, to = 0, rolling } = steps[at];
  for (const other of all(".slide")) other.hidden = other !== slide;
  stage.classList.toggle("naming", to > 0);
  const caption = (winner) => rolling
    ? Object.assign(document.createElement("div"), { className: "rolling", ariaHidden: "true" })
    : winner.querySelector(isOn("masked") ? ".masked" : ".open").cloneNode(true);
  board.replaceChildren(...winners.slice(from, to).map(caption).map(cellOf));
  const range = to - from > 1 ? `${from + 1}–${to}` : to;
  document.getElementById("place").textContent = to > 0 && to - from < winners.length ? `${range} / ${winners.length}` : "";
  for (const label of all("[data-while]")) label.hidden = label.dataset.while !== (rolling ? "rolling" : "stopped");
  for (const toggle of all("[data-toggle]")) toggle.ariaPressed = String(isOn(toggle.dataset.toggle));
  roll();
  fit();
  state.set("step", at);
  history.replaceState(null, "", `#${state}`);
  for (const link of all("a[lang]")) link.hash = location.hash;
}

// go moves one step. Going back, it passes over the rolling.
function go(direction) {
  stage.classList.remove("blank");
  at = Math.min(Math.max(at + direction, 0), steps.length - 1);
  if (direction < 0 && steps[at].rolling) at--;
  draw();
}

// toggle changes a choice, and stays at the same winner.
function toggle(choice) {
  const was = steps[at];
  if (isOn(choice)) state.delete(choice);
  else state.set(choice, "on");
  steps = plan();
  const same = (step) => step.slide === was.slide && (was.to ? step.from <= was.from && was.from < step.to : !step.to);
  // One name becomes a page of them only by rolling first, so that no winner shows before their turn.
  const widened = (step) => step.to > was.to && !step.rolling;
  at = steps.findLastIndex((step) => same(step) && !widened(step) && (step.rolling || !was.rolling));
  draw();
}

const fullScreen = () => document.documentElement.requestFullscreen();
const blank = () => stage.classList.toggle("blank");

// A presenter's clicker sends page or arrow keys, F5 to start, and B or a full stop to blank the screen.
const keys = { F5: fullScreen, f: fullScreen, b: blank, ".": blank, m: () => toggle("masked") };
for (const key of ["ArrowRight", "ArrowDown", "PageDown", " ", "Enter"]) keys[key] = () => go(1);
for (const key of ["ArrowLeft", "ArrowUp", "PageUp", "Backspace"]) keys[key] = () => go(-1);

document.addEventListener("keydown", (event) => {
  const pressesControl = [" ", "Enter"].includes(event.key) && event.target.closest("button, a");
  if (!keys[event.key] || pressesControl || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  if (!event.repeat) keys[event.key]();
});

stage.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  if (event.detail) button.blur(); // after a click of the mouse, the space bar must still mean "next"
  if (button.dataset.step) go(Number(button.dataset.step));
  else if (button.dataset.toggle) toggle(button.dataset.toggle);
  else fullScreen();
});

// follow keeps the winners current, since one who is absent may be forfeited from another screen.
async function follow() {
  const rounds = (root) => all(".round", root).map((round) => round.innerHTML).join();
  const html = await fetch(location.pathname + location.search, { headers: { "Steward-Live": "1" } }).then((response) => response.text(), () => "");
  const fresh = parse(html);
  if (fresh.getElementById("closing") && rounds(fresh) !== rounds(stage)) {
    for (const round of all(".round")) round.remove();
    document.getElementById("closing").before(...all(".round", fresh));
    steps = plan();
    at = Math.min(at, steps.length - 1);
    draw();
  }
  setTimeout(follow, 1000);
}

stage.classList.add("scripted");
setTimeout(follow, 1000);
new ResizeObserver(fit).observe(board);
if (!matchMedia("(prefers-reduced-motion)").matches) setInterval(roll, 90);
draw();
