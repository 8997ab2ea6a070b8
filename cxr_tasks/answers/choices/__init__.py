"""Read which of some lettered options a reply chooses.

`reading` runs the steps: find the `mentions` of options, keep those on the question's `topic`,
give each its stance (`stances`, by the words in `cues`), and revise those by the reply's `layout`.
A reply that names findings and no option is read `by_findings`.
"""
