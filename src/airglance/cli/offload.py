"""`airglance offload`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import airglance
from airglance.cli import options
from airglance.cli.output import count, progress_bars, say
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
        float | None, typer.Option(help="Nothing of a photo is sent after this long.")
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
    cluster: options.Cluster = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Send photos over a link, restore them, segment or detect, and write a report."""
    airglance.open_link(link)  # What is misspelt is refused before the slow imports.
    from airglance.offload.registry import open_restorer, open_sender

    _ = [*map(open_sender, send or ()), *map(open_restorer, restore or ())]
    from airglance.study.offloading.plan import ratio
    from airglance.study.offloading.report import label, state
    from airglance.study.offloading.run import offload

    if bandwidth_ratio and symbols_a_pixel:
        raise SettingsError("give --symbols-a-pixel or --bandwidth-ratio, not both")
    with options.placed(cluster), progress_bars() as progress:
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
            overwrite=overwrite,
            progress=progress,
            on_photo=lambda row: say(True, row) if as_json else None,
        )
    if not as_json:
        lines = [f"{label(row)} over {state(row)}: {_figures(row)}" for row in done.rows]
        lines.append(f"Of {count(done.rows[0]['photos'], 'photo')}, each with its own luck.")
        if scores := _scores(done.clean):
            labelled = done.clean["against"] == "labels"
            agreed = "With no labels, the task is scored by its answer on the clean photo."
            lines.append(f"With no link: {', '.join(scores)}" if labelled else agreed)
        say(False, {}, *lines, f"The report is {done.path}")
    if done.skipped:
        raise typer.Exit(1)


def _figures(row: "Row") -> str:
    from airglance.study.offloading.report import duration

    sent = f"{row['slots']:.1f} {'slots' if row['link'] == 'nr' else 'packets'}"
    sent += f" and {duration(row['elapsed_s'])}"
    damaged = f"; {row['lost']:.0%} damaged" * (row["lost"] >= 0.005)
    cost = sent if row["airtime_s"] else f"{row['symbols']:,.0f} symbols"
    return ", ".join((f"PSNR {row['psnr_db']:.2f} dB", *_scores(row))) + f" in {cost}{damaged}"


def _scores(row: "Row") -> list[str]:
    return [f"{title} {row[name]:.3f}" for name, title in _SCORES.items() if row[name] is not None]
