"""Embeds passages with MiniLM, in two worker processes."""

from functools import partial

from tests.apps.job import run_job
from tests.apps.jobs.fastembed_texts import job

if __name__ == "__main__":
    run_job(partial(job, parallel=2))
