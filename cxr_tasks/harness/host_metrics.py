"""Our metrics for other people's YAMLs: the targets of the metric and aggregation entry points.

`host_metrics.bleu4` is the metric and `host_metrics.bleu4_aggregation` its aggregation. Each is
made when the host first asks for it. A report is scored as the task's filters leave it, unless
it is no answer. A choice, a list or a box is read from that text as in our own tasks.
"""

import functools
import json
import logging
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from lm_eval.api import metrics as built_in_metrics, registry

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.options import Options
from cxr_tasks.core.records import Kind
from cxr_tasks.core.samples import Sample
from cxr_tasks.core.signature import Signature
from cxr_tasks.harness import host
from cxr_tasks.harness.results import cells
from cxr_tasks.metrics import compute
from cxr_tasks.metrics.catalogue import METRICS
from cxr_tasks.metrics.core import Mean, Metric, Pair, numbered_id
from cxr_tasks.runs import predictions_table
from cxr_tasks.runs.pairs import answered
from cxr_tasks.runs.run import Run
from cxr_tasks.runs.scoring import runtime_from
from cxr_tasks.text.reasoning import text_of

logger = logging.getLogger(__name__)

_AGGREGATION = "_aggregation"
_STDERR = "stderr"  # a last element that asks the aggregation for the standard error
_DOC_FIELDS = ("options", "width", "height")

# Each is a reference, a prediction and, as JSON, the values of _DOC_FIELDS.
Items = tuple[tuple[str, str, str], ...]


def __getattr__(attribute: str) -> Callable[..., Any]:
    name = attribute.removesuffix(_AGGREGATION)
    if name not in METRICS:
        raise AttributeError(attribute)
    host.speak_as_the_host()
    host.check()
    metric = METRICS[name]
    made = _aggregation(metric) if attribute.endswith(_AGGREGATION) else _metric(metric)
    made.__name__ = made.__qualname__ = attribute
    globals()[attribute] = made
    return made


def _metric(metric: Metric) -> Callable[..., Any]:
    name = metric.name
    host.register_defaults(name, registry.get_aggregation(name), metric.higher_is_better)

    def score_one(references: Sequence[object], predictions: Sequence[object]) -> dict[str, Any]:
        (reference,), (prediction,) = references, predictions
        task = host.calling_task()
        if task and metric.reads is not Kind.TEXT:
            return {name: math.nan}  # `_with_whole_targets` replaces it
        return _values(metric, task, (str(reference), _text(prediction)))

    return score_one


def _values(metric: Metric, task: Any, item: tuple[str, ...]) -> dict[str, Any]:
    name, aggregation = metric.name, registry.get_aggregation(metric.name)
    is_aggregated_here = task and task.aggregation()[name] is aggregation
    if isinstance(metric.formula, Mean) and not is_aggregated_here:
        return {name: _score(metric, [item], _options_as_json(task))}
    return {name: item, f"{name}_stderr": (*item, _STDERR)}


def _text(prediction: object) -> str:
    """Filters that do not end in take_first leave a list."""
    return text_of(prediction[0] if isinstance(prediction, list) else prediction)


def _with_whole_targets(task: Any, metrics: Sequence[Metric]) -> None:
    """The host takes a list for several right answers, and shows a metric no other field."""

    def item_of(doc: Mapping[str, Any], reply: str) -> tuple[str, str, str]:
        target, fields = task.doc_to_target(doc), [doc.get(field) for field in _DOC_FIELDS]
        if task.config.doc_to_choice is not None:
            fields[0] = choices = task.doc_to_choice(doc)
            target = choices[target] if isinstance(target, int) else target
        return predictions_table.as_text(target), reply, predictions_table.as_text(fields)

    def values(doc: Mapping[str, Any], replies: Sequence[object]) -> dict[str, Any]:
        item = item_of(doc, _text(replies[0]))
        return {key: it for metric in metrics for key, it in _values(metric, task, item).items()}

    items = tuple(item_of(doc, "") for doc in task.eval_docs)
    for metric in metrics:
        _pairs(metric, items, _options_as_json(task))  # a target that cannot be read stops the run
        host.set_aggregation(task, f"{metric.name}_stderr", registry.get_aggregation(metric.name))
    host.add_to_results(task, values)


