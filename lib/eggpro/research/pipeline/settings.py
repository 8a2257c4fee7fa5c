"""The schema of a profile in `params.yaml`. Pydantic reports each unknown key and invalid value by name.

A field of type `Options` holds the arguments of a class or function, which validates them when its stage runs.
"""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, field_validator

from eggpro.research import SPLITS, Split

Fraction = Annotated[float, Field(ge=0, le=1)]  # also a probability
Range = tuple[float, float]  # the bounds of a random value
Options = dict[str, Any]
ComparisonPart = Literal["tuning", "conditions", "clean", "telephone", "singing", "creak", "noisy"]
SearchGrids = dict[str, dict[str, list[Any]]]  # by the name of the grid, the candidate values of each setting


class CheckedSettings(BaseModel):
    """An immutable model that rejects unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class DataSettings(CheckedSettings):
    """The section `data`: the corpora and noises. Each entry has a `reader`, and that reader's arguments."""

    corpora: dict[str, Options]
    noise: Options
    root: Path | None = None  # the base of each relative `path`, and of local copies of public corpora
    splits: tuple[Split, ...] = SPLITS  # of the public corpora and noises
    training_room_count: NonNegativeInt = 150  # simulated near-field rooms

    def resolve_path(self, path: str | Path) -> Path:
        """Return the location of an entry's `path`, which is relative to `root`."""
        return (self.root or Path()).expanduser() / Path(path).expanduser()

    def find_local_copy(self, name: str) -> Path | None:
        """Return `root/<name>`, or None if the public corpus `name` has to be downloaded."""
        if self.root is None:
            return None
        if not self.root.expanduser().is_dir():
            raise FileNotFoundError(f"data.root must be a directory, or null to download; got {self.root}.")
        return self.resolve_path(name).absolute() if self.resolve_path(name).is_dir() else None


class CodecsSection(CheckedSettings):
    """The section `codecs`: the training of EGGCodec's variants."""

    corpora: list[str]
    exclude_pattern: str | None = None  # a regular expression for the IDs of utterances to exclude
    validation_utterances: PositiveInt
    pseudo_labelled: dict[str, PositiveInt] = {}  # by corpus, the utterances whose EGG `teacher` predicts
    teacher: Path | None = None
    settings: Options = {}  # `CodecSettings` of the variant Optimal
    variants: dict[str, Options]  # the differences from `settings`


class DcnnSection(CheckedSettings):
    """The section `baselines.dcnn`."""

    corpora: list[str]
    settings: Options = {}  # `DcnnSettings`


class Wav2F0Section(CheckedSettings):
    """The section `baselines.wav2f0`."""

    corpora: list[str]
    layers: list[NonNegativeInt] = [0]  # of wav2vec 2.0; one head is trained on each
    settings: Options = {}  # `HeadSettings`


class BaselinesSection(CheckedSettings):
    """The section `baselines`: the networks that the papers compare their methods with."""

    dcnn: DcnnSection
    wav2f0: Wav2F0Section


class EggCodecSection(CheckedSettings):
    """The section `eggcodec`: the evaluation of EGGCodec."""

    validation: list[str]
    validation_utterances: PositiveInt
    pitch_corpus: str
    utterances: PositiveInt | None  # null is all
    egg_corpora: list[str]
    crepe: Literal["tiny", "full"]
    examples: dict[str, Options]  # for the figures: `corpus`, `id` and `start_s`


class ProTrackersSection(CheckedSettings):
    """The section `pro.trackers`: PRO applied to trackers that are not in the paper."""

    utterances: PositiveInt | None  # of each corpus; null is all
    snrs_db: list[int | float]  # besides clean speech
    options: dict[Literal["Praat", "pYIN", "SwiftF0", "eggpro"], Options]  # by tracker, the arguments of `run_tracker`


class ProSection(CheckedSettings):
    """The section `pro`: the evaluation of PRO."""

    settings: Options  # `eggpro.pitch.systems.Settings`; a setting that is given here is not tuned
    validation: list[str]
    validation_utterances: PositiveInt
    trial_counts: list[PositiveInt]  # EEMD ensemble sizes for the sensitivity analysis
    corpora: list[str]
    utterances: PositiveInt | None  # null is all
    snrs_db: list[int | float]
    trackers: ProTrackersSection
    scheduler: str | None = None  # the address of a Dask scheduler

    @field_validator("snrs_db")
    @classmethod
    def _require_zero_db(cls, snrs_db: list[float]) -> list[float]:
        if 0 not in snrs_db:
            raise ValueError(f"snrs_db must include 0, at which the modes are scored; got {snrs_db}.")
        return snrs_db


class TrainingRound(CheckedSettings):
    """One item of `shipped.rounds`: its differences from `shipped.tracker` and from `shipped.egg`."""

    tracker: Options = {}
    egg: Options = {}


class ShippedSection(CheckedSettings):
    """The section `shipped`: the training of the pitch tracker and the EGG network."""

    corpora: list[str]
    validation: list[str]
    tracker: Options  # `TrackerSettings`
    egg: Options  # `EggSettings`
    rounds: tuple[TrainingRound, TrainingRound, TrainingRound]  # one for each stage; each continues the one before
    ablation_budget: Options = {}  # the differences of every ablation from `tracker`
    ablations: dict[str, Options] = {}


class BeyondSection(CheckedSettings):
    """The section `beyond`: the comparison of all trackers."""

    validation: dict[str, PositiveInt]  # the utterance count by corpus
    corpora: list[str]
    singing: list[str] = []
    creak: list[str] = []
    slow: dict[str, dict[ComparisonPart, NonNegativeInt]] = {}  # the maximum utterance count, by tracker and part


class SearchSection(CheckedSettings):
    """The top-level section `search`: the values that each scoring stage tries on validation speakers."""

    eggcodec: SearchGrids
    pro: SearchGrids
    beyond: SearchGrids
