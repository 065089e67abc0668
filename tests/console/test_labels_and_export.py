"""From an operator's labels to other tools, and back into training."""

import csv
import io
import shutil
from dataclasses import replace

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from passby.errors import PassbyError
from passby.messaging.messages import encode
from passby.outputs.export.sources import passes_in, read_json_lines, read_state
from passby.outputs.export.write import choose_passes, render, write_export
from passby.storage import labelled
from passby.storage.clips import ClipFolder, find_clip
from passby.storage.storage_config import StorageConfig
from passby.training.data import labelled_passes
from passby.training.data.reading import read_examples

LABELS = ["bus", '=hyperlink("x","y")', "../../étrange; -1", "bus"]
FORMATS = ["csv", "manifest", "raven", "audacity"]


@pytest.fixture
def sensor(make_state, tmp_path):
    state, events = make_state(tmp_path / "state", 5)
    for event, label in zip(events, LABELS, strict=False):
        labelled.set_label(state, event, f" {label.upper()} ")
    return state, events


@pytest.fixture
def replayed(make_state, tmp_path):
    """JSON Lines of two passes in each of two recordings that have the same name."""
    state, events = make_state(tmp_path / "state", 4)
    lines = []
    for n, event in enumerate(events):
        path = tmp_path / f"day {n // 2}" / "rec.flac"
        path.parent.mkdir(exist_ok=True)
        shutil.copy(find_clip(state, event.event_id), path)
        times = {"start_s": 3.0 * (n % 2), "cpa_s": 3.0 * (n % 2) + 1, "end_s": 3.0 * (n % 2) + 2.5}
        lines.append(
            encode(msgspec.structs.replace(event, source=f"day {n // 2}/rec.flac", **times)).decode()
        )
    return "\n".join(lines) + "\n"


def read_messages(file, *, name, folder):
    return passes_in(read_json_lines(file, name), name=name, folder=folder)


def export(passes, kind, output, **options):
    write_export(choose_passes(passes, kind), kind, output, **options)


@pytest.mark.parametrize("kind", ["csv", "manifest"])
def test_training_knows_which_passes_were_chosen_by_their_sound(sensor, tmp_path, kind):
    state, events = sensor
    for event, chosen_by in zip(events, ("suggested", "random", "similar", "time"), strict=False):
        labelled.set_label(state, event, "bus", chosen_by)
    export(read_state(state, labelled_only=True), kind, tmp_path / "out.csv")
    for examples in (labelled_passes.labelled_examples(state), read_examples([tmp_path / "out.csv"])):
        assert [example.is_chosen for example in examples] == [True, False, True, False]


def test_labels_outlive_retention_and_the_journal(sensor):
    state, events = sensor
    ClipFolder(state.clips).prune(StorageConfig(clip_quota_mb=1e-6))
    state.journal.unlink()
    examples = labelled_passes.labelled_examples(state)
    assert [(e.label, e.start_s, e.cpa_s, e.end_s) for e in examples] == [
        (label, 2, 3.5, 6) for label in LABELS
    ]
    assert {path.parent for path in state.path.parent.rglob("*.json")} == {state.labelled}

    labelled.remove_label(state, events[0])  # by mistake
    assert len(labelled_passes.labelled_examples(state)) == 3
    labelled.set_label(state, events[0], "bus")
    assert labelled_passes.labelled_examples(state) == examples


def test_removing_a_label_hands_the_clip_back_to_retention(sensor):
    state, events = sensor
    labelled.remove_label(state, events[0])
    assert find_clip(state, events[0].event_id).parent == state.clips
    assert events[0].event_id not in labelled.read_labels(state)


def test_a_damaged_label_is_left_out_and_a_later_version_refused(sensor, caplog):
    state, events = sensor
    path = state.labelled / f"{events[0].event_id}.json"
    path.write_text('{"version": 1, "lab')
    assert len(labelled.read_labels(state)) == 3 and path.name in caplog.text
    path.write_text('{"version": 2}')
    with pytest.raises(PassbyError, match="later release"):
        labelled.read_labels(state)


def test_only_parts_of_one_vehicle_share_a_group(make_state, tmp_path):
    _, events = make_state(tmp_path, 5, gap_s=4.5)
    events[4] = msgspec.structs.replace(events[4], start_s=100.0, end_s=104.0)
    groups = labelled_passes.group_passes(zip(events, ["tram", "tram", "car", "tram", "tram"], strict=True))
    assert [groups[event.event_id][-1] for event in events] == list("00234")


@pytest.mark.parametrize("kind", FORMATS)
def test_a_sensors_export_is_training_data_wherever_it_is_moved(sensor, tmp_path, kind):
    state, _ = sensor
    expected = [(e.path.name, e.label, e.start_s, e.end_s) for e in labelled_passes.labelled_examples(state)]
    export(read_state(state, labelled_only=kind != "csv"), kind, tmp_path / "out")
    shutil.rmtree(state.path)
    examples = read_examples([(tmp_path / "out").rename(tmp_path / "moved")])
    assert [(e.path.name, e.label, e.start_s, e.end_s) for e in examples] == expected


