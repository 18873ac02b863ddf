// Hides the lines that are about none of the ranks in the box. "#ranks=2" in the address fills it.
const box = document.getElementById("ranks");

function overlaps(run, [low, high]) {
  const [first, stride, count] = run.split(":").map(Number);
  const step = Math.max(0, Math.ceil((low - first) / stride));
  return step < count && first + step * stride <= high;
}

function filter() {
  const wanted = [...box.value.matchAll(/(\d+)(?:\s*-\s*(\d+))?/g)]
    .map(([, low, high]) => [Number(low), Number(high ?? low)]);
  for (const line of document.querySelectorAll("[data-ranks]")) {
    const runs = line.dataset.ranks.split(" ");
    line.hidden = wanted.length > 0 && !runs.some(run => wanted.some(range => overlaps(run, range)));
  }
}

box.value = new URLSearchParams(location.hash.slice(1)).get("ranks") ?? "";
box.addEventListener("input", filter);
filter();
