"""Input pipelines: sources of rows, and the stages that transform, shuffle and batch them."""

from ..compat.names import complete_modules as _complete_modules
from . import config as config
from . import datasets as datasets
from . import transforms as transforms
from . import vision as vision
from ._batching import BatchInfo as BatchInfo
from ._transform import Implementation as Implementation
from .cifar import Cifar10Dataset as Cifar10Dataset
from .cifar import Cifar100Dataset as Cifar100Dataset
from .datasets import Dataset as Dataset
from .datasets import zip as zip
from .image_folder import ImageFolderDataset as ImageFolderDataset
from .mnist import FashionMnistDataset as FashionMnistDataset
from .mnist import MnistDataset as MnistDataset
from .samplers import *  # noqa: F403
from .sources import GeneratorDataset as GeneratorDataset
from .sources import NumpySlicesDataset as NumpySlicesDataset
from .sources import PaddedDataset as PaddedDataset
from .text_files import CSVDataset as CSVDataset
from .text_files import Shuffle as Shuffle
from .text_files import TextFileDataset as TextFileDataset

_complete_modules()
