"""Folders of images, and CIFAR's files."""

import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import tensorgraph.dataset as ds
from tensorgraph.dataset import vision

RGB = np.random.default_rng(0).integers(256, size=(4, 6, 3), dtype=np.uint8)
GREY = np.dstack([RGB[..., 0]] * 3)


def rows(dataset):
    return list(dataset.create_tuple_iterator(output_numpy=True, num_epochs=1))


def encoded(picture, format="PNG", **options):
    picture.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def palette():
    picture = Image.fromarray(np.arange(24, dtype=np.uint8).reshape(4, 6))
    picture.putpalette(RGB.tobytes())
    return encoded(picture, transparency=bytes(range(24)))


@pytest.mark.parametrize(
    ("data", "want"),
    [
        (encoded(Image.fromarray(RGB), "BMP"), RGB),
        (encoded(Image.fromarray(RGB[..., 0])), GREY),
        (encoded(Image.fromarray(RGB[..., 0].astype(np.uint16) * 257)), GREY),
        (encoded(Image.fromarray(np.dstack([RGB, RGB[..., 0]]))), RGB),
        (encoded(Image.fromarray(RGB).convert("CMYK"), "TIFF"), RGB),
        (palette(), RGB),
    ],
    ids=["rgb", "grey", "16 bits", "rgba", "cmyk", "palette"],
)
def test_every_mode_decodes_to_rgb(data, want):
    for given in (data, np.frombuffer(data, np.uint8)):
        assert_array_equal(vision.Decode()(given), want, strict=True)
    assert_array_equal(vision.Decode(to_pil=True)(data), want)


@pytest.fixture
def folder(tmp_path):
    names = "dog/b.PNG dog/a.bmp cat/c.png cat/._c.png cat/Thumbs.db .cache/d.png __MACOSX/e.png loose.png"
    for number, name in enumerate(names.split()):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(encoded(Image.fromarray(RGB + number)))
    return tmp_path


def test_a_folder_of_classes(folder):
    data = ds.ImageFolderDataset(folder, shuffle=False)
    batched = data.map(vision.Decode()).batch(3)
    ((images, labels),) = rows(batched)
    assert_array_equal(images, [RGB + 2, RGB + 1, RGB])
    assert_array_equal(labels, np.int32([0, 1, 1]), strict=True)
    assert (batched.num_classes(), batched.get_class_indexing()) == (2, {"cat": 0, "dog": 1})
    ((image, label),) = rows(ds.ImageFolderDataset(folder, extensions=[".png"], class_indexing={"dog": 7}, decode=True))
    assert label == 7 and (image == RGB).all()
    assert rows(ds.ImageFolderDataset(folder, 1, decrypt=lambda path: b"ab"))[0][0].tolist() == [97, 98]


def test_errors_name_the_file_or_folder(folder):
    with pytest.raises(RuntimeError, match="cat has no images"):
        ds.ImageFolderDataset(folder / "cat")
    with pytest.raises(RuntimeError, match="'cow', which is no folder"):
        ds.ImageFolderDataset(folder, class_indexing={"cow": 0})
    for damaged, reason in (
        (b"<html>", "its 6 bytes are in none"),
        (encoded(Image.fromarray(RGB))[:70], ".*truncated"),
    ):
        (folder / "cat" / "c.png").write_bytes(damaged)
        with pytest.raises(RuntimeError, match=rf"cannot decode .*c\.png: {reason}"):
            rows(ds.ImageFolderDataset(folder, decode=True))
    with pytest.raises(TypeError, match="expected a file's bytes"):
        vision.Decode()(RGB)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_float_pixels_and_too_many_are_refused(tmp_path, monkeypatch):
    Image.new("F", (4, 4)).save(tmp_path / "floats.tif")
    with pytest.raises(RuntimeError, match="floats"):
        vision.Decode()((tmp_path / "floats.tif").read_bytes())
    Image.new("L", (4, 4)).save(tmp_path / "large.png")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 15)
    with pytest.raises(RuntimeError, match="4 x 4 pixels"):
        vision.Decode()((tmp_path / "large.png").read_bytes())


def test_cifar(tmp_path):
    images = np.random.default_rng(0).integers(256, size=(3, 32, 32, 3), dtype=np.uint8)
    planes = [b"".join(image[..., channel].tobytes() for channel in range(3)) for image in images]
    (inner := tmp_path / "cifar-10-batches-bin").mkdir()
    (inner / "data_batch_1.bin").write_bytes(b"\3" + planes[0] + b"\11" + planes[1])
    (inner / "test_batch.bin").write_bytes(b"\0" + planes[2])
    ((got, labels),) = rows(ds.Cifar10Dataset(tmp_path, shuffle=False).batch(9))
    assert_array_equal(got, images, strict=True)
    assert_array_equal(labels, np.uint32([3, 9, 0]), strict=True)
    assert len(ds.Cifar10Dataset(inner, "train")) == 2
    with pytest.raises(RuntimeError, match="binary version"):
        ds.Cifar100Dataset(tmp_path, "train")
    (tmp_path / "train.bin").write_bytes(bytes([19, 99]) + planes[1])
    ((image, coarse, fine),) = rows(ds.Cifar100Dataset(tmp_path, "train"))
    assert (coarse, fine) == (19, 99) and (image == images[1]).all()
    for damaged, reason in ((planes[0], "3072 bytes"), (bytes([20, 0]) + planes[0], "coarse_label 20")):
        (tmp_path / "train.bin").write_bytes(damaged)
        with pytest.raises(RuntimeError, match=rf"train\.bin: .*{reason}"):
            ds.Cifar100Dataset(tmp_path, "train")
