"""`learn` and `predict`, through the command line."""

import gzip
import json
import signal
import subprocess
import sys

import numpy as np
import pytest

from online_sgd import Model
from online_sgd.features.decoder import Decoder
from online_sgd.services import state
from online_sgd.services.commands import learn as learn_command
from online_sgd.services.files import parquet
from online_sgd.services.files.csv import Csv
from online_sgd.services.files.curve import Curve
from online_sgd.services.files.text import Text
from tests.fixtures.sales import FLAGS, FORMATS, SETTINGS, sales, write
from tests.fixtures.service import COMMAND, online_sgd, wait_until


def digest(records, **settings):
    """Of the same records given to the library, with no file."""
    model = Model(**SETTINGS | settings)
    model.learn(Decoder(model.settings).objects(records))
    return model.summary()["digest"]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(Text, "block_bytes", 2000)
    monkeypatch.setattr(Csv, "block_bytes", 2000)
    monkeypatch.setattr(parquet, "BLOCK_CELLS", 1)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "state"


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_and_block_size_gives_the_digest_of_the_records(learn, tmp_path, kind, request):
    records = sales(500)
    path = write(tmp_path / f"sales.{kind}", records)
    assert learn(path)["digest"] == digest(records)
    request.getfixturevalue("small_blocks")
    assert learn(path)["digest"] == digest(records)
    assert learn(path, "--categorical", "count")["digest"] == digest(records, categorical=("count",))


@pytest.mark.parametrize("labels", [(-1, 1), (False, True), ("no", "YES")])
def test_csv_labels_may_be_spelled_in_any_usual_way(learn, tmp_path, labels):
    records = sales(100)
    spelled = [record | {"y": labels[record["y"]]} for record in records]
    assert learn(write(tmp_path / "a.csv", spelled))["digest"] == digest(records)


def test_a_column_may_change_kind_after_100_000_cells(learn, tmp_path, small_blocks):
    records = [{"a": None, "b": index % 7, "y": index % 2} for index in range(100_000)]
    records += [{"a": a, "b": b, "y": 1} for a, b in [(1.5, 2.5), ("word", True), (False, "word")]]
    assert learn(write(tmp_path / "a.csv", records))["digest"] == digest(records)


def test_bad_lines_are_skipped_one_by_one_and_named(learn, run, tmp_path, small_blocks):
    records = sales(60)
    lines = [json.dumps(record).encode() for record in records]
    lines[50:50] = [b'{"price": 1, "y"', b"", b'{"city": "\xff", "y": 1}', b'{"price": 1}', b'{"y": 2}']
    (path := tmp_path / "a.jsonl").write_bytes(b"\n".join(lines))
    summary = learn(path)
    assert (summary["examples"], summary["skipped"], summary["digest"]) == (60, 4, digest(records))
    assert [line for line in range(1, 66) if f"a.jsonl line {line}:" in run.log] == [51, 53, 54, 55]


@pytest.mark.parametrize("kind", FORMATS)
def test_a_wrong_target_names_the_columns_and_saves_nothing(run, learn, tmp_path, folder, kind):
    path = write(tmp_path / f"a.{kind}", sales(20))
    run("learn", path, "--task", "binary", "--target", "label", "--state", folder, status=1)
    assert all(word in run.log.splitlines()[-1] for word in ("label", "price", "member"))
    assert learn(path, "--state", folder)["examples"] == 20


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [("a.jsonl", "", "no records"), ("a.csv", "a,y\n", "no records"), ("a.csv", "a,y\n1,up\n", "--positive")],
)
def test_learning_nothing_is_a_failure(run, tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    run("learn", tmp_path / name, *FLAGS, status=1)
    assert cause in run.log.splitlines()[-1]


@pytest.mark.parametrize("kind", FORMATS)
def test_a_file_that_grows_or_moves_is_learned_once(learn, tmp_path, folder, kind, small_blocks):
    records, path = sales(400), tmp_path / f"a.{kind}"
    for count in (1, 123, 123, 300):
        assert learn(write(path, records[:count]), "--state", folder)["examples"] == count
    summary = learn(write(tmp_path / f"b.{kind}", records), "--state", folder)
    assert summary["digest"] == digest(records)
    assert summary["positions"]["source"] == "file"
    assert learn(path, "--state", folder)["examples"] == 400


@pytest.mark.parametrize("kind", FORMATS)
def test_several_files_share_a_state_and_a_rewritten_one_is_noticed(run, learn, tmp_path, folder, kind):
    first, second = sales(100), sales(80, seed=1)
    a, b = write(tmp_path / f"a.{kind}", first), write(tmp_path / f"b.{kind}", second)
    assert [learn(path, "--state", folder)["examples"] for path in (a, b, a, b)] == [100, 180, 180, 180]

    edited = [*first[:50], first[50] | {"y": 1 - first[50]["y"]}, *first[51:]]
    for records in (first[:99], edited):
        run("learn", write(a, records), "--state", folder, status=1)
        assert "rewritten" in run.log
    write(a, third := sales(30, seed=2))
    for flags in (["--as-new"], ["--as-new"], []):
        assert learn(a, "--state", folder, *flags)["digest"] == digest(first + second + third)


def test_a_half_written_line_is_learned_once_it_is_whole(learn, tmp_path, folder):
    records = sales(30)
    whole = write(path := tmp_path / "a.jsonl", records).read_bytes()
    for end in (500, 520, whole.index(b"\n", 900), len(whole)):
        path.write_bytes(whole[:end])
        summary = learn(path, "--state", folder)
    assert summary["digest"] == digest(records)


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, None])
def test_a_stopped_pass_resumes_to_the_digest_of_an_unbroken_one(
    run, learn, tmp_path, folder, kind, stop, small_blocks, monkeypatch
):
    path = write(tmp_path / f"a.{kind}", records := sales(600))
    learn_block = learn_command.Pass._learn

    def interrupted(job, block):
        learn_block(job, block)
        if job.learned > 200:
            if not stop:
                raise OSError("a crash, between two checkpoints")
            signal.raise_signal(stop)

    with monkeypatch.context() as patch:
        patch.setattr(learn_command.Pass, "_learn", interrupted)
        run("learn", path, *FLAGS, "--state", folder, "--checkpoint-seconds", 100 if stop else 1e-9, status=1)
    assert 100 < state.load(folder).model.examples < 400
    assert learn(path, "--state", folder)["digest"] == digest(records)


