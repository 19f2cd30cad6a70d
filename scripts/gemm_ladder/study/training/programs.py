"""Whole programs as others write them, with random weights. docs/experiments.md describes them."""

from functools import partial
from pkgutil import resolve_name
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from gemm_ladder.study.training.models import Batch, Workload, points, sentences

LLAMA_1B: dict[str, Any] = {
    **{"num_hidden_layers": 16, "hidden_size": 2048, "intermediate_size": 8192},
    **{"num_attention_heads": 32, "num_key_value_heads": 8},
    **{"vocab_size": 128_256, "tie_word_embeddings": True},
}
WHISPER_SMALL = {"d_model": 768, "encoder_attention_heads": 12, "encoder_ffn_dim": 3072}
WHISPER_ENCODER = "models.whisper.modeling_whisper.WhisperEncoder"
NEIGHBOURS, VISCOSITY = 10, 0.01 / torch.pi


def from_transformers(name: str, **config: Any) -> Any:
    """The package is imported only now, so that the other programs run without it."""
    model = resolve_name(f"transformers:{name}")
    return model(model.config_class(**config))


def with_adapters(**config: Any) -> Any:
    """Both factors are random: the usual zeros in one would make the other's gradient zero."""
    peft = resolve_name("peft")
    adapters = peft.LoraConfig(r=16, target_modules="all-linear", init_lora_weights=False)
    return peft.get_peft_model(from_transformers("LlamaForCausalLM", **config), adapters)


def tanh_network(layers: int, width: int) -> nn.Module:
    hidden = (part for _ in range(layers - 1) for part in (nn.Linear(width, width), nn.Tanh()))
    return nn.Sequential(nn.Linear(2, width), nn.Tanh(), *hidden, nn.Linear(width, 1))


def normal(*shapes: tuple[int, ...], dtype: torch.dtype = torch.float32) -> Batch:
    return tuple(torch.randn(shape, dtype=dtype) for shape in shapes)


def images(count: int, side: int, classes: int) -> Batch:
    return torch.randn(count, 3, side, side), torch.randint(classes, (count,))


def _cross_entropy(model: nn.Module, inputs: Tensor, targets: Tensor) -> Tensor:
    """A model's own loss would round the float64 reference to FP32."""
    return functional.cross_entropy(model(inputs).logits.flatten(0, -2), targets.flatten())


def _hidden_states(model: nn.Module, inputs: Tensor, *_: Tensor) -> Any:
    return model(inputs).last_hidden_state


def _burgers_residual(model: nn.Module, places: Tensor, forces: Tensor) -> Tensor:
    places = places.detach().requires_grad_()
    u = model(places).squeeze(1)
    u_x, u_t = torch.autograd.grad(u.sum(), places, create_graph=True)[0].unbind(1)
    u_xx = torch.autograd.grad(u_x.sum(), places, create_graph=True)[0][:, 0]
    return functional.mse_loss(u_t + u * u_x - VISCOSITY * u_xx, forces[:, 0])


def _nearest_distances(_: nn.Module, queries: Tensor, stored: Tensor) -> Tensor:
    return torch.cdist(queries, stored).topk(NEIGHBOURS, largest=False).values


_vit = partial(from_transformers, "ViTForImageClassification", num_labels=1000)
_bert = partial(from_transformers, "BertModel")
_lora = partial(with_adapters, **LLAMA_1B)
_llama = partial(from_transformers, "LlamaModel", **LLAMA_1B)
_whisper = partial(from_transformers, WHISPER_ENCODER, **WHISPER_SMALL, encoder_layers=12)
_text = partial(sentences, words=LLAMA_1B["vocab_size"])
_matrices = partial(normal, (4096, 4096), (4096, 4096), dtype=torch.complex64)
_infers = partial(Workload, run=_hidden_states, trains=False)
WORKLOADS = {
    "vit": Workload(_vit, partial(images, 64, 224, 1000), _cross_entropy),
    "bert": _infers(_bert, partial(sentences, 32, 128, 30_522)),
    "lora": Workload(_lora, partial(_text, 4, 512), _cross_entropy),
    "prefill": _infers(_llama, partial(_text, 1, 4096)),
    "whisper": _infers(_whisper, partial(normal, (8, 80, 3000))),
    "pinn": Workload(partial(tanh_network, 6, 256), partial(points, 65_536, 2), _burgers_residual),
    "knn": _infers(nn.Module, partial(normal, (4096, 768), (200_000, 768)), run=_nearest_distances),
    "complex": _infers(nn.Module, _matrices, run=lambda _, u, x: u @ x @ u.mH),
}
