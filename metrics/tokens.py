"""From a text to the token ids that a network reads."""

from pathlib import Path
from typing import TYPE_CHECKING

from cxr_tasks.metrics.core import UnavailableError
from cxr_tasks.text.preparation import encodable

if TYPE_CHECKING:
    from tokenizers import Tokenizer


def read_tokeniser(folder: Path) -> "Tokenizer":
    """The file as published. transformers 5 would build DeBERTa's again, its own way."""
    from tokenizers import Tokenizer

    path = folder / "tokenizer.json"
    try:
        tokeniser = Tokenizer.from_file(str(path))
    except Exception as error:  # tokenizers raises plain Exception
        raise UnavailableError(f"{path} is damaged. Download it again.") from error
    tokeniser.no_padding()
    tokeniser.no_truncation()
    return tokeniser


def token_ids(tokeniser: "Tokenizer", text: str, limit: int) -> tuple[list[int], bool]:
    """At most `limit` ids, which end in the closing token, and whether the text was cut."""
    # One text at a time: encode_batch would start threads that hang a later fork.
    ids = tokeniser.encode(encodable(text)).ids
    return [*ids[:-1][: limit - 1], ids[-1]], len(ids) > limit
