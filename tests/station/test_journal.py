import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from rig.damage import flip_bit_in, zero_page_with
from tilewatch.errors import ConfigError
from tilewatch.records import Defect, FrameResult, ModelId, Reason, Verdict
from tilewatch.records.parts import PartResult, Trigger
from tilewatch.records.review import Search
from tilewatch.storage.history import History
from tilewatch.storage.journal import Journal
from tilewatch.storage.settings import JournalSettings
from tilewatch.storage.state_dir import StateDir

# As version 0.1.0 wrote them.
FORMAT_1 = """
    PRAGMA journal_mode = WAL; PRAGMA user_version = 1;
    CREATE TABLE results (seq INTEGER PRIMARY KEY, part TEXT COLLATE NOCASE, verdict TEXT, record TEXT);
    CREATE INDEX by_part ON results (part, seq, verdict);
    CREATE INDEX by_verdict ON results (verdict);
    CREATE TABLE progress (sent_seq INTEGER, replay INTEGER, writes INTEGER);
    INSERT INTO progress VALUES (12, 0, 7)
"""
RECORD_1 = json.loads("""{"verdict": "reject", "reason": "defect", "detail": null, "score": 2.5,
    "defects": [{"x": 8, "y": 16, "width": 24, "height": 8, "score": 2.5, "look": "tile", "width_mm": 0.36,
    "height_mm": 0.12, "type": "dent"}], "lighting": {"level": 0.1, "saturation": 0.0, "direction": 0.2,
    "focus": -0.1}, "source": "0042", "part": "Öl 17", "seq": 0, "time": "2026-03-02T06:00:00.123Z",
    "station": "line1", "model": {"name": "bracket", "hash": "ab12"},
    "timings_ms": {"inspect": 21.5, "frame": 3.1, "total": 25.0}, "n": 5, "product": "default",
    "verdict_in_time": true}""")


def open_journal(folder, max_results=1000, replay=False, consumers=("mqtt",), after_seq=0):
    return Journal(folder, JournalSettings(max_results=max_results), replay, consumers, after_seq)


def results(*parts, verdict="ok"):
    found = FrameResult(Verdict(verdict), None, score=0.5)
    return [PartResult(found, part and Trigger(part), "line1", "default") for part in parts]


def fill(journal, count):
    first = journal.last_seq + 1
    assert len(journal.append(results(*(f"part-{seq:04}" for seq in range(first, first + count))))) == count


def held(journal):
    """What a consumer would get, from the start."""
    found = [
        result for seq in range(1, journal.last_seq + 1, 8) for result in journal.read(range(seq, seq + 8))
    ]
    assert all(result.part == f"part-{result.seq:04}" for result in found)
    lost = [seq for run in journal.lost for seq in run]
    assert sorted([result.seq for result in found] + lost) == list(range(1, journal.last_seq + 1))
    return [result.seq for result in found]


def test_a_result_comes_back_as_it_went_in(tmp_path):
    found = FrameResult(
        Verdict.REJECT, Reason.DEFECT, None, 3.0, (Defect(1, 2, 3, 4, 3.0),), model=ModelId("a", "b")
    )
    journal = open_journal(tmp_path, replay=True)
    taken = journal.append([PartResult(found, Trigger("A", -1), "line1", "flange", replay=True)])
    assert journal.read(range(9)) == taken != []


def test_only_sent_results_are_pruned_and_a_journal_full_of_unsent_ones_takes_no_more(tmp_path):
    journal = open_journal(tmp_path, 10, consumers=["quick", "slow"])
    assert len(journal.append(results(*"ABCDEFGHIJKL"))) == 10
    journal.cursors["quick"] = 10
    journal.tidy()
    assert "full" in journal.problem
    assert (journal.append(results("M")), journal.first_seq, journal.last_seq) == ([], 1, 10)

    journal.cursors["slow"] = 3
    assert journal.problem is None
    assert len(journal.append(results("N", "O"))) == 2
    journal.close()
    journal = open_journal(tmp_path, 10, consumers=["quick", "slow"])
    assert (journal.first_seq, journal.cursors, journal.last_seq) == (3, {"quick": 10, "slow": 3}, 12)
    assert "".join(result.part for result in journal.read(range(99))) == "CDEFGHIJNO"


def test_a_journal_without_consumers_never_fills(tmp_path):
    journal = open_journal(tmp_path, 10, consumers=[])
    for _ in range(3):
        fill(journal, 10)
        journal.tidy()
    assert (journal.first_seq, journal.last_seq, journal.problem) == (21, 30, None)


@pytest.mark.parametrize("damage", [None, "bit", "page"])
def test_format_1_opens_whole_but_for_what_is_damaged(tmp_path, damage):
    records = {seq: RECORD_1 | {"seq": seq, "part": f"Öl-{seq:04}"} for seq in range(10, 60)}
    with closing(sqlite3.connect(path := tmp_path / "journal.db")) as database, database:
        database.executescript(FORMAT_1)
        rows = [(seq, record["part"], "reject", json.dumps(record)) for seq, record in records.items()]
        database.executemany("INSERT INTO results VALUES (?, ?, ?, ?)", rows)
    assert History(tmp_path).get(10).to_record() == records[10]
    if damage:
        {"bit": flip_bit_in, "page": zero_page_with}[damage](path, b'0059", "seq"')
    journal = open_journal(tmp_path)
    found = {result.seq: result.to_record() for result in journal.read(range(99))}
    lost = [seq for run in journal.lost for seq in run]
    assert found == {seq: record for seq, record in records.items() if seq not in lost}
    assert (59 in lost, len(lost) < 8) == (bool(damage), True)
    assert (journal.first_seq, journal.sent_seq, journal.append(results("A"))[0].seq) == (10, 12, 60)


