// Keeps the end of the chat in view, until the reader scrolls up. Scrolling back to the end takes it up again.

// In pixels. The end moves away while an answer grows, so a reader who scrolls down only has to come near it.
const NEAR_THE_END = 48;

let isFollowing = true;
let lastTop = scrollY;

const distanceToEnd = () => document.documentElement.scrollHeight - innerHeight - scrollY;

// The direction decides, not the distance: the smallest step up counts.
function noteMovement() {
  // A page that gets shorter also moves up, but it stays at its end.
  const hasLeftTheEnd = scrollY < lastTop && distanceToEnd() >= 1;
  const hasComeBack = scrollY > lastTop && distanceToEnd() <= NEAR_THE_END;
  if (hasLeftTheEnd) isFollowing = false;
  if (hasComeBack) isFollowing = true;
  lastTop = scrollY;
}

// Keys and wheels scroll by an animation. Following would cancel it before it has moved the page.
function letGo() {
  if (scrollY > 0) isFollowing = false;
}

function scrollsUp({ key, shiftKey, target }) {
  if (key === "PageUp") return true;
  if (target.matches("input")) return false; // There the other keys edit the question.
  return key === "ArrowUp" || key === "Home" || (key === " " && shiftKey);
}

function scrollIfFollowing() {
  if (isFollowing) scrollTo(scrollX, document.documentElement.scrollHeight);
  lastTop = scrollY;
}

// Every change to the page's height goes through here.
export function keepAtEnd(change) {
  noteMovement(); // The scroll event may not have come yet.
  change();
  scrollIfFollowing();
}

export function goToEnd() {
  isFollowing = true;
  scrollIfFollowing();
}

history.scrollRestoration = "manual"; // A chat opens at its end.
addEventListener("scroll", noteMovement);
addEventListener("keydown", (event) => {
  if (scrollsUp(event)) letGo();
});
addEventListener("wheel", ({ deltaX, deltaY, ctrlKey }) => {
  const isMostlyUp = -deltaY > Math.abs(deltaX);
  if (isMostlyUp && !ctrlKey) letGo(); // With Ctrl, the wheel zooms.
});
// An image has no height until it has loaded.
document.addEventListener("load", () => keepAtEnd(() => {}), { capture: true });
