"""The last stage: `python scripts/publish_results.py PROFILE`.

DVC caches only what git ignores, and deletes a stage's outputs before it runs. So the stages write below `work`,
and their results reach `results` and `figures` only when all have succeeded.
"""

import sys
from pathlib import Path

from compare_tables import report_differences

from eggpro.research.pipeline.profile import open_profile
from eggpro.util.files import copy_path, write_text


def copy_children(source: Path, target: Path) -> None:
    """Replace each file or directory in `target` that `source` also has, and keep the others."""
    for item in source.iterdir():
        copy_path(item, target / item.name)


if __name__ == "__main__":
    profile = open_profile(sys.argv[1])
    copy_children(profile.work_directory / "results", Path("results", profile.name))
    for part in (profile.work_directory / "figures").iterdir():
        copy_children(part, Path("figures", profile.name))
    if profile.checkpoints:
        report = report_differences(profile)
        write_text(Path("figures", profile.name, "differences.md"), report)
        print(report)
