import tracemalloc

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from passby import Detector, PassbyError, load_model
from passby.detection.detector import DetectorOptions
from passby.detection.rules import Rule
from passby.dsp.features.scans import Scanner
from passby.dsp.loudness import measure_loudness
from passby.fusion.model import Model
from passby.training.simulator import STEREO_M, simulate_pass, simulate_stream, simulate_traffic
from tests.dsp.sounds import road

RATE_HZ = 8000


@pytest.fixture(scope="module")
def model(road_model):
    return load_model(road_model)


@pytest.fixture(scope="module")
def street():
    stream = simulate_stream(["tracked", "car", "tracked"], seed=0)
    return np.concatenate(list(stream.blocks())), stream.passes


def hear(model, blocks):
    detector = Detector(model, rate_hz=RATE_HZ)
    return [finding for block in blocks for finding in detector.push(block)] + detector.flush()


def test_each_pass_is_one_event_and_targets_alert_once_before_it_closes(model, street):
    samples, truth = street
    findings = hear(model, [samples])
    events = [finding for finding in findings if finding.topic == "event"]
    assert [event.cpa_s for event in events] == pytest.approx([each.cpa_s for each in truth], abs=2)
    assert (
        [event.alerted for event in events]
        == [event.verdict.target for event in events]
        == [True, False, True]
    )
    alerts = [finding for finding in findings if finding.topic == "alert"]
    assert [alert.number for alert in alerts] == [0, 2]
    assert all(alert.offset_s <= events[alert.number].offset_s for alert in alerts)


@settings(max_examples=12)
@given(sizes=st.lists(st.integers(1, 60_000), min_size=1, max_size=8).filter(lambda s: np.mean(s) > 300))
def test_findings_do_not_depend_on_the_block_size(model, street, sizes):
    samples, _ = street
    edges = np.cumsum(np.resize(sizes, 4000))
    whole, parts = hear(model, [samples]), hear(model, np.split(samples, edges[edges < len(samples)]))
    assert [(f.topic, f.number, f.offset_s) for f in parts] == [
        (f.topic, f.number, f.offset_s) for f in whole
    ]
    assert [f.cpa_s for f in parts] == pytest.approx([f.cpa_s for f in whole], abs=1e-4)
    assert [f.verdict.llr for f in parts] == pytest.approx([f.verdict.llr for f in whole], abs=1e-3)
    assert [f.loudness for f in parts] == [pytest.approx(f.loudness, abs=1e-3) for f in whole]


def test_offset_is_the_last_sample_that_a_decision_needed(model, street):
    samples, _ = street
    for index, finding in enumerate(hear(model, [samples])):
        needed = round(finding.offset_s * RATE_HZ)
        assert len(Detector(model, rate_hz=RATE_HZ).push(samples[: needed - 1])) <= index
        assert len(Detector(model, rate_hz=RATE_HZ).push(samples[:needed])) > index


def test_memory_stays_flat_in_an_endless_stream(model, street):
    detector, sizes = Detector(model, rate_hz=RATE_HZ), []
    tracemalloc.start()
    for _ in range(10):
        detector.push(street[0])
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(sizes[7:]) - max(sizes[:7]) < 100_000


def test_a_level_that_keeps_rising_does_not_hold_its_audio(model):
    rng, detector, sizes = np.random.default_rng(0), Detector(model, rate_hz=RATE_HZ), []
    tracemalloc.start()
    for start_s in range(0, 160, 4):
        gain = 10 ** ((start_s + np.linspace(0, 4, 4 * RATE_HZ)) * 0.6 / 20 - 5.5)
        detector.push(gain * rng.normal(size=len(gain)))
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(sizes[28:]) < 1.2 * max(sizes[:20])


def test_a_pass_is_as_loud_as_a_meter_that_ran_all_the_time_says(street):
    samples, _ = street
    for event in events_of(samples):
        start, end = (round(time_s * RATE_HZ) for time_s in (event.start_s, event.end_s))
        assert event.loudness == pytest.approx(
            measure_loudness(samples[:end], RATE_HZ, first=start), abs=0.02
        )


def test_a_failure_in_one_event_leaves_the_next_to_alert(model, street, monkeypatch, caplog):
    evidence, failures = Model.evidence, [ArithmeticError("alone"), ArithmeticError("among the others")]

    def fail_at_first(self, rows):
        if failures:
            raise failures.pop()
        return evidence(self, rows)

    monkeypatch.setattr(Model, "evidence", fail_at_first)
    events = events_of(street[0], model)
    assert events[0].verdict is None and events[2].alerted and "could not be scored" in caplog.text


def silence(seconds):
    return np.zeros(round(seconds * RATE_HZ), np.float32)


def events_of(samples, model=None, **options):
    detector = Detector(model, rate_hz=RATE_HZ, options=DetectorOptions(**options))
    return [finding for finding in detector.push(samples) + detector.flush() if finding.topic == "event"]


@pytest.mark.parametrize(
    ("gap_s", "every_s", "phase_s"), [(0.4, 3, 0), (1, 5, 4.5), (1, 5, 4), (0.05, 0.5, 0)]
)
def test_drop_outs_neither_split_nor_hide_a_pass_even_over_its_cpa(gap_s, every_s, phase_s):
    samples = road(60, [15, 30, 45], 0.6)
    samples[(np.arange(len(samples)) / RATE_HZ - phase_s) % every_s < gap_s] = 0
    events = events_of(samples)
    assert [event.cpa_s for event in events] == pytest.approx([15, 30, 45], abs=0.6)
    assert all(event.vehicle for event in events)


def test_steady_noise_is_no_event_however_it_is_broken_up(model):
    noise = road(5, [])
    assert not events_of(noise, model)
    assert not events_of(
        np.concatenate([np.append(silence(gap_s), noise) for gap_s in (1, 0.3, 3, 1)]), model
    )


