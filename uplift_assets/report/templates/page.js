const figures = JSON.parse(document.getElementById("figures").textContent);
const config = { displayModeBar: false, responsive: true };

for (const [name, variants] of Object.entries(figures)) {
  const holder = document.getElementById(name);
  const selects = [...holder.querySelectorAll("select")];
  const plot = holder.querySelector(".plot");
  const draw = () => {
    const chosen = variants.find(([choices]) => selects.every((select) => choices[select.name] === select.value));
    const figure = structuredClone((chosen || variants[0])[1]);
    // On a touch screen a drag should scroll the page.
    if (matchMedia("(pointer: coarse)").matches) figure.layout.dragmode = false;
    plot.style.height = figure.layout.height + "px";
    Plotly.react(plot, figure.data, figure.layout, config);
  };
  selects.forEach((select) => select.addEventListener("change", draw));
  draw();
}

// Paper is narrower than a screen, and plotly redraws only when asked.
const fit = (width) => document.querySelectorAll(".plot").forEach((plot) => Plotly.relayout(plot, { width }));
addEventListener("beforeprint", () => fit(680));
addEventListener("afterprint", () => fit(null));
