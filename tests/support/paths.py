"""Where the checkout and the tests' own files lie."""

from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
ROOT = TESTS.parent
FORMATS = TESTS / "formats"
TABLES = TESTS / "cases" / "tables"
