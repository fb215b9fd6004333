"""The results for speech and language models, as Markdown tables."""

from tests.benchmarks.race.results import DecoderRow
from tests.benchmarks.race.runners import ONNX_RUNTIME, STROP
from tests.benchmarks.race.tables import number, ratio, table

BOTH = (STROP, ONNX_RUNTIME)


def decoder_sections(rows: list[DecoderRow]) -> list[str]:
    times = table(
        ["model", "threads", "time of", *(f"{runtime}, ms" for runtime in BOTH), "speed"],
        (
            [
                row.model,
                str(row.threads),
                part,
                *(number(row.figures[runtime].ms[part]) for runtime in BOTH),
                ratio(speed),
            ]
            for row in rows
            for part, speed in row.speeds().items()
        ),
    )
    memory = table(
        [
            "model",
            "threads",
            *(f"{runtime}, MB" for runtime in BOTH),
            *(f"{runtime}, growth beside the cache" for runtime in BOTH),
        ],
        (
            [
                row.model,
                str(row.threads),
                *(number(row.figures[runtime].private_mb) for runtime in BOTH),
                *(ratio(row.figures[runtime].growth_mb) for runtime in BOTH),
            ]
            for row in rows
        ),
    )
    start_up = table(
        ["model", "threads", *(f"{runtime}, ms" for runtime in BOTH), "peer's over Strop's"],
        (
            [
                row.model,
                str(row.threads),
                *(number(row.figures[runtime].start_up_ms) for runtime in BOTH),
                ratio(row.start_up_lead()),
            ]
            for row in rows
        ),
    )
    tables = {"time": times, "start-up overhead": start_up, "private memory": memory}
    return [f"### Decoders: {title}\n\n{text}" for title, text in tables.items()]
