"""Transforms of one image at a time, against their formulas."""

import colorsys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import tensorgraph.dataset as ds
from tensorgraph.dataset import transforms, vision
from tensorgraph.dataset.vision import ConvertMode, Inter

IMAGE = np.random.default_rng(0).integers(20, 230, size=(8, 10, 3), dtype=np.uint8)
SQUARE, WIDE = IMAGE[:7, :7], IMAGE.astype(float)
GREY = WIDE @ [[0.299], [0.587], [0.114]]


@pytest.fixture(autouse=True)
def seeded():
    ds.config.set_seed(0)


def filtered(image, taps):
    mirrored = np.pad(image, [(len(taps) // 2,) * 2, (len(taps[0]) // 2,) * 2, (0, 0)], "reflect")
    return sum(weight * mirrored[y : y + 8, x : x + 10] for (y, x), weight in np.ndenumerate(taps)) / np.sum(taps)


def sharpened(factor):
    smooth = WIDE.copy()
    smooth[1:-1, 1:-1] = filtered(WIDE, [[1, 1, 1], [1, 5, 1], [1, 1, 1]])[1:-1, 1:-1]
    return smooth + factor * (WIDE - smooth)


def equalized():
    below = (WIDE.reshape(-1, 1, 1, 3) <= WIDE).sum(0)
    return (below - below.min((0, 1))) * 255 / (80 - below.min((0, 1)))


@pytest.mark.parametrize(
    ("transform", "want", "levels"),
    [
        (vision.AdjustBrightness(1.5), WIDE * 1.5, 1),
        (vision.RandomColorAdjust(contrast=(0.5, 0.5)), (WIDE + GREY.mean()) / 2, 1),
        (vision.RandomColor((0.25, 0.25)), 0.75 * GREY + 0.25 * WIDE, 1.4),
        (vision.RandomSharpness((1.5, 1.5)), sharpened(1.5), 1.3),
        (vision.AutoContrast(), (WIDE - WIDE.min((0, 1))) * 255 / np.ptp(WIDE, (0, 1)), 1),
        (vision.Equalize(), equalized(), 0.5),
        (vision.Invert(), 255 - WIDE, 0),
        (vision.RandomPosterize(3), WIDE // 32 * 32, 0),
        (vision.Solarize((50, 99)), np.where(abs(WIDE - 74.5) < 25, 255 - WIDE, WIDE), 0),
        (vision.Grayscale(), GREY, 0.51),
        (vision.RandomGrayscale(1), GREY.repeat(3, 2), 0.51),
        (vision.ConvertColor(ConvertMode.COLOR_RGB2GRAY), GREY[..., 0], 0.5),
        (vision.ConvertColor(ConvertMode.COLOR_RGB2BGRA), np.dstack([WIDE[..., ::-1], GREY * 0 + 255]), 0),
        (vision.GaussianBlur((3, 1), 2), filtered(WIDE, [np.exp([-1 / 8, 0, -1 / 8])]), 0.5),
        (vision.Crop((1, 2), (3, 4)), WIDE[1:4, 2:6], 0),
        (vision.HorizontalFlip(), WIDE[:, ::-1], 0),
        (vision.Rotate(90, expand=True), np.rot90(WIDE), 0),
        (vision.RandomResizedCrop(8, (9, 9), (1, 1)), WIDE[:, 1:9], 0),
    ],
    ids=lambda value: type(value).__name__,
)
def test_formulas(transform, want, levels):
    """Pillow rounds each intermediate image, and cuts off the last one's fractions."""
    got = transform(IMAGE)
    assert (got.dtype, got.shape) == (np.uint8, want.shape)
    assert_allclose(got, want.clip(0, 255), rtol=0, atol=levels + 1e-9)


def test_a_shift_of_hue():
    def turned(pixel):
        hue, saturation, value = colorsys.rgb_to_hsv(*pixel)
        return colorsys.hsv_to_rgb((hue - 0.2) % 1, saturation, value)

    step_of_hue = 6 / 255 * np.ptp(WIDE, 2).max()
    assert_allclose(vision.AdjustHue(-0.2)(IMAGE), np.apply_along_axis(turned, 2, WIDE), rtol=0, atol=step_of_hue + 1)


@pytest.mark.parametrize("image", [SQUARE, SQUARE[..., 0], SQUARE.astype(np.float32) / 7], ids=["rgb", "grey", "float"])
def test_warps(image):
    assert_array_equal(vision.RandomAffine((90, 90))(image), np.rot90(image, -1), strict=True)
    shifted = vision.RandomAffine(0, (2 / 7, 2 / 7), fill_value=9)(image)
    assert (shifted[:, :2] == 9).all() and (shifted[:, 2:] == image[:, :-2]).all()
    slanted = vision.RandomAffine(0, shear=(45, 45))(image)
    assert (slanted[3] == image[3]).all() and (slanted[2, 1:] == image[2, :-1]).all()
    assert_array_equal(vision.RandomAffine(0, scale=(3, 3))(image)[2:5, 2:5], image[[3] * 3][:, [3] * 3])
    assert_array_equal(vision.Rotate(180, center=(1, 2))(image)[:5, :3], image[4::-1, 2::-1])


def test_random_parts_have_the_area_and_shape_asked_for():
    places = np.dstack(np.mgrid[:40, :60]).astype(np.float32)
    crop = vision.RandomResizedCrop(120, (1 / 3, 1 / 3), (2, 2), Inter.NEAREST)
    parts = [crop(places) for _ in range(5)]
    assert {tuple(part[-1, -1] - part[0, 0] + 1) for part in parts} == {(20, 40)}
    assert len({tuple(part[0, 0]) for part in parts}) > 1
    erased = vision.RandomErasing(1, (1 / 3, 1 / 3), (2, 2), (2, 3))(ones := np.ones((2, 40, 60)))
    assert [np.ptp(axis) + 1 for axis in np.nonzero(erased[0] == 2)] == [20, 40]
    assert (erased[1] == 3).sum() == 800 and ones.max() == 1
    assert max((vision.CutOut(4, is_hwc=False)(ones) == 0).sum() for _ in range(5)) == 2 * 16


def test_pillows_images_stay_so_until_they_become_tensors():
    seen = []
    steps = [vision.ToPIL(), vision.Resize((4, 5)), vision.VerticalFlip(), vision.Invert()]
    got = transforms.Compose([*steps, lambda x: seen.append(x.size) or x, vision.ToTensor()])(IMAGE)
    smaller = np.array(Image.fromarray(IMAGE).resize((5, 4), Image.Resampling.BILINEAR))
    assert seen == [(5, 4)]
    assert_allclose(got, 1 - smaller[::-1].transpose(2, 0, 1) / 255, atol=1e-7)
    assert_array_equal(vision.Resize((4, 5), Inter.PILCUBIC)(IMAGE), Image.fromarray(IMAGE).resize((5, 4)))


def test_choices_are_made_for_each_row_and_follow_the_seed():
    def outcomes(transform):
        ds.config.set_seed(1)
        data = ds.NumpySlicesDataset(np.ones(400)).map(transform).batch(400)
        return next(data.create_tuple_iterator(output_numpy=True))[0]

    double, more = (lambda x: x * 2), (lambda x: x + 10)
    for transform, shares in (
        (transforms.RandomApply([double, more], 0.25), {1: 0.75, 12: 0.25}),
        (transforms.RandomChoice([double, transforms.Compose([more, more])]), {2: 0.5, 21: 0.5}),
        (transforms.RandomOrder([double, more]), {12: 0.5, 22: 0.5}),
        (vision.RandomSelectSubpolicy([[(double, 1)], [(more, 0.5)]]), {1: 0.25, 2: 0.5, 11: 0.25}),
    ):
        values, counts = np.unique(drawn := outcomes(transform), return_counts=True)
        assert dict(zip(values, counts / 400, strict=True)) == pytest.approx(shares, abs=0.075)  # Three deviations.
        assert_array_equal(outcomes(transform), drawn)


def test_padding_filling_and_duplicating():
    assert transforms.PadEnd([3, None], 9)([[1], [2]]).tolist() == [[1], [2], [9]]
    assert transforms.PadEnd([1])([1, 2]).tolist() == [1]
    assert transforms.PadEnd([2], "<pad>")(["a"]).tolist() == ["a", "<pad>"]
    data = ds.NumpySlicesDataset([[1, 2]], "a").map(transforms.Duplicate(), "a", ["a", "b"])
    assert [x.tolist() for x in next(iter(data.map(transforms.Fill(7), "b")))] == [[1, 2], [7, 7]]


@pytest.mark.parametrize(
    ("error", "text", "call"),
    [
        (RuntimeError, "Invert: expected uint8", lambda: vision.Invert()(WIDE)),
        (RuntimeError, "RandomRotation: expected an image", lambda: vision.RandomRotation(5)(IMAGE[0, 0])),
        (RuntimeError, "cannot cut", lambda: vision.Crop((1, 1), 8)(IMAGE)),
        (RuntimeError, "COLOR_GRAY2BGR cannot", lambda: vision.ConvertColor(ConvertMode.COLOR_GRAY2BGR)(IMAGE)),
        (ValueError, "scale must have its smaller number first", lambda: vision.RandomResizedCrop(2, (1, 0.5))),
        (ValueError, "hue must lie in", lambda: vision.RandomColorAdjust(hue=0.6)),
        (ValueError, "odd sizes", lambda: vision.GaussianBlur(2)),
        (ValueError, "not AREA", lambda: vision.Rotate(5, Inter.AREA)),
    ],
)
def test_errors(error, text, call):
    with pytest.raises(error, match=text):
        call()


def test_compose_returns_an_array_for_an_array():
    flip = lambda x: Image.fromarray(np.array(x)[::-1])  # noqa: E731
    got = transforms.Compose([flip])(IMAGE)
    assert type(got) is np.ndarray and (got == IMAGE[::-1]).all()
    assert isinstance(transforms.Compose([flip])(Image.fromarray(IMAGE)), Image.Image)
    assert isinstance(transforms.Compose([vision.ToPIL(), flip])(IMAGE), Image.Image)
