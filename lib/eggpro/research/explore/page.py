"""Define the widgets of `notebooks/explore.ipynb`."""

import base64
import json
import os
import tempfile
from collections.abc import Callable, Iterable
from html import escape
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import numpy as np

import eggpro
from eggpro.audio import SR, open_recording
from eggpro.channels import CHANNEL_HINT
from eggpro.decoding.decoder import AudioFile
from eggpro.formats import praat
from eggpro.formats.csv_writer import format_columns_csv
from eggpro.formats.tracks import format_pitch_tier, format_track_csv
from eggpro.reconstruction import Reconstruction
from eggpro.research.evaluation.conditions import PAPER_NOISES
from eggpro.research.explore.browser import ScriptWidget
from eggpro.research.explore.figure import COLOURS, SoundFigure
from eggpro.research.explore.sound import VOICE_F0_HZ, Sound
from eggpro.research.pipeline.profile import PARAMS_PATH
from eggpro.research.reporting.examples import encode_wav
from eggpro.track import PitchTrack
from eggpro.util.arrays import Floats

USER_RECORDING, AUTOMATIC_CHANNEL = "Your recording", "automatic"
MAX_DURATION_S = 60
MAX_UPLOAD_MB = 500
INITIAL_METHODS = ("neural", "swipe")
METHOD_DESCRIPTIONS = {
    "neural": "Our network, and the package's default",
    "eggcodec": "Closures of an EGG that a codec predicts",
    "pefac": "A comb filter on the log spectrum",
    "shr": "Harmonics against the spectrum between them",
    "swipe": "The sawtooth whose spectrum fits best",
    "hht-amp": "The period of the modes' amplitudes",
    "pro-shr": "shr, with PRO's octave correction",
    "pro-swipe": "swipe, with PRO's octave correction",
    "pro-hht-amp": "hht-amp, with PRO's octave correction",
}
CONTROL_LAYOUT = {"width": "100%", "margin": "2px 0"}
LABELLED_CONTROL = {"layout": CONTROL_LAYOUT, "style": {"description_width": "64px"}}
CHECKBOX_LAYOUT = {"height": "21px", "margin": "0", "flex": "0 0 115px"}
LINK_STYLE = "color:var(--jp-content-link-color);text-decoration:underline"


