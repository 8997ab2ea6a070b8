"""What full-size radiographs add to lm-eval's peak memory under hf-multimodal.

    python benchmarks/image_memory.py [--studies 3000]

Each run is a process of its own, with lm-eval's real back end, SmolVLM's real processor and a
tiny network with seeded weights, which is quick enough to take every image on a CPU.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

SIZE_PX = (2500, 3000)
SOURCE = "HuggingFaceTB/SmolVLM-256M-Instruct"
EAGER_STUDIES = 40
EAGER_TASK = """
task: eager
dataset_path: json
dataset_kwargs: {data_files: {test: eager.jsonl}}
test_split: test
doc_to_text: "<image>Write the Findings."
doc_to_target: findings
doc_to_image: !function eager.decoded
generation_kwargs: {until: []}
metric_list: [{metric: exact_match, aggregation: mean, higher_is_better: true}]
"""
EAGER_CODE = """
from PIL import Image
def decoded(doc):
    return [Image.open(doc["image"]).convert("RGB")]
"""


def write_model(folder: Path) -> None:
    from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor, set_seed

    config = AutoConfig.from_pretrained(SOURCE)
    for part in (config.text_config, config.vision_config):
        part.update({"num_hidden_layers": 1, "hidden_size": 16, "intermediate_size": 16})
        part.update({"num_attention_heads": 1, "num_key_value_heads": 1, "head_dim": 16})
    set_seed(0)
    AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    AutoProcessor.from_pretrained(SOURCE, do_image_splitting=False).save_pretrained(folder)


def write_studies(folder: Path, count: int) -> list[str]:
    """The manifest's lines. Each study has a path of its own, so no cache can serve two."""
    noise = np.random.default_rng(0).integers(256, size=(300, 250), dtype=np.uint8)
    Image.fromarray(noise).resize(SIZE_PX).save(folder / "film.jpg", quality=95)
    lines = []
    for number in range(count):
        (folder / f"{number}.jpg").hardlink_to(folder / "film.jpg")
        study = {"id": str(number), "image": f"{number}.jpg", "findings": f"Report {number}."}
        lines.append(json.dumps(study) + "\n")
    return lines


def peak_mb(folder: Path, task: str, manifest: str, lines: list[str]) -> float:
    (folder / manifest).write_text("".join(lines))
    arguments = (
        "--model hf-multimodal --model_args pretrained=model,dtype=float32 --device cpu "
        f"--batch_size 8 --apply_chat_template --tasks {task} --gen_kwargs max_gen_toks=1 "
        f"--metadata cxr_manifest={manifest} cxr_metrics=rougeL"
    )
    environment = os.environ | {"CXR_HOME": str(folder), "HF_DATASETS_CACHE": str(folder)}
    with (folder / "log").open("w+") as log:
        command = [sys.executable, "-m", "lm_eval", *arguments.split()]
        child = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            sys.exit((folder / "log").read_text())
    return usage.ru_maxrss * 1024 / 1e6  # Linux counts in KiB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=3000)
    parser.add_argument("--write-model", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.write_model:
        return write_model(arguments.write_model)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Apart, because a child's peak starts from its parent's size.
        subprocess.run([sys.executable, __file__, "--write-model", folder / "model"], check=True)
        (folder / "eager.yaml").write_text(EAGER_TASK)
        (folder / "eager.py").write_text(EAGER_CODE)
        lines = write_studies(folder, max(arguments.studies, EAGER_STUDIES))
        print(f"{'task':24}{'studies':>8}{'peak MB':>10}{'added MB':>10}{'MB a study':>12}")
        for title, task, manifest, count in (
            ("cxr_findings_custom", "cxr_findings_custom", "ours.jsonl", arguments.studies),
            ("decoded up front", "eager.yaml", "eager.jsonl", EAGER_STUDIES),
        ):
            one_batch = peak_mb(folder, task, manifest, lines[:8])
            print(f"{title:24}{8:8}{one_batch:10.0f}", flush=True)
            peak = peak_mb(folder, task, manifest, lines[:count])
            added = peak - one_batch
            print(f"{title:24}{count:8}{peak:10.0f}{added:10.0f}{added / (count - 8):12.2f}")
    return None


if __name__ == "__main__":
    main()
