"""Tiny random-weight models of the families that users run, with their real processors."""

import torch
import transformers
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

# vLLM's kernels need heads of at least 32.
SMALL = {"hidden_size": 64, "intermediate_size": 32, "num_attention_heads": 2}
VISION = {**SMALL, "num_hidden_layers": 1, "image_size": 28, "patch_size": 14}
QWEN_ROPE = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [4, 6, 6]}
QWEN_TOKENS = {
    "image_token": "<|image_pad|>",
    "video_token": "<|video_pad|>",
    "vision_start_token": "<|vision_start|>",
    "vision_end_token": "<|vision_end|>",
}


def tokenizer(**tokens):
    """One token for each byte, and the family's special ones."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(models.BPE({byte: number for number, byte in enumerate(alphabet)}, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    core.add_tokens(["\n" * count for count in (1, 2, 3, 4)])  # vLLM looks up Gemma's
    framing = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>"}
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, extra_special_tokens=tokens, **framing
    )


def template(image):
    return (
        "{% for message in messages %}{{ message['role'] }}: {% for part in message['content'] %}"
        f"{{{{ '{image}' if part['type'] == 'image' else part['text'] }}}}"
        "{% endfor %}\n{% endfor %}assistant:{{ '<think>' if enable_thinking }}"
    )


def text(words):
    ids = {f"{name}_token_id": getattr(words, f"{name}_token_id") for name in ("pad", "bos", "eos")}
    sizes = {"num_hidden_layers": 1, "num_key_value_heads": 2, "max_position_embeddings": 4096}
    return {**SMALL, **ids, **sizes, "vocab_size": len(words), "initializer_range": 0.5}


def qwen(version):
    words = tokenizer(**QWEN_TOKENS)
    vision = {"depth": 1, "hidden_size": 64, "intermediate_size": 32, "num_heads": 2}
    vision |= {"out_hidden_size": 64, "patch_size": 14}
    if version == 3:
        kinds = transformers.Qwen3VLProcessor, transformers.Qwen3VLConfig
        video, more = transformers.Qwen3VLVideoProcessor(), {"head_dim": 32}
        vision |= {"deepstack_visual_indexes": [0], "num_position_embeddings": 16}
    else:
        kinds = transformers.Qwen2_5_VLProcessor, transformers.Qwen2_5_VLConfig
        video, more = transformers.Qwen2VLVideoProcessor(), {}
        vision |= {"fullatt_block_indexes": [0]}
    pixels = transformers.Qwen2VLImageProcessor(min_pixels=28**2, max_pixels=112**2)
    chat = template("<|vision_start|><|image_pad|><|vision_end|>")
    config = kinds[1](
        text_config=text(words) | more | {"rope_parameters": dict(QWEN_ROPE)},
        vision_config=vision,
        **{f"{name}_id": getattr(words, f"{name}_id") for name in QWEN_TOKENS},
    )
    return kinds[0](pixels, words, video, chat_template=chat), config


def gemma3():
    words = tokenizer(
        boi_token="<start_of_image>", eoi_token="<end_of_image>", image_token="<image_soft_token>"
    )
    pixels = transformers.Gemma3ImageProcessor(size={"height": 28, "width": 28})
    config = transformers.Gemma3Config(
        text_config=text(words) | {"head_dim": 32, "sliding_window": 4096},
        vision_config=VISION,
        mm_tokens_per_image=4,
        boi_token_index=words.boi_token_id,
        eoi_token_index=words.eoi_token_id,
        image_token_index=words.image_token_id,
        initializer_range=0.5,
        tie_word_embeddings=False,  # or it would only repeat the prompt's last token
    )
    return transformers.Gemma3Processor(pixels, words, template("<start_of_image>"), 4), config


def internvl():
    words = tokenizer(
        start_image_token="<img>",
        end_image_token="</img>",
        context_image_token="<IMG_CONTEXT>",
        video_token="<video>",
    )
    pixels = transformers.GotOcr2ImageProcessor(size={"height": 28, "width": 28}, max_patches=2)
    config = transformers.InternVLConfig(
        text_config=text(words) | {"model_type": "qwen2"},
        vision_config=VISION,
        image_token_id=words.context_image_token_id,
        image_seq_length=1,
    )
    video, chat = transformers.InternVLVideoProcessor(), template("<IMG_CONTEXT>")
    return transformers.InternVLProcessor(pixels, words, video, 1, chat), config


def llava():
    words = tokenizer(image_token="<image>")
    processor = transformers.LlavaProcessor(
        transformers.CLIPImageProcessor(size={"shortest_edge": 28}, crop_size=28),
        words,
        patch_size=14,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=template("<image>"),
    )
    config = transformers.LlavaConfig(
        vision_config=transformers.CLIPVisionConfig(**VISION),
        text_config=transformers.LlamaConfig(**text(words)),
        image_token_index=words.image_token_id,
        vision_feature_layer=-1,
    )
    return processor, config


def paligemma():
    words = tokenizer(image_token="<image>")
    pixels = transformers.SiglipImageProcessor(size={"height": 28, "width": 28})
    pixels.image_seq_length = 4
    processor = transformers.PaliGemmaProcessor(pixels, words)
    config = transformers.PaliGemmaConfig(
        text_config=text(words) | {"model_type": "gemma", "head_dim": 32},
        vision_config=VISION | {"vision_use_head": False},
        image_token_index=words.image_token_id,
        projection_dim=64,
    )
    return processor, config


def florence2():
    words = tokenizer(image_token="<image>")
    pixels = transformers.CLIPImageProcessor(size={"height": 32, "width": 32}, do_center_crop=False)
    pixels.image_seq_length = 2
    stages = {"embed_dim": [8] * 4, "num_heads": [1] * 4, "num_groups": [1] * 4, "depths": [1] * 4}
    sizes = {"layers": 1, "attention_heads": 1, "ffn_dim": 8}
    halves = {f"{half}_{name}": sizes[name] for half in ("encoder", "decoder") for name in sizes}
    config = transformers.Florence2Config(
        text_config={"vocab_size": len(words), "d_model": 8, **halves},
        vision_config={"projection_dim": 8, **stages},
        image_token_id=words.image_token_id,
    )
    return transformers.Florence2Processor(pixels, words), config


def kosmos2():
    words = tokenizer()
    pixels = transformers.CLIPImageProcessor(size={"shortest_edge": 28}, crop_size=28)
    processor = transformers.Kosmos2Processor(pixels, words)
    sizes = {"embed_dim": 32, "layers": 1, "ffn_dim": 32, "attention_heads": 2}
    return processor, transformers.Kosmos2Config(
        text_config={"vocab_size": len(words), **sizes}, vision_config=VISION
    )


CHAT_MODELS = {
    "qwen2.5-vl": lambda: qwen(2.5),
    "qwen3-vl": lambda: qwen(3),
    "gemma-3": gemma3,
    "internvl": internvl,
    "llava": llava,
}
FAMILIES = CHAT_MODELS | {"paligemma": paligemma, "florence-2": florence2, "kosmos-2": kosmos2}


def write(family, folder):
    processor, config = FAMILIES[family]()
    processor.save_pretrained(folder)
    torch.manual_seed(0)
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    if family in ("gemma-3", "llava", "paligemma"):  # as they are published, and as vLLM wants them
        tensors = load_file(file := folder / "model.safetensors").items()
        tower = "vision_tower.", "vision_tower.vision_model."
        save_file(
            {name.replace(*tower): it.clone() for name, it in tensors}, file, {"format": "pt"}
        )
    return str(folder)
