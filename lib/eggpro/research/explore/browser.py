"""Connect a script in the browser to Python."""

import ipywidgets as widgets
from anywidget import AnyWidget
from traitlets import Unicode


class ScriptWidget(AnyWidget):
    """A widget whose script receives JSON from Python in the value of `json_store`, and replies with `model.send`.

    anywidget discards every message to a model whose script took over 2 s to load, as it can on a busy machine. A core
    widget has no such timeout, and JupyterLab restores its value after a reload. So never assign a trait of this
    widget, such as `layout`, after its construction.

    Attributes
    ----------
    json_store : ipywidgets.Text
        A widget that is never displayed. The script finds its model by `json_store_id`.
    """

    json_store_id = Unicode().tag(sync=True)

    def __init__(self) -> None:
        self.json_store = widgets.Text("null")
        super().__init__(json_store_id=self.json_store.model_id)
