import io
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import matplotlib
from threadpoolctl import OpenBLASController, threadpool_info, threadpool_limits

import lmpick as lp


def blas_settings():
    return [
        library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"
    ]


def test_overlapping_fits_leave_blas_as_it_was(rows):
    class Gate(ThreadPoolExecutor):
        """Holds a fit in the middle of its first pass."""

        def __init__(self):
            super().__init__(1)
            self.reached, self.opened = threading.Event(), threading.Event()

        def submit(self, task):
            if task is not int:
                self.reached.set()
                self.opened.wait(20)
            return super().submit(task)

    lp.fit("y ~ a", rows)  # loads the libraries
    with ThreadPoolExecutor(2) as pool, Gate() as first, Gate() as second:
        limit = threadpool_limits(2, "blas")
        getattr(OpenBLASController, "clear_controlling_thread", int)()  # new in version 3.8
        before, fits = blas_settings(), []
        for gate in (first, second):
            fits.append(pool.submit(lp.fit, "y ~ a", rows, executor=gate))
            assert gate.reached.wait(20)
        for gate, fit in zip((first, second), fits, strict=True):
            gate.opened.set()
            fit.result()
        after = blas_settings()
    limit.restore_original_limits()
    assert after == before


def test_pictures_from_two_threads_leave_the_settings_alone(rows):
    class Slow(io.BytesIO):
        def write(self, data):
            if not writing.is_set() or threading.current_thread() is not first:
                writing.set()
                time.sleep(0.3 if threading.current_thread() is first else 0.1)
            return super().write(data)

    one, other = (lp.fit("y ~ a", rows).plot("coefficients") for _ in range(2))
    writing = threading.Event()
    first = threading.Thread(target=lambda: one.savefig(Slow(), format="png", dpi=20))
    with matplotlib.rc_context({"font.size": 31}):
        first.start()
        assert writing.wait(20)
        other.savefig(Slow(), format="png", dpi=20)
        first.join()
        assert matplotlib.rcParams["font.size"] == 31
