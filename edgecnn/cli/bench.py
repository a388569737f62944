from typing import TYPE_CHECKING, Annotated

from typer import Context, Exit, Option

from edgecnn.cli import options
from edgecnn.cli.terminal import JsonOption, VerboseOption, command, messages, print_json, print_table, results
from edgecnn.cli.verdicts import PARITY_FAILED

if TYPE_CHECKING:
    from edgecnn.commands.bench import Timing
    from edgecnn.commands.cuda_check import CudaCheck


def bench(
    context: Context,
    files: options.Files,
    batch_size: Annotated[list[int], Option(help="May be repeated.")] = [1, 64],  # noqa: B006
    threads: Annotated[list[int], Option(help="May be repeated.")] = [1, 2],  # noqa: B006
    seconds: Annotated[float, Option(help="How long to measure each figure.")] = 0.5,
    provider: options.Provider = "cpu",
    as_json: JsonOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Measure files' size, load time, latency, throughput and memory. On CUDA, check placement and parity too."""
    import edgecnn
    from edgecnn.metrics.scores import figures_of

    with command(verbose):
        timings = edgecnn.bench(**options.of(context))
    columns = [column for timing in timings for column in (timing, timing.on_cpu) if column]
    if as_json:
        print_json(figures_of(timings))
    else:
        _show_table(columns)
    if any(column.busy for column in columns):
        messages.print(
            "Warning: the machine was busy, so these times are too long. Run it again on an idle machine.",
            style="yellow",
        )
    checks = {timing.path: timing.cuda for timing in timings if timing.cuda}
    for path, check in checks.items():
        (messages if as_json else results).print(f"{path} on CUDA: {check.verdict}. {check.reason}")
    if any(check.verdict == "fail" for check in checks.values()):
        raise Exit(PARITY_FAILED)


def _show_table(timings: "list[Timing]") -> None:
    from edgecnn.parity.reports import size_text

    columns = [
        {
            "": str(timing.path),
            "Runs on": timing.provider,
            "Size": size_text(timing.bytes),
            "Start-up, to the first answer": f"{timing.load_seconds * 1e3:,.0f} ms",
            "Memory added by start-up": size_text(timing.memory_bytes),
            "Latency, median": f"{timing.median_latency * 1e6:,.1f} us",
            "Latency, p99": f"{timing.p99_latency * 1e6:,.1f} us",
        }
        | {
            f"Images a second: batch {rate.batch_size}, threads {rate.threads}": f"{rate.images_per_second:,.0f}"
            for rate in timing.throughput
        }
        | (_cuda_rows(timing.cuda) if timing.cuda else {})
        for timing in timings
    ]
    rows = dict.fromkeys(row for column in columns for row in column)
    print_table([(row, *(column.get(row, "") for column in columns)) for row in rows])


def _cuda_rows(check: "CudaCheck") -> dict[str, str]:
    difference = check.largest_difference
    return {
        "Ops on the GPU": f"{sum(check.ops_on_gpu.values()):,}",
        "Ops left to the CPU": ", ".join(f"{count} {op}" for op, count in check.ops_on_cpu.items()) or "none",
        "Largest difference from the CPU": "not finite" if difference is None else f"{difference:.1e}",
    }
