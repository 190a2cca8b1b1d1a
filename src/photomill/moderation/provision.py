"""Gets a policy's checks ready, once, before any pixel process needs them. Imports nothing heavy."""

import os
import re

from pydantic import SecretStr

from photomill.domain.errors import UsageError
from photomill.domain.work import digest
from photomill.inference.child import in_child
from photomill.moderation.checks import Check, Checks, Endpoint
from photomill.moderation.policy import Policy, Service

__all__ = ["Checks", "provide_checks"]

ALGORITHM = 2
"""Raise this with any change of code that alters a verdict."""

TOKEN_VARIABLE = "PHOTOMILL_MODERATION_TOKEN"
_CLIENT_BYTES = 30_000_000


def provide_checks(policy: Policy) -> Checks:
    for name in ("classifier", "nudenet", "service"):
        if (table := getattr(policy, name)) and not table.thresholds:
            raise UsageError(
                f"moderation.{name} has no thresholds, so it would approve everything. "
                f"Add a line such as LABEL = {{ review = 0.3, reject = 0.9 }} under [moderation.{name}.thresholds]"
            )
    service = [_service(policy.service)] if policy.service else []
    tables = (policy.nudenet, policy.classifier)
    each = (*(in_child("photomill.moderation.preparation:prepare", *tables) if any(tables) else ()), *service)
    facts = [
        (check.name, check.identity, check.side, sorted((label, t.review, t.reject) for label, t in check.thresholds))
        for check in each
    ]
    return Checks(each, policy.max_views, digest(repr([ALGORITHM, facts, each and policy.max_views]))[:12])


def _service(service: Service) -> Check:
    token = os.environ.get(TOKEN_VARIABLE) or (service.token and service.token.get_secret_value())
    if token and not re.fullmatch(r"[!-~]+", token):
        raise UsageError("the token of moderation.service must be ASCII, without spaces or line breaks")
    endpoint = Endpoint(service.url, SecretStr(token) if token else None, service.seconds)
    identity = digest(service.url, service.version)
    return Check("service", endpoint, tuple(service.thresholds.items()), identity, service.side, _CLIENT_BYTES)
