import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from passby.dsp.silence import SilenceCutter

RATE_HZ, LEAST = 100, 25


@settings(max_examples=200)
@given(
    runs=st.lists(
        st.tuples(st.sampled_from([1, 2, 3, LEAST, LEAST + 1, 70]), st.integers(0, 60)), max_size=8
    ),
    sizes=st.lists(st.integers(1, 200), min_size=1, max_size=5),
)
def test_exactly_the_long_runs_are_cut_wherever_the_blocks_end(runs, sizes):
    lengths = [length for run, singles in runs for length in [run, *[1] * singles]]
    samples = np.repeat(np.arange(len(lengths), dtype=np.float32), lengths)
    is_kept = [at == 0 or length <= LEAST for length in lengths for at in range(length)]
    cutter, edges = SilenceCutter(RATE_HZ), np.cumsum(np.resize(sizes, len(samples)))
    blocks = np.split(samples, edges[edges <= len(samples)])
    parts = [*itertools.chain.from_iterable(map(cutter.push, blocks)), cutter.flush()]
    heard = [pair for part in parts if part for pair in enumerate(part.samples.tolist(), part.start)]
    assert heard == list(itertools.compress(enumerate(samples.tolist()), is_kept))
    assert parts.count(None) == sum(length > LEAST for length in lengths)
