"""Layouts as chat models write them. A reply has $A for a box, and its reading has A."""

from string import Template

import pytest

from cxr_tasks.answers import PARSERS, Setting
from cxr_tasks.answers.boxes import choose
from cxr_tasks.core.records import Box

WRITTEN = {"A": "[100, 200, 300, 400]", "B": "[500, 200, 700, 400]", "C": "[300, 500, 800, 900]"}
NAMES = {
    Box(0.1, 0.2, 0.3, 0.4): "A",
    Box(0.5, 0.2, 0.7, 0.4): "B",
    Box(0.3, 0.5, 0.8, 0.9): "C",
    Box(0, 0, 1, 1): "WHOLE",
}


def reading(parser, reply):
    written = Template(reply).safe_substitute(WRITTEN)
    answer = PARSERS[parser].parse(written, Setting((), choose("thousandths")))
    assert answer.faults == (() if any(each.boxes for each in answer.findings) else ("boxes_none",))
    return "|".join(each.text + "".join(map(NAMES.get, each.boxes)) for each in answer.findings)


REPORTS = [
    (
        "**Findings:**\n\n$A\nRight apical nodule.\n\n$B\nLeft hilar mass.\n\nNo effusion.",
        "Right apical nodule.A|Left hilar mass.B|No effusion.",
    ),
    (
        "The lungs are clear.\n\n$C\nThe heart is enlarged.\n\nNo effusion.",
        "The lungs are clear.|The heart is enlarged.C|No effusion.",
    ),
    ("Box 1: $A\nRight nodule.\nBox 2: $B\nLeft mass.", "Right nodule.A|Left mass.B"),
    ("1. $A\n   Right nodule.\n2. $B\n   Left mass.", "Right nodule.A|Left mass.B"),
    ("$A Right nodule.\nLeft mass.\n$B\nNo effusion.", "Right nodule.A|Left mass.B|No effusion."),
    (
        "Bilateral effusions:\n  - **Right:** $A\n  - **Left:** $B\nNo edema.",
        "Bilateral effusions.AB|No edema.",
    ),
    (
        "There are bilateral opacities. Right: $A, left: $B. No edema.",
        "There are bilateral opacities.AB|No edema.",
    ),
    (
        "There are bilateral opacities.\n* Right opacity: $A\n* Left opacity: $B\nNo edema.",
        "There are bilateral opacities.AB|No edema.",
    ),
    ("Two nodules are seen.\n1. Nodule 1: $A\n2. Nodule 2: $B", "Two nodules are seen.AB"),
    (
        "The heart is enlarged. The bounding box is $C. No edema.",
        "The heart is enlarged.C|No edema.",
    ),
    ("Patchy opacities.\nBounding box (right): $A\nBounding box (left): $B", "Patchy opacities.AB"),
    ("No right effusion.\nLeft effusion: $B", "No right effusion.|Left effusion.B"),
    ("No effusion, mass or edema.\nMass: $B", "No effusion, mass or edema.|Mass.B"),
    ("Right effusion.\nLeft effusion: $B", "Right effusion.|Left effusion.B"),
    (
        "There is a left effusion without edema. The heart is large.\n\n**Bounding "
        "boxes:**\n- Left effusion: $B\n- Heart: $C",
        "There is a left effusion without edema.B|The heart is large.C",
    ),
    (
        'The heart is large. No edema.\n```json\n[\n{"box_2d": $C, "label": "The heart is '
        'large."},\n{"label": "No edema."}\n]\n```',
        "The heart is large.C|No edema.",
    ),
    (
        '```json\n[{"bbox_2d": $C, "label": "The heart is large."}]\n```\nThe heart is '
        "large. No edema.",
        "The heart is large.C|No edema.",
    ),
    (
        'Bilateral effusions are seen. No edema.\n```json\n[{"bbox_2d": $A, "label": '
        '"right effusion"}, {"bbox_2d": $B, "label": "left effusion"}]\n```',
        "Bilateral effusions are seen.AB|No edema.",
    ),
    (
        'There is a left effusion.\n```json\n{"bbox_2d": $B, "label": "left lower '
        'lung"}\n```\nNo edema.',
        "There is a left effusion.B|No edema.",
    ),
    (
        'Bilateral effusions. {"bbox_2d": $A, "label": "fluid"} {"bbox_2d": $B, "label": '
        '"fluid"}\nNo edema.',
        "Bilateral effusions.AB|No edema.",
    ),
    (
        'Here are the findings: [{"bbox_2d": $A, "label": "nodule"}, {"bbox_2d": $B, '
        '"label": "mass"}]',
        "nodule.A|mass.B",
    ),
    (
        'Here is the report in JSON format:\n```json\n[{"bbox_2d": $A, "label": '
        '"Nodule."}, {"bbox_2d": $B, "label": "Mass."}]\n```',
        "Nodule.A|Mass.B",
    ),
    ('```json {"bbox_2d": $A, "label": "nodule"}```', "nodule.A"),
    (
        "<ref>Consolidation</ref><box>[$A]</box>in the right lung has resolved. <ref>"
        "Mass</ref><box>[$B]</box>is new.",
        "Consolidation in the right lung has resolved.A|Mass is new.B",
    ),
    ("nodule(100,200),(300,400)mass(500,200),(700,400)", "nodule.A|mass.B"),
    ("Effusion(100,200),(300,400)is not seen", "Effusion is not seen.A"),
    ("The left $A lung is opaque.", "The left lung is opaque.A"),
    ("Effusions on the right $A, left $B.", "Effusions on the right, left.AB"),
    ("The heart is large.\n\\[\n$C\n\\]\nNo edema.", "The heart is large.C|No edema."),
    (
        "Nodule.\n- XMIN: 100\n- YMIN: 200\n- XMAX: 300\n- YMAX: 400\nNo edema.",
        "Nodule.A|No edema.",
    ),
    (
        "### Findings\n- **Heart:** Enlarged. $C\n- **Lungs:** Clear.",
        "Heart: Enlarged.C|Lungs: Clear.",
    ),
    (
        "Findings:\nThe heart is large.\nNo "
        'edema.\n\nImpression:\nCardiomegaly.\n\n```json\n[{"bbox_2d": $C, "label": "The '
        'heart is large."}]\n```',
        "The heart is large.C|No edema.",
    ),
    ("Nodule. $A\n\nMass.\n\n$B\n\nNo edema.", "Nodule.A|Mass.B|No edema."),
    (
        'Right nodule. Left nodule.\n[{"bbox_2d": $A, "label": "nodule"}]',
        "Right nodule.|Left nodule.|nodule.A",
    ),
    (
        "$A\nThe heart is large.\n$B\nLeft effusion.\nNo edema.",
        "The heart is large.A|Left effusion.B|No edema.",
    ),
    ("Bilateral effusions.\n- Box 1: $A\n- Box 2: $B", "Bilateral effusions.AB"),
    ("Bilateral effusions.\nRight: $A\nLeft: $B", "Bilateral effusions.AB"),
    ('The heart is large. {"bbox_2d": $C, "label": "heart"}', "The heart is large.C"),
    ("Nodule: $A\nThe nodule is calcified.", "Nodule.A|The nodule is calcified."),
    (
        'Mass.\n[{"bbox_2d": $A, "label": "Mass."}, {"bbox_2d": $A, "label": "Mass."}]',
        "Mass.A|Mass.A",
    ),
    (
        "<|object_ref_start|>Effusion<|object_ref_end|><|box_start|>"
        "(100,200),(300,400)<|box_end|>is not seen.",
        "Effusion is not seen.A",
    ),
]
PHRASES = [
    ("The image runs from (0, 0) to (1000, 1000), so the box is $A.", "A"),
    ("Using the range [0, 0, 999, 999]:\n$A\n$B", "AB"),
    ("[0, 0, 1000, 1000]", "WHOLE"),
    ("* **XMIN:** 100\n* **YMIN:** 200\n* **XMAX:** 300\n* **YMAX:** 400", "A"),
    (
        "- x_min = 100 (left edge)\n- y_min = 200 (top edge)\n- x_max = 300 (right "
        "edge)\n- y_max = 400",
        "A",
    ),
    ("XMIN: **100**, YMIN: **200**, XMAX: **300**, and YMAX: **400**", "A"),
    ("1. XMIN: 100\n2. YMIN: 200\n3. XMAX: 300\n4. YMAX: 400", "A"),
    ("$\\left[100,\\; 200,\\; 300,\\; 400\\right]$", "A"),
    ("\\(100, 200, 300, 400\\)", "A"),
    ("The bounding box for the right nodule would be approximately **100, 200, 300, 400**.", "A"),
    ("The nodule is located at 100, 200, 300, 400.", "A"),
    ("The fractures are located in ribs 4, 5, 6, 7.", ""),
    ("The box holds nodules of 13, 15, 18, 22 mm.", ""),
    ("The bounding box [XMIN, YMIN, XMAX, YMAX] is $A", "A"),
    ("The box in the form x1, y1, x2, y2 is: 100, 200, 300, 400", "A"),
    ("The coordinates are XMIN = 100, YMIN = 200, XMAX = 300, YMAX = 400.", "A"),
    ("With top-left (0,0) and bottom-right (1000,1000): $A", "A"),
    ("The box is 100, 200, 300, 400.", "A"),
    ("\\[100, 200, 300, 400\\]", "A"),
]


@pytest.mark.parametrize(("reply", "expected"), REPORTS)
def test_each_box_lands_on_the_sentence_that_it_was_meant_for(reply, expected):
    assert reading("grounded", reply) == expected


@pytest.mark.parametrize(("reply", "expected"), PHRASES)
def test_a_phrase_gets_the_boxes_that_were_meant_and_no_other(reply, expected):
    assert reading("boxes", reply) == expected
