from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edgecnn.cli import options
from edgecnn.cli.terminal import JsonOption, VerboseOption, command, print_json, print_table


def bench(
    files: Annotated[list[Path], Argument(help="The .tflite and .onnx files, from edgecnn or any other tool.")],
    batch_size: Annotated[list[int] | None, Option(help="May be repeated. Default: 1 and 64.")] = None,
    threads: Annotated[list[int] | None, Option(help="May be repeated. Default: 1 and 2.")] = None,
    seconds: Annotated[float, Option(help="How long to measure each figure.")] = 0.5,
    provider: options.Provider = "cpu",
    as_json: JsonOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Measure files' size, load time, latency, throughput and memory."""
    import edgecnn
    from edgecnn.metrics.scores import figures_of
    from edgecnn.parity.reports import size_text

    with command(verbose):
        timings = edgecnn.bench(
            files, batch_sizes=batch_size or (1, 64), threads=threads or (1, 2), seconds=seconds, provider=provider
        )
    if as_json:
        print_json(figures_of(timings))
        return
    columns = [
        {
            "": str(timing.path),
            "Size": size_text(timing.bytes),
            "Library, file and first answer": f"{timing.load_seconds * 1e3:,.0f} ms",
            "Memory that these add": size_text(timing.memory_bytes),
            "Latency, median": f"{timing.median_latency * 1e6:,.1f} us",
            "Latency, p99": f"{timing.p99_latency * 1e6:,.1f} us",
        }
        | {
            f"Images a second: batch {rate.batch_size}, threads {rate.threads}": f"{rate.images_per_second:,.0f}"
            for rate in timing.throughput
        }
        for timing in timings
    ]
    print_table([(row, *(column[row] for column in columns)) for row in columns[0]])
