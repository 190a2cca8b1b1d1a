"""The arguments and help of the commands that start or set up the service."""

import os
from typing import Annotated

import typer
from typer import Argument, Option

from photomill.cli.options import Config, Cores, Device, Home, Json, Memory
from photomill.domain.errors import UsageError

app = typer.Typer()
keys = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)
app.add_typer(keys, name="keys")

Workspace = Annotated[str, Option(metavar="NAME", help="Who owns the key's batches.")]


@app.command()
def serve(
    host: Annotated[str, Option(metavar="ADDRESS", help="Loopback is for this machine only.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N")] = 8400,
    workers: Annotated[int, Option(min=0, metavar="N", help="They share all cores. 0 starts none.")] = 1,
    home: Home = None,
    config: Config = None,
) -> None:
    """Start the API and its workers."""
    from photomill.worker.nursery import warm_for

    warm_for(cutouts=True)

    from photomill.cli import serving
    from photomill.service.logs import start_logging
    from photomill.settings import load_settings

    start_logging()
    serving.serve(load_settings(config, home=home), config, host, port, workers)


@app.command()
def worker(
    classes: Annotated[list[str] | None, Option("--class", metavar="NAME", help="Take only these classes.")] = None,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Have this Ray cluster run as many as are needed.")
    ] = None,
    device: Device = None,
    cores: Cores = None,
    memory: Memory = None,
    home: Home = None,
    config: Config = None,
    until_stdin_closes: Annotated[bool, Option("--until-stdin-closes", hidden=True)] = False,
) -> None:
    """Add a worker to the service. SIGTERM or Ctrl-C drains it."""
    from photomill.worker.nursery import warm_for

    if not ray:
        # Batches get what the API and its small jobs leave of the cores.
        os.nice(10)
        warm_for(cutouts=True)

    from photomill.service.fleet import conduct
    from photomill.service.home import open_home
    from photomill.service.logs import start_logging
    from photomill.service.working import work
    from photomill.settings import load_settings

    start_logging()
    settings = load_settings(config, device=device, cores=cores, memory=memory, home=home)
    if unknown := set(classes or ()) - set(settings.shares):
        raise UsageError(f"there is no class {unknown.pop()}. The classes are {', '.join(settings.shares)}")
    with open_home(settings) as opened:
        if ray:
            conduct(opened, ray, classes or [], config)
        else:
            work(opened, classes or [], until_stdin_closes)


@app.command()
def migrate(home: Home = None, config: Config = None) -> None:
    """Bring a PostgreSQL ledger up to date. SQLite needs no such step."""
    from photomill.service.home import open_home
    from photomill.settings import load_settings

    with open_home(load_settings(config, home=home), migrating=True):
        print("The ledger is up to date.")


@keys.command()
def create(
    name: Annotated[str, Argument(help="It is recorded with the key's decisions.")],
    scope: Annotated[list[str], Option(metavar="submit|review|monitor|admin", help="May be repeated.")],
    workspace: Workspace = "default",
    home: Home = None,
    config: Config = None,
) -> None:
    """Print a new key. Only its hash is kept."""
    from photomill.domain.access import Scope
    from photomill.ledger.access import create_key
    from photomill.service.home import open_home
    from photomill.settings import load_settings

    asked = " ".join(scope).replace(",", " ").split()
    if (
        not asked
        or set(asked) - set(Scope)
        or not (name.isprintable() and name and workspace.isprintable() and workspace)
    ):
        raise UsageError(f"a key needs a name, a workspace and scopes from {', '.join(Scope)}")
    with open_home(load_settings(config, home=home)) as opened:
        print(create_key(opened.ledger, name, [each for each in Scope if each in asked], workspace))


@keys.command("list")
def list_all(json: Json = False, home: Home = None, config: Config = None) -> None:
    """List the keys of all workspaces."""
    from photomill.ledger.access import list_keys
    from photomill.service.home import open_home
    from photomill.settings import load_settings

    with open_home(load_settings(config, home=home)) as opened:
        for key in list_keys(opened.ledger):
            columns = (key.id, key.workspace, key.name, ",".join(key.scopes), "revoked" if key.revoked_at else "live")
            print(key.model_dump_json() if json else "\t".join(columns))


@keys.command()
def revoke(
    key: Annotated[str, Argument(metavar="ID|NAME")],
    workspace: Workspace = "default",
    home: Home = None,
    config: Config = None,
) -> None:
    """Stop a key from working, at once."""
    from photomill.ledger.access import revoke_key
    from photomill.service.home import open_home
    from photomill.settings import load_settings

    with open_home(load_settings(config, home=home)) as opened:
        revoke_key(opened.ledger, key, workspace)
