"""Our metrics as a Hugging Face module: `evaluate.load(cxr_tasks.EVALUATE_MODULE, "bleu4")`."""

from typing import Any

import datasets
import evaluate

import cxr_tasks


class CxrMetrics(evaluate.Metric):  # type: ignore[misc]
    def _info(self) -> Any:
        text = datasets.Value("string")
        return evaluate.MetricInfo(
            description="Metrics for chest X-ray reports. The configuration names them.",
            citation="",
            inputs_description="\nFurther keywords are those of cxr_tasks.score.",
            features=datasets.Features({"predictions": text, "references": text}),
        )

    def _compute(
        self, predictions: list[str], references: list[str], **arguments: Any
    ) -> dict[str, float | None]:
        if self.config_name != "default":
            arguments.setdefault("metrics", self.config_name)
        if "metrics" not in arguments:
            raise cxr_tasks.SetupError("Name the metrics: evaluate.load(EVALUATE_MODULE, 'bleu4').")
        scores = cxr_tasks.score(predictions, references, **arguments)
        return {name: score.value for name, score in scores.items()}
