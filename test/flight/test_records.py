from contextlib import closing, nullcontext

from hypothesis import given, settings
from hypothesis import strategies as st

from full_disk import files_limited_to
from hexpatrol.flight import records
from hexpatrol.flight.records import TORN, Journal, is_being_written, read_journal


def test_a_journal_is_readable_after_a_crash_and_survives_a_restart(tmp_path):
    with closing(Journal(tmp_path, "alpha", vehicle="alpha")) as first:
        first.write(reason="one")
        assert is_being_written(first.path)
    assert not is_being_written(first.path)
    with first.path.open("ab") as file:
        file.write(b'{"reason": "cut sho')
    with closing(Journal(tmp_path, "alpha")) as second:
        assert second.path.name == "alpha.2.jsonl"
    assert [entry.get("reason") for entry in read_journal(first.path)] == [None, "one"]


@settings(max_examples=30)
@given(st.lists(st.none() | st.integers(0, 70), max_size=12))
def test_no_line_is_torn_or_lost_whenever_the_disk_fills(tmp_path_factory, rooms):
    with closing(Journal(tmp_path_factory.mktemp("records"), "alpha")) as journal:
        for number, room in enumerate(rooms):
            size = journal.path.stat().st_size
            with nullcontext() if room is None else files_limited_to(size + room):
                journal.write(number=number)
    assert [entry["number"] for entry in list(read_journal(journal.path))[1:]] == [
        *range(len(rooms))
    ]
    assert not journal.loss


def test_lines_past_the_backlog_are_lost_whole_and_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "BACKLOG_BYTES", 200)
    with closing(Journal(tmp_path, "alpha")) as journal:
        with files_limited_to(journal.path.stat().st_size + 10):
            for number in range(10):
                journal.write(number=number)
        assert "cannot write alpha.jsonl" in journal.trouble
        journal.write(number=10)
        assert not journal.trouble
    _, *entries = read_journal(journal.path)
    assert [entry["number"] for entry in entries] == [0, 1, 2, 10]
    assert entries[-1]["lost_lines"] == 7
    assert "lost" in journal.loss


def test_the_line_after_a_torn_one_is_recovered(tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_bytes(b'{"version": 1}\n{"utc": "a", "xy": [[1.{"utc": "b"}\n\0\0\n{"utc": "c"}\n')
    assert list(read_journal(path))[1:] == [TORN, {"utc": "b"}, TORN, {"utc": "c"}]
