"""Take the requests of our tasks out of lm-eval's own loop, and through the runner."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from cxr_tasks.core.errors import SetupError
from cxr_tasks.harness.compat import command
from cxr_tasks.harness.compat.evaluator import Evaluation
from cxr_tasks.harness.compat.patching import derives_from
from cxr_tasks.harness.compat.tasks import is_ours
from cxr_tasks.harness.generation.arguments import split_arguments
from cxr_tasks.harness.generation.runner import Runner
from cxr_tasks.text.reasoning import text_of

if TYPE_CHECKING:
    from cxr_tasks.harness.task import CxrTask


def runner_for(task: "CxrTask", evaluation: Evaluation, accepted: str | None) -> Runner:
    """Return the evaluation's runner, which the first of our tasks sets up for all of them.

    Their requests pass by any file of `--use_cache`.
    """
    tasks: list[CxrTask] = list(filter(is_ours, evaluation.tasks.values()))
    if task is not tasks[0] and tasks[0].runner:
        return tasks[0].runner
    if derives_from(type(evaluation.model), "CxrLM"):
        runner: Runner = evaluation.model.runner
    else:
        own, arguments = split_arguments(evaluation.arguments)
        runner = Runner(evaluation.model, own, None if evaluation.is_callers_model else arguments)
    given = (accepted, runner.own.accept_failures)
    runner.accepted = "all" if "all" in given else given[0] or given[1]
    evaluation.answer_with(functools.partial(_answer, runner, tasks))
    evaluation.when_scored(functools.partial(_finish, runner, tasks))
    command.hide_secret_arguments(evaluation)
    return runner


def _answer(runner: Runner, tasks: Sequence["CxrTask"], requests: Sequence[Any]) -> list[str]:
    replies = runner.replies(requests)
    for request, reply in zip(requests, replies, strict=True):
        request.cxr_attachment.reply = reply
    faults = []
    for task in tasks:  # at once, because other people's tasks may yet raise
        try:
            task.save_replies()
        except SetupError as error:
            faults.append(str(error))
    if faults:
        raise SetupError("\n".join(faults))
    if runner.backend.rank != 0:  # it takes no part in the scoring
        runner.finish()
    return [text_of(reply.content) for reply in replies]


def _finish(runner: Runner, tasks: Sequence["CxrTask"]) -> None:
    results = filter(None, (task.results for task in tasks))
    missing = {str(it.path.absolute()): it.missing_scores for it in results if it.missing_scores}
    if missing:
        command.fail_at_exit()  # and the same command scores again, with no generation
    runner.finish(once_scored=missing)
