"""What the tests of the report share."""

import os
import time

from rfcheck.checking.stored import Record
from rfcheck.studies.report.jobs import Job


def contents(folder):
    """Every file under a folder, with its bytes."""
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Done(Record):
    number: int
    process: int


def numbered_jobs(parent, signal, helper_dies=False):
    """Three long jobs. The parent's first waits until the last is begun, or the helper dies, so helpers get two."""

    def work(number):
        if os.getpid() != parent:
            print("noise on standard output")
            if helper_dies or number == 0:
                signal.touch()
            if helper_dies:
                os._exit(1)
        deadline = time.monotonic() + 60
        while os.getpid() == parent and not signal.exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        return Done(number=number, process=os.getpid())

    return [Job(f"job {number}", 100 + number, lambda number=number: work(number)) for number in range(3)]
