"""Keep restricted data from third parties, unless the user names them in cxr_allow_public."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from cxr_tasks.core.dataset import DATASETS
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.options import Options
from cxr_tasks.privacy import addresses
from cxr_tasks.privacy.addresses import Reach

# Besides base_url, where other people's back ends keep their address.
OTHER_ADDRESSES = ("api_base", "api_url", "endpoint")
# The address of a back end that is given none, by the start of its name.
_VENDORS = {
    "openai-": "https://api.openai.com",
    "anthropic-": "https://api.anthropic.com",
    "textsynth": "https://api.textsynth.com",
}
# These choose their own address. lm-eval does not even pass base_url on to LiteLLM.
_ROUTERS = ("litellm", "watsonx")


class Exposure(NamedTuple):
    """One way in which data would reach a third party."""

    name: str  # what cxr_allow_public must hold to permit it
    what: str  # a sentence that holds no key, with a cure that keeps the data in


def is_restricted(dataset: str | None) -> bool:
    """Tell whether a dataset must be kept in. One that is None or unknown must."""
    return not (dataset and dataset in DATASETS and DATASETS[dataset].is_open)


def check_backend(
    backend: str,
    arguments: Mapping[str, Any],
    dataset: str | None,
    options: Options,
    who: str = "The model",
) -> None:
    """Refuse a --model and its --model_args if they would send the data out. Nothing is loaded."""
    if backend == "cxr":
        backend = str(arguments.get("backend", ""))
    refuse(_through_backend(backend, arguments, who), dataset, options)


def check_judge(dataset: str | None, options: Options) -> None:
    if options.judge and "://" in options.judge:
        refuse(_at_address(options.judge, "The judge"), dataset, options)
    elif options.judge:
        check_backend(options.judge, options.judge_args, dataset, options, "The judge")


def refuse(exposures: Iterable[Exposure], dataset: str | None, options: Options) -> None:
    """Raise for each exposure that is not allowed. For open data none is even looked up."""
    if not is_restricted(dataset):
        return
    allowed = {_name_of(name) for name in options.allow_public}
    if refused := [each for each in exposures if _name_of(each.name) not in allowed]:
        # What was allowed before is not repeated, as someone may have pasted a key with it.
        names = ",".join(dict.fromkeys(each.name for each in refused))
        option = json.dumps({"cxr_allow_public": names})
        how = f"add {names} to cxr_allow_public" if allowed else f"add --metadata '{option}'"
        data = f"The dataset {dataset}" if dataset else "Data of unknown origin"
        lines = [f"{data} is restricted, and must not reach a third party."]
        lines += [each.what for each in refused]
        raise SetupError("\n".join([*lines, f"If the data's terms do allow this, {how}."]))


def _name_of(allowed: str) -> str:
    """Find the host in an entry, which may have a port or brackets, or be a whole address."""
    return addresses.host_of(allowed) or allowed.lower()


def _through_backend(backend: str, arguments: Mapping[str, Any], who: str) -> Iterator[Exposure]:
    if router := next(filter(backend.startswith, _ROUTERS), None):
        yield Exposure(
            router,
            f"{who} goes through {router}, which chooses its own address. For a server of your "
            "own, use local-chat-completions.",
        )
        return
    for address in _addresses(backend, arguments):
        yield from _at_address(address, who)


def _addresses(backend: str, arguments: Mapping[str, Any]) -> list[str]:
    """List where it would connect. lm-eval's back ends ignore arguments that they do not know."""
    named = arguments.get("base_url")
    if backend == "anthropic-completions":
        named = os.environ.get("ANTHROPIC_BASE_URL")
    elif backend.startswith("azure-"):
        named = named or os.environ.get("AZURE_OPENAI_ENDPOINT")
    elif backend == "textsynth":
        named = None
    vendor = next((_VENDORS[start] for start in _VENDORS if backend.startswith(start)), None)
    others = (arguments.get(name) for name in OTHER_ADDRESSES)
    return [str(address) for address in (named or vendor, *others) if address]


def _at_address(address: str, who: str) -> Iterator[Exposure]:
    host = _host(address, f"{who}'s address")
    # A vendor's name is public even where a gateway makes it resolve to a private address.
    is_vendor = f"https://{host}" in _VENDORS.values()
    if (reach := Reach.PUBLIC if is_vendor else addresses.reach(host)) is not Reach.PRIVATE:
        yield Exposure(
            host, f"{who} is at {host}, which {reach.value}. Use a server on your own network."
        )
    if proxy := addresses.proxy_for(address):
        via = _host(proxy, "The proxy in HTTP_PROXY, HTTPS_PROXY or ALL_PROXY")
        if (reach := addresses.reach(via)) is not Reach.PRIVATE:
            yield Exposure(
                via,
                f"{who} would be reached through the proxy {via}, which {reach.value}. Add {host} "
                "to no_proxy and NO_PROXY.",
            )


def _host(address: str, what: str) -> str:
    if host := addresses.host_of(address):
        return host
    raise SetupError(
        f"{what} cannot be read, so restricted data is not sent there. Write it as "
        "http://HOST:PORT/PATH, with any password percent-encoded."
    )