def test_a_new_journal_starts_above_the_kept_frames_and_what_the_plant_remembers(tmp_path):
    journal = open_journal(tmp_path, after_seq=500)
    assert (journal.append(results("A"))[0].seq, journal.first_seq) == (501, 501)
    journal.skip_to(10**7)
    assert (journal.append(results("B"))[0].seq, journal.problem) == (10**7 + 1, None)
    assert (journal.next_held(502), journal.count(range(10**8))) == (10**7 + 1, 2)


@pytest.mark.parametrize(("mishap", "kept"), [("moved aside", 0), ("restored", 20), ("log lost", 20)])
def test_no_seq_comes_twice_after_a_mishap_while_the_station_was_down(tmp_path, mishap, kept):
    (state := tmp_path / "state").mkdir()
    journal = open_journal(state)
    fill(journal, 20)
    journal.tidy()
    shutil.copy(state / "journal.db", tmp_path / "backup")
    fill(journal, 20)
    # As kill -9 leaves it.
    state = shutil.copytree(state, tmp_path / "after")
    (state / "journal.db-wal").unlink()
    if mishap == "moved aside":
        (state / "journal.db").unlink()
    elif mishap == "restored":
        shutil.copy(tmp_path / "backup", state / "journal.db")
    journal = open_journal(state)
    fill(journal, 1)
    assert held(journal) == [*range(1, kept + 1), 41]
    assert "lost" in journal.warning


@pytest.mark.parametrize(
    ("damage", "least_kept"),
    [
        (lambda path: flip_bit_in(path, b'0100", "seq"', 0x80), 199),
        (lambda path: flip_bit_in(path, b'0200", "seq"', 0x01), 199),
        (lambda path: zero_page_with(path, b'0100", "seq"'), 185),
        (lambda path: zero_page_with(path, b'0200", "seq"'), 185),
        (lambda path: path.write_bytes(path.read_bytes()[:-8192]), 150),
        (lambda path: path.write_bytes(b"not a database" * 100), 0),
    ],
)
def test_what_can_be_read_of_a_damaged_journal_is_saved_and_the_rest_reported(tmp_path, damage, least_kept):
    with closing(open_journal(tmp_path)) as journal:
        fill(journal, 200)
    damage(tmp_path / "journal.db")
    for life in range(2):
        with closing(open_journal(tmp_path)) as journal:
            fill(journal, 1)
            seqs = held(journal)
            assert least_kept <= len(seqs) - life - 1 < 200
            assert (seqs[-1], journal.problem) == (201 + life, None)
            assert life or "lost" in journal.warning


def test_a_file_that_is_no_journal_is_kept_as_it_is(tmp_path):
    (tmp_path / "journal.db").write_bytes(b"not a database" * 100)
    journal = open_journal(tmp_path)
    fill(journal, 1)
    assert "kept as journal-damaged-1.db" in journal.warning
    assert (tmp_path / "journal-damaged-1.db").read_bytes() == b"not a database" * 100


@pytest.mark.parametrize("mishap", ["deleted", "log deleted", "folder deleted", "replaced", "overwritten"])
def test_a_journal_that_is_taken_from_the_running_station_is_noticed_and_rescued(tmp_path, mishap):
    (state := tmp_path / "state").mkdir()
    journal, path = open_journal(state), state / "journal.db"
    history = History(state, lambda: journal.generation)
    fill(journal, 20)
    journal.tidy()
    backup = shutil.copy(path, tmp_path / "backup")
    fill(journal, 580)
    assert history.get(600)
    {
        "deleted": path.unlink,
        "log deleted": (state / "journal.db-wal").unlink,
        "folder deleted": lambda: shutil.rmtree(state),
        "replaced": lambda: backup.replace(path),
        "overwritten": lambda: path.write_bytes(backup.read_bytes()[:8192]),
    }[mishap]()
    journal.tidy()
    assert "deleted or overwritten" in journal.warning
    fill(journal, 1)
    assert (held(journal), history.get(601).seq) == (list(range(1, 602)), 601)
    journal.close()
    assert held(open_journal(state)) == list(range(1, 602))


def test_a_rescue_goes_on_after_a_restart(tmp_path):
    with closing(open_journal(tmp_path)) as journal:
        fill(journal, 900)
    zero_page_with(tmp_path / "journal.db", b'0001", "seq"')
    open_journal(tmp_path).close()
    assert len(held(open_journal(tmp_path))) > 880


def test_a_newer_journal_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "journal.db")) as database:
        database.execute("PRAGMA user_version = 3")
    with pytest.raises(ConfigError, match=r"format 3.*Upgrade"):
        open_journal(tmp_path)


def test_replayed_and_real_results_never_share_a_journal(tmp_path):
    open_journal(tmp_path).close()
    with pytest.raises(ConfigError, match="`state_dir` of its own"):
        open_journal(tmp_path, replay=True)


def test_two_daemons_cannot_share_a_folder(tmp_path):
    with closing(StateDir(tmp_path)), pytest.raises(ConfigError, match="running station"):
        StateDir(tmp_path)


def test_a_folder_that_is_deleted_gets_its_lock_and_its_product_back(tmp_path):
    with closing(StateDir(folder := tmp_path / "state")) as state_dir:
        state_dir.remember_product("flange")
        shutil.rmtree(folder)
        state_dir.restore()
        assert state_dir.recall_product() == "flange"
        with pytest.raises(ConfigError, match="running station"):
            StateDir(folder)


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
    journal.append(results("A1", "B1", "A1", "A10", "%_", None) + results("A1", "A2", verdict="reject"))
    found = []
    while page := history.search(Search(**search, limit=2, after=found[-1] if found else None)):
        found += [result.seq for result in page]
    assert found == seqs
