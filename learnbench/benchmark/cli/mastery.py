"""`learnbench train` and `learnbench predict`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import learnbench
from learnbench.benchmark.cli.log_options import add_log_options
from learnbench.benchmark.cli.options import Device, Profile, Settings, parse_settings

ModelThreadCount = Annotated[int, Option(metavar="N", min=1, help="CPU threads for the model.")]


def register(app: Typer) -> None:
    app.command("train")(train_model)
    app.command("predict")(predict_mastery)


def train_model(
    dataset: Annotated[str, Option(metavar="NAME", help="A built-in or imported dataset.")],
    out: Annotated[Path, Option(metavar="DIR", help="The directory to save the model in.")],
    model: Annotated[str, Option(metavar="NAME", help="A model name or a .py file.")] = "apex",
    settings: Settings = None,
    profile: Profile = "cpu",
    device: Device = "auto",
    seed: Annotated[int, Option(metavar="N", min=0, max=2**32 - 1, help="The random seed.")] = 0,
    threads: ModelThreadCount = 1,
    replace: Annotated[bool, Option("--replace", help="Overwrite a model in --out.")] = False,
) -> None:
    """Fit a KT model on a whole dataset, and save the model."""
    from learnbench.benchmark.execution.progress import show_status_line
    from learnbench.benchmark.execution.runtime import configure_runtime

    configure_runtime(seed, threads)
    with show_status_line() as report:
        origin = learnbench.train(
            model,
            dataset,
            out=out,
            replace=replace,
            settings=parse_settings(settings),
            profile=profile,
            device=device,
            seed=seed,
            threads=threads,
            report=report,
        ).origin
    print(f"Saved {origin.model} in {out}, trained on {origin.students:,} students of {dataset}.")
    if (auc := origin.validation["auc"]) is not None:
        print(f"Validation AUC (on the 10% of students used for early stopping): {auc:.4f}")
    model_file_option = f" --model-file {model}" if origin.from_file else ""
    print(f"Next: learnbench predict {out} LOG{model_file_option}")


@add_log_options
def predict_mastery(
    model_directory: Annotated[Path, Argument(metavar="DIR", help="A model saved by `train`.")],
    log: Annotated[Path, Argument(metavar="LOG", help="A CSV, TSV, Excel or Parquet file.")],
    out: Annotated[Path, Option(metavar="DIR", help="The output directory.")] = Path("predictions"),
    format: Annotated[str, Option(metavar="NAME", help="csv or parquet.")] = "csv",
    chart: Annotated[
        list[str] | None,
        Option(metavar="STUDENT", help="A student to plot. Repeatable. Default: the first."),
    ] = None,
    figures: Annotated[str, Option(metavar="NAME", help="svg, png, pdf or none.")] = "svg",
    model_file: Annotated[
        Path | None, Option(metavar="FILE", help="The .py file of a model that is not installed.")
    ] = None,
    threads: ModelThreadCount = 1,
    stored_options: Annotated[
        bool, Option(help="Default to the options with which the model's log was read.")
    ] = True,
    **log_options: Any,
) -> None:
    """Write each attempt's probability, and each student's mastery of each KC."""
    from learnbench.benchmark.execution.progress import show_status_line
    from learnbench.benchmark.execution.runtime import configure_runtime

    configure_runtime(0, threads)
    with show_status_line() as report:
        tracing = learnbench.predict(
            model_directory,
            log,
            out=out,
            format=format,
            chart=chart or (),
            figures=figures,
            model_file=model_file,
            threads=threads,
            report=report,
            stored_options=stored_options,
            **log_options,
        )
    file_names = ", ".join(path.name for path in tracing.saved_paths)
    print(f"Traced {log}.\n{tracing}\nWrote {file_names} in {out}.")
