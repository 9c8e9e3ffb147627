"""Time every scheme, link, sender, restorer and task through the library, shell and server.

docs/speed.md has the method. The lists come from the registries, so a new entry is timed too.
"""

import argparse
import json
import re
import sys
import time
import traceback
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from rich.console import Console
from timing import commands, links, offloading, schemes, tables, words
from timing.clock import Row
from timing.inputs import Inputs

JOBS = {
    "command": commands.cases,
    "scheme": schemes.cases,
    "words": words.cases,
    "link": links.cases,
    "sender": offloading.senders,
    "restorer": offloading.restorers,
    "task": offloading.tasks,
}
HEADING = "\n## The figures\n"


def fields_of(row: Row) -> dict[str, Any]:
    """Return a row as plain values, without what its work gave."""
    times = {name: own for name in tables.INTERFACES if (own := getattr(row, name))}
    fields = asdict(replace(row, **{n: replace(own, result=None) for n, own in times.items()}))
    for name in times:
        del fields[name]["result"]
    return fields


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with gallery/ and queries/")
    parser.add_argument("--work", type=Path, help="by default, a folder in ~/.cache")
    parser.add_argument("--only", default="", help="a pattern, such as 'link|scheme glance'")
    parser.add_argument("--sionna", type=Path, metavar="PEER", help="as for uplink.py")
    parser.add_argument("--slow", action="store_true", help="add the cases that take minutes")
    parser.add_argument("--markdown", action="store_true", help="print the tables in Markdown")
    parser.add_argument("--page", type=Path, help="docs/speed.md, to replace its tables")
    given = parser.parse_args()
    work = given.work or Path.home() / ".cache" / "airglance" / f"speed-{given.data.resolve().name}"
    inputs = Inputs(given.data, work.resolve(), given.sionna, slow=given.slow)
    every = {(job, name): run for job, of in JOBS.items() for name, run in of(inputs).items()}
    chosen = {case: run for case, run in every.items() if re.search(given.only, " ".join(case))}
    if not chosen:
        parser.error(f"--only matches none of: {', '.join(map(' '.join, every))}")
    if given.page and (given.only or HEADING not in given.page.read_text()):
        parser.error(f"--page takes a whole run, and a page with {HEADING.strip()!r}")

    results, failed, start = [], [], time.perf_counter()
    for (job, name), run in chosen.items():
        print(f"{time.perf_counter() - start:4.0f} s: {job} {name}", file=sys.stderr)
        try:
            for row in run():
                results.append({"job": job, "name": name} | fields_of(row))
        except Exception:
            traceback.print_exc()
            failed.append(f"{job} {name}")
        (inputs.work / "results.json").write_text(json.dumps(results, indent=1))
    if given.markdown:
        print(tables.markdown(results))
    else:
        Console(width=200).print(*tables.for_terminal(results))
    print(f"It took {time.perf_counter() - start:.0f} s.", file=sys.stderr)
    if failed:
        sys.exit(f"These failed: {', '.join(failed)}")
    if given.page:
        method = given.page.read_text().partition(HEADING)[0]
        given.page.write_text(f"{method}{HEADING}\n{tables.markdown(results)}")


if __name__ == "__main__":
    main()
