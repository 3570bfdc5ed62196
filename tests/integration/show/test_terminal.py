"""The real command on a pseudo-terminal."""

import json
import os
import re
import select
import signal
import subprocess
import termios

import pytest

from tests.support.commands import EXECUTABLE
from tests.support.meetings import sloped, sloped_json
from tests.support.servers import wait_until
from tests.support.viewing import in_event_loop, viewing

LEAVE_FULL_SCREEN = b"\x1b[?1049l"


class Terminal:
    def __init__(self, variables):
        self.keyboard, self.device = os.openpty()
        termios.tcsetwinsize(self.device, (24, 80))
        self.variables = os.environ | variables | {"TERM": "xterm-256color"}
        self.written = b""
        self.process = None

    def show_piped_task(self, **variables):
        self.process = subprocess.Popen(
            [EXECUTABLE, "show", "-", "--show-oracle"],
            stdin=subprocess.PIPE,
            stdout=self.device,
            stderr=subprocess.PIPE,
            env=self.variables | variables,
        )
        with self.process.stdin as pipe:
            pipe.write(json.dumps(sloped_json()).encode())
        self.wait_for(b"Score 0.8000, optimal")

    def wait_for(self, text):
        def arrived():
            while select.select([self.keyboard], [], [], 0)[0]:
                self.written += os.read(self.keyboard, 65536)
            return text in self.written

        wait_until(arrived, f"the terminal shows {text}")

    def exit_status(self):
        with self.process.stderr as errors:
            assert b"Traceback" not in errors.read()
        return self.process.wait()


@pytest.fixture
def terminal(shared_servers):
    opened = Terminal(shared_servers.variables)
    yield opened
    opened.process.kill()
    opened.process.wait()
    os.close(opened.keyboard)
    os.close(opened.device)


def test_keys_work_when_tasks_are_piped_in_and_colour_is_off(terminal):
    terminal.show_piped_task(NO_COLOR="1")
    os.write(terminal.keyboard, b"h")
    terminal.wait_for(b"Score 0.7000")
    os.write(terminal.keyboard, b"q")
    terminal.wait_for(LEAVE_FULL_SCREEN)
    assert terminal.exit_status() == 0
    codes = b";".join(re.findall(rb"\x1b\[([\d;]*)m", terminal.written)).split(b";")
    # Reset, bold, reverse, and the terminal's own foreground and background.
    assert set(codes) <= {b"0", b"1", b"7", b"39", b"49"}


def test_a_signal_gives_the_terminal_back(terminal):
    before = termios.tcgetattr(terminal.device)
    terminal.show_piped_task()
    terminal.process.send_signal(signal.SIGTERM)
    terminal.wait_for(LEAVE_FULL_SCREEN)
    assert terminal.exit_status() == 130
    assert termios.tcgetattr(terminal.device) == before


def test_a_dumb_terminal_gets_the_picture(terminal):
    terminal.show_piped_task(TERM="dumb")
    assert terminal.exit_status() == 0
    assert b"\x1b" not in terminal.written


def test_an_oracle_that_has_gone_is_a_message(cli, servers):
    servers.start_oracle().stop()
    assert "cannot reach the oracle" in cli("show", variables=servers.variables, status=1).err


@in_event_loop
@pytest.mark.long
async def test_the_view_outlives_the_oracle(servers):
    servers.start_oracle()

    async with viewing(servers, [sloped(num_days=2)]) as user:
        servers.oracle.stop()
        screen = await user.press("d")
        assert "cannot reach the oracle" in screen
        assert "Not judged yet · Day 1" in screen
        # The new process does not know the task's digest.
        servers.start_oracle()
        screen = await user.press("left")
        assert "Score 0.7000 · Day 1 10:30" in screen
        assert "cannot reach" not in screen
