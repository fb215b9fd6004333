"""Tells what kind each of a folder's files is."""

from pathlib import Path

from magika import Magika

from tests.apps.job import Results, run_job


def job(inputs: Path) -> Results:
    found = Magika().identify_paths(sorted(inputs.iterdir()))
    return {
        "labels": [str(each.output.label) for each in found],
        "scores": [each.score for each in found],
    }


if __name__ == "__main__":
    run_job(job)
