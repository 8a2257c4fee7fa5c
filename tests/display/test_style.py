"""Test figure titles."""

import io
import warnings

from matplotlib.figure import Figure

from eggpro.display.style import set_title


def test_set_title_renders_any_script_without_warning(caplog):
    figure = Figure()
    set_title(figure, "ʔə˥ $x_$\n\U000e0fff 妈 \udce9")
    with warnings.catch_warnings(action="error"):
        figure.savefig(io.BytesIO())
    assert figure.get_suptitle().startswith("ʔə˥ $x_$ [U+E0FFF] ") and not caplog.records
