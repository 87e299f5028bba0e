"""The followed file and the embedded log."""

import errno
import os

import pytest

from online_sgd import limits
from online_sgd.errors import Error
from online_sgd.features.decoder import Decoder
from online_sgd.services.sources import embedded, followed
from online_sgd.settings import Settings
from tests.fixtures.shop import as_lines, visits

DECODER = Decoder(Settings(task="binary"))
LINES = as_lines(visits(3000)).splitlines()


def drain(source):
    """The lines accepted, the places of those rejected, and the last positions."""
    accepted, rejected, positions = [], [], None
    while delivery := source.poll(0):
        bad = [reject.index for reject in delivery.batch.rejects]
        total = len(delivery.batch) + len(bad)
        accepted += [delivery.original(index) for index in range(total) if index not in bad]
        rejected += map(delivery.locate, bad)
        positions = delivery.positions
    return accepted, rejected, positions


def joined(lines):
    return b"".join(line + b"\n" for line in lines)


def follow(path, positions=None):
    return followed.FollowedFile(path, DECODER, positions or followed.positions_at(path, 0))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "log.jsonl"


def test_half_a_line_waits_for_the_rest(path):
    path.write_bytes(b"\xef\xbb\xbf" + joined(LINES[:2]) + LINES[2][:20])
    source = follow(path)
    assert drain(source)[:2] == (LINES[:2], [])
    with pytest.raises(Error, match="half a line"):
        source.append(LINES[:1])
    with path.open("ab") as file:
        file.write(LINES[2][20:] + b"\n")
    source.append(LINES[3:5])
    assert drain(source)[:2] == (LINES[2:5], [])
    assert source.lag() == {"0": 0}


def test_an_absent_file_is_waited_for(path):
    source = follow(path)
    drain(source)
    assert "does not exist" in source.problem
    path.write_bytes(joined(LINES[:2]))
    assert (drain(source)[0], source.problem) == (LINES[:2], None)


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize("contents", [[], LINES[:5], LINES[100:300]], ids=["emptied", "cut", "replaced"])
def test_a_truncated_or_replaced_file_stops_the_reader(path, contents, restarted):
    path.write_bytes(joined(LINES[:10]))
    source = follow(path)
    positions = drain(source)[2]
    path.write_bytes(joined(contents))
    with pytest.raises(Error, match="truncated or replaced"):
        drain(follow(path, positions) if restarted else source)


def test_long_lines_are_read_and_overlong_ones_cost_only_themselves(path):
    long = LINES[1] + b" " * (1 << 20)
    overlong = LINES[2][:-1] + b" " * (limits.RECORD_BYTES * 2) + b"}"
    path.write_bytes(joined([LINES[0], long, overlong, LINES[3]]))
    accepted, rejected, positions = drain(follow(path))
    assert (accepted, rejected) == ([LINES[0], long, LINES[3]], [f"{path}, line 3"])
    assert (positions["offset"], positions["line"]) == (path.stat().st_size, 4)


@pytest.mark.parametrize("line", [0, 1, 2500, 3000, None])
def test_a_file_can_be_begun_at_any_line(path, line):
    path.write_bytes(joined(LINES))
    assert drain(follow(path, followed.positions_at(path, line)))[0] == ([] if line is None else LINES[line:])


def test_a_line_past_the_end_is_refused(path):
    path.write_bytes(joined(LINES[:3]))
    with pytest.raises(Error, match="ends at 3"):
        followed.positions_at(path, 4)


@pytest.fixture
def open_log(tmp_path, monkeypatch):
    monkeypatch.setattr(embedded, "SEGMENT_BYTES", 2000)

    def open_log(positions=None, oldest=dict):
        return embedded.EmbeddedLog(
            tmp_path, DECODER, positions or embedded.positions_at(tmp_path, 0), oldest
        )

    return open_log


def fill(log, count):
    for start in range(0, count, 10):
        log.append(LINES[start : start + 10])


def test_the_embedded_log_resumes_anywhere_across_its_segments(open_log, tmp_path):
    log = open_log()
    fill(log, 100)
    assert log.lag() == {"0": 100}
    assert len(list(tmp_path.iterdir())) > 3
    for line in range(101):
        assert drain(open_log(embedded.positions_at(tmp_path, line)))[0] == LINES[line:100]


def test_a_torn_tail_is_dropped_and_nothing_accepted_is_lost(open_log, tmp_path):
    fill(open_log(), 30)
    with max(tmp_path.iterdir()).open("ab") as file:
        file.write(LINES[99][:25])
    log = open_log()
    log.append(LINES[30:32])
    assert drain(log)[:2] == (LINES[:32], [])


def test_a_failed_append_is_never_learned(open_log, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    log = open_log()
    log.append(LINES[:2])
    with monkeypatch.context() as patch, pytest.raises(Error, match="No space"):
        patch.setattr(os, "fsync", full)
        log.append(LINES[50:55])
    log.append(LINES[2:3])
    assert drain(log)[0] == drain(open_log())[0] == LINES[:3]


def test_the_log_is_trimmed_behind_the_oldest_checkpoint_and_no_further(open_log, tmp_path):
    fill(open_log(), 100)
    first, oldest = embedded.positions_at(tmp_path, 0), embedded.positions_at(tmp_path, 55)
    log = open_log(oldest=lambda: oldest)
    log.acknowledge(drain(log)[2])
    assert drain(open_log(oldest))[0] == LINES[55:100]
    with pytest.raises(Error, match="has lost"):
        open_log(first)


def test_a_missing_segment_is_not_passed_over(open_log, tmp_path):
    fill(open_log(), 100)
    sorted(tmp_path.iterdir())[1].unlink()
    with pytest.raises(Error, match="has lost"):
        drain(open_log())
