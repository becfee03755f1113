"""Our readers, on files with random damage: the contents or an error that names the file, in little time and memory."""

import gzip
import re
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, idx
from hypothesis import given, seed, settings
from hypothesis import strategies as st

import tensorgraph as tg
from tensorgraph import dataset

# Lengths and tags, as either format would write them.
PIECES = st.binary(max_size=6) | st.sampled_from(
    [
        b"\xff" * 9 + b"\x01",
        b"\xff\xff\xff\x7f",
        b"\x7f\xff\xff\xff",
        bytes(4),
        b"\x08\x00",
        b"\x08\x01" * 70,
        b"\x12\x03str",
        b"9",
    ]
)
EDITS = st.lists(st.tuples(st.floats(0, 1), st.sampled_from([None, 0, 1, 5, 10**6]), PIECES), min_size=1, max_size=3)
CAPPED = settings(max_examples=300, deadline=5000, database=None)


def damaged(content, edits):
    """Put each piece in the place of some bytes, or else of as many as it has."""
    for place, removed, piece in edits:
        start = int(place * len(content))
        content = content[:start] + piece + content[start + (len(piece) if removed is None else removed) :]
    return content


def outcome(name, content, read, error):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, name)).write_bytes(content)
        tracemalloc.start()
        try:
            return read(path)
        except error as refusal:
            assert re.search(re.escape(name), str(refusal))
            return None
        finally:
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert peak < 4 << 20


@pytest.mark.parametrize("format", ["ckpt", "safetensors"])
@seed(0)
@CAPPED
@given(edits=EDITS)
def test_checkpoints(format, edits):
    whole = ROOT / "tests" / "data" / f"release_0_1.{format}"
    load = lambda path: tg.load_checkpoint(str(path), format=format)  # noqa: E731
    load(whole)
    content = damaged(whole.read_bytes(), edits)
    if loaded := outcome(f"net.{format}", content, load, ValueError):
        assert sum(value.nbytes for value in loaded.values() if not isinstance(value, str)) <= 2 * len(content)


@pytest.mark.parametrize("form", ["plain", "gzipped", "damaged after gzip"])
@seed(0)
@CAPPED
@given(edits=EDITS)
def test_idx(form, edits):
    images = np.arange(12, dtype=np.uint8).reshape(2, 3, 2)
    plain = idx(images) if form == "damaged after gzip" else damaged(idx(images), edits)
    content = plain if form == "plain" else gzip.compress(plain, mtime=0)

    def read(path):
        path.with_name("train-labels-idx1-ubyte").write_bytes(idx(images[:, 0, 0]))
        return b"".join(
            image.tobytes()
            for image, _ in dataset.MnistDataset(path.parent, shuffle=False).create_tuple_iterator(output_numpy=True)
        )

    content = damaged(content, edits) if form == "damaged after gzip" else content
    assert outcome("train-images-idx3-ubyte", content, read, RuntimeError) in (None, plain[16:])
