"""The fixture holds what NVILA's own code makes of the tiny checkpoint."""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers

from annotate import captions
from annotate.captions import CaptionError, load_captioner, sample_frames
from clipset.errors import InputError
from clipset.support import devices
from clipset.video import read_video
from tests.annotate import tiny_nvila
from tests.annotate.seeded import seeded_frames, spread_sample

CLIPS = [
    seeded_frames(8, 90, 160),
    seeded_frames(3, 60, 60, seed=1),
    seeded_frames(8, 112, 56, seed=2) * np.uint8([1, 0, 0]),
]


@pytest.fixture
def float32(monkeypatch):
    monkeypatch.setattr(devices, "fastest_dtype", lambda device: torch.float32)


@pytest.fixture
def nvila_folder(tmp_path):
    return tiny_nvila.write_tiny_checkpoint(tmp_path / "nvila")


@pytest.fixture
def nvila(nvila_folder, float32):
    return load_captioner(str(nvila_folder))


@pytest.fixture
def qwen_folder(nvila_folder, tmp_path):
    """A random Qwen2-VL, whose prompt grows with the frame's size."""
    tokenizer = transformers.Qwen2Tokenizer.from_pretrained(nvila_folder)
    transformers.Qwen2VLProcessor(
        transformers.Qwen2VLImageProcessor(),
        tokenizer,
        transformers.Qwen2VLVideoProcessor(min_pixels=28**2, max_pixels=128**2),
        chat_template="<|im_start|><vila/video>{{ messages[0].content[1].text }}",
    ).save_pretrained(tmp_path / "qwen")
    text = tiny_nvila.CONFIG["text_config"] | {"model_type": "qwen2_vl_text"}
    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}
    config = transformers.Qwen2VLConfig(
        text_config=text | {"rope_parameters": rope, "initializer_range": 0.3},
        vision_config={"depth": 1, "embed_dim": 16, "hidden_size": 32, "num_heads": 2},
        image_token_id=tokenizer.image_token_id,
        video_token_id=tokenizer.video_token_id,
    )
    torch.manual_seed(0)
    transformers.Qwen2VLForConditionalGeneration(config).save_pretrained(tmp_path / "qwen")
    return tmp_path / "qwen"


def drop_tensor(folder):
    path = min(folder.glob("*.safetensors"))
    tensors = safetensors.torch.load_file(path)
    del tensors[min(tensors)]
    safetensors.torch.save_file(tensors, path, {"format": "pt"})


def cut_weights(folder):
    path = min(folder.glob("*.safetensors"))
    path.write_bytes(path.read_bytes()[:-100])


def test_frames_are_sampled_as_nvila_does():
    assert sample_frames(189) == [0, 27, 54, 81, 107, 134, 161, 188]
    assert sample_frames(3) == [0, 0, 1, 1, 1, 1, 2, 2]
    assert sample_frames(1) == [0] * 8


def test_nvila_matches_the_official_code(nvila):
    official = json.loads((Path(__file__).parent / "fixtures" / "nvila_outputs.json").read_text())
    with torch.inference_mode():
        inputs = nvila.model_inputs(CLIPS[:1])
        logits = nvila.model(**inputs).logits[0, -1].cpu()
    prompt = inputs["inputs_embeds"].cpu().numpy()
    assert prompt.shape[1] == official["prompt_length"]
    np.testing.assert_allclose(spread_sample(prompt, 96), official["prompt"], atol=1e-5)
    np.testing.assert_allclose(logits[tiny_nvila.WORD_IDS], official["word_logits"], atol=1e-5)
    assert nvila(CLIPS[:1]) == [official["answer"].strip().capitalize() + "."]


def test_a_batch_gives_each_clip_its_own_caption(nvila):
    alone = [nvila([clip])[0] for clip in CLIPS]
    assert len(set(alone)) == len(CLIPS)
    assert nvila(CLIPS * 5) == alone * 5
    assert nvila([]) == []


def test_one_bad_clip_spoils_no_other(nvila):
    first, failed, last = nvila([CLIPS[0], np.zeros((8, 4, 4, 7), np.uint8), CLIPS[2]])
    assert isinstance(failed, CaptionError)
    assert [first, last] == nvila([CLIPS[0], CLIPS[2]])


def test_a_batch_that_does_not_fit_is_halved(nvila):
    def hold_two_clips(module, arguments, output):
        if len(output) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory")

    expected = nvila(CLIPS[:1])
    nvila.model.lm_head.register_forward_hook(hold_two_clips)
    assert nvila(CLIPS[:1] * 4) == expected * 4


def test_padding_does_not_change_another_models_answers(qwen_folder, float32):
    captioner = load_captioner(str(qwen_folder))
    # A random model's answer need not be a sentence; the error then quotes it.
    alone = [str(captioner([clip])[0]) for clip in CLIPS[::2]]
    assert not any("failed" in answer for answer in alone)
    assert alone[0] != alone[1]
    assert list(map(str, captioner(CLIPS[::2]))) == alone


@pytest.mark.parametrize("model", ["nvila_folder", "qwen_folder"])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (drop_tensor, "missing"),
        (cut_weights, "cannot be"),
        (lambda folder: (folder / "config.json").unlink(), "no config.json"),
        (lambda folder: (folder / "config.json").write_text("{"), "cannot be loaded"),
    ],
)
def test_a_damaged_model_is_refused(request, model, damage, message):
    folder = request.getfixturevalue(model)
    damage(folder)
    with pytest.raises(InputError, match=f"{folder.name}.*{message}"):
        load_captioner(str(folder))


def test_nvila_without_its_vocabulary_is_refused(nvila_folder):
    for name in ("vocab.json", "merges.txt"):
        (nvila_folder / name).unlink()
    with pytest.raises(InputError, match="tokenizer"):
        load_captioner(str(nvila_folder))


def test_a_model_that_needs_its_own_code_is_refused(nvila_folder):
    config = tiny_nvila.CONFIG | {"model_type": "unheard_of"}
    (nvila_folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="custom code"):
        load_captioner(str(nvila_folder))


def test_memory_follows_the_number_of_parameters(nvila_folder):
    names = ["https://host/v1", str(nvila_folder), captions.SMOLVLM, captions.NVILA_15B]
    server, tiny, small, large = map(captions.gpu_bytes_needed, names)
    assert 0 == server < tiny < small < 2 * 15e9 < large < 40e9


def test_smolvlm_says_what_a_real_clip_shows(shared_data):
    frames = read_video(shared_data / "clips/0bf152ef84195293/0bf152ef84195293.mp4")[:1]
    frames.flags.writeable = False
    (caption,) = load_captioner(captions.SMOLVLM)([frames])
    assert "kitchen" in caption
    assert caption.endswith(".")
    assert caption.count(".") == 1
    assert not caption.startswith(("The video", "The image"))
