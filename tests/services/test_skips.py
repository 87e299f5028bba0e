from online_sgd.features.batch import Reject
from online_sgd.services.skips import Skips


def test_a_flood_is_counted_in_full_and_logged_in_part(caplog):
    now = [0]
    skips = Skips(lambda: now[0])
    skips.add([Reject(index, None, "json", "cut off") for index in range(1000)], "line {}".format)
    skips.add([Reject(7, 2, "label", "no y")], "line {}".format)
    assert skips.counts == {"json": 1000, "label": 1}
    assert caplog.messages == [f"skipped line {index}: cut off" for index in range(5)] + [
        "skipped line 7, item 2: no y"
    ]
    assert len(skips.latest) == 10
    assert skips.latest[-1] == ("label", "line 7, item 2", "no y")

    now[0] = 60
    skips.add([Reject(9, None, "json", "cut off")], "line {}".format)
    assert caplog.messages[6:] == ["skipped 995 more records (json)", "skipped line 9: cut off"]
