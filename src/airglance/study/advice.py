"""What the results mean for someone who has to choose."""

from collections.abc import Mapping
from itertools import groupby

from airglance.index.kits import Recipe
from airglance.study.asking import Row

_ON_BOARD = "downlink_bytes_a_photo"


def where(row: Row) -> str:
    """Name a row's link and SNR."""
    link = "with no link" if row["link"] == "none" else f"over {row['link']}"
    return link if row["snr_db"] is None else f"{link} at {row['snr_db']:g} dB"


def size_of(row: Row) -> str:
    """Name the size of a row's messages."""
    return f"{row['symbols']} symbols" if row["bytes"] is None else f"{row['bytes']} B"


def shortfall(row: Row) -> str:
    """Say how many messages never reached the server whole, and why."""
    if row["sent"] < 1:
        return f"; {1 - row['sent']:.0%} of the queries had no message that fits"
    if not row["arrived"] and row["symbols"]:
        return "; none arrived: the link needs more symbols or SNR for this many bytes"
    return f"; {row['arrived']:.0%} arrived whole" if row["arrived"] < 1 else ""


def advise(rows: list[Row], accuracy: float) -> list[str]:
    """Name the cheapest row of each link that reaches a top-1 of `accuracy`."""
    lines = []
    for _, group in groupby(sorted(rows, key=lambda row: row["link"]), lambda row: row["link"]):
        own = list(group)
        sent = [row for row in own if _ON_BOARD not in row] or own
        if enough := [row for row in sent if row["top1"] >= accuracy]:
            best = min(enough, key=_cost)
            lines.append(f"For a top-1 of {accuracy:g}, use {_named(best)}.")
            if best["top1_low"] < accuracy:
                lines[-1] += f" With {best['queries']} queries, it may yet fall short."
        else:
            best = max(sent, key=lambda row: (row["top1"], row["snr_db"] or 0))
            lines.append(f"Nothing reaches a top-1 of {accuracy:g}. The best is {_named(best)}.")
        on_board = [row for row in own if _ON_BOARD in row and row not in sent]
        if on_board:
            lines.append(_on_board(max(on_board, key=lambda row: row["top1"]), best, accuracy))
    return lines


def unlike(recipes: Mapping[str, Recipe], of_vectors: bool) -> list[str]:
    """Say where a user's own code is set against `glance` on other terms than the code's."""
    glance = [recipe.spec for recipe in recipes.values() if recipe.name == "glance"]
    own = {
        n: r for n, r in recipes.items() if not type(r.scheme).__module__.startswith("airglance.")
    }
    plain = [name for name, recipe in own.items() if "embedding=class" in recipe.spec]
    fixes = [f"give {plain[0]} embedding=glance"] if plain else []
    if of_vectors and not any("kin=False" in spec for spec in glance):
        fixes.append("add glance:kin=false, which does not re-rank by neighbours")
    if not (glance and own and fixes):
        return []
    return [
        f"glance differs in more than its code. To compare codes alone, {', and '.join(fixes)}."
    ]


def _cost(row: Row) -> tuple[float, ...]:
    """Signal power counts first, then money, airtime, symbols and bytes."""
    names = ("snr_db", "credits", "airtime_s", "symbols", "mean_bytes")
    spent = (row[name] or 0 for name in names)
    return *spent, -row["top1"]


def _named(row: Row) -> str:
    airtime = f", {1000 * row['airtime_s']:,.1f} ms on air" if row["airtime_s"] else ""
    return (
        f"{row['scheme']} at {size_of(row)} {where(row)}: top-1 {row['top1']:.3f} "
        f"({row['top1_low']:.3f} to {row['top1_high']:.3f}){airtime}{shortfall(row)}"
    )


def _on_board(row: Row, best: Row, accuracy: float) -> str:
    saved = best["mean_bytes"] - row["mean_bytes"]
    opening = f"With the gallery on the camera, top-1 is {row['top1']:.3f} at {row['bytes']} B"
    if row["top1"] < min(accuracy, best["top1"]) or saved <= 0:
        return f"{opening}: no better a choice."
    return (
        f"{opening}, and each new gallery photo costs every camera {row[_ON_BOARD]:.0f} B of "
        f"downlink. That is the better choice if a camera asks over {row[_ON_BOARD] / saved:.0f} "
        "times for each new photo, and may hold the gallery."
    )
