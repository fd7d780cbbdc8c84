// Redraws the page when its run has changed, unless the reader is choosing or selecting something.
async function follow() {
  const main = document.querySelector("main[data-stamp]");
  if (!main) return;
  try {
    const stamp = await (await fetch("stamp")).text();
    const busy = main.querySelector("input:checked") || String(getSelection());
    if (stamp !== main.dataset.stamp && !busy) {
      const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
      main.replaceWith(page.querySelector("main[data-stamp]") ?? main);
    }
    document.querySelector("#live").textContent = "";
  } catch {
    document.querySelector("#live").textContent = "The viewer has stopped.";
  }
  setTimeout(follow, 1500);
}
follow();
