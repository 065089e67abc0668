import io

import matplotlib
import msgspec
import pytest
from msgspec.structs import replace
from PIL import Image

from passby.audio.recording import open_recording
from passby.detection.offline.classify import classify_recording
from passby.fusion.store import load_model
from passby.training.plots import plot_finding


def size_of(finding, model):
    png = io.BytesIO()
    plot_finding(finding, model, png)
    return Image.open(png).size


@pytest.mark.parametrize("end_s", [None, 1.1])
def test_events_of_any_length_and_name_are_drawn(road_model, target_pass, end_s):
    model = load_model(road_model)
    agents = tuple(msgspec.structs.replace(agent, name=f"_$\\{agent.name}$ 戦車") for agent in model.agents)
    model = msgspec.structs.replace(model, agents=agents)
    finding = classify_recording(open_recording(target_pass, end_s=end_s), model)
    before = matplotlib.rcParams["text.parse_math"]
    assert size_of(finding, model)[1] > size_of(replace(finding, verdict=None), None)[1]
    assert matplotlib.rcParams["text.parse_math"] == before
