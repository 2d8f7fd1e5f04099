import threading
import time

import pytest

from visual_explica.core.threads import CORES, in_parallel


@pytest.mark.skipif(CORES < 2, reason="needs two cores")
def test_no_work_is_still_running_after_an_error():
    has_begun, ended = threading.Event(), []

    def work(fails):
        if fails:
            has_begun.wait()
            raise OSError("The disk is full.")
        has_begun.set()
        time.sleep(0.1)
        ended.append(True)

    with pytest.raises(OSError, match="full"):
        in_parallel(work, [True, False])
    assert ended
