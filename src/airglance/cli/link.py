"""`airglance link`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import airglance
from airglance.cli import options
from airglance.cli.output import cost_line, progress_bars, say
from airglance.core.errors import SettingsError
from airglance.core.messages import MAX_MESSAGE_BYTES

if TYPE_CHECKING:
    from airglance.links.radios.radio import PacketRadio
    from airglance.study.sweep import Point

_USUAL_SNRS = "0:20:2"
_USUAL_BYTES = (10, 50, 240)
_BAR_WIDTH = 10
_HEADER = (
    f"{'SNR dB':>6} {'MCS':>3} {'bytes':>6} {'sends':>5}  {'BER [95%]':<28}  {'BLER [95%]':<23} "
    f"{'':{_BAR_WIDTH}}  throughput [95%]"
)


def run(
    spec: Annotated[str, typer.Argument(help="Such as lorawan:dr=3, awgn or nr:mcs=9.")],
    snr_db: options.Snrs = None,
    slots: Annotated[int, typer.Option(min=1, help="New blocks to send at each SNR.")] = 1000,
    budgets: options.Sizes = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="A chart to write: .png, .svg or .pdf.")
    ] = None,
    overwrite: options.Overwrite = False,
    threads: Annotated[int | None, typer.Option(min=1, max=1024, help="One a core.")] = None,
    cluster: options.Cluster = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Show a channel's errors and throughput against SNR, or a packet radio's airtime and cost."""
    from airglance.links.radios.radio import PacketRadio
    from airglance.study import curves, sweep
    from airglance.study.plan import numbers

    link, sizes = airglance.open_link(spec), _sizes(numbers(budgets or []))
    if isinstance(link, PacketRadio):
        if snr_db or output or cluster:
            raise SettingsError(
                f"{link.name} has no SNR to sweep or to chart: leave those options out"
            )
        _say_costs(link, sizes or _USUAL_BYTES, as_json)
        return
    if sizes and len(sizes) > 1:
        raise SettingsError("a sweep takes --bytes once")
    if output:
        curves.check_path(output, overwrite=overwrite)
    links = [link]
    if snr_db or "snr_db" not in link.model_fields_set:
        links = [link.changed(snr_db=snr) for snr in numbers(snr_db or _USUAL_SNRS)]
    points: list[Point] = []
    with options.placed(cluster):
        while links:
            with progress_bars(lines=False) as progress:
                point = sweep.measure(
                    links.pop(0),
                    slots,
                    block_bytes=sizes[0] if sizes else None,
                    seed=seed,
                    threads=threads,
                    progress=progress,
                )
            say(as_json, asdict(point), *[_HEADER] * (not points), _row(point))
            points.append(point)
    if not as_json and len({point.block_bits for point in points}) > 1:
        fixing = "--bytes" if points[0].mcs is None else "mcs="
        print(f"Each block was as long as fits its SNR. For a waterfall, fix it with {fixing}.")
    if output:
        curves.draw(points, output, spec, overwrite=overwrite)


def _sizes(values: list[float]) -> tuple[int, ...]:
    if any(value % 1 or not 1 <= value <= MAX_MESSAGE_BYTES for value in values):
        raise SettingsError(f"--bytes takes whole numbers from 1 to {MAX_MESSAGE_BYTES}")
    return tuple(map(int, values))


def _say_costs(radio: "PacketRadio", budgets: tuple[int, ...], as_json: bool) -> None:
    heading = [radio.spec, f"One packet holds a message of {radio.fits.bytes} B."]
    for size in dict.fromkeys(options.room(radio, budget) for budget in budgets):
        cost = radio.plan(size)
        daily = radio.messages_a_day(size)
        fields = {"message_bytes": size, **asdict(cost), "messages_a_day": daily}
        fields["arrives_whole"] = whole = (1 - radio.mean_loss) ** cost.packets
        risk = f"; {whole:.1%} arrive whole" if whole < 1 else ""
        say(
            as_json,
            {"link": radio.spec, "packet_bytes": radio.packet_bytes, **fields},
            *heading,
            f"{cost.bytes:4} B ({size} of message): {cost_line(cost)}; {daily:,} a day{risk}",
        )
        heading = []


def _row(point: "Point") -> str:
    ber = (
        "-" if point.ber is None else f"{point.ber:.2e} [{point.ber_low:.1e}, {point.ber_high:.1e}]"
    )
    bler = f"{point.bler:.4f} [{point.bler_low:.4f}, {point.bler_high:.4f}]"
    bar = "#" * round(_BAR_WIDTH * point.bler)
    return (
        f"{point.snr_db:6g} {'-' if point.mcs is None else point.mcs:>3} "
        f"{point.block_bits // 8:6} {point.slots / point.blocks:5.2f}  {ber:<28}  {bler} "
        f"{bar:.<{_BAR_WIDTH}}  {point.throughput:.3f} [{point.throughput_low:.3f}, "
        f"{point.throughput_high:.3f}] {point.throughput_unit}"
    )
