"""Embeds passages with MiniLM."""

from pathlib import Path

from fastembed import TextEmbedding

from tests.apps.job import Results, run_job


def job(inputs: Path, parallel: int | None = None) -> Results:
    model = TextEmbedding(
        "sentence-transformers/all-MiniLM-L6-v2",
        cache_dir=str(inputs),
        specific_model_path=str(inputs / "model"),
        local_files_only=True,
    )
    passages = (inputs / "passages.txt").read_text().splitlines()
    return {"embeddings": list(model.embed(passages, batch_size=32, parallel=parallel))}


if __name__ == "__main__":
    run_job(job)
