"""The whole chain on real recordings, with one fold of recorders left out of training."""

import numpy as np
import pytest
import soundfile

import passby
from passby.training.metrics import pauc
from scripts.faults.rig import PlainSubscriber, free_endpoint
from scripts.quality import scenes

FOLD, PERIOD_S, RATE_HZ = "1", 25, 8000


@pytest.fixture(scope="module")
def held_out(shared_data, tmp_path_factory):
    """The model is trained with no background, which is the harder case for unknown sounds."""
    examples = passby.read_examples(shared_data / "road")
    path = tmp_path_factory.mktemp("real") / "road.model"
    passby.train_model([e for e in examples if e.fold != FOLD], ["bus", "tram"]).save(path)
    return path, [example for example in examples if example.fold == FOLD]


def test_unheard_recorders_rank_at_least_as_well_as_with_the_best_peer(held_out):
    path, examples = held_out
    scores = np.array([e.llr for e in passby.classify([e.path for e in examples], passby.load_model(path))])
    is_car = np.array([example.label == "car" for example in examples])
    assert pauc(scores[~is_car], scores[is_car]) >= 0.75


def test_their_clips_over_ambience_alert_a_plain_subscriber(held_out, shared_data, cli, tmp_path):
    path, examples = held_out
    wind = scenes.read(shared_data / "background" / "ambience" / "wind.flac")
    stream = np.resize(wind * (0.003 / wind.std()), (len(examples) + 1, PERIOD_S * RATE_HZ))
    for period, example in zip(stream[1:], examples, strict=True):
        clip = scenes.read(example.path)[: 15 * RATE_HZ]
        period[3 * RATE_HZ :][: len(clip)] += clip * (0.003 * 10 ** (15 / 20) / clip.std())
    soundfile.write(tmp_path / "street.wav", stream.ravel(), RATE_HZ)
    with PlainSubscriber(endpoint := free_endpoint()) as subscriber:
        assert cli("replay", tmp_path / "street.wav", "--model", path, "--publish", endpoint).returncode == 0
        subscriber.expect("health", status="stopped")
    called = {
        int(event["cpa_s"] // PERIOD_S) - 1: event["label"]
        for event in subscriber.of("event")
        if event["alerted"]
    }
    assert len(called) == len(subscriber.of("alert"))
    for label in ("bus", "tram"):
        assert np.mean([called.get(at) == label for at, e in enumerate(examples) if e.label == label]) > 0.6
    assert np.mean([at in called for at, e in enumerate(examples) if e.label == "car"]) < 0.15


def test_real_sounds_that_are_no_vehicles_seldom_alert(held_out, shared_data):
    events = passby.classify(shared_data / "background", passby.load_model(held_out[0]))
    assert np.mean([event.target for event in events]) < 0.05


def test_every_sample_format_gives_a_verdict_or_one_line(held_out, shared_data, cli):
    files = [path for path in (shared_data / "formats").rglob("*") if path.is_file()]
    result = cli("classify", *files, "--model", held_out[0])
    errors = [line for line in result.stderr.splitlines() if line.startswith("passby: error: ")]
    assert all(line.startswith("passby: ") for line in result.stderr.splitlines())
    assert (
        len(errors) + len(result.stdout.splitlines()) == len(files) and len(result.stdout.splitlines()) >= 4
    )
