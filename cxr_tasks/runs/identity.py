"""Which of a back end's arguments and files can move its replies."""

import re

# Where and how fast a model runs, and what becomes of a request that fails. An argument that is
# not listed is taken to move replies.
PLACEMENT = frozenset(
    {
        *("batch_size", "max_batch_size", "device", "device_map", "gpus", "parallelize"),
        *("max_memory_per_gpu", "max_cpu_memory", "offload_folder", "low_cpu_mem_usage"),
        *("cache_dir", "download_dir", "local_files_only"),
        *("tensor_parallel_size", "pipeline_parallel_size", "data_parallel_size"),
        *("gpu_memory_utilization", "max_num_seqs", "max_num_batched_tokens", "swap_space"),
        *("cpu_offload_gb", "enforce_eager", "distributed_executor_backend"),
        *("num_concurrent", "max_retries", "timeout", "verify_certificate", "ca_cert_path"),
        "accept_failures",
    }
)
DEFAULT_WEIGHTS = {"maira-2": "microsoft/maira-2"}  # a back end's `pretrained`, if none is given
WEIGHT_SUFFIXES = (".safetensors", ".bin", ".gguf", ".pt", ".pth", ".ckpt", ".onnx", ".onnx_data")

_SETTINGS = re.compile(r".*\.(json|jinja|model|tiktoken|py)|(merges|vocab)\.txt")
_OF_TRAINING = re.compile(
    r"optimizer|scheduler|scaler|rng_state|trainer_state|training_args|.*results\.json|\."
)


def is_model_file(name: str) -> bool:
    is_read = name.endswith(WEIGHT_SUFFIXES) or _SETTINGS.fullmatch(name)
    return bool(is_read) and not _OF_TRAINING.match(name)