class Explorer(widgets.VBox):
    """An interactive view of the pitch, the modes and the reconstructed EGG of one recording.

    Attributes
    ----------
    speech : ndarray, shape (n_samples,)
        The signal that is plotted and played, with any added noise, at 16 kHz.
    tracks : dict of PitchTrack
        The track of each selected method, by name.
    egg : Reconstruction or None
        The reconstructed EGG, and its `closures` in seconds. None while a message replaces the figure.
    """

    def __init__(self) -> None:
        self.speech: Floats = np.zeros(0)
        self.tracks: dict[str, PitchTrack] = {}
        self.egg: Reconstruction | None = None
        self._file: tuple[Path, str] | None = None  # the path, and the name that messages show
        self._clean_sound: Sound | None = None
        self._sound: Sound | None = None

        noise_options = [("none", ""), *((name, name) for name in PAPER_NOISES)]
        self.source = widgets.Dropdown(options=[*VOICE_F0_HZ, USER_RECORDING], layout=CONTROL_LAYOUT)
        self.upload = UploadButton(self._select_upload, self._clear_results)
        self.path = widgets.Text(placeholder="or the path of a file", continuous_update=False, layout=CONTROL_LAYOUT)
        self.channel = widgets.Dropdown(options=[AUTOMATIC_CHANNEL], description="Channel", **LABELLED_CONTROL)
        self.noise = widgets.Dropdown(options=noise_options, description="Noise", **LABELLED_CONTROL)
        self.snr_db = widgets.IntSlider(5, -15, 30, description="SNR (dB)", continuous_update=False, **LABELLED_CONTROL)
        self.player = widgets.Audio(format="wav", autoplay=False, loop=False, layout=CONTROL_LAYOUT)
        self.message, self.downloads, self.figure = widgets.HTML(), widgets.HTML(), SoundFigure()
        self.methods = {
            name: widgets.Checkbox(name in INITIAL_METHODS, description=name, indent=False, layout=CHECKBOX_LAYOUT)
            for name in eggpro.METHODS
        }
        self._captions = {name: widgets.HTML(layout={"margin": "0"}) for name in self.methods}

        controls = [self.source, self.upload, self.path, self.channel, self.noise, self.snr_db, self.player]
        method_rows = [
            widgets.HBox([checkbox, self._captions[name]], layout={"overflow": "hidden"})
            for name, checkbox in self.methods.items()
        ]
        sidebar = widgets.VBox(
            [*controls, self.message, self.downloads], layout={"flex": "0 0 215px", "overflow": "hidden"}
        )
        self._figure_box = widgets.VBox([self.figure], layout={"flex": "1 1 0", "min_width": "0", "overflow": "hidden"})
        super().__init__([widgets.HBox([sidebar, self._figure_box]), *method_rows])

        self.path.observe(self._select_path, "value")
        for control in (self.source, self.channel):
            control.observe(self._load_sound, "value")
        for control in (self.noise, self.snr_db):
            control.observe(self._mix_noise, "value")
        for control in self.methods.values():
            control.observe(self._show_results, "value")
        self._load_sound()

    def _select_path(self, _: Any) -> None:
        """Load the file that the text box names. Quotes, which a file manager adds to a copied path, are ignored."""
        if name := self.path.value.strip().strip("\"'"):
            self._select_file(_resolve_path(name), name)

    def _select_upload(self, path: Path, name: str) -> None:
        """Clear the text box, and load the uploaded copy `path` of the file `name`."""
        self.path.value = ""
        self._select_file(path, name)

    def _select_file(self, path: Path, name: str) -> None:
        """Reset the controls of the previous file, and load `path`."""
        self._file = None  # resetting the controls triggers `_load_sound`, which must not read the previous file
        self.channel.value, self.source.value = AUTOMATIC_CHANNEL, USER_RECORDING
        self._file = path, name
        self._load_sound()

    def _load_sound(self, _: Any = None) -> None:
        """Synthesise or read the selected source, and update the page."""
        self._clear_results("Working...")
        if self.source.value != USER_RECORDING:
            self._clean_sound = Sound.synthesise(self.source.value)
        elif self._file is None:
            self._clear_results("Upload a recording, or give its path.")
        else:
            self._read_file(*self._file)
        self.channel.disabled = self.source.value != USER_RECORDING
        self._mix_noise(keep_zoom=False)

    def _read_file(self, path: Path, name: str) -> None:
        """Read the selected channel of `path`, or show the error."""
        channel = None if self.channel.value == AUTOMATIC_CHANNEL else self.channel.value
        try:
            if channel is None:
                with AudioFile.open(str(path)) as file:
                    self.channel.options = [AUTOMATIC_CHANNEL, *range(file.channels)]
            recording = open_recording(path, channel=channel, max_duration_s=MAX_DURATION_S, operation_name="this page")
            title, file_stem = Path(name).name, Path(name).stem
            if channel is not None:
                title, file_stem = f"{title}, channel {channel}", f"{file_stem}_channel{channel}"
            self._clean_sound = Sound(title, file_stem, recording.read_samples(SR))
        except (OSError, ValueError) as error:
            self._clear_results(str(error).replace(str(path), name).replace(CHANNEL_HINT, "Pick one under Channel."))

    def _mix_noise(self, _: Any = None, *, keep_zoom: bool = True) -> None:
        """Add the selected noise to the clean sound, and update the page."""
        self.snr_db.disabled = not self.noise.value
        if (sound := self._clean_sound) is None:
            return
        self._sound = sound.add_noise(self.noise.value, self.snr_db.value) if self.noise.value else sound
        self.speech = self._sound.speech
        self.player.value = encode_wav(self.speech)
        self._show_results(keep_zoom=keep_zoom)

    def _show_results(self, _: Any = None, *, keep_zoom: bool = True) -> None:
        """Run the selected methods, and update the figure, the captions and the download links."""
        if (sound := self._sound) is None:
            return
        self.message.value = _format_paragraph("Working...")
        self.tracks = {name: sound.track_pitch(name) for name, checkbox in self.methods.items() if checkbox.value}
        self.egg = sound.egg
        self.figure.show_sound(sound, self.tracks, keep_zoom=keep_zoom)
        self._figure_box.layout.visibility = self.player.layout.visibility = "visible"
        self._update_captions()
        closures = self.egg.closures
        csv_chunks = format_columns_csv({"time_s": closures})
        praat_chunks = praat.format_point_process(closures, sound.duration_s)
        links = _format_links(f"{sound.file_stem}_closures", csv_chunks, praat_chunks, "PointProcess")
        self.downloads.value = f"{len(closures)} closures: {links}"
        self.message.value = _format_paragraph(f"{sound.name} ({sound.duration_s:.1f} s).")

    def _update_captions(self) -> None:
        """Show each method's colour and description, and the error and download links of its track."""
        for name, caption in self._captions.items():
            text = f'<b style="color:{COLOURS[name]}">■</b> {METHOD_DESCRIPTIONS.get(name, "")}'
            if (sound := self._sound) and (track := self.tracks.get(name)) is not None:
                if sound.reference:
                    text += f". <b>Gross error {eggpro.score(sound.reference, track).ge:.0%}</b>"
                file_stem = f"{sound.file_stem}_{name}"
                text += " " + _format_links(file_stem, format_track_csv(track), format_pitch_tier(track), "PitchTier")
            caption.value = f'<div style="line-height:21px">{text}</div>'

    def _clear_results(self, message: str) -> None:
        """Replace the results of the previous recording with `message`."""
        self._clean_sound = self._sound = self.egg = None
        self.speech, self.tracks, self.downloads.value = np.zeros(0), {}, ""
        self._figure_box.layout.visibility = self.player.layout.visibility = "hidden"
        self.player.value = b""  # a hidden player would keep playing
        self._update_captions()
        self.message.value = _format_paragraph(message)