@pytest.mark.parametrize(
    ("kind", "output"), [("manifest", "a/m.csv"), ("raven", "a/r.txt"), ("audacity", "a")]
)
def test_replayed_events_are_training_data_under_their_verdicts(replayed, tmp_path, caplog, kind, output):
    passes = read_messages(io.StringIO(f"{replayed}\n{replayed}{replayed[:50]}"), name="log", folder=tmp_path)
    export(passes, kind, tmp_path / output)
    found = sorted(
        (e.path.resolve().parent.name, e.label, e.start_s, e.end_s)
        for e in read_examples([tmp_path / output])
    )
    assert found == [
        (day, *row) for day in ("day 0", "day 1") for row in (("bus", 3, 5.5), ("other", 0, 2.5))
    ]
    assert "cut off" in caplog.text and "own verdicts" in caplog.text


def test_ravens_times_run_on_through_the_recordings(replayed, tmp_path):
    passes = choose_passes(read_messages(io.StringIO(replayed), name="log", folder=tmp_path), "raven")
    rows = csv.DictReader(io.StringIO(render(passes, "raven").decode()), delimiter="\t")
    assert [float(row["Begin Time (s)"]) for row in rows] == [0, 3, 6, 9]


def test_no_text_becomes_a_formula_and_numbers_stay_numbers(sensor):
    first = read_state(sensor[0], labelled_only=False)[0]

    @given(st.sampled_from(["=", "+", "-", "@", "\t", "\r", " ="]), st.text(alphabet='a1=;,"\n\t'))
    def check(lead, rest):
        event = msgspec.structs.replace(first.event, sensor=lead + rest, source=lead + rest)
        (row,) = csv.DictReader(
            io.StringIO(render([replace(first, event=event)], "csv").decode(), newline="")
        )
        assert row["sensor"] == row["source"] == f"'{lead}{rest}" and row["llr"] == "-0.5"

    check()


def test_an_export_overwrites_nothing_unasked(sensor, tmp_path):
    passes, mine = read_state(sensor[0], labelled_only=False), tmp_path / "mine.csv"
    mine.write_text("an afternoon's work")
    with pytest.raises(PassbyError, match="--force"):
        export(passes, "csv", mine)
    assert mine.read_text() == "an afternoon's work"
    export(passes, "csv", mine, overwrite=True)
    assert len(mine.read_text().splitlines()) == 6


@pytest.mark.parametrize(
    "text", ["rec.wav  event  bus\n", '{"topic": "event"}\n', "[" * 2_000_000], ids=range(3)
)
def test_what_is_not_messages_is_refused_by_line(tmp_path, text):
    with pytest.raises(PassbyError, match="log, line 1: "):
        read_messages(io.StringIO(text), name="log", folder=tmp_path)


def test_the_command_takes_a_pipe_or_a_state_directory(cli, sensor, road_model, target_pass):
    messages = cli("replay", target_pass, "--model", road_model, "--json").stdout
    (line,) = cli("export", "-", "--format", "Audacity", input=messages).stdout.splitlines()
    start_s, end_s, label = line.split("\t")
    assert float(start_s) < 8 < float(end_s) and label == "tracked"
    manifest = cli("export", sensor[0].path, "--format", "manifest").stdout
    assert len(manifest.splitlines()) == 1 + len(LABELS)  # never the model's own guesses, unasked


@pytest.mark.parametrize("kind", FORMATS)
def test_a_copy_of_an_exported_folder_uses_its_own_clips(sensor, tmp_path, caplog, kind):
    export(read_state(sensor[0], labelled_only=True), kind, tmp_path / "out")
    copy = shutil.copytree(tmp_path / "out", tmp_path / "copy")
    assert {example.path.parent for example in read_examples([copy])} == {copy}
    assert "no label" not in caplog.text


def test_a_dash_prints_a_slash_makes_a_folder_and_verdicts_fill_a_csv(cli, sensor, tmp_path):
    printed = cli("export", sensor[0].path, "--verdicts", "-o", "-", cwd=tmp_path).stdout
    assert [row["label"] for row in csv.DictReader(io.StringIO(printed))][-2:] == ["bus", "other"]
    cli("export", sensor[0].path, "-o", "2026.05/", cwd=tmp_path)
    assert (tmp_path / "2026.05" / "events.csv").is_file()


def test_a_log_with_no_events_says_how_to_get_them(tmp_path, caplog):
    assert read_messages(io.StringIO(""), name="log", folder=tmp_path) == []
    assert "--topic event" in caplog.text


def test_exported_clips_stay_private(sensor, tmp_path):
    export(read_state(sensor[0], labelled_only=True), "manifest", tmp_path / "out")
    assert [path.stat().st_mode & 0o777 for path in (tmp_path / "out").glob("*.flac")] == [0o600] * len(
        LABELS
    )


def test_the_measurements_of_a_pass_are_exported(make_state, tmp_path):
    measured = {"direction": "right-to-left", "speed_kmh": 41.5, "peak_db": -20.5, "position": (50.5, 10.25)}
    state, _ = make_state(tmp_path, 1, label="van", **measured)
    (row,) = csv.DictReader(io.StringIO(render(read_state(state, labelled_only=False), "csv").decode()))
    names = (
        "verdict",
        "counted_as",
        "direction",
        "speed_kmh",
        "peak_db",
        "heading_deg",
        "longitude",
        "vehicle",
    )
    assert [row[name] for name in names] == [
        "other",
        "van",
        "right-to-left",
        "41.5",
        "-20.5",
        "",
        "10.25",
        "true",
    ]
