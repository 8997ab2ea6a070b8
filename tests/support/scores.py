from cxr_tasks.core.signature import Signature
from cxr_tasks.metrics import catalogue, compute
from cxr_tasks.metrics.core import Metric, Pair, Runtime


def score_pairs(names, pairs, judge=None, accept_failures=None):
    """`names` may hold Metric objects too."""
    metrics = [each if isinstance(each, Metric) else catalogue.find([each])[0] for each in names]
    runtime = Runtime("cpu", judge=judge, accept_failures=accept_failures)
    plan = compute.plan(metrics, runtime, required=True)
    scores, failed = compute.compute(plan, pairs, Signature())
    assert not failed
    return scores


def values(names, predictions, references):
    """Of the texts as they are written, as the reference packages score them."""
    texts = enumerate(zip(predictions, references, strict=True))
    scores = score_pairs(names, [Pair(str(n), *pair, as_written=True) for n, pair in texts])
    return {name: score.value for name, score in scores.items()}
