"""Take the requests of our tasks out of lm-eval's own loop, and through the runner."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from cxr_tasks.core.errors import SetupError
from cxr_tasks.harness import host
from cxr_tasks.harness.backends import derives_from
from cxr_tasks.harness.models import arguments as own_arguments
from cxr_tasks.harness.models.notes import note_of
from cxr_tasks.harness.models.runner import Runner
from cxr_tasks.text.reasoning import text_of

if TYPE_CHECKING:
    from cxr_tasks.harness.task import CxrTask


def route(evaluation: host.Evaluation, tasks: Sequence["CxrTask"], accepted: str | None) -> Runner:
    """Set up one run of our `tasks`. Its requests pass by any file of `--use_cache`."""
    if derives_from(type(evaluation.model), "CxrLM"):
        runner: Runner = evaluation.model.runner
    else:
        own, arguments = own_arguments.split(evaluation.arguments)
        runner = Runner(evaluation.model, own, None if evaluation.is_callers_model else arguments)
    given = (accepted, runner.own.accept_failures)
    runner.accepted = "all" if "all" in given else given[0] or given[1]

    def finish() -> None:
        if lacking := {path: names for task in tasks for path, names in task.lacking.items()}:
            host.fail_at_exit()  # and the same command scores again, with no generation
        runner.finish(once_scored=lacking)

    evaluation.answer_with(functools.partial(_answer, runner, tasks))
    evaluation.when_scored(finish)
    return runner


def _answer(runner: Runner, tasks: Sequence["CxrTask"], requests: Sequence[Any]) -> list[str]:
    replies = runner.replies(requests)
    for request, reply in zip(requests, replies, strict=True):
        if note := note_of(request):
            note.reply = reply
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
