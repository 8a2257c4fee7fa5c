"""Wrap a training stage: `python scripts/train_or_copy.py STAGE PROFILE COMMAND...`.

A profile with `checkpoints` trains nothing. It gets a copy of the stage's checkpoints and curves from that directory,
and of the stored notebook. A round that only leads to a later one gives it an empty directory. For any other profile
this runs COMMAND.
"""

import os
import shutil
import sys

from eggpro.research.pipeline.profile import open_profile
from eggpro.research.pipeline.stages import read_stages
from eggpro.util.files import copy_path

if __name__ == "__main__":
    stage_name, profile_name, *command = sys.argv[1:]
    stage, profile = read_stages()[stage_name], open_profile(profile_name)
    if profile.checkpoints is None:
        os.execvp(command[0], command)
    for name in stage.results:
        if name.startswith("rounds/"):
            profile.make_output_path(name).mkdir(exist_ok=True)
        else:
            copy_path(profile.checkpoints / name, profile.make_output_path(name))
            print(f"Copied {profile.checkpoints / name}")
    input_notebook, output_notebook = (argument for argument in command if argument.endswith(".ipynb"))
    shutil.copy(input_notebook, output_notebook)
