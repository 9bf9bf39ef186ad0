import sqlite3
from contextlib import closing

import pytest

from tilewatch.errors import ConfigError
from tilewatch.records.review import Search
from tilewatch.storage.history import History
from tilewatch.storage.journal import Journal
from tilewatch.storage.settings import JournalSettings
from tilewatch.storage.state_dir import StateDir


def open_journal(folder, max_results=10, replay=False, after_seq=0):
    return Journal(folder, JournalSettings(max_results=max_results), replay, after_seq)


def records(*parts, verdict="ok"):
    return [{"part": part, "verdict": verdict} for part in parts]


def test_only_sent_results_are_pruned_and_a_journal_full_of_unsent_ones_takes_no_more(tmp_path):
    journal = open_journal(tmp_path)
    assert journal.append(records(*"ABCDEFGHIJKL")) == 10
    journal.tidy()
    assert "full" in journal.problem
    assert (journal.append(records("M")), journal.first_seq, journal.last_seq) == (0, 1, 10)

    journal.sent_seq = 3
    assert journal.problem is None
    assert journal.append(records("N", "O")) == 2
    journal.close()
    journal = open_journal(tmp_path)
    assert (journal.first_seq, journal.sent_seq, journal.last_seq) == (3, 3, 12)
    assert "".join(record["part"] for record in journal.read(1, 99, 99)) == "CDEFGHIJNO"


def test_a_new_journal_starts_above_the_kept_frames(tmp_path):
    journal, [record] = open_journal(tmp_path, after_seq=500), records("A")
    journal.append([record])
    assert (record["seq"], journal.first_seq, journal.sent_seq) == (501, 501, 500)


def test_a_damaged_journal_is_a_fault_and_is_left_as_it_is(tmp_path):
    (tmp_path / "journal.db").write_bytes(b"not a database" * 100)
    journal = open_journal(tmp_path)
    assert journal.append(records("A")) == 0
    assert "Move it aside" in journal.problem
    assert (tmp_path / "journal.db").read_bytes() == b"not a database" * 100


def test_a_newer_journal_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "journal.db")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(ConfigError, match=r"format 2.*Upgrade"):
        open_journal(tmp_path)


def test_replayed_and_real_results_never_share_a_journal(tmp_path):
    open_journal(tmp_path).close()
    with pytest.raises(ConfigError, match="`state_dir` of its own"):
        open_journal(tmp_path, replay=True)


def test_two_daemons_cannot_share_a_folder(tmp_path):
    with closing(StateDir(tmp_path)), pytest.raises(ConfigError, match="running station"):
        StateDir(tmp_path)


@pytest.mark.parametrize(
    ("search", "seqs"),
    [
        ({}, [8, 7, 6, 5, 4, 3, 2, 1]),
        ({"verdict": "reject"}, [8, 7]),
        ({"part": "a1"}, [4, 7, 3, 1]),
        ({"part": "A1", "verdict": "ok"}, [4, 3, 1]),
        ({"part": "%"}, [5]),
        ({"part": "' OR 1=1 --"}, []),
    ],
)
def test_history_pages_through_every_match_once(tmp_path, search, seqs):
    journal, history = open_journal(tmp_path), History(tmp_path)
    journal.append(records("A1", "B1", "A1", "A10", "%_", None) + records("A1", "A2", verdict="reject"))
    found = []
    while page := history.search(Search(**search, limit=2, after=found[-1] if found else None)):
        found += [record["seq"] for record in page]
    assert found == seqs
