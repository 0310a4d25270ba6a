// Keeps the end of the chat in view, until the reader scrolls up. Scrolling back to the end takes it up again.

// In pixels. The end moves away while an answer grows, so a reader who scrolls down only has to come near it.
const NEAR_THE_END = 80;

let isFollowing = true;
let isHeld = false; // A finger or a mouse button is down, so a drag or a click may be beginning.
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

function noteKey({ key, shiftKey, target }) {
  if (key === "PageUp") letGo();
  if (target.matches("input")) return; // There the other keys edit the question.
  if (key === "ArrowUp" || key === "Home" || (key === " " && shiftKey)) letGo();
  if (key === "End") goToEnd(); // The key's own animation goes to where the end was.
}

function scrollIfFollowing() {
  if (isFollowing && !isHeld) scrollTo(scrollX, document.documentElement.scrollHeight);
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
addEventListener("keydown", noteKey);
// A menu or a dragged link takes the mouse's release away, so a move also tells that no button is down.
for (const type of ["mousedown", "mouseup", "mousemove"]) {
  addEventListener(type, ({ buttons }) => (isHeld = buttons !== 0));
}
for (const type of ["touchstart", "touchend", "touchcancel"]) {
  addEventListener(type, ({ touches }) => (isHeld = touches.length > 0));
}
addEventListener("wheel", ({ deltaX, deltaY, ctrlKey }) => {
  const isMostlyUp = -deltaY > Math.abs(deltaX);
  if (isMostlyUp && !ctrlKey) letGo(); // With Ctrl, the wheel zooms.
});
// An image has no height until it has loaded.
document.addEventListener("load", () => keepAtEnd(() => {}), { capture: true });