def test_a_state_that_follows_a_log_keeps_its_place(run, tmp_path, folder):
    with state.State(folder) as followed:
        followed.save(Model(**SETTINGS), {"source": "kafka", "topics": {}})
    run("learn", write(tmp_path / "a.csv", sales(5)), "--state", folder, status=1)
    assert state.load(folder).positions["source"] == "kafka"


def test_a_silent_pipe_is_checkpointed_and_can_be_stopped(tmp_path, folder):
    data = write(tmp_path / "a.csv", records := sales(50)).read_bytes()
    command = [*COMMAND, "learn", "-", *FLAGS, "--state", folder, "--checkpoint-seconds", "0.1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(data)
        process.stdin.flush()
        wait_until(lambda: process.poll() or any(entry.examples == 50 for entry in state.history(folder)))
        process.terminate()
        assert process.wait(60) == 1
        assert b"stopped by SIGTERM" in process.stderr.read()
    assert state.load(folder).model.summary()["digest"] == digest(records)


def test_parquet_may_come_on_standard_input_and_text_may_be_compressed(learn, tmp_path):
    data = write(tmp_path / "a.parquet", records := sales(50)).read_bytes()
    result = online_sgd("learn", "-", *FLAGS, "--json", input=data, text=False)
    assert json.loads(result.stdout)["digest"] == digest(records)
    (packed := tmp_path / "a.jsonl.gz").write_bytes(
        gzip.compress(write(tmp_path / "a", records).read_bytes())
    )
    assert learn(packed)["digest"] == digest(records)


def test_the_summary_survives_an_ascii_locale(tmp_path):
    path = write(tmp_path / "a.jsonl", [{"café": index, "y": index % 2} for index in range(20)])
    result = online_sgd("learn", path, *FLAGS, env={"PYTHONIOENCODING": "ascii"})
    assert r"caf\xe9" in result.stdout


def test_the_curve_shows_the_mean_loss_and_leaves_the_model_alone(learn, tmp_path):
    records = sales(3000)
    summary = learn(write(tmp_path / "a.csv", records), "--plot", tmp_path / "curve.png")
    assert summary["digest"] == digest(records)
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")

    curve = Curve(model := Model(**SETTINGS), tmp_path / "other.png")
    curve.learn(Decoder(model.settings).objects(records))
    ends, loss, baseline = curve.windows()
    assert np.average(loss, weights=np.diff(ends, prepend=0)) == pytest.approx(summary["metrics"]["log_loss"])
    assert baseline[-20:].mean() == pytest.approx(np.log(2), abs=0.02)


def test_a_plot_without_matplotlib_says_how_to_get_it(run, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    run("learn", write(tmp_path / "a.csv", sales(5)), *FLAGS, "--plot", tmp_path / "a.png", status=2)
    assert "online-sgd[plot]" in run.log


@pytest.fixture
def trained(learn, tmp_path, folder):
    learn(write(tmp_path / "train.jsonl", sales(300)), "--state", folder)
    model = state.load(folder).model
    return lambda record: json.loads(model.answer(json.dumps(record).encode()))


@pytest.mark.parametrize("kind", FORMATS)
def test_predictions_are_the_http_replies(run, trained, tmp_path, folder, kind, small_blocks):
    records = [{name: value for name, value in one.items() if name != "y"} for one in sales(150, seed=1)]
    records[7] = dict.fromkeys(records[7])
    replies = run("predict", write(tmp_path / f"a.{kind}", records), "--state", folder)
    assert replies == [trained(record) for record in records]


@pytest.mark.parametrize(
    ("name", "text", "lines"),
    [
        ("a.csv", "price,city\n1,a\n1,2,3\n\ninf,a\n2,a\n3,a\n4\n", [3, 5, 8]),
        (
            "a.jsonl",
            '{"price":1,"city":"a"}\n{"pr\n[7,{"price":2,"city":"a"},{"price":3,"city":"a"},7]',
            [2, 3, 3],
        ),
    ],
)
def test_a_bad_record_keeps_its_place_among_predictions(run, trained, tmp_path, folder, name, text, lines):
    (tmp_path / name).write_text(text)
    replies = run("predict", tmp_path / name, "--state", folder)
    assert [replies[index] for index in (0, 3, 4)] == [trained({"price": p, "city": "a"}) for p in (1, 2, 3)]
    assert [replies[index]["line"] for index in (1, 2, 5)] == lines
    assert len(replies) == 6


def test_predict_answers_a_pipe_at_once_and_is_quiet_when_its_reader_leaves(trained, folder):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "predict", "-", "--state", folder], bufsize=0, **pipes) as process:
        process.stdin.write(b'{"price": 3}\n')
        assert json.loads(process.stdout.readline()) == trained({"price": 3})
        process.stdout.close()
        process.stdin.write(b'{"price": 4}\n')
        assert process.wait(60) == 0
        assert process.stderr.read() == b""
