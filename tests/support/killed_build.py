"""Runs a command, and kills it outright inside one stage: as it is about to save something, or else at its end."""

import os
import signal
import sys
from functools import wraps

from visual_explica.core.cache import Cache
from visual_explica_flows import stages
from visual_explica_flows.cli import main


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    stage = getattr(stages, sys.argv.pop(1))
    step = stage.fn

    @wraps(step)
    def doomed(*arguments, **options):
        os.fsync = Cache.put = die
        step(*arguments, **options)
        die()

    stage.fn = doomed
    main()
