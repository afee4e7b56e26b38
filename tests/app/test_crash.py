"""A bug in the app is handed to the command, and Textual prints none of the user's data."""

from harness import app_on
from pipewhy_tui.app import PipewhyApp


def crash():
    salary = "confidential".upper()
    raise KeyError(len(salary))


def test_a_crash_in_a_worker(capfd):
    app = PipewhyApp(crash)
    app.run(headless=True)
    assert isinstance(app.failure, KeyError)
    assert "CONFIDENTIAL" not in "".join(capfd.readouterr())


def test_a_crash_in_a_handler(folder, capfd):
    async def crash_soon(pilot):
        app.main.call_later(crash)

    app = app_on(folder.write("edges.csv", "source,target\na,b\n"))
    app.run(headless=True, auto_pilot=crash_soon)
    assert isinstance(app.failure, KeyError)
    assert "CONFIDENTIAL" not in "".join(capfd.readouterr())
