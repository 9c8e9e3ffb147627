"""`airglance link`."""

import math
from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import airglance
from airglance.cli import options
from airglance.cli.output import cost_line, progress_bars, say
from airglance.core.errors import SettingsError
from airglance.core.messages import MAX_MESSAGE_BYTES

if TYPE_CHECKING:
    from airglance.links.contract import Link
    from airglance.links.radios.radio import PacketRadio
    from airglance.study.sweep import Point

_USUAL_SNRS = "0:20:2"
_USUAL_BYTES = (10, 50, 240)
_MOST_LINKS = 100
_BAR_WIDTH = 10
_HEADER = (
    f"{'SNR dB':>6} {'MCS':>3} {'bytes':>6} {'sends':>5}  {'BER [95%]':<28}  {'BLER [95%]':<23} "
    f"{'':{_BAR_WIDTH}}  throughput [95%]"
)


def run(
    specs: Annotated[
        list[str],
        typer.Argument(metavar="SPEC...", help="Such as lorawan:dr=3, awgn or nr:mcs=4,9,16."),
    ],
    snr_db: options.Snrs = None,
    slots: Annotated[int, typer.Option(min=1, help="New blocks to send at each SNR.")] = 1000,
    doppler_hz: Annotated[
        str | None, typer.Option(metavar="N,N...", help="Doppler shifts, each at every SNR.")
    ] = None,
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

    links = {spec: airglance.open_link(spec) for given in specs for spec in _each(given)}
    sizes, shifts = _sizes(numbers(budgets or [])), numbers(doppler_hz or [])
    if radios := [link for link in links.values() if isinstance(link, PacketRadio)]:
        if len(radios) < len(links):
            raise SettingsError(f"{radios[0].name} has costs and no curves: ask for it by itself")
        if snr_db or shifts or output or cluster:
            raise SettingsError(
                f"{radios[0].name} has no SNR to sweep or to chart: leave those options out"
            )
        for radio in radios:
            _say_costs(radio, sizes or _USUAL_BYTES, as_json)
        return
    if sizes and len(sizes) > 1:
        raise SettingsError("a sweep takes --bytes once")
    if output:
        curves.check_path(output, overwrite=overwrite)
    across, sweeps = _sweeps(links, snr_db, shifts)
    measured: dict[str, list[Point]] = {}
    with options.placed(cluster):
        for title, states in sweeps.items():
            points = measured[title] = []
            while states:
                with progress_bars(lines=False) as progress:
                    point = sweep.measure(
                        states.pop(0),
                        slots,
                        block_bytes=sizes[0] if sizes else None,
                        seed=seed,
                        threads=threads,
                        progress=progress,
                    )
                moving = point.doppler_hz is not None
                heading = [title] * (len(sweeps) > 1) + [f"{'Hz':>6} " * moving + _HEADER]
                say(as_json, asdict(point), *heading * (not points), _row(point))
                points.append(point)
            if not as_json and len({point.block_bits for point in points}) > 1:
                fixing = "--bytes" if points[0].mcs is None else "mcs="
                print(f"Each block was as long as fits. For a waterfall, fix it with {fixing}.")
    if output:
        curves.draw(measured, output, across, overwrite=overwrite)


def _each(spec: str) -> list[str]:
    """Spell out `nr:mcs=4,9` as `nr:mcs=4` and `nr:mcs=9`."""
    name, colon, rest = spec.partition(":")
    choices: list[list[str]] = []
    for part in filter(str.strip, rest.split(",")):
        if "=" in part or not choices or "=" not in choices[-1][0]:
            choices.append([part])
        else:
            choices[-1].append(f"{choices[-1][0].partition('=')[0]}={part.strip()}")
    if math.prod(map(len, choices)) > _MOST_LINKS:
        raise SettingsError(f"{spec} spells over {_MOST_LINKS} links: give fewer values")
    return [name + colon + ",".join(chosen) for chosen in product(*choices)]


def _sweeps(
    links: dict[str, "Link"], snr_db: str | None, shifts: list[float]
) -> tuple[str, dict[str, list["Link"]]]:
    """Return the setting that the curves run along, and the states on each by its title."""
    from airglance.study.plan import numbers

    sweeps, snrs = {}, numbers(snr_db or _USUAL_SNRS)
    for spec, link in links.items():
        if shifts and not hasattr(link, "doppler_hz"):
            raise SettingsError(f"{link.name} has no doppler_hz to sweep: use nr")
        stays = not snr_db and "snr_db" in link.model_fields_set
        sweeps[spec] = [link] if stays else [link.changed(snr_db=snr) for snr in snrs]
    if not shifts:
        return "snr_db", sweeps
    if all(len(states) == 1 for states in sweeps.values()):
        at = f" at {snrs[0]:g} dB" if snr_db else ""
        return "doppler_hz", {
            spec + at: [link.changed(doppler_hz=shift) for shift in shifts]
            for spec, (link,) in sweeps.items()
        }
    return "snr_db", {
        f"{spec} at {shift:g} Hz": [link.changed(doppler_hz=shift) for link in states]
        for spec, states in sweeps.items()
        for shift in shifts
    }


def _sizes(values: list[float]) -> tuple[int, ...]:
    if any(value % 1 or not 1 <= value <= MAX_MESSAGE_BYTES for value in values):
        raise SettingsError(f"--bytes takes whole numbers from 1 to {MAX_MESSAGE_BYTES}")
    return tuple(map(int, values))


def _say_costs(radio: "PacketRadio", budgets: tuple[int, ...], as_json: bool) -> None:
    heading = [
        radio.spec,
        f"One packet holds a message of {radio.fits.bytes} B. --bytes counts frame headers too.",
    ]
    for budget, size in {budget: options.room(radio, budget) for budget in budgets}.items():
        cost = radio.plan(size)
        daily = radio.messages_a_day(size)
        fields = {"message_bytes": size, **asdict(cost), "messages_a_day": daily}
        fields["arrives_whole"] = whole = (1 - radio.mean_loss) ** cost.packets
        risk = f"; {whole:.1%} arrive whole" if whole < 1 else ""
        sent = f"{size} of message + {cost.bytes - size} of headers"
        if cost.bytes < budget:
            sent += f", since a longer message takes {radio.plan(size + 1).bytes} B"
        line = f"--bytes {budget}: {cost.bytes} B ({sent}): {cost_line(cost)}"
        say(
            as_json,
            {"link": radio.spec, "packet_bytes": radio.packet_bytes, "budget": budget, **fields},
            *heading,
            f"{line}; {daily:,} a day{risk}",
        )
        heading = []


def _row(point: "Point") -> str:
    ber = (
        "-" if point.ber is None else f"{point.ber:.2e} [{point.ber_low:.1e}, {point.ber_high:.1e}]"
    )
    bler = f"{point.bler:.4f} [{point.bler_low:.4f}, {point.bler_high:.4f}]"
    bar = "#" * round(_BAR_WIDTH * point.bler)
    shift = "" if point.doppler_hz is None else f"{point.doppler_hz:6g} "
    return (
        f"{shift}{point.snr_db:6g} {'-' if point.mcs is None else point.mcs:>3} "
        f"{point.block_bits // 8:6} {point.slots / point.blocks:5.2f}  {ber:<28}  {bler} "
        f"{bar:.<{_BAR_WIDTH}}  {point.throughput:.3f} [{point.throughput_low:.3f}, "
        f"{point.throughput_high:.3f}] {point.throughput_unit}"
    )
