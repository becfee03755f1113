"""Batches of rows that differ in length, of dicts, and by a user's own rules; and mixing within a batch."""

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps

import tensorgraph as ms
import tensorgraph.dataset as ds
from tensorgraph.dataset import vision


def rows(data):
    return [[value.tolist() for value in row] for row in data.create_tuple_iterator(output_numpy=True)]


def sentences():
    return ds.GeneratorDataset([(np.arange(n) + 1, n) for n in (1, 3, 2, 4, 1)], ["words", "n"], shuffle=False)


def test_padded_batch():
    expected = [[[[1, 0, 0], [1, 2, 3]], [1, 3]], [[[1, 2, 0, 0], [1, 2, 3, 4]], [2, 4]], [[[1]], [1]]]
    assert rows(sentences().padded_batch(2, pad_info={})) == expected
    assert rows(sentences().padded_batch(2, True, pad_info={"words": (None, -1)}))[0][0] == [[1, -1, -1], [1, 2, 3]]
    assert rows(sentences().padded_batch(2, pad_info={"words": ([2], 9)}))[0][0] == [[1, 9], [1, 2]]
    texts = ds.GeneratorDataset([(["a"],), (["b", "c"],)], "text", shuffle=False)
    assert rows(texts.padded_batch(2, pad_info={"text": (None, "<pad>")})) == [[[["a", "<pad>"], ["b", "c"]]]]
    with pytest.raises(RuntimeError, match="differ in shape"):
        rows(sentences().padded_batch(2))
    with pytest.raises(RuntimeError, match="no column 'word'"):
        sentences().padded_batch(2, pad_info={"word": (None, 0)})


def test_buckets():
    data = sentences().bucket_batch_by_length("words", [3, 6], [2, 3, 3])
    assert rows(data) == [[[[1, 0], [1, 2]], [1, 2]], [[[1]], [1]], [[[1, 2, 3, 0], [1, 2, 3, 4]], [3, 4]]]
    assert len(data) == 3
    options = lambda n: n, {"words": ([None], 9)}, True, True
    data = sentences().bucket_batch_by_length("n", [3, 6], [3, 2, 1], *options)
    assert [row[0] for row in rows(data)] == [[[1, 2, 3, 9, 9], [1, 2, 3, 4, 9]], [[1, 9], [1, 2], [1, 9]]]
    with pytest.raises(RuntimeError, match="lengths must be below 3"):
        rows(sentences().bucket_batch_by_length("n", [3], [1, 1], *options))


@pytest.mark.parametrize("workers", [1, 2])
def test_batch_sampler_and_collate_fn(workers):
    source, options = [(n, [n] * n) for n in range(4)], {"num_parallel_workers": workers}
    data = ds.GeneratorDataset(
        source, ["n", "all"], batch_sampler=[[3, 1], [2]], collate_fn=lambda n, xs: (n, np.concatenate(xs)), **options
    )
    assert (len(data), rows(data)) == (2, [[[3, 1], [3, 3, 3, 1]], [[2], [2, 2]]])
    data = ds.GeneratorDataset(range(10, 14), "n", batch_sampler=iter([(0, 2), (3,)]), **options)
    assert rows(data) == rows(data) == [[[10, 12]], [[13]]]


def test_dict_columns():
    source = [{"ids": np.arange(2) + n, "more": {"name": "ab"[n % 2], "n": n}} for n in range(4)]
    data = ds.GeneratorDataset(source, "row", shuffle=False).filter(lambda row: row["more"]["n"] > 0)
    data = data.map(lambda row: {**row, "ids": np.multiply(row["ids"], 2, out=row["ids"])})
    (batch,) = next(iter(data.batch(2)))
    assert isinstance(batch["ids"], ms.Tensor) and batch["ids"].asnumpy().tolist() == [[2, 4], [4, 6]]
    assert (batch["more"]["name"].tolist(), batch["more"]["n"].asnumpy().tolist()) == (["b", "a"], [1, 2])
    assert source[1]["ids"].tolist() == [1, 2]
    totals = data.batch(3, per_batch_map=lambda rows, info: {"total": sum(row["more"]["n"] for row in rows)})
    assert next(totals.create_dict_iterator(output_numpy=True)) == {"row": {"total": 6}}
    with pytest.raises(RuntimeError, match="same keys"):
        rows(ds.GeneratorDataset([{"a": 1}, {"b": 1}], "row").batch(2))


def test_a_row_may_be_any_iterable():
    source = [iter([1, 2]), range(3, 5), {"a": 5, "b": 6}.values(), map(int, "78")]
    assert rows(ds.GeneratorDataset(source, ["a", "b"], shuffle=False)) == [[1, 2], [3, 4], [5, 6], [7, 8]]


@pytest.mark.parametrize(
    ("mix", "shape"),
    [
        (vision.MixUpBatch(2.0), (9, 7, 3)),
        (vision.MixUp(6, 2.0), (3, 9, 7)),
        (vision.CutMixBatch(vision.ImageBatchFormat.NHWC), (9, 7, 3)),
        (vision.CutMixBatch(vision.ImageBatchFormat.NCHW, 1.0, 0.8), (3, 9, 7)),
    ],
)
def test_labels_mix_in_the_shares_of_the_images(mix, shape):
    ds.config.set_seed(0)
    levels = np.array([0, 10, 30, 70, 150, 310], np.float32)
    data = ds.NumpySlicesDataset((levels[:, None, None, None] * np.ones(shape), np.eye(6)), ["x", "y"], shuffle=False)
    images, labels = map(np.array, rows(data.batch(6).map(mix, ["x", "y"]))[0])
    np.testing.assert_allclose(images.mean((1, 2, 3)), labels @ levels, rtol=1e-5)
    np.testing.assert_allclose(labels.sum(1), 1, rtol=1e-6)
    assert labels.diagonal().min() < 0.9
    with pytest.raises(RuntimeError, match="one-hot"):
        mix(images, np.arange(6))


def test_rand_augment_draws_each_of_its_changes():
    ds.config.set_seed(0)
    image = np.random.default_rng(0).integers(20, 200, (22, 33, 3), dtype=np.uint8)
    augment, picture = vision.RandAugment(1, 15, fill_value=7), Image.fromarray(image)
    seen = {augment(image).tobytes() for _ in range(400)}
    assert len(seen) == 5 + 2 * 9  # Nine changes have a direction.
    shifted = np.concatenate([image[:, 7:], np.full((22, 7, 3), 7, np.uint8)], 1)  # Half of 150 / 331 of the width.
    expected = [image, shifted, image & 0xFC, np.where(image < 128, image, 255 - image), ImageOps.equalize(picture)]
    expected += [picture.rotate(-15, fillcolor=(7, 7, 7)), ImageEnhance.Contrast(picture).enhance(1.45)]
    assert all(np.asarray(each).tobytes() in seen for each in expected)
    assert len({vision.TrivialAugmentWide()(image).tobytes() for _ in range(200)}) > 60


def test_affine_shifts_by_shares_of_the_extent():
    image = np.arange(72, dtype=np.uint8).reshape(4, 6, 3)
    moved = vision.Affine(0, (0.5, -0.25), 1.0, 0.0)(image)
    np.testing.assert_array_equal(moved, np.pad(image[1:, :3], ((0, 1), (3, 0), (0, 0))))