class UploadButton(ScriptWidget):
    """A button that uploads a file in chunks. Only the last file is kept.

    ipywidgets' `FileUpload` sends a file as one message, which JupyterLab drops if it exceeds 10 MiB.

    Parameters
    ----------
    on_success : callable
        Called with the path of the uploaded copy and the name of the original.
    on_status : callable
        Called with a message that gives the progress of an incomplete upload, or an error.
    """

    _esm = Path(__file__).with_name("upload.js").read_text(encoding="utf-8")  # anywidget's documented hook

    def __init__(self, on_success: Callable[[Path, str], None], on_status: Callable[[str], None]) -> None:
        super().__init__()
        self._on_success, self._on_status = on_success, on_status
        self._directory = tempfile.TemporaryDirectory()
        self._upload_id = None
        self.on_msg(self.receive_chunk)

    def receive_chunk(self, _: Any, header: dict[str, Any], buffers: list[memoryview]) -> None:
        """Append a chunk from `upload.js` to the file, and then request the next one or finish the upload."""
        name, partial_path = header["name"], Path(self._directory.name, "partial")
        if header["size"] > MAX_UPLOAD_MB * 1e6:
            self._on_status(
                f"{name}: the file size must be at most {MAX_UPLOAD_MB} MB; got {header['size'] / 1e6:.0f} MB."
            )
            return
        if header["start"] == 0:
            self._upload_id = header["uploadId"]
            partial_path.write_bytes(b"")
        if header["uploadId"] != self._upload_id:  # a later upload has superseded this one
            return
        with partial_path.open("ab") as file:
            file.writelines(buffers)
        if (received_bytes := partial_path.stat().st_size) < header["size"]:
            self._on_status(f"Uploading {name}: {received_bytes / header['size']:.0%}")
            self.json_store.value = json.dumps({"uploadId": self._upload_id, "nextStart": received_bytes})
        else:
            self._on_success(partial_path.replace(partial_path.with_name("upload")), name)


def _resolve_path(name: str) -> Path:
    """Resolve `name` against the project's root, or else against the working directory.

    Unlike their counterparts in `pathlib`, the functions of `os.path` accept an unknown user and an overlong name.
    """
    path, working_directory = os.path.expanduser(name), Path.cwd()  # noqa: PTH111
    directories = [working_directory, *working_directory.parents]
    root = next((directory for directory in directories if (directory / PARAMS_PATH).exists()), working_directory)
    return (root if os.path.exists(root / path) else working_directory) / path  # noqa: PTH110


def _format_paragraph(text: str) -> str:
    """Escape `text` as HTML. Each `$` gets its own element, or JupyterLab would typeset a formula between two."""
    html = escape(text).replace("$", "<span>$</span>")
    return f'<div style="line-height:1.3;overflow-wrap:anywhere">{html}</div>'


def _format_links(file_stem: str, csv_chunks: Iterable[str], praat_chunks: Iterable[str], praat_extension: str) -> str:
    """Return the HTML links to a result's CSV and Praat files, which wrap to the next line together."""
    csv_link = _format_link("CSV", f"{file_stem}.csv", csv_chunks)
    return f"{csv_link}&nbsp;{_format_link('Praat', f'{file_stem}.{praat_extension}', praat_chunks)}"


def _format_link(label: str, file_name: str, chunks: Iterable[str]) -> str:
    """Return an HTML link that downloads the text `chunks` as `file_name`."""
    url = "data:application/octet-stream;base64," + base64.b64encode("".join(chunks).encode()).decode()
    return f'<a download="{escape(file_name)}" style="{LINK_STYLE}" href="{url}">{label}</a>'