def test_padding_moves_a_passs_times_and_nothing_else(model, street):
    clip = street[0][round((street[1][0].cpa_s - 3) * RATE_HZ) :][: 6 * RATE_HZ]
    (alone,) = events_of(clip, model)
    padded = events_of(np.concatenate([silence(1), clip, silence(3), clip, silence(1)]), model)
    assert [event.cpa_s - alone.cpa_s for event in padded] == pytest.approx([1, 10], abs=0.01)
    assert [event.verdict.llr for event in padded] == pytest.approx([alone.verdict.llr] * 2, abs=0.02)


def test_other_sounds_raise_no_event_unless_they_are_asked_for():
    samples = road(30, [8])
    samples[20 * RATE_HZ :][:16_000] += np.random.default_rng(0).normal(0, 0.2, 16_000) * np.geomspace(
        1, 0.003, 16_000
    )
    assert [event.vehicle for event in events_of(samples)] == [True]
    assert [event.vehicle for event in events_of(samples, other_sounds=True)] == [True, False]


def test_a_label_is_the_targets_type_or_else_the_clutters(model, street):
    assert [event.verdict.label for event in events_of(street[0], model)] == ["tracked", "car", "tracked"]


def test_a_provisional_alert_says_so_and_is_withdrawn_if_it_proves_wrong(model):
    slow = simulate_pass("tracked", seed=5, duration_s=40, cpa_s=20, distance_m=20, speed_kmh=25).samples
    alert, event = hear(msgspec.structs.replace(model, early_threshold=model.threshold + 0.01), [slow])
    assert alert.provisional and alert.offset_s < 20 and alert.verdict.threshold == model.threshold + 0.01
    doubter = msgspec.structs.replace(
        model, early_threshold=model.threshold, threshold=event.verdict.llr + 0.1
    )
    findings = hear(doubter, [slow])
    assert [(finding.topic, finding.number) for finding in findings] == [
        ("alert", 0),
        ("withdrawal", 0),
        ("event", 0),
    ]
    assert findings[2].alerted and not findings[2].verdict.target


@pytest.mark.parametrize(("raised", "alerts"), [(0, True), (50, False)])
def test_the_approach_is_scanned_only_if_it_could_alert(model, raised, alerts, monkeypatch):
    threshold = model.threshold + raised
    model = msgspec.structs.replace(model, threshold=threshold, early_threshold=threshold + 0.01)
    slow = simulate_pass("tracked", seed=5, duration_s=40, cpa_s=20, distance_m=8, speed_kmh=25).samples
    scanned, analyse = [], Scanner.analyse

    def counted(scanner, frames, numbers):
        scanned.append(len(frames))
        return analyse(scanner, frames, numbers)

    def outcome():
        scanned.clear()
        return [(each.topic, each.provisional, each.offset_s) for each in hear(model, [slow])], sum(scanned)

    monkeypatch.setattr(Scanner, "analyse", counted)
    screened, few = outcome()
    monkeypatch.setattr(Model, "are_suspects", lambda _, features: np.ones(len(features), bool))
    unscreened, many = outcome()
    assert screened == unscreened
    assert (screened[0][1], few < many) == (alerts, not alerts)


def test_a_model_with_other_scans_takes_over_an_open_pass(model):
    replace = msgspec.structs.replace
    other = replace(model, profile=replace(model.profile, scans=replace(model.profile.scans, hop_s=1.024)))
    slow = simulate_pass("tracked", seed=5, duration_s=40, cpa_s=20, distance_m=8, speed_kmh=25).samples
    detector = Detector(replace(model, early_threshold=1000), rate_hz=RATE_HZ)
    findings = detector.push(slow[: 19 * RATE_HZ]) + detector.swap(other)
    findings += detector.push(slow[19 * RATE_HZ :]) + detector.flush()
    assert detector.last_error is None
    assert findings[-1].verdict.llr == pytest.approx(hear(other, [slow])[-1].verdict.llr, abs=1e-3)


def test_a_rule_alerts_with_no_model_and_names_itself():
    detector = Detector(
        None, rate_hz=RATE_HZ, options=DetectorOptions(rules=[Rule(name="loud", over_db=-22)])
    )
    findings = detector.push(road(40, [10, 25], levels_db=[0, -10])) + detector.flush()
    assert [(finding.topic, finding.rule) for finding in findings] == [
        ("alert", "loud"),
        *[("event", None)] * 2,
    ]


def test_two_microphones_give_each_vehicles_direction():
    street = simulate_traffic(["car"] * 12, seed=1, per_hour=300, microphones_m=STEREO_M)
    events = events_of(np.concatenate(list(street.frames())))
    assert [event.motion.direction for event in events] == [each.direction for each in street.passes]
    assert all(event.clip.samples.shape[1] == 2 for event in events)


@pytest.mark.parametrize(("every_s", "is_dense"), [(1.3, True), (9, False)])
def test_traffic_that_cannot_be_counted_is_called_dense(every_s, is_dense):
    rng, detector = np.random.default_rng(0), Detector(None, rate_hz=RATE_HZ)
    cpas_s = rng.uniform(0, 120, round(120 / every_s))
    findings = detector.push(road(120, cpas_s, 0.8, rng.normal(0, 3, len(cpas_s))))
    assert detector.dense == is_dense and len(findings) >= 5


@pytest.mark.parametrize(
    ("block", "cause"), [(np.ones((2, 9000)), "shaped"), (np.full(RATE_HZ, np.nan), "NaN")]
)
def test_a_bad_block_is_named(model, block, cause):
    with pytest.raises(PassbyError, match=cause):
        Detector(model, rate_hz=RATE_HZ).push(block)
