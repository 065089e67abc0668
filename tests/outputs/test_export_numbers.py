import csv
import io
from datetime import datetime

import msgspec
import pytest

from passby.outputs.export.formats import to_csv
from passby.outputs.export.sources import ExportedPass
from scripts.benchmarks.busy_road import made_up_events


@pytest.mark.parametrize(("llr", "written"), [(-1.23456789, -1.234568), (4e-7, 0), (1e308, 1e308)])
def test_a_score_of_any_size_is_written_to_six_places(llr, written):
    event = msgspec.structs.replace(made_up_events(1, 1.7e9)[0], llr=llr)
    (row,) = csv.DictReader(io.StringIO(to_csv([ExportedPass(event, "", None, False)], None).decode()))
    assert float(row["llr"]) == written


@pytest.mark.parametrize(
    "written",
    [
        "2024-05-01T12:00:00.000+00:00",
        "2024-05-01T12:00:00.100+00:00",
        "0999-05-01T12:00:00.007+00:00",
        "2024-05-01T12:00:00.999+02:00",
    ],
)
def test_a_time_is_written_to_the_millisecond(written):
    event = msgspec.structs.replace(made_up_events(1, 1.7e9)[0], time=datetime.fromisoformat(written))
    (row,) = csv.DictReader(io.StringIO(to_csv([ExportedPass(event, "", None, False)], None).decode()))
    assert row["time"] == written
