"""Run the jobs of a sweep, one model after another."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import filelock

from cxr_tasks.core.errors import SetupError
from cxr_tasks.sweeps.job import Job

logger = logging.getLogger(__name__)


def run(jobs: Sequence[Job]) -> None:
    """Run each job. Put off a model that another sweep is running, so that they share the work."""
    put_off = [job for job in jobs if not _ran(job, wait=False)]
    for job in put_off:
        logger.info("%s: waiting for another job that is running it.", job.model.name)
        _ran(job, wait=True)


def _ran(job: Job, *, wait: bool) -> bool:
    with _carrying_on(job):
        job.folder.make()
        try:
            held = job.folder.generation_lock(job.shard).acquire(blocking=wait)
        except filelock.Timeout:
            return False
        with held:
            with job.folder.results_lock():
                job.tidy()
            with _carrying_on(job):
                job.generate()
            with job.folder.results_lock():
                job.tidy()  # again, as a job with other settings may have been here meanwhile
                job.score()
    return True


@contextmanager
def _carrying_on(job: Job) -> Iterator[None]:
    try:
        yield
    except (SetupError, OSError) as error:
        job.failures.append(str(error))
        logger.error("%s failed. %s", job.model.name, error)
