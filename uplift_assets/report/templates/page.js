const { figures, slider } = JSON.parse(document.getElementById("figures").textContent);
const config = { displayModeBar: false, responsive: true };
const unescaped = (text) => new DOMParser().parseFromString(text, "text/html").body.textContent;

// The legend is the page's own text, so it wraps, and never covers the chart.
function showKey(key, figure) {
  const named = [...figure.data.filter((trace) => trace.name), ...(figure.layout.shapes || []).filter((shape) => shape.name)];
  key.replaceChildren(...named.map((mark) => {
    const entry = document.createElement("span"), swatch = document.createElement("i");
    const isFilled = mark.marker || mark.stackgroup;
    swatch.className = isFilled ? mark.marker?.symbol || "point" : mark.type === "line" ? "upright" : mark.line.dash;
    swatch.style.color = mark.marker?.color || mark.fillcolor || mark.line.color;
    entry.append(swatch, unescaped(mark.name));
    return entry;
  }));
}

// An arm's label gives way where it would cross another, or leave the plot. The legend still names its point.
function thinLabels(plot) {
  const inside = plot.querySelector(".nsewdrag").getBoundingClientRect(), top = plot.getBoundingClientRect().top, shown = [];
  for (const label of plot.querySelectorAll(".textpoint text")) {
    const box = label.getBoundingClientRect();
    const crosses = shown.some((other) => box.left < other.right && other.left < box.right && box.top < other.bottom && other.top < box.bottom);
    const fits = !crosses && box.left >= inside.left && box.right <= inside.right && box.top >= top && box.bottom <= inside.bottom;
    label.style.visibility = fits ? "" : "hidden";
    if (fits) shown.push(box);
  }
}

for (const [name, variants] of Object.entries(figures)) {
  const holder = document.getElementById(name);
  const selects = [...holder.querySelectorAll("select")];
  const plot = holder.querySelector(".plot");
  const draw = () => {
    const [choices, chosen] = variants.find(([choices]) => selects.every((select) => choices[select.name] === select.value)) || variants[0];
    const figure = structuredClone(chosen);
    for (const select of selects) {
      select.value = select.nextSibling.textContent = choices[select.name];
      select.nextSibling.classList.toggle("long", select.value.length > 24); // a select may cut it short
    }
    showKey(holder.querySelector(".key"), figure);
    figure.layout.showlegend = false;
    // On a touch screen a drag should scroll the page.
    if (matchMedia("(pointer: coarse)").matches) figure.layout.dragmode = false;
    plot.style.height = figure.layout.height + "px";
    Plotly.react(plot, figure.data, figure.layout, config);
  };
  selects.forEach((select) => select.addEventListener("change", draw));
  draw();
  plot.on("plotly_afterplot", () => thinLabels(plot));
  thinLabels(plot);
}

document.querySelector("#slider input")?.addEventListener("input", ({ target }) => {
  document.querySelector("#slider output").textContent = slider.labels[target.value];
  const texts = slider.cells[target.value].flat();
  document.querySelectorAll("#slider td.number").forEach((cell, at) => {
    const [value, interval] = texts[at].split(/ (?=\()/);
    cell.querySelector("span").textContent = value;
    cell.querySelector("small").textContent = interval || "";
  });
});

// Paper is narrower than a screen, and plotly redraws only when asked.
function fit(width) {
  for (const plot of document.querySelectorAll(".plot")) {
    Plotly.relayout(plot, { width });
    thinLabels(plot);
  }
}
addEventListener("beforeprint", () => fit(660));
addEventListener("afterprint", () => fit(null));
