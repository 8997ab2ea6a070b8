"""The judge that the options name."""

from collections.abc import Sequence
from dataclasses import dataclass

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.options import Options
from cxr_tasks.judges.base import Judge, Query, Replies
from cxr_tasks.privacy import restricted


def judge_from(options: Options, *, lazy: bool = False, dataset: str | None = None) -> Judge | None:
    """Make the judge that the options name. Nothing is loaded or contacted until it is prepared.

    A `lazy` judge is not tried out until a question is missing from the cache. That suits the
    scoring of stored replies, and never a run that is yet to generate them. `dataset` is what it
    will read; without one, that counts as restricted.
    """
    if not options.judge:
        if options.judge_model or options.judge_args:
            raise SetupError("The judge's options need cxr_judge: an address or a back end.")
        return None
    return _PrivacyChecked(_named(options.judge, options, lazy, dataset), dataset, options)


def _named(judge: str, options: Options, lazy: bool, dataset: str | None) -> Judge:
    if "://" not in judge:
        from cxr_tasks.harness.judge import BackendJudge

        return BackendJudge(
            judge, options.judge_model, options.judge_args, options.device, lazy, dataset, options
        )
    if not options.judge_model:
        raise SetupError("Name the model that the judge's server serves, in cxr_judge_model.")
    from cxr_tasks.judges.server import ServerJudge

    return ServerJudge(
        judge,
        options.judge_model,
        options.judge_args,
        options.judge_concurrency,
        options.judge_timeout,
        lazy,
    )


@dataclass
class _PrivacyChecked:
    """A judge whose address is checked at its first use: a run that needs none is not refused."""

    judge: Judge
    dataset: str | None
    options: Options
    has_passed: bool = False

    def prepare(self, trial: Query) -> str:
        return self._checked().prepare(trial)

    def answer(self, queries: Sequence[Query]) -> Replies:
        return self._checked().answer(queries)

    def release(self) -> None:
        self.judge.release()

    def _checked(self) -> Judge:
        if not self.has_passed:
            restricted.check_judge(self.dataset, self.options)
            self.has_passed = True
        return self.judge
