"""From a folder of images to a deployed model: fine-tune ResNet-18, log its curves, export it, and run the file.

The folder has one folder of images for each class.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from pretrained import file_of, weights_of
from resnet import with_weights

import tensorgraph as tg
from tensorgraph import Tensor, dataset, nn, train
from tensorgraph.dataset import vision


def pipelines(settings):
    """Return the transforms from a file's bytes to the network's input: for training, and for prediction."""
    size, statistics = settings["input_size"][-1], (255 * np.array(settings[name]) for name in ("mean", "std"))
    finish = [vision.Normalize(*(each.tolist() for each in statistics)), vision.HWC2CHW()]
    augment = [
        vision.RandomResizedCrop(size, (0.4, 1.0)),
        vision.RandomHorizontalFlip(),
        vision.RandomColorAdjust(0.2, 0.2),
    ]
    crop = [vision.Resize(round(size / settings["crop_pct"])), vision.CenterCrop(size)]
    return [vision.Decode(), *augment, *finish], [vision.Decode(), *crop, *finish]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument(
        "--out", type=Path, default=Path("fine_tuned"), help="for the curves, the model and its classes"
    )
    parser.add_argument("--model", default="timm/resnet18.a1_in1k", help="a hub repository or a folder")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--device", choices=["CPU", "GPU"], default="CPU")
    options = parser.parse_args()

    tg.set_context(mode=tg.GRAPH_MODE, device_target=options.device)
    tg.set_seed(0)
    for_training, for_prediction = pipelines(
        json.loads(Path(file_of(options.model, "config.json")).read_text())["pretrained_cfg"]
    )
    images = dataset.ImageFolderDataset(options.folder, shuffle=False)
    classes = sorted(numbers := images.get_class_indexing(), key=numbers.get)
    training, held_out = images.split([0.8, 0.2])
    training = training.shuffle(len(training)).map(for_training, "image", num_parallel_workers=2)
    validation = held_out.map(for_prediction, "image", num_parallel_workers=2).batch(options.batch)

    net = with_weights(weights_of(options.model))
    net.fc = nn.Dense(net.fc.in_channels, len(classes))
    groups = [{"params": net.fc.trainable_params(), "lr": 1e-2}]
    groups += [{"params": [x for x in net.trainable_params() if not x.name.startswith("fc.")]}]
    model = train.Model(net, nn.CrossEntropyLoss(), nn.Adam(groups, 1e-4), {"accuracy"})
    callbacks = [train.SummaryCollector(options.out / "curves", collect_freq=1), train.LossMonitor(0)]
    model.fit(options.epochs, training.batch(options.batch, drop_remainder=True), validation, callbacks=callbacks)

    any_batch = Tensor(shape=[None, 3, None, None], dtype=tg.float32)
    tg.export(net.set_train(False), any_batch, file_name=options.out / "model.onnx", file_format="ONNX")
    (options.out / "classes.json").write_text(json.dumps(classes))

    # From here on, the file is all that is known of the network.
    deployed = nn.GraphCell(tg.load(options.out / "model.onnx"))
    right = sum((deployed(batch).argmax(1) == labels).sum().item() for batch, labels in validation)
    print(f"{options.out / 'model.onnx'} classifies {right} of {len(held_out)} held-out images rightly")
    print(f"For the curves: tensorboard --logdir {options.out / 'curves'}")


if __name__ == "__main__":
    main()
