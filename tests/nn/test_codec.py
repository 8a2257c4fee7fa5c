import subprocess
import sys

import numpy as np
import pytest
import torch
from signals import make_voice

import eggpro
from eggpro.neural.runtime import WEIGHTS_DIRECTORY, read_checkpoint_header, run_network
from eggpro.nn import EGGCodec
from eggpro.research.pro.dcnn import Dcnn

SMALL_NETWORK = {"widths": [4, 8], "ratios": [4], "latent": 4, "stages": 2, "codes": 8}
TORCH_EXTRA_SCRIPT = """
import sys
sys.modules.update(dict.fromkeys(["eggpro.research", "pydantic", "dvc", "IPython", "joblib", "librosa", "yaml"]))
import torch
import eggpro
codec, speech = eggpro.nn.EGGCodec.from_pretrained().train(), torch.randn(1, 3000)
eggpro.nn.MelLoss()(codec(speech)[0], speech).backward()
codec.save("a.safetensors")
codec.export_onnx("a.onnx")
assert len(eggpro.track_pitch(speech, sr=16000, method="eggcodec", checkpoint="a.safetensors")) == 19
"""


def make_codec(**arguments):
    """Return a small codec in training mode, after the step that initialises its codebooks."""
    torch.manual_seed(0)
    codec = EGGCodec(**SMALL_NETWORK | arguments)
    codec(torch.randn(2, 2000))
    return codec


def test_codec_has_the_papers_size_by_default():
    codec = EGGCodec(stages=1)
    counts = [sum(weight.numel() for weight in part.parameters()) for part in (codec.encoder, codec.decoder)]
    assert counts == [7_428_112, 7_427_731]


@pytest.mark.parametrize("length", [1, 5, 319, 1001])
def test_reconstruct_keeps_length_and_scale(length):
    torch.manual_seed(0)
    codec, speech = EGGCodec(**SMALL_NETWORK).eval(), make_voice()[7 : 7 + length]
    assert codec.reconstruct(speech).shape == (length,)
    np.testing.assert_allclose(codec.reconstruct(8 * speech), 8 * codec.reconstruct(speech), rtol=1e-3, atol=1e-4)


def test_cpu_training_kernels_match_the_standard_ones():
    layers, x = EGGCodec(**SMALL_NETWORK).encoder[:4].double(), torch.randn(2, 1, 48, dtype=torch.double)
    output_gradient = torch.arange(192.0).view(2, 8, 12).double()
    actual, expected = (torch.autograd.functional.vjp(layers.train(mode), x, output_gradient) for mode in (True, False))
    torch.testing.assert_close(actual, expected)


def test_track_pitch_rejects_a_checkpoint_of_another_network(tmp_path):
    Dcnn(width=2).save(tmp_path / "a.safetensors")
    with pytest.raises(ValueError, match="Codec.*Dcnn"):
        eggpro.track_pitch(make_voice(), sr=16000, method="eggcodec", checkpoint=tmp_path / "a.safetensors")


@pytest.mark.parametrize("shape", [(3, 1001), (3, 1, 1001), (1, 1, 2)])
def test_decode_of_encode_equals_forward(shape):
    codec, speech = make_codec(), torch.randn(shape)
    codebooks = codec.quantiser.codebooks.clone()
    encoding = codec.encode(speech)
    assert torch.equal(codec.quantiser.codebooks, codebooks)
    assert encoding.codes.shape == (shape[0], 2, max(-(-shape[-1] // 4), 4))
    assert codec.decode(encoding).shape == shape
    torch.testing.assert_close(codec.decode(encoding), codec.eval()(speech)[0], atol=1e-4, rtol=1e-4)


def test_encode_gives_the_codes_of_the_quantiser_library():
    codec, speech = EGGCodec.from_pretrained(), torch.tensor(make_voice(seconds=0.2)).float()[None]
    latent = codec.encoder(speech[:, None] / speech.square().mean().sqrt()).transpose(1, 2)
    assert (codec.encode(speech).codes == codec.quantiser(latent)[1].transpose(1, 2)).float().mean() > 0.99


def test_egg_is_independent_of_the_rest_of_the_batch():
    codec, speech = make_codec().eval(), torch.randn(3, 1, 500) * torch.tensor([1, 0.01, 0]).view(3, 1, 1)
    torch.testing.assert_close(codec(speech)[0], torch.cat([codec(row[None])[0] for row in speech]))


@pytest.mark.parametrize("shape", [(100,), (2, 2, 100), (2, 100, 1), (2, 0)])
def test_forward_names_an_invalid_shape(shape):
    with pytest.raises(ValueError, match=rf"\(batch, 1, samples\).*'speech': \({shape[0]},"):
        EGGCodec(**SMALL_NETWORK)(torch.ones(shape))


@pytest.mark.parametrize("ratios", [[4, 4], [1]])
def test_constructor_names_invalid_ratios(ratios):
    with pytest.raises(ValueError, match="ratios="):
        EGGCodec(**SMALL_NETWORK | {"ratios": ratios})


def test_saved_codec_has_the_released_class_name_and_loads(tmp_path):
    codec, path = make_codec().eval(), tmp_path / "a.safetensors"
    codec.save(path)
    assert read_checkpoint_header(path)["network"] == "Codec"
    torch.testing.assert_close(EGGCodec.from_pretrained(path).state_dict(), codec.state_dict(), rtol=0, atol=0)
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(ValueError, match="a.safetensors is truncated"):
        EGGCodec.from_pretrained(path)
    with pytest.raises(ValueError, match="codec.onnx.*in ONNX"):
        EGGCodec.from_pretrained(WEIGHTS_DIRECTORY / "codec.onnx")


@pytest.mark.parametrize("ratios", [[3, 7], pytest.param([2, 4, 5, 8], marks=pytest.mark.slow)])
def test_onnx_export_matches_torch_at_any_length(tmp_path, ratios):
    codec, rng = make_codec(widths=[4] * (len(ratios) + 1), ratios=ratios), np.random.default_rng(0)
    codec.export_onnx(tmp_path / "a.onnx")
    assert codec.training
    for length in [1, 2, *(4 * codec.hop_length + np.arange(-1, 2)), *rng.integers(3, 3000, 8)]:
        speech = rng.standard_normal(length, np.float32)
        actual = run_network(tmp_path / "a.onnx", speech, output_name="codec_egg")[0][0]
        np.testing.assert_allclose(actual, codec.eval().reconstruct(speech), atol=1e-3)


@pytest.mark.slow
def test_nn_needs_no_research_extra(tmp_path):
    subprocess.run([sys.executable, "-c", TORCH_EXTRA_SCRIPT], cwd=tmp_path, check=True)
