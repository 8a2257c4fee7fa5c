// Draw the figure in the JSON store with plotly.js, and report each new time range to Python.
let plotlyPromise = null;

async function importPlotly(source) {
  const url = URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
  await import(url);
  URL.revokeObjectURL(url);
  return window.Plotly;
}

async function render({ model, el }) {
  const Plotly = await (plotlyPromise ??= importPlotly(model.get("plotly_source")));
  const store = await model.widget_manager.get_model(model.get("json_store_id"));
  const plot = el.appendChild(document.createElement("div"));

  // Plotly's own reset button restores the range of the first figure, which may be another recording's.
  const resetButton = {
    name: "Reset axes",
    icon: Plotly.Icons.home,
    click: () => Plotly.relayout(plot, { "xaxis.autorange": true }),
  };
  const config = {
    displaylogo: false,
    doubleClick: "autosize",
    // An explicit list, since the default has a button that uploads the figure to Plotly's server.
    modeBarButtons: [["toImage", "zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", resetButton]],
    showTips: false,
  };

  function drawFigure() {
    const { data = [], layout = {} } = JSON.parse(store.get("value")) ?? {};
    const toImageButtonOptions = { filename: layout.meta?.file_stem, scale: 2 };
    const width = el.clientWidth || undefined; // 0 while the output is detached
    return Plotly.react(plot, data, { ...layout, width }, { ...config, toImageButtonOptions });
  }

  await drawFigure();
  plot.on("plotly_relayout", () => model.send({ timeRange: plot.layout.xaxis.range }));
  store.on("change:value", drawFigure);
  const resizeObserver = new ResizeObserver(drawFigure); // also fires once now, for any update during the first draw
  resizeObserver.observe(el);
  return () => {
    resizeObserver.disconnect();
    store.off("change:value", drawFigure);
    Plotly.purge(plot);
  };
}

export default { render };
