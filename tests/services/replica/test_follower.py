import pytest

from online_sgd.errors import Error
from online_sgd.services.history import history
from online_sgd.services.replica.follower import REREAD_SECONDS, Follower
from online_sgd.services.state import State
from tests.fixtures.shop import trained, visits


@pytest.fixture
def entries(tmp_path):
    with State(tmp_path) as state:
        for count in (1, 2, 3):
            state.save(trained(visits(count)), {})
    return history(tmp_path)


def follow(place, **options):
    return Follower(str(place), **options)


def test_a_pinned_replica_stays_put_even_once_its_checkpoint_is_gone(tmp_path, entries):
    follower = follow(tmp_path, pin=2)
    assert follower.look().model.examples == 2
    entries[1].path.unlink()
    assert follower.look() is None
    assert (follower.standing.checkpoint, follower.standing.problem) == (2, None)


def test_a_damaged_pin_is_never_replaced_by_another_checkpoint(tmp_path, entries):
    entries[1].path.write_bytes(b"rubbish")
    with pytest.raises(Error, match=r"cannot load .*00000002"):
        follow(tmp_path, pin=2).look()


def test_a_half_copied_checkpoint_is_read_again_later(tmp_path, entries):
    now, whole = 0, entries[2].path.read_bytes()
    follower = follow(tmp_path, clock=lambda: now)
    entries[2].path.write_bytes(whole[:100])
    assert follower.look().model.examples == 2
    entries[2].path.write_bytes(whole)
    assert follower.look() is None
    now = REREAD_SECONDS
    assert follower.look().model.examples == 3
    assert (follower.standing.swaps, follower.standing.problem) == (1, None)


def test_one_file_is_served_until_it_is_replaced(tmp_path, entries):
    follower = follow(path := entries[0].path.rename(tmp_path / "chosen"))
    assert follower.look().model.examples == 1
    assert follower.look() is None
    entries[2].path.replace(path)
    assert follower.look().model.examples == 3
