"""Runs a matting model that the user names, as its `preprocessor_config.json` describes."""

import json
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np

from photomill.cutout.provision import Provision
from photomill.inference.graph import Floats, Graph, sized_graph
from photomill.inference.network import open_network
from photomill.inference.pixels import Bytes, resized, sigmoid
from photomill.inference.preprocessing import Preprocessing

_VIT_DEFAULTS = {"image_mean": 0.5, "image_std": 0.5}
"""Matting exports name ViT's image processor, and may leave these to it."""


class OwnModel:
    def __init__(self, provision: Provision, threads: int) -> None:
        graph, config = map(Path, provision.files[:2])
        self._preprocessing = Preprocessing.model_validate(_VIT_DEFAULTS | json.loads(config.read_bytes()))
        width, height = self._preprocessing.input_size
        build = partial(sized_graph, graph, (1, 3, height, width))
        self._network = open_network(Graph(provision.identity, build), threads)

    def alpha(self, rgb: Bytes) -> Floats:
        """A map in 0..1 over the whole photo, which is therefore stretched and never cropped."""
        values = self._preprocessing.values(resized(rgb, *self._preprocessing.input_size))
        output = self._network([values])[0].squeeze().astype(np.float32)
        if output.ndim != 2:
            raise ValueError(f"its first output has the shape {output.shape}, where one mask was expected")
        # No config says whether the graph ends in a sigmoid: IS-Net's does, BiRefNet's does not.
        return sigmoid(output) if output.min() < -0.01 or output.max() > 1.01 else cast(Floats, output.clip(0, 1))
