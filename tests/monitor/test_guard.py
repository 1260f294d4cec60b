"""Who may use the server."""

import json
import select
import socket
import stat
import threading
from pathlib import Path

import pytest
from driver import TIMEOUT
from hypothesis import given, settings
from hypothesis import strategies as st
from monitor.runs import live_run

from whymiss.errors import WhymissError
from whymiss.monitor import Monitor
from whymiss.monitor.board import Board


@pytest.fixture(scope="module")
def live(steps, tmp_path_factory):
    with live_run(steps, tmp_path_factory.mktemp("guard") / "p") as live:
        live.until(lambda reading: reading.state == "running")
        yield live
        assert live.monitor.counters().state == "running"
        assert live.finish() == 0


def test_it_listens_on_loopback_alone(live):
    lines = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    listening = [line[1] for line in lines if line[3] == "0A"]
    port = f":{live.url.port:04X}"
    assert [address for address in listening if address.endswith(port)] == [f"0100007F{port}"]


def test_the_token_is_nowhere_that_others_can_read(live):
    token, pid = live.url.path.strip("/"), live.process.pid
    assert len(token) >= 32 and token not in live.said
    assert stat.S_IMODE(live.link_file.stat().st_mode) == 0o600
    assert stat.S_IMODE(live.link_file.parent.stat().st_mode) == 0o700
    server, program = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    for process in pid, server, program:
        for file in "cmdline", "environ":
            assert token.encode() not in Path(f"/proc/{process}/{file}").read_bytes()


@settings(max_examples=50)
@given(
    st.lists(st.sampled_from(["/", "..", "%2F", "%FF", "%00", "é", "api", "?", "x"]), max_size=5),
    st.integers(0, 31),
    st.sampled_from(["/", "/page.json", "/api/counters", "/api/updates", "/api/pause"]),
)
def test_nothing_is_served_without_the_whole_token(live, noise, known, path):
    guess = live.url.path[: 1 + known] + "".join(noise).replace("é", "%C3%A9")
    status, _, body = live.request("POST" if "pause" in path else "GET", guess + path)
    assert status == 403 and "token" in json.loads(body)["error"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "pages.example"},
        {"Host": "localhost.example:80"},
        {"Origin": "http://pages.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_other_pages_are_refused_even_with_the_token(live, headers):
    assert live.request("POST", f"{live.url.path}api/pause", **headers)[0] == 403


def test_answers_may_be_neither_framed_nor_shared(live):
    status, headers, _ = live.request("GET", f"{live.url.path}api/pause")
    assert status == 405
    assert headers["Content-Security-Policy"] == "frame-ancestors 'none'"
    assert "Access-Control-Allow-Origin" not in headers and "Set-Cookie" not in headers


def test_it_works_through_a_tunnel_from_another_port(live):
    def forward(entrance):
        far = socket.create_connection(("127.0.0.1", live.url.port))
        with far, entrance.accept()[0] as near:
            while True:
                [source, *_], _, _ = select.select([near, far], [], [])
                if not (data := source.recv(4096)):
                    return
                (far if source is near else near).sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as entrance:
        tunnel = threading.Thread(target=forward, args=[entrance], daemon=True)
        tunnel.start()
        assert Monitor(live.link, port=entrance.getsockname()[1]).resume().state == "running"
        tunnel.join(TIMEOUT)
    browser = {"Host": "localhost:9", "Origin": "http://localhost:9"}
    assert live.request("POST", f"{live.url.path}api/resume", **browser)[0] == 200


@pytest.mark.parametrize("rank", [1, -1, "x", "", "9" * 5000])
def test_a_wrong_rank_is_explained(live, rank):
    with pytest.raises(WhymissError, match="choose one from 0 to 0"):
        live.monitor.counters(rank)


def test_the_client_explains_a_wrong_link(live, tmp_path):
    with pytest.raises(WhymissError, match="token is missing or wrong"):
        Monitor(f"http://127.0.0.1:{live.url.port}/").counters()
    with pytest.raises(WhymissError, match="only as long as its run"):
        Monitor(tmp_path / "link")
    with pytest.raises(WhymissError, match="not a live run's link"):
        Monitor("http://127.0.0.1:port/")


def test_a_board_that_others_can_enter_is_refused(tmp_path):
    (tmp_path / "open").mkdir()
    (tmp_path / "open").chmod(0o755)
    (tmp_path / "closed").mkdir(0o700)
    (tmp_path / "link").symlink_to("closed")
    for name in "open", "link":
        with pytest.raises(WhymissError, match="only you can read"):
            Board.join(tmp_path / name, 0, 2)
