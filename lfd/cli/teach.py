"""``lfd teach``: the browser page."""

import sys
import webbrowser
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from lfd.cli.options import NO_LOAD_OPTIONS, LoadOptions
from lfd.cli.terminal import say
from lfd.errors import LfdError


def teach(
    source: list[str] | None = None,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o", metavar="FOLDER")] = Path("taught"),
    method: Annotated[str, Parameter(alias="-m")] = "promp",
    robot: Annotated[Path | None, Parameter(metavar="FILE")] = None,
    tool: str | None = None,
    port: int = 8080,
    browser: bool = True,
    load: LoadOptions = NO_LOAD_OPTIONS,
) -> None:
    """Teach a simulated arm in the browser. Only this machine can open the page.

    Args:
        source: Demos to begin with (files, folders or globs), or what the page has saved.
        output: Where takes and saved skills go; ./taught by default. Nothing in it is overwritten.
        method: The backend to begin with: promp (the default), gmr, gp or dmp.
        robot: A URDF or MJCF; by default a saved skill's, or else the built-in arm.
        tool: The link or site that grips, if its name is not a usual one.
        port: 8080 by default, or the next that is free.
        browser: Open the page in the web browser; on by default.
    """
    if not source and load != NO_LOAD_OPTIONS:
        raise LfdError("The options for reading recordings need a file or a folder to read.")
    from lfd.teach import Opened, Page, Session

    opened = Opened.read(load.section(source)) if source else Opened()
    if robot is None and (saved := opened.reproduction):
        robot, tool = Path(saved.robot) if saved.robot else None, tool or saved.tool
    session = Session(output, method, robot, tool)
    if source:
        session.open(opened)
    with closing(Page(session, port)) as page, suppress(KeyboardInterrupt):
        say(f"Open {page.server.url} to teach. Takes and skills go to {output}. Ctrl-C ends it.")
        sys.stdout.flush()
        if browser:
            webbrowser.open(page.server.url)
        page.run()