def _check(task: Any) -> None:
    """Refuse, before generation, a use of our metrics that would fail or mislead after it."""
    parsed = []
    for entry in task.config.metric_list or ():
        name, aggregation = entry["metric"], task.aggregation().get(entry["metric"])
        aggregated = getattr(aggregation, "__name__", "").removesuffix(_AGGREGATION)
        is_ours = getattr(aggregation, "__module__", None) == __name__
        if task.config.process_results or callable(name) or entry.get("hf_evaluate"):
            name = aggregated if is_ours else None
        elif (
            is_ours
            or getattr(registry.metric_registry.get(name, None), "__module__", None) == __name__
        ):
            if fault := _fault(task, entry, aggregated if is_ours else None):
                raise SetupError(f"In the task {task.config.task}, {name} {fault}.")
            if aggregation is built_in_metrics.mean:  # the same number, but scored in batches
                host.set_aggregation(task, name, registry.get_aggregation(name))
            if METRICS[name].reads is not Kind.TEXT:
                parsed.append(METRICS[name])
            else:
                _check_language(task, METRICS[name])
        else:
            continue
        if name:
            _plan([METRICS[name]], _options_as_json(task), required=True)
    if parsed:
        _with_whole_targets(task, parsed)


def _check_language(task: Any, metric: Metric) -> None:
    targets = [Pair("", "", str(task.doc_to_target(doc))) for doc in task.eval_docs]
    for why in compute.unreadable([metric], targets).values():
        raise SetupError(f"In the task {task.config.task}, {metric.name} cannot be used. {why}")


def _fault(task: Any, entry: Mapping[str, Any], our_aggregation: str | None) -> str | None:
    name = entry["metric"]
    if our_aggregation not in (None, name):
        return f"cannot take the aggregation {our_aggregation}"
    if our_aggregation is None and not isinstance(METRICS[name].formula, Mean):
        return f"is not a mean over samples. Give it `aggregation: {name}`"
    if extra := entry.keys() - {"metric", "aggregation", "higher_is_better", "hf_evaluate"}:
        return f"takes no {', '.join(sorted(extra))}. Each variant has a name of its own"
    # The host would turn the scores of several targets into 1 if any is above 0.
    has_several = host.has_several_targets(task) and METRICS[name].reads in (Kind.TEXT, Kind.CHOICE)
    if has_several or task.OUTPUT_TYPE != "generate_until":
        return "needs one generated text and one target, which is not a list"
    if missing := sum(task.doc_to_target(doc) is None for doc in task.eval_docs):
        return f"has no target for {missing} of the documents"
    return None


def _aggregation(metric: Metric) -> Callable[..., Any]:
    def aggregate(items: Sequence[Any]) -> float | str:
        """Takes (reference, prediction) pairs, as the host's own `bleu` does."""
        return _score(metric, items, _options_as_json(host.calling_task()))

    return aggregate


def _score(metric: Metric, items: Sequence[Any], options: str) -> float | str:
    whole = tuple(
        (
            predictions_table.as_text(reference),
            str(prediction),
            next((each for each in rest if each != _STDERR), ""),
        )
        for reference, prediction, *rest in items
    )
    family = tuple(each for each in METRICS.values() if each.scorer == metric.scorer)
    scores = _scores(tuple(each for each in family if each.reads is metric.reads), whole, options)
    value, stderr = cells(scores.get(metric.name))
    return stderr if _STDERR in items[0][2:] else value


def _pairs(metric: Metric, items: Items, options: str) -> list[Pair]:
    if metric.reads is Kind.TEXT:
        texts = [Sample(numbered_id(place), it[1], it[0]) for place, it in enumerate(items)]
        return [pair for _, pair in answered(Run(texts, "filtered", ()))]
    samples = []
    for place, (reference, prediction, fields) in enumerate(items):
        choices, *size_px = json.loads(fields) if fields else [None] * len(_DOC_FIELDS)
        try:
            samples.append(
                predictions_table.sample_of(
                    numbered_id(place), prediction, reference, None, choices, size_px
                )
            )
        except ValueError as error:
            raise SetupError(f"For {metric.name}, in document {place}, {error}.") from None
    settings = Options.from_metadata(json.loads(options))
    return [
        pair
        for _, pair in answered(
            predictions_table.run_of(samples, predictions_table.kind_of([metric.name]), settings)
        )
    ]


def _options_as_json(task: Any) -> str:
    metadata = (task and task.config.metadata) or {}
    return json.dumps(
        {key: metadata[key] for key in metadata if key.startswith("cxr_")}, default=str
    )


def _plan(metrics: Sequence[Metric], options: str, *, required: bool) -> compute.Plan:
    runtime = runtime_from(Options.from_metadata(json.loads(options)))
    return compute.plan(metrics, runtime, required=required)


@functools.lru_cache(maxsize=8)
def _scores(family: tuple[Metric, ...], items: Items, options: str) -> dict[str, compute.Score]:
    """The host aggregates each name apart, and one pass of a scorer serves them all."""
    try:
        plan = _plan(family, options, required=True)
        scores, failed = compute.compute(plan, _pairs(family[0], items, options), Signature())
    except SetupError as error:  # to raise now would lose the replies
        scores, failed = {}, {"": str(error)}
    for reason in set(failed.values()):
        logger.error("Scores are NaN, because their scorer failed: %s", reason)
        host.fail_at_exit()
    return scores


host.before_generation(_check)
