"""Test the explore page in Chromium, as `make lab` serves it. Screenshots are saved in `tmp_path`."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from playwright.sync_api import expect, sync_playwright

import eggpro

ROOT = Path(__file__).parents[3]
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
TIMEOUT_S = 180
VIEWPORT = {"width": 1280, "height": 800}
PLOT = ".js-plotly-plot"
WAVEFORM = "plot.calcdata.at(-1)"  # the decoded points of the last trace

# Simulate a busy machine, where the 2 s that anywidget allows for loading a widget's script expire.
EXPIRE_ANYWIDGET_TIMEOUT = """
const createTimeout = AbortSignal.timeout.bind(AbortSignal);
AbortSignal.timeout = (delayMs) => createTimeout(delayMs === 2000 ? 0 : delayMs);
"""
# Stop the clock until `restoreClock()` is called, since a busy browser exceeds Plotly's interval for a double click.
FREEZE_CLOCK = """() => {
    const now = Date.now(), getTime = Date.prototype.getTime;
    Date.prototype.getTime = () => now;
    window.restoreClock = () => { Date.prototype.getTime = getTime; };
}"""
# Block the reading of every chunk after the first, until `resumeUpload()` is called.
SUSPEND_UPLOAD = """() => {
    const resumed = new Promise((resolve) => { window.resumeUpload = resolve; });
    File.prototype.slice = function (start, stop) {
        const chunk = Blob.prototype.slice.call(this, start, stop);
        return start === 0 ? chunk : { arrayBuffer: () => resumed.then(() => chunk.arrayBuffer()) };
    };
}"""

pytestmark = [pytest.mark.slow, pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")]


@pytest.fixture(scope="module")
def lab_url(tmp_path_factory):
    """Start JupyterLab on loopback with a copy of the notebook, and yield its URL."""
    project, jupyter = tmp_path_factory.mktemp("project"), tmp_path_factory.mktemp("jupyter")
    (project / "notebooks").mkdir()
    for name in ("Makefile", "params.yaml", "notebooks/explore.ipynb"):
        shutil.copy(ROOT / name, project / name)
    token = secrets.token_hex()
    settings = {
        "ServerApp": {"ip": "127.0.0.1", "port": 0, "allow_root": True, "open_browser": False},
        "IdentityProvider": {"token": token},
        "LabApp": {"open_browser": False, "news_url": None, "extension_manager": "readonly"},
    }
    settings["LabApp"]["check_for_updates_class"] = "jupyterlab.NeverCheckForUpdate"
    (jupyter / "jupyter_lab_config.json").write_text(json.dumps(settings))
    directory_variables = {f"JUPYTER_{kind}_DIR": str(jupyter) for kind in ("CONFIG", "RUNTIME")}
    command = ["make", "lab", f"VENV={sys.prefix}", "INSTALLED="]
    server = subprocess.Popen(command, cwd=project, env=os.environ | directory_variables, start_new_session=True)
    try:
        deadline = time.monotonic() + TIMEOUT_S
        while not list(jupyter.glob("jpserver-*-open.html")):
            assert server.poll() is None and time.monotonic() < deadline
            time.sleep(0.2)
        (server_info_path,) = jupyter.glob("jpserver-*.json")
        yield f"{json.loads(server_info_path.read_text())['url']}?token={token}"
    finally:
        os.killpg(server.pid, signal.SIGTERM)
        server.wait()


@pytest.fixture(scope="module")
def lab_page(lab_url):
    """Run the notebook in Chromium, and yield the browser page that all tests share."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(viewport=VIEWPORT)
        page.set_default_timeout(1000 * TIMEOUT_S)
        expect.set_options(timeout=1000 * TIMEOUT_S)
        page.add_init_script(EXPIRE_ANYWIDGET_TIMEOUT)
        page.goto(lab_url)
        expect(page.get_by_text("| Idle")).to_be_visible()
        page.get_by_role("button", name="No", exact=True).click()  # the prompt about news covers the links
        page.get_by_role("menuitem", name="Run", exact=True).click()
        page.locator(".lm-Menu").get_by_text("Run All Cells", exact=True).click()
        page.locator(f"{PLOT} .hm image").wait_for(state="attached")
        expect(page.locator(".jp-OutputArea table")).to_be_attached()  # the last cell has run
        yield page


@pytest.fixture
def page(lab_page, tmp_path):
    """Yield the shared page with the first synthetic voice selected."""
    lab_page.set_viewport_size(VIEWPORT)
    lab_page.locator(".jp-OutputArea select").first.select_option("Synthetic high voice")
    expect(lab_page.get_by_text("Synthetic high voice (2.5 s)")).to_be_visible()
    lab_page.locator(PLOT).evaluate("plot => plot.scrollIntoView()")
    yield lab_page
    lab_page.screenshot(path=tmp_path / "page.png")
    assert lab_page.locator(".jp-LogConsoleStatusItem").is_hidden()  # it appears after an error in a callback


def upload_audio(page, path, samples, sr=16000):
    soundfile.write(path, samples, sr, "FLOAT")
    page.locator(".jp-OutputArea input[type=file]").set_input_files(path)


def wait_for_plot(page, condition):
    """Wait until the JavaScript expression `condition` is true of the element `plot`."""
    page.wait_for_function(f"plot => {condition}", arg=page.locator(PLOT).element_handle())


def wait_for_full_range(page, duration_s):
    """Wait until both the time axis and the waveform that Python sends span `duration_s`."""
    wait_for_plot(page, f"plot.layout.xaxis.range[0] === 0 && plot.layout.xaxis.range[1] === {duration_s}")
    wait_for_plot(page, f"{WAVEFORM}[0].x < 0.02 && {WAVEFORM}.at(-1).x > {duration_s - 0.02}")


