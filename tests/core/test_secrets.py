"""The one check for a secret, at each door through which one could reach a file."""

import pytest
from hypothesis import given, strategies as st

from cxr_tasks.core import secrets
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.options import Options

KEY = "invented-0123456789"
HOLDERS = [
    {"authorization": f"Bearer {KEY}"},
    {"Authorization": KEY},
    {"apiKey": KEY},
    {"accessToken": KEY},
    {"Ocp-Apim-Subscription-Key": KEY},
    {"extra_headers": {"X-Team": KEY}},
    {"extra_body": {"inner": [{"api_key": KEY}]}},
    {"note": f"Bearer {KEY}"},
    *({"base_url": f"http://localhost/v1?a=1&{name}={KEY}"} for name in ("api_key", "sig", "code")),
    {"base_url": f"http://localhost/v1?X-Amz-Signature={KEY}"},
    {"base_url": f"http://me:{KEY}@localhost/v1"},
]
SETTINGS = {
    "max_tokens": 9,
    "token": True,  # the hub's "use my stored token"
    "tokenizer": "some/tokenizer",
    "think_end_token": "</think>",
    "trust_remote_code": "true",
    "revision": "0123456789abcdef0123456789abcdef01234567",
    "base_url": "http://localhost:8000/v1?api-version=2025-03-01",
}


@pytest.mark.parametrize("settings", HOLDERS)
def test_a_judges_arguments_may_hold_none(settings):
    with pytest.raises(SetupError, match="free of keys") as refusal:
        Options.from_metadata({"cxr_judge_args": settings})
    assert KEY not in str(refusal.value)
    assert secrets.redacted_settings(settings | SETTINGS).keys() >= settings.keys()
    assert KEY not in str(secrets.redacted_settings(settings))


def test_plain_settings_pass():
    assert Options.from_metadata({"cxr_judge_args": SETTINGS}).judge_args == SETTINGS
    assert secrets.redacted_settings(SETTINGS) == SETTINGS


@given(st.text('abc/+="\\é', min_size=8), st.text("xyz :\n"))
def test_a_variables_secret_is_hidden_in_any_text(secret, around):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SOME_API_KEY", secret)
        assert secrets.redacted(around + secret + around) == f"{around}[key]{around}"
