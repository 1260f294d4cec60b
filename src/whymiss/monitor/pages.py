"""Serves the report's page, made from a snapshot that the ranks write when it is asked for."""

import asyncio
import contextlib
import itertools
import json
import os
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from whymiss.errors import WhymissError
from whymiss.monitor.readings import Reading, State
from whymiss.monitor.relay import Relay
from whymiss.profile.layout import run_directory, run_numbers

POLL = 0.1  # seconds, as are the next two
FIRST_WAIT = 3  # after which the page opens with the counters alone
PATIENCE = 300  # after which a page is made of the ranks that have delivered
REST = 4  # times as long as a snapshot took, so that no client can keep a run making them

Data = dict[str, Any]


class Pages:
    def __init__(self, relay: Relay) -> None:
        self._relay, self._board = relay, relay.board
        self._numbers = itertools.count(1)
        self._latest: Data | None = None
        self._rested = 0.0  # when the next may be begun
        self._making: asyncio.Task[Data] | None = None

    def routes(self) -> list[Route]:
        return [Route("/", self._page), Route("/page.json", self._data)]

    async def _page(self, _request: Request) -> Response:
        """It opens without waiting long for a snapshot, and asks for a newer one by itself."""
        if not self._latest:
            with contextlib.suppress(TimeoutError, HTTPException):
                await asyncio.wait_for(self._fresh(), FIRST_WAIT)
        data = self._latest or await asyncio.to_thread(_blank, self._relay.job, self._board.path)
        return HTMLResponse(await asyncio.to_thread(_html, data))

    async def _data(self, request: Request) -> Response:
        """A page that opened blank takes any snapshot, and need not sit out the rest after it."""
        ready = self._latest if "any" in request.query_params else None
        data = ready or await self._fresh()
        return Response(msgspec.json.encode(data), media_type="application/json")

    async def _fresh(self) -> Data:
        """All who ask meanwhile share one."""
        if not self._making or self._making.done():
            self._making = asyncio.create_task(self._make())
        return await asyncio.shield(self._making)

    async def _make(self) -> Data:
        await asyncio.sleep(self._rested - time.monotonic())
        await self._relay.until(lambda rank: rank.state != State.STARTING, PATIENCE)
        number, started = next(self._numbers), time.monotonic()
        try:
            await self._collect(number, started + PATIENCE)
            self._latest = await asyncio.to_thread(_data_of, self._board.snapshot(number), started)
        except WhymissError:
            cause = self._board.failure(number) or "no rank delivered its part"
            raise HTTPException(503, f"The run could not make a snapshot ({cause}).") from None
        finally:
            shutil.rmtree(self._board.snapshot(number), ignore_errors=True)
            self._rested = started + (1 + REST) * (time.monotonic() - started)
        return self._latest

    async def _collect(self, number: int, deadline: float) -> None:
        board, snapshot = self._board, self._board.snapshot(number)
        snapshot.mkdir(exist_ok=True)
        board.order_snapshot(number, True)
        try:
            while time.monotonic() < deadline and self._awaited() - board.delivered(number):
                await asyncio.sleep(POLL)
        finally:
            board.order_snapshot(number, False)
        for rank in set(range(board.size)) - set(run_numbers(snapshot)):
            if (saved := board.profile_of(rank) / run_directory(rank)).is_dir():
                await asyncio.to_thread(
                    shutil.copytree, saved, snapshot / saved.name, copy_function=_share
                )

    def _awaited(self) -> set[int]:
        return {rank.rank for rank in self._relay.job.ranks if not rank.state.is_over}


def _share(file: str, copy: str) -> None:
    """A profile may hold no symbolic link, and not every file system has hard ones."""
    try:
        os.link(file, copy)
    except OSError:
        shutil.copyfile(file, copy)


def _data_of(snapshot: Path, started: float) -> Data:
    from whymiss.profile.reader import open_profile
    from whymiss.report.page import page_data
    from whymiss.report.page.sources import Sources

    data = page_data(snapshot, sources=Sources())
    for scope in data["scopes"]:  # the snapshot itself is gone before anyone could name it
        scope.update(profile="live", word="PROFILE")
    with open_profile(snapshot) as profile:
        [timing] = profile.rows("SELECT max(seconds) AS seconds FROM runs")
    return data | {"timing": timing | {"cost": time.monotonic() - started}}


def _blank(job: Reading, scratch: Path) -> Data:
    from whymiss.profile.writer import Run, Table, write_profile

    tables: dict[str, Table] = {
        "runs": {"source": ["simulation"], "command": [job.command], "seconds": [0.0]},
    }
    with tempfile.TemporaryDirectory(dir=scratch) as directory:
        write_profile(Path(directory), [Run(job.machine, tables)])
        data = _data_of(Path(directory), time.monotonic())
    return data | {"pending": "This view needs a snapshot of the run, and none has arrived yet."}


def _html(data: Data) -> str:
    from whymiss.report.page import page_html

    script = Path(__file__).with_name("live.js").read_text("utf-8")
    return page_html(data, f"{script}\nawait watch({json.dumps(data['timing'])});")
