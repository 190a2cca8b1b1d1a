"""The arguments and help of the operator's commands."""

import math
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from photomill.cli.options import Config, Home, Json
from photomill.domain.errors import UsageError

app = typer.Typer()
stalls = typer.Typer(
    help="List recorded stalls, note what resolved one, or try other thresholds.", no_args_is_help=True
)
app.add_typer(stalls, name="stalls")


def _above_zero(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter("it must be above 0")
    return value


@app.command()
def doctor(
    deep: Annotated[bool, Option("--deep", help="Also read every original and output, and check its hash.")] = False,
    json: Json = False,
    home: Home = None,
    config: Config = None,
) -> None:
    """Check the database, storage, models and disk. Exits 1 on a fault."""
    from photomill.cli.operating import show_findings
    from photomill.settings import load_settings

    raise typer.Exit(show_findings(load_settings(config, home=home), deep, json))


@app.command()
def runbook() -> None:
    """Print docs/runbook.md, which every page points to."""
    from importlib.metadata import distribution

    print(Path(str(distribution("photomill").locate_file("photomill/runbook.md"))).read_text(encoding="utf-8"), end="")


@app.command()
def models(
    fetch: Annotated[bool, Option("--fetch", help="Download and prepare those in use.")] = False,
    effort: Annotated[list[str] | None, Option(metavar="NAME", help="Prepare only these efforts of cutout.")] = None,
    json: Json = False,
    config: Config = None,
) -> None:
    """List the models and their licences, or fetch them ahead."""
    from photomill.cli.operating import show_models
    from photomill.cutout.efforts import EFFORTS
    from photomill.settings import load_settings

    if effort and (not fetch or set(effort) - set(EFFORTS)):
        raise UsageError(f"--effort goes with --fetch, and is one of {', '.join(EFFORTS)}")
    show_models(load_settings(config), (effort or list(EFFORTS)) if fetch else [], json)


@app.command()
def clean(home: Home = None, config: Config = None) -> None:
    """Remove now what is past its retention. The service also does so by itself."""
    from photomill.cli.operating import clean_up
    from photomill.settings import load_settings

    clean_up(load_settings(config, home=home))


@app.command()
def backup(file: Annotated[Path, Argument(help="A new file.")], home: Home = None, config: Config = None) -> None:
    """Copy the service's SQLite ledger, while it runs."""
    from photomill.cli.operating import back_up_ledger
    from photomill.settings import load_settings

    back_up_ledger(load_settings(config, home=home), file)


@stalls.command("list")
def list_all(json: Json = False, home: Home = None, config: Config = None) -> None:
    """List recorded stalls, newest first."""
    from photomill.cli.operating import show_stalls
    from photomill.settings import load_settings

    show_stalls(load_settings(config, home=home), json)


@stalls.command()
def note(
    stall: Annotated[int, Argument(metavar="ID")],
    text: Annotated[str, Argument(help="It replaces an earlier note.")],
    home: Home = None,
    config: Config = None,
) -> None:
    """Record what resolved a stall."""
    from photomill.cli.operating import write_note
    from photomill.settings import load_settings

    write_note(load_settings(config, home=home), stall, text)


@stalls.command()
def replay(
    age: Annotated[float | None, Option(metavar="SECONDS", callback=_above_zero, help="A stall_age to try.")] = None,
    window: Annotated[float | None, Option(metavar="SECONDS", callback=_above_zero, help="A stall_window.")] = None,
    days: Annotated[float, Option(metavar="N", callback=_above_zero, help="How far to look back.")] = 7,
    json: Json = False,
    home: Home = None,
    config: Config = None,
) -> None:
    """Show which pages other thresholds would have raised."""
    from photomill.cli.operating import show_replay
    from photomill.settings import load_settings

    show_replay(load_settings(config, home=home), age, window, days, json)
