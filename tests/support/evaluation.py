"""Test models, and a quick way to run lm-eval over our tasks."""

import functools
from pathlib import Path
from unittest import mock

import lm_eval.models  # noqa: F401  (lm-eval fills only an empty registry, and tests add to it)
from lm_eval import evaluator
from lm_eval.api.model import LM
from lm_eval.tasks import TaskManager

from cxr_tasks.runs import record
from cxr_tasks.tasks import definitions
from support.studies import REPORTS


class Model(LM):
    """Replies with `reply(grey level of the image)`, and keeps the requests."""

    MULTIMODAL = True
    tokenizer_name = "test"

    def __init__(self, reply=REPORTS.__getitem__):
        super().__init__()
        self.reply = reply
        self.seen = []

    def generate_until(self, requests, disable_tqdm=False):
        self.seen += [request.args for request in requests]
        return [self.reply(self._level(request.args)) for request in requests]

    @staticmethod
    def _level(args):
        return args[2]["visual"][0].getpixel((0, 0))[0] if len(args) > 2 else args[0]

    def loglikelihood(self, requests, disable_tqdm=False):
        raise NotImplementedError

    loglikelihood_rolling = loglikelihood


@functools.cache
def _our_index():
    return TaskManager(include_defaults=False, include_path=definitions.FOLDER).task_index


def evaluate(model, task_list, options=None, include=(), **arguments):
    """Call `simple_evaluate`, with our tasks and those of the folders in `include`."""
    manager = TaskManager(include_defaults=False, include_path=list(include), metadata=options)
    manager.task_index.update(_our_index() | manager.task_index)
    # Describing the environment takes lm-eval seconds.
    with mock.patch.multiple(evaluator, add_env_info=mock.DEFAULT, get_git_commit_hash=str):
        return evaluator.simple_evaluate(model, tasks=task_list, task_manager=manager, **arguments)


def values(results, task):
    row = results["results"][task]
    return {key.removesuffix(",none"): row[key] for key in row if key.endswith(",none")}


def text_task(metric_list, targets=REPORTS, **config):
    """Someone else's text-only task. Its prompt is the number of the sample."""
    import datasets

    docs = [{"number": str(number), "target": target} for number, target in enumerate(targets)]
    return {
        "task": "theirs",
        "custom_dataset": lambda **_: {"test": datasets.Dataset.from_list(docs)},
        "test_split": "test",
        "output_type": "generate_until",
        "generation_kwargs": {"until": []},
        "doc_to_text": "number",
        "doc_to_target": "target",
        "metric_list": metric_list,
    } | config


def stored(results, task=None):
    """The run record of `task`, or of the only one of ours."""
    (config,) = [
        each for name, each in results["configs"].items() if "cxr" in each and task in (name, None)
    ]
    return record.read(Path(config["cxr"]["record"]))
