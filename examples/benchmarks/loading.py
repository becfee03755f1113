"""Time the loading of a folder of JPEG files with ImageNet's usual augmentation, against torch's DataLoader."""

import math
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from contenders import CORES, EAGER_TORCH, OURS
from PIL import Image, ImageEnhance

IMAGES, BATCH, SIDE, JITTER = 1024, 32, 224, 0.4
MEAN, STD = [123.7, 116.3, 103.5], [58.4, 57.1, 57.4]


def write_photos(folder):
    """Write files of about ImageNet's extent and size: smooth colours with grain."""
    numbers = np.random.default_rng(0)
    for kind in range(8):
        size = (500, 375) if kind % 4 else (333, 500)
        smooth = Image.fromarray(numbers.integers(30, 225, (12, 12, 3), np.uint8)).resize(size)
        photo = Image.fromarray((smooth + numbers.integers(-20, 20, (*size[::-1], 3))).clip(0, 255).astype(np.uint8))
        (folder / str(kind)).mkdir()
        for number in range(IMAGES // 8):
            photo.save(folder / str(kind) / f"{number}.jpg", quality=90)


def in_tensorgraph(folder):
    import tensorgraph.dataset as ds
    from tensorgraph.dataset import vision

    steps = [vision.Decode(), vision.RandomResizedCrop(SIDE), vision.RandomHorizontalFlip()]
    steps += [vision.RandomColorAdjust(JITTER, JITTER, JITTER), vision.Normalize(MEAN, STD), vision.HWC2CHW()]
    return ds.ImageFolderDataset(folder).map(steps, "image", num_parallel_workers=CORES).batch(BATCH)


def random_box(width, height):
    while True:
        area, ratio = width * height * random.uniform(0.08, 1), (4 / 3) ** random.uniform(-1, 1)
        across, down = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
        if across <= width and down <= height:
            left, top = random.randint(0, width - across), random.randint(0, height - down)
            return left, top, left + across, top + down


def in_torch(folder):
    """The same steps, by the calls of Pillow and torch that torchvision's transforms make."""
    import torch

    mean, std = (torch.tensor(values)[:, None, None] for values in (MEAN, STD))
    paths = sorted(Path(folder).glob("*/*.jpg"))

    class Photos(torch.utils.data.Dataset):
        def __len__(self):
            return len(paths)

        def __getitem__(self, index):
            with Image.open(paths[index]) as file:
                photo = file.convert("RGB")
            photo = photo.crop(random_box(*photo.size)).resize((SIDE, SIDE), Image.Resampling.BILINEAR)
            photo = photo.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if random.random() < 0.5 else photo
            for quality in random.sample([ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color], 3):
                photo = quality(photo).enhance(random.uniform(1 - JITTER, 1 + JITTER))
            image = torch.from_numpy(np.array(photo)).permute(2, 0, 1).contiguous().float()
            return image.sub_(mean).div_(std), int(paths[index].parent.name)

    options = {"num_workers": CORES, "persistent_workers": True, "multiprocessing_context": "fork"}
    return torch.utils.data.DataLoader(Photos(), BATCH, shuffle=True, **options)


def seconds_per_image(batches):
    """Time the second epoch."""
    for _ in range(2):
        start = time.perf_counter()
        shapes = [tuple(images.shape) for images, _ in batches]
    if shapes != [(BATCH, 3, SIDE, SIDE)] * (IMAGES // BATCH):
        raise AssertionError(f"the batches have the shapes {shapes}")
    return (time.perf_counter() - start) / IMAGES


def measure(sides):
    """Return each side's median of three processes, which take turns."""
    with tempfile.TemporaryDirectory() as folder:
        write_photos(Path(folder))
        commands = [[sys.executable, __file__, side, folder] for side in sides]
        rounds = [[float(subprocess.check_output(command)) for command in commands] for _ in range(3)]
    return dict(zip(sides, map(statistics.median, zip(*rounds, strict=True)), strict=True))


if __name__ == "__main__":
    if len(sys.argv) == 3:
        print(seconds_per_image({OURS: in_tensorgraph, EAGER_TORCH: in_torch}[sys.argv[1]](sys.argv[2])))
    else:
        for name, seconds in measure([OURS, EAGER_TORCH]).items():
            print(f"{name}: {1 / seconds:.0f} images per second")
