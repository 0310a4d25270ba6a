// Sources, and the numbered marks that point to them.
// Marks go into the rendered text. In the Markdown, they would break a fence, a link or a table's row.
import { element } from "./dom.js";

const isWebUrl = (url) => /^https?:\/\//i.test(url ?? "");

function linkTo(url, className, label) {
  if (!isWebUrl(url)) return element("span", className, label);
  return Object.assign(element("a", className, label), { href: url, rel: "noopener noreferrer" });
}

export function drawSources(sources) {
  const items = sources.map(({ url, title }) => element("li", "", linkTo(url, "", title || url || "Source")));
  return element("ol", "sources", ...items);
}

// `root` is `markdown` as rendered. A citation's `end` counts UTF-16 units of `markdown`, as JavaScript's strings do.
export function addMarks(root, markdown, citations, sources) {
  if (!citations.length) return;
  const stretches = findStretches(root, markdown);
  const marks = citations.map(({ end, sourceId, url }) => {
    const number = sources.findIndex((source) => source.sourceId === sourceId) + 1;
    return { end: end ?? markdown.length, number, url };
  });
  // Last first, so that splitting a node leaves the earlier offsets right.
  marks.sort((a, b) => b.end - a.end);
  for (const { end, number, url } of marks) {
    const stretch = stretches.findLast(({ start }) => start < end) ?? stretches[0];
    if (!stretch) return; // No text has been rendered yet.
    addToGroup(groupAfter(lastCitedNode(stretch, end)), number, url);
  }
}

// Pairs the rendered text with the Markdown: `text` is at `offset` in `node`, and at `start` in `markdown`.
function findStretches(root, markdown) {
  const stretches = [];
  let searchFrom = 0;
  const locate = (node, offset, text) => {
    const start = markdown.indexOf(text, searchFrom);
    if (start < 0) return false;
    stretches.push({ node, offset, text, start });
    searchFrom = start + text.length;
    return true;
  };
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode;
    // By lines, because rendering drops what a list or a quote puts in front of each.
    for (const line of node.data.matchAll(/\S(.*\S)?/g)) {
      if (locate(node, line.index, line[0])) continue;
      // An escape or an entity is spelt differently in the Markdown, but the words around it are the same.
      for (const word of line[0].matchAll(/[\p{L}\p{N}]+|[.,;:?]/gu)) locate(node, line.index + word.index, word[0]);
    }
  }
  return stretches;
}

// The node that a mark follows. It splits a text node if the cited text ends inside it.
function lastCitedNode({ node, offset, text, start }, end) {
  const parent = node.parentElement;
  const unbreakable = parent.closest("pre") ?? parent.closest("a") ?? parent.closest("code");
  if (unbreakable) return unbreakable;
  const cited = text.slice(0, Math.max(end - start, 0)).trimEnd();
  const cut = offset + cited.length;
  if (cut < node.length) node.splitText(cut);
  return node;
}

function groupAfter(node) {
  if (node.nextSibling?.className !== "marks") node.after(element("sup", "marks"));
  return node.nextSibling;
}

// A group has each source once, in the order of their numbers.
function addToGroup(group, number, url) {
  const numberOf = (mark) => Number(mark.textContent);
  const next = [...group.children].find((mark) => numberOf(mark) >= number) ?? null;
  if (next && numberOf(next) === number) return;
  group.insertBefore(linkTo(url, "mark", String(number)), next);
}
