"""Pretrained backbones from timm. A start from random weights happens only on request."""

from pathlib import Path
from typing import Any

import timm
from timm.models.vgg import VGG
from torch import Tensor, nn

from ringless_models.training.quiet import quiet
from ringless_shared.errors import RinglessError


def read_weights(path: Path) -> dict[str, Tensor]:
    try:
        return timm.models.load_state_dict(str(path), weights_only=True)
    except FileNotFoundError:
        raise RinglessError(f"the weights file {path} does not exist") from None
    except Exception:  # What torch raises for a file of another kind depends on its bytes.
        raise RinglessError(f"{path} is not a safetensors file or a plain PyTorch state dict") from None


def load_backbone(name: str, weights: str | None, size: int | None = None, **options: Any) -> Any:  # noqa: ANN401
    """`weights` is a file, "none" for random weights, or None for the hub's."""
    on_hub = name.startswith("hf-hub:")
    if not on_hub and (not timm.is_model(name) or ("." in name and name not in timm.list_pretrained())):
        raise RinglessError(f"timm has no model called {name!r}")
    configuration = None if on_hub else timm.models.get_pretrained_cfg(name)
    if size and configuration and configuration.fixed_input_size:
        options["img_size"] = size
    try:
        with quiet():
            backbone = timm.create_model(name, pretrained=weights is None, **options)
    except (OSError, RuntimeError) as error:
        raise RinglessError(
            f"could not get the pretrained weights of {name} ({str(error).splitlines()[0][:100]}). "
            "Go online once, or give --weights FILE."
        ) from None
    return backbone


def load_vgg19(weights: str | None) -> VGG:
    network = load_backbone("vgg19.tv_in1k", weights)
    if weights == "none":
        for layer in network.features:
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    return network


def vgg19_features(weights: str | None) -> nn.Module:
    return load_vgg19(weights).features


def start_from_file(backbone: nn.Module, weights: str | None, name: str) -> None:
    """Call this once the parts that Ringless does not use are removed: the file must cover all the rest."""
    if weights in (None, "none"):
        return
    given = read_weights(Path(str(weights)))
    if isinstance(inner := given.get("network"), dict):  # A bundle's weights lie beside the birds' names.
        given = inner
    needed = {key: value for key, value in backbone.state_dict().items() if "num_batches_tracked" not in key}
    lacking = [key for key, value in needed.items() if key not in given or given[key].shape != value.shape]
    if lacking:
        raise RinglessError(f"{weights} does not hold weights for {name}: {lacking[0]} is missing or another shape")
    backbone.load_state_dict({key: given[key] for key in needed}, strict=False)
