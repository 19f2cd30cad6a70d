// Keeps the reader's view in the URL, and lets the tables follow the cards that are picked.
"use strict";

const all = (selector, parent = document) => [...parent.querySelectorAll(selector)];
const picked = (name) => all(`#picker [name=${name}]:checked`).map((box) => box.value);
const shownArticle = () => all("article").find((article) => article.checkVisibility());
const followers = [followCards]; // each shows what the controls say

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const permalink = (id) => element("a", { className: "permalink", href: `#${id}`, ariaLabel: "Link to here" });

// The view is the URL's query, so the fragment is free to name the page, and links keep the view.
let shownQuery = null;

function showView() {
  document.title = shownArticle().querySelector("h1")?.textContent ?? document.title;
  for (const entry of all("nav [data-page]")) entry.classList.toggle("current", entry.dataset.page === shownArticle().id);
  if (location.search === shownQuery) return;
  shownQuery = location.search;
  const query = new URLSearchParams(shownQuery);
  for (const box of all("#picker input")) box.checked = query.getAll(box.name).includes(box.value);
  for (const menu of all("select")) {
    menu.selectedIndex = Math.max(0, [...menu.options].findIndex((o) => o.value === query.get(menu.name)));
  }
  for (const count of all("#picker output")) count.value = all("#picker :checked").length || "";
  followers.forEach((follow) => follow());
}

function storeView({ target }) {
  const chosen = [...all("#picker :checked"), ...all("select").filter((menu) => menu.selectedIndex > 0)];
  const url = new URL(location);
  url.search = new URLSearchParams(chosen.map((control) => [control.name, control.value]));
  url.hash = target.closest("figure")?.id ?? url.hash; // so that the address opens at that chart
  history.replaceState(null, "", url);
  showView();
}

// A column, a row or a section is of the cards whose titles stand at its head.
function followCards() {
  const boxes = all("#picker [name=card]"), anyPicked = boxes.some((box) => box.checked);
  const isPicked = new Map(boxes.map((box) => [box.dataset.title, box.checked]));
  const titles = [...isPicked.keys()].sort((a, b) => b.length - a.length);
  const pattern = new RegExp(`(?<!\\w)(?:${titles.map((t) => t.replace(/\W/g, "\\$&")).join("|")})(?!\\w)`, "g");
  const named = (head) => (anyPicked && head?.textContent.match(pattern)) || [];
  const isOfOthers = (head) => named(head).length > 0 && !named(head).some((title) => isPicked.get(title));

  all(".left-out").forEach((note) => note.remove());
  for (const article of all("article:not(.attached)")) {
    let hiddenUnder = null;
    for (const part of all(":scope > :not(#more-charts)", article)) {
      if (/^H[2-6]$/.test(part.tagName) && (!hiddenUnder || part.tagName <= hiddenUnder.tagName)) {
        hiddenUnder = isOfOthers(part) ? part : null;
      }
      part.hidden = hiddenUnder !== null;
    }
    for (const table of all(".scrolls:not(figure *) table:has(thead)", article)) {
      const [head, ...rows] = table.rows, heads = [...head.cells];
      const place = Math.max(0, heads.findIndex((cell) => cell.textContent === "Card"));
      heads.map(isOfOthers).forEach((hidden, column) => {
        for (const row of table.rows) row.cells[column].hidden = hidden && column > 0;
      });
      rows.forEach((row, above) => {
        const continues = above > 0 && !row.cells[place].textContent;
        row.hidden = continues ? rows[above - 1].hidden : isOfOthers(row.cells[place]);
      });
      table.hidden = isOfOthers(head) || (rows.length > 0 && rows.every((row) => row.hidden));
      if (table.hidden) {
        const others = [...new Set([head, ...rows].flatMap(named))].join(", ");
        table.after(element("p", { className: "left-out" }, `A table here is only of: ${others}.`));
      }
    }
  }
}

function save({ target: button }) {
  const text = button.closest("article").querySelector(".file").textContent;
  element("a", { href: URL.createObjectURL(new Blob([text])), download: button.dataset.saves }).click();
}

addEventListener("DOMContentLoaded", () => {
  const wide = matchMedia("(min-width: 64rem)");
  const onClick = (selector, act) => all(selector).forEach((each) => each.addEventListener("click", act));
  for (const part of all("header > details")) Object.assign(part, { hidden: false, open: wide.matches });
  onClick("nav", () => { document.getElementById("contents").open = wide.matches; });
  for (const heading of all("main :is(h2, h3, h4)[id]")) heading.append(permalink(heading.id));
  onClick("[data-saves]", save);
  onClick("#skip", () => Object.assign(shownArticle(), { tabIndex: -1 }).focus({ preventScroll: true }));
  onClick("#clear", (event) => {
    for (const box of all("#picker input")) box.checked = false;
    storeView(event);
  });
  addEventListener("change", storeView);
  addEventListener("popstate", showView);
  // One page shows at a time, so the browser goes back to a page before that has its height again.
  onClick("main, nav", () => history.replaceState({ top: scrollY }, ""));
  addEventListener("hashchange", () => {
    showView();
    if (history.state) scrollTo(history.state);
  });
  showView();
  document.querySelector(":target")?.scrollIntoView(); // the charts have moved it
});
