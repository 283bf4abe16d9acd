"""Small sparse dictionaries with random weights, written from each format's description."""

import json

import numpy as np
from safetensors.numpy import save_file

WIDTH, FEATURES = 32, 96


def weights(seed=0, features=FEATURES, width=WIDTH):
    """In SAELens's names and shapes."""
    rng = np.random.default_rng(seed)
    shapes = {"W_enc": (width, features), "W_dec": (features, width), "b_dec": width}
    found = {name: 0.3 * rng.standard_normal(shape) for name, shape in shapes.items()}
    found |= {"b_enc": rng.standard_normal(features) - 1, "threshold": rng.random(features)}
    return {name: array.astype(np.float32) for name, array in found.items()}


def write(folder, file, tensors, **settings_files):
    """`cfg={…}` writes cfg.json."""
    folder.mkdir(parents=True, exist_ok=True)
    if file.endswith(".npz"):
        np.savez(folder / file, **tensors)
    else:
        save_file({name: np.ascontiguousarray(t) for name, t in tensors.items()}, folder / file)
    for name, settings in settings_files.items():
        (folder / f"{name}.json").write_text(json.dumps(settings), encoding="utf-8")
    return folder


def saelens_dictionary(folder, hook="blocks.1.hook_resid_pre", tensors=None, **settings):
    """A JumpReLU autoencoder, with flat settings."""
    usual = {"architecture": "jumprelu", "hook_name": hook, "sae_lens_version": "6.0.0"}
    return write(folder, "sae_weights.safetensors", tensors or weights(), cfg=usual | settings)


def sparsify_dictionary(folder, tensors=None, **settings):
    """`folder` is named after its hookpoint."""
    given = tensors or weights()
    named = {"encoder.weight": given["W_enc"].T, "encoder.bias": given["b_enc"]}
    named |= {name: given[name] for name in ("W_dec", "b_dec")}
    width, features = given["W_enc"].shape
    usual = {"d_in": width, "num_latents": features, "k": 4, "transcode": False}
    cfg = {name: value for name, value in (usual | settings).items() if value is not None}
    return write(folder, "sae.safetensors", named, cfg=cfg)
