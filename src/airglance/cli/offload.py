"""`airglance offload`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import airglance
from airglance.cli import options
from airglance.cli.output import complain, count, progress_bars, say
from airglance.core.errors import SettingsError

if TYPE_CHECKING:
    from airglance.study.asking import Row

Specs = list[str] | None

_SCORES = {"iou": "IoU", "map50": "mAP@.5", "map": "mAP@.5:.95"}


def run(
    photos: Annotated[Path, typer.Argument(help="A photo, or a folder, which may hold labels.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The report's folder.")] = Path(
        "offloaded"
    ),
    link: Annotated[str, typer.Option(metavar="SPEC", help="Such as nr:snr_db=3.")] = "nr",
    send: Annotated[
        Specs, typer.Option(metavar="SPEC", help="patches, raw, codec or own. Repeat for more.")
    ] = None,
    restore: Annotated[
        Specs,
        typer.Option(metavar="SPEC", help="Such as soft, nr-net, median or none. Repeat for more."),
    ] = None,
    task: Annotated[str, typer.Option(metavar="SPEC", help="segment, detect or none.")] = "segment",
    slots: Annotated[
        float | None, typer.Option(help="A photo's mean airtime, in slots or packets.")
    ] = None,
    deadline_ms: Annotated[
        float | None, typer.Option(help="A photo's longest time on the air; coding is not counted.")
    ] = None,
    symbols_a_pixel: Annotated[
        str | None,
        typer.Option(metavar="N", help="Compare your own coder with a codec, at this many: 1/4."),
    ] = None,
    bandwidth_ratio: Annotated[
        str | None, typer.Option(metavar="N", help="The same for each colour of a pixel: 1/12.")
    ] = None,
    snr_db: options.Snrs = None,
    doppler_hz: Annotated[
        str | None, typer.Option(metavar="N,N...", help="Doppler shifts, at the link's SNR.")
    ] = None,
    pictures: Annotated[bool, typer.Option(help="Write each picture, mask and box.")] = True,
    seed: options.Seed = 0,
    repeats: Annotated[int, typer.Option(help="Send each photo so often, with new luck.")] = 1,
    cluster: options.Cluster = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Send photos over a link, restore them, segment or detect, and write a report."""
    airglance.open_link(link)  # What is misspelt is refused before the slow imports.
    from airglance.offload.registry import open_restorer, open_sender

    _ = [*map(open_sender, send or ()), *map(open_restorer, restore or ())]
    from airglance.study.offloading.plan import ratio
    from airglance.study.offloading.report import caution, label, state
    from airglance.study.offloading.run import offload

    if bandwidth_ratio and symbols_a_pixel:
        raise SettingsError("give --symbols-a-pixel or --bandwidth-ratio, not both")
    with _stoppable(output), options.placed(cluster), progress_bars() as progress:
        done = offload(
            photos,
            output,
            link=link,
            send=send or (),
            restore=restore or (),
            task=task,
            slots=slots,
            deadline_ms=deadline_ms,
            symbols_a_pixel=3 * ratio(bandwidth_ratio) if bandwidth_ratio else symbols_a_pixel,
            snr_db=snr_db or (),
            doppler_hz=doppler_hz or (),
            pictures=pictures,
            seed=seed,
            repeats=repeats,
            overwrite=overwrite,
            progress=progress,
            on_photo=lambda row: say(True, row) if as_json else None,
        )
    if not as_json:
        first = done.rows[0]
        lines = [f"{label(row)} over {state(row)}: {_figures(row)}" for row in done.rows]
        again = f" sent {repeats} times" * (repeats > 1)
        each = f"Of {count(first['photos'], 'photo')}{again}, each with its own luck."
        lines.append(each + " In brackets, 95% intervals." * (first["psnr_db_low"] is not None))
        lines += filter(None, [caution(first)])
        if deadline_ms:
            lines.append(
                f"The deadline of {deadline_ms:g} ms is for the air alone, not for coding."
            )
        if scores := _scores(done.clean):
            labelled = done.clean["against"] == "labels"
            agreed = "With no labels, the task is scored by its answer on the clean photo."
            lines.append(f"With no link: {', '.join(scores)}" if labelled else agreed)
        say(False, {}, *lines, f"The report is {done.path}")
    if done.skipped:
        raise typer.Exit(1)


@contextmanager
def _stoppable(output: Path) -> Iterator[None]:
    from airglance.study.offloading.outputs import UNFINISHED

    try:
        yield
    except KeyboardInterrupt:
        kept = (output / UNFINISHED).exists()
        complain("stopped: the same command carries on" if kept else "stopped with no photo done")
        raise


def _figures(row: "Row") -> str:
    from airglance.study.offloading.report import coding, duration

    psnr = f"PSNR {row['psnr_db']:.2f} dB{_interval(row, 'psnr_db', 1)}"
    if row["psnr_db_low"] is not None:
        psnr += f" (median {row['median_psnr_db']:.1f}, worst {row['worst_psnr_db']:.1f})"
    sent = f"{row['slots']:.1f} {'slots' if row['link'] == 'nr' else 'packets'}"
    sent += f" and {duration(row['elapsed_s'])}"
    cost = sent if row["airtime_s"] else f"{row['symbols']:,.0f} symbols"
    times = [
        f"{duration(row[f'{step}_ms'] / 1000)} to {step}"
        for step in ("encode", "decode", "restore")
        if (row[f"{step}_ms"] or 0) >= 0.5
    ]
    notes = coding(row), f"{row['lost']:.0%} damaged" * (row["lost"] >= 0.005), ", ".join(times)
    return "; ".join((", ".join((psnr, *_scores(row))) + f" in {cost}", *filter(None, notes)))


def _scores(row: "Row") -> list[str]:
    return [
        f"{title} {row[name]:.3f}{_interval(row, name, 2)}"
        for name, title in _SCORES.items()
        if row[name] is not None
    ]


def _interval(row: "Row", name: str, digits: int) -> str:
    low, high = row.get(f"{name}_low"), row.get(f"{name}_high")
    return "" if low is None else f" [{low:.{digits}f}, {high:.{digits}f}]"
