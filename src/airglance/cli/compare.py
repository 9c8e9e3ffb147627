"""`airglance compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from airglance.cli import options
from airglance.cli.output import progress_bars, say

if TYPE_CHECKING:
    from airglance.study.asking import Row

Specs = list[str] | None


def run(
    dataset: Annotated[Path, typer.Argument(help="A folder, a .csv, an .npz, or a study's .toml.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The report's folder.")] = Path(
        "report"
    ),
    data: Annotated[
        Path | None, typer.Option(help="A data set in place of the study file's.")
    ] = None,
    schemes: Annotated[
        Specs, typer.Option("--scheme", metavar="SPEC", help="Repeat for more.")
    ] = None,
    budgets: options.Sizes = None,
    symbols: Annotated[
        list[str] | None,
        typer.Option(metavar="N,N...", help="Sizes of message in channel symbols."),
    ] = None,
    links: Annotated[Specs, typer.Option("--link", metavar="SPEC", help="Repeat for more.")] = None,
    snr_db: options.Snrs = None,
    accuracy: Annotated[float | None, typer.Option(help="The top-1 to advise on: 0.9.")] = None,
    k: Annotated[int | None, typer.Option("--k", help="The K of P@K: 5.")] = None,
    unseen: Annotated[
        bool | None, typer.Option("--unseen", help="Ask only about labels not fitted on.")
    ] = None,
    cross_camera: Annotated[
        bool | None, typer.Option(help="Ignore a query's own camera's photos of it.")
    ] = None,
    false_matches: Annotated[
        bool | None, typer.Option(help="Measure them; it takes three more fits.")
    ] = None,
    modules: Annotated[
        list[Path] | None,
        typer.Option("--module", help="A .py file with your own schemes or links."),
    ] = None,
    backbone: options.BackboneFile = None,
    seed: Annotated[
        int | None, typer.Option(help="Of fitting, splitting and the links: 0.")
    ] = None,
    cluster: options.Cluster = None,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Run schemes x budgets x links on a data set, and write a report."""
    from airglance.study.plan import Study
    from airglance.study.trials import check_spelling

    given = {
        "dataset": data,
        "schemes": schemes,
        "bytes": budgets,
        "symbols": symbols,
        "links": links,
        "snr_db": snr_db,
        "accuracy": accuracy,
        "k": k,
        "unseen": unseen,
        "cross_camera": cross_camera,
        "false_matches": false_matches,
        "modules": modules,
        "backbone": backbone,
        "seed": seed,
    }
    study = Study.read(dataset) if dataset.suffix.lower() == ".toml" else Study(dataset=dataset)
    study = study.changed(**{name: value for name, value in given.items() if value is not None})
    check_spelling(study)  # Before the slow imports.
    from airglance.study.advice import shortfall, size_of, where
    from airglance.study.report import compare

    def tell(row: "Row") -> None:
        link = "" if row["link"] == "none" else f" {where(row)}"
        figures = f"top-1 {row['top1']:.3f}, mAP {row['map']:.3f}"
        figures += f", {row['mean_bytes']:.1f} B sent" if row["mean_bytes"] else ""
        figures = figures + shortfall(row) if row["sent"] else "no message fits"
        say(as_json, row, f"{row['scheme']} at {size_of(row)}{link}: {figures}")

    with options.placed(cluster, device), progress_bars(lines=False) as progress:
        report = compare(study, output, overwrite=overwrite, progress=progress, on_row=tell)
    if not as_json:
        say(as_json, {}, "", *report.advice, f"The report is {report.path}")
