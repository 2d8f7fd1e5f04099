"""Runs a command, and kills it outright inside one stage: as it is about to save something, or else at its end."""

import os
import signal
import sys
from functools import wraps

from visual_explica.cli import main
from visual_explica.core.database import Database
from visual_explica_flows import stages


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def doomed(step):
    @wraps(step)
    def run(*arguments, **options):
        os.fsync = Database.write = die
        step(*arguments, **options)
        die()

    return run


if __name__ == "__main__":
    target, unrecorded = sys.argv.pop(1), stages.unrecorded
    stages.unrecorded = lambda name, step, **options: unrecorded(
        name, doomed(step) if name == target else step, **options
    )
    if target == "make-shard":
        from visual_explica_flows.tasks import make_shard

        make_shard.fn = doomed(make_shard.fn)
    main()
