"""Keep a server's key out of lm-eval's logs, where it puts a failed request's headers."""

import logging
import traceback
from collections.abc import Mapping

from cxr_tasks.core import secrets


def hide_keys(address: str, headers: Mapping[str, str], its_logger: logging.Logger) -> None:
    """Hide those of one API back end, from now on, in this process."""
    secrets.remember([address, headers])
    its_logger.addFilter(_redact)
    # It reports the error of each request that was still in flight when another failed.
    logging.getLogger("asyncio").addFilter(_redact)


def _redact(entry: logging.LogRecord) -> bool:
    entry.msg, entry.args = secrets.redacted(entry.getMessage()), ()
    if entry.exc_info:
        trace = "".join(traceback.format_exception(*entry.exc_info))
        entry.exc_text, entry.exc_info = secrets.redacted(trace).rstrip(), None
    return True
