// Send the selected file in chunks, each after Python has acknowledged the previous one.
const CHUNK_BYTES = 2 ** 21;

async function render({ model, el }) {
  const store = await model.widget_manager.get_model(model.get("json_store_id"));
  const input = Object.assign(document.createElement("input"), { type: "file", hidden: true });
  const button = Object.assign(document.createElement("button"), {
    textContent: "Upload a recording",
    className: "jupyter-button",
    onclick: () => input.click(),
  });
  let file = null;
  let uploadId = null;

  async function sendChunk(start) {
    const header = { uploadId, name: file.name, size: file.size, start };
    model.send(header, undefined, [await file.slice(start, start + CHUNK_BYTES).arrayBuffer()]);
  }

  function onReply() {
    const reply = JSON.parse(store.get("value"));
    if (reply.uploadId === uploadId) sendChunk(reply.nextStart);
  }

  input.onchange = () => {
    file = input.files[0];
    uploadId = Math.random();
    input.value = ""; // so that the same file can be selected again
    if (file) sendChunk(0);
  };
  store.on("change:value", onReply);
  el.append(input, button);
  return () => store.off("change:value", onReply);
}

export default { render };