def zoom_in(page):
    """Drag across the figure, and wait for the waveform of the selected range."""
    area = page.locator(f"{PLOT} .nsewdrag").first
    area.hover(position={"x": 100, "y": 50})
    page.mouse.down()
    box = area.bounding_box()
    page.mouse.move(box["x"] + 125, box["y"] + 50, steps=5)
    page.mouse.up()
    wait_for_plot(page, f"{WAVEFORM}[0].x > 0.1")


def test_explorer_uploads_zooms_and_downloads(page, tmp_path, synthetic_utterance):
    plot = page.locator(PLOT)
    for element in (page.get_by_text("Upload a recording", exact=True), plot, page.get_by_label("pro-hht-amp")):
        expect(element).to_be_in_viewport(ratio=0.95)

    speech, egg, _ = synthetic_utterance
    upload_audio(page, tmp_path / "stereo.wav", np.column_stack([egg, speech]))
    expect(page.get_by_text("Pick one under Channel")).to_be_visible()
    expect(plot).to_be_hidden()
    page.get_by_label("Channel").select_option("1")
    expect(page.get_by_text("stereo.wav, channel 1 (2.0 s)")).to_be_visible()
    upload_audio(page, tmp_path / "mono.wav", speech)
    expect(page.get_by_text("mono.wav (2.0 s)")).to_be_visible()
    wait_for_full_range(page, 2)
    zoom_in(page)

    with page.expect_download() as download:
        page.locator("a[download='mono_neural.csv']").click()
    download.value.save_as(tmp_path / "neural.csv")
    expected = eggpro.track_pitch(speech, sr=16000)
    np.testing.assert_allclose(eggpro.PitchTrack.load(tmp_path / "neural.csv").f0, expected.f0, atol=0.01)

    expect(plot.locator(".legendtext")).to_have_text(["neural", "swipe", "Closures"])
    expect(plot.locator(".modebar-btn[data-title*=Share]")).to_have_count(0)
    with page.expect_download() as download:
        plot.locator(".modebar-btn[data-title^=Download]").click()
    assert download.value.suggested_filename == "mono.png"
    download.value.save_as(tmp_path / "mono.png")


def test_explorer_replaces_results_with_progress_during_large_upload(page, tmp_path, synthetic_utterance):
    player = page.locator(".jp-OutputArea audio")
    player.evaluate("player => { player.loop = true; player.muted = true; return player.play(); }")
    page.evaluate(SUSPEND_UPLOAD)
    samples = soxr.resample(np.tile(synthetic_utterance[0], 15), 16000, 96000)
    upload_audio(page, tmp_path / "large.wav", samples, 96000)
    assert (tmp_path / "large.wav").stat().st_size > 11e6

    expect(page.get_by_text("Uploading large.wav: 18%")).to_be_visible()
    expect(page.locator(PLOT)).to_be_hidden()
    expect(page.locator(".jp-OutputArea a[download]")).to_have_count(0)
    expect(player).to_have_js_property("paused", True)

    page.evaluate("resumeUpload()")
    expect(page.get_by_text("large.wav (30.0 s)")).to_be_visible()
    expect(page.locator(PLOT)).to_be_visible()
    wait_for_full_range(page, 30)


def test_explorer_resets_axes_to_current_recording(page, tmp_path, synthetic_utterance):
    upload_audio(page, tmp_path / "longer.wav", np.tile(synthetic_utterance[0], 2))
    wait_for_full_range(page, 4)
    zoom_in(page)
    page.locator(".modebar-btn[data-title='Reset axes']").click()
    wait_for_full_range(page, 4)
    zoom_in(page)
    page.evaluate(FREEZE_CLOCK)
    page.locator(f"{PLOT} .nsewdrag").first.dblclick()
    page.evaluate("restoreClock()")
    wait_for_full_range(page, 4)
    wait_for_plot(page, "String(plot.layout.yaxis.range) === '0,500'")

    page.locator(".modebar-btn[data-title='Pan']").click()
    page.locator(".modebar-btn[data-title='Zoom in']").click()
    wait_for_plot(page, f"{WAVEFORM}[0].x > 0.9")
    expect(page.locator(".modebar-btn.active[data-title='Pan']")).to_be_attached()  # an update keeps the drag mode
    page.locator(".modebar-btn[data-title='Zoom']").click()


def test_explorer_restores_figure_after_reload(page, tmp_path, synthetic_utterance):
    with page.expect_response(lambda response: response.request.method == "PUT" and "/contents/" in response.url):
        page.keyboard.press("Control+s")
    page.reload()
    page.locator(f"{PLOT} .hm image").wait_for(state="attached")
    expect(page.locator(f"{PLOT} .legendtext")).to_have_text(["neural", "swipe", "True F0", "Closures"])
    wait_for_full_range(page, 2.5)

    upload_audio(page, tmp_path / "reloaded.wav", synthetic_utterance[0])
    wait_for_full_range(page, 2)
    expect(page.locator(f"{PLOT} .ytick").last).to_have_text("400")
    wait_for_plot(page, "String(plot.layout.yaxis.range) === '0,500'")


def test_explorer_fits_narrow_window(page):
    page.set_viewport_size({"width": 1024, "height": 768})
    wait_for_plot(page, "plot.layout.width < 450 && plot.layout.width === plot.clientWidth")
    page.locator(PLOT).evaluate("plot => plot.scrollIntoView()")
    links = page.locator(".jp-OutputArea a[download]")
    expect(links).to_have_count(6)
    for element in (page.locator(f"{PLOT} .main-svg").first, *links.all()):
        expect(element).to_be_in_viewport(ratio=0.99)
