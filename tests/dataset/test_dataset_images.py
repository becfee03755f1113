"""IDX files, the transforms, and the example that uses both."""

import gzip
import re
import tracemalloc

import numpy as np
import pytest
from helpers import idx, run_python
from numpy.testing import assert_allclose, assert_array_equal

import tensorgraph as tg
import tensorgraph.dataset as ds
from tensorgraph.dataset import transforms, vision
from tensorgraph.dataset.vision import Border, Inter

IMAGES = np.random.default_rng(0).integers(256, size=(5, 4, 6, 3), dtype=np.uint8)


def write_set(folder, prefix, count, suffix=""):
    """Write noise that is bright in the top or the bottom half, as the label says."""
    labels = np.arange(count, dtype=np.uint8) % 2
    images = np.random.default_rng(count).integers(100, size=(count, 28, 28), dtype=np.uint8)
    images[labels[:, None] == np.arange(28) // 14] += 150
    for name, array in ("images-idx3", images), ("labels-idx1", labels):
        (folder / f"{prefix}-{name}-ubyte{suffix}").write_bytes((gzip.compress if suffix else bytes)(idx(array)))
    return images, labels


@pytest.mark.parametrize("kind", [ds.MnistDataset, ds.FashionMnistDataset])
def test_mnist(tmp_path, kind):
    train, test = write_set(tmp_path, "train", 5, ".gz"), write_set(tmp_path, "t10k", 3)
    for usage, parts in ("train", [train]), ("test", [test]), ("all", [test, train]), (None, [test, train]):
        data = kind(str(tmp_path), usage, shuffle=False)
        assert (data.output_shapes(), data.output_types()) == ([[28, 28, 1], []], [np.uint8, np.uint32])
        (batch,) = data.batch(8).create_dict_iterator(output_numpy=True)
        assert_array_equal(batch["image"][..., 0], np.concatenate([images for images, _ in parts]))
        assert_array_equal(batch["label"], np.concatenate([labels for _, labels in parts]))


BLANK = np.zeros((4, 28, 28), np.uint8)
BAD_FILES = {
    "empty": (b"", "not an IDX"),
    "foreign": (b"<html>Not found</html>", "not an IDX"),
    "labels": (idx(BLANK[:, 0, 0]), "not an IDX"),
    "half a header": (idx(BLANK)[:9], "within its header"),
    "truncated": (idx(BLANK)[:-1], "truncated"),
    "too long": (idx(BLANK) + bytes(8 << 20), "longer"),
    "mismatched": (idx(BLANK[:3]), "3 images.*train-labels.* 4 labels"),
    "boastful": (idx(BLANK, (4, 20_000, 20_000)), "truncated"),
    "oversized": (idx(BLANK, (4, 2**32 - 1, 2**32 - 1)), "larger than"),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_file_is_named_and_takes_little_memory(tmp_path, name, pack):
    content, message = BAD_FILES[name]
    write_set(tmp_path, "train", 4)
    (tmp_path / "train-images-idx3-ubyte").write_bytes(pack(content))
    tracemalloc.start()
    try:
        with pytest.raises(RuntimeError, match=f"train-images-idx3-ubyte: .*{message}"):
            ds.MnistDataset(tmp_path)
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()


def test_damaged_gzip_and_missing_files(tmp_path):
    write_set(tmp_path, "train", 4, ".gz")
    path = tmp_path / "train-images-idx3-ubyte.gz"
    whole = path.read_bytes()
    for damaged in whole[:-20], whole[:-8] + bytes(8), whole[:10] + b"\xff" * 50:
        path.write_bytes(damaged)
        with pytest.raises(RuntimeError, match=path.name):
            ds.MnistDataset(tmp_path)
    path.unlink()
    for usage, missing in ("train", "train-images"), ("test", "t10k-images"):
        with pytest.raises(RuntimeError, match=f"no {missing}"):
            ds.MnistDataset(tmp_path, usage)
    with pytest.raises(ValueError, match="not a folder"):
        ds.MnistDataset(tmp_path / "absent")


def through_pipeline(operations, images):
    data = ds.NumpySlicesDataset(images, shuffle=False).map(operations).batch(len(images))
    return next(data.create_tuple_iterator(output_numpy=True))[0]


CASES = [
    (vision.Rescale(0.5, -1), lambda x: np.float32(x * 0.5 - 1)),
    (vision.Normalize([1, 2, 3], [2, 4, 8]), lambda x: np.float32((x - [1, 2, 3]) / [2, 4, 8])),
    (vision.Normalize([0, 1, 2, 3], [2] * 4, False), lambda x: np.float32((x.T - np.arange(4)).T / 2)),
    (vision.HWC2CHW(), lambda x: np.moveaxis(x, 2, 0)),
    (vision.ToTensor(), lambda x: np.float32(np.moveaxis(x, 2, 0) / 255)),
    (vision.CenterCrop((1, 3)), lambda x: x[1:2, 1:4]),
    (vision.CenterCrop((7, 2)), lambda x: np.pad(x[:, 2:4], [(2, 1), (0, 0), (0, 0)])),
    (vision.Pad((1, 2), 9), lambda x: np.pad(x, [(2, 2), (1, 1), (0, 0)], constant_values=9)),
    (vision.Pad((1, 2, 3, 0), 0, Border.REFLECT), lambda x: np.pad(x, [(2, 0), (1, 3), (0, 0)], "reflect")),
    (vision.RandomHorizontalFlip(1), lambda x: x[:, ::-1]),
    (vision.RandomVerticalFlip(1), lambda x: x[::-1]),
    (vision.RandomVerticalFlip(0), lambda x: x),
    (vision.Resize(8, Inter.NEAREST), lambda x: x.repeat(2, 0).repeat(2, 1)),
    (vision.Resize(2), lambda x: np.uint8(x.reshape(2, 2, 3, 2, 3).mean((1, 3)) + 0.5)),
    (vision.Resize((1, 6), Inter.AREA), lambda x: np.uint8(x.mean(0, keepdims=True) + 0.5)),
    (transforms.TypeCast(tg.float16), np.float16),
    (transforms.Compose([vision.HWC2CHW(), lambda x: x[0], vision.CenterCrop(2)]), lambda x: x[1:3, 2:4, 0]),
]


@pytest.mark.parametrize(("operation", "reference"), CASES, ids=[type(case[0]).__name__ for case in CASES])
def test_transform_alone_on_blocks_and_on_rows(operation, reference):
    expected = np.stack([reference(image) for image in IMAGES])
    assert_array_equal(operation(IMAGES[0]), expected[0], strict=True)
    assert_array_equal(through_pipeline(operation, IMAGES), expected, strict=True)
    assert_array_equal(through_pipeline([lambda image: image, operation], IMAGES), expected, strict=True)


def test_interpolation():
    line = np.array([[3.0, 1, 4, 1, 5]])
    assert_allclose(vision.Resize((1, 8))(line)[0], np.interp((np.arange(8) + 0.5) * 5 / 8 - 0.5, range(5), line[0]))
    assert_allclose(vision.Resize((1, 3), Inter.AREA)(line)[0], line.repeat(3).reshape(3, 5).mean(1))
    halfway = np.convolve(np.pad(line[0, :4], 1, "edge"), np.array([-3, 19, 19, -3]) / 32, "valid")[::2]
    assert_allclose(vision.Resize((1, 2), Inter.CUBIC)(line[:, :4])[0], halfway)


def test_each_image_gets_its_own_draw():
    image = IMAGES[0]
    padded, copies = np.pad(image, [(1, 1), (1, 1), (0, 0)]), np.stack([image] * 400)
    crops = {padded[top : top + 4, left : left + 7].tobytes() for top in range(3) for left in range(2)}
    assert {crop.tobytes() for crop in through_pipeline(vision.RandomCrop((4, 7), 1), copies)} == crops
    assert vision.RandomCrop((5, 3), pad_if_needed=True)(image[..., 0]).shape == (5, 3)
    flipped = (through_pipeline(vision.RandomHorizontalFlip(0.25), copies) != image).any((1, 2, 3))
    assert flipped.mean() == pytest.approx(0.25, abs=0.15)


def test_one_hot():
    assert_array_equal(through_pipeline(transforms.c_transforms.OneHot(3), np.int8([2, 0])), np.eye(3)[[2, 0]])
    assert_array_equal(transforms.OneHot(2)(np.uint32([1])), np.uint32([0, 1]), strict=True)
    assert_allclose(transforms.OneHot(2, 0.1)([1, 0]), [[0.05, 0.95], [0.95, 0.05]])


def test_a_subclass_with_its_own_call_sees_single_rows():
    class Corner(vision.c_transforms.HWC2CHW):
        def __call__(self, image):
            return super().__call__(image)[:, 0, 0]

    assert_array_equal(through_pipeline(Corner(), IMAGES), IMAGES[:, 0, 0])


@pytest.mark.parametrize(
    ("error", "text", "call"),
    [
        (RuntimeError, "label 3", lambda: transforms.OneHot(3)(3)),
        (RuntimeError, "2 means", lambda: vision.Normalize([0, 0], [1, 1])(IMAGES[0])),
        (ValueError, "std", lambda: vision.Normalize([0], [0])),
        (RuntimeError, "expected an image", lambda: vision.HWC2CHW()(IMAGES)),
        (RuntimeError, "pad_if_needed", lambda: vision.RandomCrop(5)(IMAGES[0])),
        (TypeError, "size", lambda: vision.Resize((1, 2, 3))),
        (ValueError, "prob", lambda: vision.RandomHorizontalFlip(2)),
    ],
)
def test_errors(error, text, call):
    with pytest.raises(error, match=text):
        call()


def test_fashion_mnist_example(tmp_path):
    write_set(tmp_path, "train", 100, ".gz")
    write_set(tmp_path, "t10k", 20)
    output = run_python("examples/fashion_mnist.py", "--data", str(tmp_path), "--epochs", "12")
    epochs = re.findall(r"loss ([\d.]+), test accuracy ([\d.]+)%, [\d.]+ s", output)
    assert len(epochs) == 12
    assert float(epochs[-1][0]) < 0.1 < float(epochs[0][0])
    assert float(epochs[-1][1]) == 100
