"""A model that knows every reference, and writes it as its task asks."""

import json

from cxr_tasks.answers.boxes import Dialect, write_reply
from cxr_tasks.core import references
from cxr_tasks.core.records import Canvas, Finding
from support.evaluation import Model


class Replay(Model):
    def __init__(self, name="replay", reply=None):
        super().__init__()
        self.pretrained = name
        self.reply = reply or perfect_reply

    def generate_until(self, requests, disable_tqdm=False):
        self.seen += [request.args for request in requests]
        for request in requests:
            for image in request.args[2]["visual"] if len(request.args) > 2 else ():
                image.load()
        return [self.reply(request.doc) for request in requests]


def perfect_reply(doc):
    run, sample = json.loads(doc["cxr"]), json.loads(doc["sample"])
    reference = sample["reference"]
    if not run["box_dialect"]:
        return reference
    image = sample["images"][0]
    canvas = Canvas(tuple(image["sent_px"]), tuple(image["padding_px"] or (0, 0, 0, 0)))
    is_report = run["parser"] == "grounded"
    findings = (
        references.findings_in(reference)
        if is_report
        else [Finding("It", references.boxes_in(reference))]
    )
    return write_reply(Dialect.from_json(run["box_dialect"]), findings, canvas, report=is_report)
