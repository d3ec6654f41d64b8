import sys

import pytest

from blockid.identify import progress


@pytest.mark.parametrize(
    ("terminal", "shown", "patience", "seen"),
    [(True, True, -1, True), (False, True, -1, False), (True, False, -1, False), (True, True, 3600, False)],
)
def test_a_bar_appears_only_on_a_terminal_and_for_long_work(terminal, shown, patience, seen, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(progress, "_PATIENCE", patience)
    with progress.Progress("Fitting", 3, shown) as bar:
        for _ in range(3):
            bar.update("stage")
    printed = capsys.readouterr()
    assert ("Fitting" in printed.err) == seen
    assert not printed.out
